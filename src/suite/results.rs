//! The results of running cases: the document that `test --json` prints.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::Header;
use super::triggers::TriggerScore;
use crate::case::WrittenIn;
use crate::error::Result;
use crate::fingerprint;
use crate::pin::{Evidence, PinReport, PinState, Subject, TestResults};
use crate::plan::Plan;
use crate::recording::{Discarded, Endpoint};
use crate::run::{Replies, Run, Usage};
use crate::suite::stats::Rate;
use crate::util::stored::is_default;
use crate::util::text::shell_quote;
use crate::verdict::{
    CaseSummary, Gate, GateFailure, Grounds, Outcome, Rule, TrialResult, Verdict, count,
};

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
    /// Whether `--latest` chose the CLI and the tree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest: bool,
}

/// All trials of one case, for one agent and one model.
///
/// ```
/// # #[tokio::main] async fn main() -> skilljig::Result<()> {
/// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
/// let result = jig.prompt("Set the port to 9000.").trials(3).threshold(0.6).test().await?;
/// assert!(result.interval.is_some_and(|[low, _]| low > 0.4));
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
    /// The mean score of the graded trials, where the case gives partial credit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub score: Option<f64>,
    /// Whether a judge's opinion is part of the verdict.
    pub judged: bool,
    /// Over all trials.
    pub usage: Usage,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) recorded: bool,
    /// Which trials its recording has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sample: Option<String>,
    /// Why it has its verdict, where the count of its trials does not tell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) grounds: Option<Grounds>,
    /// Earlier trials on the same inputs that no longer count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) discarded: Discarded,
    pub(crate) description: Option<String>,
    pub(crate) basis: Basis,
    /// What its sandboxes had, if that is a published version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cli: Option<crate::project::InstalledCli>,
    pub(crate) trigger: Option<crate::case::Trigger>,
    pub(crate) critical: bool,
    /// The case's reason for which a `fail` does not fail the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) known_failure: Option<String>,
    /// Whether its Rust test passed although the case did not, as a test that expects an `Err` does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tolerated_by_test: bool,
    /// Why its checks are meant to fail, so that a pass shows a fault.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) expected_failure: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pins_counterexample: bool,
    pub(crate) owner: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<usize>,
    /// The name of the Rust test that ran it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) test: Option<String>,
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
        let mut warnings = IndexSet::<String>::from_iter(plan.warnings());
        warnings.extend(trials.iter().flat_map(|trial| trial.warnings.clone()));
        warnings.extend(trials.iter().flat_map(restart_warnings));
        let hashed = |subject: &Subject| (subject.name.clone(), fingerprint::subject(subject));
        let rule = Rule::of(plan);
        let verdict = rule.verdict(&trials, planned);
        let mut result = Self {
            id: plan.case.name().to_owned(),
            agent: plan.agent_name().to_owned(),
            model: plan.model.clone(),
            verdict,
            // An experiment's trials are not meant to decide the case.
            grounds: rule.grounds(&trials, verdict).filter(|_| plan.arm.is_none()),
            sample: None,
            discarded: Discarded::default(),
            replies,
            passed: 0,
            graded: 0,
            interval: None,
            pass_at_k: Vec::new(),
            pass_all_k: Vec::new(),
            score: None,
            usage: Usage::default(),
            judged: plan.case.all_checks().iter().any(crate::Check::is_judged),
            description: plan.case.about.description.clone(),
            trigger: plan.case.import.trigger.clone(),
            basis: Basis {
                key: plan.key.clone(),
                agent_version: plan.recipe.install.version(),
                subjects: plan.injected.subjects.iter().map(hashed).collect(),
                recording: None,
                latest: plan.is_latest,
            },
            cli: None,
            endpoint: None,
            recorded: replies == Replies::Replay,
            critical: plan.case.is_critical(),
            known_failure: plan.case.about.known_failure.as_ref().map(|reason| reason.text.clone()),
            tolerated_by_test: false,
            expected_failure: plan.case.rust.expected_failure.clone(),
            pins_counterexample: plan.case.rust.pins_counterexample,
            owner: plan.case.about.owner.clone(),
            file: plan.case.origin.file().map(str::to_owned),
            line: plan.case.line(),
            test: plan.case.rust.test.as_ref().map(|test| test.name.clone()),
            reason: None,
            warnings: warnings.into_iter().collect(),
            trials,
            subjects: plan.injected.covered.subjects.clone(),
        };
        result.count_trials(stops_early);
        result
    }

    /// Sets the figures that follow from `trials`.
    pub(super) fn count_trials(&mut self, stops_early: bool) {
        self.passed = count(&self.trials, Outcome::Pass);
        self.graded = self.passed + count(&self.trials, Outcome::Fail);
        self.usage = self.trials.iter().map(|trial| trial.usage).sum();
        let scores = Vec::from_iter(self.trials.iter().filter_map(|trial| trial.score));
        self.score = (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64);
        // Stopping on the results so far biases every estimate.
        if !stops_early {
            let rate = Rate { passed: self.passed, graded: self.graded };
            self.interval = rate.interval();
            self.pass_at_k = (1..=rate.graded).map(|k| rate.pass_at(k)).collect();
            self.pass_all_k = (1..=rate.graded).map(|k| rate.pass_all(k)).collect();
        }
    }

    /// The same case before any trial.
    pub(crate) fn without_trials(&self) -> Self {
        let (trials, warnings) = Default::default();
        let mut empty = Self { trials, warnings, grounds: None, reason: None, ..self.clone() };
        empty.count_trials(true);
        empty
    }

    /// Sets the figures for trials of which it holds only some, as a baseline does.
    pub(crate) fn set_counts(&mut self, passed: usize, graded: usize) {
        (self.passed, self.graded) = (passed, graded);
        self.verdict = if passed == graded { Verdict::Pass } else { Verdict::Unstable };
        self.interval = Rate { passed, graded }.interval();
        (self.pass_at_k, self.pass_all_k) = Default::default();
    }

    /// Gives a case with the verdict `Ran` the `outcome` of its test, and returns the trial that took it.
    pub(crate) fn settle_if_ran(&mut self, outcome: Outcome) -> Option<&mut TrialResult> {
        if self.verdict != Verdict::Ran {
            return None;
        }
        // Of a replay with several trials, the test has seen only the first.
        let first = self.trials.iter().position(|trial| trial.outcome == Outcome::Ran)?;
        self.trials[first].outcome = outcome;
        self.verdict = match outcome {
            Outcome::Pass => Verdict::Pass,
            Outcome::Fail => Verdict::Fail,
            Outcome::Error => Verdict::Error,
            Outcome::Ran => Verdict::Ran,
        };
        self.count_trials(false);
        self.trials.get_mut(first)
    }

    /// The run of each trial that was graded, in order.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> skilljig::Result<()> {
    /// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
    /// let runs = jig.prompt("Set the port to 9000.").trials(2).test().await?.runs()?;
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

    pub(crate) fn summary(&self) -> CaseSummary<'_> {
        CaseSummary {
            id: &self.id,
            written_in: match self.file {
                Some(_) => WrittenIn::CaseFile,
                None => WrittenIn::RustTest(self.test.as_deref()),
            },
            verdict: self.verdict,
            grounds: self.grounds,
            reason: self.reason.as_deref(),
            trials: &self.trials,
            is_critical: self.critical,
            is_known_failure: self.known_failure.is_some(),
            is_expected_failure: self.expected_failure.is_some(),
            pins_counterexample: self.pins_counterexample,
            is_tolerated_by_test: self.tolerated_by_test,
        }
    }

    /// This case as the lock would have it.
    fn evidence(&self) -> Evidence {
        Evidence {
            case: self.id.clone(),
            from_rust: self.file.is_none(),
            agent: self.agent.clone(),
            model: self.model.clone(),
            replies: self.replies,
            endpoint: self.endpoint,
            recorded: self.recorded,
            sample: self.sample.clone(),
            counterexample: self.pins_counterexample && self.expected_failure.is_some(),
            passed: self.passed,
            trials: self.graded,
            ungraded: self.trials.len() - self.graded,
            discarded: self.discarded,
            used: None,
            outdated: false,
        }
    }

    /// The trials whose replies came from `replies`. A run that adds live trials to earlier ones also
    /// has replays of those.
    pub(crate) fn own_trials(&self) -> impl Iterator<Item = &TrialResult> + Clone {
        self.trials.iter().filter(|trial| trial.replies == self.replies)
    }

    pub(crate) fn restarts(&self) -> usize {
        self.trials.iter().map(|trial| trial.restarts.len()).sum()
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.trials.iter().map(|trial| trial.seconds).sum()
    }
}

