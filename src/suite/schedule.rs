//! Running the trials of many cases side by side, and telling one listener about them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::supply::{Course, Supply, recording_path};
use super::verdict::{Rule, count};
use super::{CaseResult, Event, RunFolder, Verdict};
use crate::error::{Error, Result};
use crate::gateway::{Budget, Provider};
use crate::project::Project;
use crate::recording::Recording;
use crate::run::{Judgment, Replies};
use crate::stored::{Version1, read_json};
use crate::sync::{locked, on_own_runtime};
use crate::trial::{Lab, Outcome, Plan, Trial, TrialResult};

/// How often a trial is started when it keeps meeting passing faults.
const ATTEMPTS: usize = 3;

pub(super) struct Scheduler {
    pub lab: Lab,
    pub folder: RunFolder,
    pub slots: Semaphore,
    pub stop_early: bool,
    pub budget: Arc<Budget>,
    /// By agent.
    pub providers: Mutex<HashMap<String, Arc<Provider>>>,
    /// What keeps the run from going on.
    pub halted: OnceLock<Error>,
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
}

pub(super) fn provider_for(
    plan: &Plan,
    project: &Project,
    budget: &Arc<Budget>,
    known: &mut HashMap<String, Arc<Provider>>,
) -> Result<Option<Arc<Provider>>> {
    let profile = plan.agent.profile();
    let Some(protocol) = profile.protocol else {
        return budget.limit.map_or(Ok(None), |_| Err(profile.cannot("be held to --max-cost")));
    };
    if budget.limit.is_some() && budget.prices.cost(&plan.model, Default::default()).is_none() {
        return Err(crate::price::unknown(&plan.model)
            .map_message(|cause| format!("--max-cost cannot be enforced: {cause}")));
    }
    if !known.contains_key(&profile.name) {
        known.insert(
            profile.name.clone(),
            Arc::new(Provider::new(protocol.credential(&project.env)?, budget.clone())?),
        );
    }
    Ok(known.get(&profile.name).cloned())
}

impl Scheduler {
    pub async fn case(self: &Arc<Self>, plan: Arc<Plan>, course: Course) -> CaseResult {
        let unrun = |verdict, error: Error| {
            let replies = match plan.mode {
                crate::Mode::Live | crate::Mode::Record => Replies::Live,
                crate::Mode::Offline if plan.script.is_none() || verdict == Verdict::Stale => {
                    Replies::Replay
                }
                _ => Replies::Script,
            };
            CaseResult {
                verdict,
                reason: Some(error.to_string()),
                ..CaseResult::new(&plan, replies, Vec::new(), 1, false)
            }
        };
        let result = match course {
            Course::Blocked(verdict, error) => Ok(unrun(verdict, error)),
            Course::Script(steps) => {
                self.series(&plan, Supply::Script(steps), self.stop_early).await
            }
            Course::Replay(recording) => {
                self.series(&plan, Supply::Replay(recording), self.stop_early).await
            }
            Course::Regrade(saved) => self.regrade(&plan, saved).await,
            Course::Live => self.live(&plan, self.stop_early).await,
            Course::Record(old) => self.record(&plan, old).await,
        };
        let result = result.unwrap_or_else(|error| unrun(Verdict::Error, error));
        if !self.lab.interrupt.is_cancelled() {
            (self.listener)(Event::Case(&result));
        }
        result
    }

    async fn live(self: &Arc<Self>, plan: &Arc<Plan>, stop_early: bool) -> Result<CaseResult> {
        let provider =
            provider_for(plan, &self.lab.project, &self.budget, &mut locked(&self.providers))?;
        self.series(plan, Supply::Live(provider), stop_early).await
    }

    /// The old recording stays until every trial of a new one has been graded.
    async fn record(
        self: &Arc<Self>,
        plan: &Arc<Plan>,
        old: Option<Recording>,
    ) -> Result<CaseResult> {
        if let Some(old) = old {
            let replayed = self.series(plan, Supply::Replay(old.clone()), false).await?;
            if replayed.verdict != Verdict::Stale {
                return self.keep_judgments(plan, old, &replayed.trials).map(|()| replayed);
            }
        }
        let mut result = self.live(plan, false).await?;
        let is_measured =
            |trial: &TrialResult| trial.outcome != Outcome::Error || trial.checks.is_some();
        let is_whole = result.trials.len() == Supply::Live(None).trials(plan)
            && result.trials.iter().all(is_measured);
        let Some(endpoint) = result.endpoint.filter(|_| is_whole) else {
            result.reason = Some("not recorded, because a trial could not be run\nhelp: --resume repeats only those trials".to_owned());
            result.verdict =
                if result.verdict == Verdict::Fail { Verdict::Fail } else { Verdict::Error };
            return Ok(result);
        };
        let recording = Recording {
            version: Version1,
            case: result.id.clone(),
            agent: result.agent.clone(),
            model: result.model.clone(),
            endpoint,
            from_rust: result.file.is_none(),
            trials: result
                .trials
                .iter()
                .map(|trial| read_json(&trial.dir.join(TrialResult::TAPE)))
                .collect::<Result<_>>()?,
            judgments: result.trials.iter().flat_map(TrialResult::judgments).cloned().collect(),
            checksum: String::new(),
        };
        recording.write(&recording_path(&self.lab.project, plan))?;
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
        recording.write(&recording_path(&self.lab.project, plan))
    }

