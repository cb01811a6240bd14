//! `skilljig clean`.

use std::fs;

use super::console::Console;
use crate::error::{AtPath, Result};
use crate::project::Project;
use crate::recording::Recording;
use crate::sandbox::{Cache, Engine};
use crate::suite::{Exit, RunFolder};
use crate::text::counted;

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
    ended.iter().try_for_each(|run| fs::remove_dir_all(run).writing(run))?;
    console.say(&format!("removed {}", counted(ended.len(), "saved run")));
    if !going.is_empty() {
        console.say(&format!(
            "kept {} in progress, and the caches and containers",
            counted(going.len(), "run")
        ));
        return Ok(Exit::Passed);
    }
    let cache = project.state().join("scaffolds");
    cache.exists().then(|| fs::remove_dir_all(&cache).writing(&cache)).transpose()?;

    if images && Cache::of(&project.env).map_or(Ok(false), Cache::remove)? {
        console.say("removed bubblewrap's cache");
    }
    match Engine::connect(&project.env).await {
        Ok(engine) => {
            console.say(&format!(
                "removed {}",
                counted(
                    engine.remove_containers(&project.root.to_string_lossy()).await?,
                    "container"
                )
            ));
            if images {
                console
                    .say(&format!("removed {}", counted(engine.remove_images().await?, "image")));
            }
        }

        Err(_) => {
            console.say("Docker does not answer, so its containers and images were not looked for")
        }
    }
    Ok(Exit::Passed)
}
