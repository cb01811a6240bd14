//! Changed scripts, hooks and stubs under a recording from before version 4.
//!
//! Such a recording has no hash of them and no digest of their output. So the lock and git are asked
//! what has changed, and a replay that uses any of that is stale.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::derive::GivenFiles;
use crate::derive::model::freshness::Difference;
use crate::derive::model::timeline::Timeline;
use crate::input::bundle::File;
use crate::input::skill::SKILL_FILE;
use crate::input::source::Source;
use crate::pin::Lock;
use crate::plan::{OWN, Plan};
use crate::project::{Project, steers_agents};
use crate::recording::{AcceptedEdits, RecordedTrial, Recording};
use crate::sandbox::{Use, User};
use crate::util::text::base_name;

/// Files go by their names in [`GivenFiles`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownChanges {
    /// Since a pin was made on this recording.
    since_pin: BTreeSet<String>,
    /// Since the recording was committed. An earlier release may have accepted these, so fewer of
    /// their uses count.
    since_commit: BTreeSet<String>,
}

impl KnownChanges {
    /// Nothing, unless `recording` has a trial without digests.
    pub fn of(project: &Project, plan: &Plan, recording: &Recording) -> Self {
        if recording.trials.iter().all(|trial| trial.told.is_some()) {
            return Self::default();
        }
        let lock = Lock::read(project).unwrap_or_default();
        let mut pinned = BTreeSet::new();
        let mut changed = BTreeSet::new();
        for subject in plan.injected.subjects.iter() {
            if lock
                .evidence(&subject.name)
                .iter()
                .any(|it| it.recorded && it.case == recording.case)
            {
                pinned.extend(subject.files.values().cloned());
                changed.extend(
                    lock.changed_files(subject).iter().map(|it| subject.files[*it].clone()),
                );
            }
        }
        let files = GivenFiles::of(plan);
        let has_digest_in = |name: &String, digests: &BTreeSet<String>| {
            files.injected(name).is_some_and(|file| digests.contains(&file.digest()))
        };
        let mut since_commit = changed_since_commit(project, plan, &files).unwrap_or_default();
        since_commit.retain(|name| !has_digest_in(name, &pinned));
        let since_pin = files.names().filter(|name| has_digest_in(name, &changed)).collect();
        Self { since_pin, since_commit }
    }

    pub fn is_empty(&self) -> bool {
        self.since_pin.is_empty() && self.since_commit.is_empty()
    }

    /// One for each changed file that the replay used, other than by showing it to the model.
    pub(crate) fn differences(
        &self,
        timeline: &Timeline,
        recorded: &RecordedTrial,
        accepted: &AcceptedEdits,
    ) -> Vec<Difference> {
        let processes = timeline.run.processes().unwrap_or_default();
        let ran = processes.iter().flat_map(|process| process.names());
        let ran = BTreeSet::from_iter(ran.map(|path| timeline.files.name_of(path)));
        let mut differences = Vec::new();
        for name in self.since_pin.union(&self.since_commit) {
            let mut uses = timeline.uses.iter().flatten();
            let used = uses.find(|it| {
                timeline.files.name_of(&it.path) == name && self.counts(name, it, timeline)
            });
            if used.is_none() && !ran.contains(name.as_str()) {
                continue;
            }
            let text = timeline.files.get(name).filter(|file| !file.is_script(name));
            if text.is_some_and(|file| super::inputs::has_same_words(recorded, name, file)) {
                continue;
            }
            let is_deferred = text.is_some() && accepted.is_deferred(name);
            let place = used.and_then(|used| timeline.steps_shaped_by(used).into_iter().next());
            let call = place.and_then(|place| timeline.steps[place].calls.first());
            let user = call.map_or("the agent".to_owned(), ToString::to_string);
            differences.push(Difference {
                cause: format!("{} changed", timeline.files.described(name)),
                consequence: format!(
                    "this recording is too old to show whether {user} still gets the same result"
                ),
                call: None,
                follows_from_effects: true,
                is_of_project: timeline.files.injected(name).is_none() && !steers_agents(name),
                unseen_edits: accepted
                    .edit_of(name, None)
                    .filter(|_| is_deferred)
                    .into_iter()
                    .collect(),
            });
        }
        differences
    }

    /// The recording's own inputs cover what the model read, and the descriptions of skills.
    fn counts(&self, name: &str, used: &Use, timeline: &Timeline) -> bool {
        let is_pinned = self.since_pin.contains(name);
        match used.by {
            User::Helper => false,
            User::Cli => base_name(name) != SKILL_FILE && (is_pinned || steers_agents(name)),
            User::Hook | User::Server => true,
            User::Shell | User::Other => {
                let mut steps = timeline.steps_shaped_by(used).into_iter();
                let serves_a_script =
                    steps.any(|place| timeline.runs_a_file(&timeline.steps[place]));
                serves_a_script || is_pinned && !name.ends_with(".md")
            }
        }
    }
}

/// `None` if git does not have the recording.
fn changed_since_commit(
    project: &Project,
    plan: &Plan,
    files: &GivenFiles,
) -> Option<BTreeSet<String>> {
    let path = Recording::path(project, plan.case.name(), plan.agent_name(), &plan.model);
    let commit = project.last_commit_of(&path)?;
    let paths = project.changed_since(&commit).ok()?;
    let names = Vec::from_iter(files.names());
    let base_names = BTreeSet::from_iter(names.iter().map(|name| base_name(name)));
    let mut hashes = BTreeSet::new();
    for path in paths.iter().filter(|path| base_names.contains(base_name(path))) {
        let file = project.root.join(path);
        let content = file.is_file().then(|| File::read(&file).ok()).flatten();
        hashes.extend(content.map(|it| (base_name(path), it.short_hash())));
    }
    let is_changed = |name: &&String| {
        files.get(name).is_some_and(|file| hashes.contains(&(base_name(name), file.short_hash())))
    };
    let mut changed = BTreeSet::from_iter(names.iter().filter(is_changed).cloned());

    let case_file = plan.case.origin.file().filter(|file| paths.iter().any(|path| path == file));
    if let Some(file) = case_file {
        changed.extend(changed_in_case_file(project, &commit, file, plan).unwrap_or_default());
    }
    Some(changed)
}

/// The case's stubs and `files` whose text in `file` was another at `commit`.
fn changed_in_case_file(
    project: &Project,
    commit: &str,
    file: &str,
    plan: &Plan,
) -> Option<Vec<String>> {
    let then: Value = Source::new(file, &project.text_at(commit, file)?).yaml().ok()?;
    let now: Value = Source::read(&project.root.join(file), file).ok()?.yaml().ok()?;
    let differs = |key: &str, name: &str| {
        let [then, now] = [&then, &now].map(|it| entries(it, plan.case.name(), key, name));
        then != now
    };
    let stubs = plan.case.sandbox.stubs.keys().filter(|name| differs("stubs", name));
    let files = plan.case.sandbox.files.keys().filter(|name| differs("files", name));
    Some(stubs.map(|name| format!("{OWN}/stubs/{name}")).chain(files.cloned()).collect())
}

/// The values of `key.name` in a case file, for the case `id` and for all its cases.
fn entries<'a>(value: &'a Value, id: &str, key: &str, name: &str) -> Vec<&'a Value> {
    if value["id"].as_str().is_some_and(|other| other != id) {
        return Vec::new();
    }
    let inner = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|it| it.values()));
    let own = value.get(key).and_then(|map| map.get(name));
    own.into_iter().chain(inner.flat_map(|it| entries(it, id, key, name))).collect()
}
