//! Finding the skills, and what is wrong between them and with their cases.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use super::finding::LintFinding;
use super::instructions::{CODEX_FILE, cut_by_codex};
use super::rules::CLAUDE_DESCRIPTION_LIMIT;
use super::skill_file::{Summary, examine};
use crate::case::Case;
use crate::check::Check;
use crate::input::skill::{SKILL_FILE, folder_name, is_eval_file, is_plugin_evals};
use crate::pin::{Coverage, Lock, SubjectKind};
use crate::plan::Planner;
use crate::project::{Options, Project, is_never_searched};
use crate::util::stored::Version1;
use crate::util::text::base_name;

/// Claude Code 2.1.358 showed 45 of 100 descriptions of 500 characters.
const CLAUDE_LISTING_LIMIT: usize = 45 * 500;

#[derive(Debug, Serialize)]
pub(crate) struct LintReport {
    version: Version1,
    pub skills: Vec<Summary>,
    pub findings: Vec<LintFinding>,
}

/// `roots` are canonical.
pub(crate) fn lint(project: &Project, roots: &[PathBuf], agents: &[String]) -> LintReport {
    let mut findings = Vec::new();
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    let mut eval_files = Vec::new();
    for root in roots {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| {
            entry.depth() == 0
                || !(is_never_searched(entry.path()) || project.excludes(entry.path()))
        }) {
            match entry {
                Ok(entry)
                    if entry.file_name().eq_ignore_ascii_case(SKILL_FILE)
                        && !entry.file_type().is_dir() =>
                {
                    files.push(entry.into_path())
                }
                Ok(entry) if is_eval_file(entry.path()) || is_plugin_evals(entry.path()) => {
                    eval_files.push(entry.into_path())
                }
                Ok(entry)
                    if entry.file_name() == CODEX_FILE && agents.iter().any(|it| it == "codex") =>
                {
                    findings.extend(cut_by_codex(project, entry.path()))
                }
                Ok(_) => {}
                Err(error) => {
                    findings.extend(error.path().and_then(|path| broken_link(project, path)))
                }
            }
        }
    }
    // A folder of documents may have a skill.md beside its SKILL.md, and a link may show a skill twice.
    files.retain(|file| {
        (file.ends_with(SKILL_FILE) || !file.with_file_name(SKILL_FILE).exists())
            && seen.insert(file.canonicalize().unwrap_or(file.clone()))
    });
    eval_files.retain(|file| seen.insert(file.canonicalize().unwrap_or(file.clone())));
    let skills: Vec<Summary> = files
        .iter()
        .map(|file| examine(file, &project.shown(file), agents, &mut findings))
        .collect();
    findings.extend(duplicates(project, &skills));
    if agents.iter().any(|agent| agent == "claude") {
        findings.extend(long_listings(&skills));
    }
    findings.extend(coverage(project, roots, &skills, eval_files));
    findings.sort();
    findings.dedup();
    LintReport { version: Version1, skills, findings }
}

fn broken_link(project: &Project, path: &Path) -> Option<LintFinding> {
    let is_skill = path.ends_with(SKILL_FILE) || path.parent()?.ends_with("skills");
    let finding = LintFinding::warning(
        &project.shown(path),
        1,
        "dangling-link",
        "this cannot be read, or is a link that leads nowhere or in a circle",
        "repair or remove it",
    );
    let is_in_skill = path.ancestors().skip(1).any(|folder| folder.join(SKILL_FILE).exists());
    if is_skill { Some(finding.into_error()) } else { is_in_skill.then_some(finding) }
}

/// An exact copy is for another agent, and skills of different plugins have different prefixes.
fn duplicates(project: &Project, skills: &[Summary]) -> Vec<LintFinding> {
    let mut firsts: HashMap<&str, Vec<&Summary>> = HashMap::new();
    let plugin = |skill: &Summary| {
        skill
            .folder
            .ancestors()
            .find(|above| above.join(".claude-plugin").exists())
            .map(Path::to_owned)
    };
    let mut findings = Vec::new();
    for skill in skills {
        let others = firsts.entry(&skill.name).or_default();
        let is_rival = |other: &&&Summary| {
            other.folder.parent() == skill.folder.parent()
                || plugin(other) == plugin(skill)
                    && !project.are_copies(&other.folder, &skill.folder)
        };
        match others.iter().take(20).find(is_rival) {
            Some(other) => findings.push(LintFinding::warning(
                &skill.file,
                2,
                "duplicate-name",
                format!(
                    "{} is also called `{}`, and an agent would use only one",
                    other.path, skill.name
                ),
                "rename one, or make it an exact copy",
            )),
            None => others.push(skill),
        }
    }
    findings
}

