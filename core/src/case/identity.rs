//! Keeping one case to an id.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Case, Origin};
use crate::error::Error;
use crate::input::skill::SKILL_FILE;
use crate::project::Project;
use crate::util::text::{base_name, short_hash};

/// Other tools number their cases within a file, so their ids may repeat. A repeated one gets a
/// mark of its file. Our own cases, and then those of an evals.json, keep theirs.
pub(super) fn with_distinct_ids(mut cases: Vec<Case>) -> Vec<Case> {
    let mut by_right = Vec::from_iter(&mut cases);
    by_right.sort_by_key(|case| {
        (case.import.is_foreign, case.origin.file().is_none_or(|it| base_name(it) != "evals.json"))
    });
    let mut taken = HashSet::new();
    let mut repeats = HashMap::<String, usize>::new();
    for case in by_right {
        if !taken.insert(crate::util::unicode::to_lowercase(case.name())) && case.import.is_foreign
        {
            let marked = format!(
                "{}-{}",
                case.name(),
                &short_hash(case.origin.file().unwrap_or_default())[..6]
            );
            let count = repeats.entry(marked.clone()).or_default();
            *count += 1;
            case.id.get_or_insert_default().text =
                if *count == 1 { marked } else { format!("{marked}-{count}") };
        }
    }
    cases
}

/// A skill that is copied for another agent brings its evals along. They are the same cases.
pub(super) fn without_copies(project: &Project, cases: Vec<Case>) -> Vec<Case> {
    let mut kept: Vec<Case> = Vec::new();
    let mut places = HashMap::new();
    for case in cases {
        let first = *places.entry(case.name().to_owned()).or_insert(kept.len());
        if kept.get(first).is_none_or(|first| !is_copy(project, first, &case)) {
            kept.push(case);
        }
    }
    kept
}

fn is_copy(project: &Project, one: &Case, other: &Case) -> bool {
    let (Origin::File(its_file), Origin::File(other_file)) = (&one.origin, &other.origin) else {
        return false;
    };
    let skills = [its_file, other_file].map(|file| {
        let path = project.root.join(&file.name);
        path.ancestors().find(|folder| folder.join(SKILL_FILE).exists()).map(Path::to_owned)
    });
    let [Some(its_skill), Some(other_skill)] = skills else { return false };
    its_skill != other_skill
        && its_file.text == other_file.text
        && project.are_copies(&its_skill, &other_skill)
}

/// Ids that differ only in letter case would share a recording on macOS and Windows.
pub(super) fn duplicates(cases: &[Case]) -> Vec<Error> {
    let mut first_files = HashMap::new();
    let repeated = cases.iter().filter_map(|case| {
        let first = first_files
            .insert(crate::util::unicode::to_lowercase(case.name()), case.origin.file()?)?;
        let error = Error::input(format!("the id `{}` is also used in {first}", case.name()));
        Some(case.locate(error.remedy("give each case its own `id`").into()))
    });
    repeated.take(Error::MOST_AT_ONCE).collect()
}
