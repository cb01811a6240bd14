//! What a project has that can be pinned, and how each stands against the lock.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::lock::Pin;
use super::unlisted::Unlisted;
use super::{Coverage, Covered, Evidence, Lock, PinReport, PinState, Subject, SubjectKind};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::input::skill::without_plugin;
use crate::legacy;
use crate::project::{Project, relative_path};
use crate::util::text::{base_name, path_below, suggestion};

/// What each case file covers.
pub(super) struct Witnesses {
    /// By the case's id.
    covered: HashMap<String, Arc<Covered>>,
    /// The ids of the cases that give no evidence.
    quarantined: HashSet<String>,
    unlisted: Arc<Unlisted>,
}

impl Witnesses {
    pub fn of(project: &Project, cases: &[Case]) -> Result<Self> {
        let mut coverage = Coverage::new(project);
        let mut covered = HashMap::new();
        let mut quarantined = HashSet::new();
        for case in cases {
            let of_case = coverage.pinned_by(case).map_err(|mistake| case.locate(mistake))?;
            covered.insert(case.name().to_owned(), of_case);
            if case.about.known_failure.is_some() {
                quarantined.insert(case.name().to_owned());
            }
        }
        Ok(Self { covered, quarantined, unlisted: coverage.unlisted()? })
    }

    pub fn covers(&self, case: &str, subject: &str) -> bool {
        self.covered.get(case).is_some_and(|it| it.has(subject))
    }

    pub fn subjects_of(&self, case: &str) -> &[Subject] {
        self.covered.get(case).map_or(&[], |it| &it.subjects)
    }

    /// Whether the case of `evidence` is gone, is quarantined, or no longer covers `subject`. Only a run
    /// of the Rust tests can tell that of one of them.
    pub fn have_lost(&self, subject: &str, evidence: &Evidence) -> bool {
        !evidence.from_rust
            && (self.quarantined.contains(&evidence.case) || !self.covers(&evidence.case, subject))
    }
}

/// The state of all that steers an agent in the project, of all that cases test, and of all that is pinned.
pub fn survey(project: &Project, lock: &Lock, cases: &[Case]) -> Result<Vec<PinReport>> {
    survey_with(project, lock, cases, &Witnesses::of(project, cases)?)
}

/// The same, for a caller that has the `witnesses` of `cases` already.
pub(super) fn survey_with(
    project: &Project,
    lock: &Lock,
    cases: &[Case],
    witnesses: &Witnesses,
) -> Result<Vec<PinReport>> {
    let mut subjects = BTreeMap::new();
    let mut lists = HashSet::new();
    for covered in witnesses.covered.values() {
        // Many cases share one list.
        if lists.insert(Arc::as_ptr(covered)) {
            subjects.extend(covered.subjects.iter().map(|it| (it.name.clone(), it.clone())));
        }
    }
    let covered = HashSet::<String>::from_iter(subjects.keys().cloned());

    let unlisted = &witnesses.unlisted;
    subjects.extend(skills(project, &unlisted.skills)?.into_iter().map(|it| (it.name.clone(), it)));
    let mut listed =
        Vec::from_iter(subjects.values().filter(|it| covered.contains(&it.name)).cloned());
    let mut gone = Vec::new();
    for (name, pin) in lock.pins.iter().filter(|(name, _)| !covered.contains(*name)) {
        match Subject::current(project, name, pin.kind) {
            Ok(subject) if subject.path(project).is_ok_and(|it| project.excludes(&it)) => {}
            Ok(subject) if pin.evidence.iter().any(|it| it.from_rust) => {
                listed.push(subject.clone());
                subjects.insert(name.clone(), subject);
            }
            _ => gone.push((name, pin)),
        }
    }
    subjects.extend(
        unlisted.beside(project, &listed).into_iter().map(|it| (it.name.clone(), it.clone())),
    );

    let mut reports = BTreeMap::new();
    for (name, subject) in &subjects {
        let mut report =
            PinReport::of(subject, lock.pins.get(name), |it| witnesses.have_lost(name, it));
        if report.is_reworded {
            report.is_reworded = !has_pinned_words(project, &lock.pins[name], subject);
        }
        let may_be_tested_in_rust = report.state == PinState::Unpinned && project.is_crate();
        report.needs_rust_tests =
            (report.needs_rust_tests || may_be_tested_in_rust) && !covered.contains(name);
        report.lacks_case = !covered.contains(name) && !report.needs_rust_tests;
        report.needs_model = !project.config.allow_scripted;
        reports.insert(name.clone(), report);
    }
    // No case names these any more, and they steer no agent by themselves.
    for (name, pin) in gone.into_iter().filter(|(name, _)| !subjects.contains_key(*name)) {
        reports.insert(name.clone(), PinReport::of_gone(name, pin));
    }
    for name in legacy::lock::pins_of_rivals(lock, cases) {
        if let Some(report) = reports.get_mut(name).filter(|it| it.state != PinState::Changed) {
            report.state = PinState::Unpinned;
        }
    }
    Ok(reports.into_values().collect())
}

