//! What a run was asked to do, and which cases that means.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Shard;
use crate::case::{self, Case};
use crate::error::Result;
use crate::input::skill::SKILL_FILE;
use crate::input::syntax::Share;
use crate::pin::{Coverage, Lock, PinState, Subject};
use crate::project::{Mode, Options, Project, steers_agents};
use crate::recording::Recording;
use crate::util::stored::{Version1, is_default};
use crate::util::text::base_name;

/// A run keeps it, so that `--resume` can finish it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub version: Version1,
    /// What started the run, such as `test` or `mutate NAME`. `None` for a Rust test.
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_from_rust: bool,
    /// Ids and absolute paths.
    pub targets: Vec<String>,
    /// A command whose Rust tests are the cases, such as `cargo test`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rust_tests: Vec<String>,
    pub tags: Vec<String>,
    /// Skills or instruction files, one of which a case must test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skills: Vec<String>,
    pub changed_since: Option<String>,
    pub shard: Option<Shard>,
    /// The only mutants to make.
    pub operators: Vec<String>,
    /// Whether mutants are tried in groups first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub screens: bool,
    /// Of a comparison or a trim.
    pub margin: Option<Share>,
    pub options: Options,
}

impl Selection {
    pub const TEST: &str = "test";
    pub const BLESS: &str = "bless";
    pub const REGRADE: &str = "regrade";

    pub fn is_for(&self, command: &str) -> bool {
        self.command.as_deref() == Some(command)
    }

    /// How the user goes on with this run after it was stopped.
    pub(super) fn advice_after_stop(&self) -> Option<String> {
        let records = self.options.mode == Some(Mode::Record);
        let is_on_rust_tests = self.is_from_rust || !self.rust_tests.is_empty();
        let way = if records && self.options.force && is_on_rust_tests {
            // Each test that got to its end has finished starting again, and would do so once more.
            "run the same command without --force or SKILLJIG_FORCE to continue"
        } else if records || self.is_for(Self::BLESS) || self.is_for(Self::REGRADE) {
            "run the same command again to continue"
        } else if self.is_from_rust || (is_on_rust_tests && self.is_for(Self::TEST)) {
            return None;
        } else {
            "add `--resume` to run the rest"
        };
        Some(format!("finished trials are kept; {way}"))
    }

    /// Empty only when nothing that matters has changed since `changed_since`.
    pub fn cases(&self, project: &Project) -> Result<Vec<Case>> {
        let mut cases = case::select(project, &self.targets, &self.tags)?;
        if !self.skills.is_empty() {
            cases = testing_any_of(project, &self.skills, cases)?;
        }
        match &self.changed_since {
            Some(revision) => affected_since(project, revision, cases),
            None => Ok(cases),
        }
    }
}

fn testing_any_of(project: &Project, names: &[String], cases: Vec<Case>) -> Result<Vec<Case>> {
    let mut coverage = Coverage::new(project);
    let mut tested = Vec::new();
    for case in &cases {
        tested.push(coverage.tested_by(case).map_err(|mistake| case.locate(mistake))?);
    }
    let wanted = names
        .iter()
        .map(|name| Subject::find(project, name, tested.iter().flat_map(|it| it.iter())));
    let wanted = wanted.collect::<Result<Vec<_>>>()?;
    let is_wanted = |subjects: &[Subject]| subjects.iter().any(|subject| wanted.contains(subject));
    let kept = cases.into_iter().zip(&tested).filter(|(_, subjects)| is_wanted(subjects));
    Ok(kept.map(|(case, _)| case).collect())
}

fn affected_since(project: &Project, revision: &str, mut cases: Vec<Case>) -> Result<Vec<Case>> {
    let changed = project.changed_since(revision)?;
    // Today's files cannot tell which cases had one that is gone.
    let may_steer = |path: &&String| steers_agents(path) || base_name(path) == SKILL_FILE;
    let mut steering = changed.iter().filter(may_steer);
    let has_deletion = steering.any(|path| !project.root.join(path).exists());
    let changed: Vec<PathBuf> = changed.iter().map(|path| project.root.join(path)).collect();
    let has_lock_changed = changed.contains(&project.lock());
    let lock = Lock::read(project)?;
    let mut coverage = Coverage::new(project);
    cases.retain(|case| {
        // A case whose skill or scaffold is gone is certainly affected.
        let Ok(sources) = coverage.sources(case) else { return true };
        let tested = coverage.tested_by(case).unwrap_or_default();
        has_deletion && Recording::is_any_of(project, case.name())
            || has_lock_changed
                && tested.iter().any(|it| lock.report(it).state == PinState::Changed)
            || changed.iter().any(|path| sources.iter().any(|source| path.starts_with(source)))
    });
    Ok(cases)
}
