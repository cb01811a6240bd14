//! What one trial did with each subject that its case tests.

use std::collections::{BTreeMap, HashMap};

use super::reach::Reach;
use super::sent::{SentLines, SentText, significant_lines};
use crate::agent::traffic::Traffic;
use crate::check::{Check, Kind};
use crate::derive::programs;
use crate::input::bundle::File;
use crate::input::skill::{Frontmatter, SKILL_FILE, without_plugin};
use crate::pin::{Exercises, Subject, SubjectKind, SubjectUse, Unused};
use crate::plan::Plan;
use crate::run::{EventKind, Process, Run};
use crate::util::text::{base_name, pattern, strings_in};

/// `written_at` has the time of each file that was touched, even if its content is as it was.
pub fn of(plan: &Plan, run: &Run, log: &Traffic, written_at: &BTreeMap<String, u64>) -> Exercises {
    let under_test = plan.injected.under_test();
    let mut copies = HashMap::<String, Vec<(String, &File)>>::new();
    for (path, file) in under_test.iter() {
        copies.entry(file.digest()).or_default().push((format!("/{path}"), file));
    }
    let mut processes = HashMap::<&str, Vec<&Process>>::new();
    for process in run.processes().unwrap_or_default() {
        programs::files_of(process)
            .for_each(|path| processes.entry(path).or_default().push(process));
    }
    let definitions = log.tools.values().flat_map(strings_in);
    let sent = &SentText::of(log.context().chain(definitions));
    let sent_lines = &sent.lines();
    let reach = Reach::of(run, sent_lines);
    let trial = Seen { plan, run, written_at, copies, processes, sent, sent_lines, reach };
    plan.injected
        .tested
        .iter()
        .map(|subject| (subject.name.clone(), trial.exercise_of(subject)))
        .collect()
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
}

impl Seen<'_> {
    fn exercise_of(&self, subject: &Subject) -> SubjectUse {
        let mut exercise = SubjectUse::default();
        for (name, digest) in subject.files.iter() {
            for (place, file) in self.copies.get(digest).into_iter().flatten() {
                // Instructions may go by another name. A skill's file of another name is a twin.
                if subject.kind == SubjectKind::Skill && !place.ends_with(&format!("/{name}")) {
                    continue;
                }
                let runs = self.processes.get(place.as_str()).map_or(&[][..], Vec::as_slice);
                if !runs.is_empty() {
                    *exercise.scripts.entry(name.clone()).or_default() |= runs
                        .iter()
                        .any(|it| self.ended_well(it) && !self.was_written_after(it, place));
                }
                if !runs.is_empty() || name != SKILL_FILE && self.was_sent(place, file) {
                    exercise.used.insert(name.clone());
                }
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
        let is_observed = self.run.record.has_tool_log();
        if is_observed && !is_loaded && exercise.scripts.is_empty() {
            exercise.unused = match subject.kind {
                SubjectKind::Skill => Some(Unused::Unloaded),
                SubjectKind::Instructions if exercise.used.is_empty() => self.why_unused(subject),
                SubjectKind::Instructions => None,
            };
        }
        exercise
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
            Kind::Ran(ran) => {
                process.is(&ran.program) && ran.exit.is_some() && ran.exit == process.exit
            }
            Kind::HookBlocked(_) => process.exit == Some(2),
            _ => false,
        };
        matches!(process.exit, Some(0) | None)
            || Check::leaves(&checks).flat_map(Check::parts).any(expects_it)
    }

    /// Of a subagent or a command, the description is enough.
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
        let first_lines = significant_lines(file.text().unwrap_or_default()).take(LINES_TO_TRY);
        let coverage = self.sent_lines.coverage(first_lines);
        let frontmatter =
            base_name(place).ends_with(".md").then(|| Frontmatter::of(file)).flatten();
        let description = frontmatter.as_ref().and_then(|it| it.text("description"));
        coverage.shown * 2 > coverage.lines || description.is_some_and(|text| self.sent.has(text))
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
