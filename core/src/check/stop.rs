//! A case's `stop`: the point after which no further reply of the model is needed.
//!
//! The gateway asks about it before each reply. It has only the tool log by then, since the kernel's
//! record and the CLI's report come when the CLI has ended.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Check, Kind, Vocabulary};
use crate::error::Error;
use crate::input::source::Mistake;
use crate::run::{Record, Run, ToolCall};

/// Ends the last turn at whichever of these comes first. The checks then grade what was done.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EarlyStop {
    /// A `tool_used` check, or `any` of them. The trial ends once a matching tool call has finished.
    pub when: Option<Check>,
    /// The trial ends once the model has given this many replies, and their calls have ended.
    pub replies: Option<NonZeroUsize>,
}

impl EarlyStop {
    /// Whether `check` can be a `when`.
    pub fn can_wait_for(check: &Check) -> bool {
        match &check.what {
            Kind::Any(below) => below.iter().all(Self::can_wait_for),
            Kind::ToolUsed(used) => {
                used.min.is_none() && used.max.is_none() && used.succeeded.is_none()
            }
            _ => false,
        }
    }

    pub(crate) fn validate(&self, known: &Vocabulary) -> Result<(), Mistake> {
        let Some(when) = &self.when else {
            let error = Error::input("this `stop` does not say when to stop")
                .remedy("give it `when`, `replies` or both");
            return if self.replies.is_some() { Ok(()) } else { Err(error.into()) };
        };
        when.require(
            Self::can_wait_for(when),
            "`stop` can only wait for a tool call",
            "use `tool_used` without a count or `succeeded`, or `any` of those",
        )?;
        when.walk().into_iter().try_for_each(|check| check.validate(known))
    }

    /// `replies` and `calls` are the model's in the last turn. Each of those calls has ended.
    pub fn is_reached(&self, replies: usize, calls: Vec<ToolCall>) -> bool {
        if self.replies.is_some_and(|most| replies >= most.get()) {
            return true;
        }
        let record = Record { tools: calls, ..Record::default() };
        let run = Run::new(record, Default::default(), Default::default());
        self.when.iter().flat_map(Check::walk).any(|check| match &check.what {
            Kind::ToolUsed(used) => used.calls(&run).is_ok_and(|calls| !calls.fitting.is_empty()),
            _ => false,
        })
    }
}
