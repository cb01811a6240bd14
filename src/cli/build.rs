//! `skilljig build`.

use std::sync::Arc;

use serde_json::json;

use super::args::Build;
use super::console::Console;
use super::request::RunRequest;
use crate::error::{Error, Result};
use crate::project::{Options, Project, SandboxKind};
use crate::sandbox::{Engine, Progress};
use crate::suite::{Event, Exit, Selection};
use crate::util::text::{counted, printable};

pub(super) async fn run(project: &Project, args: Build, console: &Console) -> Result<Exit> {
    let Build { cases, push, save, agents, jobs, sandbox } = args;
    let cases = cases.selection().cases(project)?;
    let flags = Options { agents, jobs, sandbox, ..Options::default() };
    let mut options = flags.over(Options::from_env(&project.env)?);
    if push || save.is_some() {
        if sandbox == Some(SandboxKind::Bubblewrap) {
            return Err(Error::input("bubblewrap has no images to push or save")
                .remedy("cache the folder in SKILLJIG_CACHE instead"));
        }
        options.sandbox = Some(SandboxKind::Docker);
    }
    if let Some(file) = save.as_ref().filter(|path| path.is_file()) {
        return Err(
            Error::input(format!("{} is a file", file.display())).remedy("give --save a folder")
        );
    }
    if push {
        Engine::connect(&project.env).await?.require_registry()?;
    }
    let session = RunRequest::from(Selection { options, ..Selection::default() })
        .session(project, console)?;
    let interrupt = session.interrupt.clone();
    let listener = session.listener.clone();
    let progress: Progress = Arc::new(move |line: &str| listener(Event::Progress(line)));

    let work = async {
        let images = session.images(&cases).await?;
        let mut report = format!("{} ready", counted(images.len(), "image"));
        let mut saved = None;
        let mut pushed = Vec::new();
        if let Some(folder) = save
            && !images.is_empty()
        {
            progress(&format!("saving the images in {}", folder.display()));
            let archive = Engine::connect(&project.env).await?.save(&images, &folder).await?;
            report += &format!("; saved as {}", archive.display());
            saved = Some(archive);
        }
        if push {
            pushed = Engine::connect(&project.env).await?.push(&images, &progress).await?;
            report += &format!("; pushed as {}", counted(pushed.len(), "layer"));
        }
        console.end_progress();
        console.say(&printable(&report));
        let ids = Vec::from_iter(images.iter().map(|image| &image.id));
        console.document(
            &json!({"version": 1, "exit": 0, "images": ids, "saved": saved, "pushed": pushed}),
        );
        Ok(Exit::Passed)
    };
    tokio::select! {
        biased;
        () = interrupt.cancelled() => Ok(Exit::Interrupted),
        outcome = work => outcome,
    }
}
