//! One function for each stored hash.

use std::collections::BTreeSet;
use std::path::Path;

use crate::agent::Profile;
use crate::case::Case;
use crate::input::bundle::Bundle;
use crate::input::notation::{HashText, Spelled, fields_in_use, list, record, set, tuple};
use crate::input::script::Step;
use crate::input::syntax::Timeout;
use crate::pin::{Subject, SubjectKind};
use crate::run::{CallStatus, Change, Outputs, Run, ToolCall};
use crate::sandbox::Recipe;
use crate::util::text::{pattern, short_hash, without_volatile};
use crate::util::unicode;

/// All that a trial's result depends on.
pub struct TrialInputs<'a> {
    pub case: &'a Case,
    pub agent: &'a Profile,
    pub model: &'a str,
    pub timeout: Timeout,
    pub script: &'a Option<Vec<Step>>,
    pub recipe: &'a Recipe,
    /// This and the next two are hashes of files.
    pub snapshots: Option<String>,
    pub injected: &'a str,
    pub graders: &'a str,
}

/// The key by which `--resume` and the history know a case again, wherever `root` is.
pub fn trial(inputs: &TrialInputs, root: &Path) -> String {
    let TrialInputs { case, agent, model, timeout, script, recipe, snapshots, injected, graders } =
        inputs;
    let files = Spelled(tuple("", &[snapshots, injected, graders, &image(recipe)]));
    let mut text = tuple("", &[case, &agent.name, model, timeout, script, &files]);
    text.extend(agent_settings(agent));
    let root = root.to_string_lossy().spell();
    short_hash(text.replace(root.trim_end_matches('"'), ""))
}

fn image(recipe: &Recipe) -> String {
    let scaffold = &recipe.scaffold;
    let version = recipe.install.version();
    let parts: &[&dyn HashText] =
        &[&recipe.base, &version, &scaffold.hash, &scaffold.packages, &scaffold.build];
    short_hash(tuple("", parts) + &scaffold.spell_later_settings(Bundle::hash))
}

/// The skills and instructions that a saved run had.
pub fn subjects(subjects: &[Subject]) -> String {
    short_hash(list(subjects))
}

/// One of them, in the history.
pub fn subject(subject: &Subject) -> String {
    short_hash(subject.files.spell())
}

/// What else a saved run had. `files` and `stand_ins` are hashes.
pub fn conditions(case: &Case, files: &str, stand_ins: &str, cwd: &str) -> String {
    let files = Spelled(tuple("", &[&files, &stand_ins]));
    let later = fields_in_use(&[
        ("revision", &case.sandbox.revision),
        ("services", &case.sandbox.services),
        ("user", &case.dialog.user),
        ("permissions", &case.dialog.permissions),
    ]);
    short_hash(
        tuple("", &[&files, &case.sandbox.setup, &case.sandbox.env, &case.dialog.disallow, &cwd])
            + &later,
    )
}

/// A recording's input "the agent's `args` or `env`". `None` without either, as in the first release.
pub fn agent_settings(profile: &Profile) -> Option<String> {
    let Profile { args, env, .. } = profile;
    (!args.is_empty() || !env.is_empty()).then(|| short_hash(tuple("", &[args, env])))
}

/// A recording's input "the prompt".
pub fn prompt(prompts: &[String], cwd: &str, system_prompt: &str) -> String {
    short_hash(format!("{} in {cwd}{system_prompt}", list(prompts)))
}

/// A recording's input "the text of the user's replies".
pub fn user_replies(run: &Run) -> Option<String> {
    run.user_replies().next().map(|_| short_hash(list(run.user_replies())))
}

/// A recording's input "the list of tools".
pub fn tools<'a>(offered: impl Iterator<Item = &'a String>, disallowed: &[String]) -> String {
    short_hash(format!("{} without {}", list(offered), list(disallowed)))
}

/// A recording's input "the text that hooks add".
pub fn hook_texts(texts: &BTreeSet<String>) -> String {
    short_hash(set(texts))
}

