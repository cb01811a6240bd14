//! Which replies a case gets.

use std::path::PathBuf;
use std::sync::Arc;

use super::Verdict;
use crate::error::{Error, Result};
use crate::gateway::{Provider, Replay, Scripted, Source};
use crate::pin::Lock;
use crate::project::{Mode, Project};
use crate::recording::{Endpoint, Recording};
use crate::run::Replies;
use crate::script::Step;
use crate::trial::Plan;

const LIVE_TRIALS: usize = 3;

/// What to do for a case.
pub(crate) enum Course {
    Script(Vec<Step>),
    Replay(Recording),
    Live,
    /// Replay this, if there is one, and ask the model if it is stale.
    Record(Option<Recording>),
    /// Grade these saved trials again.
    Regrade(Vec<crate::trial::TrialResult>),
    /// Nothing can run, for this reason.
    Blocked(Verdict, Error),
}

impl Course {
    pub fn choose(project: &Project, plan: &Plan, lock: &Lock, force: bool) -> Result<Self> {
        let (name, agent) = (plan.case.name(), plan.agent_name());
        let recording = || {
            plan.case
                .id
                .as_ref()
                .map_or(Ok(None), |_| Recording::read(&recording_path(project, plan)))
        };
        let in_rust = plan.case.origin.file().is_none();
        let how = |mode: &str| {
            if in_rust {
                format!("SKILLJIG_MODE={mode} cargo test")
            } else {
                format!("skilljig test {name} --mode {mode}")
            }
        };
        let blocked = |verdict, message: String, remedy: String| {
            Self::Blocked(verdict, Error::unmeasured(message).remedy(remedy))
        };
        if !plan.case.import.unsupported.is_empty() {
            let message = format!(
                "skilljig cannot run this case: {}",
                plan.case.import.unsupported.join("; ")
            );
            return Ok(blocked(
                Verdict::Error,
                message,
                "change it, or write it as a case file".into(),
            ));
        }
        let script = plan.script.clone().map(Self::Script);
        if plan.agent.profile().protocol.is_none() && plan.mode != Mode::Live {
            // With neither the gateway nor a network, there is no model to spend on.
            if plan.mode == Mode::Offline && plan.network.is_empty() {
                return Ok(Self::Live);
            }
            let message = format!(
                "the agent {agent} has no `protocol`, so its model cannot be scripted or recorded"
            );
            return Ok(blocked(
                Verdict::Error,
                message,
                format!("set `protocol` in [agents.{agent}], or run `{}`", how("live")),
            ));
        }
        let pinned_on =
            plan.case.id.as_ref().map(|_| lock.models_behind(name, agent)).unwrap_or_default();
        Ok(match plan.mode {
            Mode::Live => Self::Live,
            Mode::Record if force => Self::Record(None),
            Mode::Record => Self::Record(
                recording()?
                    .filter(|old| plan.trials.is_none_or(|wanted| old.trials.len() >= wanted)),
            ),
            Mode::Script => script.unwrap_or_else(|| {
                blocked(
                    Verdict::Error,
                    "this case has no script".into(),
                    "give it a `script`, or leave the mode at offline".into(),
                )
            }),
            Mode::Offline => match recording()? {
                Some(recording) => Self::Replay(recording),
                None if pinned_on.contains(&*plan.model) => {
                    let message = "a pin rests on a model's replies to this case, but its recording is gone, or was never made";
                    let remedy = format!("restore it with git, or run `{}`", how("record"));
                    blocked(Verdict::Stale, message.into(), remedy)
                }
                None if let Some(other) = pinned_on.first() => {
                    let message = format!(
                        "a pin rests on the replies of {other} to this case, and there is no recording for {}",
                        plan.model
                    );
                    blocked(
                        Verdict::Stale,
                        message,
                        format!("run `{}` with this model", how("record")),
                    )
                }
                None => script.unwrap_or_else(|| {
                    let message = format!(
                        "this case has no recording for {agent} with {}, and no script",
                        plan.model
                    );
                    blocked(
                        Verdict::Error,
                        message,
                        format!(
                            "run `{}`, which calls the model, or give it a script",
                            how("record")
                        ),
                    )
                }),
            },
        })
    }

    /// A note where a script stands in although the case was recorded, for another agent or model.
    pub fn fallback_note(&self, project: &Project, plan: &Plan) -> Option<String> {
        let name = plan.case.name();
        let falls_back = matches!(self, Self::Script(_)) && plan.mode == Mode::Offline;
        (falls_back && Recording::is_any_of(project, name)).then(|| {
            let (agent, model) = (plan.agent_name(), &plan.model);
            format!(
                "{name} has a recording, but not for {agent} with {model}, so its script stands in"
            )
        })
    }

    /// How many trials `test` runs.
    pub fn trials(&self, plan: &Plan) -> usize {
        match self {
            Self::Script(_) => plan.trials.unwrap_or(1),
            Self::Replay(recording) => recording.trials.len(),
            Self::Live | Self::Record(_) => plan.trials.unwrap_or(LIVE_TRIALS),
            Self::Regrade(saved) => saved.len(),
            Self::Blocked(..) => 0,
        }
    }

    /// What the shards of one run must agree on.
    pub fn fingerprint(&self, plan: &Plan) -> String {
        let recording = if let Self::Replay(recording) = self { &*recording.checksum } else { "" };
        format!("{} {:?} {} {recording}", plan.key, plan.mode, self.trials(plan))
    }

    pub fn surely_calls_model(&self) -> bool {
        matches!(self, Self::Live | Self::Record(None))
    }
}

pub(super) fn recording_path(project: &Project, plan: &Plan) -> PathBuf {
    Recording::path(project, plan.case.name(), plan.agent_name(), &plan.model)
}

/// The replies for one series of trials.
pub(super) enum Supply {
    Script(Vec<Step>),
    Replay(Recording),
    /// `None` for an agent that reaches its model by itself.
    Live(Option<Arc<Provider>>),
}

impl Supply {
    pub fn replies(&self) -> Replies {
        match self {
            Self::Script(_) => Replies::Script,
            Self::Replay(_) => Replies::Replay,
            Self::Live(_) => Replies::Live,
        }
    }

    pub fn provider(&self) -> Option<&Provider> {
        if let Self::Live(provider) = self { provider.as_deref() } else { None }
    }

    pub fn endpoint(&self) -> Option<Endpoint> {
        match self {
            Self::Script(_) => None,
            Self::Replay(recording) => Some(recording.endpoint),
            Self::Live(Some(provider)) if provider.credential.is_provider => {
                Some(Endpoint::Provider)
            }
            Self::Live(_) => Some(Endpoint::Custom),
        }
    }

    /// A fresh source for trial `number`. After its last trial, a recording starts again.
    pub fn source(&self, plan: &Plan, number: usize) -> Source {
        match self {
            Self::Script(steps) => Source::Script(Scripted::new(steps, &plan.cwd)),
            Self::Replay(recording) => {
                let tapes = &recording.trials;
                Source::Replay(Replay::new(tapes[(number - 1) % tapes.len()].clone()))
            }
            Self::Live(Some(provider)) => Source::Live(provider.clone()),
            Self::Live(None) => Source::Unseen,
        }
    }
}
