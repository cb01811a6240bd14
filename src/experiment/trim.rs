//! `trim` on real trials: what `search` asks for is run, and what it finds is written down.

use std::collections::HashMap;
use std::sync::Mutex;

use futures_util::future::{join, join_all};

use super::arms::no_replay;
use super::boundary::Tally;
use super::search::{
    ERRORS, FIRST_TRIALS, MOST_TRIALS_FOR_A_PART, Parts, Search, SearchedCase, Trials,
};
use super::sequential::DEFAULT_MARGIN;
use super::target::{Target, passes};
use super::texts::{Text, Texts};
use super::trimming::{TrimVerdict, Trimming};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::input::syntax::Share;
use crate::project::{Options, Project};
use crate::suite::{
    CaseResult, Forecast, Header, RunFolder, Scheduler, Series, Session, TrialRange,
};
use crate::util::stored::write_atomically;
use crate::util::sync::locked;
use crate::util::text::{counted, short_hash};
use crate::verdict::Outcome;

/// More ungraded trials than this, if they are also over a fifth of all, end the run.
const UNGRADED_TO_BEAR: usize = 10;

/// A subject's texts and its covering cases, before anything has run.
pub(crate) struct Trimmer {
    target: Target,
    texts: Texts,
    pub forecast: Forecast,
}

impl Trimmer {
    pub fn new(project: &Project, cases: &[Case], name: &str, options: &Options) -> Result<Self> {
        let target = Target::find(project, cases, name, options)?;
        let texts = Texts::of(&target)?;
        if let Some(plan) = target.first_replayed() {
            return Err(no_replay(plan));
        }
        let rounds = most_rounds(options, target.work.len());
        let longest_search = (texts.parents().len() + 1) * MOST_TRIALS_FOR_A_PART;
        let range = TrialRange {
            // The search and the confirmation together usually take about what is allowed for the latter.
            expected: FIRST_TRIALS + 2 * rounds,
            most: FIRST_TRIALS + ERRORS.len() * (longest_search + 2 * rounds),
        };
        let forecast = Forecast::of(project, &target.work, |_, _| range);
        Ok(Self { target, texts, forecast })
    }

    /// `Err` if nothing could run.
    pub async fn run(self, session: Session) -> Result<Trimming> {
        let Self { target, texts, forecast } = self;
        let selection = session.selection.clone();
        let scheduler = Scheduler::open(session.with_earlier_spending(), &target.work).await?;
        scheduler.announce_spending(&forecast);
        let mut lab = Lab {
            scheduler: &scheduler,
            target: &target,
            texts: &texts,
            cases: Vec::new(),
            log: Mutex::default(),
        };
        let baseline = join_all((0..target.work.len()).map(|case| lab.first_trials(case))).await;
        let baseline = baseline.into_iter().collect::<Result<Vec<_>>>()?;

        let margin = selection.margin.map_or(DEFAULT_MARGIN, Share::get);
        let mut trimming = Trimming::new(&target.subject.name, margin, texts.notes.clone());
        let mut searched = Vec::new();
        for (case, result) in baseline.iter().enumerate() {
            match searched_case(&target, &texts, result) {
                Ok(it) => {
                    searched.push(it);
                    lab.cases.push(case);
                }
                Err(cause) => {
                    trimming.header.notes.push(format!("{} was left out: {cause}", result.id))
                }
            }
        }
        // Without that case, the text that only it needs would seem dead.
        let refusal = baseline.iter().find(|it| it.passed == 0).map(|it| never_passed(&target, it));
        let refusal = refusal.or_else(|| searched.is_empty().then(|| never_sent(&target)));
        if refusal.is_none() {
            let most_rounds = most_rounds(&selection.options, searched.len());
            let search = Search { cases: searched, parents: texts.parents(), margin, most_rounds };
            let found = search.run(&lab).await;
            let ids = Vec::from_iter(lab.cases.iter().map(|case| &baseline[*case]));
            let (reached, unreached): (Vec<&Text>, Vec<_>) = texts
                .files
                .iter()
                .partition(|text| ids.iter().any(|it| target.was_reached(&text.path, it)));
            trimming.describe(&reached, &found, &ids);
            trimming.unreached = unreached.iter().map(|text| text.file.clone()).collect();
            trimming.diff = texts.patch(&found.removed);
        }

        let log = lab.log.into_inner().unwrap_or_default();
        trimming.trials = log.trials;
        trimming.baseline = baseline;
        trimming.header = scheduler.close(trimming.header.notes).await;
        trimming.header.notes.extend(log.note());
        let fault = refusal.or(log.fault);
        if let Some(error) = &fault
            && !scheduler.has_stopped()
        {
            trimming.header.fail(error);
        }
        if trimming.verdict == TrimVerdict::Nothing && (fault.is_some() || scheduler.has_stopped())
        {
            trimming.verdict = TrimVerdict::Inconclusive;
        }
        write_patch(&mut trimming);
        Header::save(&mut trimming, |trimming| &mut trimming.header);
        Ok(trimming)
    }
}

fn most_rounds(options: &Options, cases: usize) -> usize {
    options.trials.map_or(Search::usual_rounds(cases), usize::from)
}

