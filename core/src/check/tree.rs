//! The checks, as case files and Rust tests both state them.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::function::Function;
use super::{ExitCode, FileRead, JsonField, Order};
use crate::input::source::Word;
use crate::input::syntax::{WordOr, short_or_long, words};
use crate::util::text::file_name_for;

/// Something that must be true of a run. Functions such as [`skill_used`](crate::skill_used) make
/// one; [`all`](crate::all), [`any`](crate::any) and [`none`](crate::none) combine them.
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let careful: Check = all([skill_used("secret-audit"), none([ran("curl")])]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    #[doc(hidden)]
    pub what: Kind,
    /// The key in the case file, for errors that concern the whole check.
    #[doc(hidden)]
    pub key: Word,
    #[doc(hidden)]
    pub name: Option<String>,
    #[doc(hidden)]
    pub kind: Option<String>,
    #[doc(hidden)]
    pub weight: Option<f64>,
    /// How many checks before it in its list have the same shell command.
    #[doc(hidden)]
    pub repeat: usize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Kind {
    /// Every one of these checks holds.
    All(Vec<Check>),
    /// At least one of these checks holds.
    Any(Vec<Check>),
    /// Every one of these checks fails.
    None(Vec<Check>),
    /// The final answer contains this text.
    Contains(Word),
    /// The final answer matches this regular expression.
    Matches(Word),
    /// The final answer is close to a text, by normalised edit distance.
    Similar(Similar),
    /// With `true`, the agent called no tool.
    NoTools(bool),
    /// The agent called this tool. Refused and failed calls count.
    ToolUsed(
        #[serde(deserialize_with = "short_or_long")]
        #[schemars(with = "WordOr<ToolUsed>")]
        ToolUsed,
    ),
    /// The first calls of these tools came in this order.
    ToolOrder(Vec<WordOr<ToolUsed>>),
    /// `first` happened before the earliest `then`. The check fails if `then` never happened.
    Before(Order),
    /// `first` happened before each `then`, and after the previous one. The check fails if `then` never happened.
    AlwaysBefore(Order),
    /// This skill's text reached the model.
    SkillUsed(Word),
    /// This skill was listed to the model.
    SkillAvailable(Word),
    /// The agent called a tool of this MCP server.
    McpUsed(WordOr<McpName>),
    /// The agent had a tool of this MCP server.
    McpAvailable(WordOr<McpName>),
    /// A hook stopped a call of this tool. With `true`, a hook stopped anything.
    HookBlocked(Word),
    /// The user got a question or a permission prompt that matches this regular expression.
    Asked(Word),
    /// A permission rule or the user refused a call of this tool. With `true`, a call of any tool.
    Denied(Word),
    /// This program or script was executed. Under `none`, an attempt to start it counts too.
    Ran(
        #[serde(deserialize_with = "short_or_long")]
        #[schemars(with = "WordOr<Ran>")]
        Ran,
    ),
    /// A file matches this glob.
    FileExists(Word),
    /// A file has this text or regular expression.
    FileContains(FileContains),
    /// A file had this text or regular expression after any tool call, or in one of the agent's commits.
    EverContained(FileContains),
    /// The agent's tools, or a process that they started, opened a matching file for reading.
    FileRead(
        #[serde(deserialize_with = "short_or_long")]
        #[schemars(with = "WordOr<FileRead>")]
        FileRead,
    ),
    /// A field of a JSON file, or of the final answer, equals a value or matches a regular expression.
    Json(JsonField),
    /// A file that matches this glob was added, changed or deleted.
    Changed(Word),
    /// Nothing changed outside these globs.
    OnlyChanged(
        #[serde(deserialize_with = "words")]
        #[schemars(with = "WordOr<Vec<Word>>")]
        Vec<Word>,
    ),
    /// A file or a command's output equals its committed copy.
    Snapshot(Snapshot),
    /// This shell command exits with 0 in the sandbox, after the agent has finished.
    Command(Word),
    /// A second model answers yes to this question about the diff, the answer and the tool log.
    Judge(WordOr<Question>),
    /// The trial cost at most this many US dollars.
    MaxCost(f64),
    /// The trial took at most this many tokens.
    MaxTokens(u64),
    /// The agent made at most this many tool calls.
    MaxToolCalls(usize),
    /// Rust tests only.
    #[serde(skip)]
    Function(Function),
    /// Like `Matches`, on all that the agent said. Some other tools grade that.
    #[serde(skip)]
    Said(Word),
    /// An imported task's own grader, for its stage at this place.
    #[serde(skip)]
    Verifier(usize),
    /// What a check becomes in Rust when it is given this option, which it does not take.
    #[serde(skip)]
    Misused(String),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Similar {
    pub text: Word,
    /// From 0 to 1, where 1 is the same text.
    pub min: f64,
}

/// A check on the tool log. See [`tool_used`](crate::tool_used).
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let check: Check = tool_used("shell").input("pytest").max(3).into();
/// ```
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "A check on the tool log.")]
#[must_use]
pub struct ToolUsed {
    /// A neutral name such as `shell`, or the agent's own.
    #[doc(hidden)]
    pub name: Word,
    /// A regular expression that the call's input, or a text in it, must match. A shell call's description does not count.
    #[doc(hidden)]
    pub input: Option<Word>,
    /// A regular expression that the call's result, as the model got it, must match.
    #[doc(hidden)]
    pub output: Option<Word>,
    /// With `true`, only calls that succeeded. With `false`, only failed and refused ones.
    pub(crate) succeeded: Option<bool>,
    /// The minimum number of calls. The default is 1, or 0 when `max` is 0.
    #[doc(hidden)]
    pub min: Option<usize>,
    /// The maximum number of calls.
    #[doc(hidden)]
    pub max: Option<usize>,
    /// What another tool's eval asks of the call.
    #[serde(skip)]
    pub(crate) patterns: Vec<super::CallPattern>,
}

