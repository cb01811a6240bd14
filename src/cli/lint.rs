//! `skilljig lint`.

use super::args::Lint;
use super::console::Console;
use crate::error::{Error, Result};
use crate::input::bundle::canonical;
use crate::inventory::Inventory;
use crate::lint::{Level, UNCOVERED, lint, sentence_on};
use crate::project::{Options, Project};
use crate::suite::Exit;
use crate::util::text::{counted, printable};

pub(super) fn run(
    project: &Project,
    Lint { paths, agents, strict }: Lint,
    console: &Console,
) -> Result<Exit> {
    let mut agents =
        Options { agents, ..Options::default() }.over(Options::from_env(&project.env)?).agents;
    if agents.is_empty() {
        agents.push(project.config.agent.clone().unwrap_or(crate::agent::DEFAULT.to_owned()));
    }
    for name in &agents {
        crate::agent::named(name, project)?;
    }
    let agents = Vec::from_iter(agents.iter().map(|name| project.config.cli_of(name).to_owned()));
    let roots = if paths.is_empty() {
        vec![project.root.clone()]
    } else {
        paths.iter().map(|path| canonical(path)).collect::<Result<_>>()?
    };
    let report = lint(project, &roots, &agents)?;
    if report.items.is_empty() && report.findings.is_empty() && report.case_count == 0 {
        return Err(Error::input("found no skill or other agent configuration to lint").remedy(
            "give the path of a folder that contains a SKILL.md, a CLAUDE.md or a .claude \
             folder",
        ));
    }
    let mut lines = Vec::new();
    for finding in report.findings.iter().filter(|finding| finding.rule != UNCOVERED) {
        lines.push(finding.to_string());
    }
    if !report.uncovered.is_empty() {
        lines.push(format!("warning: {} [{UNCOVERED}]", sentence_on(&report.uncovered)));
    }
    let errors = report.findings.iter().filter(|finding| finding.level == Level::Error).count();
    let warnings = lines.len() - errors;
    let mut totals = vec![Inventory::tally(&report.items)];
    totals.retain(|tally| !tally.is_empty());
    totals.extend([counted(errors, "error"), counted(warnings, "warning")]);
    lines.push(format!("{}, for {}", totals.join(", "), agents.join(" and ")));
    console.say(&printable(&lines.join("\n")));
    console.document(&report);
    Ok(if errors > 0 || strict && warnings > 0 { Exit::Failed } else { Exit::Passed })
}
