//! A session of Claude Code. Its lines form a tree, and the conversation is the way to the last one.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::conversation::{Conversation, SavedCall, text_of, words_in};
use crate::protocol::{items, string};
use crate::util::text::{counted, pattern};

/// The model's name where the CLI speaks for itself.
const SYNTHETIC: &str = "<synthetic>";

struct Node {
    /// Always an earlier node, so there is no cycle.
    parent: Option<usize>,
    /// The first node of its subagent's conversation. `None` in the main one.
    subagent: Option<usize>,
    /// The reply that it is a part of.
    reply: Option<String>,
    said: Vec<Said>,
}

enum Said {
    Prompt(String),
    Words(String),
    Call(Box<SavedCall>),
}

/// What came of a call.
struct Ending {
    is_error: bool,
    /// A refusal has no fixed words, so only these signs tell a failed command from one.
    has_run: bool,
    original: Option<String>,
    result: Option<String>,
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    by_uuid: HashMap<String, usize>,
    mcp_calls: HashSet<String>,
    endings: HashMap<String, Ending>,
    /// Whether the user gave more than words.
    has_other_context: bool,
    /// The last node in which the user or the main agent spoke.
    last: Option<usize>,
}

pub(super) fn read(lines: impl Iterator<Item = Value>) -> Conversation {
    let mut conversation = Conversation { agent: Some("claude"), ..Conversation::default() };
    let mut tree = Tree::default();
    for line in lines {
        if conversation.cwd.is_none() {
            conversation.cwd = text_of(&line["cwd"]);
            conversation.branch = text_of(&line["gitBranch"]);
            conversation.time = text_of(&line["timestamp"]);
        }
        tree.add(&line);
    }
    let mut subagents = tree.subagents();
    let mut not_carried_out = 0;
    for said in tree.main_line().flat_map(|node| &node.said) {
        match said {
            Said::Prompt(prompt) => conversation.add_prompt(prompt.clone()),
            Said::Words(words) => conversation.add_words(words.clone()),
            Said::Call(call) => {
                let Some(mut call) = tree.as_it_ended(call) else {
                    not_carried_out += 1;
                    continue;
                };
                call.subagent = subagents.remove(&string(&call.input["prompt"]));
                conversation.add_call(call);
            }
        }
    }
    if not_carried_out > 0 {
        conversation
            .notes
            .push(format!("left out {} as refused or failed", counted(not_carried_out, "call")));
    }
    if tree.has_other_context {
        conversation.notes.push(
            "the prompts lack the user's images and `!` commands, which a model may need"
                .to_owned(),
        );
    }
    conversation
}

impl Tree {
    fn add(&mut self, line: &Value) {
        let Some(uuid) = text_of(&line["uuid"]).filter(|it| !self.by_uuid.contains_key(it)) else {
            return;
        };
        let place = self.nodes.len();
        let is_aside = line["isSidechain"] == true;
        // After a compaction the tree starts anew, and names what came before.
        let parent = match line["parentUuid"].as_str().or(line["logicalParentUuid"].as_str()) {
            // A parent on a damaged line must not cut off all that came before.
            Some(parent) => self.by_uuid.get(parent).copied().or(self.last.filter(|_| !is_aside)),
            None => None,
        };
        let subagent =
            is_aside.then(|| parent.and_then(|it| self.nodes[it].subagent).unwrap_or(place));
        let message = &line["message"];
        let attachment = &line["attachment"];
        let said = match line["type"].as_str() {
            Some("user") => {
                self.note_endings(line);
                let content = &message["content"];
                self.has_other_context |= words_in(content).starts_with("<bash-input>")
                    || items(content).iter().any(|block| block["type"] == "image");
                Vec::from_iter(prompt_in(line).map(Said::Prompt))
            }
            Some("assistant") if message["model"] != SYNTHETIC => {
                self.reply_in(&message["content"])
            }
            // The user typed it while the agent was at work.
            Some("attachment")
                if attachment["type"] == "queued_command"
                    && attachment["commandMode"] == "prompt" =>
            {
                vec![Said::Prompt(words_in(&attachment["prompt"]))]
            }
            _ => Vec::new(),
        };
        if !is_aside && !said.is_empty() {
            self.last = Some(place);
        }
        self.by_uuid.insert(uuid, place);
        self.nodes.push(Node { parent, subagent, reply: text_of(&message["id"]), said });
    }

