//! `skilljig clean`.

use std::fs;
use std::path::PathBuf;

use super::args::Clean;
use super::console::Console;
use crate::error::{AtPath, Result};
use crate::project::Project;
use crate::suite::{Exit, RunFolder};
use crate::util::text::{counted, printable};
use crate::{recording, sandbox};

pub(super) async fn run(project: &Project, args: Clean, console: &Console) -> Result<Exit> {
    let Clean { images, yes } = args;
    // A case file that cannot be read stops this, since its recording would look like an orphan.
    let mut orphans = recording::orphans(project, &crate::case::discover(project)?);
    project.confine(&project.state().join("runs"))?;
    let (going, mut ended): (Vec<_>, Vec<_>) = RunFolder::all(project)
        .into_iter()
        .filter(|run| run.is_dir() && !run.is_symlink())
        .partition(|run| RunFolder::is_going(run));
    let is_valuable = |run: &mut PathBuf| RunFolder::is_paid(run) || RunFolder::has_patch(run);
    let valuable_runs = Vec::from_iter(ended.extract_if(.., is_valuable));
    if may_remove(project, &orphans, &valuable_runs, yes, console) {
        ended.extend(valuable_runs);
    } else {
        orphans.clear();
    }

    for orphan in orphans {
        project.confine(&orphan)?;
        fs::remove_file(&orphan).writing(&orphan)?;
        let _ = orphan.parent().map(fs::remove_dir);
        console
            .say(&printable(&format!("removed the orphaned recording {}", project.shown(&orphan))));
    }
    for run in &ended {
        fs::remove_dir_all(run).writing(run)?;
    }
    console.say(&format!("removed {}", counted(ended.len(), "saved run")));
    if !going.is_empty() {
        console.say(&format!(
            "kept {} in progress; the caches and containers were not removed either",
            counted(going.len(), "run")
        ));
        return Ok(Exit::Passed);
    }
    for cache in Project::CACHES.map(|name| project.state().join(name)) {
        if cache.exists() {
            fs::remove_dir_all(&cache).writing(&cache)?;
        }
    }
    for line in sandbox::clean_all(&project.env, &project.root, images).await? {
        console.say(&line);
    }
    Ok(Exit::Passed)
}

/// Lists what cannot be made again for free, and tells whether the user agrees to lose it.
fn may_remove(
    project: &Project,
    orphans: &[PathBuf],
    runs: &[PathBuf],
    yes: bool,
    console: &Console,
) -> bool {
    if orphans.is_empty() && runs.is_empty() {
        return true;
    }
    let mut list = "these were paid for, or cannot be made again:".to_owned();
    for orphan in orphans {
        list += &format!("\n  {}: a recording whose case no longer exists", project.shown(orphan));
    }
    for run in runs {
        let what = if RunFolder::has_patch(run) { "a trim patch" } else { "live trials" };
        list += &format!("\n  {}: a run with {what}", project.shown(run));
    }
    console.say(&printable(&list));
    let agrees = yes || console.confirms("Remove them?");
    if !agrees {
        console.say("kept them; `skilljig clean --yes` removes them without asking");
    }
    agrees
}
