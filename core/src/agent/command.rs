//! Agents that are one command with the prompt on standard input: a user's own, and `diff`.
//!
//! skilljig cannot see their tools, so they get file, process, command and answer checks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::interface::{DUMMY_KEY, crashed};
use super::{Agent, CliReport, Invocation, Lane, Launch, Profile, ScriptContext};
use crate::error::{Error, Result};
use crate::input::script::Action;
use crate::project::{AgentConfig, ProtocolName};
use crate::protocol::{Call, Request};
use crate::run::{Ending, OfferedSkill};
use crate::sandbox::{Execution, Install, Output, Port, Role};
use crate::util::text::{decode, last_lines, shell_quote};

pub(super) const DIFF: &str = "diff";
const DIFF_PROGRAM: &str = include_str!("../../scripts/diff_agent.py");
/// How that program says that the model's reply was no usable diff.
const DID_NOT_APPLY: i32 = 65;

pub(super) struct CommandAgent {
    profile: Profile,
    argv: [String; 3],
    env: BTreeMap<String, String>,
}

impl CommandAgent {
    /// The agent of an `[agents.NAME]` table.
    pub fn custom(name: &str, command: &str, config: &AgentConfig) -> Result<Arc<dyn Agent>> {
        if config.pypi.is_some() || config.npm.is_some() || config.binary.is_some() {
            return Err(Error::input("`pypi`, `npm` and `binary` are for the built-in agents")
                .remedy("use `install`"));
        }
        let args: String = config.args.iter().map(|arg| format!(" {}", shell_quote(arg))).collect();
        let command = if args.is_empty() {
            command.to_owned()
        } else {
            format!("{}{args}", command.trim_end())
        };
        let mut agent = Self::new(name, config, ["bash", "-c", &command]);
        agent.profile.default_model = Some("default");
        agent.profile.skills_folder = crate::project::relative_path(&agent.profile.skills_folder)?;
        Ok(Arc::new(agent))
    }

    /// Sends the task, the skills and the files to a chat model, and applies the diff it returns.
    pub fn diff() -> Arc<dyn Agent> {
        let config = AgentConfig { protocol: Some(ProtocolName::Chat), ..AgentConfig::default() };
        Arc::new(Self::new(DIFF, &config, ["/usr/bin/python3", "-c", DIFF_PROGRAM]))
    }

    fn new(name: &str, config: &AgentConfig, argv: [&str; 3]) -> Self {
        let profile = Profile {
            name: name.to_owned(),
            install: Install::Commands(config.install.clone()),
            protocol: config.protocol.map(ProtocolName::protocol),
            skills_folder: config.skills.clone().unwrap_or(".agents/skills".into()),
            instructions_file: config.instructions.clone().unwrap_or("AGENTS.md".into()),
            args: config.args.clone(),
            ..Profile::default()
        };
        let [url, key] = match config.protocol {
            Some(ProtocolName::Messages) => ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
            Some(ProtocolName::Gemini) => ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"],
            _ => ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
        };
        let gateway = config.protocol.iter().flat_map(|_| {
            [(url.to_owned(), Port::Model.url()), (key.to_owned(), DUMMY_KEY.to_owned())]
        });
        Self {
            profile,
            argv: argv.map(str::to_owned),
            env: gateway.chain(config.env.clone()).collect(),
        }
    }
}

impl Agent for CommandAgent {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn launch(&self, launch: &Launch) -> Result<Invocation> {
        self.profile.refuse_claude_features(launch)?;
        let wishes = [
            (launch.session.is_some(), "hold a conversation of several turns"),
            (!launch.disallow.is_empty(), "disable a tool"),
            (!launch.mcp.is_empty(), "be given MCP servers"),
        ];
        if let Some((_, wish)) = wishes.iter().find(|(is_wanted, _)| *is_wanted) {
            return Err(self.profile.cannot(wish));
        }
        let mut invocation =
            Invocation { argv: self.argv.to_vec(), env: self.env.clone(), ..Invocation::default() };
        invocation.env.insert("SKILLJIG_MODEL".into(), launch.model.into());
        Ok(invocation)
    }

    fn report(&self, output: &Output) -> CliReport {
        let ending = match output.code {
            0 => Ending::Finished,
            DID_NOT_APPLY if self.profile.name == DIFF => {
                Ending::FellShort(last_lines(&decode(&output.stderr), 8))
            }
            _ => crashed(output),
        };
        CliReport {
            ending,
            answer: decode(&output.stdout).trim().to_owned(),
            ..CliReport::default()
        }
    }

    fn lane(&self, _: &Request) -> Lane {
        Lane::Main
    }

    fn calls(&self, action: &Action, _: &ScriptContext) -> Result<Vec<Call>> {
        match action {
            Action::Tool(tool) => Ok(vec![Call::new(&tool.name, tool.input.clone())]),
            _ => Err(self
                .profile
                .cannot("run script steps other than `say`, `tool` and `if_context`")),
        }
    }

    fn skills_listed(&self, _: &str) -> Vec<OfferedSkill> {
        Vec::new()
    }

    fn skill_marked(&self, _: &str) -> Option<String> {
        None
    }

    fn role(&self, _: &Execution) -> Role {
        if self.profile.name == DIFF { Role::Helper } else { Role::Work }
    }

    fn logs_calls(&self) -> bool {
        false
    }
}
