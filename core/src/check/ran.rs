//! `ran`: which processes a check is about, and the attempts that a prohibition covers too.

use std::borrow::Cow;
use std::fmt;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer};

use super::activity::summary;
use super::evaluate::Evaluated;
use super::validate::regex;
use super::{Check, Finding, Ran, Truth};
use crate::input::source::{Mistake, Word};
use crate::input::syntax::WordOr;
use crate::run::{Attempt, Process, Run, is_called};
use crate::util::text::base_name;

/// What a shell gives for a program that it cannot find.
const NOT_FOUND: i32 = 127;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitCode {
    Exactly(i32),
    Nonzero,
}

impl ExitCode {
    /// `exit` is `None` for a process that was killed, which has neither passed nor failed.
    pub fn fits(self, exit: Option<i32>) -> bool {
        match self {
            Self::Exactly(code) => exit == Some(code),
            Self::Nonzero => exit.is_some_and(|code| code != 0),
        }
    }
}

impl<'de> Deserialize<'de> for ExitCode {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let code = match WordOr::<de::IgnoredAny>::deserialize(input) {
            Ok(WordOr::Word(word)) if word.text == "nonzero" => Some(Self::Nonzero),
            Ok(WordOr::Word(word)) => word.parse().ok().map(Self::Exactly),
            _ => None,
        };
        code.ok_or_else(|| de::Error::custom("`exit` must be a number or `nonzero`"))
    }
}

impl JsonSchema for ExitCode {
    fn schema_name() -> Cow<'static, str> {
        "ExitCode".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "integer", "minimum": 0, "maximum": 255}, {"const": "nonzero"}]})
    }
}

impl fmt::Display for ExitCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exactly(code) => write!(f, "{code}"),
            Self::Nonzero => write!(f, "nonzero"),
        }
    }
}

/// A check's `args`, ready to be matched.
enum Args<'a> {
    Any,
    Pattern(Regex),
    InOrder(&'a [Word]),
}

impl Args<'_> {
    fn fit(&self, args: &[String]) -> bool {
        match self {
            Self::Any => true,
            Self::Pattern(pattern) => pattern.is_match(&args.join(" ")),
            Self::InOrder(items) => {
                items.iter().try_fold(args, |rest, it| after(rest, it)).is_some()
            }
        }
    }
}

/// The `args` that follow `item`. An item with spaces is one argument, or else several.
fn after<'a>(args: &'a [String], item: &str) -> Option<&'a [String]> {
    after_word(args, item).or_else(|| {
        let words = shlex::split(item).filter(|words| !words.is_empty())?;
        words.iter().try_fold(args, |rest, word| after_word(rest, word))
    })
}

fn after_word<'a>(args: &'a [String], word: &str) -> Option<&'a [String]> {
    Some(&args[args.iter().position(|arg| arg == word)? + 1..])
}

impl Ran {
    pub(super) fn validate(&self, check: &Check) -> Result<(), Mistake> {
        let is_named =
            !self.program.is_empty() && self.program.iter().all(|it| !it.trim().is_empty());
        check.require(is_named, "this check is empty", "give it a value")?;
        check.require(
            self.program.iter().all(|name| !name.contains([' ', '*', '?'])),
            "`ran` takes a program, not a command line or a glob",
            "write {program: NAME, args: [ARGUMENT]}",
        )?;
        check.require(
            !matches!(self.exit, Some(ExitCode::Exactly(..0 | 256..))),
            "no program can exit with this code",
            "write a number from 0 to 255, or `nonzero`",
        )?;
        self.wanted_args().map(drop)
    }

