//! Mistakes in a check that would let it pass or fail whatever the agent does.

use std::collections::BTreeMap;
use std::sync::Mutex;

use globset::GlobSet;
use regex::{Regex, RegexBuilder};

use super::tree::McpName;
use super::{Check, Kind, Pattern, ToolUsed};
use crate::error::{Error, causes};
use crate::input::skill::without_plugin;
use crate::input::source::{Mistake, Word};
use crate::input::syntax::WordOr;
use crate::run::{Tool, parse_glob};
use crate::util::sync::locked;
use crate::util::text::suggestion;

/// The names that mean something in one trial.
pub struct Vocabulary<'a> {
    pub agent: &'a str,
    /// The agent's own names.
    pub tools: &'a [String],
    /// Tools that the agent has, but does not give this model.
    pub lacking_tools: &'a [String],
    pub skills: &'a [String],
    /// Skills of the project that the agent does not get.
    pub absent_skills: &'a [String],
    /// MCP servers, each with its tools once those are known.
    pub mcp: &'a [(String, Option<Vec<String>>)],
}

impl Check {
    /// Looks at this check alone, not at those below it.
    #[doc(hidden)]
    pub fn validate(&self, known: &Vocabulary) -> Result<(), Mistake> {
        let has_fit_weight = self.weight.is_none_or(|weight| (0.0..=1e9).contains(&weight));
        self.require(
            has_fit_weight,
            "a `weight` cannot be negative, or above a billion",
            "write a number such as 2",
        )?;
        match &self.what {
            Kind::All(checks) | Kind::Any(checks) | Kind::None(checks) => self.require(
                !checks.is_empty(),
                "this list of checks is empty",
                "add a check, or remove it",
            ),
            Kind::Contains(text) => self.not_blank(text),
            Kind::Function(_) | Kind::Verifier(_) => Ok(()),
            Kind::Misused(option) => self.require(
                false,
                &format!("this check does not take `{option}`"),
                "remove that call",
            ),
            Kind::Json(field) => field.validate(self),
            Kind::Command(text) => match super::command::ignored_negation(text) {
                Some(negated) => Err(text.blame(
                    Error::input(format!(
                        "bash continues when `! {negated}` fails, so that line checks nothing"
                    ))
                    .remedy("add `|| exit 1` after it"),
                )),
                None => self.not_blank(text),
            },
            Kind::Matches(pattern) | Kind::Said(pattern) => {
                self.not_blank(pattern).and_then(|()| Pattern::new(pattern).map(drop))
            }
            Kind::Asked(pattern) => self.not_blank(pattern).and_then(|()| regex(pattern).map(drop)),
            Kind::Judge(asked) => {
                self.not_blank(&asked.long().question)?;
                globs(&asked.long().files)?;
                self.require(
                    asked.long().votes.is_none_or(|votes| votes.get() % 2 == 1),
                    "an even number of votes can end in a tie",
                    "use 3 or 5",
                )
            }
            Kind::Similar(similar) => {
                let in_range = similar.min > 0.0 && similar.min <= 1.0;
                self.require(in_range, "`min` must be above 0 and at most 1", "write 80% as 0.8")
            }
            Kind::ToolUsed(used) => {
                let possible = used.max.is_none_or(|max| used.fewest() <= max);
                self.require(possible, "`min` is above `max`", "swap them")?;
                let can_fail = used.fewest() > 0 || used.max.is_some();
                self.require(can_fail, "`min: 0` without `max` always holds", "add `max`")?;
                used.validate(known)
            }
            Kind::ToolOrder(order) => {
                self.require(
                    order.len() > 1,
                    "`tool_order` needs at least two tools",
                    "use `tool_used`",
                )?;
                order.iter().map(WordOr::long).try_for_each(|used| {
                    let uncounted = used.min.is_none() && used.max.is_none();
                    self.require(
                        uncounted,
                        "`tool_order` does not take `min` or `max`",
                        "use `tool_used` for counts",
                    )?;
                    used.validate(known)
                })
            }
            Kind::SkillAvailable(skill) if known.absent_skills.contains(&skill.text) => Ok(()),
            Kind::SkillUsed(skill)
                if known.absent_skills.contains(&skill.text)
                    && !known.skills.contains(&skill.text) =>
            {
                Err(skill.blame(
                    Error::input(format!(
                        "the agent does not get the skill `{skill}`, so it cannot use it"
                    ))
                    .remedy("add it to `skills`"),
                ))
            }
            Kind::SkillUsed(skill) | Kind::SkillAvailable(skill) => {
                let listed = known
                    .skills
                    .iter()
                    .any(|name| *name == **skill || name == without_plugin(skill));
                if listed {
                    Ok(())
                } else {
                    Err(unknown("skill", skill, known.skills.iter().chain(known.absent_skills)))
                }
            }
            Kind::McpUsed(mcp) => mcp.long().validate(known),
            Kind::McpAvailable(mcp) => {
                let is_plain = mcp.long().filter().is_empty();
                self.require(
                    is_plain,
                    "`mcp_available` does not take `input`, `output` or `succeeded`",
                    "to check calls, use `mcp_used`",
                )?;
                mcp.long().validate(known)
            }
            Kind::HookBlocked(tool) => self.tool_or_true("hook_blocked", tool, known),
            Kind::Denied(tool) => self.tool_or_true("denied", tool, known),
            Kind::Before(rule) | Kind::AlwaysBefore(rule) => rule.validate(self, known),
            Kind::FileRead(read) => {
                read.except_by.iter().try_for_each(|program| self.not_blank(program))?;
                read.globs().map(drop)
            }
            Kind::Ran(ran) => ran.validate(self),
            Kind::FileExists(glob) | Kind::Changed(glob) => globs([glob]).map(drop),
            Kind::OnlyChanged(allowed) => globs(allowed).map(drop),
            Kind::FileContains(contains) | Kind::EverContained(contains) => {
                globs(contains.exclude.iter().chain([&contains.path]))?;
                match (&contains.text, &contains.regex) {
                    (Some(text), None) => self.not_blank(text),
                    (None, Some(pattern)) => Pattern::new(pattern).map(drop),
                    _ => self.require(
                        false,
                        "this check needs `text` or `regex`",
                        "give exactly one",
                    ),
                }
            }
            Kind::Snapshot(snapshot) => {
                let one = snapshot.path.is_some() != snapshot.command.is_some();
                self.require(one, "`snapshot` needs `path` or `command`", "give exactly one")
            }
            Kind::MaxCost(dollars) => {
                self.require(*dollars >= 0.0, "a cost cannot be negative", "give US dollars")
            }
            Kind::NoTools(_) | Kind::MaxTokens(_) | Kind::MaxToolCalls(_) => Ok(()),
        }
    }

