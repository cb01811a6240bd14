//! What shell text seems to do: failures that bash would swallow, and work that no log shows.

use crate::util::shell::{Block, Command, Role, Script, Separator, Step};
use crate::util::text::{excerpt, is_within, pattern};

/// Why an exit code of 0 from `text` may hide a failed `! COMMAND`. Even `bash -e` goes on after one.
pub fn lost_negation(text: &str) -> Option<String> {
    let script = Script::parse(text);
    let negated = if script.is_whole {
        let context = Context { script: &script, stops_at_failure: stops_at_failure(text) };
        context.lost_negation_in(&script.steps, true)?.text.as_str()
    } else {
        let before_more =
            pattern!(r"(?m)(?:^|;|\bdo|\bthen)[ \t]*![ \t]+((?:[^|\n]|\|[^|\n])+)\n\s*\S");
        before_more.captures(text)?.get(1)?.as_str()
    };
    Some(format!("bash may continue when `! {}` fails; add `|| exit 1` after it", excerpt(negated)))
}

/// A command of several lines runs under `bash -e`.
fn stops_at_failure(text: &str) -> bool {
    text.trim().contains('\n') || pattern!(r"\bset -\w*e").is_match(text)
}

struct Context<'a> {
    script: &'a Script,
    stops_at_failure: bool,
}

impl<'a> Context<'a> {
    /// `is_end_read` says whether anything reads the status of the last of `steps`.
    fn lost_negation_in(&self, steps: &'a [Step], is_end_read: bool) -> Option<&'a Step> {
        // Backwards, since whether a status is read depends on what follows it.
        let mut is_read = is_end_read;
        let mut lost = None;
        for (place, step) in steps.iter().enumerate().rev() {
            is_read = match (step.after, steps.get(place + 1)) {
                (Separator::Background, _) => false,
                (_, None) => is_end_read,
                (Separator::End, Some(next)) => self.acts_on_status(next),
                (Separator::And, Some(next)) => is_read || !is_test(next),
                (Separator::Or, _) => true,
                (Separator::Pipe, _) => is_read,
            };
            if step.is_negated && !is_read {
                lost = Some(step);
            }
            for Block { role, steps } in &step.blocks {
                let is_end_read = match role {
                    Role::Condition | Role::Function | Role::Substitution => true,
                    Role::Branch => is_read,
                    Role::Subshell => is_read || self.stops_at_failure,
                    // Only its last round would count.
                    Role::Loop => false,
                };
                lost = self.lost_negation_in(steps, is_end_read).or(lost);
            }
        }
        lost
    }

    /// Whether `step` uses the status of the command before it.
    fn acts_on_status(&self, step: &Step) -> bool {
        let start = step.innermost_start();
        let header = step.text.split(start.text.as_str()).next().unwrap_or_default();
        let is_only_printed = is_message(start) && !start.text.contains('>');
        let has_no_code = start.command.as_ref().is_some_and(|it| it.args().is_empty());
        names_status(header)
            || names_status(&start.text) && !is_only_printed
            || ["exit", "return"].contains(&start.program()) && has_no_code
            || self.is_function_on_status(start.program())
    }

    fn is_function_on_status(&self, name: &str) -> bool {
        self.script.steps.iter().any(|step| {
            step.blocks.first().is_some_and(|block| block.role == Role::Function)
                && step.text.split([' ', '(']).find(|word| *word != "function") == Some(name)
                && names_status(&step.text)
        })
    }
}

fn names_status(text: &str) -> bool {
    pattern!(r"\$\{?\?|PIPESTATUS").is_match(text)
}

/// A step whose failure does not become the command's own.
pub struct Swallowed {
    /// `None` for a compound step.
    pub command: Option<Command>,
    /// Whether the kernel's record cannot show its status, as for `test` and after `!`.
    pub is_of_shell: bool,
    /// Whether only filters and messages follow it, so that its status is surely the one meant.
    pub is_final: bool,
    /// How bash loses the status, and what to write instead.
    pub explanation: String,
}

pub fn swallowed_failures(text: &str) -> Vec<Swallowed> {
    let script = Script::parse(text);
    let context = Context { script: &script, stops_at_failure: stops_at_failure(text) };
    let mut found = Vec::new();
    if script.is_whole {
        context.swallowed_among(&script.steps, text.contains("pipefail"), true, &mut found);
    }
    found
}

/// Whether the kernel's record can show a failure that `text` hides. Tracing ends what a command
/// leaves running, so one that starts a server for the next is not traced.
pub fn is_worth_tracing(text: &str) -> bool {
    let script = Script::parse(text);
    let mut steps = script.sequences().into_iter().flatten();
    swallowed_failures(text).iter().any(|step| !step.is_of_shell)
        && steps.all(|step| step.after != Separator::Background)
}

impl Context<'_> {
    fn swallowed_among(
        &self,
        steps: &[Step],
        has_pipefail: bool,
        is_outermost: bool,
        found: &mut Vec<Swallowed>,
    ) {
        for (place, step) in steps.iter().enumerate() {
            let rest = &steps[place + 1..];
            if let Some(explanation) = self.loss_of_status(step, rest, has_pipefail) {
                found.push(Swallowed {
                    command: step.command.clone(),
                    is_of_shell: step.is_negated || ["test", "[", "[["].contains(&step.program()),
                    is_final: is_outermost && rest.iter().all(|it| is_filter(it) || is_message(it)),
                    explanation,
                });
            }
            for block in step.blocks.iter().filter(|_| step.command.is_none()) {
                if ![Role::Condition, Role::Substitution].contains(&block.role) {
                    self.swallowed_among(&block.steps, has_pipefail, false, found);
                }
            }
        }
    }

