//! Carrying out the `Decision` for one case: its trials, and the recording of them.

use std::sync::Arc;

use futures_util::future::join_all;

use super::decision::{Decision, recording_path, written_in};
use super::earlier_trials::remove_folders;
use super::sample::{Sample, can_keep_trials};
use super::series::Role;
use super::{CaseResult, Event, Scheduler, Series};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::project::Mode;
use crate::recording::Recording;
use crate::run::Replies;
use crate::util::text::counted;
use crate::verdict::Verdict;
use crate::verdict::{Outcome, TrialResult};
use crate::verdict::{Rule, count, tally};

impl Scheduler {
    pub async fn case(&self, plan: Arc<Plan>, decision: &Decision, stop_early: bool) -> CaseResult {
        tracing::debug!(
            case = plan.case.name(),
            agent = plan.agent_name(),
            model = plan.model,
            decision = <&str>::from(decision),
            "case starts"
        );
        let result = match decision {
            Decision::Blocked(verdict, error) => Ok(unrun(&plan, *verdict, error)),
            Decision::Regrade(saved) => self.regrade(&plan, saved.clone()).await,
            Decision::Live => self.live(&plan, stop_early).await,
            Decision::AddTo(sample) => self.add_to(&plan, sample).await,
            Decision::Replay(recording) => self.replay(&plan, recording).await,
            Decision::Script(_) | Decision::RustTest(..) => {
                let series = self.fixed_trials(&plan, decision, stop_early).await;
                series.map(|series| series.result(Some(decision.trials(&plan))))
            }
        };
        let mut result = result.unwrap_or_else(|error| unrun(&plan, Verdict::Error, &error));
        if let Some(cli) = self.resources.clis.seen(&plan) {
            result.basis.agent_version.clone_from(&cli.version);
            result.cli = Some(cli);
        }
        if !self.resources.interrupt.is_cancelled() {
            (self.listener)(Event::Case(&result));
        }
        result
    }

    async fn fixed_trials(
        &self,
        plan: &Arc<Plan>,
        decision: &Decision,
        stop_early: bool,
    ) -> Result<Arc<Series>> {
        let role = Role::Verdict { stop_early, sample: None };
        let series = self.series_as(role, plan.clone(), decision).await?;
        self.run_trials(&series, 0, decision.trials(plan)).await;
        Ok(series)
    }

    /// Runs the `count` trials that come after number `last`.
    async fn run_trials(&self, series: &Series, last: usize, count: usize) {
        (self.listener)(Event::Planned(count));
        join_all((last + 1..=last + count).map(|number| self.trial(series, number))).await;
    }

    async fn replay(&self, plan: &Arc<Plan>, recording: &Recording) -> Result<CaseResult> {
        // One trial of a replay can be stale or a regression, however many others pass.
        let series = self.fixed_trials(plan, &Decision::Replay(recording.clone()), false).await?;
        let mut result = series.result(Some(Rule::of(plan).planned_in(recording)));
        if result.trials.len() == recording.trials.len() {
            ask_for_missing_trials(plan, &mut result);
        }
        Ok(result)
    }

    async fn live(&self, plan: &Arc<Plan>, stop_early: bool) -> Result<CaseResult> {
        let rule = Rule::of(plan);
        let project = &self.resources.project;
        let sample = can_keep_trials(plan).then(|| Box::new(Sample::empty(project, plan)));
        let role = Role::Verdict { stop_early, sample };
        let series = self.series_as(role, plan.clone(), &Decision::Live).await?;
        let trials = self.ask_until_decided(&series, &[], rule.first_trials()).await;
        Ok(series.result(Some(trials.len() + rule.more_trials(&trials))))
    }

    /// Runs `first` live trials after the `earlier` ones, and then more for as long as the case's
    /// rule asks for them. It gives all of them, the earlier ones too.
    async fn ask_until_decided(
        &self,
        series: &Series,
        earlier: &[TrialResult],
        first: usize,
    ) -> Vec<TrialResult> {
        let rule = Rule::of(&series.plan);
        let mut trials = earlier.to_vec();
        let mut more = first;
        while more > 0 {
            let tally = tally(&trials);
            if tally.failed > 0 && rule.is_sequential() {
                (self.listener)(Event::Progress(&format!(
                    "{}: {} of {} passed, which is not enough for a verdict; running {more} more",
                    series.plan.case.name(),
                    tally.passed,
                    counted(trials.len(), "trial")
                )));
            }
            let expected = trials.len() + more;
            self.run_trials(series, trials.len(), more).await;
            trials = [earlier, &series.trials()].concat();
            let may_go_on = trials.len() == expected && !self.has_stopped();
            more = if may_go_on { rule.more_trials(&trials) } else { 0 };
        }
        trials
    }

