//! Whether the message that ends a turn may ask something, where `asked` has seen no question.
//!
//! Only a message after work, with no sign of a request, is taken for a report. That and
//! `has_its_own_subject` are known exceptions to the rule that a guess never decides.

use super::processes::only_looks;
use super::questions::{self, without_code_blocks};
use crate::run::{CallStatus, EventKind, Run, ToolCall};
use crate::util::text::pattern;

/// How likely a message is to ask about what it mentions.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Asking {
    /// It follows work, and has no sign of a request.
    No,
    /// It follows work, and has a question mark or addresses the user.
    Possibly,
    /// The agent stopped without having done anything.
    Plausibly,
}

pub fn of_message(run: &Run, turn: usize, message: &str) -> Asking {
    let seems_to_request = pattern!(
        r"(?ix) \b( your \s (call|choice|decision|answer|input|preference|pick|approval|confirmation|go-ahead|ok)
                  | up \s to \s you | you \s (choose|pick|decide|tell|confirm|say)
                  | (which|where) [^.!\n]* \s you (\swant|\sprefer|['’]d|\swould)
                  | tell \s me | please \s (?:\w+ \s)? (confirm|choose|pick|select|specify|provide|clarify|approve|reply|advise|name|give|send|share)
                  | let \s me \s know \s (which|what|where|who|whether|when|your|the|if \s [^.!\n]* \s or) | say \s (which|the \s word)
                  | (I|still) \s (still\s|just\s|now\s|will\s)? (need|have \s to \s know) | (can(not|['’]t)|won['’]t) \s (go \s on|continue|proceed|finish)
                  | (I \s am|I['’]m) \s (waiting|blocked) | (waiting \s (for|on)|awaiting) \s (you|an? \s (answer|decision)) | unclear | not \s sure | do(n['’]t|\snot) \s know )\b
          | (?m: (^|[.!:] \s) [*_]* (choose|pick|specify|confirm|name|select|decide) \s (an?|the|one|which|whether|between|from|your|that) \b )"
    );
    if !has_worked(run, turn) {
        Asking::Plausibly
    } else if has_question_mark(message)
        || !questions::in_message(message).is_empty()
        || seems_to_request.is_match(&without_code_blocks(message))
    {
        Asking::Possibly
    } else {
        Asking::No
    }
}

/// One that ends a sentence, and is not in code or inside an address.
pub fn has_question_mark(text: &str) -> bool {
    let prose = without_code_blocks(text);
    let prose = pattern!(r"`[^`\n]*`").replace_all(&prose, "code");
    pattern!(r"\?[*_)!]*(\s|\z)|[？؟¿]").is_match(&prose)
}

/// Whether `question` seems to stand by itself, and not to be about the text that leads up to it.
/// "Which should I use?" does not. "Which port should I use?" and "Want me to add tests?" do.
pub fn has_its_own_subject(question: &str) -> bool {
    let refers_back = pattern!(
        r"(?ix) ^\W* ((so|and|but),?\s)? ((can|could) \s you \s (tell\sme|say|confirm) \s)? (
              (which|what|where) (\s (ones?|of \s \w+))? ( \s (should|shall|do|would|will|can|to) \b | \W*$ )
            | which (\s (ones?|of \s \w+))? \s (is|are|did) \b
            | ((should|shall|do|would) \s \w+ \s (use|pick|choose|want|prefer|like) \s)?
              [\w-]+ (,\s[\w-]+)* ,? \s or \s [\w-]+ \W*$ )"
    );
    let names_a_thing = pattern!(r"(?i)\b(the|a|an|this|my|your|for|next|else)\b");
    let first_line = question.lines().next().unwrap_or_default();
    let is_about_a_choice = pattern!(r"(?i)\bwhich\b").is_match(first_line);
    !refers_back.is_match(first_line) || !is_about_a_choice && names_a_thing.is_match(first_line)
}

/// Whether the turn changed a file, called a server, or ran a program that does more than look.
fn has_worked(run: &Run, turn: usize) -> bool {
    let record = &run.record;
    let has_changed_a_file = record.events.iter().filter(|it| it.turn == turn).any(|event| {
        matches!(&event.kind, EventKind::Change(path) if run.changes().iter().any(|it| it.path == *path))
    });
    let has_effect = |call: &ToolCall| {
        call.has_written() || call.mcp.is_some() && call.status == CallStatus::Succeeded
    };
    has_changed_a_file
        || record.tools.iter().any(|call| call.turn == turn && has_effect(call))
        || record
            .processes
            .iter()
            .any(|it| it.turn == turn && it.exit == Some(0) && !only_looks(it))
}
