//! The same cases in two arms, a pair of trials at a time, until the difference is clear.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use serde::{Deserialize, Serialize};

use super::arms::{Arms, ComparisonKind};
use super::drift::{Cause, Rerun};
use super::sequential::{Conclusion, DEFAULT_MARGIN, Estimate, Pairs, Scoreboard};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::history::drift::Standing;
use crate::input::syntax::Share;
use crate::pin::Lock;
use crate::plan::Plan;
use crate::project::Project;
use crate::run::{Replies, Run, Usage};
use crate::suite::{
    CaseResult, Decision, Event, Exit, Forecast, Header, Scheduler, Selection, Series, Session,
    TrialRange,
};
use crate::util::stored::is_default;
use crate::util::text::{base_name, counted};
use crate::verdict::Outcome;

pub(super) const DEFAULT_CAP: usize = 20;
/// After this many rounds, a case without a graded pair ends the comparison.
const PATIENCE: usize = 3;
/// Rounds that run together are paid for even if the first of them decides.
const MOST_ROUNDS_TOGETHER: usize = 4;

/// In all pairs here, the control comes first and the candidate second.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    pub header: Header,
    #[serde(flatten)]
    pub estimate: Estimate,
    pub margin: f64,
    /// If it is inconclusive: about how many more trials of each case and arm would decide.
    pub more_trials: Option<usize>,
    pub arms: [Arm; 2],
    pub cases: Vec<CaseComparison>,
    /// Under `--drift`: what the test of the whole suite found.
    #[serde(default, skip_serializing_if = "is_default")]
    pub standing: Option<Standing>,
    /// Under `--drift --latest`: that of the suite's drop, or else the one that all dropped cases share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
}

impl Comparison {
    pub fn is_of_drift(&self) -> bool {
        self.standing.is_some()
    }
}

/// One arm's totals.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Arm {
    pub name: String,
    pub passed: usize,
    pub graded: usize,
    pub trials: usize,
    pub usage: Usage,
    pub seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CaseComparison {
    pub id: String,
    #[serde(flatten)]
    pub estimate: Estimate,
    pub arms: [CaseResult; 2],
    /// Under `--drift`, if a live trial was graded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub standing: Option<Standing>,
    /// Under `--drift --latest`, if it dropped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reruns: Vec<Rerun>,
}

/// One case's two series.
struct CaseArms {
    arms: [Arc<Series>; 2],
    cap: usize,
}

/// A comparison before anything has run.
pub(crate) struct Comparer {
    question: ComparisonKind,
    names: [String; 2],
    /// Each case's control, and then its candidate.
    work: Vec<(Arc<Plan>, Decision)>,
    notes: Vec<String>,
    /// The most pairs of each case.
    cap: usize,
    pub forecast: Forecast,
}

impl Comparer {
    pub fn new(
        project: &Project,
        cases: &[Case],
        question: ComparisonKind,
        selection: &Selection,
    ) -> Result<Self> {
        let Arms { names, cases, notes } = question.arms(project, cases, &selection.options)?;
        let lock = Lock::read(project)?;
        let cap = selection.options.trials.map_or(DEFAULT_CAP, NonZeroUsize::get);
        let mut work = Vec::new();
        for plans in cases {
            let decisions = question.decisions(project, &plans, &lock)?;
            work.extend(plans.map(Arc::new).into_iter().zip(decisions));
        }
        // It stops sooner if the difference is clear, which nobody knows beforehand.
        let forecast = Forecast::of(project, &work, |_, _| TrialRange { expected: cap, most: cap });
        Ok(Self { question, names, work, notes, cap, forecast })
    }

    /// `Err` if nothing could run.
    pub async fn run(self, session: Session) -> Result<Comparison> {
        let Self { question, names, work, mut notes, cap, forecast } = self;
        let margin = session.selection.margin.map_or(DEFAULT_MARGIN, Share::get);
        let scheduler = Scheduler::open(session, &work).await?;
        scheduler.announce_spending(&forecast);
        let mut cases_arms = Vec::new();
        for [control, candidate] in work.as_chunks().0 {
            cases_arms.push(arms_of_case(&scheduler, control, candidate, cap).await?);
        }

        let board = play(&scheduler, &cases_arms, margin).await;
        let (mut estimate, of_cases) = board.estimates();
        if cases_arms.is_empty() {
            if matches!(question, ComparisonKind::Base(_) | ComparisonKind::Latest) {
                (estimate.verdict, estimate.interval) = (Conclusion::Same, [0.0; 2]);
            }
            notes.push("no case differs between the two sides, so nothing ran".to_owned());
        }
        let cases = cases_arms.iter().zip(of_cases).map(|(case_arms, estimate)| {
            CaseComparison::new(estimate, case_arms.arms.each_ref().map(|it| it.result(None)))
        });
        let cases = Vec::from_iter(cases);
        let mut header = scheduler.close(notes).await;
        for case in &cases {
            header.notes.extend(case.namesakes());
            match case.losses() {
                Ok(note) => header.notes.extend(note),
                Err(error) => {
                    header.fail(&error);
                    if estimate.verdict != Conclusion::Worse {
                        estimate.verdict = Conclusion::Inconclusive;
                    }
                }
            }
        }
        if estimate.verdict == Conclusion::Worse {
            header.raise(Exit::Failed);
        }
        let is_undecided = estimate.verdict == Conclusion::Inconclusive && header.error.is_none();
        let mut comparison = Comparison {
            more_trials: if is_undecided { board.trials_to_decide() } else { None },
            arms: [0, 1]
                .map(|side| Arm::of(&names[side], cases.iter().map(|case| &case.arms[side]))),
            header,
            estimate,
            margin,
            cases,
            standing: None,
            cause: None,
        };
        Header::save(&mut comparison, |comparison| &mut comparison.header);
        Ok(comparison)
    }
}