/// Whether only trailing white space has changed in the files that `subject` has.
fn has_pinned_words(project: &Project, pin: &Pin, subject: &Subject) -> bool {
    let content = subject.content(project).unwrap_or_default();
    // A single file is in its bundle under the empty path.
    let file = |path| content.get(path).or(content.get(""));
    let mut changed = pin.changed_files(subject).into_iter();
    changed.all(|path| file(path).is_some_and(|it| pin.has_words_of(path, it)))
}

/// `found` has the folder of each skill in the inventory. An exact copy of a skill is no second one.
fn skills(project: &Project, found: &[String]) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    let mut known = HashSet::new();
    for (name, folders) in project.skill_folders_by_name() {
        subjects.push(Subject::current(project, &name, SubjectKind::Skill)?);
        for folder in project.hidden_skill_folders(&name, &folders) {
            subjects.push(Subject::skill(project, &folder, &project.skill_files(&folder)?));
        }
        known.extend(folders.iter().map(|folder| project.shown(folder)));
    }
    for path in found.iter().filter(|path| !known.contains(*path)) {
        subjects.push(Subject::current(project, &format!("./{path}"), SubjectKind::Skill)?);
    }
    Ok(subjects)
}

/// The one among `pins` that a user means by `name`: a skill's name or path, or another subject's path.
pub(super) fn find<'a>(
    project: &Project,
    pins: &'a [PinReport],
    name: &str,
) -> Result<&'a PinReport> {
    let as_skill =
        Subject::current(project, without_plugin(name), SubjectKind::Skill).map(|it| it.name);
    let mut meanings = Vec::from_iter(as_skill.into_iter().chain(relative_path(name)));
    meanings.push(name.to_owned());
    let namesakes = pins
        .iter()
        .filter(|it| it.kind == SubjectKind::Skill && base_name(&it.name) == without_plugin(name));
    let namesakes = Vec::from_iter(namesakes);
    let only_namesake = namesakes.first().copied().filter(|_| namesakes.len() == 1);
    let holder = pins
        .iter()
        .find(|pin| path_below(name, &pin.name).is_some_and(|it| pin.files.contains_key(it)));
    // A SKILL.md that instructions import has a pin of its own, beside that of its skill.
    let exact = pins.iter().find(|pin| pin.name == name);
    exact.or(pins.iter().find(|pin| meanings.contains(&pin.name))).or(only_namesake).ok_or_else(
        || {
            let remedy = match holder {
                Some(pin) => {
                    format!(
                        "this file is pinned as part of `{}`, so use that name instead",
                        pin.name
                    )
                }
                None => suggestion(name, pins.iter().map(|pin| &pin.name)),
            };
            Error::input(format!("there is no skill or instruction file `{name}`")).remedy(remedy)
        },
    )
}
