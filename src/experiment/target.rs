//! The skill or instruction file that `mutate` or `trim` edits, and the cases that cover it.

use std::sync::Arc;

use super::arms::{covering, decision_for};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::pin::{Lock, Subject};
use crate::plan::{Edit, Plan, Variation};
use crate::project::{Options, Project};
use crate::run::Replies;
use crate::suite::{CaseResult, Decision, Event, Scheduler, Series};
use crate::util::text::{base_name, join_path, pattern};
use crate::verdict::Outcome;

/// A larger file is data, and has more parts than anyone could try.
const MAX_TEXT_BYTES: usize = 256 << 10;

pub(super) struct Target {
    pub project: Project,
    pub subject: Subject,
    pub files: Bundle,
    pub work: Vec<(Arc<Plan>, Decision)>,
    /// On the cases that were left out.
    pub notes: Vec<String>,
    /// Where the files are, from the project's root.
    place: String,
}

impl Target {
    pub fn find(project: &Project, cases: &[Case], name: &str, options: &Options) -> Result<Self> {
        let (subject, mut plans) =
            covering(project, crate::plan::plan_all(project, cases, options)?, name)?;
        // A case that fails anyway can defend nothing.
        let known_failures = plans.extract_if(.., |plan| plan.case.about.known_failure.is_some());
        let note =
            |plan: Plan| format!("{} is a known failure, so it was left out", plan.case.name());
        let notes = known_failures.map(note).collect();
        if plans.is_empty() {
            let cause = format!("all cases that cover {} are known failures", subject.name);
            return Err(Error::input(cause).remedy("add a case that passes"));
        }
        let lock = Lock::read(project)?;
        let mut work = Vec::new();
        for plan in plans {
            let decision = decision_for(project, &plan, &lock)?;
            work.push((Arc::new(plan), decision));
        }
        Ok(Self {
            project: project.clone(),
            place: project.shown(&subject.path(project)?),
            files: subject.content(project)?,
            subject,
            work,
            notes,
        })
    }

    /// The file `path` of the subject, from the project's root.
    pub fn shown(&self, path: &str) -> String {
        join_path(&self.place, path)
    }

    pub fn first_replayed(&self) -> Option<&Plan> {
        let replayed = self.work.iter().find(|(_, decision)| decision.replies() == Replies::Replay);
        replayed.map(|(plan, _)| &**plan)
    }

    /// Whether any trial of `result` may have depended on the file `path`.
    pub fn was_reached(&self, path: &str, result: &CaseResult) -> bool {
        let name = if path.is_empty() { base_name(&self.place) } else { path };
        result.trials.iter().any(|trial| {
            trial.exercised.get(&self.subject.name).is_none_or(|it| !it.unreached.contains(name))
        })
    }

    /// The trials of `case` in which each path of `texts` has the text beside it.
    pub async fn series(
        &self,
        scheduler: &Scheduler,
        case: usize,
        arm: String,
        texts: Vec<(String, String)>,
    ) -> Result<Arc<Series>> {
        let (plan, decision) = &self.work[case];
        let edit = |(path, text)| Edit { subject: self.subject.clone(), path, text };
        let edits = texts.into_iter().map(edit).collect();
        let variation = Variation { arm: Some(arm), edits, ..Variation::default() };
        let (variant, _) = variation.applied_to((**plan).clone(), &self.project)?;
        scheduler.series(Arc::new(variant), decision).await
    }
}

pub(super) fn is_markdown(file: &str) -> bool {
    pattern!(r"(?i)\.(md|mdc|markdown)$").is_match(file)
}

/// The text of `file`. `Err` is a note on why it cannot be taken apart.
pub(super) fn editable_text<'a>(shown: &str, file: &'a File) -> Result<&'a str, String> {
    let cause = match file.text() {
        None => "it is not UTF-8",
        Some(text) if text.len() > MAX_TEXT_BYTES => "it is larger than 256 KB",
        Some(text) if text.contains('\r') && !text.contains('\n') => {
            "its lines end in CR alone, and not in LF or CRLF"
        }
        Some(text) => return Ok(text),
    };
    Err(format!("{shown} was left out: {cause}"))
}

/// Runs a trial, and tells whether it passed if it was graded.
pub(super) async fn passes(scheduler: &Scheduler, series: &Series, number: usize) -> Option<bool> {
    (scheduler.listener)(Event::Planned(1));
    match scheduler.trial(series, number).await {
        Outcome::Error => None,
        outcome => Some(outcome == Outcome::Pass),
    }
}
