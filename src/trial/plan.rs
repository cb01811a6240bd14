//! A case made ready to run. Every mistake that can be seen without running shows here.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use super::kit::Kit;
use crate::agent::{self, Agent, Launch};
use crate::case::{Case, Mode};
use crate::check::{Check, Kind, Vocabulary, check_tool_name};
use crate::error::{Error, Result};
use crate::gateway::AllowedHost;
use crate::project::{Options, Project, Scaffold, relative_path};
use crate::run::{McpTool, WORKSPACE};
use crate::sandbox::Recipe;
use crate::script::Step;
use crate::skill::folder_name;
use crate::source::{Mistake, Source, Word};
use crate::syntax::{Timeout, WordOr};
use crate::text::{join_path, short_hash};

const DEFAULT_TIMEOUT: Timeout = Timeout(Duration::from_secs(300));
const MAX_TRIALS: usize = 10_000;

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
    pub kit: Kit,
    /// Absolute, in the sandbox.
    pub cwd: String,
    pub network: Vec<AllowedHost>,
    pub script: Option<Vec<Step>>,
    /// The skills that checks may name.
    pub known_skills: Vec<String>,
    /// The project's other skills.
    pub absent_skills: Vec<String>,
}

/// Plans a run, reading each scaffold and each agent's binary once.
struct Planner<'a> {
    project: &'a Project,
    options: &'a Options,
    project_skills: Vec<String>,
    scaffolds: HashMap<String, Arc<Scaffold>>,
    agents: HashMap<String, Arc<dyn Agent>>,
}

impl Plan {
    /// A plan for each case, agent and model. `Err` reports the mistakes of all cases.
    pub fn all(project: &Project, cases: &[Case], options: &Options) -> Result<Vec<Self>> {
        let project_skills =
            project.skill_folders().iter().map(|folder| folder_name(folder)).collect();
        let mut planner = Planner {
            project,
            options,
            project_skills,
            scaffolds: HashMap::new(),
            agents: HashMap::new(),
        };
        let choices = |names: &[String]| match names {
            [] => vec![None],
            names => indexmap::IndexSet::<&String>::from_iter(names)
                .into_iter()
                .cloned()
                .map(Some)
                .collect(),
        };
        let (mut plans, mut errors) = (Vec::new(), Vec::new());
        for case in cases {
            for agent in choices(&options.agents) {
                match planner.suits(case, agent.as_deref()) {
                    Ok(true) => {}
                    Ok(false) => continue,
                    Err(mistake) => errors.push(case.locate(mistake)),
                }
                for model in choices(&options.models) {
                    let plan = planner.plan(case, agent.as_deref(), model);
                    let mistakes = plan
                        .map(|plan| (plan.mistakes(), plans.push(plan)).0)
                        .unwrap_or_else(|mistake| vec![mistake]);
                    errors.extend(mistakes.into_iter().map(|mistake| case.locate(mistake)));
                }
            }
        }
        Error::combine(errors).map(|()| plans)
    }

    pub fn agent_name(&self) -> &str {
        &self.agent.profile().name
    }

    pub(super) fn subject_hash(&self) -> String {
        short_hash(format!("{:?}", self.kit.subjects))
    }

    pub fn disallowed(&self) -> Vec<String> {
        self.case.disallow.iter().map(|tool| tool.text.clone()).collect()
    }