/// A recording's input "the limit on time or turns".
pub fn limits(timeout: Timeout, max_turns: Option<usize>) -> String {
    short_hash(format!("{timeout} {}", max_turns.spell()))
}

/// What a judge is shown of `run`, less the tools' output, which differs in every replay.
pub fn evidence(run: &Run) -> String {
    let prompts = list(run.prompts().chain(run.user_replies()));
    let calls = list(run.tools());
    let mut diff = run.workspace.diff_of_all(run.changes());
    // Files that the project saved with CRLF count as they do in any other checkout.
    let had_returns = |change: &Change| {
        run.workspace.before.read(&change.path).is_ok_and(|it| it.contains(&b'\r'))
    };
    if diff.contains("\r\n") && run.changes().iter().any(had_returns) {
        diff = diff.replace("\r\n", "\n");
    }
    short_hash(without_volatile(&format!("{prompts}{}{diff}{calls}", run.answer())))
}

/// What the tools of a judged run printed, and the digests of the `programs` that could print.
pub fn outputs(run: &Run, programs: &BTreeSet<String>) -> Outputs {
    let printed = without_volatile(&list(run.tools().iter().map(|call| &call.output)));
    // Durations and other long numbers differ between runs of one program. Counts do not.
    let printed = unicode::replace_all(pattern!(r"\d+\.\d+|\d{4,}|\d+ ?m?s\b"), &printed, "…");
    Outputs { programs: short_hash(set(programs)), printed: short_hash(printed) }
}

/// The `contents` of the files that a judge is shown, and what made them: the `start` and the calls.
pub fn judged_files(run: &Run, start: &str, contents: &str) -> Outputs {
    let inputs = without_volatile(&list(run.tools().iter().map(|call| &call.input)));
    Outputs { programs: short_hash(format!("{start}{inputs}")), printed: short_hash(contents) }
}

/// The key under which a recording keeps a judgment.
pub fn judgment(model: &str, question: &str, votes: usize, trial: &str, evidence: &str) -> String {
    // Without quotes, because the id of a trial in an older recording is its number.
    let trial = Spelled(trial.to_owned());
    short_hash(tuple("", &[&model, &question, &votes, &trial, &evidence]))
}

impl HashText for Subject {
    fn spell(&self) -> String {
        let kind = match self.kind {
            SubjectKind::Skill => "Skill",
            SubjectKind::Instructions => "Instructions",
        };
        let kind = Spelled(kind.to_owned());
        record("Subject", &[("name", &self.name), ("kind", &kind), ("files", &*self.files)])
    }
}

impl HashText for ToolCall {
    fn spell(&self) -> String {
        let status = match self.status {
            CallStatus::Succeeded => "Succeeded",
            CallStatus::Failed => "Failed",
            CallStatus::Refused => "Refused",
            CallStatus::Unfinished => "Unfinished",
        };
        tuple("", &[&self.name, &Spelled(status.to_owned()), &self.exit])
    }
}

/// The expected values are those in tests/stored.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recordings_inputs_are_hashed_as_in_the_first_release() {
        let asked = "Greet “Zoë” in a file;\tdon't use \"hello\", a \\ or e\u{301}\u{a0}\u{200b}.";
        assert_eq!(prompt(&[asked.to_owned()], "/workspace", ""), "c14b112e66b43cf2");
        assert_eq!(limits("90s".parse().unwrap(), Some(2)), "ea8faafc1b98ba6f");
        let added = BTreeSet::from(["The team is \"north\".\n".to_owned()]);
        assert_eq!(hook_texts(&added), "a01409e5ffb0c7c2");
    }

    #[test]
    fn a_judgment_has_the_key_that_the_first_release_gave_it() {
        let trial = "../tests/stored/v1-features/state/runs/2026-12-25T185729.250Z-EPB5/\
                     other-eval-1/claude.claude-sonnet-5-6/live-1";
        let run = Run::open(trial).unwrap();
        let saved = run.record.judgments["It is done"].as_ref().unwrap();
        assert_eq!(judgment(&saved.model, &saved.question, 1, "1", &evidence(&run)), saved.key);
    }
}