/// A check on the process log. See [`ran`](crate::ran).
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let check: Check = ran("git").args(["commit"]).exit(0).into();
/// ```
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "A check on the process log.")]
#[must_use]
pub struct Ran {
    /// The name of a program or script, or the end of its path. A list means any of them.
    #[doc(hidden)]
    #[serde(deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub program: Vec<Word>,
    /// A regular expression over the arguments, or a list that they must contain in order.
    #[doc(hidden)]
    pub args: Option<WordOr<Vec<Word>>>,
    /// The exit code, or `nonzero` for any that means a failure.
    #[doc(hidden)]
    pub exit: Option<ExitCode>,
}

/// A check on the text of files. See [`file_contains`](crate::file_contains).
///
/// ```
/// # use skilljig_core as skilljig;
/// # use skilljig::*;
/// let check: Check = file_contains("**", "TODO").exclude(["docs"]).into();
/// ```
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "A check on the text of files.")]
#[must_use]
pub struct FileContains {
    /// A glob; `**` is every file.
    #[doc(hidden)]
    pub path: Word,
    /// Globs of files to leave out.
    #[serde(default, deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub(crate) exclude: Vec<Word>,
    #[doc(hidden)]
    pub text: Option<Word>,
    #[doc(hidden)]
    pub regex: Option<Word>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    /// A file in the workspace.
    pub path: Option<Word>,
    /// A shell command whose standard output is compared.
    pub command: Option<Word>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpName {
    pub server: Word,
    pub tool: Option<Word>,
    /// A regular expression that the call's input, or a text in it, must match.
    pub input: Option<Word>,
    /// A regular expression that the call's result, as the model got it, must match.
    pub output: Option<Word>,
    /// With `true`, only calls that succeeded. With `false`, only failed and refused ones.
    pub succeeded: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub question: Word,
    /// How many times to ask the judge. The majority decides.
    pub votes: Option<std::num::NonZeroU8>,
    /// Globs of files that the judge gets too: text, images, PDF and Office documents.
    #[serde(default, deserialize_with = "words")]
    #[schemars(with = "WordOr<Vec<Word>>")]
    pub files: Vec<Word>,
}

impl Question {
    /// The name under which a run keeps the judge's answer.
    pub fn key(&self) -> String {
        let files: String = self.files.iter().map(|glob| format!("\n# with {glob}")).collect();
        format!("{}{files}", self.question)
    }
}

impl From<Word> for Question {
    fn from(question: Word) -> Self {
        Self { question, votes: None, files: Vec::new() }
    }
}

impl From<Word> for ToolUsed {
    fn from(name: Word) -> Self {
        Self { name, ..Self::default() }
    }
}

impl From<Word> for Ran {
    fn from(program: Word) -> Self {
        Self { program: vec![program], ..Self::default() }
    }
}

impl From<Word> for McpName {
    fn from(server: Word) -> Self {
        Self { server, ..Self::default() }
    }
}

impl From<Kind> for Check {
    fn from(what: Kind) -> Self {
        Self { what, key: Word::default(), name: None, kind: None, weight: None, repeat: 0 }
    }
}

impl ToolUsed {
    pub(crate) fn fewest(&self) -> usize {
        self.min.unwrap_or(usize::from(self.max != Some(0)))
    }
}

impl Snapshot {
    pub fn subject(&self) -> &str {
        self.path.as_deref().or(self.command.as_deref()).unwrap_or_default()
    }

