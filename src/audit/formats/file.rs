//! Opening a file, and telling its format.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use super::json::{Damage, Loose, MAX_DAMAGED_LINES, Scalar, Text, for_each_object};
use super::{atif, claude, codex, copilot};
use crate::error::{Error, Result};
use crate::observation::SavedConversation;
use crate::util::stored::read_within;
use crate::util::text::decode;

const MAX_MEGABYTES: u64 = 1024;
const LINES_TO_TELL_BY: usize = 1000;
/// Claude Code writes these before there is a conversation, and some files get nothing else.
const CLAUDE_PRELUDES: [&str; 5] =
    ["summary", "file-history-snapshot", "queue-operation", "permission-mode", "last-prompt"];

enum Format {
    Claude,
    Codex,
    Copilot,
    Atif,
}

/// The fields of a line that tell its format, and where the agent worked.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Signs {
    schema_version: Text,
    #[serde(rename = "type")]
    kind: Text,
    uuid: Option<Scalar>,
    cwd: Text,
    payload: Option<Loose<Place>>,
    data: Option<Loose<Place>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    cwd: Text,
    context: Loose<Box<Place>>,
}

impl Signs {
    fn format(&self) -> Option<Format> {
        if self.schema_version.starts_with("ATIF-") {
            Some(Format::Atif)
        } else if self.uuid.is_some() || CLAUDE_PRELUDES.contains(&&*self.kind) {
            Some(Format::Claude)
        } else if self.payload.is_some() {
            Some(Format::Codex)
        } else if self.data.is_some() && ["session.start", "user.message"].contains(&&*self.kind) {
            Some(Format::Copilot)
        } else {
            None
        }
    }

    fn cwd(self) -> Option<String> {
        let Some(inner) = self.payload.or(self.data).and_then(Loose::object) else {
            return self.cwd.filled();
        };
        let in_context = inner.context.object().and_then(|context| context.cwd.filled());
        self.cwd.filled().or(inner.cwd.filled()).or(in_context)
    }
}

/// The conversation in the file at `path`, with the work of subagents in the files beside it.
pub(crate) fn read(path: &Path) -> Result<SavedConversation> {
    parse(&text_of(path)?, path)
}

pub(super) fn text_of(path: &Path) -> Result<String> {
    let bytes = read_within(path, MAX_MEGABYTES)?;
    String::from_utf8(bytes).or_else(|other| {
        let bytes = other.as_bytes();
        // A large file of another kind is not worth decoding.
        let start = decode(&bytes[..bytes.len().min(1024)]);
        let is_json = start.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        if is_json { Ok(decode(bytes).into_owned()) } else { Err(of_another_kind()) }
    })
}

pub(super) fn parse(text: &str, path: &Path) -> Result<SavedConversation> {
    let text = text.trim_start_matches('\u{feff}');
    let (mut conversation, damage) = match format_of(text).ok_or_else(of_another_kind)? {
        Format::Claude => claude::read(text, path)?,
        Format::Codex => codex::read(text),
        Format::Copilot => copilot::read(text),
        Format::Atif => (atif::read(text)?, Damage::default()),
    };
    if damage.lines >= MAX_DAMAGED_LINES {
        let cause = format!("{MAX_DAMAGED_LINES} or more of its lines are damaged");
        return Err(Error::input(cause).remedy("copy it again, as the CLI saved it"));
    }
    conversation.unread_lines = damage.lines;
    if damage.is_before_the_end {
        conversation.gaps.push("a line of the conversation is damaged".to_owned());
    }
    Ok(conversation)
}

fn format_of(text: &str) -> Option<Format> {
    let first = serde_json::Deserializer::from_str(text).into_iter::<Signs>().next()?;
    match first {
        Ok(signs) if let Some(format) = signs.format() => return Some(format),
        Err(_) if has_atif_mark(&text[..text.floor_char_boundary(HEAD_BYTES)]) => {
            return Some(Format::Atif);
        }
        _ => {}
    }
    let lines = text.lines().take(LINES_TO_TELL_BY).filter(|line| line.starts_with('{'));
    lines.filter_map(signs_in).find_map(|signs| signs.format())
}

fn signs_in(line: &str) -> Option<Signs> {
    let mut first = None;
    for_each_object(line.trim_start_matches('\u{feff}'), |signs| {
        first.get_or_insert(signs);
    });
    first
}

/// Where the agent of the conversation in `path` worked. It reads only the file's first lines.
pub(crate) fn folder_of_work(path: &Path) -> Option<String> {
    let file = BufReader::new(File::open(path).ok()?.take(MAX_MEGABYTES << 20));
    let lines = file.split(b'\n').map_while(Result::ok).take(LINES_TO_TELL_BY);
    lines.filter_map(|line| signs_in(&decode(&line))).find_map(Signs::cwd)
}

const HEAD_BYTES: usize = 64 << 10;

/// Tells a trajectory from the other .json files in a folder, by its start.
pub(crate) fn is_atif_file(path: &Path) -> bool {
    let mut head = Vec::new();
    let read = File::open(path).and_then(|it| it.take(HEAD_BYTES as u64).read_to_end(&mut head));
    read.is_ok() && has_atif_mark(&decode(&head))
}

fn has_atif_mark(text: &str) -> bool {
    text.contains("\"ATIF-v")
}

fn of_another_kind() -> Error {
    Error::input(
        "this is not a saved conversation of Claude Code, Codex (0.87 or later) or Copilot, or an \
         ATIF file",
    )
    .remedy(
        "give a .jsonl file from ~/.claude/projects, ~/.codex/sessions or ~/.copilot/session-state",
    )
}
