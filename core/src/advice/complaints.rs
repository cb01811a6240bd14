//! What a program's error output suggests: that it failed for a reason other than the agent's work.

use crate::run::CommandOutput;
use crate::util::shell::Script;
use crate::util::text::{excerpt, pattern};

/// Why the exit code of the check's `command` may say nothing about the agent's work.
pub fn on_command(command: &str, output: &CommandOutput) -> Option<String> {
    let code = output.exit?;
    let stderr = &output.stderr;
    // Any other module may be one that the agent was to write.
    let lacks_tool = pattern!(
        r"(?m)^\S*python[\d.]*: No module named (pytest|nose2?|tox|nox|coverage|mypy|ruff|flake8|pylint|black|pip)$"
    );
    // As a script's shell, `env` and `make` say it. A path may be of a file that the agent was to write.
    let lacks_program = pattern!(
        r"(?m)^(?:\S+: (?:line )?\d+|\S*env|make(?:\[\d+\])?): ['‘]?([\w+-]+(?:\.\d+)?)['’]?: (?:(?:command )?not found|No such file or directory)$"
    );
    if pattern!(r"(?m)^bash: line \d+: .*: command not found$").is_match(stderr) {
        Some(format!("exit {code}: a program was not found, or is not executable"))
    } else if code == 125 && stderr.contains("cannot change directory") {
        Some("the case's `cwd` folder no longer exists".to_owned())
    } else if code != 0
        && let Some(found) = lacks_tool.captures(stderr)
    {
        Some(format!("exit {code}: {} is not installed; add it to the scaffold", &found[1]))
    } else if code != 0
        && !output.runs_agents_file
        && let Some(found) = lacks_program.captures(stderr)
        && (found[0].ends_with("not found") || !found[0].contains(": line "))
    {
        Some(format!("exit {code}: {} is not installed; add it to the scaffold", &found[1]))
    } else if code == 0 {
        negated_search_of_nothing(command, stderr)
    } else {
        None
    }
}

/// `! grep` also holds for a file that does not exist.
fn negated_search_of_nothing(command: &str, stderr: &str) -> Option<String> {
    let missing = pattern!(r"(?m)^[ef]?grep: (.+): No such file or directory$").captures(stderr)?;
    let script = Script::parse(command);
    let mut steps = script.sequences().into_iter().flatten();
    let is_negated = steps.any(|step| step.is_negated && step.program().ends_with("grep"));
    is_negated.then(|| format!("`! grep` did not search {}, which does not exist", &missing[1]))
}

/// The programs that a shell or `env` says in `output` that it could not find.
pub fn programs_not_found(output: &str) -> Vec<String> {
    let complaint = pattern!(
        r"(?m): ([\w.+-]+): (?:command )?not found$|env: ['‘]?([\w.+-]+)['’]?: No such file"
    );
    let names = complaint.captures_iter(output).filter_map(|found| found.get(1).or(found.get(2)));
    names.map(|name| name.as_str().to_owned()).collect()
}

/// The module that Python or Node says in `output` that it could not find.
pub fn module_not_found(output: &str) -> Option<String> {
    let complaint = pattern!(r"(?:No module named|Cannot find (?:module|package)) '?([\w@./-]+)");
    Some(complaint.captures(output)?[1].to_owned())
}

/// A doubt on a `command` under `none` that failed because grep could not search.
pub fn on_failed_search(command: &str, output: &CommandOutput) -> Option<String> {
    (command.contains("grep") && output.exit == Some(2)).then(|| {
        format!(
            "the command failed before it searched anything: {}; use `file_contains`",
            excerpt(&output.stderr)
        )
    })
}

/// Whether a hook that exited with 0 or 2, as sound ones do, did not get to do its work.
pub fn hook_hides_a_crash(event: &str, exit: Option<i64>, stderr: &str) -> bool {
    // Later hooks may well be reporting on the agent's work.
    let is_before_work = event == "PreToolUse";
    match exit {
        // Shells and Python exit with 2 when they cannot read a script.
        Some(2) => {
            let is_missing = pattern!(r"\A\S+: (can't open file '|0: (cannot|Can't) open )");
            let is_malformed = pattern!(r"\A\S*[/.]\S+: (-c: )?(line )?\d+: [Ss]yntax error");
            let is_on_temporary_copy = stderr.starts_with("/tmp/");
            let is_own_text =
                pattern!(r"\A(/bin/sh: |\S*(\.claude/hooks|/plugins/\d+)/)").is_match(stderr);
            is_missing.is_match(stderr)
                || (is_own_text || is_before_work && !is_on_temporary_copy)
                    && is_malformed.is_match(stderr)
        }
        // A guard that misses its `jq` sees no input, and lets everything through.
        Some(0) => {
            pattern!(r"(?m)^\S+: (line )?\d+: \S+: (command )?not found$").is_match(stderr)
                || is_before_work && stderr.starts_with("Traceback (most recent call last):")
        }
        _ => false,
    }
}

/// Whether a hook's output, which is not JSON as a whole, has an answer in it. The agent takes
/// such output for plain text.
pub fn hook_meant_to_answer(stdout: &str) -> bool {
    let answer = pattern!(
        r#"(?m)^\{\s*"(hookSpecificOutput"\s*:|decision"\s*:\s*"block"|continue"\s*:\s*false)"#
    );
    // A first line of this form sends the hook to the background, and its answer follows.
    !stdout.trim_start().starts_with(r#"{"async""#) && answer.is_match(stdout)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("PostToolUse", 2, "/bin/sh: 2: Syntax error: \"(\" unexpected", true)]
    #[case("Stop", 2, ".claude/hooks/stop.sh: line 3: syntax error near `fi'", true)]
    #[case("PostToolUse", 2, "src/run.sh: line 3: syntax error near `fi'", false)]
    #[case("PreToolUse", 0, "Traceback (most recent call last):", true)]
    #[case("PostToolUse", 0, "Traceback (most recent call last):", false)]
    fn a_hook_that_reports_on_the_agents_work_has_not_crashed(
        #[case] event: &str,
        #[case] exit: i64,
        #[case] stderr: &str,
        #[case] has_crashed: bool,
    ) {
        assert_eq!(hook_hides_a_crash(event, Some(exit), stderr), has_crashed);
    }
}
