//! A saved conversation in neutral terms, and telling its formats apart.

use std::path::Path;

use serde_json::{Deserializer, Value};

use super::{atif, claude, codex};
use crate::error::{Error, Result};
use crate::util::stored::read_within;
use crate::util::text::{counted, decode, pattern};

const MAX_MEGABYTES: u64 = 1024;
const LINES_TO_TELL_BY: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct Conversation {
    /// `None` for an agent that skilljig does not have.
    pub agent: Option<&'static str>,
    /// Where the agent worked, on the user's machine.
    pub cwd: Option<String>,
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// When it began.
    pub time: Option<String>,
    pub turns: Vec<Turn>,
    pub notes: Vec<String>,
    /// Every line like `NAME=value` that was shown or written, as one environment file.
    pub variables: String,
}

#[derive(Debug, Default)]
pub(super) struct Turn {
    pub prompt: String,
    pub calls: Vec<SavedCall>,
    /// What the agent said last.
    pub answer: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SavedCall {
    pub id: String,
    /// The agent's own name for the tool.
    pub name: String,
    pub input: Value,
    /// Kept only for a tool of an MCP server, whose stub is to give it again.
    pub result: Option<String>,
    /// What the file that it names held before it, if that was saved.
    pub original: Option<String>,
    /// The work of the subagent that it started, if that is in the file.
    pub subagent: Option<Vec<SavedCall>>,
}

impl SavedCall {
    pub fn is_mcp(&self) -> bool {
        self.name.starts_with("mcp__")
    }
}

impl Conversation {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = read_within(path, MAX_MEGABYTES)?;
        // A large file of another kind is not worth decoding.
        let start = decode(&bytes[..bytes.len().min(1024)]);
        if !start.trim_start_matches('\u{feff}').trim_start().starts_with('{') {
            return Err(of_another_kind().context(path.display()));
        }
        let text = decode(&bytes);
        Self::parse(text.trim_start_matches('\u{feff}'))
            .map_err(|error| error.context(path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let first = Deserializer::from_str(text).into_iter::<Value>().next();
        let mut unread = 0;
        let is_of = |key: &str| {
            objects(text, &mut 0).take(LINES_TO_TELL_BY).any(|line| line.get(key).is_some())
        };
        let mut conversation = match first {
            Some(Ok(document)) if atif::is_one(&document) => atif::read(&document),
            Some(Err(cause)) if cause.is_eof() && text.contains("\"ATIF-v") => {
                return Err(Error::input(format!(
                    "this ATIF file is cut off at line {}",
                    cause.line()
                ))
                .remedy("copy it again, whole"));
            }
            Some(Ok(line)) if line.get("payload").is_some() => {
                codex::read(objects(text, &mut unread))
            }
            _ if is_of("uuid") => claude::read(objects(text, &mut unread)),
            _ if is_of("payload") => codex::read(objects(text, &mut unread)),
            _ => return Err(of_another_kind()),
        };
        if conversation.turns.is_empty() {
            return Err(Error::input("this conversation has no prompt of a user").remedy(
                "give the main conversation as the CLI saved it, and not a filtered export",
            ));
        }
        if unread > 0 {
            conversation
                .notes
                .push(format!("left out {} as cut off or damaged", counted(unread, "line")));
        }
        conversation.variables = variables_in(text);
        Ok(conversation)
    }

    pub fn add_prompt(&mut self, prompt: String) {
        self.turns.push(Turn { prompt, ..Turn::default() });
    }

    pub fn add_call(&mut self, call: SavedCall) {
        if let Some(turn) = self.turns.last_mut() {
            turn.answer.clear();
            turn.calls.push(call);
        }
    }

    pub fn add_words(&mut self, words: String) {
        if let Some(turn) = self.turns.last_mut().filter(|_| !words.is_empty()) {
            turn.answer = words;
        }
    }
}

/// It reads the JSON as text, so it sees the output of every call in every format.
fn variables_in(json: &str) -> String {
    let line = pattern!(
        r#"(?:"|\\n)(?: *\d+(?:\\t|→|:))?(?:export )?([A-Z][A-Z0-9_]*=(?:\\"[^"\\]*\\"|'[^'"\\]*'|[^\s"\\]+))"#
    );
    let mut variables = String::new();
    for found in line.captures_iter(json) {
        let rest = &json[found.get_match().end()..];
        let ends_line = rest.starts_with(['"', '\\']) || rest.starts_with(" #");
        if ends_line {
            variables.extend([&found[1].replace(r#"\""#, "\""), "\n"]);
        }
    }
    variables
}

fn of_another_kind() -> Error {
    Error::input(
        "this is no conversation of Claude Code or of Codex (0.87 or later), and no ATIF file",
    )
    .remedy("give a .jsonl file from ~/.claude/projects or ~/.codex/sessions")
}

/// The objects on the lines of `text`, of which a line may have two. It counts the lines that are not JSON.
fn objects<'a>(text: &'a str, unread: &'a mut usize) -> impl Iterator<Item = Value> + 'a {
    let values = text.lines().flat_map(|line| Deserializer::from_str(line).into_iter::<Value>());
    values.filter_map(|value| value.inspect_err(|_| *unread += 1).ok())
}

/// The words of a message that is one text, or a list of parts.
pub(super) fn words_in(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str())).join("\n")
        }
        other => crate::protocol::string(other),
    }
}

pub(super) fn text_of(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
