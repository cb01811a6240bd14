//! `skilljig doctor`: what would stop a run, found without spending anything.

use std::sync::Arc;

use serde_json::json;

use super::console::Console;
use super::overview::Overview;
use crate::agent::{Agent, Profile};
use crate::error::Result;
use crate::inventory::{Inventory, ItemKind};
use crate::pin::Lock;
use crate::project::{HostEnv, Options, Project, SandboxKind};
use crate::sandbox::{Backend, Progress, Recipe, choose, probe};
use crate::suite::Exit;
use crate::util::text::{counted, indent, printable};

pub(super) async fn run(sandbox: Option<SandboxKind>, console: &Console) -> Exit {
    let mut exit = Exit::Passed;
    let mut checks = Vec::new();
    let mut report = |topic: &str, is_needed: bool, finding: Result<String>| {
        let (mark, text) = match finding {
            Ok(text) => ("ok", text),
            Err(error) if is_needed => {
                exit = Exit::first_of([exit, error.kind().into()]);
                ("FAIL", error.to_string())
            }
            Err(error) => ("note", error.to_string()),
        };
        let line = indent(&format!("{topic}: {text}"), 6);
        console.say(&printable(&format!("{mark:<6}{}", line.trim_start())));
        checks.push(json!({"topic": topic, "state": mark.to_lowercase(), "message": text}));
    };
    let project = Project::discover();
    let backend = backend(sandbox, project.as_ref().ok().and_then(|it| it.config.sandbox)).await;
    report("sandbox", true, backend.clone().map(|backend| backend.runner.describe()));
    if let Ok(backend) = &backend
        && let Some(advice) = backend.runner.advice().await
    {
        report("sandbox", false, Err(advice));
    }
    report("project", true, project.clone().map(|project| project.root.display().to_string()));
    if let Ok(project) = project {
        // A mistake in the agent's settings is reported with the cases.
        if let (Ok(backend), Ok(agent)) = (&backend, usual_agent(&project)) {
            report("tracing", true, tracing(backend, &project, agent.profile(), console).await);
        }
        report("skills", true, skills(&project));
        report("cases", true, cases(&project));
        let cases = crate::case::discover(&project).unwrap_or_default();
        let overview = Overview::of(&project, &cases);
        report(
            "configuration",
            false,
            overview.as_ref().map_err(Clone::clone).and_then(configuration),
        );
        if let Some(note) = overview.ok().and_then(|overview| overview.note_on_elsewhere) {
            report("elsewhere", false, Err(crate::Error::input(note)));
        }
        report("pins", false, pins(&project));
        report("credentials", false, credentials(&project));
    }
    console.document(&json!({"version": 1, "exit": exit, "checks": checks}));
    exit
}

async fn backend(flag: Option<SandboxKind>, configured: Option<SandboxKind>) -> Result<Backend> {
    let env = HostEnv::of_process();
    let quiet = Arc::new(|_: &str| ()) as Progress;
    let kind = flag.or(Options::from_env(&env)?.sandbox).or(configured).unwrap_or_default();
    choose(kind, &env, ".".as_ref(), &quiet).await
}

fn usual_agent(project: &Project) -> Result<Arc<dyn Agent>> {
    let chosen = Options::from_env(&project.env)?.agents.pop().or(project.config.agent.clone());
    crate::agent::named(chosen.as_deref().unwrap_or(crate::agent::DEFAULT), project)
}

/// Its image is that of a case without a scaffold, so the first run needs its layers anyway.
async fn tracing(
    backend: &Backend,
    project: &Project,
    agent: &Profile,
    console: &Console,
) -> Result<String> {
    let recipe = Recipe {
        base: project.config.base.clone().or(agent.install.base()),
        install: agent.install.clone(),
        scaffold: Arc::default(),
        lacks_later_tools: false,
    };
    let console = console.clone();
    let progress = Arc::new(move |line: &str| console.progress(line)) as Progress;
    probe(backend, &recipe, agent.cli, &project.root.to_string_lossy(), &progress).await
}

fn skills(project: &Project) -> Result<String> {
    let inventory = Inventory::of(project)?;
    let folders = inventory.of_kind(ItemKind::Skill).map(|skill| project.root.join(&skill.path));
    let folders = Vec::from_iter(folders);
    let broken =
        folders.iter().filter_map(|folder| project.skill(&project.skill_reference(folder)).err());
    crate::Error::combine(broken).map(|()| counted(folders.len(), "skill"))
}

fn configuration(overview: &Overview) -> Result<String> {
    let tally = Inventory::tally(&overview.items);
    match overview.note_on_uncovered() {
        Some(note) => Err(crate::Error::input(format!("{tally}; {note}"))),
        None if tally.is_empty() => {
            Ok("the project has no skills, instructions or other agent configuration".to_owned())
        }
        None => Ok(tally),
    }
}

fn cases(project: &Project) -> Result<String> {
    for name in project.config.agents.keys() {
        crate::agent::named(name, project)?;
    }
    let cases = crate::case::discover(project)?;
    let plans = crate::plan::plan_all(project, &cases, &Options::from_env(&project.env)?)?;
    let all = counted(cases.len(), "case");
    Ok(match plans.iter().filter(|plan| !plan.case.import.unsupported.is_empty()).count() {
        0 => all,
        count => format!("{all}, of which {count} cannot be run; `skilljig list` says why"),
    })
}

fn pins(project: &Project) -> Result<String> {
    let pins =
        crate::pin::survey(project, &Lock::read(project)?, &crate::case::discover(project)?)?;
    match pins.iter().filter(|pin| !pin.state.is_current()).count() {
        0 => Ok(counted(pins.len(), "pin")),
        outdated => Err(crate::Error::input(format!(
            "{outdated} of {} not pinned or out of date; `skilljig verify` lists them",
            pins.len()
        ))),
    }
}

fn credentials(project: &Project) -> Result<String> {
    let agent = usual_agent(project)?;
    let Some(protocol) = agent.profile().protocol else {
        return Ok("this agent uses its own credentials".to_owned());
    };
    let credential = protocol.credential(&project.env, agent.profile().client())?;
    credential.check_address()?;
    Ok(format!("live runs would go to {}", credential.describe()))
}
