//! What one trial did with each subject that its case tests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::reach::Reach;
use super::sent::{SentLines, SentText, significant_lines};
use super::sources::split_document;
use super::timeline::Timeline;
use crate::check::{Check, Kind};
use crate::derive::logs::only_hashes_files;
use crate::derive::programs;
use crate::input::bundle::File;
use crate::input::skill::{Frontmatter, SKILL_FILE, without_plugin};
use crate::pin::{Exercises, Subject, SubjectKind, SubjectUse, Unused};
use crate::plan::Plan;
use crate::run::{EventKind, HookOutcome, Process, Run};
use crate::sandbox::{UseKind, User};
use crate::util::text::{base_name, join_path, pattern, strings_in};

/// `written_at` has the time of each file that was touched, even if its content is as it was.
pub fn of(timeline: &Timeline, written_at: &BTreeMap<String, u64>) -> Exercises {
    let Timeline { logs, run, .. } = *timeline;
    let context = Vec::from_iter(logs.traffic.context());
    let whole = of_part(timeline, written_at, Part { run, context, left_out: 0..0 });
    let Some(handover) = &run.record.handover else { return whole };
    let after_lead_in = Part {
        run: &run.after_lead_in(),
        context: logs.traffic.context_after_lead_in(),
        left_out: handover.period.clone(),
    };
    // A lead-in earns no pin. The model was sent what it loaded, though, so an edit there can matter.
    let mut earned = of_part(timeline, written_at, after_lead_in);
    for (exercise, whole) in earned.values_mut().zip(whole.into_values()) {
        exercise.unreached = whole.unreached;
        if exercise.unused.is_some() && whole.unused.is_none() {
            exercise.unused = Some(Unused::OnlyByLeadIn);
        }
    }
    earned
}

/// All of a trial, or what followed its lead-in.
struct Part<'a> {
    run: &'a Run,
    /// What the model was told in it.
    context: Vec<&'a str>,
    /// The time in which the calls are not its own.
    left_out: Range<u64>,
}

fn of_part(timeline: &Timeline, written_at: &BTreeMap<String, u64>, part: Part) -> Exercises {
    let Part { run, context, left_out } = part;
    let (plan, log) = (timeline.logs.plan, &*timeline.logs.traffic);
    let under_test = plan.injected.under_test();
    let mut copies = HashMap::<String, Vec<(String, &File)>>::new();
    for (path, file) in under_test.iter() {
        copies.entry(file.digest()).or_default().push((format!("/{path}"), file));
    }
    // What no case lists comes with the scaffold.
    let covered = &plan.injected.covered;
    for subject in covered.subjects.iter().filter(|it| !covered.names(&it.name)) {
        if let Some(file) = timeline.files.get(&subject.name) {
            let place = join_path(plan.workspace(), &subject.name);
            copies.entry(file.digest()).or_default().push((place, file));
        }
    }
    let mut processes = HashMap::<&str, Vec<&Process>>::new();
    for process in run.processes().unwrap_or_default() {
        programs::files_of(process)
            .for_each(|path| processes.entry(path).or_default().push(process));
    }
    let definitions = log.tools.values().flat_map(strings_in);
    let sent = &SentText::of(context.into_iter().chain(definitions));
    let sent_lines = &sent.lines();
    let reach = Reach::of(run, sent_lines);
    let opened = Opened::in_run(timeline, &left_out);
    let trial = Seen { plan, run, written_at, copies, processes, sent, sent_lines, reach, opened };
    let mut exercises = Exercises::new();
    for subject in plan.injected.tested.iter().chain(&covered.subjects) {
        exercises.entry(subject.name.clone()).or_insert_with(|| trial.exercise_of(subject));
    }
    exercises
}

/// The paths in the kernel's log of uses.
#[derive(Default)]
struct Opened<'a> {
    /// By the CLI, for its requests.
    as_configuration: HashSet<&'a str>,
    /// By one of the user's scripts, or for it.
    by_programs: HashSet<&'a str>,
    by_calls: HashSet<&'a str>,
}

