//! From a case and the settings to its plans. What many cases use is read once.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::answer_key::{AnswerKey, AnswerKeys};
use super::default_model::default_model;
use super::examples::{read_examples, read_script};
use super::file_cache::FileCache;
use super::injected::InjectedFiles;
use super::{Plan, PlannedTask};
use crate::agent::{self, Agent, Profile};
use crate::case::Case;
use crate::error::{Error, Result};
use crate::input::bundle::canonical;
use crate::input::skill::SKILL_FILE;
use crate::input::source::{Mistake, Word};
use crate::input::syntax::Timeout;
use crate::project::{ChosenMode, Options, Project, Scaffold, relative_path};
use crate::sandbox::AllowedHost;
use crate::sandbox::Recipe;
use crate::util::text::join_path;

const DEFAULT_TIMEOUT: Timeout = Timeout(Duration::from_secs(300));
const MAX_TRIALS: usize = 10_000;

/// A plan for each case, agent and model. `Err` reports the mistakes of the first few cases.
pub fn plan_all(project: &Project, cases: &[Case], options: &Options) -> Result<Vec<Plan>> {
    let mut planner = Planner::new(project, options);
    let mut plans = Vec::new();
    let mut errors = Vec::new();
    for case in cases {
        match planner.plans(case) {
            Ok(of_case) => plans.extend(of_case),
            Err(error) => errors.push(error),
        }
        if errors.len() == Error::MOST_AT_ONCE {
            break;
        }
    }
    Error::combine(errors)?;
    Ok(plans)
}

pub struct Planner<'a> {
    project: &'a Project,
    options: &'a Options,
    project_skills: IndexMap<String, Vec<PathBuf>>,
    hidden_skills: HashMap<String, Vec<PathBuf>>,
    cache: FileCache<'a>,
    answer_key: Arc<AnswerKey>,
    scaffolds: HashMap<String, Arc<Scaffold>>,
    agents: HashMap<String, Arc<dyn Agent>>,
    /// The part of the injected files that many cases have in common.
    subject_files: HashMap<String, InjectedFiles>,
}

impl<'a> Planner<'a> {
    pub fn new(project: &'a Project, options: &'a Options) -> Self {
        Self {
            project,
            options,
            project_skills: project.skill_folders_by_name(),
            hidden_skills: HashMap::new(),
            cache: FileCache::new(project),
            answer_key: Arc::new(AnswerKey::of_project(project)),
            scaffolds: HashMap::new(),
            agents: HashMap::new(),
            subject_files: HashMap::new(),
        }
    }

    /// A plan for each agent and model. `Err` reports the mistakes of one of our own cases. Another
    /// tool's case gets plans that cannot be run, so that it stops no other.
    pub fn plans(&mut self, case: &Case) -> Result<Vec<Plan>> {
        // Any later error is shown as a mistake in the case.
        agent::require_known_default(self.project)?;
        let on_todays_tree =
            (self.options.latest && case.sandbox.has_default_revision).then(|| {
                let mut case = case.clone();
                case.sandbox.revision = None;
                case
            });
        let case = on_todays_tree.as_ref().unwrap_or(case);
        match self.plans_as_written(case) {
            Err(error) if case.import.is_foreign => self.plans_as_written(&case.unrunnable(&error)),
            outcome => outcome,
        }
    }

    fn plans_as_written(&mut self, case: &Case) -> Result<Vec<Plan>> {
        let choices = |names: &[String]| match names {
            [] => IndexSet::from([None]),
            names => names.iter().cloned().map(Some).collect(),
        };
        let mut plans = Vec::new();
        let mut mistakes = Vec::new();
        for agent in choices(&self.options.agents) {
            if !self.suits(case, agent.as_deref()).map_err(|mistake| case.locate(mistake))? {
                continue;
            }
            let config = &self.project.config;
            let name = agent.as_deref().or(config.agent.as_deref());
            let takes_plugins = name.is_none_or(|name| config.cli_of(name) == "claude");
            let plain = case.without_implied_plugin().filter(|_| !takes_plugins);
            let case = plain.as_ref().unwrap_or(case);
            for model in choices(&self.options.models) {
                match self.plan(case, agent.as_deref(), model) {
                    Ok(plan) => plans.push(plan),
                    Err(mistake) => mistakes.push(mistake),
                }
            }
        }
        mistakes.extend(plans.iter().flat_map(Plan::mistakes));
        Error::combine(mistakes.into_iter().map(|mistake| case.locate(mistake))).map(|()| plans)
    }