    pub(super) fn require(
        &self,
        condition: bool,
        cause: &str,
        remedy: &str,
    ) -> Result<(), Mistake> {
        if condition { Ok(()) } else { Err(self.key.blame(Error::input(cause).remedy(remedy))) }
    }

    fn tool_or_true(&self, key: &str, tool: &Word, known: &Vocabulary) -> Result<(), Mistake> {
        let remedy = format!("write `none: [{key}: true]`");
        self.require(tool.text != "false", &format!("`{key}` takes a tool or `true`"), &remedy)?;
        if tool.text == "true" { Ok(()) } else { check_tool_name(tool, known) }
    }

    fn not_blank(&self, text: &str) -> Result<(), Mistake> {
        self.require(!text.trim().is_empty(), "this check is empty", "give it a value")
    }
}

impl ToolUsed {
    fn validate(&self, known: &Vocabulary) -> Result<(), Mistake> {
        if !self.is_on_any_tool() {
            check_tool_name(&self.name, known)?;
        }
        if known.lacking_tools.contains(&self.name.text) {
            let message = format!("with this model, {} has no `{}` tool", known.agent, self.name);
            let remedy = "check the programs that it runs instead, for example with `ran: curl`, or \
                          limit the case with `only_for`";
            return Err(self.name.blame(Error::input(message).remedy(remedy)));
        }
        self.filter().validate()
    }
}