    pub(super) fn launch<'a>(
        &'a self,
        session: Option<&'a str>,
        disallow: &'a [String],
    ) -> Launch<'a> {
        Launch {
            model: &self.model,
            session,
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
        let of_servers = servers.iter().flat_map(|(server, tools)| {
            let tools = tools.clone().unwrap_or_else(|| vec!["*".to_owned()]).into_iter();
            tools.map(|tool| self.agent.mcp_name(&McpTool { server: server.clone(), tool }))
        });
        self.agent
            .profile()
            .tools
            .iter()
            .map(|(name, _)| name.to_string())
            .chain(of_servers)
            .collect()
    }

    fn mistakes(&self) -> Vec<Mistake> {
        let mcp = self.mcp_servers(&BTreeMap::new());
        let known = Vocabulary {
            agent: self.agent_name(),
            tools: &self.tool_names(&mcp),
            skills: &self.known_skills,
            absent_skills: &self.absent_skills,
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

    /// What may be wrong with the case, without being surely so.
    pub fn warnings(&self) -> Vec<String> {
        let checks = self.case.all_checks();
        let only_negative = self.case.import.trigger.is_none()
            && !checks.is_empty()
            && !checks.iter().any(Check::is_positive);
        let idle = only_negative.then(|| "it has only negative checks, so almost any tool call passes it; add one that shows the task was done".to_owned());
        let steps = self.script.as_deref().unwrap_or_default();
        let answers = steps
            .iter()
            .enumerate()
            .filter(|(_, step)| matches!(step, Step::Say(_)))
            .map(|(place, _)| place + 1);
        let last_answer = answers
            .into_iter()
            .nth(self.case.conversation().len().saturating_sub(1))
            .filter(|last| *last < steps.len());
        let unreached = last_answer.map(|last| format!("its script ends the conversation at step {last}, so later steps run only if a hook makes the agent go on"));
        let is_unknown = |skill: &&str| {
            !self.known_skills.iter().any(|known| known == crate::skill::without_plugin(skill))
        };
        let typos = crate::script::skills_in(steps).into_iter().filter(is_unknown);
        let typos = typos.map(|skill| {
            format!(
                "its script loads the unknown skill `{skill}`; {}",
                crate::text::suggestion(skill, &self.known_skills)
            )
        });
        self.kit
            .warnings
            .iter()
            .chain(&self.case.import.notes)
            .cloned()
            .chain(idle)
            .chain(unreached)
            .chain(typos)
            .collect()
    }

    pub(super) fn keyed(self, project: &Project) -> Self {
        let snapshots = project.snapshots().join(crate::text::file_name_for(self.case.name()));
        let snapshots =
            crate::bundle::Bundle::read(&snapshots, crate::bundle::Links::Keep, |_| false)
                .map(|files| files.hash())
                .ok();
        let files =
            (snapshots, self.kit.at_root().hash(), self.kit.graders.hash(), self.recipe.hash());
        let inputs =
            (&self.case, self.agent_name(), &self.model, self.timeout, &self.script, files);
        let root = format!("{:?}", project.root);
        Self {
            key: short_hash(format!("{inputs:?}").replace(root.trim_end_matches('"'), "")),
            ..self
        }
    }
}

impl Planner<'_> {
    fn plan(
        &mut self,
        case: &Case,
        agent: Option<&str>,
        model: Option<String>,
    ) -> Result<Plan, Mistake> {
        let (project, options, config) = (self.project, self.options, &self.project.config);
        if case.import.unsupported.is_empty() {
            validate_shape(case)?;
        }
        let default_agent = config.agent.as_deref().unwrap_or(agent::DEFAULT);
        let agent_name = agent
            .map(Word::from)
            .or(case.agent.clone())
            .or(case.only_for.first().cloned())
            .unwrap_or(default_agent.into());
        let agent = self.agent(&agent_name).map_err(|error| agent_name.blame(error))?;
        let profile = agent.profile();
        // A model that was chosen for one agent means nothing to another.
        let of_case = case
            .model
            .clone()
            .filter(|_| case.agent.as_deref().is_none_or(|own| own == profile.name));
        let of_agent = config.agents.get(&profile.name).and_then(|agent| agent.model.clone());
        let of_file = config.model.clone().filter(|_| profile.name == default_agent);
        let model =
            model.or(of_case).or(of_agent).or(of_file).or(profile.default_model.map(str::to_owned));
        let model = model.ok_or_else(|| {
            Error::input(format!("the agent {agent_name} has no default model"))
                .remedy("give --model")
        })?;
        let trials = options.trials.or(case.trials).or(config.trials).map(NonZeroUsize::get);
        if trials.is_some_and(|trials| trials > MAX_TRIALS) {
            return Err(Error::input(format!("a case can have at most {MAX_TRIALS} trials"))
                .remedy("lower `trials`")
                .into());
        }

        let scaffold = self.scaffold(case)?;
        let cwd = case
            .cwd
            .as_ref()
            .map(|cwd| relative_path(cwd).map_err(|error| cwd.blame(error)))
            .transpose()?
            .unwrap_or_default();
        let kit = Kit::pack(project, case, profile, &scaffold, &cwd)?;
        let own_names = kit.skills.iter().filter_map(|skill| skill.frontmatter.text("name"));
        let mut known_skills = kit.skill_names(&scaffold);
        known_skills
            .extend(own_names.chain(profile.builtin_skills.iter().copied()).map(str::to_owned));

        known_skills.sort();
        known_skills.dedup();
        let network = case
            .network
            .iter()
            .map(|host| AllowedHost::parse(host).map_err(|error| host.blame(error)));
        let plan = Plan {
            key: String::new(),
            arm: None,
            model,
            mode: options.mode.or(case.mode).or(config.mode).unwrap_or_default(),
            trials,
            timeout: options.timeout.or(case.timeout).or(config.timeout).unwrap_or(DEFAULT_TIMEOUT),
            recipe: Recipe {
                base: scaffold.base.clone().or(config.base.clone()).or(profile.install.base()),
                install: profile.install.clone(),
                scaffold,
            },
            kit,
            cwd: join_path(WORKSPACE, &cwd),
            network: network.collect::<Result<_, _>>()?,
            script: self.script(case)?,
            absent_skills: self
                .project_skills
                .iter()
                .filter(|name| !known_skills.contains(name))
                .cloned()
                .collect(),
            known_skills,
            case: case.clone(),
            agent,
        };
        Ok(plan.keyed(project))
    }

    /// Whether the case is meant for the agent that a flag or a variable `chose`.
    fn suits(&mut self, case: &Case, chosen: Option<&str>) -> Result<bool, Mistake> {
        for name in &case.only_for {
            self.agent(name).map_err(|error| name.blame(error))?;
        }
        Ok(chosen.is_none_or(|agent| case.is_for(agent)))
    }

    fn agent(&mut self, name: &str) -> Result<Arc<dyn Agent>> {
        if !self.agents.contains_key(name) {
            self.agents.insert(name.to_owned(), agent::named(name, self.project)?);
        }
        Ok(self.agents[name].clone())
    }

    fn scaffold(&mut self, case: &Case) -> Result<Arc<Scaffold>, Mistake> {
        let Some(name) = case.scaffold.as_ref().filter(|name| ***name != *"none") else {
            return Ok(Arc::default());
        };
        let project = self.project;
        let mut left_out = Vec::new();
        if **name == *"." {
            left_out.extend(
                case.project_paths()
                    .iter()
                    .map(|path| project.root.join(relative_path(path).unwrap_or_default())),
            );
            left_out.extend(case.origin.file().map(|file| project.root.join(file)));
            left_out.retain(|path| !path.starts_with(project.evals()));
        }
        let key = format!("{name} {left_out:?}");
        if !self.scaffolds.contains_key(&key) {
            let scaffold = if **name == *"." {
                project.own_scaffold(&left_out)
            } else {
                project.scaffold(name)
            };
            self.scaffolds
                .insert(key.clone(), Arc::new(scaffold.map_err(|error| name.blame(error))?));
        }
        Ok(self.scaffolds[&key].clone())
    }

    fn script(&self, case: &Case) -> Result<Option<Vec<Step>>, Mistake> {
        let Some(WordOr::Word(file)) = &case.script else {
            return Ok(if let Some(WordOr::Long(steps)) = &case.script {
                Some(steps.clone())
            } else {
                None
            });
        };
        let path = self.project.script_path(file, case.origin.file());
        let source = Source::read(&path, self.project.shown(&path));
        let source = source.map_err(|error| {
            file.blame(error.remedy("give a script's path from the project's root"))
        })?;
        source.yaml().map(Some).map_err(|error| file.blame(error))
    }
}

fn validate_shape(case: &Case) -> Result<(), Mistake> {
    let refuse = |message: &str, remedy: &str| Err(Error::input(message).remedy(remedy).into());
    let conversation = case.conversation();
    if conversation.is_empty() || (case.prompt.is_some() && !case.turns.is_empty()) {
        return refuse("a case needs `prompt` or `turns`", "give exactly one");
    }
    if let Some(blank) = conversation
        .iter()
        .map(|turn| &turn.prompt)
        .chain(&case.id)
        .find(|text| text.trim().is_empty())
    {
        return Err(blank.blame(Error::input("this is empty").remedy("write something")));
    }
    if case.origin.file().is_some() && case.all_checks().is_empty() {
        return refuse(
            "this case has no `checks`, so it would test nothing",
            "add one, such as `- skill_used: NAME`",
        );
    }
    match case.env.iter().find(|(name, _)| !crate::text::pattern!(r"^[A-Za-z_]\w*$").is_match(name))
    {
        Some((name, value)) => Err(value.blame(
            Error::input(format!("`{name}` is not a variable's name"))
                .remedy("use letters, digits and `_`"),
        )),
        None => Ok(()),
    }
}
