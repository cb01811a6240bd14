//! The same cases in two arms, a pair of trials at a time, until the difference is clear.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use serde::{Deserialize, Serialize};

use super::arms::{Arms, Question};
use super::sequential::{Estimate, Pairs, Scoreboard, Verdict};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::pin::Lock;
use crate::run::{Run, Usage};
use crate::suite::{CaseResult, Course, Event, Exit, Header, Scheduler, Series, Session};
use crate::syntax::Share;
use crate::text::{base_name, counted};
use crate::trial::{Outcome, Plan};

const DEFAULT_CAP: usize = 20;
const DEFAULT_MARGIN: f64 = 0.1;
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
}

/// One case's two series.
struct Contest {
    arms: [Arc<Series>; 2],
    cap: usize,
}

/// `Err` if nothing could run.
pub(crate) async fn compare(
    session: Session,
    cases: &[Case],
    question: &Question,
) -> Result<Comparison> {
    let (project, options) = (&session.project, &session.selection.options);
    let Arms { names, cases, mut notes } = question.arms(project, cases, options)?;
    let (lock, cap) = (Lock::read(project)?, options.trials.map_or(DEFAULT_CAP, NonZeroUsize::get));
    let (margin, mut work) =
        (session.selection.margin.map_or(DEFAULT_MARGIN, Share::get), Vec::new());
    for plan in cases.into_iter().flatten() {
        let course = question.course(project, &plan, &lock)?;
        work.push((Arc::new(plan), course));
    }
    let scheduler = Scheduler::open(session, &work).await?;
    let mut contests = Vec::new();
    for [control, candidate] in work.as_chunks().0 {
        let series = async |(plan, course): &(Arc<Plan>, Course)| {
            scheduler.series(plan.clone(), course, false).await
        };
        // Replaying a trial twice would count one sample as two.
        let replays =
            [control, candidate].into_iter().filter(|it| matches!(it.1, Course::Replay(_)));
        let recorded = replays.map(|(plan, course)| course.trials(plan));
        let arms = [series(control).await?, series(candidate).await?];
        contests.push(Contest { arms, cap: recorded.fold(cap, usize::min) });
    }

    let board = play(&scheduler, &contests, margin).await;
    let (mut estimate, of_cases) = board.estimates();
    if contests.is_empty() {
        if matches!(question, Question::Base(_)) {
            (estimate.verdict, estimate.interval) = (Verdict::Same, [0.0; 2]);
        }
        notes.push("no case differs between the arms, so nothing ran".to_owned());
    }
    let cases = contests.iter().zip(of_cases).map(|(contest, estimate)| {
        let arms = contest.arms.each_ref().map(|series| series.result(None));
        CaseComparison { id: arms[0].id.clone(), estimate, arms }
    });
    let cases = Vec::from_iter(cases);
    let mut header = Header { notes, ..scheduler.close().await };
    for case in &cases {
        header.notes.extend(case.namesakes());
        match case.losses() {
            Ok(note) => header.notes.extend(note),
            Err(error) => {
                header.fail(&error);
                if estimate.verdict != Verdict::Worse {
                    estimate.verdict = Verdict::Inconclusive;
                }
            }
        }
    }
    if estimate.verdict == Verdict::Worse {
        header.raise(Exit::Failed);
    }
    let mut comparison = Comparison {
        more_trials: board
            .trials_to_decide()
            .filter(|_| estimate.verdict == Verdict::Inconclusive && header.error.is_none()),
        arms: [0, 1].map(|side| Arm::of(&names[side], cases.iter().map(|case| &case.arms[side]))),
        header,
        estimate,
        margin,
        cases,
    };
    Header::save(&mut comparison, |comparison| &mut comparison.header);
    Ok(comparison)
}

/// Runs rounds of one pair for each case. As many run together as keep every job busy.
async fn play(scheduler: &Scheduler, contests: &[Contest], margin: f64) -> Scoreboard {
    let mut board = Scoreboard { cases: vec![Pairs::default(); contests.len()], margin };
    let together = scheduler.jobs.div_ceil(2 * contests.len().max(1)).min(MOST_ROUNDS_TOGETHER);
    for first in (1..).step_by(together) {
        let is_due = |(number, case): &(usize, usize)| *number <= contests[*case].cap;
        let is_hopeless = first > PATIENCE && board.cases.iter().any(|case| case.count() == 0);
        let rounds =
            (first..first + together).flat_map(|n| (0..contests.len()).map(move |case| (n, case)));
        let due = Vec::from_iter(rounds.filter(is_due));
        if due.is_empty()
            || is_hopeless
            || scheduler.has_stopped()
            || board.verdict(false) != Verdict::Inconclusive
        {
            break;
        }
        (scheduler.listener)(Event::Planned(2 * due.len()));
        let pairs =
            join_all(due.iter().map(|(number, case)| contests[*case].pair(scheduler, *number)));
        for (outcomes, (_, case)) in pairs.await.into_iter().zip(due) {
            if !outcomes.contains(&Outcome::Error) {
                board.cases[case].add(outcomes[0] == Outcome::Pass, outcomes[1] == Outcome::Pass);
            }
        }
    }
    board
}

impl Contest {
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
                "{}: {} has a skill of its own called {name}, which the arm without yours gets; rename yours to compare with none",
                self.id, control.agent
            )
        };
        offered.map(note).collect()
    }

    /// A note on the pairs that were lost to errors. `Err` if they may be the very ones that tell:
    /// a check that cannot be evaluated is often one on a file that an arm did not write.
    fn losses(&self) -> Result<Option<String>> {
        let (id, pairs) = (&self.id, self.estimate.pairs);
        let trials = self.arms.iter().flat_map(|arm| &arm.trials);
        let errors = Vec::from_iter(trials.filter(|trial| trial.outcome == Outcome::Error));
        let cause =
            errors.iter().find_map(|trial| trial.reason.as_deref()).unwrap_or("it did not run");
        let loss = format!("{id}: {} could not be graded: {cause}", counted(errors.len(), "trial"));
        if pairs == 0 {
            Err(Error::unmeasured(format!("{id} has no graded pair: {cause}")))
        } else if errors.len() * 4 > pairs || errors.iter().any(|trial| trial.checks.is_some()) {
            Err(Error::unmeasured(loss))
        } else {
            Ok((!errors.is_empty()).then_some(loss))
        }
    }
}

impl Arm {
    fn of<'a>(name: &str, cases: impl Iterator<Item = &'a CaseResult> + Clone) -> Self {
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
