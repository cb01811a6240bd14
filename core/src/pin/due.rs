//! Which pins `skilljig bless` takes when it is given no name.

use std::collections::HashSet;

use super::{Coverage, Evidence, Lock, PinReport, PinState, Subject};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::project::{Mode, Options, Project};
use crate::recording::{PaidTrials, Recording};
use crate::run::Replies;

/// The pins that are out of date, or that this run could give better evidence. `also` names
/// further ones.
pub(super) fn due(
    project: &Project,
    lock: &Lock,
    known: &[PinReport],
    also: HashSet<String>,
    cases: &[Case],
    options: &Options,
) -> Result<Vec<PinReport>> {
    if known.is_empty() {
        let message = "there is nothing to bless: no skills or instruction files were found, and no case \
            lists any";
        return Err(Error::input(message).remedy("start with `skilljig init`"));
    }
    if options.force || !options.agents.is_empty() || !options.models.is_empty() {
        return Ok(known.to_vec());
    }
    let mode = options.mode.unwrap_or_default();
    // The cases of other subjects may have the old text too, and only their replays can tell.
    if mode == Mode::Record && lock.has_deferrals() {
        return Ok(known.to_vec());
    }
    let mut improvable = with_improvable_evidence(project, lock, cases, options)?;
    improvable.extend(also);
    let is_due = |pin: &&PinReport| match pin.state {
        PinState::Ok | PinState::Untested | PinState::Deferred => improvable.contains(&pin.name),
        // Only a run of the Rust tests can tell whether they stay on their scripts.
        PinState::Scripted => {
            improvable.contains(&pin.name) || (pin.has_rust_tests && mode.asks_for_model())
        }
        _ => true,
    };
    let due = Vec::from_iter(known.iter().filter(is_due).cloned());
    // Only a replay can tell that a recording is stale, and it is free.
    let is_for_stale = mode == Mode::Record || options.defers;
    Ok(if due.is_empty() && is_for_stale { known.to_vec() } else { due })
}

/// The pins whose evidence lacks a case, has one that is gone, or is weaker than this run would give.
fn with_improvable_evidence(
    project: &Project,
    lock: &Lock,
    cases: &[Case],
    options: &Options,
) -> Result<HashSet<String>> {
    let mode = options.mode.unwrap_or_default();
    let mut covered = HashSet::new();
    let mut lacking = HashSet::new();
    let mut coverage = Coverage::new(project);
    let all_evidence = lock.pins.values().flat_map(|pin| &pin.evidence);
    let pinned_cases = HashSet::<&str>::from_iter(all_evidence.map(|it| it.case.as_str()));
    for case in cases {
        let is_recorded = Recording::is_any_of(project, case.name());
        let wanted = options
            .trials
            .or(case.sampling.trials)
            .or(project.config.trials)
            .map_or(0, usize::from);
        let suffices = |it: &Evidence| match it.replies {
            Replies::Script if case.sampling.mode == Some(Mode::Script) => true,
            Replies::Script => !mode.asks_for_model() && !is_recorded,
            _ => mode != Mode::Record || (it.recorded && it.trials + it.ungraded >= wanted),
        };
        let of_case = coverage.pinned_by(case).map_err(|mistake| case.locate(mistake))?;
        // A case that only brings a subject along is evidence if it used that, and else in another pin.
        let has_run = pinned_cases.contains(case.name());
        for Subject { name, .. } in &of_case.subjects {
            let mut evidence =
                lock.evidence(name).iter().filter(|it| it.case == case.name()).peekable();
            let is_due = if case.about.known_failure.is_some() {
                // It is to be recorded like any other, but the pin must no longer rest on it.
                evidence.next().is_some() || (mode == Mode::Record && !is_recorded)
            } else if evidence.peek().is_none() && !of_case.names(name) {
                !has_run
            } else {
                !evidence.any(suffices)
            };
            if is_due {
                lacking.insert(name.clone());
            }
            covered.insert(name.clone());
        }
    }
    let ids = HashSet::<_>::from_iter(cases.iter().map(Case::name));
    let is_outdated = |it: &Evidence| {
        let is_gone = !ids.contains(&*it.case) || it.has_lost_its_recording(project);
        // A replay shows for free which files an earlier release's evidence used.
        let lacks_files = it.used.is_none() && it.recorded && mode != Mode::Live;
        !it.from_rust && (is_gone || lacks_files || may_lack_trials(project, it))
    };
    covered.retain(|name| lacking.contains(name) || lock.evidence(name).iter().any(is_outdated));
    Ok(covered)
}

/// Whether its recording has other trials now, or a live run has since had a failure that it lacks.
fn may_lack_trials(project: &Project, evidence: &Evidence) -> bool {
    let Some(Ok(Some(recording))) = evidence.recording(project).map(|it| Recording::read(&it))
    else {
        return false;
    };
    let paid = PaidTrials::of(project, &evidence.case, &evidence.agent, &evidence.model);
    let latest = paid.groups(None).flatten().next();
    let unrecorded = latest.map(|latest| recording.lacks_of(&latest).trials).unwrap_or_default();
    evidence.is_behind(&recording) || unrecorded.iter().any(|trial| !trial.passed)
}
