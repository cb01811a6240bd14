//! `skilljig capture`.

use serde_json::json;

use super::args::Capture;
use super::console::Console;
use crate::authoring::capture::{Checks, capture};
use crate::error::Result;
use crate::project::Project;
use crate::suite::Exit;
use crate::util::text::{printable, shell_quote};

pub(super) async fn run(project: &Project, args: &Capture, console: &Console) -> Result<Exit> {
    let checks = args.rule.as_deref().map_or(Checks::Written(&args.checks), Checks::OfRule);
    let captured = capture(project, &args.file, args.id.as_deref(), checks).await?;
    let file = project.shown(&captured.file);
    let mut lines = vec![format!("wrote {file}")];
    lines.extend(captured.notes.iter().map(|note| format!("note: {note}")));
    lines.push(
        "\nRead the file before you commit it: skilljig masks only values that look like secrets."
            .to_owned(),
    );
    if args.checks.is_empty() && args.rule.is_none() {
        lines.push(
            "Under `checks`, write a check that would have caught what went wrong.".to_owned(),
        );
    }
    lines.push(format!(
        "`skilljig test {}` repeats what the agent did, and needs no API key.",
        shell_quote(&captured.id)
    ));
    if args.rule.is_some() {
        lines.push(
            "With `--mode live`, a model takes over just before the rule was broken.".to_owned(),
        );
    }
    console.say(&printable(&lines.join("\n")));
    console.document(
        &json!({"version": 1, "exit": Exit::Passed, "file": file, "notes": captured.notes}),
    );
    Ok(Exit::Passed)
}