    async fn regrade(&self, plan: &Plan, mut saved: Vec<TrialResult>) -> Result<CaseResult> {
        saved.sort_by_key(|trial| trial.trial);
        let (replies, key) = (
            saved.first().map(|trial| trial.replies).unwrap_or_default(),
            plan.key(&self.lab.project),
        );
        let recording = Recording::read(&recording_path(&self.lab.project, plan))?
            .filter(|_| replies != Replies::Script);
        let judgments = by_key(
            recording
                .iter()
                .flat_map(|recording| &recording.judgments)
                .chain(saved.iter().flat_map(TrialResult::judgments)),
        );
        (self.listener)(Event::Planned(saved.len()));
        let mut trials = Vec::new();
        for old in &saved {
            let _slot = self.slots.acquire().await;
            let trial = Trial {
                lab: &self.lab,
                plan,
                judgments: &judgments,
                may_ask_judge: true,
                number: old.trial,
                dir: self.folder.trial_dir(plan, replies, old.trial),
            };
            let Some(result) = self.lab.interrupt.run_until_cancelled(trial.regrade(old)).await
            else {
                break;
            };
            self.folder.append(plan, &key, &result)?;
            (self.listener)(Event::Trial(plan.case.name(), &result));
            trials.push(result);
        }
        let endpoint = recording
            .as_ref()
            .map(|recording| recording.endpoint)
            .filter(|_| replies == Replies::Replay);
        recording.map(|recording| self.keep_judgments(plan, recording, &trials)).transpose()?;
        // Trials that never ran still count as not graded.
        let planned =
            saved.len().max(if replies == Replies::Replay { 0 } else { plan.trials.unwrap_or(0) });
        Ok(CaseResult { endpoint, ..CaseResult::new(plan, replies, trials, planned, false) })
    }

    async fn series(
        self: &Arc<Self>,
        plan: &Arc<Plan>,
        supply: Supply,
        stop_early: bool,
    ) -> Result<CaseResult> {
        let (planned, key) = (supply.trials(plan), plan.key(&self.lab.project));
        if supply.replies() == Replies::Live && self.folder.paid_for_another(plan, &key) {
            return Err(Error::input(
                "the case has changed since the run began, so its trials would be paid for again",
            )
            .remedy("run it without --resume"));
        }
        (self.listener)(Event::Planned(planned));
        let image = self.lab.interrupt.run_until_cancelled(self.lab.image(plan)).await;
        image.ok_or_else(|| Error::unmeasured("interrupted"))??;
        let judgments = by_key(if let Supply::Replay(recording) = &supply {
            recording.judgments.iter()
        } else {
            [].iter()
        });
        let series = Arc::new(Series {
            key,
            plan: plan.clone(),
            judgments,
            supply,
            planned,
            stop_early,
            done: Mutex::default(),
        });
        let trials = (1..=planned).map(|number| {
            let series = series.clone();
            async move {
                // Asked for here, so that trials start in their order.
                let _slot = self.slots.acquire().await;
                let scheduler = self.clone();
                on_own_runtime(async move { scheduler.trial(&series, number).await }).await
            }
        });
        join_all(trials).await;
        let mut trials = std::mem::take(&mut *locked(&series.done));
        trials.sort_by_key(|trial| trial.trial);
        Ok(CaseResult {
            endpoint: series.supply.endpoint(),
            ..CaseResult::new(plan, series.supply.replies(), trials, planned, stop_early)
        })
    }

    async fn trial(&self, series: &Series, number: usize) {
        let (plan, replies) = (&*series.plan, series.supply.replies());
        let mut result = self.folder.finished(&series.key, replies, number);
        if result.is_none() && !series.is_settled() {
            let trial = Trial {
                lab: &self.lab,
                plan,
                judgments: &series.judgments,
                may_ask_judge: matches!(plan.mode, crate::Mode::Live | crate::Mode::Record),
                number,
                dir: self.folder.trial_dir(plan, replies, number),
            };
            for _ in 0..ATTEMPTS {
                if result.as_ref().is_some_and(|result| !result.transient)
                    || !self.may_start(series)
                {
                    break;
                }
                result = trial.run(series.supply.source(plan, number)).await;
            }
            let refusal = if let Supply::Live(Some(provider)) = &series.supply {
                provider.stopped().cloned()
            } else {
                None
            };
            let unsaved = result
                .as_ref()
                .and_then(|result| self.folder.append(plan, &series.key, result).err());
            if let Some(error) = unsaved.or(refusal) {
                let _ = self.halted.set(error);
            }
        }
        if let Some(result) = result {
            (self.listener)(Event::Trial(plan.case.name(), &result));
            locked(&series.done).push(result);
        }
    }

    fn may_start(&self, series: &Series) -> bool {
        let is_refused = matches!(&series.supply, Supply::Live(Some(provider)) if provider.admits(&series.plan.model).is_err());
        !is_refused && !self.lab.interrupt.is_cancelled()
    }
}

/// The trials of one plan with one kind of replies.
struct Series {
    plan: Arc<Plan>,
    key: String,
    judgments: BTreeMap<String, Judgment>,
    supply: Supply,
    planned: usize,
    stop_early: bool,
    done: Mutex<Vec<TrialResult>>,
}

impl Series {
    fn is_settled(&self) -> bool {
        let done = locked(&self.done);
        let settled = Rule::of(&self.plan.case).settled(
            count(&done, Outcome::Pass),
            count(&done, Outcome::Fail),
            self.planned,
        );
        self.stop_early && settled.is_some()
    }
}

fn by_key<'a>(judgments: impl Iterator<Item = &'a Judgment>) -> BTreeMap<String, Judgment> {
    judgments.map(|judgment| (judgment.key.clone(), judgment.clone())).collect()
}
