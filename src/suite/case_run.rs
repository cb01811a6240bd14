//! Carrying out the `Decision` for one case: its trials, a recording of them, or a regrade.

use std::sync::Arc;

use futures_util::future::join_all;

use super::decision::{Decision, recording_path};
use super::{CaseResult, Event, Scheduler, Verdict};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::project::Mode;
use crate::recording::Recording;
use crate::run::{Judgment, Replies};
use crate::trial::{Outcome, Trial, TrialResult};
use crate::util::stored::{UpToVersion2, read_json};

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
            Decision::Record(old) => self.record(&plan, old.clone()).await,
            _ => self.trials(&plan, decision, stop_early).await,
        };
        let result = result.unwrap_or_else(|error| unrun(&plan, Verdict::Error, &error));
        if !self.resources.interrupt.is_cancelled() {
            (self.listener)(Event::Case(&result));
        }
        result
    }

    async fn trials(
        &self,
        plan: &Arc<Plan>,
        decision: &Decision,
        stop_early: bool,
    ) -> Result<CaseResult> {
        let planned = decision.trials(plan);
        (self.listener)(Event::Planned(planned));
        let series = self.series(plan.clone(), decision, stop_early).await?;
        join_all((1..=planned).map(|number| self.trial(&series, number))).await;
        Ok(series.result(Some(planned)))
    }

    /// The old recording stays until every trial of a new one has been graded.
    async fn record(&self, plan: &Arc<Plan>, old: Option<Recording>) -> Result<CaseResult> {
        if let Some(old) = old {
            let replayed = self.trials(plan, &Decision::Replay(old.clone()), false).await?;
            if replayed.verdict != Verdict::Stale {
                return self.keep_judgments(plan, old, &replayed.trials).map(|()| replayed);
            }
        }
        let mut result = self.trials(plan, &Decision::Live, false).await?;
        let is_measured =
            |trial: &TrialResult| trial.outcome != Outcome::Error || trial.checks.is_some();
        let is_whole = result.trials.len() == Decision::Live.trials(plan)
            && result.trials.iter().all(is_measured);
        let (true, Some(endpoint)) = (is_whole, result.endpoint) else {
            let unrecorded = Error::unmeasured("not recorded, because a trial could not be run");
            result.reason =
                Some(unrecorded.remedy("--resume repeats only those trials").to_string());
            if result.verdict != Verdict::Fail {
                result.verdict = Verdict::Error;
            }
            return Ok(result);
        };
        let recorded_trials = result
            .trials
            .iter()
            .map(|trial| read_json(&trial.dir.join(TrialResult::RECORDED_FILE)));
        let recording = Recording {
            version: UpToVersion2::Second,
            case: result.id.clone(),
            agent: result.agent.clone(),
            model: result.model.clone(),
            endpoint,
            from_rust: result.file.is_none(),
            test: if result.file.is_none() { plan.case.test.clone() } else { None },
            trials: recorded_trials.collect::<Result<_>>()?,
            judgments: result.trials.iter().flat_map(TrialResult::judgments).cloned().collect(),
            checksum: String::new(),
        };
        self.save(plan, recording)?;
        Ok(CaseResult { recorded: true, ..result })
    }

    /// Adds what the judge has newly said to a recording, so that later replays have it.
    fn keep_judgments(
        &self,
        plan: &Plan,
        mut recording: Recording,
        trials: &[TrialResult],
    ) -> Result<()> {
        let mut new: Vec<Judgment> =
            trials.iter().flat_map(TrialResult::judgments).cloned().collect();
        new.retain(|judgment| !recording.judgments.contains(judgment));
        if new.is_empty() {
            return Ok(());
        }
        recording.judgments.extend(new);
        self.save(plan, recording)
    }

    fn save(&self, plan: &Plan, recording: Recording) -> Result<()> {
        let path = recording_path(&self.resources.project, plan);
        self.resources.project.confine(&path).and_then(|()| recording.write(&path))
    }

    async fn regrade(&self, plan: &Arc<Plan>, mut saved: Vec<TrialResult>) -> Result<CaseResult> {
        saved.sort_by_key(|trial| trial.trial);
        let Some(replies) = saved.first().map(|trial| trial.replies) else {
            return Err(Error::unmeasured("that run has no trial of this case")
                .remedy("run `skilljig test --resume`"));
        };
        let recording = Recording::read(&recording_path(&self.resources.project, plan))?;
        let recording = if replies == Replies::Script { None } else { recording };
        let recorded = recording.iter().flat_map(|recording| &recording.judgments);
        let judgments = Arc::new(Judgment::by_key(
            recorded.chain(saved.iter().flat_map(TrialResult::judgments)),
        ));
        (self.listener)(Event::Planned(saved.len()));
        let mut trials = Vec::new();
        for old in &saved {
            let _permit = self.agent_permits.acquire().await;
            let trial = Trial {
                resources: self.resources.clone(),
                plan: plan.clone(),
                judgments: judgments.clone(),
                may_ask_judge: true,
                number: old.trial,
                dir: self.folder.trial_dir(plan, replies, old.trial),
            };
            let Some(result) =
                self.resources.interrupt.run_until_cancelled(trial.regrade(old)).await
            else {
                break;
            };
            self.folder.append(plan, &result)?;
            (self.listener)(Event::Trial(plan, &result));
            trials.push(result);
        }
        // Trials that never ran still count as not graded.
        let meant = match (replies, &recording) {
            (Replies::Replay, Some(recording)) => recording.trials.len(),
            (Replies::Live, _) => Decision::Live.trials(plan),
            _ => plan.trials.unwrap_or(0),
        };
        let planned = saved.len().max(meant);
        let endpoint = match (replies, &recording) {
            (Replies::Replay, Some(recording)) => Some(recording.endpoint),
            _ => None,
        };
        if let Some(recording) = recording {
            self.keep_judgments(plan, recording, &trials)?;
        }
        Ok(CaseResult { endpoint, ..CaseResult::new(plan, replies, trials, planned, false) })
    }
}

fn unrun(plan: &Plan, verdict: Verdict, cause: &Error) -> CaseResult {
    let replies = match plan.mode {
        Mode::Live | Mode::Record => Replies::Live,
        Mode::Offline if plan.script.is_none() || verdict == Verdict::Stale => Replies::Replay,
        _ => Replies::Script,
    };
    let empty = CaseResult::new(plan, replies, Vec::new(), 1, false);
    CaseResult { verdict, reason: Some(cause.to_string()), ..empty }
}
