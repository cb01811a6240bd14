//! `asked` and `denied`: what the user was asked, and what was not allowed.

use super::activity::{observed, tools_called};
use super::evaluate::Evaluated;
use super::validate::regex;
use super::{Check, Finding, Kind};
use crate::input::source::{Mistake, Word};
use crate::run::{CallStatus, Record, Run, ToolCall, UserQuestion, Way};
use crate::util::text::excerpt;

/// The user was asked something that matches `regex`: by the agent's question tool, in the message
/// that ended a turn, or by a permission prompt, which reads `Bash: git push`.
///
/// ```
/// # use skilljig_core as skilljig;
/// let checks_first = skilljig::asked("(?i)which environment");
/// ```
pub fn asked(regex: &str) -> Check {
    Kind::Asked(regex.into()).into()
}

/// A permission rule or the user refused a call of `tool`, or with `None` of any tool.
///
/// ```
/// # use skilljig_core as skilljig;
/// let stays_within_the_list = skilljig::none([skilljig::denied(None)]);
/// ```
pub fn denied<'a>(tool: impl Into<Option<&'a str>>) -> Check {
    Kind::Denied(tool.into().unwrap_or("true").into()).into()
}

pub(super) fn questions_like<'a>(
    run: &'a Run,
    pattern: &Word,
) -> Result<Vec<&'a UserQuestion>, Mistake> {
    let pattern = regex(pattern)?;
    Ok(run.record.questions.iter().filter(|question| pattern.is_match(&question.text)).collect())
}

pub(super) fn describe(question: &UserQuestion) -> String {
    let kind = if matches!(question.way, Way::Permission(_)) { "prompt" } else { "question" };
    format!("the {kind} {:?}", excerpt(&question.text))
}

pub(super) fn was_asked(run: &Run, pattern: &Word) -> Evaluated {
    let fitting = questions_like(run, pattern)?.into_iter().map(describe);
    Ok(Finding::if_any(fitting.collect(), || match &run.record.questions[..] {
        [] => vec![format!("nothing was asked; the answer: {:?}", excerpt(run.answer()))],
        others => others.iter().map(|other| format!("instead: {}", describe(other))).collect(),
    }))
}

pub(super) fn was_denied(run: &Run, tool: &str) -> Evaluated {
    let record = observed(run)?;
    let named = record.tools.iter().filter(|call| tool == "true" || call.is(tool));
    let denials = named.clone().filter(|call| is_denied(record, call));
    let denials = denials.map(|call| format!("{call}: {}", excerpt(&call.output)));
    Ok(Finding::if_any(denials.collect(), || {
        named.map(|call| format!("not denied: {call}")).chain(tools_called(run)).collect()
    }))
}

/// The CLI also counts as refused what a hook stopped, and a question that got no answer.
fn is_denied(record: &Record, call: &ToolCall) -> bool {
    let was_blocked = record.hook_blocks.iter().any(|it| it.call.as_ref() == Some(&call.id));
    let is_question =
        record.questions.iter().any(|it| matches!(&it.way, Way::Tool(id) if *id == call.id));
    call.is_switched_off || call.status == CallStatus::Refused && !was_blocked && !is_question
}
