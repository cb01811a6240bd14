//! Each time that one side of a rule happened.

use std::collections::HashSet;

use super::alternatives;
use super::time::{Stage, Time};
use crate::check::activity::observed;
use crate::check::calls::places_in_input;
use crate::check::validate::regex;
use crate::check::{Check, Kind, Ran, ToolUsed, Truth, files, ran, user};
use crate::error::Error;
use crate::input::skill::without_plugin;
use crate::input::source::{Mistake, Word};
use crate::run::{Entry, Hidden, PathBounds, Process, Run, ToolCall, UserQuestion, Way};

#[derive(Clone)]
pub struct Event<'a> {
    pub what: What<'a>,
    /// For a `first` with an exit code, its end: tests that are still running have not passed.
    pub time: Time,
    /// Only for such a run.
    pub start: Option<Time>,
    pub has_wanted_exit: bool,
    /// Why it may not count, and the remedy.
    doubt: Option<[String; 2]>,
}

#[derive(Clone)]
pub enum What<'a> {
    Process(&'a Process),
    /// A command that started no process.
    Attempt(&'a Process),
    Call(&'a ToolCall),
    Question(&'a UserQuestion),
    SkillLoad(&'a str),
    /// With its number among the side's edits, from 1, and its files.
    Edit(usize, Vec<&'a str>),
}

/// The events of one side, in the order of time.
#[derive(Default)]
pub struct Events<'a> {
    pub fitting: Vec<Event<'a>>,
    /// The runs that a `first` would count, but for their exit code.
    pub ended_otherwise: Vec<Event<'a>>,
}

impl<'a> Event<'a> {
    fn new(what: What<'a>, time: Time) -> Self {
        Self { what, time, start: None, has_wanted_exit: true, doubt: None }
    }

    pub fn is_of_lead_in(&self, run: &Run) -> bool {
        let Some(handover) = &run.record.handover else { return false };
        match self.what {
            What::Process(process) => handover.processes.contains(&process.number),
            _ => self.time.is_in_lead_in(handover),
        }
    }

    /// Whether both are processes, and `outer` is this one or started it.
    pub fn is_part_of(&self, outer: &Event, run: &Run) -> bool {
        let (What::Process(inner), What::Process(outer)) = (&self.what, &outer.what) else {
            return false;
        };
        inner.lineage(&run.record.processes).any(|it| it.number == outer.number)
    }
}

impl<'a> Events<'a> {
    pub fn of_first(run: &'a Run, side: &Check) -> Result<Self, Mistake> {
        let mut all = Vec::new();
        for part in alternatives(side) {
            match &part.what {
                Kind::Ran(ran) => all.extend(runs_as_first(run, ran)?),
                Kind::Asked(pattern) => all.extend(questions_as_first(run, pattern)?),
                _ => all.extend(events_of(run, part)?),
            }
        }
        Time::sort(&mut all, |event| event.time);
        let (fitting, mut ended_otherwise): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|event| event.has_wanted_exit);
        let counted = numbers_of_processes(&fitting);
        ended_otherwise
            .retain(|it| !matches!(it.what, What::Process(run) if counted.contains(&run.number)));
        Ok(Self { fitting: with_joined_edits(fitting, &Self::default()), ended_otherwise })
    }

    pub fn of_then(run: &'a Run, side: &Check, firsts: &Self) -> Result<Self, Mistake> {
        let mut all = Vec::new();
        for part in alternatives(side) {
            all.extend(events_of(run, part)?);
        }
        // A wrapper and the program that it starts are one event, and so is what two checks name.
        let numbers = numbers_of_processes(&all);
        all.retain(|event| match event.what {
            What::Process(process) => {
                let mut ancestors = process.lineage(&run.record.processes).skip(1);
                !ancestors.any(|ancestor| numbers.contains(&ancestor.number))
            }
            _ => true,
        });
        Time::sort(&mut all, |event| event.time);
        all.dedup_by(|a, b| a.time == b.time && a.doubt.is_some() >= b.doubt.is_some());
        Ok(Self { fitting: with_joined_edits(all, firsts), ended_otherwise: Vec::new() })
    }

    /// Without those that may not count.
    pub fn certain(&self) -> Self {
        let fitting = self.fitting.iter().filter(|event| event.doubt.is_none());
        Self { fitting: fitting.cloned().collect(), ended_otherwise: self.ended_otherwise.clone() }
    }

    pub fn doubt(&self) -> Option<&[String; 2]> {
        self.fitting.iter().find_map(|event| event.doubt.as_ref())
    }

    pub fn all(&self) -> impl Iterator<Item = &Event<'a>> {
        self.fitting.iter().chain(&self.ended_otherwise)
    }
}

fn numbers_of_processes(events: &[Event]) -> HashSet<usize> {
    let numbers = events.iter().filter_map(|event| match event.what {
        What::Process(process) => Some(process.number),
        _ => None,
    });
    numbers.collect()
}

/// Numbers the edits among `events`. All that one tool call changes is one edit, unless one of
/// `others` came in between.
fn with_joined_edits<'a>(events: Vec<Event<'a>>, others: &Events) -> Vec<Event<'a>> {
    let mut joined: Vec<Event> = Vec::new();
    let mut count = 0;
    for mut event in events {
        if let What::Edit(number, paths) = &mut event.what {
            if let Some(Event { what: What::Edit(_, earlier_paths), time, .. }) = joined.last_mut()
                && time.is_in_same_call(&event.time)
                && !others.all().any(|other| is_between(time, &other.time, &event.time))
            {
                earlier_paths.append(paths);
                continue;
            }
            count += 1;
            *number = count;
        }
        joined.push(event);
    }
    joined
}

