//! From what the gateway, the kernel and the CLI saw to a run's logs.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::process_log::{self, CallsByReply};
use super::{gaps, reads, skill_log};
use crate::agent::CliReport;
use crate::agent::traffic::{Exchange, MAIN, Traffic};
use crate::input::skill::Skill;
use crate::plan::Plan;
use crate::protocol::{Block, Reply, Stop, ToolResult, string};
use crate::run::price::Prices;
use crate::run::{
    CallStatus, Ending, Entry, HookBlock, Layers, McpTool, PersonaReply, Record, Replies,
    SkillLoad, ToolCall, Usage, UserQuestion,
};
use crate::sandbox::Trace;
use crate::util::text::{excerpt, pattern};

pub struct Observer<'a> {
    plan: &'a Plan,
    prices: &'a Prices,
    replies: Replies,
    /// The tools of each MCP server, as it lists them.
    pub mcp: BTreeMap<String, Vec<Value>>,
    /// One for each prompt so far.
    pub reports: Vec<CliReport>,
    /// Likewise: what the user said, and what the kernel saw.
    messages: Vec<Entry>,
    traces: Vec<Option<Trace>>,
    /// As the trial's user heard them.
    pub questions: Vec<UserQuestion>,
    pub persona: Vec<PersonaReply>,
}

struct Logs {
    transcript: Vec<Entry>,
    tools: Vec<ToolCall>,
    replies: CallsByReply,
}

impl<'a> Observer<'a> {
    pub fn new(
        plan: &'a Plan,
        prices: &'a Prices,
        replies: Replies,
        mcp: BTreeMap<String, Vec<Value>>,
    ) -> Self {
        Self {
            plan,
            prices,
            replies,
            mcp,
            reports: Vec::new(),
            messages: Vec::new(),
            traces: Vec::new(),
            questions: Vec::new(),
            persona: Vec::new(),
        }
    }

    pub fn session(&self) -> Option<&str> {
        self.reports.last().map(|report| report.session.as_deref().unwrap_or_default())
    }

    pub fn ending(&self) -> &Ending {
        self.reports.last().map_or(&Ending::Finished, |report| &report.ending)
    }

    pub fn answer(&self) -> &str {
        self.reports.last().map_or("", |report| &report.answer)
    }

    /// Ends the last turn otherwise than the CLI did.
    pub fn end(&mut self, ending: Ending) {
        if let Some(report) = self.reports.last_mut() {
            report.ending = ending;
        }
    }

    fn sees_requests(&self) -> bool {
        self.plan.agent.profile().protocol.is_some()
    }

    pub fn add_turn(
        &mut self,
        message: Entry,
        mut report: CliReport,
        trace: Option<Trace>,
        log: &Traffic,
    ) {
        let turn = log.turn;
        self.messages.push(message);
        self.traces.push(trace);
        for block in report.hook_blocks.iter_mut().flatten() {
            block.turn = turn;
        }
        let never_asked =
            self.sees_requests() && log.exchanges.iter().all(|exchange| exchange.turn != turn);
        if never_asked && !matches!(report.ending, Ending::Broken { .. }) {
            let said = Some(excerpt(&report.answer)).filter(|said| !said.is_empty());
            let hint = if report.ending == Ending::Finished {
                "a hook or a skill's inline command stopped it"
            } else {
                "the CLI ran out of time first"
            };
            report.ending = Ending::broken(format!(
                "the prompt never reached the model: {}",
                said.as_deref().unwrap_or(hint)
            ));
        }
        let last = log
            .replies_this_turn()
            .filter(|exchange| exchange.lane == MAIN)
            .last()
            .and_then(Exchange::reply);
        let shortfall = match last.map(|reply| reply.stop) {
            Some(Stop::Length) if self.plan.agent.logs_calls() => {
                Some("was cut off at its token limit")
            }
            Some(Stop::Refusal) => Some("was stopped by the provider's filter"),
            _ => None,
        };
        // A CLI may report this as an error of its own, but it is the model that stopped.
        if let Some(how) = shortfall
            && log.failure().is_none()
        {
            report.ending = Ending::FellShort(format!("the model's last reply {how}"));
        }
        if report.answer.is_empty() {
            report.answer = last.map(Reply::text).unwrap_or_default();
        }
        self.reports.push(report);
    }