/// Runs rounds of one pair for each case. As many run together as keep every job busy.
async fn play(scheduler: &Scheduler, cases_arms: &[CaseArms], margin: f64) -> Scoreboard {
    let mut board = Scoreboard { cases: vec![Pairs::default(); cases_arms.len()], margin };
    let together = scheduler.jobs.div_ceil(2 * cases_arms.len().max(1)).min(MOST_ROUNDS_TOGETHER);
    for first in (1..).step_by(together) {
        let is_due = |(number, case): &(usize, usize)| *number <= cases_arms[*case].cap;
        let is_hopeless = first > PATIENCE && board.cases.iter().any(|case| case.count() == 0);
        let rounds = (first..first + together)
            .flat_map(|n| (0..cases_arms.len()).map(move |case| (n, case)));
        let due = Vec::from_iter(rounds.filter(is_due));
        if due.is_empty()
            || is_hopeless
            || scheduler.has_stopped()
            || board.verdict(false) != Conclusion::Inconclusive
        {
            break;
        }
        (scheduler.listener)(Event::Planned(2 * due.len()));
        let pairs =
            join_all(due.iter().map(|(number, case)| cases_arms[*case].pair(scheduler, *number)));
        for (outcomes, (_, case)) in pairs.await.into_iter().zip(due) {
            if !outcomes.contains(&Outcome::Error) {
                board.cases[case].add(outcomes[0] == Outcome::Pass, outcomes[1] == Outcome::Pass);
            }
        }
    }
    board
}

impl CaseArms {
    /// The arms take turns to go first, so that neither always meets a warm cache or a rate limit.
    async fn pair(&self, scheduler: &Scheduler, number: usize) -> [Outcome; 2] {
        let [control, candidate] =
            self.arms.each_ref().map(|series| scheduler.trial(series, number));
        if number % 2 == 1 {
            join(control, candidate).await.into()
        } else {
            let (candidate, control) = join(candidate, control).await;
            [control, candidate]
        }
    }
}

impl CaseComparison {
    pub(super) fn new(estimate: Estimate, arms: [CaseResult; 2]) -> Self {
        let id = arms[0].id.clone();
        Self { id, estimate, arms, standing: None, cause: None, reruns: Vec::new() }
    }

    /// A note for each withheld skill whose name the control was offered all the same.
    fn namesakes(&self) -> Vec<String> {
        let [control, candidate] = &self.arms;
        let Some(run) = control.trials.iter().find_map(|trial| Run::open(&trial.dir).ok()) else {
            return Vec::new();
        };
        let withheld = candidate
            .subjects
            .iter()
            .filter(|it| control.subjects.iter().all(|kept| kept.name != it.name));
        let names = withheld.map(|subject| base_name(&subject.name));
        let offered =
            names.filter(|name| run.skills_offered().iter().any(|skill| skill.name == *name));
        let note = |name| {
            format!(
                "{}: {} has a built-in skill called {name}, which it uses when yours is left out; \
                 rename your skill to compare it with no skill at all",
                self.id, control.agent
            )
        };
        offered.map(note).collect()
    }

    /// A note on the pairs that were lost to errors. `Err` if they may be the very ones that tell:
    /// a check that cannot be evaluated is often one on a file that an arm did not write.
    pub(super) fn losses(&self) -> Result<Option<String>> {
        let id = &self.id;
        let pairs = self.estimate.pairs;
        let trials = self.arms.iter().flat_map(|arm| &arm.trials);
        let errors = Vec::from_iter(trials.filter(|trial| trial.outcome == Outcome::Error));
        let cause =
            errors.iter().find_map(|trial| trial.reason.as_deref()).unwrap_or("it did not run");
        let loss = format!("{id}: {} could not be graded: {cause}", counted(errors.len(), "trial"));
        if pairs == 0 {
            Err(Error::unmeasured(format!(
                "{id} has no trial that was graded on both sides: {cause}"
            )))
        } else if errors.len() * 4 > pairs || errors.iter().any(|trial| trial.checks.is_some()) {
            Err(Error::unmeasured(loss))
        } else {
            Ok((!errors.is_empty()).then_some(loss))
        }
    }
}

impl Arm {
    pub(super) fn of<'a>(name: &str, cases: impl Iterator<Item = &'a CaseResult> + Clone) -> Self {
        Self {
            name: name.to_owned(),
            passed: cases.clone().map(|case| case.passed).sum(),
            graded: cases.clone().map(|case| case.graded).sum(),
            trials: cases.clone().map(|case| case.trials.len()).sum(),
            usage: cases.clone().map(|case| case.usage).sum(),
            seconds: cases.map(CaseResult::seconds).fold(0.0, |total, seconds| total + seconds),
        }
    }
}

async fn arms_of_case(
    scheduler: &Scheduler,
    control: &(Arc<Plan>, Decision),
    candidate: &(Arc<Plan>, Decision),
    mut cap: usize,
) -> Result<CaseArms> {
    for (plan, decision) in [control, candidate] {
        // Replaying a trial twice would count one sample as two.
        if decision.replies() == Replies::Replay {
            cap = cap.min(decision.trials(plan));
        }
    }
    let arms = [
        scheduler.series(control.0.clone(), &control.1).await?,
        scheduler.series(candidate.0.clone(), &candidate.1).await?,
    ];
    Ok(CaseArms { arms, cap })
}
