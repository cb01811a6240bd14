//! An agent's saved calls as the steps of a script.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::conversation::{Turn, answer_in, calls_to_play};
use super::ignored::IgnoredFiles;
use crate::agent::Agent;
use crate::observation::{SavedCall, SavedStep};
use crate::pin::{Subject, SubjectKind};
use crate::project::Project;
use crate::protocol::{Block, Call, items, string};
use crate::util::text::{join_path, path_below, pattern, resolve_path, shell_quote};

const WORKSPACE: &str = "/workspace";
const CHANGE_OF_IGNORED_FILE: &str = "a change to a file that git ignores";

/// Calls that only keep the agent's own notes, so that nothing is lost without them.
const BOOKKEEPING: [&str; 8] = [
    "TodoWrite",
    "TaskCreate",
    "TaskUpdate",
    "TaskList",
    "ToolSearch",
    "update_plan",
    "report_intent",
    "mark_task_complete",
];

pub(super) struct ScriptWriter<'a> {
    project: &'a Project,
    /// It reads the programs in which Codex makes its calls.
    codex: &'a dyn Agent,
    /// The project's folder on the user's machine.
    root: Option<&'a str>,
    /// The agent's working folder in the sandbox.
    cwd: String,
    ignored: IgnoredFiles<'a>,
    /// The project's skills that the agent loaded.
    pub skills: BTreeSet<String>,
    /// The case's `mcp`: stubs that answer as the real servers did.
    pub mcp: Map<String, Value>,
    /// How often each thing had to be left out.
    pub left_out: BTreeMap<String, usize>,
}

impl<'a> ScriptWriter<'a> {
    pub fn new(
        project: &'a Project,
        codex: &'a dyn Agent,
        root: Option<&'a str>,
        subfolder: Option<&str>,
    ) -> Self {
        let cwd = join_path(WORKSPACE, subfolder.unwrap_or_default());
        Self {
            project,
            codex,
            root,
            cwd,
            ignored: IgnoredFiles::of(project),
            skills: BTreeSet::new(),
            mcp: Map::new(),
            left_out: BTreeMap::new(),
        }
    }

    /// The calls of `turn`, and its answer.
    pub fn steps_of(&mut self, turn: &Turn) -> Vec<Value> {
        let mut steps = self.calls_of(turn);
        steps.push(answer(turn.steps));
        steps
    }

    pub fn calls_of(&mut self, turn: &Turn) -> Vec<Value> {
        if let Some(command) = pattern!(r"\A[/$]([\w-]+)").captures(turn.prompt) {
            self.use_skill(&command[1]);
        }
        calls_to_play(turn.steps).flat_map(|call| self.steps(call)).collect()
    }

    /// The call that broke a rule, even if it was refused or has no step of its own kind.
    pub fn steps_of_breach(&mut self, call: &SavedCall) -> Vec<Value> {
        let left_out = self.left_out.clone();
        let steps = self.steps(call);
        if !steps.is_empty() || self.changes_ignored_file(call) {
            return steps;
        }
        self.left_out = left_out;
        let mut input = call.input.clone();
        if let Some(fields) = input.as_object_mut() {
            for text in fields.values_mut() {
                if let Value::String(text) = text {
                    *text = self.in_sandbox(text);
                }
            }
        }
        vec![json!({"tool": {"name": call.name, "input": input}})]
    }

    fn steps(&mut self, call: &SavedCall) -> Vec<Value> {
        let input = &call.input;
        let path = self.path(&path_in(input));
        if self.changes_ignored_file(call) {
            return self.leave_out(CHANGE_OF_IGNORED_FILE.to_owned());
        }
        let step = match &*call.name {
            "Bash" | "exec_command" | "bash" | "run_shell_command" => match self.command(input) {
                Some(command) => json!({"shell": command}),
                None => return self.leave_out("a shell whose command was not saved".to_owned()),
            },
            "apply_patch" => {
                let patch =
                    self.in_sandbox(input.as_str().or(input["input"].as_str()).unwrap_or_default());
                let kept = self.ignored.filter_patch(&patch, |path| resolve_path(&self.cwd, path));
                if kept != patch {
                    self.leave_out(CHANGE_OF_IGNORED_FILE.to_owned());
                }
                json!({"shell": format!("apply_patch <<'END_OF_PATCH'\n{}\nEND_OF_PATCH", kept.trim_end())})
            }
            "Read" | "view" => json!({"read": path}),
            "Write" | "create" => {
                json!({"write": {"path": path, "content": either(input, "content", "file_text")}})
            }
            "Edit" | "edit" => edit(&path, input),
            "MultiEdit" => {
                return items(&input["edits"]).iter().map(|it| edit(&path, it)).collect();
            }
            "Skill" | "skill" => {
                let name = string(&input["skill"]);
                if !self.use_skill(&name) {
                    return self
                        .leave_out(format!("the skill {name}, which this project does not have"));
                }
                json!({"skill": name})
            }
            "Agent" | "task" => {
                let Some(work) = &call.subagent else {
                    return self.leave_out("a subagent, whose work was not saved".to_owned());
                };
                let mut script = Vec::from_iter(calls_to_play(work).flat_map(|it| self.steps(it)));
                script.push(answer(work));
                json!({"subagent": {"prompt": string(&input["prompt"]), "script": script}})
            }
            "exec" => return self.steps_of_program(call),
            name if BOOKKEEPING.contains(&name) => return Vec::new(),
            name => match pattern!(r"^mcp__(.+?)__(.+)$").captures(name) {
                Some(found) => self.mcp_step(&found[1], &found[2], call),
                None => return self.leave_out(name.to_owned()),
            },
        };
        vec![step]
    }