    /// A warning for each skill that `case` could mean, and does not get.
    fn ambiguous_skills(&mut self, case: &Case) -> Vec<String> {
        let project = self.project;
        let mut warnings = Vec::new();
        for (name, folders) in case
            .under_test
            .skills
            .iter()
            .filter_map(|it| self.project_skills.get_key_value(&it.text))
        {
            let hidden = self.hidden_skills.entry(name.clone());
            let hidden = hidden.or_insert_with(|| project.hidden_skill_folders(name, folders));
            warnings.extend(hidden.iter().filter_map(|hidden| {
                let meant = project.shown(&project.skill_folder(name).ok()?);
                let hidden = project.shown(hidden);
                Some(format!(
                    "the skill name `{name}` refers to {meant}, but there is a different copy in \
                     {hidden}; make the copies the same, or give a path instead of the name"
                ))
            }));
        }
        warnings
    }

    fn plan(
        &mut self,
        case: &Case,
        agent: Option<&str>,
        model: Option<String>,
    ) -> Result<Plan, Mistake> {
        let project = self.project;
        let options = self.options;
        let config = &self.project.config;
        if case.import.unsupported.is_empty() {
            validate_shape(case)?;
        }
        let default_agent = agent::default_in(self.project);
        let agent_name = agent
            .map(Word::from)
            .or(case.sampling.agent.clone())
            .or(case.sampling.only_for.first().cloned())
            .unwrap_or(default_agent.into());
        let agent = self.agent(&agent_name).map_err(|error| agent_name.blame(error))?;
        let profile = agent.profile();
        let of_user = options.mode.or(case.sampling.mode.filter(|_| case.rust.has_own_environment));
        let ChosenMode { mode, unconfirmed } =
            ChosenMode::of(of_user, case.sampling.mode, config.mode);
        let model = match model.or_else(|| self.configured_model(case, profile)) {
            None => default_model(project, case.name(), &*agent, mode)?,
            chosen => chosen,
        };
        let model = model.ok_or_else(|| {
            Error::input(format!("the agent {agent_name} has no default model"))
                .remedy("give --model")
        })?;
        let trials =
            options.trials.or(case.sampling.trials).or(config.trials).map(NonZeroUsize::get);
        if trials.is_some_and(|trials| trials > MAX_TRIALS) {
            return Err(Error::input(format!("a case can have at most {MAX_TRIALS} trials"))
                .remedy("lower `trials`")
                .into());
        }

        let task = case.import.task.as_ref().map(|task| PlannedTask::of(task, project, options));
        let task = task.transpose()?.map(Arc::new);
        let of_project = self.answer_key.clone();
        let of_case = of_project.rest_for(project, case);
        let answers = AnswerKeys { of_project: &of_project, of_case: &of_case };
        let scaffold = self.scaffold(case, answers)?;
        let cwd = match &case.sandbox.cwd {
            Some(cwd) => relative_path(cwd).map_err(|error| cwd.blame(error))?,
            None => String::new(),
        };
        let injected = self.injected(case, profile, &scaffold, &cwd, answers)?;
        let network = case
            .sandbox
            .network
            .iter()
            .map(|host| AllowedHost::parse(host).map_err(|error| host.blame(error)));
        let script = case.sampling.script.as_ref();
        let lead_in = case.dialog.lead_in.as_ref();
        let plan = Plan {
            key: String::new(),
            arm: None,
            variation: Default::default(),
            withheld: Default::default(),
            are_trials_of_user: options.trials.is_some(),
            is_latest: options.latest,
            grades_stale_replays: false,
            cwd: join_path(scaffold.workspace(), &cwd),
            model,
            mode,
            unconfirmed_mode: unconfirmed,
            trials,
            timeout: options
                .timeout
                .or(case.dialog.timeout)
                .or(config.timeout)
                .unwrap_or(DEFAULT_TIMEOUT),
            recipe: Recipe {
                base: scaffold.base.clone().or(config.base.clone()).or(profile.install.base()),
                install: profile.install.clone(),
                scaffold,
                lacks_later_tools: false,
            },
            injected,
            network: match &task {
                Some(task) => task.network.clone(),
                None => network.collect::<Result<_, _>>()?,
            },
            forward: super::ports::forwarded(case)?,
            script: script.map(|script| read_script(project, case, script)).transpose()?,
            examples: read_examples(project, case)?,
            lead_in: lead_in.map_or(Ok(Vec::new()), |steps| read_script(project, case, steps))?,
            case: self.as_asked_for(case, task.as_deref()),
            task,
            agent,
        };
        Ok(super::key::with_key(plan, project))
    }

