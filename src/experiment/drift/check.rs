//! One run of `compare --drift`, from the replays of the baseline to the results.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures_util::future::join_all;

use super::cases::{self, DriftCase, baselines_of};
use super::cause::{self, Cause, Diagnosis};
use super::estimate::estimate;
use crate::case::Case;
use crate::error::{Error, Result};
use crate::experiment::arms::decision_for;
use crate::experiment::compare::{Arm, DEFAULT_CAP};
use crate::experiment::sequential::DEFAULT_MARGIN;
use crate::experiment::{CaseComparison, Comparison, Conclusion};
use crate::history::HistoryLine;
use crate::history::drift::{Assessment, FIRST_ROUNDS, Measured, Sampler, Standing};
use crate::input::syntax::Share;
use crate::pin::Lock;
use crate::plan::Plan;
use crate::project::{Mode, Options, Project};
use crate::run::Replies;
use crate::suite::{
    CaseResult, Decision, Event, Exit, Forecast, Header, Scheduler, Selection, Series, Session,
    TrialRange,
};
use crate::verdict::{Grounds, Outcome};

/// A drift check before anything has run.
pub(crate) struct DriftCheck {
    project: Project,
    options: Options,
    cases: Vec<DriftCase>,
    /// The live plan of each case.
    work: Vec<(Arc<Plan>, Decision)>,
    notes: Vec<String>,
    /// The most live trials of each case, apart from those that look for a cause.
    cap: usize,
    pub forecast: Forecast,
}

impl DriftCheck {
    pub fn new(project: &Project, cases: &[Case], selection: &Selection) -> Result<Self> {
        let options = selection.options.clone();
        if let Some(mode) = options.mode.filter(|mode| *mode != Mode::Live) {
            return Err(Error::input(format!(
                "--drift runs live trials, but the mode is `{mode}`"
            ))
            .remedy(
                "leave out --mode, and unset SKILLJIG_MODE; only a live model can show drift",
            ));
        }
        let mut notes = Vec::new();
        let cases = cases::choose(project, cases, &options, &mut notes)?;
        let lock = Lock::read(project)?;
        let mut work = Vec::new();
        for case in &cases {
            work.push((case.live.clone(), decision_for(project, &case.live, &lock)?));
        }
        let cap = options.trials.map_or(DEFAULT_CAP, NonZeroUsize::get);
        let most = if options.latest { cap + cause::MOST_TRIALS } else { cap };
        let range = TrialRange { expected: cap.min(FIRST_ROUNDS), most };
        let forecast = Forecast::of(project, &work, |_, _| range);
        Ok(Self { project: project.clone(), options, cases, work, notes, cap, forecast })
    }

    /// `Err` if nothing could run.
    pub async fn run(mut self, session: Session) -> Result<Comparison> {
        let margin = session.selection.margin.map_or(DEFAULT_MARGIN, Share::get);
        let scheduler = Scheduler::open(session, &self.work).await?;
        let (mut sampler, faults) = self.find_baselines(&scheduler).await?;
        scheduler.announce_spending(&self.forecast);
        let mut series = Vec::new();
        for case in &self.cases {
            series.push(scheduler.series(case.live.clone(), &case.live_decision()).await?);
        }
        play(&scheduler, &series, &mut sampler).await;

        let assessment = Assessment::of(&sampler.cases);
        let mut diagnosis = Diagnosis::default();
        if self.options.latest {
            let search = cause::Search {
                project: &self.project,
                options: &self.options,
                scheduler: &scheduler,
                cases: &self.cases,
                measured: &sampler.cases,
            };
            diagnosis = search.run(&assessment).await;
        }
        self.notes.append(&mut diagnosis.notes);
        let mut cases = Vec::new();
        for (index, case) in self.cases.iter().enumerate() {
            let live = series[index].result(None);
            let mut compared =
                compared(case, live, &sampler.cases[index], assessment.cases[index], margin);
            compared.cause = diagnosis.of_cases.get(&index).copied();
            compared.reruns = diagnosis.reruns.remove(&index).unwrap_or_default();
            cases.push(compared);
        }

        let mut header = scheduler.close(std::mem::take(&mut self.notes)).await;
        report_faults(&mut header, &faults);
        if !scheduler.has_stopped() {
            self.report_lack_of_budget(&mut header, &sampler, &assessment);
        }
        let starts = self.cases.iter().map(|case| Some(case.start.clone()));
        HistoryLine::add_cases(
            &self.project,
            &mut header,
            cases.iter().map(|it| &it.arms[1]).zip(starts),
        );
        let mut comparison =
            concluded(header, cases, &sampler.cases, &assessment, diagnosis.of_run, margin);
        Header::save(&mut comparison, |comparison| &mut comparison.header);
        Ok(comparison)
    }

