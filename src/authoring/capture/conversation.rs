//! The turns of a saved conversation that a case plays again.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::observation::{CallEnding, Said, SavedCall, SavedConversation, SavedStep};
use crate::util::text::counted;

pub(super) struct Turn<'a> {
    pub prompt: &'a str,
    /// What followed the prompt.
    pub steps: &'a [SavedStep],
}

/// The turns that led to the step at `end`, without it and without those that the user took back.
pub(super) fn turns_before(conversation: &SavedConversation, end: usize) -> Result<Vec<Turn<'_>>> {
    let steps = &conversation.steps[..end];
    let mut turns = Vec::new();
    let mut next = steps.iter().rposition(is_prompt);
    while let Some(place) = next
        && let Said::Prompt(prompt) = &steps[place].said
    {
        turns.push(Turn { prompt: &prompt.text, steps: &steps[rest_of_turn(steps, place)] });
        next = prompt.follows;
    }
    if turns.is_empty() {
        return Err(Error::input("this conversation has no prompt from a user")
            .remedy("give the main conversation as the CLI saved it, and not a filtered export"));
    }
    turns.reverse();
    Ok(turns)
}

fn is_prompt(step: &SavedStep) -> bool {
    matches!(step.said, Said::Prompt(_))
}

fn rest_of_turn(steps: &[SavedStep], prompt: usize) -> Range<usize> {
    let start = prompt + 1;
    start..steps[start..].iter().position(is_prompt).map_or(steps.len(), |length| start + length)
}

/// The calls among `steps` that a script makes. It would carry out one that was refused.
pub(super) fn calls_to_play(steps: &[SavedStep]) -> impl Iterator<Item = &SavedCall> {
    calls_in(steps).filter(|call| was_carried_out(call))
}

fn calls_in(steps: &[SavedStep]) -> impl Iterator<Item = &SavedCall> {
    steps.iter().filter_map(|step| match &step.said {
        Said::Call(call) => Some(&**call),
        _ => None,
    })
}

fn was_carried_out(call: &SavedCall) -> bool {
    !call.was_not_carried_out() && call.ending != CallEnding::FailedOrRefused
}

/// What the agent said after its last call.
pub(super) fn answer_in(steps: &[SavedStep]) -> &str {
    for step in steps.iter().rev() {
        match &step.said {
            Said::Words(words) => return words,
            Said::Call(call) if was_carried_out(call) => break,
            _ => {}
        }
    }
    ""
}

/// What a case of `turns` lacks of `conversation`.
pub(super) fn notes_on(conversation: &SavedConversation, turns: &[Turn]) -> Vec<String> {
    let mut notes = Vec::new();
    let calls = turns.iter().flat_map(|turn| calls_in(turn.steps));
    let left_out = calls.filter(|call| !was_carried_out(call)).count();
    if left_out > 0 {
        notes.push(format!(
            "left out {} that failed or had been refused",
            counted(left_out, "call")
        ));
    }
    if conversation.has_other_context {
        let note =
            "the prompts do not include the user's images and `!` commands, which a model may need";
        notes.push(note.to_owned());
    }
    if conversation.unread_lines > 0 {
        let lines = counted(conversation.unread_lines, "line");
        notes.push(format!("left out {lines} that could not be read (cut off or damaged)"));
    }
    notes
}