    pub fn record(&self, log: &Traffic, workspace: Layers) -> Record {
        let plan = self.plan;
        let mcp_servers = plan.mcp_servers(&self.probed_tool_names());
        let mcp_tools = McpTool::all_of(&mcp_servers);
        let Logs { transcript, mut tools, replies } = self.conversation(log, &mcp_tools);
        process_log::note_silent_failures(&self.traces, &mut tools, &replies);
        let processes = process_log::processes(&self.traces, &tools, &replies);
        let skills_offered = skill_log::offered(plan, log);
        let hook_blocks: Option<Vec<Vec<HookBlock>>> =
            self.reports.iter().map(|report| report.hook_blocks.clone()).collect();
        let mut record = Record {
            version: workspace.version(),
            agent_version: Some(plan.recipe.install.version()),
            withheld: plan.withheld.clone(),
            scaffold: plan.case.scaffold.as_ref().map(ToString::to_string),
            revision: plan.case.revision.as_ref().map(ToString::to_string),
            agent: plan.agent_name().to_owned(),
            model: plan.model.clone(),
            replies: self.replies,
            ending: self.ending().clone(),
            answer: self.answer().to_owned(),
            usage: usage(log, self.prices),
            unobserved: (!plan.agent.logs_calls()).then(|| {
                format!("skilljig cannot see the tool calls of the agent {}", plan.agent_name())
            }),
            known_tools: plan
                .tool_names(&mcp_servers)
                .into_iter()
                .chain(log.tools.keys().cloned())
                .collect(),
            lacking_tools: plan.lacking_tools(plan.agent.tools_not_offered(&log.tools)),
            known_skills: plan
                .injected
                .known_skills
                .iter()
                .chain(skills_offered.iter().map(|skill| &skill.name))
                .cloned()
                .collect(),
            skill_aliases: skill_aliases(&plan.injected.skills).collect(),
            skills_loaded: skill_log::loaded(plan, log, &tools, &skills_offered),
            aborted_loads: skill_log::aborted(plan, &tools, &skills_offered),
            mcp_offered: mcp_tools
                .iter()
                .filter(|tool| self.was_offered(tool, log))
                .cloned()
                .collect(),
            subjects: plan.subject_hash(),
            conditions: Some(plan.conditions_hash()),
            broken_hooks: self.reports.iter().flat_map(|it| it.broken_hooks.clone()).collect(),
            absent_skills: plan.injected.absent_skills.to_vec(),
            renamed: plan.injected.renamed.clone(),
            reads: processes.as_ref().and_then(|all| reads::of(plan, &self.traces, all, &tools)),
            processes,
            questions: self.all_questions(&tools),
            persona: self.persona.clone(),
            hook_blocks: hook_blocks.map(|blocks| blocks.concat()),
            network: log.network.clone(),
            mcp_servers,
            transcript,
            tools,
            skills_offered,
            workspace,
            ..Record::default()
        };
        // A trigger query is about the choice alone.
        if plan.case.import.trigger.is_some() {
            let chosen = record.aborted_loads.iter();
            record
                .skills_loaded
                .extend(chosen.map(|it| SkillLoad { name: it.name.clone(), call: Some(it.call) }));
        }
        let tool_shells =
            self.traces.iter().map(|it| it.as_ref().map_or(0, |it| it.tool_shells.len()));
        record.gaps = gaps::of(plan, &record, log, &Vec::from_iter(tool_shells));
        record
    }

    /// With the prompts that the CLI refused by itself, for lack of a user.
    fn all_questions(&self, tools: &[ToolCall]) -> Vec<UserQuestion> {
        let unasked = HashSet::<&String>::from_iter(self.reports.iter().flat_map(|it| &it.unasked));
        let prompts = tools.iter().filter(|call| unasked.contains(&call.id));
        let mut all =
            Vec::from_iter(prompts.map(|call| UserQuestion::permission_prompt(call, call.turn)));
        all.extend(self.questions.clone());
        all.sort_by_key(|question| question.turn);
        all
    }

    /// What the user said to the questions or the prompt of `call`.
    fn replies_to(&self, call: &ToolCall) -> impl Iterator<Item = Entry> {
        let questions = self.questions.iter().filter(|question| question.call() == Some(&call.id));
        questions.filter_map(|question| question.reply.clone()).map(Entry::from)
    }

    /// The tools that each MCP server listed when it was probed.
    fn probed_tool_names(&self) -> BTreeMap<String, Vec<String>> {
        let mut names = BTreeMap::new();
        for (server, tools) in &self.mcp {
            names.insert(server.clone(), tools.iter().map(|tool| string(&tool["name"])).collect());
        }
        names
    }

    fn was_offered(&self, tool: &McpTool, log: &Traffic) -> bool {
        if !self.plan.agent.lists_mcp_tools() {
            return self.plan.injected.mcp.contains_key(&tool.server);
        }
        let name = self.plan.agent.mcp_name(tool);
        log.tools.contains_key(&name)
            || log.texts.iter().any(|text| text.lines().any(|line| line == name))
    }