    fn reply_in(&mut self, content: &Value) -> Vec<Said> {
        let mut said = vec![Said::Words(words_in(content))];
        for block in items(content).iter().filter(|block| block["type"] == "tool_use") {
            let call = SavedCall {
                id: string(&block["id"]),
                name: string(&block["name"]),
                input: block["input"].clone(),
                ..SavedCall::default()
            };
            if call.is_mcp() {
                self.mcp_calls.insert(call.id.clone());
            }
            said.push(Said::Call(Box::new(call)));
        }
        said
    }

    fn note_endings(&mut self, line: &Value) {
        let blocks = items(&line["message"]["content"]).iter();
        for block in blocks.filter(|block| block["type"] == "tool_result") {
            let id = string(&block["tool_use_id"]);
            let result = words_in(&block["content"]);
            let ending = Ending {
                is_error: block["is_error"] == true,
                has_run: pattern!(r"\A(Error: )?(Exit code \d|Command timed out)")
                    .is_match(&result),
                original: original_in(&line["toolUseResult"]),
                result: self.mcp_calls.contains(&id).then_some(result),
            };
            self.endings.insert(id, ending);
        }
    }

    /// `None` for a call that may not have been carried out, since a script would carry it out.
    fn as_it_ended(&self, call: &SavedCall) -> Option<SavedCall> {
        let Some(Ending { is_error, has_run, original, result }) = self.endings.get(&call.id)
        else {
            return Some(call.clone());
        };
        (!is_error || *has_run).then(|| SavedCall {
            original: original.clone(),
            result: result.clone(),
            ..call.clone()
        })
    }

    /// The way to the last node, and the other parts of its replies: parallel calls branch off.
    fn main_line(&self) -> impl Iterator<Item = &Node> {
        let way = HashSet::<usize>::from_iter(std::iter::successors(self.last, |it| {
            self.nodes[*it].parent
        }));
        let replies = HashSet::<&String>::from_iter(
            way.iter().filter_map(|it| self.nodes[*it].reply.as_ref()),
        );
        let is_on_it = move |(place, node): &(usize, &Node)| {
            node.subagent.is_none()
                && (way.contains(place)
                    || node.reply.as_ref().is_some_and(|it| replies.contains(it)))
        };
        self.nodes.iter().enumerate().filter(is_on_it).map(|(_, node)| node)
    }

    /// The calls of each subagent in this file, by its task.
    fn subagents(&self) -> HashMap<String, Vec<SavedCall>> {
        let mut by_task = HashMap::<String, Vec<SavedCall>>::new();
        for node in &self.nodes {
            let Some(first) = node.subagent else { continue };
            let Some(Said::Prompt(task)) = self.nodes[first].said.first() else { continue };
            let calls = node.said.iter().filter_map(|said| match said {
                Said::Call(call) => self.as_it_ended(call),
                _ => None,
            });
            by_task.entry(task.clone()).or_default().extend(calls);
        }
        by_task
    }
}

/// What a file held before an edit, or when it was read whole.
fn original_in(result: &Value) -> Option<String> {
    let read = &result["file"];
    let is_whole = read["startLine"] == 1 && read["numLines"] == read["totalLines"];
    let edited = result["originalFile"].as_str().or(result["originalFileContents"].as_str());
    let text = edited.or(read["content"].as_str().filter(|_| is_whole));
    text.map(str::to_owned)
}

/// What the user typed. Most of the user's lines are the CLI's own.
fn prompt_in(line: &Value) -> Option<String> {
    if line["isMeta"] == true || line["isCompactSummary"] == true {
        return None;
    }
    let of_cli = pattern!(
        r"\A\s*(<(local-command-\w+|bash-\w+|task-notification|system-reminder|ide_\w+|user-prompt-submit-hook|teammate-message)\b|\[Request interrupted by user|Base directory for this skill:)"
    );
    let content = &line["message"]["content"];
    let blocks = items(content).iter();
    if blocks.clone().any(|block| block["type"] == "tool_result") {
        return None;
    }
    let texts =
        content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()));
    let prompt = Vec::from_iter(texts.filter(|text| !of_cli.is_match(text))).join("\n");
    if prompt.trim_start().starts_with("<command-") {
        return slash_command_in(&prompt);
    }
    Some(prompt).filter(|prompt| !prompt.trim().is_empty())
}

/// `None` for one of the CLI's own, such as /clear, which gives its name first. No model sees those.
fn slash_command_in(text: &str) -> Option<String> {
    if !text.trim_start().starts_with("<command-message>") {
        return None;
    }
    let name = pattern!(r"<command-name>/?([^<]*)<").captures(text)?;
    let args = pattern!(r"(?s)<command-args>(.*)</command-args>").captures(text);
    Some(
        format!("/{} {}", &name[1], args.as_ref().map_or("", |args| &args[1]))
            .trim_end()
            .to_owned(),
    )
}
