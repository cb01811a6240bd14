//! Which of a project's images, and of their cached workspaces, are still worth their disk space.
//!
//! Each case keeps the last two images that it used, for two weeks. Each image has a note of its
//! users in the cache, and a [`Claim`] keeps it while any process uses it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::input::skill::folder_name;
use crate::plan::Plan;
use crate::project::{Project, SandboxKind, children};
use crate::sandbox::{Backend, Claim, Image, Progress, choose};
use crate::util::stored::{Version1, read_json, write_json};
use crate::util::sync::locked;
use crate::util::text::short_hash;

/// Two, so that a comparison's arms, or two branches, do not push each other out.
const IMAGES_PER_CASE: usize = 2;
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
const NOTE_EXTENSION: &str = "use";

/// What the cache knows of one image.
#[derive(Clone, Serialize, Deserialize)]
struct Note {
    version: Version1,
    sandbox: SandboxKind,
    /// As in [`Image::own_layers`].
    layers: Vec<String>,
    /// When each case and agent last used it.
    users: BTreeMap<String, SystemTime>,
}

/// The images that one run has used, by the stem of their files in the cache.
#[derive(Default)]
pub(super) struct ImageUses(Mutex<HashMap<String, Note>>);

impl ImageUses {
    pub fn note(&self, project: &Project, plan: &Plan, image: &Image, sandbox: SandboxKind) {
        let mut notes = locked(&self.0);
        let stem = short_hash(&image.id);
        let is_new = !notes.contains_key(&stem);
        let note = notes.entry(stem.clone()).or_insert_with(|| Note {
            version: Version1,
            sandbox,
            layers: image.own_layers.clone(),
            users: BTreeMap::new(),
        });
        let user = format!("{} {} {sandbox}", plan.case.name(), plan.agent_name());
        note.users.insert(user, SystemTime::now());
        // At once, so that the image of a run that is killed can expire too.
        if is_new {
            note.add_to_cache(project, &stem);
        }
    }

    /// Says whether any image was used.
    pub fn save(&self, project: &Project) -> bool {
        let notes = locked(&self.0);
        for (stem, note) in notes.iter() {
            note.add_to_cache(project, stem);
        }
        !notes.is_empty()
    }
}

impl Note {
    /// A note that is lost costs a rebuild at most, so a failure is ignored.
    fn add_to_cache(&self, project: &Project, stem: &str) {
        let Ok(cache) = project.create_state(Project::SCAFFOLD_CACHE) else { return };
        let path = cache.join(stem).with_extension(NOTE_EXTENSION);
        let mut users = read_json::<Self>(&path).map(|earlier| earlier.users).unwrap_or_default();
        users.retain(|_, used| !is_older_than_lifetime(*used));
        users.extend(self.users.clone());
        let _ = write_json(&path, &Self { users, ..self.clone() });
    }
}

fn is_older_than_lifetime(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age > LIFETIME)
}

fn notes_among(files: &[PathBuf]) -> impl Iterator<Item = (&PathBuf, Note)> {
    let files = files.iter().filter(|file| file.extension().is_some_and(|it| it == NOTE_EXTENSION));
    files.filter_map(|file| Some((file, read_json(file).ok()?)))
}

/// Removes at once what only the cases with these `ids` used, since they will never run again.
pub(crate) async fn forget_cases(project: &Project, sandbox: Option<SandboxKind>, ids: &[String]) {
    let files = children(&project.state().join(Project::SCAFFOLD_CACHE));
    for (file, mut note) in notes_among(&files) {
        let is_forgotten = |user: &str| ids.iter().any(|id| user.starts_with(&format!("{id} ")));
        if note.users.extract_if(.., |user, _| is_forgotten(user)).count() > 0 {
            let _ = write_json(file, &note);
        }
    }
    let sandbox = sandbox.or(project.config.sandbox).unwrap_or_default();
    let silent: Progress = Arc::new(|_| ());
    if let Ok(backend) = choose(sandbox, &project.env, &project.root, &silent).await {
        remove_expired(project, &backend).await;
    }
}

pub(super) async fn remove_expired(project: &Project, backend: &Backend) {
    let files = children(&project.state().join(Project::SCAFFOLD_CACHE));
    let notes = BTreeMap::from_iter(notes_among(&files).map(|(file, note)| (stem_of(file), note)));
    let kept = stems_to_keep(&notes);
    let kept_layers: HashSet<&String> = kept.iter().flat_map(|stem| &notes[*stem].layers).collect();
    for (stem, note) in &notes {
        if kept.contains(stem) || note.sandbox != backend.runner.kind() {
            continue;
        }
        let Some(_on_image) = note.layers.last().and_then(|top| Claim::to_remove(top)) else {
            continue;
        };
        tracing::debug!(layers = ?note.layers, "removing an image that has expired");
        for (depth, layer) in note.layers.iter().rev().enumerate() {
            // The topmost is claimed already. Another image may be in the making on a lower one.
            let claim = Claim::to_remove(layer);
            if (depth == 0 || claim.is_some()) && !kept_layers.contains(layer) {
                backend.builder.remove(layer).await;
            }
        }
        remove_files(files.iter().filter(|file| stem_of(file) == *stem));
    }
    // An earlier release left no notes.
    let is_old = |file: &&PathBuf| {
        file.metadata().and_then(|it| it.modified()).is_ok_and(is_older_than_lifetime)
    };
    remove_files(files.iter().filter(|file| !notes.contains_key(&stem_of(file))).filter(is_old));
}

fn stems_to_keep(notes: &BTreeMap<String, Note>) -> HashSet<&String> {
    let mut by_user = HashMap::<_, Vec<_>>::new();
    for (stem, note) in notes {
        for (user, used) in note.users.iter().filter(|(_, used)| !is_older_than_lifetime(**used)) {
            by_user.entry(user).or_default().push((Reverse(used), stem));
        }
    }
    let mut kept = HashSet::new();
    for mut images in by_user.into_values() {
        images.sort();
        kept.extend(images.into_iter().take(IMAGES_PER_CASE).map(|(_, stem)| stem));
    }
    kept
}

fn stem_of(file: &Path) -> String {
    folder_name(file).split('.').next().unwrap_or_default().to_owned()
}

fn remove_files<'a>(files: impl Iterator<Item = &'a PathBuf>) {
    for file in files {
        let _ = std::fs::remove_file(file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn used(by: &[(&str, u64)]) -> Note {
        let days_ago = |days: u64| SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        Note {
            version: Version1,
            sandbox: SandboxKind::Docker,
            layers: Vec::new(),
            users: by.iter().map(|(case, days)| (case.to_string(), days_ago(*days))).collect(),
        }
    }

    #[test]
    fn each_case_keeps_its_last_two_images_for_two_weeks() {
        let notes = BTreeMap::from([
            ("newest".to_owned(), used(&[("a", 0)])),
            ("second".to_owned(), used(&[("a", 1)])),
            ("superseded".to_owned(), used(&[("a", 2)])),
            ("still another's".to_owned(), used(&[("a", 3), ("b", 13)])),
            ("forgotten".to_owned(), used(&[("c", 15)])),
        ]);
        let mut kept = Vec::from_iter(stems_to_keep(&notes));
        kept.sort();
        assert_eq!(kept, ["newest", "second", "still another's"]);
    }
}