    /// How the status of `step` gets lost, if it does. `rest` are the steps after it.
    fn loss_of_status(&self, step: &Step, rest: &[Step], has_pipefail: bool) -> Option<String> {
        let next = rest.first()?;
        let text = excerpt(&step.text);
        match step.after {
            Separator::Pipe if !has_pipefail && !is_message(step) && !is_piped_filter(step) => {
                let end = rest.iter().position(|it| it.after != Separator::Pipe)?;
                let is_only_filtered = rest[..=end].iter().all(is_filter)
                    && [Separator::End, Separator::And].contains(&rest[end].after)
                    && !rest.get(end + 1).is_some_and(|it| it.text.contains("PIPESTATUS"));
                is_only_filtered.then(|| {
                    format!(
                        "`{}` hides a failure of `{text}`; start the command with `set -o pipefail;`",
                        rest[end].program()
                    )
                })
            }
            Separator::And => {
                let does_nothing_with_it = is_test(next) || step.is_negated && is_message(next);
                let is_lost = is_test(step)
                    && does_nothing_with_it
                    && next.after == Separator::End
                    && !self.acts_on_status(rest.get(1)?);
                is_lost.then(|| {
                    format!("bash continues when `{text}` fails before `&&`; end that line with `|| exit 1`")
                })
            }
            Separator::End if !self.stops_at_failure && !self.acts_on_status(next) => {
                let ends_in_message = rest.len() == 1 && is_message(next) && !is_message(step);
                (is_test(step) || ends_in_message).then(|| {
                    format!("only the exit code of the last command on a line counts; write `&&` after `{text}`")
                })
            }
            _ => None,
        }
    }
}

/// Whether the step passes its input on, and succeeds whatever that is.
fn is_filter(step: &Step) -> bool {
    ["tail", "head", "tee", "cat"].contains(&step.program())
}

fn is_piped_filter(step: &Step) -> bool {
    is_filter(step) && step.command.as_ref().is_some_and(|it| it.is_filter)
}

/// Whether the step is there for its exit code alone.
fn is_test(step: &Step) -> bool {
    let args = step.command.as_ref().map_or(&[][..], Command::args);
    let is_quiet = args.iter().any(|arg| pattern!(r"^-\w*q").is_match(arg));
    step.is_negated
        || ["test", "[", "[[", "cmp", "diff"].contains(&step.program())
        || step.program() == "grep" && is_quiet
}

fn is_message(step: &Step) -> bool {
    ["echo", "printf"].contains(&step.program())
}

/// The scripts that a shell reads by itself, so that no process is started with their name.
pub fn scripts_read_by_shells(text: &str) -> Vec<String> {
    let script = Script::parse(text);
    let mut scripts = indexmap::IndexSet::new();
    for steps in script.sequences() {
        for (place, step) in steps.iter().enumerate() {
            let Some(command) = &step.command else { continue };
            let is_source = ["source", "."].contains(&command.program());
            if is_source || runs_its_input(step) {
                scripts.extend(command.file_run());
            }
            if step.after == Separator::Pipe && steps.get(place + 1).is_some_and(runs_its_input) {
                scripts.extend(files_printed_by(step));
            }
            if is_source || command.is_shell() || command.program() == "eval" {
                let substitutions = step.blocks.iter().filter(|it| it.role == Role::Substitution);
                scripts.extend(substitutions.flat_map(|it| &it.steps).flat_map(files_printed_by));
            }
        }
    }
    scripts.into_iter().map(str::to_owned).collect()
}

fn runs_its_input(step: &Step) -> bool {
    step.command.as_ref().is_some_and(|it| it.is_shell() && it.operands().next().is_none())
}

fn files_printed_by(step: &Step) -> impl Iterator<Item = &str> {
    step.command.iter().filter(|it| it.program() == "cat").flat_map(Command::operands)
}

/// All that could be a command in text which the parser does not understand.
pub fn possible_commands(text: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    for piece in text.split_inclusive([';', '&', '|', '(', ')', '`', '\n', '"', '\'']) {
        let words =
            piece.split_whitespace().map(|word| word.trim_end_matches([';', '&', '|', ')']));
        let is_prefix = pattern!(r"^(!|\{|if|then|elif|else|while|until|do|\w+=.*)$");
        let words = words.skip_while(|word| is_prefix.is_match(word)).map(str::to_owned);
        commands.extend(Command::new(words.collect(), false));
    }
    commands
}