fn restart_warnings(trial: &TrialResult) -> Vec<String> {
    let mut warnings = Vec::new();
    for restart in &trial.restarts {
        let cause = restart.reason.lines().next().unwrap_or_default();
        let mut lines = vec![format!("trial {} was restarted: {cause}", trial.trial)];
        lines.extend(restart.warnings.iter().cloned());
        lines.push(format!("skilljig show {}", shell_quote(&restart.dir.to_string_lossy())));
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

impl Results {
    /// The results of `cases`, with the exit code that they call for.
    pub fn new(
        mut header: Header,
        pins: Vec<PinReport>,
        cases: Vec<CaseResult>,
        gate: Gate,
    ) -> Self {
        let has_changed_pin = pins.iter().any(|pin| pin.state == PinState::Changed);
        header.raise(gate.exit(&summaries(&cases), has_changed_pin));
        Self { header, pins, triggers: super::triggers::scores(&cases), cases, gate }
    }

    pub fn gate_failure(&self) -> Option<GateFailure> {
        self.gate.failure(&summaries(&self.cases))
    }

    /// Its cases, with those first that most need a look.
    pub fn failures_first(&self) -> Vec<&CaseResult> {
        let mut cases = Vec::from_iter(&self.cases);
        cases.sort_by_key(|case| case.summary().rank_in_reports());
        cases
    }

    pub fn for_pins(&self) -> TestResults {
        let mut results = TestResults::default();
        for case in &self.cases {
            case.summary().add_to(&mut results, case.subjects.clone(), case.evidence());
            if let Some(cli) = case.cli.as_ref().filter(|_| case.verdict == Verdict::Pass) {
                results.clis.insert(case.agent.clone(), cli.clone());
            }
        }
        results
    }
}

fn summaries(cases: &[CaseResult]) -> Vec<CaseSummary<'_>> {
    cases.iter().map(CaseResult::summary).collect()
}

#[cfg(test)]
impl CaseResult {
    /// A live result of a case file, with a trial for each sign: `+` passed, `-` failed, `?` broke.
    pub(crate) fn example(id: &str, verdict: Verdict, signs: &str) -> Self {
        let mut case: Self = serde_json::from_value(serde_json::json!({
            "id": id, "agent": "claude", "model": "m", "verdict": verdict, "replies": "live",
            "passed": 0, "graded": 0, "pass_at_k": [], "pass_all_k": [], "judged": false,
            "usage": Usage::default(), "recorded": false, "basis": Basis::default(),
            "critical": false, "file": format!("evals/{id}.yaml"), "warnings": [], "trials": [],
        }))
        .unwrap();
        for (trial, sign) in (1..).zip(signs.chars()) {
            let (outcome, reason) = match sign {
                '+' => (Outcome::Pass, None),
                '-' => (Outcome::Fail, Some("failed: changed made".to_owned())),
                _ => (Outcome::Error, Some("the API answered 500".to_owned())),
            };
            let replies = Replies::Live;
            case.trials.push(TrialResult { trial, outcome, reason, replies, ..Default::default() });
        }
        case.count_trials(false);
        case
    }
}
