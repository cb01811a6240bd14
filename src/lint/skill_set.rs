//! What is wrong between skills, though each may be sound alone.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::finding::LintFinding;
use super::rules::CLAUDE_DESCRIPTION_LIMIT;
use super::skill_file::Summary;
use crate::project::Project;

/// Claude Code 2.1.358 showed 45 of 100 descriptions of 500 characters.
const CLAUDE_LISTING_LIMIT: usize = 45 * 500;

/// An exact copy is for another agent, and skills of different plugins have different prefixes.
pub(super) fn duplicates(project: &Project, skills: &[Summary]) -> Vec<LintFinding> {
    let mut firsts: HashMap<&str, Vec<&Summary>> = HashMap::new();
    let mut findings = Vec::new();
    for skill in skills {
        let others = firsts.entry(&skill.name).or_default();
        let is_rival = |other: &&&Summary| {
            other.folder.parent() == skill.folder.parent()
                || other.plugin == skill.plugin && !project.are_copies(&other.folder, &skill.folder)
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
pub(super) fn long_listings(skills: &[Summary]) -> Vec<LintFinding> {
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
        "with this skill, the descriptions in its folder exceed about {CLAUDE_LISTING_LIMIT} \
         characters, so Claude Code would list some skills without a description"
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
