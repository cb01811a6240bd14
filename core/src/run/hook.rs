//! One run of a hook, and how it ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::util::stored::is_default;
use crate::util::text::{excerpt, indent, last_lines, without_colours};

/// One run of a hook.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.hooks().iter().all(|hook| hook.event != "Stop"));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HookRun {
    /// The prompt or reply of the user that it followed, from 1.
    pub turn: usize,
    /// The agent's name for the event, such as `PreToolUse`. Empty if that could not be told.
    pub event: String,
    /// The shell command, prompt or address, as it was declared. `None` if that could not be told.
    pub command: Option<String>,
    /// The absolute path, in the sandbox, of the file that declares it.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The number of the tool call that it was about.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<usize>,
    /// How it ended.
    pub outcome: HookOutcome,
    /// `None` if it was killed, or is no program.
    #[serde(skip_serializing_if = "is_default")]
    pub exit: Option<i32>,
    /// What it printed, or what the model answered to a prompt hook.
    #[serde(skip_serializing_if = "is_default")]
    pub stdout: String,
    /// Its error output, or the agent's reason for rejecting its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    /// Whether the model was sent all of its context, or of its reason for a block. `None` if it
    /// had no such text, or its output cannot be seen.
    #[serde(skip_serializing_if = "is_default")]
    pub reached_model: Option<bool>,
}

/// How a run of a hook ended.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.hooks().iter().all(|hook| hook.outcome != skilljig::HookOutcome::Blocked));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HookOutcome {
    /// It ran to its end, and stopped nothing.
    Completed,
    /// It stopped a call, a prompt or the end of a turn, or objected to a call's result.
    Blocked,
    /// It was still running when the agent ended or was stopped, as an `async` hook may be.
    #[default]
    Unfinished,
    /// The agent killed it at its time limit.
    TimedOut,
    /// It could not start, or exited with a code that the agent takes for an error.
    Crashed,
    /// The agent could not use its answer.
    Rejected,
    /// The model got only a part of the context that it added.
    Cut,
    /// The agent went on without following its answer.
    Overridden,
    /// It asked a model, and got no verdict.
    Unanswered,
}

impl HookOutcome {
    /// Whether the hook did its work, and the agent followed it.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// assert!(skilljig::HookOutcome::Blocked.is_sound());
    /// ```
    pub fn is_sound(self) -> bool {
        matches!(self, Self::Completed | Self::Blocked)
    }

    /// A hook that is unfinished is neither sound nor at fault.
    #[doc(hidden)]
    pub fn is_fault(self) -> bool {
        !self.is_sound() && self != Self::Unfinished
    }
}

/// As in JSON.
impl fmt::Display for HookOutcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Completed => "completed",
            Self::Blocked => "blocked",
            Self::Unfinished => "unfinished",
            Self::TimedOut => "timed_out",
            Self::Crashed => "crashed",
            Self::Rejected => "rejected",
            Self::Cut => "cut",
            Self::Overridden => "overridden",
            Self::Unanswered => "unanswered",
        })
    }
}

impl HookRun {
    /// The most characters that are kept of each stream.
    pub(crate) const MAX_OUTPUT: usize = 20_000;

    /// Its event and its command, on one line.
    #[doc(hidden)]
    pub fn title(&self) -> String {
        match &self.command {
            Some(command) => format!("{} `{}`", self.event, excerpt(command)),
            None if self.event.is_empty() => "of an unknown event".to_owned(),
            None => self.event.clone(),
        }
    }

    /// Its call, its exit code and the fate of its text, as far as it has those.
    #[doc(hidden)]
    pub fn facts(&self) -> Vec<String> {
        let mut facts = Vec::from_iter(self.call.map(|call| format!("tool call {call}")));
        facts.extend(self.exit.filter(|code| *code != 0).map(|code| format!("exit {code}")));
        facts.extend(self.reached_model.map(|has_reached| match has_reached {
            true => "its text reached the model".to_owned(),
            false => "some or all of its text did not reach the model".to_owned(),
        }));
        facts
    }

    /// What went wrong, with the hook's own output and the remedy. `None` if nothing did.
    pub(crate) fn fault(&self) -> Option<String> {
        let (what, remedy) = match self.outcome {
            HookOutcome::Completed | HookOutcome::Blocked | HookOutcome::Unfinished => return None,
            HookOutcome::TimedOut => ("timed out", "make it faster, or raise its `timeout`"),
            HookOutcome::Crashed => (
                "crashed",
                "fix the hook, or add what it needs to the sandbox through `instructions` or the scaffold; \
                 a hook exits with 0 to allow an action, and with 2 to block it",
            ),
            HookOutcome::Rejected => (
                "gave an answer that the agent cannot use",
                "print one JSON object and nothing else, with the event's fields under `hookSpecificOutput`",
            ),
            HookOutcome::Cut => (
                "added more text than the agent passes on, so the model got only a part",
                "keep the hook's text under 10,000 characters",
            ),
            HookOutcome::Overridden if self.event.ends_with("Stop") => (
                "kept blocking until the agent overrode it",
                "make the hook pass when `stop_hook_active` is true, or add the steps that satisfy the \
                 hook to the case's script",
            ),
            HookOutcome::Overridden => (
                "was overridden by another hook that rewrote the same call",
                "let only one hook give `updatedInput` for a call",
            ),
            HookOutcome::Unanswered => (
                "got no verdict from a model",
                "a script cannot answer a prompt or agent hook, so use `--mode record`; \
                 with a model, see its reply with `skilljig show --sent`",
            ),
        };
        let exit = self.exit.filter(|code| *code != 0).map(|code| format!(" (exit {code})"));
        let output = match self.outcome {
            HookOutcome::Cut => excerpt(&self.stdout),
            HookOutcome::Rejected => {
                format!("{}\n{}", excerpt(&self.stdout), excerpt(&self.stderr))
            }
            _ => format!("{}\n{}", last_lines(&self.stdout, 4), last_lines(&self.stderr, 8)),
        };
        Some(format!(
            "the hook {} {what}{}\n{}help: {remedy}",
            self.title(),
            exit.unwrap_or_default(),
            indent(without_colours(&output).trim_matches('\n'), 2)
        ))
    }
}
