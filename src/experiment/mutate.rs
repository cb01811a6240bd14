//! Running the covering cases on each mutant, to see whether they notice.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::arms::{course_of, covering, no_replay};
use super::mutant::{Mutant, Operator};
use super::sequential::Confirmation;
use crate::bundle::{Bundle, File, FileKind};
use crate::case::Case;
use crate::error::{Error, ErrorKind, Result};
use crate::pin::{Lock, Subject, SubjectKind};
use crate::project::Project;
use crate::suite::{
    CaseResult, Course, Event, Exit, Header, Scheduler, Selection, Series, Session, Verdict,
};
use crate::sync::Memo;
use crate::text::join_path;
use crate::trial::{Outcome, Plan};

/// Of one file. The work of diffing its mutants grows with the square of this.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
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
    pub outcome: Option<Fate>,
    /// What caught it, or why that is not known.
    pub reason: Option<String>,
    pub cases: Vec<CaseResult>,
}

/// A subject's mutants and its covering cases, before anything has run.
pub(crate) struct Mutator {
    project: Project,
    subject: Subject,
    /// Where the subject's files are, from the project's root.
    place: String,
    files: Bundle,
    work: Vec<(Arc<Plan>, Course)>,
    pub mutation: Mutation,
}

/// The unmutated trials of one case. Mutants share them, since none depends on a mutant.
struct Control {
    series: Arc<Series>,
    outcomes: Memo<Outcome>,
}

impl Mutator {
    pub fn new(
        project: &Project,
        cases: &[Case],
        name: &str,
        selection: &Selection,
    ) -> Result<Self> {
        let (subject, plans) =
            covering(project, Plan::all(project, cases, &selection.options)?, name)?;
        let (place, files) = match subject.kind {
            SubjectKind::Skill => {
                project.skill(name).map(|it| (project.shown(&it.folder), it.files))?
            }
            SubjectKind::Instructions => (subject.name.clone(), project.bundle(&subject.name)?),
        };
        let (lock, mut work) = (Lock::read(project)?, Vec::new());
        for plan in plans {
            let course = course_of(project, &plan, &lock)?;
            work.push((Arc::new(plan), course));
        }
        let mut mutation = Mutation::of(&subject, &place, &files, selection)?;
        mutation.header.shard = selection.shard.as_ref().map(|shard| {
            let cases =
                work.iter().map(|(plan, course)| (&plan.key, plan.mode, course.trials(plan)));
            let shard = shard.of((Vec::from_iter(cases), &mutation));
            shard.keep(&mut mutation.mutants, |_| 1);
            shard
        });
        let of_each =
            work.iter().map(|(plan, course)| course.trials(plan) + Confirmation::MOST_PAIRS);
        mutation.most_trials = match mutation.mutants.len() {
            0 => 0,
            mutants => (mutants + 1) * of_each.sum::<usize>(),
        };
        Ok(Self { project: project.clone(), subject, place, files, work, mutation })
    }