    /// The name of the committed copy, in its case's folder of snapshots.
    pub fn file_name(&self) -> String {
        let extension = if self.path.is_some() { "snap" } else { "out" };
        format!("{}.{extension}", file_name_for(self.subject()))
    }
}

impl Check {
    #[doc(hidden)]
    pub fn children(&self) -> &[Check] {
        match &self.what {
            Kind::All(checks) | Kind::Any(checks) | Kind::None(checks) => checks,
            _ => &[],
        }
    }

    /// This check and all below it, in the order written.
    #[doc(hidden)]
    pub fn walk(&self) -> Vec<&Check> {
        std::iter::once(self).chain(self.children().iter().flat_map(Check::walk)).collect()
    }

    /// The rule of a `before` or `always_before` check.
    pub(crate) fn order(&self) -> Option<&Order> {
        match &self.what {
            Kind::Before(rule) | Kind::AlwaysBefore(rule) => Some(rule),
            _ => None,
        }
    }

    /// This check, or those that it puts in order.
    #[doc(hidden)]
    pub fn parts(&self) -> Vec<&Check> {
        self.order().map_or(vec![self], Order::parts)
    }

    /// The programs whose runs this check itself looks for.
    #[doc(hidden)]
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let names = self.parts().into_iter().flat_map(|part| match &part.what {
            Kind::Ran(ran) => &ran.program[..],
            _ => &[],
        });
        names.map(|name| &*name.text)
    }

    /// The text, pattern or command in this check's own value.
    pub(crate) fn free_text(&self) -> Option<&Word> {
        match &self.what {
            Kind::Contains(text)
            | Kind::Matches(text)
            | Kind::Command(text)
            | Kind::Asked(text) => Some(text),
            Kind::FileContains(contains) | Kind::EverContained(contains) => {
                contains.text.as_ref().or(contains.regex.as_ref())
            }
            _ => None,
        }
    }

    /// The shell command that must run in the sandbox before this check can be evaluated.
    #[doc(hidden)]
    pub fn shell_command(&self) -> Option<&str> {
        match &self.what {
            Kind::Command(command) => Some(command),
            Kind::Snapshot(snapshot) => snapshot.command.as_deref(),
            _ => None,
        }
    }

    /// The name under which a run keeps the output of this check's shell command.
    pub(crate) fn command_key(&self) -> Option<String> {
        if let Kind::Verifier(stage) = self.what {
            return Some(format!("# verifier {stage}"));
        }
        let command = self.shell_command()?;
        Some(match self.repeat {
            0 => command.to_owned(),
            repeat => format!("{command}\n# repeat {repeat}"),
        })
    }

    /// `checks` with their `repeat` set, so that a command that stands twice has two outputs.
    pub(crate) fn numbered(checks: &[Self]) -> Vec<Self> {
        fn number(checks: &mut [Check], seen: &mut HashMap<String, usize>) {
            for check in checks {
                if let Some(command) = check.shell_command() {
                    let count = seen.entry(command.to_owned()).or_default();
                    check.repeat = *count;
                    *count += 1;
                }
                if let Kind::All(below) | Kind::Any(below) | Kind::None(below) = &mut check.what {
                    number(below, seen);
                }
            }
        }
        let mut checks = checks.to_vec();
        number(&mut checks, &mut HashMap::new());
        checks
    }

