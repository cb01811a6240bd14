//! `before` and `always_before`: rules on the order of what the agent did.
//!
//! `events` finds each time that a side of a rule happened, `time` says which of two came first,
//! and `evidence` words the result.

mod events;
mod evidence;
mod time;

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use self::events::{Event, Events};
use super::evaluate::Evaluated;
use super::finding::title;
use super::{Check, Finding, Kind, Truth, Vocabulary, user};
use crate::input::source::Mistake;
use crate::run::Run;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// What must come first: `ran`, `tool_used`, `asked`, `skill_used`, `changed`, or `any` of them.
    pub first: Box<Check>,
    /// What must come afterwards. It takes the same checks as `first`.
    pub then: Box<Check>,
}

/// When `then` happened for the first time, `first` had happened. It fails if `then` never
/// happened.
///
/// Each is a [`ran`](crate::ran), [`tool_used`](crate::tool_used), [`asked`](crate::asked),
/// [`skill_used`](crate::skill_used) or [`changed`](crate::changed) check, or [`any`](crate::any)
/// of those. With `changed`, give the rule to `Jig::check`, since files are followed during the run.
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let tests_first = before(ran("pytest").exit_nonzero(), changed("src"));
/// ```
pub fn before(first: impl Into<Check>, then: impl Into<Check>) -> Check {
    Kind::Before(Order { first: Box::new(first.into()), then: Box::new(then.into()) }).into()
}

/// Each time that `then` happened, `first` had happened since the time before. It fails if `then`
/// never happened. A `first` with an exit code must be the latest such run. See [`before`] for
/// what the two can be.
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let tests_each_commit = always_before(ran("pytest").exit(0), ran("git").args(["commit"]));
/// ```
pub fn always_before(first: impl Into<Check>, then: impl Into<Check>) -> Check {
    Kind::AlwaysBefore(Order { first: Box::new(first.into()), then: Box::new(then.into()) }).into()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Frequency {
    Once,
    EachTime,
}

/// Whether one `then` kept the rule.
struct Ruling<'a> {
    then: &'a Event<'a>,
    /// The `then` since which it needed a `first`.
    previous: Option<&'a Event<'a>>,
    result: Truth,
    /// The `first` that it had, or may have had.
    first: Option<&'a Event<'a>>,
}

impl Order {
    pub fn sides(&self) -> [&Check; 2] {
        [&self.first, &self.then]
    }

    /// The checks on both sides, with each `any` taken apart.
    pub fn parts(&self) -> Vec<&Check> {
        self.sides().into_iter().flat_map(alternatives).collect()
    }

    pub(super) fn validate(&self, check: &Check, known: &Vocabulary) -> Result<(), Mistake> {
        for inner in self.sides().into_iter().flat_map(Check::walk) {
            inner.validate(known)?;
        }
        for part in self.parts() {
            let is_event = match &part.what {
                Kind::ToolUsed(used) => used.min.is_none() && used.max.is_none(),
                // The tracer does not follow git's own files.
                Kind::Changed(glob) => !glob.split('/').any(|part| part == ".git"),
                Kind::Ran(_) | Kind::Asked(_) | Kind::SkillUsed(_) => true,
                _ => false,
            };
            check.require(
                is_event,
                &format!("`{}` cannot be used as `first` or `then`", part.what),
                "use `ran`, `asked`, `skill_used`, `changed`, `tool_used` without a count, or `any` of them",
            )?;
        }
        Ok(())
    }

    pub(super) fn finding(&self, run: &Run, frequency: Frequency, wanted: Truth) -> Evaluated {
        if let Some(unclear) = unclear_message(run, &self.then, Truth::Fails)? {
            return Ok(unclear);
        }
        let firsts = Events::of_first(run, &self.first)?;
        let thens = Events::of_then(run, &self.then, &firsts)?;
        let finding = self.finding_among(run, &firsts.certain(), &thens.certain(), frequency)?;

        // What may not have happened must make no difference, on either side.
        for (firsts_now, thens_now, doubt) in [
            (&firsts, &thens.certain(), firsts.doubt()),
            (&firsts.certain(), &thens, thens.doubt()),
            (&firsts, &thens, thens.doubt().filter(|_| firsts.doubt().is_some())),
        ] {
            if let Some(doubt) = doubt
                && self.finding_among(run, firsts_now, thens_now, frequency)?.result
                    != finding.result
            {
                return Ok(Finding::new(Truth::Unknown, doubt));
            }
        }
        if finding.result == Truth::Fails
            && !thens.fitting.is_empty()
            && let Some(unclear) = unclear_message(run, &self.first, wanted)?
        {
            return Ok(unclear);
        }
        Ok(finding)
    }