/// A warning only: the skills of one folder need not be installed together.
fn long_listings(skills: &[Summary]) -> Vec<LintFinding> {
    let mut lengths: BTreeMap<Option<&Path>, usize> = BTreeMap::new();
    let overflows = skills.iter().filter(|skill| skill.is_listed).filter(|skill| {
        let length = lengths.entry(skill.folder.parent()).or_default();
        let had_room = *length <= CLAUDE_LISTING_LIMIT;
        *length += skill
            .description
            .as_ref()
            .map_or(0, |text| text.chars().count().min(CLAUDE_DESCRIPTION_LIMIT));
        had_room && *length > CLAUDE_LISTING_LIMIT
    });
    let message = format!(
        "with this one, its folder's descriptions pass about {CLAUDE_LISTING_LIMIT} characters, and Claude Code would list some skills without theirs"
    );
    overflows
        .map(|skill| {
            LintFinding::warning(
                &skill.file,
                1,
                "long-listing",
                &message,
                "shorten descriptions, or install fewer skills together",
            )
        })
        .collect()
}

fn coverage(
    project: &Project,
    roots: &[PathBuf],
    skills: &[Summary],
    mut places: Vec<PathBuf>,
) -> Vec<LintFinding> {
    places.extend(crate::case::places_of(project));
    let (cases, errors) = crate::case::read_leniently(project, &places);
    let is_asked_for = |finding: &LintFinding| {
        roots.iter().any(|root| project.root.join(&finding.path).starts_with(root))
    };
    let mut findings: Vec<LintFinding> = errors
        .iter()
        .map(|(path, error)| LintFinding::of_error(&project.shown(path), "case", error))
        .collect();
    let options = Options::default();
    let mut planner = Planner::new(project, &options);
    findings.extend(cases.iter().flat_map(|case| of_case(&mut planner, case)));
    findings.retain(is_asked_for);
    findings.extend(uncovered(project, skills, &cases));
    findings
}

/// A finding for each skill that neither one of `cases` nor a pinned Rust test covers.
fn uncovered(
    project: &Project,
    skills: &[Summary],
    cases: &[crate::case::Case],
) -> Vec<LintFinding> {
    let mut coverage = Coverage::new(project);
    let mut by_name = HashSet::new();
    let mut by_folder = HashSet::new();
    for case in cases.iter().filter(|case| case.import.unsupported.is_empty()) {
        for subject in coverage.tested_by(case).unwrap_or_default().iter() {
            // An exact copy for another agent goes by the same name.
            if subject.kind == SubjectKind::Skill {
                by_name.insert(base_name(&subject.name).to_owned());
            }
            by_folder.extend(subject.path(project));
        }
    }
    let lock = Lock::read(project).unwrap_or_default();
    let mut findings = Vec::new();
    for skill in skills {
        let name = folder_name(&skill.folder);
        let pin = lock.pins.get(&name);
        let by_rust_test =
            pin.is_some_and(|pin| pin.evidence.iter().any(|evidence| evidence.from_rust));
        let by_case = by_name.contains(&name)
            || skill.folder.ancestors().any(|above| by_folder.contains(above));
        if !by_rust_test && !by_case {
            let fix = "`skilljig init` writes a first one";
            findings.push(LintFinding::warning(
                &skill.file,
                1,
                "uncovered",
                "no case covers this skill",
                fix,
            ));
        }
    }
    findings
}

fn of_case(planner: &mut Planner, case: &Case) -> Vec<LintFinding> {
    let path = case.origin.file().unwrap_or_default();
    let line = case.line().unwrap_or(1);
    let plans = planner.plans(case);
    let planned = plans.iter().flatten().next().map_or(case, |plan| &plan.case);
    let unsupported = planned.import.unsupported.iter().map(|what| {
        LintFinding::warning(
            path,
            line,
            "unsupported",
            format!("{} cannot be run: {what}", case.name()),
            "change it, or write it as a case file",
        )
    });
    let mut findings: Vec<LintFinding> = unsupported.collect();
    if findings.is_empty() {
        findings
            .extend(plans.as_ref().err().map(|error| LintFinding::of_error(path, "case", error)));
    }
    if findings.is_empty()
        && case.import.trigger.is_none()
        && !case.all_checks().iter().any(Check::is_positive)
    {
        let message = format!(
            "an agent that leaves the task undone would pass the checks of {}",
            case.name()
        );
        findings.push(LintFinding::warning(
            path,
            line,
            "idle-passes",
            message,
            "add a check that shows the task was done",
        ));
    }
    findings
}
