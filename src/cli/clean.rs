//! `skilljig clean`.

use std::fs;

use super::console::Console;
use crate::error::{AtPath, Result};
use crate::project::Project;
use crate::recording::Recording;
use crate::sandbox;
use crate::suite::{Exit, RunFolder};
use crate::util::text::counted;

pub(super) async fn run(project: &Project, images: bool, console: &Console) -> Result<Exit> {
    // A case file that cannot be read stops this, since its recording would look like an orphan.
    for orphan in Recording::orphans(project, &crate::case::discover(project)?) {
        project.confine(&orphan)?;
        fs::remove_file(&orphan).writing(&orphan)?;
        let _ = orphan.parent().map(fs::remove_dir);
        console.say(&format!("removed the orphaned recording {}", project.shown(&orphan)));
    }
    project.confine(&project.state().join("runs"))?;
    let (going, ended): (Vec<_>, Vec<_>) = RunFolder::all(project)
        .into_iter()
        .filter(|run| run.is_dir() && !run.is_symlink())
        .partition(|run| RunFolder::is_going(run));
    for run in &ended {
        fs::remove_dir_all(run).writing(run)?;
    }
    console.say(&format!("removed {}", counted(ended.len(), "saved run")));
    if !going.is_empty() {
        console.say(&format!(
            "kept {} in progress, and the caches and containers",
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
