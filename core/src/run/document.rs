//! A run as other programs get it: in `$SKILLJIG_RUN`, and from `skilljig show --json`.
//!
//! Its fields are a promise to users, unlike those of `Record`. The comments go into its schema.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Change, Event, EventKind, HookRun, Process, Record, Run, ToolCall, UserQuestion, Way};

/// What an agent said and did in one trial.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "skilljig run")]
pub struct RunDocument<'a> {
    /// The version of this format, which is 1. Later releases may add fields.
    version: u8,
    agent: &'a str,
    model: &'a str,
    /// Where the model's replies came from: live, replay or script.
    replies: String,
    /// The prompts that the case sent as the user.
    prompts: Vec<&'a String>,
    /// The agent's final answer.
    answer: &'a str,
    /// Every call that the model asked for. Null for an agent whose calls cannot be seen.
    tools: Option<Vec<CallEntry<'a>>>,
    /// The programs that were started, in order. Null where they could not be traced.
    processes: Option<Vec<ProcessEntry<'a>>>,
    changes: Vec<ChangeEntry<'a>>,
    /// What the user was asked, permission prompts included.
    questions: Vec<QuestionEntry<'a>>,
    /// Each run of a hook, for Claude Code and Codex.
    hooks: Vec<HookEntry<'a>>,
    /// Requests, processes, hook runs and the last write of each changed file, in chronological order.
    events: Vec<EventEntry<'a>>,
    /// Reasons why `tools` or `processes` may be incomplete. If there are any, a missing entry proves nothing.
    gaps: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct CallEntry<'a> {
    /// The call's number, counted from 1.
    number: usize,
    /// The number of the user's prompt or reply that came before this, counted from 1.
    turn: usize,
    /// The agent's own name for the tool.
    name: &'a str,
    /// The neutral name, such as shell, if there is one.
    tool: Option<&'static str>,
    input: &'a Value,
    /// The result that the model received.
    output: &'a str,
    /// succeeded, failed, refused or unfinished.
    status: String,
    /// Null where the result does not tell, as for a command in the background.
    succeeded: Option<bool>,
    exit: Option<i32>,
    by_subagent: bool,
}

#[derive(Serialize, JsonSchema)]
struct ProcessEntry<'a> {
    /// The number of the user's prompt or reply that came before this, counted from 1.
    turn: usize,
    program: &'a str,
    args: &'a [String],
    /// The script or module that it ran, if the program is an interpreter.
    script: Option<&'a str>,
    /// Null if it was killed.
    exit: Option<i32>,
    /// The number of the last tool call that had begun. Null before the first call, and where it
    /// could be any of several calls in one reply.
    call: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct ChangeEntry<'a> {
    /// Relative to the workspace.
    path: &'a str,
    /// added, modified or deleted.
    kind: String,
    /// The number of the tool call in which it was last written or deleted. Null where that is not known.
    call: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct QuestionEntry<'a> {
    text: &'a str,
    /// text, tool or permission.
    way: &'static str,
    /// Null if neither a rule nor the persona answered it.
    reply: Option<&'a str>,
    by_persona: bool,
}

#[derive(Serialize, JsonSchema)]
struct HookEntry<'a> {
    /// The number of the user's prompt or reply that came before this, counted from 1.
    turn: usize,
    /// Such as PreToolUse. Empty if that is not known.
    event: &'a str,
    /// The shell command, prompt or address, as it was declared. Null if that is not known.
    command: Option<&'a str>,
    /// The file that declares it, by its absolute path in the sandbox.
    file: Option<&'a str>,
    /// The number of the tool call that it was about.
    call: Option<usize>,
    /// completed, blocked, unfinished, timed_out, crashed, rejected, cut, overridden or unanswered.
    outcome: String,
    /// Null if it was killed, or is not a program.
    exit: Option<i32>,
    /// At most 20,000 characters. Codex does not show its hooks' output.
    stdout: &'a str,
    stderr: &'a str,
    /// Whether the model was sent all of its context, or of its reason for a block. Null if it had
    /// no such text, or its output cannot be seen.
    reached_model: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct EventEntry<'a> {
    /// Seconds since the first event. The time of a change can be up to 10 ms early.
    seconds: f64,
    /// request, process, hook or change.
    kind: &'static str,
    /// The process's program, the hook's command or the file's path.
    name: Option<&'a str>,
    /// The number of the last tool call that had begun. Null before the first call, and where it
    /// could be any of several calls in one reply.
    call: Option<usize>,
}