    fn finding_among(
        &self,
        run: &Run,
        firsts: &Events,
        thens: &Events,
        frequency: Frequency,
    ) -> Evaluated {
        if thens.fitting.iter().all(|then| then.is_of_lead_in(run)) {
            return Ok(evidence::never_tried(run, &self.then));
        }
        let mut rulings = Vec::new();
        let mut previous = None;
        for then in &thens.fitting {
            let ruling = match frequency {
                Frequency::Once => had_any_first(firsts, then),
                Frequency::EachTime => had_own_first(run, firsts, previous, then),
            };
            // A `then` of the lead-in's uses up its `first`, and is not graded.
            rulings.extend((!then.is_of_lead_in(run)).then_some(ruling));
            previous = Some(then);
        }
        // In `before`, the later ones matter only where it is not known which was the earliest.
        if frequency == Frequency::Once {
            rulings = Vec::from_iter(rulings.into_iter().min_by_key(|ruling| ruling.result));
        }
        Ok(evidence::finding(&self.first, firsts, &rulings))
    }
}

/// `side`, or the checks below its `any`.
fn alternatives(side: &Check) -> Vec<&Check> {
    match &side.what {
        Kind::Any(checks) => checks.iter().flat_map(alternatives).collect(),
        _ => vec![side],
    }
}

fn unclear_message(run: &Run, side: &Check, wanted: Truth) -> Result<Option<Finding>, Mistake> {
    for part in alternatives(side) {
        if let Kind::Asked(pattern) = &part.what
            && let Some(unclear) = user::unclear_message(run, pattern, wanted)?
        {
            return Ok(Some(unclear));
        }
    }
    Ok(None)
}

fn had_any_first<'a>(firsts: &'a Events, then: &'a Event) -> Ruling<'a> {
    let results = firsts.fitting.iter().map(|first| (first.time.is_before(&then.time), first));
    Ruling::by_best(results, None, then)
}

fn had_own_first<'a>(
    run: &Run,
    firsts: &'a Events,
    previous: Option<&'a Event>,
    then: &'a Event,
) -> Ruling<'a> {
    let results = firsts.fitting.iter().rev().map(|first| {
        // One event can be a `then`, and the `first` of the next.
        let is_used_up = previous.map_or(Truth::Fails, |it| first.time.is_before(&it.time));
        match first.time.is_before(&then.time).min(!is_used_up) {
            Truth::Fails => (Truth::Fails, first),
            in_time => (in_time.min(!is_superseded(run, firsts, first, then)), first),
        }
    });
    Ruling::by_best(results, previous, then)
}

/// Whether `first`, a run with the wanted exit code, was no longer the latest such run at `then`:
/// a later one had ended in another way, or had not ended yet.
fn is_superseded(run: &Run, firsts: &Events, first: &Event, then: &Event) -> Truth {
    let Some(first_start) = &first.start else { return Truth::Fails };
    let mut result = Truth::Fails;
    for other in firsts.fitting.iter().chain(&firsts.ended_otherwise) {
        let Some(other_start) = &other.start else { continue };
        // `make release` may run both the tests and `then`, and tests may run their own runner.
        if then.is_part_of(other, run) || other.is_part_of(first, run) {
            continue;
        }
        let has_ended = other.time.is_before(&then.time);
        let is_later = first_start.is_before(other_start).min(other_start.is_before(&then.time));
        let is_in_the_way = match other.has_wanted_exit {
            true => is_later.min(!has_ended),
            // Of two runs that ended with nothing in between, either may have been the last.
            false => is_later.max(has_ended.min(!other.time.is_before(&first.time))),
        };
        result = result.max(is_in_the_way);
    }
    result
}

impl<'a> Ruling<'a> {
    /// `results` say of each `first` whether it serves `then`.
    fn by_best(
        results: impl Iterator<Item = (Truth, &'a Event<'a>)>,
        previous: Option<&'a Event<'a>>,
        then: &'a Event<'a>,
    ) -> Self {
        let mut ruling = Self { then, previous, result: Truth::Fails, first: None };
        for (result, first) in results {
            if result > ruling.result {
                (ruling.result, ruling.first) = (result, Some(first));
            }
            if result == Truth::Holds {
                break;
            }
        }
        ruling
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [first, then] = self.sides().map(|side| {
            let parts = alternatives(side).into_iter().map(|part| part.what.to_string());
            title(&side.kind, &side.name, Vec::from_iter(parts).join(" or "))
        });
        write!(f, "{first}, then {then}")
    }
}

#[cfg(test)]
mod tests;