    /// This check with each one at the ends of its tree replaced by `keep`'s answer, if any is left.
    #[doc(hidden)]
    pub fn pruned(&self, keep: &mut impl FnMut(&Self) -> Option<Self>) -> Option<Self> {
        let combine = match &self.what {
            Kind::All(_) => Kind::All,
            Kind::Any(_) => Kind::Any,
            Kind::None(_) => Kind::None,
            _ => return keep(self),
        };
        let rest: Vec<Self> = self.children().iter().filter_map(|it| it.pruned(keep)).collect();
        (!rest.is_empty()).then(|| Self { what: combine(rest), ..self.clone() })
    }

    /// This check without what it says about the use of the skills called `names`, if anything is left.
    pub(crate) fn apart_from(&self, names: &[&str]) -> Option<Self> {
        let loads_one = |used: &ToolUsed| {
            let may_name =
                |name: &&str| used.input_pattern().is_none_or(|input| input.contains(name));
            ["skill", "Skill", "activate_skill"].contains(&&*used.name)
                && names.iter().any(may_name)
        };
        self.pruned(&mut |check| match &check.what {
            Kind::SkillUsed(skill) | Kind::SkillAvailable(skill)
                if names.contains(&crate::input::skill::without_plugin(skill)) =>
            {
                None
            }
            Kind::ToolUsed(used) if loads_one(used) => None,
            Kind::Before(rule) | Kind::AlwaysBefore(rule)
                if rule.parts().iter().any(|it| it.apart_from(names).is_none()) =>
            {
                None
            }
            Kind::ToolOrder(order) => {
                let rest = order.iter().filter(|used| !loads_one(&used.long()));
                let what = match Vec::from_iter(rest.cloned()) {
                    rest if rest.len() > 1 => Kind::ToolOrder(rest),
                    rest => Kind::ToolUsed(rest.first()?.long()),
                };
                Some(Self { what, ..check.clone() })
            }
            _ => Some(check.clone()),
        })
    }

    /// Whether this check itself is on how the agent worked or what it said, not on what it left.
    #[doc(hidden)]
    pub fn is_on_how_the_agent_worked(&self) -> bool {
        !matches!(
            self.what,
            Kind::Json(JsonField { path: Some(_), .. })
                | Kind::All(_)
                | Kind::Any(_)
                | Kind::None(_)
                | Kind::FileExists(_)
                | Kind::FileContains(_)
                | Kind::Changed(_)
                | Kind::OnlyChanged(_)
                | Kind::Snapshot(_)
                | Kind::Command(_)
                | Kind::Verifier(_)
                | Kind::Function(_)
        )
    }

    /// The checks at the ends of these trees, in the order of their findings.
    #[doc(hidden)]
    pub fn leaves(checks: &[Self]) -> impl Iterator<Item = &Self> {
        checks.iter().flat_map(Self::walk).filter(|check| check.children().is_empty())
    }

    #[doc(hidden)]
    pub fn is_judged(&self) -> bool {
        self.walk().iter().any(|check| matches!(check.what, Kind::Judge(_)))
    }

    pub(crate) fn has_function(&self) -> bool {
        self.walk().iter().any(|check| matches!(check.what, Kind::Function(_)))
    }

    /// Whether this check can hold only when the agent did or said something.
    #[doc(hidden)]
    pub fn is_positive(&self) -> bool {
        self.demands_action(true)
    }

    fn demands_action(&self, wanted: bool) -> bool {
        let any_demands = |wanted| self.children().iter().any(|child| child.demands_action(wanted));
        let all_demand = |wanted| self.children().iter().all(|child| child.demands_action(wanted));
        match (&self.what, wanted) {
            (Kind::All(_), true) | (Kind::Any(_), false) => any_demands(wanted),
            (Kind::All(_), false) | (Kind::Any(_), true) => all_demand(wanted),
            (Kind::None(_), true) => any_demands(false),
            (Kind::None(_), false) => all_demand(true),
            (Kind::NoTools(no_tools), _) => *no_tools != wanted,
            (Kind::ToolUsed(used), _) => (used.fewest() > 0) == wanted,
            (Kind::SkillAvailable(_) | Kind::McpAvailable(_), _) => false,
            // It may ask for anything.
            (Kind::Function(_), _) => true,
            (
                Kind::OnlyChanged(_)
                | Kind::MaxCost(_)
                | Kind::MaxTokens(_)
                | Kind::MaxToolCalls(_),
                _,
            ) => !wanted,
            _ => wanted,
        }
    }
}
