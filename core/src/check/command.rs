//! `command` checks: whose fault a failure is, and the failures that bash would swallow.

use super::{Check, Finding, Truth};
use crate::error::{Error, Result};
use crate::run::{CommandOutput, Run};
use crate::util::shell::{self, Command, Separator};
use crate::util::text::{excerpt, last_lines, pattern};

pub(super) fn output_of<'a>(run: &'a Run, check: &Check) -> Result<&'a CommandOutput> {
    check.command_key().and_then(|key| run.record.commands.get(&key)).ok_or_else(needs_sandbox)
}

pub(super) fn needs_sandbox() -> Error {
    Error::unmeasured("this check needs the sandbox, which is gone")
        .remedy("give it to the builder with `.check(…)` before the run")
}

/// Which changes a second run is without is a guess, so that run can only take a pass away.
pub(super) fn finding(output: &CommandOutput, wanted: Truth) -> Finding {
    let first = finding_of_one_run(output, wanted);
    let Some(second_run) = output.second_run.as_ref().filter(|_| wanted == Truth::Holds) else {
        return first;
    };
    let second = finding_of_one_run(second_run, wanted);
    let is_worse = second.result < first.result || second.score < first.score;
    if is_worse { second } else { first }
}

/// A command that timed out, was killed or was not found says nothing about the agent's work,
/// unless it is that work. Even then it does not satisfy `none`, where a typo would look the same.
fn finding_of_one_run(output: &CommandOutput, wanted: Truth) -> Finding {
    let lacks_program =
        pattern!(r"(?m)^bash: line \d+: .*: command not found$").is_match(&output.stderr);
    let is_agents_fault = output.runs_agents_file && wanted == Truth::Holds && !lacks_program;
    let broken = if is_agents_fault { Truth::Fails } else { Truth::Unknown };
    let (truth, ending) = match output.exit {
        None => (broken, "it ran out of time".to_owned()),
        Some(137) => (broken, "it was killed, perhaps for lack of memory".to_owned()),
        Some(125) if output.stderr.contains("cannot change directory") => {
            (Truth::Unknown, "the case's `cwd` is gone".to_owned())
        }
        Some(code) if lacks_program || [126, 127].contains(&code) => {
            (broken, format!("exit {code}: a program was not found, or is not executable"))
        }
        Some(code) => match (&output.fault, output.score) {
            (Some(fault), _) => (Truth::Unknown, fault.clone()),
            (None, Some(score)) if code == 0 => ((score >= 1.0).into(), format!("score {score}")),
            (None, _) => ((code == 0).into(), format!("exit {code}")),
        },
    };
    let score = output.score.filter(|_| output.exit == Some(0));
    let printed = [&output.stdout, &output.stderr].map(|stream| last_lines(stream, 12));
    let undone = (!output.undone.is_empty()).then(|| {
        format!(
            "it passes only with the agent's changes among the `grader_files`, so these were undone: {}\nhelp: to keep one, add `changed: FILE`",
            excerpt(&output.undone.join(", "))
        )
    });
    let evidence =
        std::iter::once(ending).chain(printed).chain(undone).filter(|text| !text.is_empty());
    Finding { score, warnings: output.warnings.clone(), ..Finding::new(truth, evidence) }
}

fn own_commands(text: &str) -> Vec<Command> {
    let mut commands = shell::commands(text);
    commands.retain(|command| !command.is_nested);
    commands
}

/// The first `! PROGRAM` whose failure ends nothing. Even `bash -e` goes on after one.
pub(super) fn idle_negation(text: &str) -> Option<String> {
    let commands = own_commands(text);
    let is_used_later = |rest: &[Command]| {
        let Some(end) =
            rest.iter().position(|it| ![Separator::Pipe, Separator::And].contains(&it.after))
        else {
            return true;
        };
        let (list, later) = rest.split_at(end + 1);
        let acts_on_it = list[1..].iter().any(|it| it.before == Separator::And && !is_test(it));
        let is_last = later.iter().all(|it| ["fi", "}", "esac"].contains(&it.program()));
        acts_on_it
            || is_last
            || [Separator::Or, Separator::Substitution, Separator::Other].contains(&list[end].after)
            || later.first().is_some_and(reads_exit_code)
    };
    let mut places = 0..commands.len();
    let place = places.find(|&place| {
        let command = &commands[place];
        command.is_negated && !command.is_condition && !is_used_later(&commands[place..])
    })?;
    Some(commands[place].words.join(" "))
}

