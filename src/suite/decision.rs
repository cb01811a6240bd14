//! Which replies a case gets: the user's `Mode`, weighed against the recording, script and pins.
//!
//! `series` turns the decision into the `Responder` that answers each trial.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use super::sample::{Sample, can_keep_trials};
use crate::case::{Outlook, RustTest};
use crate::error::{Error, Result};
use crate::input::script::Step;
use crate::pin::Lock;
use crate::plan::Plan;
use crate::project::{Config, Mode, Project};
use crate::recording::Recording;
use crate::run::Replies;
use crate::util::text::{command_on, shell_quote};
use crate::verdict::Rule;
use crate::verdict::Verdict;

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
    Regrade(Vec<crate::verdict::TrialResult>),
    /// Start this test in a process of its own for each trial. It decides for itself, as foreseen.
    RustTest(Arc<RustTest>, Replies),
    /// Nothing can run, for this reason.
    Blocked(Verdict, Error),
}

impl Decision {
    pub fn choose(project: &Project, plan: &Plan, lock: &Lock, force: bool) -> Result<Self> {
        if let Some(test) = &plan.case.rust.stands_for {
            return Ok(Self::for_rust_test(test, plan));
        }
        let unsupported = &plan.case.import.unsupported;
        if !unsupported.is_empty() {
            let cause = format!("skilljig cannot run this case: {}", unsupported.join("; "));
            return Ok(Self::error(cause, "change it, or write it as a case file"));
        }
        if let Some(mode) = plan.unconfirmed_mode
            && (mode == Mode::Live || read_recording(project, plan)?.is_none())
        {
            return Ok(Self::unconfirmed(plan, mode));
        }
        if plan.agent.profile().protocol.is_none() && plan.mode != Mode::Live {
            return Ok(Self::without_gateway(plan));
        }
        Ok(match plan.mode {
            Mode::Live => Self::Live,
            Mode::Record if force => Self::add_to(project, plan, replaceable(project, plan), true)?,
            Mode::Record if let Some(owner) = other_owner(project, plan)? => Self::error(
                format!("the recording under this test's name is that of {owner}"),
                "give one of them an `.id(\"…\")`; or if the test has moved, set SKILLJIG_FORCE=1",
            ),
            Mode::Record => Self::add_to(project, plan, read_recording(project, plan)?, false)?,
            Mode::Script => match &plan.script {
                Some(steps) => Self::Script(steps.clone()),
                None => Self::error(
                    "this case has no script",
                    "give it a `script`, or record a model's replies with `--mode record`",
                ),
            },
            _ => match read_recording(project, plan)? {
                Some(recording) => Self::replay(recording, plan),
                None => Self::without_recording(plan, lock),
            },
        })
    }

