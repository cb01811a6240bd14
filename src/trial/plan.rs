//! A case made ready to run. Every mistake that can be seen without running shows here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Planner;
use super::kit::Kit;
use crate::agent::{Agent, Launch};
use crate::bundle::{Bundle, Limit, Links};
use crate::case::Case;
use crate::check::{Check, Kind, Vocabulary, check_tool_name};
use crate::error::{Error, Result};
use crate::fingerprint::{self, TrialInputs};
use crate::gateway::AllowedHost;
use crate::project::{Mode, Options, Project};
use crate::recording::{Recording, Tape};
use crate::run::McpTool;
use crate::sandbox::{LATER_TOOLS, Recipe};
use crate::script::Step;
use crate::source::Mistake;
use crate::syntax::Timeout;

/// One case, for one agent and one model.
#[derive(Clone)]
pub(crate) struct Plan {
    pub case: Case,
    /// A hash of all that a trial's result depends on, the checks included. Clones agree on it.
    pub key: String,
    /// Its name among the variants of one case, in a comparison or a mutation.
    pub arm: Option<String>,
    pub agent: Arc<dyn Agent>,
    pub model: String,
    pub mode: Mode,
    /// `None` leaves it to the kind of replies.
    pub trials: Option<usize>,
    pub timeout: Timeout,
    pub recipe: Recipe,
    pub kit: Arc<Kit>,
    /// Absolute, in the sandbox.
    pub cwd: String,
    pub network: Vec<AllowedHost>,
    pub script: Option<Vec<Step>>,
}

impl Plan {
    /// A plan for each case, agent and model. `Err` reports the mistakes of the first few cases.
    pub fn all(project: &Project, cases: &[Case], options: &Options) -> Result<Vec<Self>> {
        let (mut planner, mut plans) = (Planner::new(project, options), Vec::new());
        let errors = cases
            .iter()
            .filter_map(|case| planner.plans(case).map(|found| plans.extend(found)).err());
        Error::combine(errors).map(|()| plans)
    }

    /// This plan with the image in which `recording` was made, if that is another.
    pub fn as_recorded(&self, recording: &Recording) -> Option<Self> {
        let met_older_image =
            |tape: &Arc<Tape>| tape.is_of_first_release() && tape.mentions_any(&LATER_TOOLS);
        // Another base may have had those tools all along.
        if self.recipe.base.is_some() || !recording.trials.iter().any(met_older_image) {
            return None;
        }
        Some(Self {
            recipe: Recipe { lacks_later_tools: true, ..self.recipe.clone() },
            ..self.clone()
        })
    }

    pub fn agent_name(&self) -> &str {
        &self.agent.profile().name
    }

    pub fn subject_hash(&self) -> String {
        fingerprint::subjects(&self.kit.subjects)
    }

    pub fn conditions_hash(&self) -> String {
        let (files, stand_ins) = (self.kit.extra_files.hash(), self.kit.own.hash());
        fingerprint::conditions(&self.case, &files, &stand_ins, &self.cwd)
    }

    pub fn disallowed(&self) -> Vec<String> {
        self.case.disallow.iter().map(|tool| tool.text.clone()).collect()
    }

    /// Those of the tools that the model `lacks` which the case did not take away on purpose.
    pub(super) fn lacking_tools(&self, lacks: Vec<String>) -> Vec<String> {
        let is_on_purpose = self.case.disallow.iter().any(|tool| lacks.contains(&tool.text));
        if is_on_purpose { Vec::new() } else { lacks }
    }

