//! `skilljig capture`.

use serde_json::json;

use super::args::Capture;
use super::console::Console;
use crate::authoring::capture::capture;
use crate::error::Result;
use crate::project::Project;
use crate::suite::Exit;
use crate::util::text::{printable, shell_quote};

pub(super) fn run(project: &Project, args: &Capture, console: &Console) -> Result<Exit> {
    let captured = capture(project, &args.file, args.id.as_deref(), &args.checks)?;
    let file = project.shown(&captured.file);
    let mut lines = vec![format!("wrote {file}")];
    lines.extend(captured.notes.iter().map(|note| format!("note: {note}")));
    lines.push(
        "\nRead it before you commit it: masking finds only what looks like a secret.".to_owned(),
    );
    if args.checks.is_empty() {
        lines.push(
            "Under `checks`, write the one that would have caught what went wrong.".to_owned(),
        );
    }
    lines.push(format!(
        "`skilljig test {}` does again what the agent did, with no key.",
        shell_quote(&captured.id)
    ));
    console.say(&printable(&lines.join("\n")));
    console.document(
        &json!({"version": 1, "exit": Exit::Passed, "file": file, "notes": captured.notes}),
    );
    Ok(Exit::Passed)
}