    /// What a bless does in its place. A pin counts every trial on its inputs, in whatever mode that
    /// was made, so that blessing again is never a second throw of the dice.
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
        let mut outlooks = test.outlooks.iter();
        match outlooks.find(|it| it.agent == plan.agent_name() && it.model == plan.model) {
            Some(Outlook { replies: Ok(replies), .. }) => Self::RustTest(test.clone(), *replies),
            Some(Outlook { replies: Err(cause), .. }) => {
                Self::Blocked(Verdict::Error, Error::unmeasured(cause))
            }
            None => Self::error(
                "the test is not for this agent and model",
                "leave it out with a filter",
            ),
        }
    }

    /// A free run in its place would be green without the model that the project wants.
    fn unconfirmed(plan: &Plan, mode: Mode) -> Self {
        let place = if plan.case.sampling.mode.is_some() { "this case" } else { Config::FILE };
        let command = command_for(plan, &mode.to_string());
        Self::error(
            format!(
                "{place} sets the mode `{mode}`, but a project's files cannot make a run spend money"
            ),
            format!("to ask the model, run `{command}`; to run for free, remove that setting"),
        )
    }

    /// Replaying a trial twice would count one sample as two.
    fn replay(recording: Recording, plan: &Plan) -> Self {
        let recorded = recording.trials.len();
        match plan.trials {
            Some(wanted)
                if wanted > recorded
                    && plan.are_trials_of_user
                    && plan.case.origin.file().is_none() =>
            {
                Self::error(
                    format!("{wanted} trials are asked for, and the recording has {recorded}"),
                    format!(
                        "record more with `{}`, or unset SKILLJIG_TRIALS",
                        command_for(plan, "record")
                    ),
                )
            }
            _ => Self::Replay(recording),
        }
    }

    /// For an agent that reaches its model by itself, when the user has not asked for a live run.
    fn without_gateway(plan: &Plan) -> Self {
        // With neither the gateway nor a network, there is no model to spend on.
        if plan.mode == Mode::Offline && plan.network.is_empty() {
            return Self::Live;
        }
        let agent = plan.agent_name();
        Self::error(
            format!(
                "the agent {agent} has no `protocol`, so its model cannot be scripted or recorded"
            ),
            format!("set `protocol` in [agents.{agent}], or run `{}`", command_for(plan, "live")),
        )
    }

    /// A script may stand in for a recording, unless a pin rests on a model's replies.
    fn without_recording(plan: &Plan, lock: &Lock) -> Self {
        let agent = plan.agent_name();
        let model = &plan.model;
        let record = command_for(plan, "record");
        // A test without an id could be blessed live, and never recorded, in the first release.
        let behind = lock.evidence_of_models(plan.case.name(), agent);
        let behind = behind.filter(|evidence| plan.case.id.is_some() || evidence.recorded);
        let pinned_models = BTreeSet::from_iter(behind.map(|evidence| &*evidence.model));
        if pinned_models.contains(&**model) {
            return Self::stale(
                "a pin rests on a model's replies to this case, but its recording is gone, or was never made",
                format!("restore it with git, or run `{record}`"),
            );
        }
        if let Some(other) = pinned_models.first() {
            return Self::stale(
                format!(
                    "a pin rests on the replies of {other} to this case, and there is no recording for {model}"
                ),
                format!("run `{record}` with this model"),
            );
        }
        match &plan.script {
            Some(steps) => Self::Script(steps.clone()),
            None => Self::error(
                format!("this case has no recording for {agent} with {model}, and no script"),
                format!("run `{record}`, which calls the model, or give it a script"),
            ),
        }
    }

    fn error(cause: impl Display, remedy: impl Display) -> Self {
        Self::Blocked(Verdict::Error, Error::unmeasured(cause).remedy(remedy))
    }

    fn stale(cause: impl Display, remedy: impl Display) -> Self {
        Self::Blocked(Verdict::Stale, Error::unmeasured(cause).remedy(remedy))
    }

    /// A note where a script stands in although the case was recorded, for another agent or model.
    pub fn fallback_note(&self, project: &Project, plan: &Plan) -> Option<String> {
        let name = plan.case.name();
        let falls_back = matches!(self, Self::Script(_)) && plan.mode == Mode::Offline;
        (falls_back && Recording::is_any_of(project, name)).then(|| {
            let agent = plan.agent_name();
            let model = &plan.model;
            format!(
                "{name} has a recording, but not for {agent} with {model}, so its script stands in"
            )
        })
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
            Self::RustTest(test, Replies::Live)
                if test.outlooks.iter().all(|it| it.trials == 1) =>
            {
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

/// What the user types to run this case in `mode`, and no other.
pub(super) fn command_for(plan: &Plan, mode: &str) -> String {
    let test = plan.case.rust.test.as_ref().map(|test| &*test.name);
    command_to_run(plan.case.name(), plan.case.origin.file().is_some(), test, mode)
}

/// The same for the case `id`, which is in a case file or else in the Rust test `test`.
pub(super) fn command_to_run(id: &str, has_file: bool, test: Option<&str>, mode: &str) -> String {
    match (has_file, test) {
        (true, _) => command_on("test", id, &format!("--mode {mode}")),
        (false, Some(test)) => {
            format!("SKILLJIG_MODE={mode} cargo test -- --exact {}", shell_quote(test))
        }
        (false, None) => format!("SKILLJIG_MODE={mode} cargo test"),
    }
}
