//! `skilljig doctor`: what would stop a run, found without building or spending anything.

use super::console::Console;
use crate::error::Result;
use crate::pin::{Lock, PinState};
use crate::project::{HostEnv, Options, Project};
use crate::sandbox::Engine;
use crate::suite::Exit;
use crate::text::{counted, printable};
use crate::trial::Plan;

pub(super) async fn run(console: &Console) -> Exit {
    let mut exit = Exit::Passed;
    let mut report = |topic: &str, is_needed: bool, finding: Result<String>| {
        let (mark, text) = match finding {
            Ok(text) => ("ok", text),
            Err(error) if is_needed => {
                exit = if exit == Exit::Usage { exit } else { error.kind().into() };
                ("FAIL", error.to_string())
            }
            Err(error) => ("note", error.to_string()),
        };
        console.say(&printable(&format!("{mark:<6}{topic}: {}", text.replace('\n', "\n      "))));
    };
    report("docker", true, docker().await);
    let project = Project::discover();
    report(
        "project",
        true,
        project.as_ref().map(|project| project.root.display().to_string()).map_err(Clone::clone),
    );
    if let Ok(project) = project {
        report("skills", true, skills(&project));
        report("cases", true, cases(&project));
        report("pins", false, pins(&project));
        report("credentials", false, credentials(&project));
    }
    exit
}

async fn docker() -> Result<String> {
    let engine = Engine::connect(&HostEnv::of_process()).await?;
    Ok(format!("engine {} at {}", engine.version().await?, engine.address))
}

fn skills(project: &Project) -> Result<String> {
    let folders = project.skill_folders();
    let broken =
        folders.iter().filter_map(|folder| project.skill(&crate::skill::folder_name(folder)).err());
    crate::Error::combine(broken.collect()).map(|()| counted(folders.len(), "skill"))
}

fn cases(project: &Project) -> Result<String> {
    let cases = crate::case::discover(project)?;
    Plan::all(project, &cases, &Options::from_env(&project.env)?)
        .map(|_| counted(cases.len(), "case"))
}

fn pins(project: &Project) -> Result<String> {
    let pins = super::verify::survey(project, &Lock::read(project)?, &[])?;
    let outdated =
        pins.iter().filter(|pin| !matches!(pin.state, PinState::Ok | PinState::Scripted));
    crate::Error::combine(outdated.map(crate::Error::input).collect())
        .map(|()| counted(pins.len(), "pin"))
}

fn credentials(project: &Project) -> Result<String> {
    let chosen = Options::from_env(&project.env)?.agents.pop().or(project.config.agent.clone());
    let agent = crate::agent::named(chosen.as_deref().unwrap_or(crate::agent::DEFAULT), project)?;
    let Some(protocol) = agent.profile().protocol else {
        return Ok("this agent brings its own".to_owned());
    };
    let credential = protocol.credential(&project.env)?;
    let endpoint = if credential.is_provider { "the provider" } else { "a custom endpoint" };
    Ok(format!("{} has a key, which live runs would send to {endpoint}", credential.source))
}
