//! A review, and a recording, as text.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::agent::Agent;
use crate::agent::traffic::MAIN;
use crate::recording::{RecordedTrial, Recording};
use crate::review::{Behaviour, Review, Reviewed, Tally, calls_in};
use crate::util::text::{clip, counted, excerpt, indent, printable, unified_diff};

/// Of one kind, for one case. `--json` has them all.
const MAX_LINES: usize = 12;
const MAX_DIFF: usize = 4_000;

pub(crate) fn render(review: &Review) -> String {
    let mut out = String::new();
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
    if changed.is_empty() && !review.diffs.is_empty() {
        out +=
            "note: a review sees only recordings; `skilljig test` says whether they still hold\n";
    }
    printable(&out)
}

fn changes_of(case: &Reviewed) -> String {
    let title = format!("{} [{}]", case.id, case.agent);
    match (&case.before, &case.after) {
        (Some(before), Some(after)) => {
            format!("CHANGED  {title}\n{}", indent(&differences(before, after), 2))
        }
        (None, Some(after)) => {
            let Behaviour { passed, trials, discarded, .. } = after;
            format!(
                "NEW  {title}  {passed}/{trials} passed{}; {}\n",
                discarded.suffix(),
                spent(after)
            )
        }
        _ => format!("GONE  {title}\n"),
    }
}

fn differences(before: &Behaviour, after: &Behaviour) -> String {
    let mut out = String::new();
    if before.model != after.model {
        let _ = writeln!(out, "model: {} → {}", before.model, after.model);
    }
    let _ = writeln!(
        out,
        "passed: {}/{}{} → {}/{}{}",
        before.passed,
        before.trials,
        before.discarded.suffix(),
        after.passed,
        after.trials,
        after.discarded.suffix()
    );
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
    let _ = writeln!(out, "a trial: {} → {}", spent(before), spent(after));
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