    fn wanted_args(&self) -> Result<Args<'_>, Mistake> {
        Ok(match &self.args {
            None => Args::Any,
            Some(WordOr::Word(pattern)) => Args::Pattern(regex(pattern)?),
            Some(WordOr::Long(items)) => Args::InOrder(items),
        })
    }

    /// Whether the check names an exit code, and `exit` is such a one.
    pub(crate) fn asks_for_exit(&self, exit: Option<i32>) -> bool {
        self.exit.is_some_and(|wanted| wanted.fits(exit))
    }

    pub(super) fn allows_exit(&self, exit: Option<i32>) -> bool {
        self.exit.is_none_or(|wanted| wanted.fits(exit))
    }

    pub(crate) fn names(&self, process: &Process) -> bool {
        self.program.iter().any(|name| process.is(name))
    }

    /// The processes with this program and these arguments, however they ended.
    ///
    /// A namesake of a given script cannot help a check to hold. It does break a prohibition,
    /// since it may be a copy.
    pub(super) fn runs<'a>(
        &self,
        run: &'a Run,
        wanted: Truth,
    ) -> Result<Vec<&'a Process>, Mistake> {
        let args = self.wanted_args()?;
        let mut runs = Vec::new();
        for process in run.processes()? {
            let is_run_of = |name: &Word| {
                process.is(name)
                    && args.fit(process.args_for(name))
                    && (wanted == Truth::Fails || !runs_namesake(run, process, name))
            };
            if self.program.iter().any(is_run_of) {
                runs.push(process);
            }
        }
        Ok(runs)
    }

    /// The commands that started no process, and that may be what this check is about.
    pub(super) fn attempts<'a>(&self, run: &'a Run) -> Result<Vec<&'a Attempt>, Mistake> {
        let args = self.wanted_args()?;
        let mut attempts = Vec::new();
        for attempt in &run.record.attempts {
            let process = &attempt.process;
            let is_attempt_at = |name: &Word| {
                process.is(name) && (attempt.lacks_args || args.fit(process.args_for(name)))
            };
            let may_exit_so = attempt.is_built_in || self.allows_exit(Some(NOT_FOUND));
            if may_exit_so && self.program.iter().any(is_attempt_at) {
                attempts.push(attempt);
            }
        }
        Ok(attempts)
    }

    pub(super) fn finding(&self, run: &Run, wanted: Truth) -> Evaluated {
        let mut runs = self.runs(run, wanted)?;
        runs.retain(|process| self.allows_exit(process.exit));
        if !runs.is_empty() {
            return Ok(Finding::new(true, runs));
        }
        let attempts = self.attempts(run)?;
        let is_prohibition = wanted == Truth::Fails;
        // The exit code of a built-in is never known.
        let is_proven = |it: &&&Attempt| it.is_certain && !(it.is_built_in && self.exit.is_some());
        let proven = Vec::from_iter(attempts.iter().filter(is_proven).map(|it| describe(it)));
        if is_prohibition && !proven.is_empty() {
            return Ok(Finding::new(true, proven));
        }
        if let Some(open) = attempts.iter().find(|it| is_prohibition || it.is_built_in) {
            return Ok(Finding::new(Truth::Unknown, doubt_about(open)));
        }
        if !is_prohibition && let Some(cause) = self.missing_tool(run, &attempts)? {
            let remedy = "help: add the program to the scaffold, or to `stubs`".to_owned();
            return Ok(Finding::new(Truth::Unknown, [cause, remedy]));
        }
        let tried = attempts.iter().map(|attempt| describe(attempt));
        Ok(Finding::new(false, tried.chain(self.instead(run)?)))
    }

    /// How the agent did as the check asks, and met a program that the sandbox lacks.
    fn missing_tool(&self, run: &Run, attempts: &[&Attempt]) -> Result<Option<String>, Mistake> {
        // A script or a module that is not found may be one that the agent was to write.
        let is_of_tool = |it: &&&Attempt| {
            it.is_certain && it.process.script.is_none() && !it.process.program.contains(['/', '.'])
        };
        if let Some(attempt) = attempts.iter().find(is_of_tool) {
            return Ok(Some(describe(attempt)));
        }
        let is_agents_own =
            |process: &Process| run.changes().iter().any(|change| process.is(&change.path));
        let mut runs = self.runs(run, Truth::Holds)?.into_iter();
        let stopped = runs.find(|it| it.exit == Some(NOT_FOUND) && !is_agents_own(it));
        Ok(stopped.map(|process| format!("{process}: a program that it needs was not found")))
    }

    /// What ran in place of what the check asks for.
    pub(super) fn instead(&self, run: &Run) -> Result<Vec<String>, Mistake> {
        let all = run.processes()?;
        let mut lines = Vec::new();
        for process in all.iter().filter(|process| self.names(process)) {
            let is_namesake = self.program.iter().any(|name| runs_namesake(run, process, name));
            let remark = if is_namesake { ", which the agent wrote itself" } else { "" };
            lines.push(format!("instead: {process}{remark}"));
        }
        if lines.is_empty() {
            return Ok(summary("programs that ran", all.iter().map(|it| base_name(&it.program))));
        }
        Ok(lines)
    }
}

/// Whether `name` means a script that the agent was given, and `process` ran another file.
fn runs_namesake(run: &Run, process: &Process, name: &str) -> bool {
    run.record.namesakes.iter().any(|namesake| {
        is_called(&namesake.original, name) && process.names().any(|path| path == namesake.path)
    })
}

fn place_of(attempt: &Attempt) -> String {
    attempt.process.call().map_or("a script".to_owned(), |number| format!("tool call {number}"))
}

fn describe(attempt: &Attempt) -> String {
    let (place, command) = (place_of(attempt), attempt.process.command_line());
    match (attempt.is_built_in, attempt.is_certain) {
        (true, _) => format!("{place} has `{command}`, which is built into the shell"),
        (false, true) => format!("{place} tried `{command}`, which could not be started"),
        (false, false) => format!("{place} may have tried `{command}`, which did not start"),
    }
}

/// The regular expression for the built-in `name`, as a case file has it. `[`, `.` and `:` are
/// special in one language or both.
fn as_yaml_pattern(name: &str) -> String {
    if name.chars().all(char::is_alphanumeric) {
        name.to_owned()
    } else {
        format!("'{}'", regex::escape(name))
    }
}

/// Why `attempt` leaves a check open, and the remedy.
pub(super) fn doubt_about(attempt: &Attempt) -> [String; 2] {
    let name = base_name(&attempt.process.program);
    if attempt.is_built_in {
        return [
            format!(
                "{}, so it starts no process and skilljig cannot see whether it ran",
                describe(attempt)
            ),
            format!(
                "help: check the command's text, with `tool_used: {{name: shell, input: {}}}`",
                as_yaml_pattern(name)
            ),
        ];
    }
    [
        describe(attempt),
        format!(
            "help: install the program or add `stubs: {{{name}: {{}}}}`, so that skilljig can see it run"
        ),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rstest::rstest;

    use super::{Attempt, doubt_about};
    use crate::input::source::{Source, Word};
    use crate::run::Process;

    #[rstest]
    fn the_check_that_is_advised_for_a_built_in_matches_its_name(
        #[values("cd", "true", "[", "[[", ".", ":")] name: &str,
    ) {
        let process = Process { program: name.to_owned(), ..Process::default() };
        let attempt = Attempt { process, is_certain: true, is_built_in: true, lacks_args: false };
        let [_, help] = doubt_about(&attempt);
        let advised = Source::new("a.yaml", help.split('`').nth(1).unwrap());
        let check: BTreeMap<String, BTreeMap<String, Word>> = advised.yaml().unwrap();
        let input = crate::check::validate::regex(&check["tool_used"]["input"]).unwrap();
        assert!(input.is_match(name) && !input.is_match("ls"), "{help}");
    }
}
