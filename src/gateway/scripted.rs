//! Replies from a script.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use crate::agent::{Agent, Lane, ScriptContext};
use crate::error::Result;
use crate::input::script::{Action, NativeTool, Step, Subagent};
use crate::protocol::{Block, Call, Reply, Request};
use crate::run::Tokens;
use crate::util::sync::locked;
use crate::util::text::BYTES_PER_TOKEN;

pub(crate) struct Scripted {
    workspace: String,
    cwd: String,
    state: Mutex<ScriptState>,
}

#[derive(Default)]
struct ScriptState {
    main: VecDeque<Step>,
    /// Asked for, but not heard from yet.
    expected: Vec<Subagent>,
    subagents: HashMap<String, VecDeque<Step>>,
    calls: usize,
}

impl Scripted {
    pub fn new(steps: &[Step], workspace: &str, cwd: &str) -> Self {
        Self {
            workspace: workspace.to_owned(),
            cwd: cwd.to_owned(),
            state: Mutex::new(ScriptState {
                main: steps.iter().cloned().collect(),
                ..ScriptState::default()
            }),
        }
    }

    pub(super) fn reply(
        &self,
        agent: &dyn Agent,
        request: &Request,
        lane: &Lane,
        request_bytes: usize,
    ) -> Result<Reply> {
        let mut state = locked(&self.state);
        let next = match state.steps_of(lane) {
            Some(steps) => next_move(steps, agent, request),
            None => Err("A scripted stand-in wrote this.".to_owned()),
        };
        let blocks = match next {
            Ok(actions) => {
                let context = ScriptContext { workspace: &self.workspace, cwd: &self.cwd, request };
                actions
                    .into_iter()
                    .map(|action| state.calls(action, agent, &context))
                    .collect::<Result<Vec<_>>>()?
                    .concat()
            }
            Err(answer) => vec![Block::Text(answer)],
        };
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        let output = tokens(crate::util::stored::to_json(&blocks).len());
        Ok(Reply {
            blocks,
            tokens: Tokens { input: tokens(request_bytes), output, ..Tokens::default() },
            ..Reply::default()
        })
    }
}

impl ScriptState {
    /// A subagent that the script did not start, such as a forked skill, goes on with the main steps.
    fn steps_of(&mut self, lane: &Lane) -> Option<&mut VecDeque<Step>> {
        let Lane::Subagent { id, task } = lane else {
            return (*lane == Lane::Main).then_some(&mut self.main);
        };
        let fitting = self
            .expected
            .iter()
            .enumerate()
            .filter(|(_, subagent)| task.contains(&subagent.prompt));
        if let Some((place, _)) = fitting.rev().max_by_key(|(_, subagent)| subagent.prompt.len())
            && !self.subagents.contains_key(id)
        {
            self.subagents.insert(id.clone(), self.expected.remove(place).script.into());
        }
        Some(self.subagents.get_mut(id).unwrap_or(&mut self.main))
    }

    fn calls(
        &mut self,
        mut action: Action,
        agent: &dyn Agent,
        context: &ScriptContext,
    ) -> Result<Vec<Block>> {
        match &mut action {
            Action::Subagent(subagent) => self.expected.push(subagent.clone()),
            Action::Shell(text) | Action::Read(text) => {
                *text = text.replace(
                    "{{skills}}",
                    &format!("{}/{}", context.workspace, agent.profile().skills_folder),
                );
            }
            _ => {}
        }
        let numbered = |call| {
            self.calls += 1;
            Block::Call(Call { id: format!("call_{:04}", self.calls), ..call })
        };
        Ok(agent.calls(&action, context)?.into_iter().map(numbered).collect())
    }
}

/// The next calls, or as `Err` the answer that ends the turn.
fn next_move(
    steps: &mut VecDeque<Step>,
    agent: &dyn Agent,
    request: &Request,
) -> Result<Vec<Action>, String> {
    while let Some(step) = steps.pop_front() {
        match step {
            Step::Act(actions) => return Ok(actions),
            Step::Say(answer) => return Err(answer),
            Step::Ask(question) => {
                let call = agent.question(&question).filter(|call| request.has_tool(&call.name));
                let Call { name, input, .. } = call.ok_or(question)?;
                return Ok(vec![Action::Tool(NativeTool { name, input })]);
            }
            Step::SkillAbout(topic) => {
                let in_tools =
                    request.tools.iter().flat_map(|(_, tool)| agent.skills_in_tool(tool));
                let in_texts =
                    request.texts.iter().flat_map(|said| agent.skills_listed(&said.text));
                let mut offered = in_texts.chain(in_tools);
                if let Some(skill) = offered.find(|skill| skill.description.contains(&topic)) {
                    return Ok(vec![Action::Skill(skill.name)]);
                }
            }
            Step::If { context, then, otherwise } => {
                let tools =
                    request.tools.iter().flat_map(|(_, tool)| crate::util::text::strings_in(tool));
                let was_sent = request.context().chain(tools).any(|text| text.contains(&context));
                let branch = if was_sent { then } else { otherwise };
                for step in branch.into_iter().rev() {
                    steps.push_front(step);
                }
            }
        }
    }
    Err("(The script has ended.)".to_owned())
}
