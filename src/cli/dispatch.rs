//! From the command line to an exit code.

use std::process::ExitCode;

use clap::FromArgMatches;

use super::args::{Cli, Command};
use super::console::Console;
use super::{
    audit, bless, build, capture, clean, compare, debug_log, doctor, help, history, init, lint,
    list, merge, mine, mutate, regrade, report, review, shell, show, test, trim, validate, verify,
};
use crate::error::Result;
use crate::project::Project;
use crate::run::RunDocument;
use crate::runtime::RUNTIME;
use crate::suite::{Exit, Header, Results};
use crate::util::stored::to_json;
use crate::util::text::decode;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let parsed = Cli::from_arg_matches(&help::command().get_matches());
    let Cli { command, json, verbose } = parsed.unwrap_or_else(|error| error.exit());
    debug_log::install(verbose);
    let console = Console::new(json);
    let code = RUNTIME.block_on(run(command, &console)).unwrap_or_else(|error| {
        console.error(&error);
        let header = Header::refused(&error);
        console.document(&Results { header, ..Results::default() });
        Exit::from(error.kind()).into()
    });
    if let Err(error) = console.finish() {
        console.error(&error);
        return if code == 0 { u8::from(Exit::from(error.kind())) } else { code }.into();
    }
    code.into()
}

/// Gives the exit code.
async fn run(command: Command, console: &Console) -> Result<u8> {
    let project = Project::discover;
    let exit = match command {
        Command::Shell(args) => return shell::run(project()?, args, console).await,
        Command::Init { skill } => init::run(&project()?, skill, console),
        Command::Doctor { sandbox } => Ok(doctor::run(sandbox, console).await),
        Command::Build(args) => build::run(&project()?, args, console).await,
        Command::List(cases) => list::run(&project()?, cases, console),
        Command::Validate(args) => validate::run(&project()?, args, console).await,
        Command::Mine(args) => mine::run(&project()?, args, console).await,
        Command::Audit(args) => audit::run(&project()?, args, console).await,
        Command::Capture(args) => capture::run(&project()?, &args, console).await,
        Command::Test(args) => test::run(&project()?, args, console).await,
        Command::Compare(args) => compare::run(&project()?, args, console).await,
        Command::Mutate(args) => mutate::run(&project()?, args, console).await,
        Command::Trim(args) => trim::run(&project()?, args, console).await,
        Command::History(args) => history::run(&project()?, args, console),
        Command::Report(args) => report::run(&project()?, args, console).await,
        Command::Review { revision, sandbox } => {
            review::run(&project()?, &revision, sandbox, console).await
        }
        Command::Merge(args) => merge::run(&project()?, args, console).await,
        Command::Retire(args) => bless::retire(&project()?, args, console),
        Command::Lint(args) => lint::run(&project()?, args, console),
        Command::Regrade(args) => regrade::run(project()?, args, console).await,
        Command::Verify(args) => verify::run(&project()?, &args, console),
        Command::Bless(args) => bless::run(project()?, args, console).await,
        Command::Show(args) => show::run(&project()?, &args, console),
        Command::Clean(args) => clean::run(&project()?, args, console).await,
        Command::Schema { run } => {
            console.raw(&to_json(&if run { RunDocument::schema() } else { crate::case::schema() }));
            Ok(Exit::Passed)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut help::command(), "skilljig", &mut script);
            console.raw(&decode(&script));
            Ok(Exit::Passed)
        }
    };
    exit.map(u8::from)
}
