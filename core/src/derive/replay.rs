//! What a replay's differences from its recording do to its result.
//!
//! A replay can differ in its `model/inputs`, in what `model/freshness` finds that the model would be
//! told, and in the effects of the same replies.

use super::logs::Logs;
use super::model::freshness::{Difference, Impact, documents_sent_otherwise};
use super::model::inputs;
use super::model::timeline::Timeline;
use super::model::transcript::programs_of_sandbox;
use super::{hook_faults, programs};
use crate::advice::complaints;
use crate::legacy::{self, changes::KnownChanges};
use crate::observation::Conversation;
use crate::recording::{Drift, RecordedTrial, Told, Transcript, UnseenEdit};
use crate::run::{Ending, Run};
use crate::util::text::command_on;
use crate::verdict::{Outcome, TrialResult};

/// A message names this many of the results that differ. Later ones often follow from the first.
const MAX_DIFFERENCES: usize = 4;

/// How the agent's changes to the workspace compare with those of the recorded trial, apart from
/// what varies by chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkLikeness {
    /// A model made them just now, or no change of the user's can have reached them.
    Same,
    /// Their diff is the same, but that only names a document or an image.
    SameDiff,
    Unknown,
}

/// How a replay compares with its recording.
struct Comparison {
    drift: Option<Drift>,
    /// Whether a `revision` would have prevented the drift.
    needs_revision: bool,
    unseen_edits: Vec<UnseenEdit>,
}

/// One replay, beside the trial that it repeats.
pub(super) struct Replayed<'a> {
    pub run: &'a Run,
    pub logs: &'a Logs<'a>,
    pub conversation: &'a Conversation,
    pub recorded: &'a RecordedTrial,
    /// How many of the recorded replies were never asked for.
    pub unused: usize,
    pub known_changes: &'a KnownChanges,
}

