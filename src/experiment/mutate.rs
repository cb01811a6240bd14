//! Running the covering cases on the mutants, to see whether they notice.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use indexmap::IndexMap;

use super::arms::no_replay;
use super::challenge::{ChallengeResult, challenge};
use super::forecast::{screen_for, trials_of_case};
use super::mutant::{Mutant, Operator};
use super::mutation::{MutantOutcome, Mutation, Tried};
use super::target::{Target, passes};
use crate::case::Case;
use crate::error::Result;
use crate::pin::Lock;
use crate::plan::Plan;
use crate::project::{Mode, Project};
use crate::suite::{CaseResult, Decision, Forecast, Header, Scheduler, Selection, Series, Session};
use crate::util::stored::to_json;
use crate::util::text::short_hash;
use crate::verdict::Outcome;
use crate::verdict::Verdict;

/// A subject's mutants and its covering cases, before anything has run.
pub(crate) struct Mutator {
    target: Target,
    pub mutation: Mutation,
    pub forecast: Forecast,
}

/// One case, once it has passed unmutated. Mutants go by their place in the `Mutation`.
struct Defender {
    control: Arc<Series>,
    /// How many more trials than usual its baseline took. Those of `control` are numbered after them.
    added_trials: usize,
    reached: BTreeSet<usize>,
    /// Those that it must try alone.
    suspects: BTreeSet<usize>,
}

impl Mutator {
    pub fn new(
        project: &Project,
        cases: &[Case],
        name: &str,
        selection: &Selection,
    ) -> Result<Self> {
        let target = Target::find(project, cases, name, &selection.options)?;
        let mut mutation = Mutation::of(&target, selection)?;
        mutation.header.shard = selection.shard.as_ref().map(|shard| {
            let cases = target.work.iter().map(|(plan, decision)| decision.fingerprint(plan));
            let shard = shard.of((Vec::from_iter(cases), &mutation));
            shard.keep(&mut mutation.mutants, |_| 1);
            shard
        });
        let groups = by_operator(&mutation.mutants, 0..mutation.mutants.len());
        let sizes = Vec::from_iter(groups.iter().map(Vec::len));
        let mut work = target.work.clone();
        // `run` refuses to replay such mutants, so what trying them takes is a live run.
        if mutation.has_rewordings() && target.first_replayed().is_some() {
            mutation.header.notes.push(
                "a recording cannot test reworded text, so these figures are for `--mode live`"
                    .to_owned(),
            );
            for (plan, decision) in work.iter_mut().filter(|it| it.0.mode != Mode::Script) {
                *plan = Arc::new(Plan { mode: Mode::Live, ..Plan::clone(plan) });
                *decision = Decision::choose(project, plan, &Lock::default(), false)?;
            }
        }
        let forecast = Forecast::of(project, &work, |plan, decision| {
            trials_of_case(plan, decision, &sizes, mutation.screened)
        });
        mutation.forecast = forecast.total();
        Ok(Self { target, mutation, forecast })
    }

    /// `Err` if nothing could run. Each mutant goes to `on_tried` as soon as its fate is known.
    pub async fn run(self, session: Session, on_tried: impl Fn(&Tried)) -> Result<Mutation> {
        let mut mutation = self.mutation.clone();
        if mutation.has_rewordings()
            && let Some(plan) = self.target.first_replayed()
        {
            let remedy = "add `--mode live`, which calls the model, or `--operator break-script`";
            return Err(no_replay(plan).remedy(remedy));
        }
        if mutation.mutants.is_empty() {
            mutation.header.notes.push("this shard has no mutant, so nothing ran".to_owned());
            return Ok(mutation);
        }
        let work = &self.target.work;
        let scheduler = Scheduler::open(session.with_earlier_spending(), work).await?;
        scheduler.announce_spending(&self.forecast);
        let baseline =
            work.iter().map(|(plan, decision)| scheduler.case(plan.clone(), decision, false));
        mutation.baseline = join_all(baseline).await;
        mutation.mutants.clear();
        if mutation.baseline.iter().all(|case| case.verdict == Verdict::Pass) {
            let trials = Cell::new(0);
            let cases = mutation.baseline.iter().enumerate();
            let screening =
                cases.map(|(case, result)| self.defender(&scheduler, case, result, &trials));
            let defenders = join_all(screening).await.into_iter().collect::<Result<Vec<_>>>()?;
            mutation.screening_trials = trials.get();
            let tries = stream::iter(0..self.mutation.mutants.len())
                .map(|mutant| self.try_alone(&scheduler, &defenders, mutant));
            mutation.mutants = tries.buffered(scheduler.jobs).inspect(on_tried).collect().await;
        }
        let Header { shard, notes, .. } = mutation.header;
        mutation.header = Header { shard, ..scheduler.close(notes).await };
        mutation.conclude();
        Header::save(&mut mutation, |mutation| &mut mutation.header);
        Ok(mutation)
    }

