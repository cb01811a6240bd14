//! Testing the tests: a case must fail when nothing is done, pass after its solution, and give
//! each of its examples the outcome that it is listed under.

mod examples;

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use indexmap::IndexSet;
use serde::Serialize;

use self::examples::Shown;
use super::{Exit, Session};
use crate::case::Case;
use crate::check::{Check, Finding, Truth};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Plan;
use crate::trial::{DryRun, Resources};
use crate::util::stored::Version1;

const DEFAULT_TRIALS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum State {
    Sound,
    /// Doing nothing passes, or an example that should fail does.
    Vacuous,
    /// The solution never passes, or an example that should pass fails.
    Unsolved,
    /// The solution passes only sometimes.
    Flaky,
    /// Nothing is known against it, but it was not shown to be solvable.
    Unchecked,
}

#[derive(Debug, Serialize)]
pub(crate) struct Validated {
    pub id: String,
    pub state: State,
    pub reason: String,
    pub warnings: Vec<String>,
    /// Whether it is unchecked because something broke.
    #[serde(skip)]
    is_broken: bool,
}

/// The document that `validate --json` prints.
#[derive(Debug, Serialize)]
pub(crate) struct Validation {
    version: Version1,
    pub exit: Exit,
    pub cases: Vec<Validated>,
}

impl Session {
    /// Each case goes to `on_case` as soon as it and those before it are done.
    pub async fn validate(
        mut self,
        cases: Vec<Case>,
        on_case: impl Fn(&Validated),
    ) -> Result<Validation> {
        // An example must never become the snapshot that it is checked against.
        self.selection.options.accept = false;
        let options = &self.selection.options;
        let plans = crate::plan::plan_all(&self.project, &cases, options)?;
        let trials = options.trials.map_or(DEFAULT_TRIALS, NonZeroUsize::get);
        let resources = self.resources(Arc::default());
        let validated = stream::iter(plans)
            .map(|plan| Validator::run(&resources, plan, trials))
            .buffered(options.jobs(&self.project.config))
            .take_until(resources.interrupt.cancelled())
            .inspect(on_case);
        let cases: Vec<Validated> = validated.collect().await;
        resources.tidy_up().await;
        let exits = cases.iter().map(|case| match case.state {
            State::Vacuous | State::Unsolved | State::Flaky => Exit::Failed,
            State::Unchecked if case.is_broken => Exit::Unmeasured,
            State::Sound | State::Unchecked => Exit::Passed,
        });
        let interrupted = resources.interrupt.is_cancelled().then_some(Exit::Interrupted);
        Ok(Validation { version: Version1, exit: Exit::first_of(exits.chain(interrupted)), cases })
    }
}

/// Takes one case through its dry runs, and gathers their warnings.
struct Validator<'a> {
    resources: &'a Arc<Resources>,
    plan: Arc<Plan>,
    warnings: IndexSet<String>,
}

impl<'a> Validator<'a> {
    async fn run(resources: &'a Arc<Resources>, plan: Plan, trials: usize) -> Validated {
        let doubts = plan.doubts().into_iter().map(|it| it.to_string());
        let warnings = plan.warnings().into_iter().chain(doubts).collect();
        let mut validator = Self { resources, plan: Arc::new(plan), warnings };
        let found = Box::pin(validator.state(trials)).await;
        let is_broken = found.is_err();
        let (state, reason) = found.unwrap_or_else(|error| (State::Unchecked, error.to_string()));
        let id = validator.plan.case.name().to_owned();
        Validated {
            id,
            state,
            reason,
            warnings: validator.warnings.into_iter().collect(),
            is_broken,
        }
    }

    async fn state(&mut self, trials: usize) -> Result<(State, String)> {
        let plan = self.plan.clone();
        let unsupported = &plan.case.import.unsupported;
        if !unsupported.is_empty() {
            return Ok((State::Unchecked, format!("it cannot be run: {}", unsupported.join("; "))));
        }
        examples::require_sound_lead_in(self.resources, &plan).await?;
        let idle = DryRun::idle(self.resources, &plan, &plan.case.all_checks()).await?.checks;
        let (state, reason) = self.state_without_agent(&idle, trials).await?;
        if !matches!(state, State::Sound | State::Unchecked) {
            return Ok((state, reason));
        }
        if plan.examples.is_empty() {
            return Ok(match examples::first_check_on_conduct(&plan) {
                Some(check) => {
                    let needs = "add `examples` with a script that passes and one that fails";
                    (
                        State::Unchecked,
                        format!("{reason}\nthe check `{check}` has not been tried; {needs}"),
                    )
                }
                None => (state, reason),
            });
        }
        let shown = Shown::by_examples(self.resources, &plan).await?;
        self.warnings.extend(shown.warnings.iter().cloned());
        Ok(shown.state(&plan, (state == State::Sound).then_some(reason), idle.result))
    }