    /// Buys the trials that `sample` lacks, and records the whole once the case is decided. Until
    /// then the old recording stays.
    async fn add_to(&self, plan: &Arc<Plan>, sample: &Sample) -> Result<CaseResult> {
        let rule = Rule::of(plan);
        let mut sample = sample.clone();
        self.report_replays(plan, &mut sample).await?;
        let mut trials = sample.replays.clone();
        let mut recordable = sample.replays.clone();
        let mut recording = sample.recording.clone();

        if let first @ 1.. = sample.trials_to_buy(plan) {
            let role = Role::Verdict { stop_early: false, sample: Some(Box::new(sample.clone())) };
            // All trials of one recording are replayed in the same image.
            let plan =
                crate::legacy::recording::plan_for(plan, &recording).map_or(plan.clone(), Arc::new);
            let series = self.series_as(role, plan, &Decision::Live).await?;
            trials = self.ask_until_decided(&series, &sample.replays, first).await;
            let mut bought = recording.emptied();
            bought.endpoint = series.endpoint().unwrap_or(bought.endpoint);
            for result in series.trials() {
                if let Some(trial) = result.recorded()? {
                    bought.trials.push(Arc::new(trial));
                    recordable.push(result);
                }
            }
            recording.merge(&bought);
        }

        let has_asked = trials.len() > sample.replays.len() || sample.replays.is_empty();
        let replies = if has_asked { Replies::Live } else { Replies::Replay };
        let planned = trials.len() + rule.more_trials(&trials);
        let mut result = CaseResult {
            endpoint: Some(recording.endpoint),
            discarded: recording.count_discarded(),
            recorded: false,
            ..CaseResult::new(plan, replies, trials, planned, false)
        };
        if plan.mode == Mode::Live {
            return Ok(result);
        }
        result.trials.iter_mut().for_each(|trial| trial.transcript = None);
        let confirmed = if rule.more_trials(&recordable) == 0 {
            self.confirm(plan, &mut recording, &recordable).await
        } else if plan.mode == Mode::Offline {
            ask_for_missing_trials(plan, &mut result);
            return Ok(result);
        } else {
            let cause = "not recorded yet, because a trial could not be run";
            let is_lasting = |it: &TrialResult| it.outcome == Outcome::Error && !it.transient;
            let remedy = if result.trials.iter().all(is_lasting) {
                "fix the cause first, or you will pay for more trials that end the same way; \
                 `skilljig lint` checks the configuration for free"
            } else {
                "run the same command again, which runs only the missing trials"
            };
            Err(Error::unmeasured(cause).remedy(remedy))
        };
        if let Err(error) = confirmed {
            result.reason = Some(error.to_string());
            if result.verdict != Verdict::Fail {
                result.verdict = Verdict::Error;
            }
            return Ok(result);
        }
        recording.cut_short = recordable.len() < rule.first_trials();
        result.sample = Some(recording.hash_of_trials());
        self.record(plan, &sample, recording, &recordable)?;
        result.recorded = true;
        Ok(result)
    }

    /// Makes the replays of `sample` part of the run. They did not ask the judge, so they run once
    /// more if it has a new question to answer.
    async fn report_replays(&self, plan: &Arc<Plan>, sample: &mut Sample) -> Result<()> {
        if sample.lacks_judgments(plan) {
            remove_folders(&sample.replays);
            let decision = Decision::Replay(sample.recording.clone());
            let replays = self.fixed_trials(plan, &decision, false).await?.trials();
            sample.keep_judgments(&replays)?;
            if replays.len() < sample.replays.len() {
                return Err(Error::unmeasured(
                    "the run stopped before the judge had seen every trial",
                ));
            }
            sample.replays = replays;
            return Ok(());
        }
        (self.listener)(Event::Planned(sample.replays.len()));
        for replay in &sample.replays {
            self.folder.append(plan, replay)?;
            (self.listener)(Event::Trial(plan, replay));
        }
        Ok(())
    }

    /// Writes `recording`, whose results are `trials`, unless the project has it already.
    fn record(
        &self,
        plan: &Plan,
        sample: &Sample,
        mut recording: Recording,
        trials: &[TrialResult],
    ) -> Result<()> {
        let is_continued = |old: &&Recording| recording.trials.iter().any(|it| old.knows(&it.id));
        let continued = sample.committed.as_ref().filter(is_continued);
        recording.judgments = continued.map(|old| old.judgments.clone()).unwrap_or_default();
        recording.add_judgments(trials.iter().flat_map(TrialResult::judgments));
        let is_same = |old: &Recording| {
            old.trials.len() == recording.trials.len() && old.lacks_of(&recording).is_empty()
        };
        if continued.is_some_and(is_same) {
            return Ok(());
        }
        sample.keep_both(&recording)?;
        self.save(plan, recording)
    }

    pub(super) fn save(&self, plan: &Plan, recording: Recording) -> Result<()> {
        let path = recording_path(&self.resources.project, plan);
        self.resources.project.confine(&path).and_then(|()| recording.write(&path))
    }
}

/// Makes `result` stale if all its stored trials were graded, and they are too few for a verdict.
fn ask_for_missing_trials(plan: &Plan, result: &mut CaseResult) {
    if result.verdict != Verdict::Error || count(&result.trials, Outcome::Error) > 0 {
        return;
    }
    let cause = format!(
        "a verdict needs more than the {} recorded so far",
        counted(result.graded, "trial")
    );
    let command = written_in(plan).command_to_run(plan.case.name(), Mode::Record);
    let remedy = format!("run `{command}`, which runs only the missing trials");
    result.reason = Some(Error::unmeasured(cause).remedy(remedy).to_string());
    result.verdict = Verdict::Stale;
}

fn unrun(plan: &Plan, verdict: Verdict, cause: &Error) -> CaseResult {
    let lacks_recording = plan.script.is_none() || verdict == Verdict::Stale;
    let replies = if plan.mode.asks_for_model() {
        Replies::Live
    } else if plan.mode == Mode::Offline && lacks_recording {
        Replies::Replay
    } else {
        Replies::Script
    };
    let empty = CaseResult::new(plan, replies, Vec::new(), 1, false);
    CaseResult { verdict, reason: Some(cause.to_string()), ..empty }
}
