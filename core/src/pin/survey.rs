//! What a project has that can be pinned, and how each stands against the lock.

use std::collections::{BTreeMap, HashSet};

use super::{Coverage, Lock, PinReport, PinState, Subject, SubjectKind, TrialCounts};
use crate::case::Case;
use crate::error::Result;
use crate::legacy;
use crate::project::Project;

/// The state of every skill in the project, of all that cases test, and of all that is pinned.
pub fn survey(project: &Project, lock: &Lock, cases: &[Case]) -> Result<Vec<PinReport>> {
    let mut reports = BTreeMap::new();
    for (name, pin) in &lock.pins {
        let report = Subject::current(project, name, pin.kind).map(|subject| lock.report(&subject));
        let missing = PinReport {
            name: name.clone(),
            kind: pin.kind,
            state: PinState::Missing,
            changes: Vec::new(),
            counts: TrialCounts::of(&pin.evidence),
            scripted_cases: Vec::new(),
            counterexample: false,
            needs_rust_tests: false,
            custom_endpoint: false,
            has_recordings: false,
            is_reworded: false,
            has_rust_tests: false,
        };
        reports.insert(name.clone(), report.unwrap_or(missing));
    }
    let mut subjects = Vec::new();
    for (name, folders) in project.skill_folders_by_name() {
        subjects.push(Subject::current(project, &name, SubjectKind::Skill)?);
        for folder in project.hidden_skill_folders(&name, &folders) {
            subjects.push(Subject::skill(project, &folder, &project.skill_files(&folder)?));
        }
    }
    reports.extend(subjects.iter().map(|subject| (subject.name.clone(), lock.report(subject))));
    let mut coverage = Coverage::new(project);
    let mut covered = HashSet::new();
    for case in cases {
        let tested = coverage.tested_by(case).map_err(|mistake| case.locate(mistake))?;
        for subject in tested.iter() {
            if !covered.contains(&subject.name) {
                covered.insert(subject.name.clone());
                reports.insert(subject.name.clone(), lock.report(subject));
            }
        }
    }
    let has_rust_tests = project.is_crate();
    for report in reports.values_mut() {
        // A caller that passes no cases cannot tell what they name.
        let may_be_named = cases.is_empty() || covered.contains(&report.name);
        if !may_be_named && legacy::lock::is_of_ignored_files(project, report) {
            report.state = PinState::Missing;
        }
        let may_be_tested_in_rust = has_rust_tests && report.state == PinState::Unpinned;
        report.needs_rust_tests |= may_be_tested_in_rust;
        report.needs_rust_tests &= !covered.contains(&report.name);
    }

    for name in legacy::lock::pins_of_rivals(lock, cases) {
        if let Some(report) = reports.get_mut(name).filter(|it| it.state.is_current()) {
            report.state = PinState::Unpinned;
        }
    }
    Ok(reports.into_values().collect())
}
