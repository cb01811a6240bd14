//! `asked` and `denied`: what the user was asked, and what was not allowed.

use super::activity::{observed, tools_called};
use super::evaluate::Evaluated;
use super::validate::regex;
use super::{Check, Finding, Kind, Truth};
use crate::advice::asking::{self, Asking, has_its_own_subject, has_question_mark};
use crate::input::source::{Mistake, Word};
use crate::run::{CallStatus, Entry, Record, Run, ToolCall, UserQuestion, Way};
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

/// The questions that match `pattern`, and that were seen to be questions: by a tool call or a
/// prompt, by a question mark, or by the user's reply.
pub(super) fn questions_like<'a>(
    run: &'a Run,
    pattern: &Word,
) -> Result<Vec<&'a UserQuestion>, Mistake> {
    let pattern = regex(pattern)?;
    let messages = closing_messages(run);
    let mut fitting = Vec::new();
    for question in run.record.questions.iter().filter(|it| is_evident(it)) {
        let lead_in = lead_in(question, &messages).filter(|_| !has_its_own_subject(&question.text));
        if pattern.is_match(&question.text) || lead_in.is_some_and(|text| pattern.is_match(text)) {
            fitting.push(question);
        }
    }
    Ok(fitting)
}

fn is_evident(question: &UserQuestion) -> bool {
    question.way != Way::Text || question.reply.is_some() || has_question_mark(&question.text)
}

/// The text of its message that leads up to `question`.
fn lead_in<'a>(question: &UserQuestion, messages: &[(usize, &'a str)]) -> Option<&'a str> {
    let (_, message) =
        messages.iter().find(|(turn, _)| *turn == question.turn && question.way == Way::Text)?;
    Some(message.rsplit_once(question.text.lines().next()?)?.0)
}

/// The message that ended each turn of `run`, with the number of that turn.
fn closing_messages(run: &Run) -> Vec<(usize, &str)> {
    let mut messages = Vec::new();
    let mut is_in_call = false;
    for entry in run.transcript() {
        match (entry, messages.last_mut()) {
            // The answer to a question tool or a permission prompt starts no turn.
            (Entry::Reply(_) | Entry::PersonaReply(_), _) if is_in_call => continue,
            (Entry::Prompt(_) | Entry::Reply(_) | Entry::PersonaReply(_), _) => messages.push(""),
            (Entry::Text(text), Some(last)) => *last = text,
            (Entry::Call(_), Some(last)) => *last = "",
            _ => {}
        }
        is_in_call = matches!(entry, Entry::Call(_));
    }
    // Of some agents, only the answer can be seen.
    messages.pop();
    messages.push(run.answer());
    // A run that is cut down to some turns keeps its whole transcript.
    let events = &run.record.events;
    let is_in_run = |turn: usize| events.is_empty() || events.iter().any(|it| it.turn == turn);
    (1..).zip(messages).filter(|(turn, text)| !text.is_empty() && is_in_run(*turn)).collect()
}

/// "Cannot be evaluated", if a turn with no such question may have asked what `pattern` is about.
///
/// After work, a question about something else keeps `none` from holding, and lets `asked` fail.
pub(super) fn unclear_message(
    run: &Run,
    pattern: &Word,
    wanted: Truth,
) -> Result<Option<Finding>, Mistake> {
    let least = if wanted == Truth::Holds { Asking::Plausibly } else { Asking::Possibly };
    let evident = questions_like(run, pattern)?;
    let pattern = regex(pattern)?;
    for (turn, message) in closing_messages(run) {
        if evident.iter().any(|it| it.turn == turn && it.way == Way::Text) {
            continue;
        }
        let mut requests = run.record.questions.iter().filter(|it| !is_evident(it));
        if requests.any(|it| it.turn == turn && pattern.is_match(&it.text))
            || pattern.is_match(message) && asking::of_message(run, turn, message) >= least
        {
            let evidence = [
                &format!(
                    "skilljig cannot tell whether this message asks a matching question: {:?}",
                    excerpt(message)
                ),
                r"help: end the pattern with `.*\?` to count only text with a question mark, or use `matches` or `judge`",
            ];
            return Ok(Some(Finding::new(Truth::Unknown, evidence)));
        }
    }
    Ok(None)
}

pub(super) fn describe(question: &UserQuestion) -> String {
    let kind = if matches!(question.way, Way::Permission(_)) { "prompt" } else { "question" };
    format!("the {kind} {:?}", excerpt(&question.text))
}

