//! `command` checks: whose fault a failure is, and a negation that bash would ignore.

use super::{Check, Doubt, Finding, Truth, hidden_failure};
use crate::advice::{complaints, shell_text};
use crate::error::{Error, Result};
use crate::run::{CommandOutput, Run};
use crate::util::shell::{Script, Separator, Step};
use crate::util::text::{excerpt, last_lines, without_colours};

pub(super) fn output_of<'a>(run: &'a Run, check: &Check) -> Result<&'a CommandOutput> {
    check.command_key().and_then(|key| run.record.commands.get(&key)).ok_or_else(needs_sandbox)
}

pub(super) fn needs_sandbox() -> Error {
    Error::unmeasured("this check needs the sandbox, which has already been removed")
        .remedy("pass the check to the builder's `.check(…)` before the run")
}

/// Whether the agent's changes to tests were the task or a way round it cannot be observed. So if the
/// two runs disagree, a result that would help the trial is in doubt, and any other stands.
pub(super) fn finding(command: &str, output: &CommandOutput, wanted: Truth) -> Finding {
    let mut first = finding_of_one_run(command, output, wanted);
    let Some(second_run) = &output.second_run else { return first };
    let second = finding_of_one_run(command, second_run, wanted);
    let has_lost_credit =
        wanted == Truth::Holds && first.score.is_some() && second.score < first.score;
    if has_lost_credit || first.result == wanted && second.result != wanted {
        first.doubts.push(Doubt::ChangedTests.because(format!(
            "this result holds only with the agent's changes to {}\n\
             help: to make such a change a failure, add `none: [changed: FILE]`; if the change is part \
             of the task, add `changed: FILE`",
            excerpt(&second_run.undone.join(", "))
        )));
        first.evidence.push("without those changes:".to_owned());
        first.evidence.extend(second.evidence);
    }
    first
}

/// A command that timed out, was killed or was not found says nothing about the agent's work,
/// unless it is that work. Even then it does not satisfy `none`, where a typo would look the same.
fn finding_of_one_run(command: &str, output: &CommandOutput, wanted: Truth) -> Finding {
    let is_agents_fault = output.runs_agents_file && wanted == Truth::Holds;
    let broken = if is_agents_fault { Truth::Fails } else { Truth::Unknown };
    let (truth, ending) = match output.exit {
        None => (broken, "the command timed out".to_owned()),
        Some(137) => (broken, "the command was killed, perhaps for lack of memory".to_owned()),
        _ if let Some(doubt) = complaints::on_command(command, output) => (Truth::Unknown, doubt),
        Some(0) if let Some(doubt) = shell_text::lost_negation(command) => (Truth::Unknown, doubt),
        Some(code @ (126 | 127)) => {
            (broken, format!("exit {code}: a program was not found, or is not executable"))
        }
        Some(code) => match (&output.fault, output.score) {
            (Some(fault), _) => (Truth::Unknown, fault.clone()),
            (None, Some(score)) if code == 0 => ((score >= 1.0).into(), format!("score {score}")),
            (None, _) => ((code == 0).into(), format!("exit {code}")),
        },
    };
    let score = output.score.filter(|_| output.exit == Some(0));
    let printed = [&output.stdout, &output.stderr].map(|it| last_lines(&without_colours(it), 12));
    let evidence = std::iter::once(ending).chain(printed).filter(|text| !text.is_empty());
    let mut finding =
        Finding { score, doubts: output.doubts.clone(), ..Finding::new(truth, evidence) };
    // Under `none`, a command that holds fails the trial, and a guess must not make that a pass.
    if output.exit == Some(0) && truth != Truth::Unknown && wanted == Truth::Holds {
        hidden_failure::reveal(command, output, &mut finding);
    }
    finding
}

