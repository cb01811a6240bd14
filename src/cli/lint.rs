//! `skilljig lint`.

use super::args::Lint;
use super::console::Console;
use crate::error::{Error, Result};
use crate::input::bundle::canonical;
use crate::lint::{Level, lint};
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
    let report = lint(project, &roots, &agents);
    if report.skills.is_empty()
        && report.findings.is_empty()
        && crate::case::discover(project)?.is_empty()
    {
        return Err(Error::input("there is no skill here")
            .remedy("give the path of a folder that has a SKILL.md somewhere below it"));
    }
    let errors = report.findings.iter().filter(|finding| finding.level == Level::Error).count();
    let warnings = report.findings.len() - errors;
    let lines: String = report.findings.iter().map(|finding| format!("{finding}\n")).collect();
    let totals = [
        counted(report.skills.len(), "skill"),
        counted(errors, "error"),
        counted(warnings, "warning"),
    ]
    .join(", ");
    console.say(&printable(&format!("{lines}{totals}, for {}", agents.join(" and "))));
    console.document(&report);
    Ok(if errors > 0 || strict && warnings > 0 { Exit::Failed } else { Exit::Passed })
}
