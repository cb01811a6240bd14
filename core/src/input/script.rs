//! A script: the steps of a stand-in for the model.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::input::skill::without_plugin;
use crate::input::syntax::WordOr;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "StepKeys")]
pub enum Step {
    /// One reply that makes these calls.
    Act(Vec<Action>),
    /// Loads the first offered skill whose description has this text, if there is one.
    SkillAbout(String),
    /// One reply that ends the turn.
    Say(String),
    /// One question: by the question tool where the model has one, else as the answer of the turn.
    Ask(String),
    If {
        context: String,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
}

/// A tool call in neutral terms, which each agent words in its own way.
#[derive(Clone, Debug)]
pub enum Action {
    Skill(String),
    Read(String),
    Write(Write),
    Edit(Edit),
    Shell(String),
    Mcp(Mcp),
    Subagent(Subagent),
    Tool(NativeTool),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub path: String,
    pub content: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mcp {
    pub server: String,
    pub tool: String,
    #[serde(default)]
    pub input: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subagent {
    pub prompt: String,
    /// The steps of the subagent's own model.
    pub script: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NativeTool {
    pub name: String,
    #[serde(default = "no_input")]
    pub input: Value,
}

/// For `deserialize_with`: reads a list of scripts, each of them steps or a file's path.
pub fn scripts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<WordOr<Vec<Step>>>, D::Error> {
    let scripts = Vec::deserialize(input)?.into_iter().map(|script| match script {
        WordOr::Word(path) => WordOr::Word(path),
        WordOr::Long(Steps(steps)) => WordOr::Long(steps),
    });
    Ok(scripts.collect())
}

/// It is only there for its error message: a list of steps is easily written for a list of scripts.
struct Steps(Vec<Step>);

impl<'de> Deserialize<'de> for Steps {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(StepsVisitor)
    }
}

struct StepsVisitor;

impl<'de> Visitor<'de> for StepsVisitor {
    type Value = Steps;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a whole script, which is a list of steps, as in `[[shell: ls, say: Done.]]`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Steps, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Steps)
    }
}

fn no_input() -> Value {
    Value::Object(Map::new())
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct About {
    /// A text that the skill's description must contain.
    about: String,
}

/// One step of a script.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StepKeys {
    /// Loads a skill.
    skill: Option<WordOr<About>>,
    /// Reads a file.
    read: Option<String>,
    /// Writes a file.
    write: Option<Write>,
    /// Replaces a text in a file.
    edit: Option<Edit>,
    /// Runs a shell command. `{{skills}}` is the folder that holds the skills.
    shell: Option<String>,
    /// Calls a tool of an MCP server.
    mcp: Option<Mcp>,
    /// Starts a subagent and waits for it.
    subagent: Option<Subagent>,
    /// Calls a tool by the name that the agent gives it.
    tool: Option<NativeTool>,
    /// Makes these calls in one reply.
    parallel: Option<Vec<Step>>,
    /// Answers the user, which ends the turn.
    say: Option<String>,
    /// Asks the user a question. It uses the agent's question tool if there is one, and otherwise works like `say`.
    ask: Option<String>,
    /// Runs the steps under `then` if the agent sent this text to the model, and otherwise those under `else`.
    if_context: Option<String>,
    then: Option<Vec<Step>>,
    #[serde(rename = "else")]
    otherwise: Option<Vec<Step>>,
}

impl TryFrom<StepKeys> for Step {
    type Error = &'static str;

    fn try_from(keys: StepKeys) -> Result<Self, Self::Error> {
        if keys.if_context.is_some() != (keys.then.is_some() || keys.otherwise.is_some()) {
            return Err("`if_context` must be in the same step as its `then` or `else`");
        }
        let then = keys.then.unwrap_or_default();
        let otherwise = keys.otherwise.unwrap_or_default();
        let actions = [
            keys.read.map(Action::Read),
            keys.write.map(Action::Write),
            keys.edit.map(Action::Edit),
            keys.shell.map(Action::Shell),
            keys.mcp.map(Action::Mcp),
            keys.subagent.map(Action::Subagent),
            keys.tool.map(Action::Tool),
        ];
        let others = [
            keys.skill.map(|skill| match skill {
                WordOr::Word(name) => Self::Act(vec![Action::Skill(name.text)]),
                WordOr::Long(About { about }) => Self::SkillAbout(about),
            }),
            keys.parallel.map(in_parallel).transpose()?,
            keys.say.map(Self::Say),
            keys.ask.map(Self::Ask),
            keys.if_context.map(|context| Self::If { context, then, otherwise }),
        ];
        let calls = actions.into_iter().flatten().map(|action| Self::Act(vec![action]));
        let steps: Vec<Self> = calls.chain(others.into_iter().flatten()).collect();
        let [step] = steps
            .try_into()
            .map_err(|_| "a step must have exactly one action with a value: start each step with its own `-`")?;
        Ok(step)
    }
}

fn in_parallel(steps: Vec<Step>) -> Result<Step, &'static str> {
    let calls = steps.into_iter().map(|step| match step {
        Step::Act(actions) => Some(actions),
        _ => None,
    });
    let calls = calls.collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty());
    Ok(Step::Act(calls.ok_or("`parallel` must be a list of tool calls")?.concat()))
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        StepKeys::json_schema(generator)
    }
}

impl From<&Mcp> for crate::run::McpTool {
    fn from(call: &Mcp) -> Self {
        Self { server: call.server.clone(), tool: call.tool.clone() }
    }
}

/// Takes the loads of the skills called `names` out of `steps`, in any branch and at any depth.
pub fn remove_loads(steps: &mut Vec<Step>, names: &[&str]) {
    for step in steps.iter_mut() {
        match step {
            Step::Act(actions) => actions.retain_mut(|action| match action {
                Action::Skill(name) => !names.contains(&without_plugin(name)),
                Action::Subagent(subagent) => {
                    remove_loads(&mut subagent.script, names);
                    true
                }
                _ => true,
            }),
            Step::If { then, otherwise, .. } => {
                remove_loads(then, names);
                remove_loads(otherwise, names);
            }
            Step::SkillAbout(_) | Step::Say(_) | Step::Ask(_) => {}
        }
    }
    steps.retain(|step| !matches!(step, Step::Act(actions) if actions.is_empty()));
}

/// The calls that `steps` can make, in any branch and at any depth.
pub fn actions_in<'a>(steps: &'a [Step]) -> Vec<&'a Action> {
    let with_own = |action: &'a Action| match action {
        Action::Subagent(subagent) => [vec![action], actions_in(&subagent.script)].concat(),
        _ => vec![action],
    };
    let of_step = |step: &'a Step| match step {
        Step::Act(actions) => actions.iter().flat_map(with_own).collect(),
        Step::If { then, otherwise, .. } => [actions_in(then), actions_in(otherwise)].concat(),
        _ => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}