/// The first `! PIPELINE` that is a whole statement, and whose status nothing can read.
///
/// This refuses a case, so it gives up wherever the status might be read. `advice` has the rest.
pub(super) fn ignored_negation(text: &str) -> Option<String> {
    let script = Script::parse(text);
    let sequences = script.sequences();
    let can_read_any_status =
        ["$?", "${?", "PIPESTATUS", "trap"].iter().any(|it| text.contains(it));
    if !script.is_whole || can_read_any_status {
        return None;
    }
    for steps in sequences {
        let statements = Vec::from_iter(steps.split_inclusive(|step| step.after == Separator::End));
        for pair in statements.windows(2) {
            let (pipeline, next) = (pair[0], &pair[1][0]);
            let is_one_pipeline =
                pipeline.iter().all(|step| [Separator::Pipe, Separator::End].contains(&step.after));
            if pipeline[0].is_negated && is_one_pipeline && !may_take_status(next) {
                return Some(excerpt(&pipeline[0].text));
            }
        }
    }
    None
}

/// A bare `exit` passes the status on, and code from elsewhere may read it.
fn may_take_status(step: &Step) -> bool {
    let Some(command) = &step.innermost_start().command else { return false };
    match command.program() {
        "exit" | "return" => command.args().is_empty(),
        "eval" | "source" | "." => true,
        _ => command.words[0].contains(['$', '`']),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("! grep -q a f\ntrue")]
    #[case("! grep -q a f >/dev/null; exit 0")]
    #[case("! git log | grep -q a\ntrue")]
    #[case("for f in *; do\n  ! grep -q a $f\n  echo $f\ndone")]
    fn a_negation_is_refused_if_nothing_can_read_its_result(#[case] text: &str) {
        assert!(ignored_negation(text).is_some());
    }

    #[rstest]
    #[case("true\n! grep -q a f\n")]
    #[case("! grep -q a f || exit 1\ntrue")]
    #[case("! grep -q a f\nexit")]
    #[case("! grep -q a f\ntest $? = 0")]
    #[case("! grep -q a f\n. ./check-status.sh")]
    #[case("! grep -q a f && ! grep -q b f\ntrue")]
    #[case("if test -f a && ! grep -q x a; then\n  echo ok\nelse\n  exit 1\nfi")]
    #[case("[[ -f a && ! -f b ]]\ntest -s a")]
    #[case("case $1 in\n a) ! grep -q a f;;\n *) true;;\nesac")]
    #[case("cat >f.f90 <<END\n! A comment\nEND\ntrue")]
    #[case("echo 'it is\n! not closed\nat all")]
    fn any_other_shell_text_is_taken(#[case] text: &str) {
        assert_eq!(ignored_negation(text), None);
    }

    #[rstest]
    #[case("for f in *; do ! grep -q a $f; done", 0, "", Truth::Unknown)]
    #[case("for f in *; do ! grep -q a $f; done", 1, "", Truth::Fails)]
    #[case("! grep -q a confg", 0, "grep: confg: No such file or directory", Truth::Unknown)]
    #[case("grep -q a f g", 0, "grep: f: No such file or directory", Truth::Holds)]
    #[case("! grep -q a config", 0, "", Truth::Holds)]
    #[case("! absent", 0, "bash: line 1: absent: command not found", Truth::Unknown)]
    #[case("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", Truth::Unknown)]
    #[case("make test", 2, "make: pytest: No such file or directory", Truth::Unknown)]
    #[case("sh check.sh", 1, "check.sh: 2: jq: not found", Truth::Unknown)]
    #[case("bash check.sh", 1, "check.sh: line 2: out: No such file or directory", Truth::Fails)]
    #[case("python3 -m shop", 1, "/usr/bin/python3: No module named shop", Truth::Fails)]
    fn a_doubt_about_a_command_only_keeps_it_from_being_evaluated(
        #[case] command: &str,
        #[case] exit: i32,
        #[case] stderr: &str,
        #[case] result: Truth,
    ) {
        let output =
            CommandOutput { exit: Some(exit), stderr: stderr.into(), ..Default::default() };
        assert_eq!(finding(command, &output, Truth::Holds).result, result);
    }
}