impl Replayed<'_> {
    pub fn amend(&self, result: TrialResult) -> TrialResult {
        let mut result = self.with_drift(result);
        if let Some(recorded) = self.other_version() {
            let now = self.logs.agent_version();
            result.warnings.push(format!("recorded on {recorded}, and replayed on {now}"));
        }
        result
    }

    /// The version of the CLI in the recording, if it is not the one that ran now.
    fn other_version(&self) -> Option<&str> {
        let recorded = &self.recorded.told.as_ref()?.agent_version;
        (*recorded != self.logs.agent_version()).then_some(recorded)
    }

    fn with_drift(&self, result: TrialResult) -> TrialResult {
        let Self { run, recorded, .. } = *self;
        let Comparison { drift, needs_revision, unseen_edits } = self.drift();
        let result = TrialResult { unseen_edits, ..result };
        let missing = &self.conversation.missing_programs;
        let was_exhausted = run.record.ending == Ending::broken(RecordedTrial::EXHAUSTED);
        match (&drift, result.outcome) {
            (None | Some(Drift::Effects(_)), _) if !missing.is_empty() => {
                not_graded(lacking_programs(missing), result)
            }
            (None, Outcome::Pass) if recorded.fell_short.is_some() => TrialResult {
                outcome: Outcome::Fail,
                reason: recorded.fell_short.clone(),
                ..result
            },
            (None, _) => result,
            // A replay that broke for another cause would differ in any case.
            (Some(_), _) if run.record.ending.is_broken() && !was_exhausted => result,
            (Some(_), Outcome::Error)
                if let Some(fault) = hook_faults::first(self.logs.plan, run) =>
            {
                TrialResult { reason: Some(fault), ..result }
            }
            (Some(Drift::Effects(effects)), _) if self.has_nothing_changed() => {
                not_graded(unexplained(effects), result)
            }
            (Some(Drift::Effects(_)), Outcome::Fail) => {
                TrialResult { regressed: recorded.passed, drift, ..result }
            }
            (Some(stale), _) => {
                let mut reason =
                    format!("the recording is stale: {}", stale.differences().join("; "));
                if !missing.is_empty() {
                    reason += &format!("\nnote: {}", lacking_programs(missing));
                }
                if let Some(module) = self.missing_module() {
                    reason += &format!(
                        "\nnote: if this sandbox does not have the module {module}, add it to the \
                         scaffold before you record again"
                    );
                }
                let show = command_on("show", self.logs.plan.case.name(), "");
                reason += &format!(
                    "\nnote: `{show}` prints the full output of each tool call; add `--sent` to see the \
                     requests to the model"
                );
                TrialResult { needs_revision, drift, ..not_graded(reason, result) }
            }
        }
    }

    fn drift(&self) -> Comparison {
        let Self { run, logs, recorded, .. } = *self;
        let plan = logs.plan;
        let mut effects = recorded.other_effects(run, &programs::exits(plan, run), self.unused);
        let went_otherwise = !effects.is_empty();
        let mut inputs = inputs::of(plan, run, logs);
        let mut unseen_edits = Vec::new();
        let mut differences = match &recorded.told {
            Some(told) => self.differences(told),
            None => {
                legacy::inputs::add_as_then(&mut inputs, recorded, run, logs);
                let accepted = &self.conversation.accepted_edits;
                unseen_edits = legacy::inputs::undo_edits(&mut inputs, recorded, plan, accepted);
                self.differences_without_digests()
            }
        };
        for deferred in differences.extract_if(.., |it| !it.unseen_edits.is_empty()) {
            for edit in deferred.unseen_edits {
                if !unseen_edits.contains(&edit) {
                    unseen_edits.push(edit);
                }
            }
        }
        let mut changes = recorded.other_inputs(&inputs, went_otherwise);
        let is_of_project = differences.iter().all(|it| it.is_of_project)
            && (changes.is_empty()
                || legacy::inputs::are_of_project(plan, &recorded.inputs, &inputs));

        // Once a call has ended differently, the model would not have given the later replies.
        let other_endings =
            Vec::from_iter(recorded.other_endings(run).iter().map(|it| it.0.number));
        let first_other_ending = other_endings.first().copied();
        for difference in differences.into_iter().take(MAX_DIFFERENCES) {
            let is_later =
                difference.call.zip(first_other_ending).is_some_and(|(it, first)| it >= first);
            let is_effect = went_otherwise && (difference.follows_from_effects || is_later);
            let Difference { cause, consequence, call, .. } = difference;
            match call {
                Some(call) if other_endings.contains(&call) => {
                    effects.push(format!("{cause}, which call {call} used"))
                }
                _ if is_effect => effects.push(format!("{cause}, and {consequence}")),
                _ => changes.push(format!("{cause}, and {consequence}")),
            }
        }
        if plan.grades_stale_replays {
            changes.clear();
        }
        let may_take_revision = plan.case.has_own_scaffold()
            && plan.case.sandbox.revision.is_none()
            && !plan.case.sandbox.has_default_revision;
        let needs_revision = !changes.is_empty() && may_take_revision && is_of_project;
        let drift = match (changes.is_empty(), effects.is_empty()) {
            (false, _) => Some(Drift::Inputs(changes)),
            (true, false) => Some(Drift::Effects(effects)),
            (true, true) => None,
        };
        Comparison { drift, needs_revision, unseen_edits }
    }

    fn missing_module(&self) -> Option<String> {
        let mut calls = self.recorded.other_endings(self.run).into_iter();
        calls.find_map(|(call, _)| complaints::module_not_found(&call.output))
    }

    fn timeline(&self) -> Timeline<'_> {
        Timeline::new(self.logs, self.run, self.conversation)
    }

    fn differences(&self, told: &Told) -> Vec<Difference> {
        let mut differences = Vec::new();
        if !self.logs.plan.gives_the_same_as(told) {
            let timeline = self.timeline();
            differences = Impact::of(&timeline, told).differences(&timeline.transcript());
        }
        if differences.is_empty() && self.other_version().is_some() {
            differences = documents_sent_otherwise(&self.timeline(), told);
        }
        differences
    }

    fn differences_without_digests(&self) -> Vec<Difference> {
        if self.known_changes.is_empty() {
            return Vec::new();
        }
        self.known_changes.differences(
            &self.timeline(),
            self.recorded,
            &self.conversation.accepted_edits,
        )
    }

    fn has_nothing_changed(&self) -> bool {
        let told = self.recorded.told.as_ref();
        told.is_some_and(|told| self.logs.plan.gives_the_same_as(told))
            && self.other_version().is_none()
    }

    pub fn likeness_of_work(&self, is_at_end: bool) -> WorkLikeness {
        let Some(told) = &self.recorded.told else { return WorkLikeness::Unknown };
        if self.logs.plan.gives_the_same_as(told) {
            return WorkLikeness::Same;
        }
        let timeline = self.timeline();
        if Impact::of(&timeline, told).spares_the_work() {
            return WorkLikeness::Same;
        }
        match told.diff.as_ref().zip(timeline.transcript().diff) {
            Some((recorded, now)) if is_at_end && recorded.matches(&now) => WorkLikeness::SameDiff,
            _ => WorkLikeness::Unknown,
        }
    }

    /// The programs that the recorded trial ran, or may have run, and this replay did not.
    pub fn programs_not_run(&self) -> Vec<String> {
        if let Some(told) = &self.recorded.told {
            return told.programs.difference(&programs_of_sandbox(self.run)).cloned().collect();
        }
        let calls = self.recorded.other_endings(self.run).into_iter();
        let not_found = calls.flat_map(|(call, _)| complaints::programs_not_found(&call.output));
        not_found.filter(|_| self.known_changes.is_empty()).collect()
    }
}

fn not_graded(reason: String, result: TrialResult) -> TrialResult {
    TrialResult {
        outcome: Outcome::Error,
        reason: Some(reason),
        checks: None,
        score: None,
        broke_prohibition: false,
        ..result
    }
}

fn lacking_programs(missing: &[String]) -> String {
    format!(
        "this sandbox has no `{}`, which the recorded trial ran\n\
         help: add the package to the scaffold's `packages`, or use the `--sandbox` that made the recording",
        missing.join("` and no `")
    )
}

fn unexplained(effects: &[String]) -> String {
    format!(
        "none of your files has changed, but the replay went differently: {}\n\
         help: make that call end the same way in every run and sandbox; \
         if the new result is correct, record again with `--mode record --force`",
        effects.join("; ")
    )
}

/// What a recording keeps of a live trial. `None` if its replies end too early to be replayed.
pub(super) fn recording_of(
    result: &TrialResult,
    timeline: &Timeline,
    transcript: &Transcript,
) -> Option<RecordedTrial> {
    let Timeline { run, logs, .. } = *timeline;
    let has_broken_off = run.record.ending.is_broken();
    if has_broken_off && result.outcome == Outcome::Error {
        return None;
    }
    let mut recorded = RecordedTrial {
        passed: result.outcome == Outcome::Pass,
        inputs: inputs::of(logs.plan, run, logs),
        told: Some(Told::of(transcript, None)),
        scripts: Some(programs::exits(logs.plan, run)),
        ..RecordedTrial::of(&logs.traffic, run, &timeline.killed)
    };
    if has_broken_off {
        // An earlier turn had failed, so its replay must end in a failure too.
        recorded.fell_short.clone_from(&result.reason);
    }
    Some(recorded)
}