    /// `case` with what flags change in it.
    fn as_asked_for(&self, case: &Case, task: Option<&PlannedTask>) -> Case {
        let mut case = case.clone();
        case.grading.min_score =
            case.grading.min_score.map(|own| self.options.min_score.unwrap_or(own));
        for (name, value) in task.iter().flat_map(|task| &task.env) {
            case.sandbox.env.insert(name.clone(), value.as_str().into());
        }
        case
    }

    /// A model that was chosen for one agent means nothing to another.
    fn configured_model(&self, case: &Case, agent: &Profile) -> Option<String> {
        let config = &self.project.config;
        let is_agent_of_case = case.sampling.agent.as_deref().is_none_or(|own| own == agent.name);
        if is_agent_of_case && case.sampling.model.is_some() {
            return case.sampling.model.clone();
        }
        if let Some(settings) = config.agents.get(&agent.name)
            && settings.model.is_some()
        {
            return settings.model.clone();
        }
        let is_default_agent = agent.name == agent::default_in(self.project);
        if is_default_agent { config.model.clone() } else { None }
    }

    fn injected(
        &mut self,
        case: &Case,
        agent: &Profile,
        scaffold: &Scaffold,
        cwd: &str,
        answers: AnswerKeys,
    ) -> Result<Arc<InjectedFiles>, Mistake> {
        let of_case = InjectedFiles::key_of_subjects(&mut self.cache, case);
        let others = (&agent.name, &scaffold.hash, scaffold.workspace(), cwd, answers.of_case);
        let key = format!("{others:?} {of_case}");
        if !self.subject_files.contains_key(&key) {
            let mut shared =
                InjectedFiles::of_subjects(&mut self.cache, case, agent, scaffold, cwd, answers)?;
            shared.warnings.extend(self.ambiguous_skills(case));
            self.name_skills(&mut shared, agent, scaffold);
            self.subject_files.insert(key.clone(), shared);
        }
        let shared = self.subject_files[&key].clone();
        let mut injected = shared.with_files_of(&mut self.cache, case, scaffold, answers)?;
        if injected.extra_files.paths().any(|path| path.ends_with(SKILL_FILE)) {
            self.name_skills(&mut injected, agent, scaffold);
        }
        Ok(Arc::new(injected))
    }

    /// Notes which skills the checks may name, and which of the project's the agent does not get.
    fn name_skills(&self, injected: &mut InjectedFiles, agent: &Profile, scaffold: &Scaffold) {
        let mut known = BTreeSet::from_iter(injected.skill_names(scaffold));
        let own_names = injected.skills.iter().filter_map(|skill| skill.frontmatter.text("name"));
        known.extend(own_names.chain(agent.builtin_skills.iter().copied()).map(str::to_owned));
        injected.absent_skills =
            self.project_skills.keys().filter(|name| !known.contains(*name)).cloned().collect();
        injected.known_skills = known.into_iter().collect();
    }

