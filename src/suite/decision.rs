//! What to do for a case. This gathers the facts from which `recording/choice` picks its replies.
//!
//! `series` turns the decision into the `Responder` that answers each trial.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use super::sample::{Sample, can_keep_trials};
use crate::case::{PlanSummary, RustTest, WrittenIn};
use crate::error::{Error, Result};
use crate::input::script::Step;
use crate::pin::Lock;
use crate::plan::Plan;
use crate::project::{Mode, Project};
use crate::recording::{BlockedCase, NoReplies, PinnedModel, Recording, ReplyFacts, ReplySource};
use crate::run::Replies;
use crate::verdict::{Rule, TrialResult, Verdict};

/// What to do for a case.
#[derive(Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Decision {
    Script(Vec<Step>),
    Replay(Recording),
    Live,
    /// Count the earlier trials on the same inputs, and ask the model for those that are missing.
    #[strum(serialize = "add-to")]
    AddTo(Box<Sample>),
    /// Grade these saved trials again.
    Regrade(Vec<TrialResult>),
    /// Start this test in a process of its own for each trial. It decides for itself, as foreseen.
    RustTest(Arc<RustTest>, Replies),
    /// Nothing can run, for this reason.
    Blocked(Verdict, Error),
}

impl Decision {
    pub fn choose(project: &Project, plan: &Plan, lock: &Lock, force: bool) -> Result<Self> {
        if let Some(test) = &plan.case.rust.external_test {
            return Ok(Self::for_rust_test(test, plan));
        }
        let unsupported = &plan.case.import.unsupported;
        if !unsupported.is_empty() {
            let cause = format!("skilljig cannot run this case: {}", unsupported.join("; "));
            return Ok(Self::error(
                cause,
                "remove what is not supported, or rewrite it as a skilljig case file",
            ));
        }
        let records = plan.mode == Mode::Record;
        let recording = if records && force {
            replaceable(project, plan)
        } else if records || plan.mode == Mode::Offline {
            read_recording(project, plan)?
        } else {
            None
        };
        let is_rust_test = plan.case.origin.file().is_none();
        let facts = ReplyFacts {
            mode: plan.mode,
            unconfirmed_mode: plan.unconfirmed_mode,
            bypasses_gateway: plan.agent.profile().protocol.is_none(),
            has_network: !plan.network.is_empty(),
            has_script: plan.script.is_some(),
            recorded_trials: recording.as_ref().map(|recording| recording.trials.len()),
            required_trials: plan.trials.filter(|_| plan.are_trials_of_user && is_rust_test),
            other_owner: if records && !force { other_owner(project, plan)? } else { None },
            pinned_model: if recording.is_none() { pinned_model(plan, lock) } else { None },
            is_recorded_otherwise: recording.is_none()
                && plan.case.has_lasting_name()
                && !recording_path(project, plan).exists()
                && Recording::is_any_of(project, plan.case.name()),
        };
        Ok(match (facts.choose(), recording) {
            (Ok(ReplySource::Live), _) => Self::Live,
            (Ok(ReplySource::Script), _) => Self::Script(plan.script.clone().unwrap_or_default()),
            (Ok(ReplySource::Record), committed) => Self::add_to(project, plan, committed, force)?,
            (Ok(ReplySource::Replay), Some(recording)) => Self::Replay(recording),
            (Ok(ReplySource::Replay), None) => Self::blocked(&NoReplies::NoRecordingOrScript, plan),
            (Err(reason), _) => Self::blocked(&reason, plan),
        })
    }

    /// What a bless does in its place. A pin counts every trial on its inputs, in whatever mode that
    /// was made, so that blessing again is never a second chance.
    pub fn for_bless(self, project: &Project, plan: &Plan, force: bool) -> Result<Self> {
        match self {
            Self::Live if can_keep_trials(plan) => {
                Self::add_to(project, plan, replaceable(project, plan), force)
            }
            Self::Replay(recording) => {
                let sample = Sample::gather(project, plan, Some(recording.clone()), false)?;
                if sample.has_unrecorded_trials() {
                    Ok(Self::AddTo(Box::new(sample)))
                } else {
                    Ok(Self::Replay(recording))
                }
            }
            other => Ok(other),
        }
    }

    fn add_to(
        project: &Project,
        plan: &Plan,
        committed: Option<Recording>,
        force: bool,
    ) -> Result<Self> {
        Ok(Self::AddTo(Box::new(Sample::gather(project, plan, committed, force)?)))
    }

    fn for_rust_test(test: &Arc<RustTest>, plan: &Plan) -> Self {
        match test.plans.iter().find(|it| it.agent == plan.agent_name() && it.model == plan.model) {
            Some(PlanSummary { replies: Ok(replies), .. }) => {
                Self::RustTest(test.clone(), *replies)
            }
            Some(PlanSummary { replies: Err(cause), .. }) => {
                Self::Blocked(Verdict::Error, Error::unmeasured(cause))
            }
            None => Self::error(
                "the test is not for this agent and model",
                "leave the test out with the test runner's filter",
            ),
        }
    }