    pub(super) fn launch<'a>(
        &'a self,
        session: Option<&'a str>,
        disallow: &'a [String],
    ) -> Launch<'a> {
        Launch {
            model: &self.model,
            session,
            by_subscription: false,
            disallow,
            mcp: &self.kit.mcp,
            plugins: &self.kit.plugins,
            system_prompt: self.case.append_system_prompt.as_deref(),
        }
    }

    /// Each MCP server, with its tools if the case declares them or `probed` has them.
    pub(super) fn mcp_servers(
        &self,
        probed: &BTreeMap<String, Vec<String>>,
    ) -> Vec<(String, Option<Vec<String>>)> {
        let declared = |name: &String| {
            Some(Vec::from_iter(self.case.mcp.get(name)?.tools.keys().cloned()))
                .filter(|tools| !tools.is_empty())
        };
        let names = self.kit.mcp.keys().chain(self.kit.project_mcp.keys());
        names
            .map(|name| (name.clone(), probed.get(name).cloned().or_else(|| declared(name))))
            .collect()
    }

    /// The agent's own tool names, with those of `servers`.
    pub(super) fn tool_names(&self, servers: &[(String, Option<Vec<String>>)]) -> Vec<String> {
        let mut of_servers =
            Vec::from_iter(McpTool::all_of(servers).iter().map(|it| self.agent.mcp_name(it)));
        for (server, _) in servers.iter().filter(|(_, tools)| tools.is_none()) {
            let any = McpTool { server: server.clone(), tool: String::new() };
            of_servers.push(self.agent.mcp_name(&any) + "*");
        }
        self.agent
            .profile()
            .tools
            .iter()
            .map(|(name, _)| name.to_string())
            .chain(of_servers)
            .collect()
    }

    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let mcp = self.mcp_servers(&BTreeMap::new());
        let known = Vocabulary {
            agent: self.agent_name(),
            tools: &self.tool_names(&mcp),
            lacking_tools: &self.lacking_tools(self.agent.lacking_tools(&self.model)),
            skills: &self.kit.known_skills,
            absent_skills: &self.kit.absent_skills,
            mcp: &mcp,
        };
        let roots = self.case.all_checks();
        let checks = || roots.iter().flat_map(Check::walk);
        let mut mistakes: Vec<Mistake> =
            checks().filter_map(|check| check.validate(&known).err()).collect();
        mistakes.extend(
            self.case.disallow.iter().filter_map(|tool| check_tool_name(tool, &known).err()),
        );
        if self.case.id.is_none()
            && (self.mode == Mode::Record
                || checks().any(|check| matches!(check.what, Kind::Snapshot(_))))
        {
            let error = Error::input(
                "recordings and snapshots are stored under an id, and this test has none",
            );
            mistakes.push(error.remedy("give it one with `.id(\"…\")`").into());
        }
        let turns = self.case.conversation();
        for check in turns.iter().rev().skip(1).flat_map(|turn| &turn.checks).flat_map(Check::walk)
        {
            let too_early = self.case.grader_files.iter().find(|path| {
                check.shell_command().is_some_and(|command| command.contains(&***path))
            });
            let error = too_early
                .map(|path| Error::input(format!("{path} is copied in only after the last turn")));
            mistakes.extend(error.map(|error| {
                check.key.blame(error.remedy("move this check to the case's own `checks`"))
            }));
        }
        if mistakes.is_empty() {
            let later = (self.case.conversation().len() > 1).then_some("session");
            let launched =
                self.agent.launch(&self.launch(later, &self.disallowed())).and_then(|invocation| {
                    let clash =
                        invocation.home.paths().find(|path| self.kit.home.get(path).is_some());
                    clash.map_or(Ok(()), |path| {
                        Err(self
                            .agent
                            .profile()
                            .cannot(&format!("take {path} from `home`: skilljig writes that file")))
                    })
                });
            mistakes.extend(launched.err().map(Mistake::from));
        }
        mistakes
    }

    pub(super) fn keyed(self, project: &Project) -> Self {
        let snapshots = project.snapshots().join(crate::text::file_name_for(self.case.name()));
        let snapshots = Bundle::read(&snapshots, Links::Keep, Limit::KIT, |_| false)
            .map(|files| files.hash())
            .ok();
        let inputs = TrialInputs {
            case: &self.case,
            agent: self.agent.profile(),
            model: &self.model,
            timeout: self.timeout,
            script: &self.script,
            recipe: &self.recipe,
            snapshots,
            injected: &self.kit.at_root().hash(),
            graders: &self.kit.graders.hash(),
        };
        Self { key: fingerprint::trial(&inputs, &project.root), ..self }
    }
}

/// The expected values are those in tests/stored.
#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn released_plan(id: &str) -> Plan {
        let project = Project::at("tests/stored/v1-features".as_ref()).unwrap();
        let cases = crate::case::select(&project, &[id.to_owned()], &[]).unwrap();
        Plan::all(&project, &cases, &Options::default()).unwrap().remove(0)
    }

    #[rstest]
    #[case("every-key", "dc74590ba2e60c09")]
    #[case("other-eval-1", "700b80f961bc6e07")]
    #[case("other-triggers-1", "8b7652d17211602a")]
    fn a_case_has_the_key_that_the_first_release_gave_it(#[case] id: &str, #[case] key: &str) {
        assert_eq!(released_plan(id).key, key);
    }

    #[test]
    fn what_a_saved_run_had_is_hashed_as_in_the_first_release() {
        let plan = released_plan("every-key");
        assert_eq!(plan.subject_hash(), "1194573826dbb760");
        assert_eq!(plan.conditions_hash(), "257db7f9065a675c");
    }
}