    /// What doing nothing and the solution show. `idle` is what the checks find with nothing done.
    async fn state_without_agent(
        &mut self,
        idle: &Finding,
        trials: usize,
    ) -> Result<(State, String)> {
        let plan = self.plan.clone();
        let case = &plan.case;
        let unchecked = |reason: &str| Ok((State::Unchecked, reason.to_owned()));
        let all_checks = case.all_checks();
        match idle.result {
            Truth::Holds if case.grading.allow_idle => {
                return unchecked("doing nothing passes, which the case permits with `allow_idle`");
            }
            Truth::Holds => {
                let reason = "doing nothing passes; add a check that shows the task was done";
                return Ok((State::Vacuous, reason.to_owned()));
            }
            Truth::Unknown if unknown_on_files(&all_checks, idle).is_none() => {
                return unchecked("only a model can tell whether doing nothing fails");
            }
            Truth::Unknown if plan.task.is_some() => {
                self.warnings.insert(format!("when nothing is done, {}", idle.culprit()));
            }
            Truth::Unknown | Truth::Fails => {}
        }
        // A solution gives the state after the last turn.
        let mut final_checks =
            case.conversation().pop().map(|turn| turn.checks).unwrap_or_default();
        final_checks.extend(case.grading.checks.iter().cloned());
        let final_checks = without_graders_of_logs(&plan, &final_checks);
        if Check::leaves(&final_checks).all(Check::is_on_how_the_agent_worked) {
            return unchecked(
                "doing nothing fails; no check looks at files, so only an agent can show that the \
                 case can be passed",
            );
        }
        if case.grading.solution.is_none() {
            return unchecked(
                "doing nothing fails; add `examples` or a `solution` to show that the case can be passed",
            );
        }
        let (state, reason) = self.state_with_solution(&final_checks, trials).await?;
        if state == State::Sound && only_conduct_fails(&all_checks, idle) {
            return unchecked(
                "the checks on files already pass before anything is done, so the solution proves \
                 nothing; add a check that shows the task was done",
            );
        }
        Ok((state, reason))
    }

    async fn state_with_solution(
        &mut self,
        checks: &[Check],
        trials: usize,
    ) -> Result<(State, String)> {
        let mut failures = Vec::new();
        for _ in 0..trials {
            let found = match DryRun::solved(self.resources, &self.plan, checks).await {
                Ok(dry_run) => dry_run.checks,
                Err(error) if error.kind() == ErrorKind::Failed => {
                    failures.push(error.to_string());
                    continue;
                }
                Err(error) => return Err(error),
            };
            if found.result == Truth::Unknown && self.plan.task.is_some() {
                return Err(Error::unmeasured(format!(
                    "after the solution:\n{}",
                    found.render().trim_end()
                )));
            }
            failures.extend(match found.result {
                Truth::Holds => None,
                Truth::Unknown => unknown_on_files(checks, &found).map(Finding::render),
                Truth::Fails => {
                    found.children.iter().find(|it| it.result == Truth::Fails).map(Finding::render)
                }
            });
        }
        let passed = trials - failures.len();
        let tally = format!("doing nothing fails, and the solution passed {passed} of {trials}");
        Ok(match failures.first() {
            None => (State::Sound, tally),
            Some(failure) => {
                let state = if passed == 0 { State::Unsolved } else { State::Flaky };
                (state, format!("{tally}\n{}", failure.trim_end()))
            }
        })
    }
}

/// A solution has no answer and no logs for them to read.
fn without_graders_of_logs(plan: &Plan, checks: &[Check]) -> Vec<Check> {
    let mut keep = |check: &Check| match check.shell_command() {
        Some(command) if crate::advice::reliance::reads_logs(plan, command) => None,
        _ => Some(check.clone()),
    };
    checks.iter().filter_map(|check| check.pruned(&mut keep)).collect()
}

/// The first of `checks` that could not be evaluated, other than for the lack of an agent.
fn unknown_on_files<'a>(checks: &[Check], found: &'a Finding) -> Option<&'a Finding> {
    let mut leaves = Check::leaves(checks).zip(found.leaves());
    let unknown = leaves
        .find(|(check, leaf)| leaf.result == Truth::Unknown && !check.is_on_how_the_agent_worked());
    unknown.map(|(_, leaf)| leaf)
}

/// Whether `checks` ask for something in the files, and all of that is there when nothing is done.
fn only_conduct_fails(checks: &[Check], idle: &Finding) -> bool {
    let is_on_files = |check: &Check| {
        !check.walk().iter().all(|it| it.is_on_how_the_agent_worked() || !it.children().is_empty())
    };
    let on_files =
        Vec::from_iter(checks.iter().zip(&idle.children).filter(|(check, _)| is_on_files(check)));
    on_files.iter().any(|(check, _)| check.is_positive())
        && on_files.iter().all(|(_, found)| found.result == Truth::Holds)
}