/// `Err` says why the case can tell nothing.
fn searched_case(
    target: &Target,
    texts: &Texts,
    result: &CaseResult,
) -> Result<SearchedCase, &'static str> {
    let reached =
        Vec::from_iter(texts.files.iter().filter(|it| target.was_reached(&it.path, result)));
    if reached.is_empty() && result.passed > 0 {
        return Err("the text was not sent to the model in any of its trials");
    }
    let parts = reached.into_iter().flat_map(Text::parts).filter(|(_, part)| !part.is_protected);
    Ok(SearchedCase {
        parts: parts.map(|(number, _)| number).collect(),
        tally: Tally { passed: result.passed, failed: result.trials.len() - result.passed },
    })
}

fn never_sent(target: &Target) -> Error {
    Error::unmeasured(format!(
        "{} was not sent to the model in any trial, so it cannot be trimmed",
        target.subject.name
    ))
    .remedy("write a case in which the agent loads it")
}

fn never_passed(target: &Target, result: &CaseResult) -> Error {
    let reason =
        result.trials.iter().find_map(|trial| trial.reason.as_deref()).unwrap_or("it did not run");
    let cause = format!(
        "{} never passed with the original text of {}: {reason}",
        result.id, target.subject.name
    );
    let error = if result.graded == 0 { Error::unmeasured(cause) } else { Error::failed(cause) };
    error.remedy("fix the case, or give it `known_failure: REASON` to trim without it")
}

/// A resumed run may withdraw the patch that it wrote before.
fn write_patch(trimming: &mut Trimming) {
    let Some(path) = trimming.header.dir.as_ref().map(|dir| dir.join(RunFolder::PATCH)) else {
        return;
    };
    if trimming.diff.is_empty() || trimming.is_worse {
        let _ = std::fs::remove_file(path);
        return;
    }
    match write_atomically(&path, trimming.diff.as_bytes()) {
        Ok(()) => trimming.patch = Some(path),
        Err(error) => trimming.header.fail(&error),
    }
}

/// Runs the trials of one `trim`.
struct Lab<'a> {
    scheduler: &'a Scheduler,
    target: &'a Target,
    texts: &'a Texts,
    /// For each case of the search, its place in the target's work.
    cases: Vec<usize>,
    log: Mutex<TrialLog>,
}

#[derive(Default)]
struct TrialLog {
    /// The last trial's number, by case and arm. A resumed run so asks for the same trials again.
    numbers: HashMap<(usize, String), usize>,
    trials: usize,
    ungraded: Vec<String>,
    fault: Option<Error>,
}

impl TrialLog {
    fn next_number(&mut self, case: usize, arm: &str) -> usize {
        let number = self.numbers.entry((case, arm.to_owned())).or_default();
        *number += 1;
        *number
    }

    fn add(&mut self, series: &Series) {
        for trial in series.result(None).trials {
            self.trials += 1;
            if trial.outcome == Outcome::Error {
                let reason = trial.reason.unwrap_or_default();
                self.ungraded.push(format!("{}: {reason}", series.plan.case.name()));
            }
        }
        if self.ungraded.len() > UNGRADED_TO_BEAR && self.ungraded.len() * 5 > self.trials {
            let cause = format!(
                "too many trials could not be graded, such as a trial of {}",
                self.ungraded[0]
            );
            let remedy = "make that check able to fail, as `all: [file_exists: …, …]` does, or fix the cause and add --resume";
            self.fault.get_or_insert(Error::unmeasured(cause).remedy(remedy));
        }
    }

    fn note(&self) -> Option<String> {
        let first = self.ungraded.first()?;
        let trials = counted(self.ungraded.len(), "trial");
        Some(format!(
            "{trials} could not be graded, and counted against the shorter text. The first was a \
             trial of {first}"
        ))
    }
}

impl Lab<'_> {
    async fn first_trials(&self, case: usize) -> Result<CaseResult> {
        let (plan, decision) = &self.target.work[case];
        let series = self.scheduler.series(plan.clone(), decision).await?;
        join_all((1..=FIRST_TRIALS).map(|number| passes(self.scheduler, &series, number))).await;
        locked(&self.log).add(&series);
        Ok(series.result(None))
    }

    /// An arm is named after its text. A trial that could not be graded gives `if_ungraded`.
    async fn run(
        &self,
        case: usize,
        stage: &str,
        removed: &Parts,
        if_ungraded: bool,
    ) -> Option<bool> {
        if self.scheduler.has_stopped() || locked(&self.log).fault.is_some() {
            return None;
        }
        let texts = self.texts.without(removed);
        let arm = format!("{stage}-{}", &short_hash(crate::util::stored::to_json(&texts))[..10]);
        let number = locked(&self.log).next_number(case, &arm);
        let series = self.target.series(self.scheduler, self.cases[case], arm, texts).await;
        let series = series.map_err(|error| locked(&self.log).fault = Some(error)).ok()?;
        let has_passed = passes(self.scheduler, &series, number).await;
        if has_passed.is_none() && self.scheduler.has_stopped() {
            return None;
        }
        locked(&self.log).add(&series);
        Some(has_passed.unwrap_or(if_ungraded))
    }
}

impl Trials for Lab<'_> {
    async fn single(&self, case: usize, removed: &Parts) -> Option<bool> {
        self.run(case, "search", removed, false).await
    }

    async fn pair(&self, case: usize, removed: &Parts, attempt: usize) -> Option<[bool; 2]> {
        let stage = format!("confirm-{}", attempt + 1);
        let nothing = Parts::new();
        let pair =
            join(self.run(case, &stage, &nothing, true), self.run(case, &stage, removed, false));
        let (original, shorter) = pair.await;
        Some([original?, shorter?])
    }
}