    /// `Err` if nothing could run. Each mutant goes to `on_tried` as soon as its fate is known.
    pub async fn run(self, session: Session, on_tried: impl Fn(&Tried)) -> Result<Mutation> {
        let mut mutation = self.mutation.clone();
        let rewords = mutation.mutants.iter().any(|it| it.mutant.operator != Operator::BreakScript);
        let replayed = self.work.iter().find(|(_, course)| matches!(course, Course::Replay(_)));
        if let Some((plan, _)) = replayed.filter(|_| rewords) {
            let remedy = "add `--mode live`, which calls the model, or `--operator break-script`";
            return Err(no_replay(plan).remedy(remedy));
        }
        if mutation.mutants.is_empty() {
            mutation.header.notes.push("this shard has no mutant, so nothing ran".to_owned());
            return Ok(mutation);
        }
        let scheduler = Scheduler::open(session, &self.work).await?;
        let baseline =
            self.work.iter().map(|(plan, course)| scheduler.case(plan.clone(), course, false));
        mutation.baseline = join_all(baseline).await;
        let (untried, mut controls) = (std::mem::take(&mut mutation.mutants), Vec::new());
        if mutation.baseline.iter().all(|case| case.verdict == Verdict::Pass) {
            for (plan, course) in &self.work {
                let series = scheduler.series(plan.clone(), course, false).await?;
                controls.push(Control { series, outcomes: Memo::default() });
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
        controls: &[Control],
        mut tried: Tried,
    ) -> Tried {
        let mut fate = (Fate::Survived, None);
        for ((plan, course), control) in self.work.iter().zip(controls) {
            let name = plan.case.name();
            let (by_case, reason) =
                match scheduler.series(self.mutated(plan, &tried), course, false).await {
                    Ok(series) => {
                        let by_case =
                            challenge(scheduler, &series, course.trials(plan), control).await;
                        let result = series.result(None);
                        let reason = explain(by_case, &result);
                        tried.cases.push(result);
                        (by_case, reason)
                    }
                    Err(error) => (Fate::Inconclusive, error.to_string()),
                };
            if by_case != Fate::Survived {
                fate = (by_case, Some(format!("{name}: {reason}")));
            }
            if by_case == Fate::Caught {
                break;
            }
        }
        Tried { outcome: Some(fate.0), reason: fate.1, ..tried }
    }

    fn mutated(&self, plan: &Plan, tried: &Tried) -> Arc<Plan> {
        let mut plan = plan.clone();
        let is_it = |(path, _): &(&str, &File)| join_path(&self.place, path) == tried.mutant.file;
        if let Some((path, old)) = self.files.iter().find(is_it) {
            let content = tried.mutant.applied_to(old.text().unwrap_or_default());
            plan.substitute(&self.subject, path, old, &File::new(content, old.kind));
        }
        Arc::new(plan.into_arm(&format!("mutant-{}", tried.number), &self.project))
    }
}

/// Runs the case's usual trials. A failure counts only if fresh pairs then show that it is no chance.
async fn challenge(
    scheduler: &Scheduler,
    mutant: &Series,
    usual: usize,
    control: &Control,
) -> Fate {
    (scheduler.listener)(Event::Planned(usual));
    let outcomes = join_all((1..=usual).map(|number| scheduler.trial(mutant, number))).await;
    if !outcomes.contains(&Outcome::Fail) {
        return if outcomes.contains(&Outcome::Error) {
            Fate::Inconclusive
        } else {
            Fate::Survived
        };
    }
    let (mut pairs, mut tried) = (Confirmation::default(), 0);
    while !pairs.is_settled(tried) {
        tried += 1;
        let run = async |series| {
            (scheduler.listener)(Event::Planned(1));
            scheduler.trial(series, usual + tried).await
        };
        let key = tried.to_string();
        match join(control.outcomes.get(&key, run(&control.series)), run(mutant)).await {
            (Outcome::Error, _) | (_, Outcome::Error) => {}
            (original, mutated) => pairs.0.add(original == Outcome::Pass, mutated == Outcome::Pass),
        }
    }
    if pairs.is_confirmed() { Fate::Caught } else { Fate::Inconclusive }
}

fn explain(fate: Fate, result: &CaseResult) -> String {
    let reason_for = |outcome| {
        result.trials.iter().find(|trial| trial.outcome == outcome).and_then(|it| it.reason.clone())
    };
    match (fate, reason_for(Outcome::Error), reason_for(Outcome::Fail)) {
        (Fate::Caught, _, Some(failure)) => failure,
        (_, Some(error), _) => error,
        (_, None, Some(_)) => {
            let (failed, graded) = (result.graded - result.passed, result.graded);
            format!("it failed {failed} of {graded} trials, which may be chance")
        }
        (_, None, None) => "not every trial ran".to_owned(),
    }
}

impl Mutation {
    fn of(subject: &Subject, place: &str, files: &Bundle, selection: &Selection) -> Result<Self> {
        let (mut mutants, mut texts) = (Vec::new(), BTreeMap::new());
        let mut header = Header::default();
        for (path, file) in files.iter() {
            let (path, text) = (join_path(place, path), file.text().unwrap_or_default());
            if text.len() > MAX_TEXT_BYTES {
                header.notes.push(format!("{path} is larger than 256 KB, and has no mutants"));
                continue;
            }
            let found = Mutant::all(&path, text, file.kind == FileKind::Executable);
            texts.extend((!found.is_empty()).then(|| (path, text.to_owned())));
            mutants.extend(found);
        }
        let untried = |(number, mutant)| Tried {
            number,
            mutant,
            outcome: None,
            reason: None,
            cases: Vec::new(),
        };
        let mut mutants = Vec::from_iter((1..).zip(mutants).map(untried));
        let wanted = &selection.operators;
        mutants.retain(|it| wanted.is_empty() || wanted.contains(&it.mutant.operator.to_string()));
        if mutants.is_empty() {
            return Err(Error::input(format!("{} has nothing to mutate", subject.name))
                .remedy("mutants are made of Markdown files and scripts; check --operator"));
        }
        let (subject, strict) = (subject.name.clone(), selection.options.strict);
        Ok(Self { header, subject, strict, most_trials: 0, baseline: Vec::new(), mutants, texts })
    }

    pub fn count(&self, fate: Fate) -> usize {
        self.mutants.iter().filter(|it| it.outcome == Some(fate)).count()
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
        // An open question is no failure, but one that is open for lack of grades was not measured.
        let lacks_grades = |tried: &Tried| {
            let is_short = |case: &CaseResult| case.graded < case.trials.len().max(1);
            tried.outcome == Some(Fate::Inconclusive)
                && (tried.cases.is_empty() || tried.cases.iter().any(is_short))
        };
        if self.mutants.iter().any(lacks_grades) {
            self.header.raise(Exit::Unmeasured);
        }
        if self.strict && self.count(Fate::Survived) > 0 {
            self.header.raise(Exit::Failed);
        }
    }
}