    /// Whether the case is meant for the agent that a flag or a variable `chose`.
    fn suits(&mut self, case: &Case, chosen: Option<&str>) -> Result<bool, Mistake> {
        for name in &case.sampling.only_for {
            self.agent(name).map_err(|error| name.blame(error))?;
        }
        Ok(chosen.is_none_or(|agent| {
            case.is_for(agent) || case.is_for(self.project.config.cli_of(agent))
        }))
    }

    fn agent(&mut self, name: &str) -> Result<Arc<dyn Agent>> {
        if !self.agents.contains_key(name) {
            let version = self.options.cli_versions.get(name).map(String::as_str);
            self.agents.insert(name.to_owned(), agent::at_version(name, version, self.project)?);
        }
        Ok(self.agents[name].clone())
    }

    fn scaffold(&mut self, case: &Case, answers: AnswerKeys) -> Result<Arc<Scaffold>, Mistake> {
        if let Some(task) = &case.import.task {
            return Ok(Arc::new(self.project.scaffold_of_image(&task.image)?));
        }
        if let Some(revision) = &case.sandbox.revision
            && !case.has_own_scaffold()
        {
            let error =
                Error::input("`revision` works only when the scaffold is the project itself");
            return Err(revision.blame(error.remedy("add `scaffold: \".\"`")));
        }
        let Some(name) = case.sandbox.scaffold.as_ref().filter(|name| ***name != *"none") else {
            return Ok(Arc::default());
        };
        let project = self.project;
        let mut left_out = Vec::new();
        if case.has_own_scaffold() || project.reaches_beyond_scaffold(name) {
            for path in case.project_paths() {
                left_out.push(project.root.join(relative_path(&path).unwrap_or_default()));
            }
            left_out.extend(case.example_files(project));
            left_out.extend(case.origin.file().map(|file| project.root.join(file)));
            left_out.retain(|path| !path.starts_with(project.evals()));
        }
        let key = format!("{name} {:?} {left_out:?} {:?}", case.sandbox.revision, answers.of_case);
        if !self.scaffolds.contains_key(&key) {
            let scaffold = match &case.sandbox.revision {
                Some(revision) => project.own_scaffold_at(revision, &left_out),
                None if case.has_own_scaffold() => project.own_scaffold(&left_out),
                None => project.scaffold(name, &left_out),
            };
            let scaffold = scaffold
                .map_err(|error| case.sandbox.revision.as_ref().unwrap_or(name).blame(error))?;
            let folder = match case.has_own_scaffold() {
                true => project.root.clone(),
                false => canonical(&project.scaffold_folder(name)?)?,
            };
            let scaffold = scaffold
                .withholding(&folder, |file| answers.is_kept_from_scaffold(project, &folder, file));
            self.scaffolds.insert(key.clone(), Arc::new(scaffold));
        }
        Ok(self.scaffolds[&key].clone())
    }
}

fn validate_shape(case: &Case) -> Result<(), Mistake> {
    let refuse = |message: &str, remedy: &str| Err(Error::input(message).remedy(remedy).into());
    let conversation = case.conversation();
    if conversation.is_empty() || (case.dialog.prompt.is_some() && !case.dialog.turns.is_empty()) {
        return refuse("a case needs `prompt` or `turns`", "give exactly one of the two");
    }
    if let Some(blank) = conversation
        .iter()
        .map(|turn| &turn.prompt)
        .chain(&case.id)
        .find(|text| text.trim().is_empty())
    {
        return Err(blank.blame(
            Error::input("a prompt or an `id` cannot be empty").remedy("write some text here"),
        ));
    }
    if case.origin.file().is_some() && case.all_checks().is_empty() {
        return refuse(
            "this case has no `checks`, so it would test nothing",
            "add one, such as `- skill_used: NAME`",
        );
    }
    match case
        .sandbox
        .env
        .iter()
        .find(|(name, _)| !crate::util::text::pattern!(r"^[A-Za-z_]\w*$").is_match(name))
    {
        Some((name, value)) => Err(value.blame(
            Error::input(format!("`{name}` is not a valid name for an environment variable"))
                .remedy("use letters, digits and `_`"),
        )),
        None => Ok(()),
    }
}
