//! The results of running cases: the document that `test --json` prints.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::triggers::TriggerScore;
use super::verdict::{Rule, count};
use super::{Exit, Header, Verdict};
use crate::error::{Error, ErrorKind, Result};
use crate::fingerprint;
use crate::input::syntax::Share;
use crate::pin::{Evidence, PassedCase, PinReport, PinState, Subject, TestResults};
use crate::plan::Plan;
use crate::recording::Endpoint;
use crate::run::{Replies, Run, Usage};
use crate::suite::stats::Rate;
use crate::trial::{Outcome, TrialResult};

/// What a case's trials ran on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Basis {
    /// Changes with anything that a trial's result depends on.
    pub key: String,
    pub agent_version: String,
    /// A hash of each skill and instruction file.
    pub subjects: BTreeMap<String, String>,
    /// The checksum of the recording that was replayed.
    pub recording: Option<String>,
}

/// All trials of one case, for one agent and one model.
///
/// ```
/// # async fn example(jig: skilljig::Jig) -> skilljig::Result<()> {
/// let result = jig.trials(20).threshold(0.8).test().await?;
/// assert!(result.interval.is_some_and(|[low, _]| low > 0.6));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's id, or the Rust test's name.
    pub id: String,
    /// The agent that ran.
    pub agent: String,
    /// The model that it was told to use.
    pub model: String,
    /// The verdict.
    pub verdict: Verdict,
    /// Where the model's replies came from.
    pub replies: Replies,
    /// How many trials passed.
    pub passed: usize,
    /// How many passed or failed.
    pub graded: usize,
    /// The 95% Wilson interval of the pass rate. `None` if nothing was graded, or with stop-early.
    pub interval: Option<[f64; 2]>,
    /// For k from 1, the chance that at least one of k trials passes.
    pub pass_at_k: Vec<f64>,
    /// For k from 1, the chance that all of k trials pass.
    pub pass_all_k: Vec<f64>,
    /// Whether a judge's opinion is part of the verdict.
    pub judged: bool,
    /// Over all trials.
    pub usage: Usage,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) recorded: bool,
    pub(crate) description: Option<String>,
    pub(crate) basis: Basis,
    pub(crate) trigger: Option<crate::case::Trigger>,
    pub(crate) critical: bool,
    pub(crate) owner: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<usize>,
    /// What kept the trials from running, or their recording from being saved.
    pub(crate) reason: Option<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) trials: Vec<TrialResult>,
    /// What the case tests.
    #[serde(skip)]
    pub(crate) subjects: Vec<Subject>,
}

impl CaseResult {
    pub(super) fn new(
        plan: &Plan,
        replies: Replies,
        trials: Vec<TrialResult>,
        planned: usize,
        stops_early: bool,
    ) -> Self {
        let cut: std::collections::BTreeSet<String> = trials
            .iter()
            .flat_map(TrialResult::judgments)
            .flat_map(|judgment| judgment.cut.clone())
            .collect();
        let mut warnings = IndexSet::<String>::from_iter(plan.warnings());
        warnings.extend(trials.iter().flat_map(|trial| trial.warnings.clone()));
        warnings.extend(trials.iter().flat_map(restart_warnings));
        warnings.extend(
            cut.iter().map(|part| format!("{part} was too long, and the judge saw only its start")),
        );
        let hashed = |subject: &Subject| (subject.name.clone(), fingerprint::subject(subject));
        let passed = count(&trials, Outcome::Pass);
        let rate = Rate { passed, graded: passed + count(&trials, Outcome::Fail) };
        // Stopping on the results so far biases every estimate.
        let ks = 1..=if stops_early { 0 } else { rate.graded };
        Self {
            id: plan.case.name().to_owned(),
            agent: plan.agent_name().to_owned(),
            model: plan.model.clone(),
            verdict: Rule::of(&plan.case).verdict(&trials, planned),
            replies,
            passed,
            graded: rate.graded,
            interval: if stops_early { None } else { rate.interval() },
            pass_at_k: ks.clone().map(|k| rate.pass_at(k)).collect(),
            pass_all_k: ks.map(|k| rate.pass_all(k)).collect(),
            usage: trials.iter().map(|trial| trial.usage).sum(),
            judged: plan.case.all_checks().iter().any(crate::Check::is_judged),
            description: plan.case.description.clone(),
            trigger: plan.case.import.trigger.clone(),
            basis: Basis {
                key: plan.key.clone(),
                agent_version: plan.recipe.install.version(),
                subjects: plan.injected.subjects.iter().map(hashed).collect(),
                recording: None,
            },
            endpoint: None,
            recorded: replies == Replies::Replay,
            critical: plan.case.is_critical(),
            owner: plan.case.owner.clone(),
            file: plan.case.origin.file().map(str::to_owned),
            line: plan.case.line(),
            reason: None,
            warnings: warnings.into_iter().collect(),
            trials,
            subjects: plan.injected.tested.clone(),
        }
    }