    fn blocked(reason: &NoReplies, plan: &Plan) -> Self {
        let case = BlockedCase {
            id: plan.case.name(),
            written_in: written_in(plan),
            agent: plan.agent_name(),
            model: &plan.model,
            sets_mode: plan.case.sampling.mode.is_some(),
        };
        let verdict = if reason.is_stale() { Verdict::Stale } else { Verdict::Error };
        Self::Blocked(verdict, reason.to_error(&case))
    }

    fn error(cause: impl Display, remedy: impl Display) -> Self {
        Self::Blocked(Verdict::Error, Error::unmeasured(cause).remedy(remedy))
    }

    /// How many trials `test` runs if none fails.
    pub fn trials(&self, plan: &Plan) -> usize {
        match self {
            Self::Script(_) => plan.trials.unwrap_or(1),
            Self::Replay(recording) => recording.trials.len(),
            Self::Live | Self::AddTo(_) => Rule::of(plan).first_trials(),
            Self::Regrade(saved) => saved.len(),
            Self::RustTest(_, Replies::Replay) => 1,
            // A test that has trials of its own already samples the model.
            Self::RustTest(test, Replies::Live) if test.plans.iter().all(|it| it.trials == 1) => {
                Rule::of(plan).first_trials()
            }
            Self::RustTest(..) => plan.trials.unwrap_or(1),
            Self::Blocked(..) => 0,
        }
    }

    /// Where the replies of its trials come from.
    pub fn replies(&self) -> Replies {
        match self {
            Self::Script(_) => Replies::Script,
            Self::Replay(_) => Replies::Replay,
            Self::RustTest(_, replies) => *replies,
            _ => Replies::Live,
        }
    }

    /// What the shards of one run must agree on.
    pub fn fingerprint(&self, plan: &Plan) -> String {
        let recording = if let Self::Replay(recording) = self { &*recording.checksum } else { "" };
        format!("{} {:?} {} {recording}", plan.key, plan.mode, self.trials(plan))
    }

    pub fn surely_calls_model(&self) -> bool {
        match self {
            Self::AddTo(sample) => sample.candidates.is_empty(),
            other => matches!(other, Self::Live),
        }
    }
}

pub(super) fn recording_path(project: &Project, plan: &Plan) -> PathBuf {
    Recording::path(project, plan.case.name(), plan.agent_name(), &plan.model)
}

fn read_recording(project: &Project, plan: &Plan) -> Result<Option<Recording>> {
    if !plan.case.has_lasting_name() {
        return Ok(None);
    }
    let recording = Recording::read(&recording_path(project, plan))?;
    // A case file may happen to have a test's name for its id.
    Ok(recording.filter(|recording| recording.from_rust || plan.case.id.is_some()))
}

/// The case's recording, unless that is damaged or another test's.
fn replaceable(project: &Project, plan: &Plan) -> Option<Recording> {
    let is_own = other_owner(project, plan).is_ok_and(|owner| owner.is_none());
    if is_own { read_recording(project, plan).ok()? } else { None }
}

/// Who else has a recording under the name of a test without an id. It was paid for, and must stay.
fn other_owner(project: &Project, plan: &Plan) -> Result<Option<String>> {
    if plan.case.id.is_some() {
        return Ok(None);
    }
    Ok(match Recording::read(&recording_path(project, plan))? {
        Some(Recording { from_rust: false, .. }) => Some("a case file".to_owned()),
        Some(Recording { test: Some(test), .. }) if Some(&test) != plan.case.rust.test.as_ref() => {
            Some(test.to_string())
        }
        _ => None,
    })
}

fn pinned_model(plan: &Plan, lock: &Lock) -> Option<PinnedModel> {
    let evidence = lock.evidence_of_models(plan.case.name(), plan.agent_name());
    // A Rust test without an id may be blessed live, and then use its script in other runs.
    let evidence = evidence.filter(|evidence| plan.case.id.is_some() || evidence.recorded);
    let models = BTreeSet::from_iter(evidence.map(|evidence| &evidence.model));
    if models.contains(&plan.model) {
        return Some(PinnedModel::Same);
    }
    models.first().map(|model| PinnedModel::Other((*model).clone()))
}

pub(super) fn written_in(plan: &Plan) -> WrittenIn<'_> {
    match plan.case.origin.file() {
        Some(_) => WrittenIn::CaseFile,
        None => WrittenIn::RustTest(plan.case.rust.test.as_ref().map(|test| &*test.name)),
    }
}