/// A warning for a failure that does not become the command's own.
pub(super) fn swallowed_failure(text: &str) -> Option<String> {
    let commands = own_commands(text);
    let stops_at_failure = text.trim().contains('\n') || pattern!(r"\bset -\w*e").is_match(text);
    for pair in commands.windows(2) {
        let [first, next] = pair else { continue };
        let is_filter = ["tail", "head", "tee", "cat"].contains(&next.program());
        let ends_there =
            [Separator::Edge, Separator::Newline, Separator::And].contains(&next.after);
        if first.after == Separator::Pipe && is_filter && ends_there && !text.contains("pipefail") {
            let program = first.program();
            let filter = next.program();
            return Some(format!(
                "`{filter}` hides a failure of `{program}`; start the command with `set -o pipefail;`"
            ));
        }
        if stops_at_failure
            && first.after == Separator::And
            && next.after == Separator::Newline
            && is_test(first)
            && is_test(next)
            && !first.is_condition
            && commands.last().is_some_and(|last| !std::ptr::eq(last, next))
        {
            let test = first.words.join(" ");
            return Some(format!(
                "bash goes on when `{test}` fails before `&&`; give it a line of its own"
            ));
        }
        let is_closing = ["then", "fi", "done", "}"].contains(&next.program());
        if first.after == Separator::Semicolon
            && is_test(first)
            && !(stops_at_failure || first.is_condition || is_closing || reads_exit_code(next))
        {
            let test = first.words.join(" ");
            return Some(format!(
                "only the last command of a line counts; write `&&` after `{test}`"
            ));
        }
    }
    None
}

/// Whether the command is there for its exit code alone.
fn is_test(command: &Command) -> bool {
    let is_quiet = command.args().iter().any(|arg| pattern!(r"^-\w*q").is_match(arg));
    command.is_negated
        || ["test", "[", "[[", "cmp", "diff"].contains(&command.program())
        || command.program() == "grep" && is_quiet
}

fn reads_exit_code(command: &Command) -> bool {
    command.words.iter().any(|word| word.contains("$?"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("! grep -q a f\ntrue", true)]
    #[case("! grep -q a f; ls", true)]
    #[case("! git log | grep -q a\ntrue", true)]
    #[case("! grep -q a f && ! grep -q b f\ntrue", true)]
    #[case("true\n! grep -q a f\n", false)]
    #[case("! grep -q a f || exit 1\ntrue", false)]
    #[case("! grep -q a f && exit 1\ntrue", false)]
    #[case("if ! grep -q a f; then\n  ! grep -q b f\nfi", false)]
    #[case("cat >f.f90 <<END\n! A comment\nEND\ntrue", false)]
    fn a_negation_is_idle_if_nothing_reads_its_result(#[case] text: &str, #[case] is_idle: bool) {
        assert_eq!(idle_negation(text).is_some(), is_idle);
    }

    #[rstest]
    #[case("pytest | tail -3", true)]
    #[case("test -e a; test -e b", true)]
    #[case("test -e a && grep -q x a\nmake", true)]
    #[case("make\ntest -e a && grep -q x a\n", false)]
    #[case("test -e a && rm a\nmake", false)]
    #[case("set -o pipefail; pytest | tail -3", false)]
    #[case("git log | head -1 | grep -q fix", false)]
    #[case("test \"$(ls | head -1)\" = a", false)]
    #[case("test -e absent; test $? = 1", false)]
    #[case("if test -e a; then test -e b; fi", false)]
    #[case("cd src; make", false)]
    fn a_failure_is_swallowed_by(#[case] text: &str, #[case] is_swallowed: bool) {
        assert_eq!(swallowed_failure(text).is_some(), is_swallowed);
    }
}
