//! `skilljig shell`.

use std::io::IsTerminal;

use crossterm::terminal;

use super::args;
use super::console::Console;
use crate::error::{Error, Result};
use crate::project::{Options, Project};
use crate::report::terminal::TextStyle;
use crate::suite::{Selection, Session};
use crate::trial::Shell;

/// Runs its arguments on a terminal of the sandbox's own, and ends as they do.
const ON_TERMINAL: &str = "import os, pty, sys
status = pty.spawn(sys.argv[1:])
sys.exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))";

/// Gives the exit code of the command in the sandbox.
pub(super) async fn run(project: Project, args: args::Shell, console: &Console) -> Result<u8> {
    let flags =
        Options { sandbox: args.sandbox, agents: Vec::from_iter(args.agent), ..Options::default() };
    let options = flags.over(Options::from_env(&project.env)?);
    let term = project.env.get("TERM").unwrap_or("xterm").to_owned();
    let selection = Selection { options, ..Selection::default() };
    let session = Session::new(project, selection, console.listener(TextStyle::default()));
    let shell = session.shell(&args.target).await?;
    let command = if args.command.is_empty() { vec!["bash".to_owned()] } else { args.command };
    let code = if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        on_terminal(&shell, command, term).await
    } else {
        shell.run(command, Vec::new()).await
    };
    shell.close().await;
    Ok(u8::try_from(code?).unwrap_or(u8::MAX))
}

/// Each key goes to the sandbox as it is pressed, Ctrl-C too.
async fn on_terminal(shell: &Shell, command: Vec<String>, term: String) -> Result<i32> {
    let (columns, rows) = terminal::size().unwrap_or((80, 24));
    let sized = format!(r#"stty rows {rows} cols {columns}; exec "$@""#);
    let wrapper = ["/usr/bin/python3", "-I", "-c", ON_TERMINAL, "sh", "-c", &sized, "sh"];
    let argv = wrapper.map(str::to_owned).into_iter().chain(command).collect();
    terminal::enable_raw_mode().map_err(|cause| {
        Error::unmeasured(format!("cannot put the terminal into raw mode: {cause}"))
    })?;
    let code = shell.run(argv, vec![("TERM".to_owned(), term)]).await;
    let _ = terminal::disable_raw_mode();
    code
}