impl<'a> Opened<'a> {
    /// `None` if uses were not traced.
    fn in_run(timeline: &'a Timeline, left_out: &Range<u64>) -> Option<Self> {
        let uses = timeline.uses.as_ref()?;
        let processes = timeline.run.processes().unwrap_or_default();
        let is_users = |process: &Process| timeline.files.are_run_by(process);
        let mut opened = Self::default();
        for used in uses.iter().filter(|used| used.kind == UseKind::File) {
            let process = used.process.and_then(|number| Process::numbered(number, processes));
            let is_configuration = used.by == User::Cli && timeline.shapes_requests(used);
            if process.is_some_and(only_hashes_files)
                || left_out.contains(&used.at) && !is_configuration
            {
                continue;
            }
            // A program that a script starts, such as `grep -r`, can open files that the script never meant.
            let serves_a_script = process.is_some_and(|process| {
                let names_it =
                    process.args.iter().any(|arg| base_name(arg) == base_name(&used.path));
                is_users(process) || names_it && process.lineage(processes).any(is_users)
            });
            if serves_a_script || used.by == User::Server {
                opened.by_programs.insert(&used.path);
            } else if is_configuration {
                opened.as_configuration.insert(&used.path);
            } else if used.by != User::Hook && !timeline.steps_shaped_by(used).is_empty() {
                opened.by_calls.insert(&used.path);
            }
        }
        Some(opened)
    }
}

struct Seen<'a> {
    plan: &'a Plan,
    run: &'a Run,
    written_at: &'a BTreeMap<String, u64>,
    /// The files under test with their absolute paths in the sandbox, by their digest.
    copies: HashMap<String, Vec<(String, &'a File)>>,
    /// By the file that they ran.
    processes: HashMap<&'a str, Vec<&'a Process>>,
    /// All that the model was told.
    sent: &'a SentText,
    sent_lines: &'a SentLines<'a>,
    reach: Reach<'a>,
    opened: Option<Opened<'a>>,
}

