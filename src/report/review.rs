//! A review, and a recording, as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::agent::Agent;
use crate::agent::traffic::MAIN;
use crate::recording::{RecordedTrial, Recording};
use crate::review::{Behaviour, MovedCheck, Review, Reviewed, Tally, calls_in};
use crate::util::text::{clip, counted, excerpt, indent, printable, unified_diff};

/// Of one kind, for one case. `--json` has them all.
const MAX_LINES: usize = 12;
const MAX_DIFF: usize = 4_000;

pub(crate) fn render(review: &Review) -> String {
    let mut out = moved_checks(review);
    for diff in review.diffs.values() {
        let _ = writeln!(out, "{}", clip(diff, MAX_DIFF));
    }
    let changed = Vec::from_iter(review.cases.iter().filter(|case| case.changed));
    for case in &changed {
        let _ = writeln!(out, "{}", changes_of(case));
    }
    let _ = writeln!(
        out,
        "since {}, behaviour changed in {} of {}",
        review.revision,
        changed.len(),
        counted(review.cases.len(), "recording")
    );
    out += &notes_on_grades(review);
    if changed.is_empty() && !review.diffs.is_empty() {
        out += "note: a review only compares recordings; run `skilljig test` to check that they are \
            still up to date\n";
    }
    printable(&out)
}

/// What a reviewer should read first.
fn moved_checks(review: &Review) -> String {
    if review.moved_checks.is_empty() {
        let has_grades = |side: &Option<Behaviour>| side.as_ref().is_some_and(|it| it.regraded);
        let graded =
            review.cases.iter().filter(|it| has_grades(&it.before) && has_grades(&it.after));
        return match graded.count() {
            0 => String::new(),
            count => format!(
                "No check's pass rate changed in the {} that changed.\n\n",
                counted(count, "recording")
            ),
        };
    }
    let mut out =
        "Checks whose pass counts changed (both sides were graded with the current checks):\n"
            .to_owned();
    for moved @ MovedCheck { id, agent, check, before, after } in &review.moved_checks {
        let sign = if moved.gain() > 0.0 { '+' } else { '-' };
        let _ = writeln!(out, "{sign} {before} → {after}  {id} [{agent}]: {}", excerpt(check));
    }
    out + "\n"
}

/// A line for each reason why recordings could not be graded again.
fn notes_on_grades(review: &Review) -> String {
    let mut ids_by_reason = BTreeMap::<&str, BTreeSet<&str>>::new();
    for case in &review.cases {
        for reason in
            case.before.iter().chain(&case.after).filter_map(|it| it.not_regraded.as_ref())
        {
            ids_by_reason.entry(reason).or_default().insert(&case.id);
        }
    }
    let mut out = String::new();
    for (reason, ids) in ids_by_reason {
        let ids = clip(&Vec::from_iter(ids).join(", "), 400);
        let reason = indent(&clip(reason, 400), 2);
        let _ = writeln!(out, "note: the current checks could not grade {ids}: {}", reason.trim());
    }
    out
}

/// "2/3", with what that leaves out.
fn passes(behaviour: &Behaviour) -> String {
    let mut out = format!("{}/{}", behaviour.passed, behaviour.trials - behaviour.ungraded);
    if behaviour.ungraded > 0 {
        let _ = write!(out, ", {} more not graded", behaviour.ungraded);
    }
    if !behaviour.regraded {
        out += " as graded when recorded";
    }
    out + &behaviour.discarded.suffix()
}

fn changes_of(case: &Reviewed) -> String {
    let title = format!("{} [{}]", case.id, case.agent);
    match (&case.before, &case.after) {
        (Some(before), Some(after)) => {
            format!("CHANGED  {title}\n{}", indent(&differences(before, after), 2))
        }
        (None, Some(after)) => {
            format!("NEW  {title}  passed: {}; {}\n", passes(after), spent(after))
        }
        (before, None) => {
            format!("GONE  {title}  {}\n", before.as_ref().map_or("", |it| &it.model))
        }
    }
}

fn differences(before: &Behaviour, after: &Behaviour) -> String {
    let mut out = String::new();
    if before.model != after.model {
        let _ = writeln!(out, "model: {} → {}", before.model, after.model);
    }
    let _ = writeln!(out, "passed: {} → {}", passes(before), passes(after));
    for ((kind, old), (_, new)) in before.tallies().into_iter().zip(after.tallies()) {
        let mut lines = Vec::new();
        for item in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let [then, now] = [old, new].map(|tally: &Tally| tally.get(item).copied().unwrap_or(0));
            if !before.is_same_share(then, after, now) {
                let sign = if then * after.trials < now * before.trials { '+' } else { '-' };
                let shares = format!("{then}/{} → {now}/{}", before.trials, after.trials);
                lines.push(format!("{sign} {kind}: {}  ({shares})\n", excerpt(item)));
            }
        }
        out.extend(lines.iter().take(MAX_LINES).cloned());
        if lines.len() > MAX_LINES {
            let _ = writeln!(out, "  and {} more", lines.len() - MAX_LINES);
        }
    }
    let in_both =
        before.written.iter().filter_map(|(path, old)| Some((path, old, after.written.get(path)?)));
    for (path, old, new) in in_both.filter(|(_, old, new)| old != new).take(MAX_LINES) {
        let [old, new] =
            [old, new].map(|texts| String::from_iter(texts.iter().map(|it| indent(it, 0))));
        let diff = unified_diff((path, &old), (path, &new));
        let _ = write!(out, "what was written:\n{}", indent(&clip(&diff, MAX_DIFF), 2));
    }
    let _ = writeln!(out, "per trial: {} → {}", spent(before), spent(after));
    out
}

/// On average, in one trial.
fn spent(behaviour: &Behaviour) -> String {
    let cost = behaviour.usage.cost.map(|cost| format!(", ${:.4}", cost / behaviour.trials as f64));
    format!("{} tokens{}", behaviour.tokens_per_trial(), cost.unwrap_or_default())
}

/// What the model said and asked for in trial `number`. A recording has no results of tools.
pub(crate) fn recorded_trial(
    recording: &Recording,
    (number, trial): (usize, &RecordedTrial),
    agent: &dyn Agent,
    is_full: bool,
) -> String {
    let Recording { case, model, trials, .. } = recording;
    let outcome = if trial.passed { "passed" } else { "failed" };
    let mut out = format!(
        "the recording of {case} [{} {model}], trial {number} of {}, which {outcome}{}\n",
        recording.agent,
        trials.len(),
        recording.count_discarded().suffix()
    );
    for recorded in &trial.replies {
        let speaker = if recorded.lane == MAIN { "agent" } else { &recorded.lane };
        for words in recorded.reply.blocks.iter().filter_map(|block| block.words()) {
            let _ = write!(out, "{speaker}:\n{}", indent(&words, 2));
        }
        for call in calls_in(agent, &recorded.reply) {
            let input = if is_full { format!("{:#}", call.input) } else { excerpt(&call.target()) };
            let ending = trial.endings.get(&call.id).map(|ending| format!("  [{ending}]"));
            let _ = writeln!(
                out,
                "{speaker} calls {}: {input}{}",
                call.label(),
                ending.unwrap_or_default()
            );
        }
    }
    printable(&out)
}