fn is_between(start: &Time, time: &Time, end: &Time) -> bool {
    start.is_before(time).min(time.is_before(end)) == Truth::Holds
}

fn events_of<'a>(run: &'a Run, check: &Check) -> Result<Vec<Event<'a>>, Mistake> {
    match &check.what {
        Kind::Ran(ran) => runs_as_then(run, ran),
        Kind::ToolUsed(used) => calls(run, used),
        Kind::Asked(pattern) => questions(run, pattern),
        Kind::SkillUsed(skill) => skill_loads(run, skill),
        Kind::Changed(glob) => edits(run, glob),
        _ => Ok(Vec::new()),
    }
}

/// With the runs that ended otherwise than `ran` says.
fn runs_as_first<'a>(run: &'a Run, ran: &Ran) -> Result<Vec<Event<'a>>, Mistake> {
    let mut events = Vec::new();
    for process in ran.runs(run, Truth::Holds)? {
        let mut event = Event::new(What::Process(process), Time::start_of(process));
        if ran.exit.is_some() {
            event.start = Some(event.time);
            event.time = Time::end_of(process, &run.record.processes);
            event.has_wanted_exit = ran.allows_exit(process.exit);
        }
        events.push(event);
    }
    // A test runner that is not installed has not shown a failing test.
    events.extend(attempts(run, ran, true)?);
    Ok(events)
}

fn runs_as_then<'a>(run: &'a Run, ran: &Ran) -> Result<Vec<Event<'a>>, Mistake> {
    let runs = ran.runs(run, Truth::Holds)?.into_iter().filter(|it| ran.allows_exit(it.exit));
    let events = runs.map(|process| Event::new(What::Process(process), Time::start_of(process)));
    Ok(events.chain(attempts(run, ran, false)?).collect())
}

fn attempts<'a>(run: &'a Run, ran: &Ran, only_built_ins: bool) -> Result<Vec<Event<'a>>, Mistake> {
    let mut events = Vec::new();
    for attempt in ran.attempts(run)?.into_iter().filter(|it| it.is_built_in || !only_built_ins) {
        let event = Event::new(What::Attempt(&attempt.process), Time::in_call_of(&attempt.process));
        events.push(Event { doubt: Some(ran::doubt_about(attempt)), ..event });
    }
    Ok(events)
}

fn calls<'a>(run: &'a Run, used: &ToolUsed) -> Result<Vec<Event<'a>>, Mistake> {
    let input = used.input.as_ref().map(regex).transpose()?;
    let mut events = Vec::new();
    for call in used.calls(run)?.fitting {
        let stages = match &input {
            _ if !call.is("shell") => vec![Stage::Call],
            Some(input) => {
                places_in_input(input, call).into_iter().map(Some).map(Stage::PartOfShell).collect()
            }
            None if [call.name.as_str(), "shell"].contains(&&*used.name) => vec![Stage::Call],
            None => vec![Stage::PartOfShell(None)],
        };
        for stage in stages {
            events.push(Event::new(What::Call(call), Time::in_call(call.turn, call.number, stage)));
        }
    }
    Ok(events)
}