    /// Replays the recordings, and leaves out the cases that turn out to have no baseline. Gives the
    /// reasons for those too.
    async fn find_baselines(&mut self, scheduler: &Scheduler) -> Result<(Sampler, Vec<Error>)> {
        let replays = join_all(self.cases.iter_mut().map(|case| case.replay(scheduler))).await;
        Error::combine(replays.into_iter().filter_map(Result::err))?;
        let (baselines, note) = baselines_of(&self.project, &self.cases, &scheduler.run_name())?;
        self.notes.extend(note);
        let mut kept = Vec::new();
        let mut faults = Vec::new();
        for (case, baseline) in std::mem::take(&mut self.cases).into_iter().zip(baselines) {
            if baseline.all.graded == 0 {
                faults.extend(case.fault);
                continue;
            }
            if let Some(fault) = &case.fault {
                self.notes.push(format!(
                    "{}; only its earlier live runs are used as the baseline",
                    fault.cause()
                ));
            }
            kept.push(baseline);
            self.cases.push(case);
        }
        let is_kept = |id: &str| self.cases.iter().any(|case| case.name() == id);
        self.forecast.cases.retain(|case| is_kept(&case.id));
        Ok((Sampler::new(kept, self.cap), faults))
    }

    fn report_lack_of_budget(
        &self,
        header: &mut Header,
        sampler: &Sampler,
        assessment: &Assessment,
    ) {
        if sampler.lacks_first_rounds() {
            header.notes.push(format!(
                "--max-cost did not allow {FIRST_ROUNDS} trials of every case, so a drop is easier to miss"
            ));
        }
        let suspects = sampler.open_suspects(assessment).into_iter();
        let names = Vec::from_iter(suspects.map(|index| self.cases[index].name()));
        if !names.is_empty() {
            let cause = format!(
                "--max-cost did not allow enough trials to confirm or rule out a drop in {}",
                names.join(", ")
            );
            header.fail(&Error::unmeasured(cause).remedy("add `--resume` to run the rest"));
        }
    }
}

async fn play(scheduler: &Scheduler, series: &[Arc<Series>], sampler: &mut Sampler) {
    while !scheduler.has_stopped() {
        let trials = sampler.next_trials(scheduler.affordable_trials(series));
        if trials.is_empty() {
            break;
        }
        (scheduler.listener)(Event::Planned(trials.len()));
        let running = trials.iter().map(|(case, number)| scheduler.trial(&series[*case], *number));
        for (outcome, (case, _)) in join_all(running).await.into_iter().zip(&trials) {
            sampler.add(*case, (outcome != Outcome::Error).then_some(outcome == Outcome::Pass));
        }
    }
}

/// A case that could not be measured must not leave the run green.
fn report_faults(header: &mut Header, faults: &[Error]) {
    let Err(all) = Error::combine(faults.iter().take(Error::MOST_AT_ONCE).cloned()) else { return };
    header.notes.push(format!(
        "left out {} with no baseline",
        crate::util::text::counted(faults.len(), "case")
    ));
    header.fail(&all);
    faults.iter().for_each(|fault| header.raise(fault.kind().into()));
}

fn compared(
    case: &DriftCase,
    live: CaseResult,
    measured: &Measured,
    standing: Standing,
    margin: f64,
) -> CaseComparison {
    let mut baseline = case.replayed.clone().unwrap_or_else(|| live.without_trials());
    baseline.set_counts(measured.baseline.all.passed, measured.baseline.all.graded);
    let mut estimate = estimate(std::slice::from_ref(measured), standing, margin);
    // The user has said of such a case that one failure is too many, lucky or not.
    if matches!(live.grounds, Some(Grounds::Critical | Grounds::Prohibition)) {
        estimate.verdict = Conclusion::Worse;
    }
    let standing = measured.has_both_sides().then_some(standing);
    CaseComparison { standing, ..CaseComparison::new(estimate, [baseline, live]) }
}

fn concluded(
    mut header: Header,
    cases: Vec<CaseComparison>,
    measured: &[Measured],
    assessment: &Assessment,
    cause: Option<Cause>,
    margin: f64,
) -> Comparison {
    let mut estimate = estimate(measured, assessment.worst(), margin);
    for case in &cases {
        match case.losses() {
            Ok(note) => header.notes.extend(note),
            Err(error) => header.fail(&error),
        }
    }
    if cases.iter().any(|case| case.estimate.verdict == Conclusion::Worse) {
        estimate.verdict = Conclusion::Worse;
    }
    if estimate.verdict == Conclusion::Worse {
        header.raise(Exit::Failed);
    } else if header.exit != Exit::Passed {
        estimate.verdict = Conclusion::Inconclusive;
    }
    let names = ["the baseline".to_owned(), Replies::Live.to_string()];
    Comparison {
        arms: [0, 1].map(|side| Arm::of(&names[side], cases.iter().map(|case| &case.arms[side]))),
        standing: Some(assessment.suite),
        more_trials: None,
        cause,
        header,
        estimate,
        margin,
        cases,
    }
}