    /// The run of each trial that was graded, in order.
    ///
    /// ```
    /// # async fn example(jig: skilljig::Jig) -> skilljig::Result<()> {
    /// let runs = jig.trials(5).test().await?.runs()?;
    /// assert!(runs.iter().all(|run| run.changes().len() == 1));
    /// # Ok(()) }
    /// ```
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.trials
            .iter()
            .filter(|trial| trial.outcome != Outcome::Error)
            .map(|trial| Run::open(&trial.dir))
            .collect()
    }

    pub(crate) fn restarts(&self) -> usize {
        self.trials.iter().map(|trial| trial.restarts.len()).sum()
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.trials.iter().map(|trial| trial.seconds).sum()
    }

    pub(crate) fn passed_case(&self) -> PassedCase {
        let passed = self.trials.iter().filter(|trial| trial.outcome == Outcome::Pass);
        let exercises = passed.map(|trial| trial.exercised.clone()).collect();
        PassedCase { subjects: self.subjects.clone(), evidence: self.evidence(), exercises }
    }

    fn evidence(&self) -> Evidence {
        Evidence {
            case: self.id.clone(),
            from_rust: self.file.is_none(),
            agent: self.agent.clone(),
            model: self.model.clone(),
            replies: self.replies,
            endpoint: self.endpoint,
            recorded: self.recorded,
            passed: self.passed,
            trials: self.graded,
        }
    }
}

fn restart_warnings(trial: &TrialResult) -> Vec<String> {
    let mut warnings = Vec::new();
    for restart in &trial.restarts {
        let cause = restart.reason.lines().next().unwrap_or_default();
        let mut lines = vec![format!("trial {} was restarted: {cause}", trial.trial)];
        lines.extend(restart.warnings.iter().cloned());
        lines.push(format!("skilljig show {}", restart.dir.display()));
        warnings.push(lines.join("\n  "));
    }
    warnings
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Results {
    #[serde(flatten)]
    pub header: Header,
    pub pins: Vec<PinReport>,
    pub cases: Vec<CaseResult>,
    pub triggers: Vec<TriggerScore>,
    pub gate: Gate,
}

/// When a run's verdicts fail it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub strict: bool,
    pub min_pass_rate: Option<Share>,
}

impl Gate {
    pub fn counts_as_failure(self, case: &CaseResult) -> bool {
        case.verdict == Verdict::Fail || (self.strict && case.verdict == Verdict::Unstable)
    }

    /// Why `cases` fail the run, if they do.
    pub fn failure(self, cases: &[CaseResult]) -> Option<String> {
        let failed = || cases.iter().filter(|case| self.counts_as_failure(case));
        let Some(floor) = self.min_pass_rate else {
            return failed().next().map(|_| {
                format!("{} failed", crate::util::text::counted(failed().count(), "case"))
            });
        };
        if let Some(case) = failed().find(|case| case.critical) {
            return Some(format!("the critical case {} failed", case.id));
        }
        let poor = cases
            .iter()
            .filter(|case| matches!(case.verdict, Verdict::Fail | Verdict::Unstable))
            .count();
        let is_reached = floor.is_reached_by(cases.len() - poor, cases.len());
        (!is_reached).then(|| {
            format!(
                "{poor} of {} cases failed or are unstable, which a pass rate of {} does not allow",
                cases.len(),
                floor.get()
            )
        })
    }
}

impl Results {
    pub fn for_pins(&self) -> TestResults {
        let mut results = TestResults::default();
        for case in &self.cases {
            let id = &case.id;
            let failure = match case.verdict {
                Verdict::Pass => {
                    results.passed.push(case.passed_case());
                    continue;
                }
                Verdict::Stale => {
                    Error::new(ErrorKind::Stale, format!("the recording of {id} is stale"))
                        .remedy("run `skilljig bless --mode record`")
                }
                Verdict::Error => Error::unmeasured(format!("{id} could not be measured")),
                verdict => Error::failed(format!("the verdict on {id} is {verdict}")),
            };
            results.failed.push((failure, case.subjects.clone()));
        }
        results
    }

    /// The results of `cases`, with the exit code that they call for.
    pub fn new(
        mut header: Header,
        pins: Vec<PinReport>,
        cases: Vec<CaseResult>,
        gate: Gate,
    ) -> Self {
        let has = |verdict| cases.iter().any(|case| case.verdict == verdict);
        let has_changed_pin = pins.iter().any(|pin| pin.state == PinState::Changed);
        if gate.failure(&cases).is_some() {
            header.raise(Exit::Failed);
        } else if has(Verdict::Error) {
            header.raise(Exit::Unmeasured);
        } else if has(Verdict::Stale) || has_changed_pin {
            header.raise(Exit::Stale);
        }
        Self { header, pins, triggers: super::triggers::scores(&cases), cases, gate }
    }
}