impl McpName {
    fn validate(&self, known: &Vocabulary) -> Result<(), Mistake> {
        let Some((_, tools)) = known.mcp.iter().find(|(server, _)| *server == *self.server) else {
            return Err(unknown(
                "MCP server",
                &self.server,
                known.mcp.iter().map(|(server, _)| server),
            ));
        };
        match self.tool.as_ref().zip(tools.as_ref()) {
            Some((tool, tools)) if !tools.contains(&tool.text) => {
                Err(unknown("MCP tool", tool, tools))
            }
            _ => self.filter().validate(),
        }
    }
}

/// One of `tools` that ends in `*` stands for all that start alike.
pub fn is_among_tools(name: &str, tools: &[String]) -> bool {
    tools
        .iter()
        .any(|own| own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start)))
}

pub fn check_tool_name(name: &Word, known: &Vocabulary) -> Result<(), Mistake> {
    if Tool::named(name).is_some() || is_among_tools(name, known.tools) {
        return Ok(());
    }
    let all = <Tool as strum::VariantNames>::VARIANTS
        .iter()
        .copied()
        .chain(known.tools.iter().map(String::as_str));
    let error = Error::input(format!("{} has no tool `{name}`", known.agent));
    Err(name.blame(error.remedy(suggestion(name, all))))
}

fn unknown<S: AsRef<str>>(noun: &str, word: &Word, known: impl IntoIterator<Item = S>) -> Mistake {
    word.blame(Error::input(format!("unknown {noun} `{word}`")).remedy(suggestion(word, known)))
}

/// `^` and `$` match at every line, as they do in grep.
pub fn regex(pattern: &Word) -> Result<Regex, Mistake> {
    if pattern.contains('\u{8}') {
        let error = Error::input(r"in double quotes, `\b` is a backspace, not a word boundary");
        return Err(pattern.blame(error.remedy("use single quotes")));
    }
    compiled(pattern).map_err(|cause| invalid_regex(pattern, &cause))
}

pub(super) fn invalid_regex(pattern: &Word, cause: &dyn std::error::Error) -> Mistake {
    let cause = causes::of_regex(&cause.to_string());
    let error = Error::input(format!("`{pattern}` is not a valid regular expression: {cause}"));
    pattern.blame(error.remedy(r"put `\` before a special character to match it literally"))
}

/// `audit` evaluates the same few patterns on thousands of conversations.
fn compiled(pattern: &str) -> Result<Regex, regex::Error> {
    const MOST_KEPT: usize = 256;
    static KEPT: Mutex<BTreeMap<String, Regex>> = Mutex::new(BTreeMap::new());
    if let Some(regex) = locked(&KEPT).get(pattern) {
        return Ok(regex.clone());
    }
    let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build()?;
    let mut kept = locked(&KEPT);
    if kept.len() < MOST_KEPT {
        kept.insert(pattern.to_owned(), regex.clone());
    }
    Ok(regex)
}

/// See [`parse_glob`].
pub fn globs<'a>(patterns: impl IntoIterator<Item = &'a Word>) -> Result<GlobSet, Mistake> {
    let mut all = Vec::new();
    for pattern in patterns {
        all.extend(parse_glob(pattern).map_err(|cause| {
            let error =
                Error::input(format!("`{pattern}` is not a valid glob for the workspace: {cause}"));
            pattern.blame(error.remedy("write a relative path, such as `src/**/*.py`"))
        })?);
    }
    let too_complex = Error::input("the globs of this check are too long or too complex")
        .remedy("use fewer or simpler globs");
    Ok(GlobSet::new(all).map_err(|_| too_complex)?)
}
