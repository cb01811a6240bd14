//! Checks that several formats need, in their meaning of a pattern or a tool's name.

use super::keys::{Fields, is_blank, is_harmless, take_text};
use crate::case::Case;
use crate::check::{CallPart, CallPattern, Check, Kind, Pattern, ToolUsed};
use crate::error::{Error, Result};
use crate::util::text::shell_quote;
use crate::{command, judge, matches, none, tool_used};

/// These formats were made for Copilot CLI.
const COPILOT_TOOLS: [(&str, &str); 11] = [
    ("bash", "shell"),
    ("powershell", "shell"),
    ("view", "read"),
    ("create", "write"),
    ("edit", "edit"),
    ("apply_patch", "edit"),
    ("grep", "search"),
    ("glob", "search"),
    ("web_fetch", "web"),
    ("skill", "skill"),
    ("task", "subagent"),
];

pub(super) fn required(fields: &mut Fields, keys: &[&str]) -> Result<String> {
    take_text(fields, keys).ok_or_else(|| Error::input(format!("the key `{}` is missing", keys[0])))
}

pub(super) fn unsupported_type(kind: &str) -> Error {
    Error::input(format!("the type `{kind}` is not supported"))
}

/// As in other languages, `^` and `$` are the ends of the whole text unless `flags` has `m`.
pub(super) fn pattern(text: &str, flags: &str) -> Result<String> {
    let pattern = format!("(?-m)(?{flags}:{text})");
    Pattern::new(&pattern.as_str().into()).map_err(|_| {
        Error::input(format!("`{text}` is not a regular expression that skilljig supports"))
    })?;
    Ok(pattern)
}

/// `pattern` on all that the agent said, and not only on its last message.
pub(super) fn said(pattern: &str) -> Check {
    Kind::Said(pattern.into()).into()
}

pub(super) fn said_exactly(text: &str) -> Check {
    said(&regex::escape(text))
}

/// In any letter case.
pub(super) fn mentions(text: &str) -> Check {
    said(&format!("(?i){}", regex::escape(text)))
}

pub(super) fn has_answered() -> Check {
    matches(r"\S")
}

pub(super) fn negated_if(is_negative: bool, check: Check) -> Check {
    if is_negative { none([check]) } else { check }
}

pub(super) fn meets(criteria: &str) -> Check {
    judge(&format!("The work meets these criteria: {criteria}"))
}

pub(super) fn tool(name: &str) -> ToolUsed {
    tool_used(
        COPILOT_TOOLS.iter().find(|(own, _)| *own == name).map_or(name, |(_, neutral)| neutral),
    )
}

pub(super) fn on_part(part: CallPart, pattern: &str) -> Result<CallPattern> {
    let pattern = CallPattern { part, pattern: pattern.into() };
    pattern.validate().map_err(|mistake| Error::input(mistake.error.cause()))?;
    Ok(pattern)
}

/// For each tool whose name `names` matches, a call of it that all `patterns` fit.
pub(super) fn tools_matching(names: &str, patterns: &[CallPattern]) -> Result<Vec<ToolUsed>> {
    let regex = Pattern::new(&names.into()).map_err(|_| {
        Error::input(format!("`{names}` is not a regular expression that skilljig supports"))
    })?;
    let fitting = COPILOT_TOOLS.iter().filter(|(own, _)| matches!(regex.find(own), Ok(Some(_))));
    let neutral = indexmap::IndexSet::<&str>::from_iter(fitting.map(|(_, neutral)| *neutral));
    if neutral.is_empty() {
        return Err(Error::input(format!(
            "`{names}` does not match any of the tools that all agents have"
        )));
    }
    let with_patterns = |name| ToolUsed { patterns: patterns.to_vec(), ..tool_used(name) };
    Ok(neutral.into_iter().map(with_patterns).collect())
}

/// The same for a prohibition, which also covers the tools that only some agents have.
pub(super) fn forbidden_tools(names: &str, patterns: &[CallPattern]) -> Result<Vec<ToolUsed>> {
    let by_name = [&[on_part(CallPart::Name, names)?], patterns].concat();
    let mut tools = tools_matching(names, patterns).unwrap_or_default();
    tools.push(ToolUsed { patterns: by_name, ..tool_used("*") });
    Ok(tools)
}

/// A key that is left of a grader's entry would narrow it, so the entry cannot be used without it.
pub(super) fn refuse_rest(entry: &Fields) -> Result<()> {
    match entry.iter().find(|(key, value)| !is_blank(value) && !is_harmless(key)) {
        Some((key, _)) => Err(Error::input(format!("`{key}` or its value is not supported"))),
        None => Ok(()),
    }
}

/// A Python expression on `output`, the answer, and `added`, the paths of the new files.
pub(super) fn python(expression: &str) -> Check {
    const PROGRAM: &str = "import json, os, re, sys; run = json.load(open(os.environ['SKILLJIG_RUN'])); \
        output = run['answer']; added = [it['path'] for it in run['changes'] if it['kind'] == 'added']; \
        sys.excepthook = lambda *error: (print(error[1], flush=True), os._exit(126)); sys.exit(not eval(sys.argv[1]))";
    command(&format!("python3 -I -c {} {}", shell_quote(PROGRAM), shell_quote(expression)))
        .name(expression)
}

impl Case {
    pub(super) fn add_grader(&mut self, name: &str, grader: Result<Check>) {
        match grader {
            Ok(check) => self.grading.checks.push(check.name(name)),
            Err(why) => self.cannot_honour(format!("the grader {name}: {why}")),
        }
    }

    /// The last step for a case of a format in which an answer needs no tool.
    pub(super) fn finished(mut self) -> Self {
        let checks = self.all_checks();
        if self.import.unsupported.is_empty()
            && (self.conversation().is_empty() || checks.is_empty())
        {
            self.cannot_honour("it needs a prompt and a grader");
        }
        let reads_answer = |check: &Check| {
            check.is_judged()
                || Check::leaves(std::slice::from_ref(check)).any(|it| it.shell_command().is_some())
        };
        self.grading.allow_idle =
            checks.iter().any(reads_answer) || !checks.iter().any(Check::is_positive);
        self
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::Truth;
    use crate::run::{Record, Run, ToolCall};

    #[rstest]
    #[case("sql", Truth::Fails)]
    #[case("view", Truth::Holds)]
    fn a_prohibition_covers_a_tool_that_only_one_agent_has(
        #[case] name: &str,
        #[case] result: Truth,
    ) {
        let tools = vec![ToolCall { name: name.to_owned(), ..ToolCall::default() }];
        let run = Run::new(Record { tools, ..Record::default() }, Default::default(), "run".into());
        let check = none(forbidden_tools("^(task|sql)$", &[]).unwrap());
        assert_eq!(check.evaluate(&run).result, result);
    }
}