    fn changes_ignored_file(&mut self, call: &SavedCall) -> bool {
        let path = self.in_sandbox(&path_in(&call.input));
        let path = resolve_path(&self.cwd, &path);
        if call.original.is_some() || call.name == "Read" || call.name == "view" {
            self.ignored.note_seen(path.clone());
        }
        match &*call.name {
            "Write" | "create" => !self.ignored.may_write(path),
            "Edit" | "MultiEdit" | "edit" => !self.ignored.may_edit(&path),
            _ => false,
        }
    }

    fn steps_of_program(&mut self, program: &SavedCall) -> Vec<Value> {
        let block = Block::Call(Call::new(&program.name, program.input.clone()));
        if !self.codex.gaps(&block).is_empty() {
            return self.leave_out(
                "a Codex program whose tool calls cannot be read from its source".to_owned(),
            );
        }
        let calls =
            self.codex.log(&block, None).into_iter().filter(|call| call.name != program.name);
        let calls = calls.map(|call| SavedCall {
            name: call.name,
            input: call.input,
            ..SavedCall::default()
        });
        calls.flat_map(|call| self.steps(&call)).collect()
    }

    fn mcp_step(&mut self, server: &str, tool: &str, call: &SavedCall) -> Value {
        let stub = &mut self.mcp.entry(server).or_insert(json!({}))["tools"][tool];
        if stub.is_null() {
            *stub = json!({"result": call.result.as_ref().map_or("", |result| &result.text)});
        }
        let input = call.input.as_object().cloned().unwrap_or_default();
        json!({"mcp": {"server": server, "tool": tool, "input": input}})
    }

    fn command(&mut self, input: &Value) -> Option<String> {
        let command = self.in_sandbox(input["command"].as_str().or(input["cmd"].as_str())?);
        Some(match input["workdir"].as_str().map(|folder| self.in_sandbox(folder)) {
            Some(folder) if folder != self.cwd => {
                format!("cd {} && {command}", shell_quote(&folder))
            }
            _ => command,
        })
    }

    fn path(&mut self, path: &str) -> String {
        let path = self.in_sandbox(path);
        match path_below(&path, WORKSPACE) {
            Some(below) if self.cwd == WORKSPACE => below.to_owned(),
            _ => path,
        }
    }

    /// `text`, with the sandbox's folders in place of those on the user's machine.
    fn in_sandbox(&mut self, text: &str) -> String {
        let in_skill = pattern!(r#"[^\s'"=;(]*\.(?:claude|agents|codex)/skills/([\w.-]+)"#);
        let text =
            in_skill.replace_all(text, |found: &regex::Captures| match self.use_skill(&found[1]) {
                true => format!("{{{{skills}}}}/{}", &found[1]),
                false => found[0].to_owned(),
            });
        let Some(root) = self.root else { return text.into_owned() };
        let absolute = pattern!(r#"(^|[\s'"=;(:<>])/"#);
        let mut moved = String::new();
        let mut copied = 0;
        for start in absolute.find_iter(&text).map(|found| found.end() - 1) {
            let Some(rest) = text[start..].strip_prefix(root).filter(|_| start >= copied) else {
                continue;
            };
            // `/app` is not the start of `/apple`.
            if !rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next)) {
                moved += &text[copied..start];
                moved += WORKSPACE;
                copied = start + root.len();
            }
        }
        moved + &text[copied..]
    }

    /// Whether the project has it, and git does not ignore it.
    fn use_skill(&mut self, name: &str) -> bool {
        let is_there = self.skills.contains(name)
            || (pattern!(r"^\w[\w.-]*$").is_match(name)
                && self.project.skill_folder(name).is_ok()
                && !Subject::is_ignored(self.project, name, SubjectKind::Skill));
        if is_there {
            self.skills.insert(name.to_owned());
        }
        is_there
    }

    fn leave_out(&mut self, what: String) -> Vec<Value> {
        *self.left_out.entry(what).or_default() += 1;
        Vec::new()
    }
}

fn answer(steps: &[SavedStep]) -> Value {
    let words = answer_in(steps);
    json!({"say": if words.is_empty() { "(no answer was saved)" } else { words }})
}

/// The text under Claude Code's key, or else under Copilot's.
fn either(input: &Value, key: &str, other: &str) -> String {
    string(input.get(key).unwrap_or(&input[other]))
}

fn path_in(input: &Value) -> String {
    either(input, "file_path", "path")
}

fn edit(path: &str, input: &Value) -> Value {
    let (old, new) =
        (either(input, "old_string", "old_str"), either(input, "new_string", "new_str"));
    if input["replace_all"] != true {
        return json!({"edit": {"path": path, "old": old, "new": new}});
    }
    let path = resolve_path(WORKSPACE, path);
    let input =
        json!({"file_path": path, "old_string": old, "new_string": new, "replace_all": true});
    json!({"tool": {"name": "Edit", "input": input}})
}
