//! `skilljig list`.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::args::Cases;
use super::console::Console;
use crate::case::Case;
use crate::error::Result;
use crate::project::{Options, Project};
use crate::suite::Exit;
use crate::util::text::{clip, excerpt, printable};

pub(super) fn run(project: &Project, args: Cases, console: &Console) -> Result<Exit> {
    let cases = args.selection().cases(project)?;
    let plans = crate::plan::plan_all(project, &cases, &Options::from_env(&project.env)?)?;
    let on_scaffolds = plans.iter().flat_map(|plan| &plan.recipe.scaffold.warnings);
    for warning in IndexSet::<&String>::from_iter(on_scaffolds) {
        console.say(&printable(&format!("warning: {warning}")));
    }
    for case in &cases {
        let unsupported =
            case.import.unsupported.iter().map(|what| format!("cannot be run: {what}"));
        for warning in unsupported.chain(case.import.notes.iter().cloned()) {
            console.say(&printable(&format!("warning: {}: {warning}", case.name())));
        }
    }
    let width = cases.iter().map(|case| case.name().chars().count()).max().unwrap_or(0);
    for case in &cases {
        let about = case.description.clone().unwrap_or_else(|| first_prompt(case));
        console.say(&printable(&format!("{:width$}  {}", case.name(), clip(&excerpt(&about), 70))));
    }
    if console.wants_document() {
        console.document(&json!({"version": 1, "cases": Vec::from_iter(cases.iter().map(entry))}));
    }
    Ok(Exit::Passed)
}

fn first_prompt(case: &Case) -> String {
    case.conversation().first().map(|turn| turn.prompt.text.clone()).unwrap_or_default()
}

fn entry(case: &Case) -> Value {
    json!({
        "id": case.name(),
        "file": case.origin.file(),
        "prompt": first_prompt(case),
        "skills": Vec::from_iter(case.given_skills().map(|word| &word.text)),
        "tags": Vec::from_iter(case.tags.iter().map(|word| &word.text)),
        "owner": case.owner,
        "source": case.source,
        "critical": case.is_critical(),
        "unsupported": case.import.unsupported,
        "notes": case.import.notes,
    })
}
