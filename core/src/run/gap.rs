//! What a run's logs lack. A check that rests on absence cannot be evaluated over a gap.
//!
//! Every kind of missing evidence is a [`Gap`], so an empty log always means that nothing happened,
//! unless a gap says otherwise.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The prompt of the conversation that it followed, from 1. `None` for the whole run.
    pub turn: Option<usize>,
    pub hides: Hidden,
    /// What was not seen or not understood, for the user.
    /// For `ToolLog` and `AnyCall`, this text is sent to the judge. Rewording it makes the saved
    /// answers of the judge stale.
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hidden {
    /// All tool calls and requests.
    ToolLog,
    /// All processes.
    ProcessLog,
    /// All that hooks did.
    HookLog,
    /// Some of the files that were read.
    Reads,
    /// Some of the changes to files that were followed as they happened.
    Edits,
    /// Some of what the agent committed.
    Commits,
    /// Some of what it left on branches, in stashes or in other worktrees.
    Branches,
    /// All that only a trial's sandbox and gateway see. A saved conversation has this gap.
    Sandbox,
    /// Whether some call was refused, by the user, a rule or a hook.
    Refusals,
    /// Calls of any tool, and so the skills that those loaded.
    AnyCall,
    /// Calls of the tools with these names, neutral or the agent's own.
    CallsOf(Vec<String>),
    /// Repetitions of a call that is logged once, of the tools with these names.
    RepeatsOf(Vec<String>),
    /// A run of the script at this path.
    Script(String),
}

impl Gap {
    pub fn new(hides: Hidden, cause: impl Into<String>) -> Self {
        Self { turn: None, hides, cause: cause.into() }
    }

    pub fn of_process_log() -> Self {
        Self::new(Hidden::ProcessLog, "some or all of the run could not be traced")
    }

    pub fn of_hook_log(agent: &str) -> Self {
        Self::new(Hidden::HookLog, format!("{agent} does not report on hooks"))
    }

    pub fn of_commits() -> Self {
        Self::new(Hidden::Commits, "the agent's commits were too large to search")
    }

    pub fn in_turn(self, turn: usize) -> Self {
        Self { turn: Some(turn), ..self }
    }

    /// Whether the tool log or the process log is there, and lacks some entries.
    pub fn hides_entries(&self) -> bool {
        use Hidden::{AnyCall, CallsOf, RepeatsOf, Script};
        matches!(self.hides, AnyCall | CallsOf(_) | RepeatsOf(_) | Script(_))
    }
}

thread_local! {
    static HAS_READ_LOG: Cell<bool> = const { Cell::new(false) };
}

/// Called by the accessors of the logs that can have gaps.
pub(super) fn note_log_read() {
    HAS_READ_LOG.set(true);
}

/// Does `work`, and says whether it read such a log. An enclosing call does not learn of that.
pub(crate) fn noting_log_reads<T>(work: impl FnOnce() -> T) -> (T, bool) {
    let outer = HAS_READ_LOG.replace(false);
    let result = work();
    (result, HAS_READ_LOG.replace(outer))
}