    /// Screens the mutants that `case` reached in its `baseline`, and counts those `trials`.
    async fn defender(
        &self,
        scheduler: &Scheduler,
        case: usize,
        baseline: &CaseResult,
        trials: &Cell<usize>,
    ) -> Result<Defender> {
        let (plan, decision) = &self.target.work[case];
        let control = scheduler.series(plan.clone(), decision).await?;
        let added_trials = baseline.trials.len().saturating_sub(decision.trials(plan));
        let mutants = &self.mutation.mutants;
        let mut reached = BTreeSet::from_iter(0..mutants.len());
        if !self.mutation.screened {
            return Ok(Defender { control, added_trials, suspects: reached.clone(), reached });
        }
        reached.retain(|mutant| {
            let Tried { mutant, path, .. } = &mutants[*mutant];
            // A description is sent whether or not its skill is loaded.
            mutant.operator == Operator::MislabelDescription
                || self.target.was_reached(path, baseline)
        });
        let trial = async |group: &[usize], number| {
            if scheduler.has_stopped() {
                return None;
            }
            let texts = self.texts_of(group);
            let arm = format!("group-{}", &short_hash(to_json(&(group, &texts)))[..10]);
            let series = self.target.series(scheduler, case, arm, texts).await.ok()?;
            trials.set(trials.get() + 1);
            passes(scheduler, &series, number).await
        };
        let groups = by_operator(mutants, reached.iter().copied());
        let screen = screen_for(plan, decision);
        let suspects = join_all(groups.iter().map(|group| screen.suspects(group, &trial))).await;
        Ok(Defender {
            control,
            added_trials,
            reached,
            suspects: suspects.into_iter().flatten().collect(),
        })
    }

    async fn try_alone(
        &self,
        scheduler: &Scheduler,
        defenders: &[Defender],
        mutant: usize,
    ) -> Tried {
        let mut tried = self.mutation.mutants[mutant].clone();
        tried.outcome = Some(MutantOutcome::Survived);
        tried.unreached = defenders.iter().all(|it| !it.reached.contains(&mutant));
        for (case, defender) in
            defenders.iter().enumerate().filter(|(_, it)| it.suspects.contains(&mutant))
        {
            let (plan, decision) = &self.target.work[case];
            let arm = format!("mutant-{}", tried.number);
            let (finding, reason) =
                match self.target.series(scheduler, case, arm, self.texts_of(&[mutant])).await {
                    Ok(series) => {
                        let original = async |number| {
                            passes(scheduler, &defender.control, defender.added_trials + number)
                                .await
                        };
                        let mutated = async |number| passes(scheduler, &series, number).await;
                        let finding =
                            challenge(original, mutated, decision.trials(plan), tried.number).await;
                        let result = series.result(None);
                        let reason = explain(finding, &result);
                        tried.cases.push(result);
                        (finding, reason)
                    }
                    Err(error) => (ChallengeResult::Ungraded, error.to_string()),
                };
            let reason = Some(format!("{}: {reason}", plan.case.name()));
            match finding {
                ChallengeResult::Passes => {}
                ChallengeResult::Fails => {
                    return Tried {
                        outcome: Some(MutantOutcome::Caught),
                        reason,
                        ungraded: false,
                        ..tried
                    };
                }
                ChallengeResult::Flaky | ChallengeResult::Ungraded => {
                    tried.ungraded |= finding == ChallengeResult::Ungraded;
                    tried.outcome = Some(MutantOutcome::Inconclusive);
                    tried.reason = reason;
                }
            }
        }
        tried
    }

    /// The path and the new text of each file that `group` changes.
    fn texts_of(&self, group: &[usize]) -> Vec<(String, String)> {
        let mut by_file = BTreeMap::<(&str, &str), Vec<&Mutant>>::new();
        for tried in group.iter().map(|mutant| &self.mutation.mutants[*mutant]) {
            by_file.entry((&tried.path, &tried.mutant.file)).or_default().push(&tried.mutant);
        }
        let mut texts = Vec::new();
        for ((path, file), mutants) in by_file {
            texts.push((path.to_owned(), Mutant::apply_all(&mutants, &self.mutation.texts[file])));
        }
        texts
    }
}

/// Kinds are not mixed, since a removal would hide a weakening of the same text.
fn by_operator(mutants: &[Tried], chosen: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut groups = IndexMap::<Operator, Vec<usize>>::new();
    for mutant in chosen {
        groups.entry(mutants[mutant].mutant.operator).or_default().push(mutant);
    }
    groups.into_values().collect()
}

/// `result` has the mutant's trials.
fn explain(finding: ChallengeResult, result: &CaseResult) -> String {
    if finding == ChallengeResult::Flaky {
        let failed = result.graded - result.passed;
        return format!("it failed {failed} of {} trials, which may be chance", result.graded);
    }
    let telling = if finding == ChallengeResult::Fails { Outcome::Fail } else { Outcome::Error };
    let trial = result.trials.iter().find(|it| it.outcome == telling);
    trial
        .and_then(|it| it.reason.clone())
        .unwrap_or("not every trial could be run and graded".to_owned())
}