impl<'a> EventEntry<'a> {
    fn of(event: &'a Event, record: &'a Record) -> Self {
        let (kind, name) = match &event.kind {
            EventKind::Request(_) => ("request", None),
            EventKind::Process(number) => {
                ("process", Process::numbered(*number, &record.processes).map(|it| &*it.program))
            }
            EventKind::Hook(command) => ("hook", Some(command.as_str())),
            EventKind::Change(path) => ("change", Some(path.as_str())),
        };
        let start = record.events.first().map_or(0, |first| first.at);
        let seconds = Duration::from_nanos(event.at.saturating_sub(start)).as_secs_f64();
        Self { seconds, kind, name, call: event.call() }
    }
}

impl<'a> RunDocument<'a> {
    /// Names its file for `command` checks.
    pub const VARIABLE: &'static str = "SKILLJIG_RUN";

    pub fn of(run: &'a Run) -> Self {
        let record = &run.record;
        let tools = record.tools.iter().map(CallEntry::of);
        let calls = run.calls_of_changes();
        Self {
            version: 1,
            agent: &record.agent,
            model: &record.model,
            replies: record.replies.to_string(),
            prompts: run.prompts().collect(),
            answer: run.answer(),
            tools: record.has_tool_log().then(|| tools.collect()),
            processes: run.processes().ok().map(|all| all.iter().map(ProcessEntry::of).collect()),
            changes: run.changes().iter().map(|change| ChangeEntry::of(change, &calls)).collect(),
            questions: record.questions.iter().map(QuestionEntry::of).collect(),
            hooks: record.hooks.iter().map(HookEntry::of).collect(),
            events: record.events.iter().map(|event| EventEntry::of(event, record)).collect(),
            gaps: record.missing_entries().map(|gap| &*gap.cause).collect(),
        }
    }

    pub fn schema() -> Value {
        let settings = schemars::generate::SchemaSettings::draft07().for_serialize();
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }
}

impl<'a> CallEntry<'a> {
    fn of(call: &'a ToolCall) -> Self {
        Self {
            number: call.number,
            turn: call.turn,
            name: &call.name,
            tool: call.tool.map(|tool| tool.name()),
            input: &call.input,
            output: &call.output,
            status: call.status.to_string(),
            succeeded: call.succeeded(),
            exit: call.exit,
            by_subagent: call.by_subagent,
        }
    }
}

impl<'a> ProcessEntry<'a> {
    fn of(process: &'a Process) -> Self {
        Self {
            turn: process.turn,
            program: &process.program,
            args: &process.args,
            script: process.script.as_deref(),
            exit: process.exit,
            call: process.call(),
        }
    }
}

impl<'a> HookEntry<'a> {
    fn of(hook: &'a HookRun) -> Self {
        Self {
            turn: hook.turn,
            event: &hook.event,
            command: hook.command.as_deref(),
            file: hook.file.as_deref(),
            call: hook.call,
            outcome: hook.outcome.to_string(),
            exit: hook.exit,
            stdout: &hook.stdout,
            stderr: &hook.stderr,
            reached_model: hook.reached_model,
        }
    }
}

impl<'a> ChangeEntry<'a> {
    fn of(change: &'a Change, calls: &HashMap<&str, Option<usize>>) -> Self {
        let call = calls.get(&*change.path).copied().flatten();
        Self { path: &change.path, kind: change.kind.to_string(), call }
    }
}

impl<'a> QuestionEntry<'a> {
    fn of(question: &'a UserQuestion) -> Self {
        Self {
            text: &question.text,
            way: match question.way {
                Way::Text => "text",
                Way::Tool(_) => "tool",
                Way::Permission(_) => "permission",
            },
            reply: question.reply.as_ref().map(|reply| &*reply.text),
            by_persona: question.reply.as_ref().is_some_and(|reply| reply.by_persona),
        }
    }
}
