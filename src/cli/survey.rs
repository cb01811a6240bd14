//! What a project has that can be pinned, and how each stands against the lock.

use std::collections::{BTreeMap, HashMap};

use crate::bundle::slashed;
use crate::case::Case;
use crate::error::Result;
use crate::pin::{Lock, PinReport, PinState, Subject, SubjectKind};
use crate::project::{Project, children, relative_path};
use crate::skill::{SKILL_FILE, Skill};
use crate::source::Word;

/// The skills and instruction files that cases test, each read once.
pub(super) struct Subjects<'a> {
    project: &'a Project,
    known: HashMap<(String, SubjectKind), Result<Subject>>,
}

impl<'a> Subjects<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, known: HashMap::new() }
    }

    pub fn of(&mut self, case: &Case) -> Result<Vec<Subject>> {
        let project = self.project;
        let in_plugins =
            case.plugins.iter().flat_map(|it| children(&project.root.join(&**it).join("skills")));
        let in_plugins = in_plugins.filter(|folder| folder.join(SKILL_FILE).exists());
        let skills = case.skills.iter().cloned().chain(in_plugins.map(|it| slashed(&it).into()));
        let instructions = case.instructions.iter().map(|instruction| instruction.long().from);
        let instructions = instructions.chain(case.home.iter().chain(&case.plugins).cloned());
        let current = |(name, kind): (Word, SubjectKind)| {
            let read = || match kind {
                SubjectKind::Skill => Subject::current(project, &name, kind),
                SubjectKind::Instructions => {
                    Subject::current(project, &relative_path(&name)?, kind)
                }
            };
            let subject = self.known.entry((name.text.clone(), kind)).or_insert_with(read);
            subject.clone().map_err(|error| case.locate(name.blame(error)))
        };
        let skills = skills.map(|name| (name, SubjectKind::Skill));
        skills
            .chain(instructions.map(|path| (path, SubjectKind::Instructions)))
            .map(current)
            .collect()
    }
}

/// The state of every skill in the project, of all that cases test, and of all that is pinned.
pub(super) fn survey(project: &Project, lock: &Lock, cases: &[Case]) -> Result<Vec<PinReport>> {
    let mut reports = BTreeMap::new();
    for (name, pin) in &lock.pins {
        let report = Subject::current(project, name, pin.kind).map(|subject| lock.report(&subject));
        let missing = PinReport {
            name: name.clone(),
            kind: pin.kind,
            state: PinState::Missing,
            changes: Vec::new(),
            scripted_cases: Vec::new(),
        };
        reports.insert(name.clone(), report.unwrap_or(missing));
    }
    let mut subjects = Vec::new();
    for (name, folders) in project.skill_folders_by_name() {
        subjects.push(Subject::current(project, &name, SubjectKind::Skill)?);
        for folder in project.hidden_skill_folders(&name, &folders) {
            subjects.push(Subject::skill(project, &folder, &Skill::files(&folder, &project.root)?));
        }
    }
    let mut tested = Subjects::new(project);
    for case in cases {
        subjects.extend(tested.of(case)?);
    }
    reports.extend(subjects.iter().map(|subject| (subject.name.clone(), lock.report(subject))));
    Ok(reports.into_values().collect())
}