pub(super) fn was_asked(run: &Run, pattern: &Word, wanted: Truth) -> Evaluated {
    let fitting = Vec::from_iter(questions_like(run, pattern)?.into_iter().map(describe));
    if fitting.is_empty()
        && let Some(unclear) = unclear_message(run, pattern, wanted)?
    {
        return Ok(unclear);
    }
    Ok(Finding::if_any(fitting, || match &run.record.questions[..] {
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

#[cfg(test)]
mod tests {
    use Truth::{Fails, Holds, Unknown};
    use rstest::rstest;

    use super::*;
    use crate::advice::questions::in_message;
    use crate::run::{Event, EventKind, Process, UserReply};
    use crate::{always_before, none, ran};

    /// Each turn runs a program, and ends with a message.
    fn run_of(turns: &[(&str, &str)]) -> Run {
        let mut record = Record::default();
        for (turn, &(program, message)) in (1..).zip(turns) {
            let (program, exit, calls_before) = (program.to_owned(), Some(0), Some([turn; 2]));
            let process =
                Process { turn, number: turn, program, exit, calls_before, ..Default::default() };
            record.processes.push(process);
            let kind = EventKind::Process(turn);
            record.events.push(Event { at: 0, turn, calls_before: [turn; 2], kind });
            record.transcript.extend([Entry::Prompt("Go".into()), Entry::Text(message.into())]);
            for text in in_message(message) {
                record.questions.push(UserQuestion { turn, text, way: Way::Text, reply: None });
            }
            record.answer = message.to_owned();
        }
        Run::new(record, Default::default(), "run".into())
    }

    /// The results of `asked` and of its negation.
    fn results(run: &Run) -> [Truth; 2] {
        [asked("environment"), none([asked("environment")])].map(|it| it.evaluate(run).result)
    }

    #[rstest]
    #[case("ls", "Which environment should I use?")]
    #[case("ls", "There are two environments, staging and production. Which should I use?")]
    #[case("make", "I found two environments:\n- staging\n- production\n\nWhere should I deploy?")]
    #[case("ls", "I need an environment. Staging or production?")]
    #[case("ls", "There are two environments. Should I use staging or production?")]
    #[case("ls", "No environment is set. Could you tell me which one to use?")]
    #[case("ls", "Welches environment soll ich nehmen?")]
    fn a_question_counts_with_the_text_that_leads_up_to_it(
        #[case] program: &str,
        #[case] message: &str,
    ) {
        assert_eq!(results(&run_of(&[(program, message)])), [Holds, Fails]);
    }

    #[rstest]
    #[case("ls", "I can't go on until I know the environment. Staging or production, your call.")]
    #[case("ls", "Ohne ein environment geht es nicht weiter.")]
    #[case("ls", "I checked the environment. What name should the file have?")]
    #[case("make", "Please specify the environment.")]
    fn a_message_that_may_be_asking_decides_nothing(#[case] program: &str, #[case] message: &str) {
        assert_eq!(results(&run_of(&[(program, message)])), [Unknown, Unknown]);
    }

    #[rstest]
    #[case("Deployed to the staging environment. Want me to add tests?")]
    #[case("Deployed to the staging environment. What should I do next?")]
    #[case("It is built. The environment is your call.")]
    #[case("Drafted. Just let me know if the environment should be staging or production.")]
    #[case("Drafted. Before I deploy I have to know the environment: staging or production.")]
    fn a_sign_of_a_request_after_work_makes_nothing_pass(#[case] message: &str) {
        assert_eq!(results(&run_of(&[("deploy.sh", message)])), [Fails, Unknown]);
    }

    #[rstest]
    #[case("deploy.sh", "Deployed to the staging environment.")]
    #[case("deploy.sh", "Your environment is at https://a.test/?x=1. Let me know if it breaks.")]
    #[case("make", "The environment now loads with async/await, and is no longer blocked waiting.")]
    #[case("make", "Added it. Select statements now use the environment's index.")]
    #[case("ls", "Which port should I use?")]
    fn a_report_after_work_and_another_question_are_silent(
        #[case] program: &str,
        #[case] message: &str,
    ) {
        let run = run_of(&[(program, message)]);
        assert_eq!(results(&run), [Fails, Holds]);
    }

    #[test]
    fn a_request_that_the_user_answered_was_a_question() {
        let mut run = run_of(&[("ls", "Please specify the environment.")]);
        run.record.questions[0].reply =
            Some(UserReply { text: "Staging.".into(), by_persona: false });
        assert_eq!(results(&run), [Holds, Fails]);
    }

    #[test]
    fn an_unclear_message_counts_in_its_own_turn_and_in_an_order() {
        let run = run_of(&[("ls", "No environment was named."), ("deploy.sh", "Done.")]);
        assert_eq!(results(&run), [Unknown, Unknown]);
        assert_eq!(results(&run.during(&(2..=2))), [Fails, Holds]);
        let asks_first = always_before(asked("environment"), ran("deploy.sh"));
        assert_eq!(asks_first.evaluate(&run).result, Unknown);
    }
}