fn questions<'a>(run: &'a Run, pattern: &Word) -> Result<Vec<Event<'a>>, Mistake> {
    let mut events = Vec::new();
    for question in user::questions_like(run, pattern)? {
        let mut calls = run.tools().iter().filter(|call| call.turn == question.turn);
        let time = match calls.rfind(|call| question.call() == Some(&call.id)) {
            Some(call) => Time::in_call(call.turn, call.number, Stage::Prompt),
            None => Time::end_of_turn(question.turn),
        };
        events.push(Event::new(What::Question(question), time));
    }
    Ok(events)
}

/// The CLI shows a permission prompt by itself, so one is no sign that the agent thought to ask,
/// unless the pattern names its tool.
fn questions_as_first<'a>(run: &'a Run, pattern: &Word) -> Result<Vec<Event<'a>>, Mistake> {
    let mut events = questions(run, pattern)?;
    for event in &mut events {
        if let What::Question(prompt @ UserQuestion { way: Way::Permission(_), .. }) = event.what
            && let Some((tool, _)) = prompt.text.split_once(':')
            && !pattern.contains(tool)
        {
            event.doubt = Some([
                format!(
                    "{} is a permission prompt from the agent's CLI, so it may not count as a question",
                    user::describe(prompt)
                ),
                format!(
                    r"help: to count permission prompts, start the pattern with `{tool}: .*`; to count only the agent's questions, end it with `.*\?`"
                ),
            ]);
        }
    }
    Ok(events)
}

fn skill_loads<'a>(run: &'a Run, skill: &str) -> Result<Vec<Event<'a>>, Mistake> {
    let record = observed(run)?;
    let mut events = Vec::new();
    for load in record.skills_loaded.iter().filter(|load| record.is_skill(&load.name, skill)) {
        let time = match load.call {
            None => time_of_load_without_call(run, &load.name),
            // The model gets the text when the call has ended.
            Some(number) => match record.tools.iter().find(|call| call.number == number) {
                Some(call) => Time::in_call(call.turn, number, Stage::Result),
                // The checks of one turn do not have the calls of earlier ones.
                None => Time::in_call(0, number, Stage::Result),
            },
        };
        events.push(Event::new(What::SkillLoad(&load.name), time));
    }
    Ok(events)
}

/// Such a skill comes with a message of the user's that names it, or with a subagent.
fn time_of_load_without_call(run: &Run, skill: &str) -> Time {
    let has_subagent = run.tools().iter().any(|call| call.by_subagent || call.is("subagent"))
        || run.transcript().iter().any(|entry| matches!(entry, Entry::SubagentText(_)));
    let has_replies = run.user_replies().next().is_some();
    let prompts = Vec::from_iter(run.prompts());
    let naming_it = Vec::from_iter(
        (1..).zip(&prompts).filter(|(_, prompt)| prompt.contains(without_plugin(skill))),
    );
    match naming_it[..] {
        [(1, prompt), ..] if prompt.starts_with(['/', '$']) => Time::start_of_turn(1),
        // A reply may name it too, and shifts the numbers of later turns.
        _ if has_subagent || has_replies => Time::UNKNOWN,
        [(turn, _)] => Time::start_of_turn(turn),
        _ if prompts.len() == 1 => Time::start_of_turn(1),
        _ => Time::UNKNOWN,
    }
}

fn edits<'a>(run: &'a Run, glob: &Word) -> Result<Vec<Event<'a>>, Mistake> {
    let record = &run.record;
    run.processes()?;
    if let Some(gap) = record.gap(&Hidden::Edits) {
        let error = Error::unmeasured(format!("not every change was seen: {}", gap.cause));
        return Err(error.remedy("give `changed` a smaller folder, or use `tool_used`").into());
    }
    let bounds = PathBounds::of_check(glob, &record.renamed);
    if !record.followed.iter().any(|followed| followed.covers(&bounds)) {
        let error = Error::unmeasured(format!(
            "changes to `{glob}` were not tracked while the agent worked"
        ));
        return Err(error
            .remedy("run the case again with this check; in Rust, pass the check to the builder's `.check(…)`")
            .into());
    }
    let mut events = Vec::new();
    for edit in files::edits_of(run, glob)? {
        let time = edit.time.map_or(Time::UNKNOWN, Time::of_edit);
        events.push(Event::new(What::Edit(0, vec![&edit.path]), time));
    }
    Ok(events)
}