impl Seen<'_> {
    fn exercise_of(&self, subject: &Subject) -> SubjectUse {
        let mut exercise = SubjectUse {
            is_incidental: !self.plan.injected.covered.names(&subject.name),
            is_unobserved: !self.run.record.has_tool_log(),
            ..SubjectUse::default()
        };
        let mut is_listed = false;
        for (name, digest) in subject.files.iter() {
            for (place, file) in self.copies.get(digest).into_iter().flatten() {
                // Instructions may go by another name. A skill's file of another name is a twin.
                if subject.kind == SubjectKind::Skill && !place.ends_with(&format!("/{name}")) {
                    continue;
                }
                // Whether a skill was loaded is known from the log. Instructions can also import a SKILL.md.
                let is_skill_file = subject.kind == SubjectKind::Skill && name == SKILL_FILE;
                let was_sent = !is_skill_file && self.was_sent(place, file);
                self.note_use(&mut exercise, name, place, was_sent);
                is_listed |= self.was_listed(place, file);
                if self.run.record.edited.contains(place) {
                    exercise.edited.insert(name.clone());
                }
            }
        }
        let is_loaded = subject.kind == SubjectKind::Skill && self.was_loaded(subject);
        if is_loaded {
            exercise.used.insert(SKILL_FILE.to_owned());
        }
        let files = subject.files.iter().filter_map(|(name, digest)| {
            let (_, file) = self.copies.get(digest)?.first()?;
            Some((name.as_str(), *file))
        });
        exercise.unreached = self.reach.unreached(&Vec::from_iter(files), &exercise);
        // Without a whole log, that nothing was seen says nothing.
        if !exercise.is_unobserved && !is_loaded && exercise.scripts.is_empty() {
            exercise.unused = match subject.kind {
                SubjectKind::Skill => Some(Unused::Unloaded),
                SubjectKind::Instructions if exercise.is_incidental || is_listed => None,
                SubjectKind::Instructions if exercise.used.is_empty() => self.why_unused(subject),
                SubjectKind::Instructions => None,
            };
        }
        exercise
    }

    /// Adds what the trial did with the subject's file `name`, which lies at `place`.
    fn note_use(&self, exercise: &mut SubjectUse, name: &str, place: &str, was_sent: bool) {
        let runs = self.processes.get(place).map_or(&[][..], Vec::as_slice);
        let has_worked =
            runs.iter().any(|it| self.ended_well(it) && !self.was_written_after(it, place));
        if !runs.is_empty() {
            *exercise.scripts.entry(name.to_owned()).or_default() |= has_worked;
        }
        let is_document = place.ends_with(".md");
        let opened = self.opened.as_ref();
        let is_for_cli = opened.is_some_and(|it| it.as_configuration.contains(place));
        let is_configuration = is_for_cli && !is_document;
        // A document for the model is tested by reaching it, even if a script has read it too.
        let is_for_model = name == SKILL_FILE || is_document && (was_sent || is_for_cli);
        let serves_a_program = opened.is_some_and(|it| it.by_programs.contains(place))
            && runs.is_empty()
            && !is_for_model;
        let mut hooks = self.run.record.hooks.iter();
        let has_hook_run = !is_document
            && hooks.any(|hook| hook.outcome.is_sound() && hook.file.as_deref() == Some(place));
        let has_run = has_worked || serves_a_program || has_hook_run;
        if has_run {
            exercise.ran.insert(name.to_owned());
        }
        if has_run || was_sent || is_configuration || !runs.is_empty() {
            exercise.used.insert(name.to_owned());
        } else if self.may_have_been_opened(place) {
            exercise.opened.insert(name.to_owned());
        }
    }

    fn may_have_been_opened(&self, place: &str) -> bool {
        match &self.opened {
            Some(opened) => opened.by_calls.contains(place),
            // In a sandbox that allows no such tracing, settings and data do their work unseen.
            None => pattern!(r"\.(json|toml|ya?ml)$").is_match(place),
        }
    }

    fn was_loaded(&self, subject: &Subject) -> bool {
        let mut its_skills =
            self.plan.injected.all_skills().filter(|skill| subject.includes(skill));
        let loads = self.run.skills_loaded();
        its_skills.any(|skill| loads.iter().any(|load| without_plugin(&load.name) == skill.name))
    }

    /// The agent can edit a script, run it and put it back. That run says nothing about the content
    /// under test.
    fn was_written_after(&self, process: &Process, place: &str) -> bool {
        let written = self.plan.in_workspace(place).and_then(|path| self.written_at.get(path));
        let Some(written) = written else { return false };
        let mut events = self.run.record.events.iter();
        events.any(|event| event.kind == EventKind::Process(process.number) && event.at < *written)
    }

    /// A guard is meant to fail at times, so an exit code that a check asks for is good too.
    fn ended_well(&self, process: &Process) -> bool {
        let checks = self.plan.case.all_checks();
        let expects_it = |check: &Check| match &check.what {
            Kind::Ran(ran) => ran.names(process) && ran.asks_for_exit(process.exit),
            Kind::HookBlocked(_) => process.exit == Some(2),
            _ => false,
        };
        let mut hooks = self.run.record.hooks.iter();
        matches!(process.exit, Some(0) | None)
            || process.exit == Some(2) && hooks.any(|hook| hook.outcome == HookOutcome::Blocked)
            || Check::leaves(&checks).flat_map(Check::parts).any(expects_it)
    }

    /// A rule's frontmatter is never sent, and a subagent's description is sent without the rest.
    fn was_sent(&self, place: &str, file: &File) -> bool {
        const LINES_TO_TRY: usize = 10;
        if self
            .plan
            .injected
            .must_be_sent
            .iter()
            .any(|path| self.plan.in_workspace(place) == Some(path))
        {
            return true;
        }
        let text = file.text().unwrap_or_default();
        let body = if place.ends_with(".md") { split_document(text).1 } else { text };
        // The CLIs put a command's arguments in place of its variables.
        let verbatim =
            Vec::from_iter(significant_lines(body).filter(|line| !line.contains("$ARGUMENTS")));
        if verbatim.is_empty() {
            let mut pieces = body.split("$ARGUMENTS").flat_map(significant_lines).peekable();
            return pieces.peek().is_some() && pieces.all(|piece| self.sent.has(piece));
        }
        let coverage = self.sent_lines.coverage(verbatim.into_iter().take(LINES_TO_TRY));
        coverage.shown * 2 > coverage.lines
    }

    fn was_listed(&self, place: &str, file: &File) -> bool {
        let frontmatter =
            base_name(place).ends_with(".md").then(|| Frontmatter::of(file)).flatten();
        frontmatter
            .as_ref()
            .and_then(|it| it.text("description"))
            .is_some_and(|it| self.sent.has(it))
    }

    /// Settings and data do their work unseen, so only documents are surely unused.
    fn why_unused(&self, subject: &Subject) -> Option<Unused> {
        let copies = Vec::from_iter(
            subject.files.values().filter_map(|digest| self.copies.get(digest)).flatten(),
        );
        let agent = self.plan.agent.profile().cli;
        let is_for_another = |place: &str| {
            let owner = pattern!(r"/\.(claude|codex|gemini)/").captures(place);
            owner.is_some_and(|owner| {
                &owner[1] != agent && ["claude", "codex", "gemini"].contains(&agent)
            })
        };
        let is_document = |place: &str, file: &File| {
            pattern!(r"(?i)\.(mdx?|txt|rst)$").is_match(place)
                && significant_lines(file.text().unwrap_or_default()).next().is_some()
        };
        if copies.is_empty() {
            None
        } else if copies.iter().all(|(place, _)| is_for_another(place)) {
            Some(Unused::IgnoredBy(agent.to_owned()))
        } else {
            copies.iter().all(|(place, file)| is_document(place, file)).then_some(Unused::Unsent)
        }
    }
}