    /// The transcript and the tool log, from the model's replies: the CLIs' own streams hide calls.
    fn conversation(&self, log: &Traffic, mcp_tools: &[McpTool]) -> Logs {
        let mut transcript = Vec::new();
        let mut tools = Vec::<ToolCall>::new();
        let mut taken = HashSet::new();
        let mut replies = CallsByReply::new();
        for ((turn, message), report) in (1..).zip(&self.messages).zip(&self.reports) {
            transcript.push(message.clone());
            for exchange in log.exchanges.iter().filter(|exchange| exchange.turn == turn) {
                let by_subagent = exchange.is_subagents();
                // The CLI's own requests, such as for a title, are no part of the conversation.
                if exchange.lane != MAIN && !by_subagent {
                    continue;
                }
                let first_call = tools.len();
                for block in exchange.reply().iter().flat_map(|reply| &reply.blocks) {
                    match block.words() {
                        Some(text) if by_subagent => transcript.push(Entry::SubagentText(text)),
                        Some(text) => transcript.push(Entry::Text(text)),
                        None => {}
                    }
                    let result = result_of(block, &exchange.lane, log, &mut taken);
                    for mut call in self.plan.agent.log(block, result) {
                        correct_by_report(&mut call, report);
                        let number = tools.len() + 1;
                        let mcp = self.mcp_tool_called(&call.name, mcp_tools);
                        transcript.push(Entry::Call(number));
                        transcript.extend(self.replies_to(&call));
                        tools.push(ToolCall { number, turn, by_subagent, mcp, ..call });
                    }
                }
                replies.insert(exchange.number, first_call..tools.len());
            }
        }
        Logs { transcript, tools, replies }
    }

    /// A tool that no server listed is still known by the form of its name.
    fn mcp_tool_called(&self, name: &str, listed: &[McpTool]) -> Option<McpTool> {
        if let Some(tool) = listed.iter().find(|tool| self.plan.agent.mcp_name(tool) == name) {
            return Some(tool.clone());
        }
        let parts = pattern!(r"^mcp__(.+?)__(.+)$").captures(name)?;
        Some(McpTool { server: parts[1].into(), tool: parts[2].into() })
    }
}

/// The result of a call. Where the API gives calls no id, the next one from the same tool.
fn result_of<'a>(
    block: &Block,
    lane: &str,
    log: &'a Traffic,
    taken: &mut HashSet<usize>,
) -> Option<&'a ToolResult> {
    let Block::Call(call) = block else { return None };
    let by_name = || {
        let mut results = log.results.iter().enumerate();
        results.position(|(place, ((its_lane, _), result))| {
            its_lane == lane && result.name == call.name && !taken.contains(&place)
        })
    };
    let place = log.results.get_index_of(&(lane.to_owned(), call.id.clone())).or_else(by_name)?;
    taken.insert(place);
    Some(&log.results[place])
}

pub fn significant_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() > 3)
}

pub fn usage(log: &Traffic, prices: &Prices) -> Usage {
    let of_exchange = |exchange: &Exchange| {
        let tokens = exchange.reply()?.tokens;
        Some(Usage::of_reply(tokens, prices.cost(&exchange.model, tokens)))
    };
    log.exchanges.iter().filter_map(of_exchange).sum()
}

/// Adds what only the CLI knows of `call`: that it was refused, and its exit code.
fn correct_by_report(call: &mut ToolCall, report: &CliReport) {
    let mut blocks = report.hook_blocks.iter().flatten();
    let was_blocked = blocks.any(|block| block.call.as_ref() == Some(&call.id));
    if was_blocked || report.refused.contains(&call.id) {
        call.status = CallStatus::Refused;
    }
    if report.failed.contains(&call.id) && call.status == CallStatus::Succeeded {
        call.status = CallStatus::Failed;
    }
    if let Some(&code) = report.exits.get(&call.id) {
        call.exit = Some(code);
        if code != 0 {
            call.status = CallStatus::Failed;
        }
    }
}

/// Each `name` in a frontmatter that is no skill's folder, with the skill that has it.
fn skill_aliases(skills: &[Arc<Skill>]) -> impl Iterator<Item = (String, String)> {
    skills.iter().filter_map(|skill| {
        let alias = skill.frontmatter.text("name")?;
        let is_a_folder = skills.iter().any(|other| other.name == alias);
        (!is_a_folder).then(|| (alias.to_owned(), skill.name.clone()))
    })
}
