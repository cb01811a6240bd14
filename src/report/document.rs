//! The results of any kind of run, as `--json` prints them and a run's folder keeps them.

use std::path::Path;

use serde::Serialize;
use serde::de::IgnoredAny;

use crate::error::{Error, Result};
use crate::experiment::{Comparison, Mutation, Trimming};
use crate::suite::{CaseResult, Header, Results};
use crate::util::stored::read_json;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Document {
    Test(Results),
    Compare(Box<Comparison>),
    Mutate(Mutation),
    Trim(Box<Trimming>),
}

impl Document {
    /// Reads a `--json` file, or a run's folder, which may have been moved.
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(Header::FILE) } else { path.to_owned() };
        let read = || {
            let keys: std::collections::HashMap<String, IgnoredAny> = read_json(&file)?;
            if keys.contains_key("mutants") {
                read_json(&file).map(Self::Mutate)
            } else if keys.contains_key("arms") {
                read_json(&file).map(Self::Compare)
            } else if keys.contains_key("tokens_before") {
                read_json(&file).map(Self::Trim)
            } else {
                read_json(&file).map(Self::Test)
            }
        };
        let mut document = read().map_err(|error: Error| {
            error.remedy(
                "give the folder of a finished run, or a file with the run's `--json` output",
            )
        })?;
        let trials = document.cases_mut().flat_map(|case| &mut case.trials);
        for trial in trials {
            trial.relocate(&file.with_file_name(""));
        }
        Ok(document)
    }

    pub fn header(&self) -> &Header {
        match self {
            Self::Test(results) => &results.header,
            Self::Compare(comparison) => &comparison.header,
            Self::Mutate(mutation) => &mutation.header,
            Self::Trim(trimming) => &trimming.header,
        }
    }

    pub fn case_ids(&self) -> Vec<&str> {
        match self {
            Self::Test(results) => results.cases.iter().map(|case| &*case.id).collect(),
            Self::Compare(comparison) => comparison.cases.iter().map(|case| &*case.id).collect(),
            Self::Mutate(mutation) => mutation.baseline.iter().map(|case| &*case.id).collect(),
            Self::Trim(trimming) => trimming.baseline.iter().map(|case| &*case.id).collect(),
        }
    }

    /// Every result that has trials, of whatever arm or mutant.
    pub fn all_results(&self) -> Vec<&CaseResult> {
        match self {
            Self::Test(results) => results.failures_first(),
            Self::Compare(it) => {
                let reruns = it.cases.iter().flat_map(|case| &case.reruns).map(|it| &it.result);
                it.cases.iter().flat_map(|case| &case.arms).chain(reruns).collect()
            }
            Self::Trim(trimming) => trimming.baseline.iter().collect(),
            Self::Mutate(Mutation { baseline, mutants, .. }) => {
                baseline.iter().chain(mutants.iter().flat_map(|it| &it.cases)).collect()
            }
        }
    }

    fn cases_mut(&mut self) -> Box<dyn Iterator<Item = &mut CaseResult> + '_> {
        match self {
            Self::Test(results) => Box::new(results.cases.iter_mut()),
            Self::Compare(it) => Box::new(it.cases.iter_mut().flat_map(|case| {
                case.arms.iter_mut().chain(case.reruns.iter_mut().map(|it| &mut it.result))
            })),
            Self::Trim(trimming) => Box::new(trimming.baseline.iter_mut()),
            Self::Mutate(Mutation { baseline, mutants, .. }) => {
                Box::new(baseline.iter_mut().chain(mutants.iter_mut().flat_map(|it| &mut it.cases)))
            }
        }
    }
}