/// Whether a command in `text` seems to use the file or folder at the relative `path`.
pub fn names_path(text: &str, path: &str) -> bool {
    let commands = Script::parse(text).commands();
    let mut words = commands.iter().flat_map(|it| it.words.iter().chain(&it.input));
    words.any(|word| is_within(word.trim_start_matches("./"), path.trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("! grep -q a f\ntrue")]
    #[case("! git log | grep -q a\ntrue")]
    #[case("! grep -q a f && ! grep -q b f\ntrue")]
    #[case("test -e f && ! grep -q a f\ntrue")]
    #[case("for f in *; do\n  ! grep -q a $f\ndone")]
    #[case("if test -e f; then\n  ! grep -q a f\nfi\ntrue")]
    #[case("! grep -q a f\necho $?")]
    #[case("! grep -q a f\nif make; then exit $?; fi")]
    #[case("ls | sort | uniq\n! grep a f >/dev/null\ntrue")]
    #[case("sh -c '! grep -q a f; true'")]
    #[case("! { grep -q a f; }\ntrue")]
    fn a_negation_whose_result_seems_lost_is_found(#[case] text: &str) {
        assert!(lost_negation(text).unwrap().contains("|| exit 1"));
    }

    #[rstest]
    #[case("true\n! grep -q a f\n# The end.\n")]
    #[case("! grep -q a f || exit 1\ntrue")]
    #[case("! grep -q a f && exit 1\ntrue")]
    #[case("! grep -q a f && ! grep -q b f || exit 1\ntrue")]
    #[case("if ! grep -q a f; then\n  ! grep -q b f\nelse\n  exit 1\nfi")]
    #[case("if test -f a && ! grep -q x a; then exit 0; fi; exit 1")]
    #[case("while ! test -e f; do sleep 1; done\ntrue")]
    #[case("[[ -f a && ! -f b ]]\ntest ! -e c\n[ ! -e d ]\nfind . ! -name a\ntrue")]
    #[case("! grep -q a f\nfound=$?\ntest $found = 0")]
    #[case("! grep -q a f\ncase $? in 0) true;; *) exit 1;; esac")]
    #[case("! grep -q a f\nexit")]
    #[case("need() { test $? = 0 || exit 1; }\n! grep -q a f\nneed\ntrue")]
    #[case("lacks() { ! grep -q $1 f; }\nlacks a\n(! grep -q b f)\ntrue")]
    #[case("cat >f.f90 <<END\n! A comment\nEND\ntrue")]
    #[case("true\n! { grep -q a f; }")]
    fn a_negation_whose_result_is_read_gets_no_advice(#[case] text: &str) {
        assert_eq!((lost_negation(text), swallowed_failures(text).len()), (None, 0));
    }

    #[rstest]
    #[case("pytest | tail -3", true)]
    #[case("pytest | tail -3 | tee log", true)]
    #[case("pytest; echo done", true)]
    #[case("echo a | tee log", false)]
    #[case("pytest | tail; exit ${PIPESTATUS[0]}", false)]
    #[case("test -e a; test -e b", true)]
    #[case("test -e a && grep -q x a\nmake", true)]
    #[case("! grep -q x a && echo clean\nmake", true)]
    #[case("make\ntest -e a && grep -q x a\n", false)]
    #[case("test -e a && rm a\nmake", false)]
    #[case("set -o pipefail; pytest | tail -3", false)]
    #[case("git log | head -1 | grep -q fix", false)]
    #[case("test \"$(ls | head -1)\" = a", false)]
    #[case("test -e absent; test $? = 1", false)]
    #[case("if test -e a; then test -e b; fi", false)]
    #[case("cd src; make", false)]
    fn a_failure_is_swallowed_by(#[case] text: &str, #[case] is_swallowed: bool) {
        assert_eq!(swallowed_failures(text).len(), usize::from(is_swallowed));
    }

    #[rstest]
    #[case(". ./a.sh && sh <b.sh", &["./a.sh", "b.sh"])]
    #[case("cat a.sh | bash; eval \"$(cat b.sh)\"", &["a.sh", "b.sh"])]
    #[case("bash a.sh; cat b.sh | wc", &[])]
    fn a_shell_can_run_a_script_without_naming_it(#[case] text: &str, #[case] scripts: &[&str]) {
        assert_eq!(scripts_read_by_shells(text), scripts);
    }

    #[rstest]
    #[case("sh ./checks/run.sh", true)]
    #[case("test -e prechecks.txt && echo 'all checks ran'", false)]
    fn a_path_is_named_by_a_whole_word(#[case] text: &str, #[case] is_named: bool) {
        assert_eq!(names_path(text, "checks"), is_named);
    }
}
