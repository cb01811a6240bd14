//! Running the covering cases on each mutant, to see whether they notice.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::arms::{covering, decision_for, no_replay};
use super::challenge::{ChallengeResult, challenge};
use super::mutant::{Mutant, Operator};
use super::sequential::Confirmation;
use crate::case::Case;
use crate::error::{Error, ErrorKind, Result};
use crate::input::bundle::{Bundle, File, FileKind};
use crate::pin::{Lock, Subject};
use crate::plan::{Edit, Plan, Variation};
use crate::project::Project;
use crate::run::Replies;
use crate::suite::{
    CaseResult, Decision, Exit, Header, Scheduler, Selection, Series, Session, Verdict,
};
use crate::util::text::join_path;

/// A larger file is data, and would give more mutants than anyone could try.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum MutantOutcome {
    Caught,
    Survived,
    Inconclusive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mutation {
    #[serde(flatten)]
    pub header: Header,
    pub subject: String,
    /// Whether a survivor fails the run.
    pub strict: bool,
    pub most_trials: usize,
    /// The covering cases, on the subject as it is.
    pub baseline: Vec<CaseResult>,
    pub mutants: Vec<Tried>,
    /// The text of each file that has a mutant.
    pub texts: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tried {
    /// Its place among all mutants of the subject, from 1.
    pub number: usize,
    #[serde(flatten)]
    pub mutant: Mutant,
    /// `None` in a list of what would be tried.
    pub outcome: Option<MutantOutcome>,
    /// What caught it, or why that is not known.
    pub reason: Option<String>,
    /// Whether it is inconclusive because trials could not be graded.
    #[serde(default, skip_serializing_if = "crate::util::stored::is_default")]
    pub ungraded: bool,
    pub cases: Vec<CaseResult>,
}

/// A subject's mutants and its covering cases, before anything has run.
pub(crate) struct Mutator {
    project: Project,
    subject: Subject,
    /// Where the subject's files are, from the project's root.
    place: String,
    files: Bundle,
    work: Vec<(Arc<Plan>, Decision)>,
    pub mutation: Mutation,
}

impl Mutator {
    pub fn new(
        project: &Project,
        cases: &[Case],
        name: &str,
        selection: &Selection,
    ) -> Result<Self> {
        let (subject, mut plans) =
            covering(project, crate::plan::plan_all(project, cases, &selection.options)?, name)?;
        // A case that fails anyway can catch nothing.
        plans.retain(|plan| plan.case.known_failure.is_none());
        if plans.is_empty() {
            let cause = format!("all cases that cover {} are known failures", subject.name);
            return Err(Error::input(cause).remedy("add one that passes"));
        }
        let place = project.shown(&subject.path(project)?);
        let files = subject.content(project)?;
        let lock = Lock::read(project)?;
        let mut work = Vec::new();
        for plan in plans {
            let decision = decision_for(project, &plan, &lock)?;
            work.push((Arc::new(plan), decision));
        }
        let mut mutation = Mutation::of(&subject, &place, &files, selection)?;
        mutation.header.shard = selection.shard.as_ref().map(|shard| {
            let cases = work.iter().map(|(plan, decision)| decision.fingerprint(plan));
            let shard = shard.of((Vec::from_iter(cases), &mutation));
            shard.keep(&mut mutation.mutants, |_| 1);
            shard
        });
        let usual: usize = work.iter().map(|(plan, decision)| decision.trials(plan)).sum();
        mutation.most_trials = match mutation.mutants.len() {
            0 => 0,
            mutants => usual + mutants * (usual + work.len() * 2 * Confirmation::MOST_PAIRS),
        };
        Ok(Self { project: project.clone(), subject, place, files, work, mutation })
    }

    /// `Err` if nothing could run. Each mutant goes to `on_tried` as soon as its fate is known.
    pub async fn run(self, session: Session, on_tried: impl Fn(&Tried)) -> Result<Mutation> {
        let mut mutation = self.mutation.clone();
        let rewords = mutation.mutants.iter().any(|it| it.mutant.operator != Operator::BreakScript);
        let replayed = self.work.iter().find(|(_, decision)| decision.replies() == Replies::Replay);
        if rewords && let Some((plan, _)) = replayed {
            let remedy = "add `--mode live`, which calls the model, or `--operator break-script`";
            return Err(no_replay(plan).remedy(remedy));
        }
        if mutation.mutants.is_empty() {
            mutation.header.notes.push("this shard has no mutant, so nothing ran".to_owned());
            return Ok(mutation);
        }
        let scheduler = Scheduler::open(session, &self.work).await?;
        let baseline =
            self.work.iter().map(|(plan, decision)| scheduler.case(plan.clone(), decision, false));
        mutation.baseline = join_all(baseline).await;
        let untried = std::mem::take(&mut mutation.mutants);
        let mut controls = Vec::new();
        if mutation.baseline.iter().all(|case| case.verdict == Verdict::Pass) {
            for (plan, decision) in &self.work {
                controls.push(scheduler.series(plan.clone(), decision, false).await?);
            }
            let tries = stream::iter(untried).map(|it| self.try_mutant(&scheduler, &controls, it));
            mutation.mutants = tries.buffered(scheduler.jobs).inspect(on_tried).collect().await;
        }
        let Header { shard, notes, .. } = mutation.header;
        mutation.header = Header { shard, notes, ..scheduler.close().await };
        mutation.conclude();
        Header::save(&mut mutation, |mutation| &mut mutation.header);
        Ok(mutation)
    }

    async fn try_mutant(
        &self,
        scheduler: &Scheduler,
        controls: &[Arc<Series>],
        mut tried: Tried,
    ) -> Tried {
        tried.outcome = Some(MutantOutcome::Survived);
        for (work, control) in self.work.iter().zip(controls) {
            let (plan, decision) = work;
            let (finding, reason) = match self.series_of(scheduler, work, &tried).await {
                Ok(series) => {
                    let arms = [&**control, &series];
                    let finding =
                        challenge(scheduler, arms, decision.trials(plan), tried.number).await;
                    let result = series.result(None);
                    let reason = finding.explain(&result);
                    tried.cases.push(result);
                    (finding, reason)
                }
                Err(error) => (ChallengeResult::Ungraded, error.to_string()),
            };
            let reason = Some(format!("{}: {reason}", plan.case.name()));
            match finding {
                ChallengeResult::Passes => {}
                ChallengeResult::Fails => {
                    return Tried {
                        outcome: Some(MutantOutcome::Caught),
                        reason,
                        ungraded: false,
                        ..tried
                    };
                }
                ChallengeResult::Flaky | ChallengeResult::Ungraded => {
                    tried.ungraded |= finding == ChallengeResult::Ungraded;
                    (tried.outcome, tried.reason) = (Some(MutantOutcome::Inconclusive), reason);
                }
            }
        }
        tried
    }

    async fn series_of(
        &self,
        scheduler: &Scheduler,
        (plan, decision): &(Arc<Plan>, Decision),
        tried: &Tried,
    ) -> Result<Arc<Series>> {
        let mut files = self.files.iter();
        let edit = files.find(|(path, _)| join_path(&self.place, path) == tried.mutant.file).map(
            |(path, old)| Edit {
                subject: self.subject.clone(),
                path: path.to_owned(),
                text: tried.mutant.applied_to(&text_of(old)),
            },
        );
        let arm = Some(format!("mutant-{}", tried.number));
        let variation = Variation { arm, edit, ..Variation::default() };
        let (mutant, _) = variation.applied_to((**plan).clone(), &self.project)?;
        scheduler.series(Arc::new(mutant), decision, false).await
    }
}

/// With LF line ends, so that every checkout has the same mutants. Empty for a file that is no text.
fn text_of(file: &File) -> String {
    String::from_utf8(file.normalised().into_owned()).unwrap_or_default()
}

impl Mutation {
    fn of(subject: &Subject, place: &str, files: &Bundle, selection: &Selection) -> Result<Self> {
        let mut mutants = Vec::new();
        let mut texts = BTreeMap::new();
        let mut header = Header::default();
        for (path, file) in files.iter() {
            let path = join_path(place, path);
            let text = text_of(file);
            if text.len() > MAX_TEXT_BYTES {
                header.notes.push(format!("{path} is larger than 256 KB, and has no mutants"));
                continue;
            }
            let found = Mutant::all(&path, &text, file.kind == FileKind::Executable);
            texts.extend((!found.is_empty()).then(|| (path, text.clone())));
            mutants.extend(found);
        }
        let untried = |(number, mutant)| Tried {
            number,
            mutant,
            outcome: None,
            reason: None,
            ungraded: false,
            cases: Vec::new(),
        };
        let mut mutants = Vec::from_iter((1..).zip(mutants).map(untried));
        let wanted = &selection.operators;
        mutants.retain(|it| wanted.is_empty() || wanted.contains(&it.mutant.operator.to_string()));
        if mutants.is_empty() {
            return Err(Error::input(format!("{} has nothing to mutate", subject.name))
                .remedy("mutants are made of Markdown files and scripts; check --operator"));
        }
        let subject = subject.name.clone();
        let strict = selection.options.strict;
        Ok(Self { header, subject, strict, most_trials: 0, baseline: Vec::new(), mutants, texts })
    }

    pub fn count(&self, outcome: MutantOutcome) -> usize {
        self.mutants.iter().filter(|it| it.outcome == Some(outcome)).count()
    }

    /// Sets the exit code that the results call for.
    pub fn conclude(&mut self) {
        for case in self.baseline.iter().filter(|case| case.verdict != Verdict::Pass) {
            let kind = match case.verdict {
                Verdict::Error => ErrorKind::Unmeasured,
                Verdict::Stale => ErrorKind::Stale,
                _ => ErrorKind::Failed,
            };
            let message =
                format!("{} must pass unmutated first, and {} does not", self.subject, case.id);
            self.header.fail(&Error::new(kind, message));
        }
        if self.mutants.iter().any(|tried| tried.ungraded) {
            self.header.raise(Exit::Unmeasured);
        }
        if self.strict && self.count(MutantOutcome::Survived) > 0 {
            self.header.raise(Exit::Failed);
        }
    }
}
