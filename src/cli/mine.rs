//! `skilljig mine`.

use super::args::Mine;
use super::console::Console;
use super::request::RunRequest;
use crate::authoring::mine::{Finding, Miner};
use crate::error::Result;
use crate::project::{Options, Project};
use crate::suite::{Exit, Selection};
use crate::util::text::{counted, indent, printable};

pub(super) async fn run(project: &Project, args: Mine, console: &Console) -> Result<Exit> {
    let Mine { test, since, limit, jobs, sandbox } = args;
    let options =
        Options { jobs, sandbox, ..Options::default() }.over(Options::from_env(&project.env)?);
    let jobs = options.jobs(&project.config);
    let request = RunRequest::from(Selection { options, ..Selection::default() });
    let miner = Miner {
        project,
        test_command: &test,
        since: since.as_deref(),
        limit: limit.get(),
        jobs,
        new_session: &|| request.session(project, console),
    };
    let harvest = miner.run(|finding| console.say(&printable(&lines_on(finding)))).await?;
    console.end_progress();
    let flagged = harvest.cases.iter().filter(|case| !case.flags.is_empty()).count();
    console.say(&format!(
        "\n{}, {flagged} of them flagged; {} from earlier runs; {} gave no case",
        counted(harvest.cases.len(), "new case"),
        harvest.earlier,
        counted(harvest.skipped.len() - harvest.earlier, "commit"),
    ));
    if harvest.cases.is_empty() && harvest.earlier == 0 {
        console.say(
            "help: a commit must change both source and tests; tests are recognised by names such \
             as tests/, test_a.py or a.spec.ts",
        );
    }
    console.document(&harvest);
    Ok(harvest.exit)
}

fn lines_on(finding: &Finding) -> String {
    match finding {
        Finding::Mined(case) => {
            format!("mined    {}\n{}", case.file, indent(&case.flags.join("\n"), 2))
        }
        Finding::Skipped(it) => {
            format!("skipped  {:.10}: {}", it.commit, indent(&it.reason, 2).trim_start())
        }
    }
}
