//! The agents that can be named.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::command::{CommandAgent, DIFF};
use super::{Agent, Profile, claude, codex, copilot, gemini, opencode};
use crate::error::{Error, Result};
use crate::input::bundle::File;
use crate::input::source::Source;
use crate::project::{AgentConfig, Config, InstalledCli, Project};
use crate::sandbox::{self, Install};
use crate::util::text::{pattern, short_hash, suggestion, version_numbers};

/// The names that agents have for the same file.
pub const DEFAULT: &str = claude::REGISTRATION.name;

pub(super) const BUILT_IN: &[&Registration] = &[
    &claude::REGISTRATION,
    &codex::REGISTRATION,
    &copilot::REGISTRATION,
    &gemini::REGISTRATION,
    &opencode::REGISTRATION,
];

pub(super) struct Registration {
    /// Also the name of its executable.
    pub name: &'static str,
    pub package: Package,
    /// The flags and settings that `args` may not have: they choose the endpoint or the model, or
    /// change what skilljig reads.
    pub own_flags: &'static [&'static str],
    /// From a profile with what the user has configured.
    pub create: fn(Profile) -> Arc<dyn Agent>,
}

/// Where the makers publish a CLI, with the version that a new project gets.
pub(super) struct Package {
    pub wheel: Option<Wheel>,
    pub npm: &'static str,
    pub npm_version: &'static str,
}

pub(super) struct Wheel {
    pub name: &'static str,
    pub version: &'static str,
    /// The oldest that works, where that was measured.
    pub oldest: Option<&'static str>,
    /// The SHA-256 of `version`, by the platform as docker/wheel.py names it.
    pub sha256: &'static [(&'static str, &'static str)],
    pub folder: &'static str,
    pub executable: &'static str,
    pub first_start: Option<&'static str>,
    /// Whether later versions of the CLI are only on npm.
    pub is_last: bool,
}

/// Where new versions of a CLI appear, with the package's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Releases {
    PyPi(&'static str),
    Npm(&'static str),
}

impl Releases {
    /// Where `agent` gets them. `None` for an agent of the user's own, and for a `binary`.
    pub fn of(agent: &str, project: &Project) -> Option<Self> {
        let config = project.config.agents.get(agent).cloned().unwrap_or_default();
        let cli = project.config.cli_of(agent);
        let package = &BUILT_IN.iter().find(|it| it.name == cli)?.package;
        match &package.wheel {
            _ if config.binary.is_some() => None,
            Some(wheel) if !wheel.is_last && config.npm.is_none() => Some(Self::PyPi(wheel.name)),
            _ => Some(Self::Npm(package.npm)),
        }
    }

    /// `number` as [`Install::version`] spells it.
    pub fn version(self, number: &str) -> String {
        match self {
            Self::PyPi(name) => format!("{name}=={number}"),
            Self::Npm(name) => format!("{name}@{number}"),
        }
    }
}

impl Package {
    /// `config` with `version`, as [`Install::version`] spells it, for the source of its CLI.
    fn pinned_to(&self, version: &str, config: AgentConfig) -> Result<AgentConfig> {
        let number =
            |releases: Releases| version.strip_prefix(&releases.version("")).map(str::to_owned);
        let pypi = self.wheel.as_ref().and_then(|wheel| number(Releases::PyPi(wheel.name)));
        let npm = number(Releases::Npm(self.npm));
        if pypi.is_none() && npm.is_none() {
            return Err(Error::input(format!(
                "`{version}` is not a published version of this CLI"
            )));
        }
        Ok(AgentConfig { pypi, npm, binary: None, ..config })
    }

    fn install_by_npm(&self, version: &str) -> Install {
        Install::Npm(Releases::Npm(self.npm).version(version))
    }
}

impl Wheel {
    /// `is_default` unless the user has chosen `version`. `locked` is the agent's entry in the lock.
    fn install(&self, version: &str, is_default: bool, locked: Option<&InstalledCli>) -> Install {
        let requirement = Releases::PyPi(self.name).version(version);
        let mut sha256 = BTreeMap::new();
        if let Some(locked) = locked.filter(|it| it.version == requirement) {
            sha256.clone_from(&locked.sha256);
        }
        if version == self.version {
            sha256.extend(self.sha256.iter().map(|it| (it.0.to_owned(), it.1.to_owned())));
        }
        Install::Wheel(sandbox::Wheel {
            requirement,
            folder: self.folder,
            executable: self.executable,
            first_start: self.first_start,
            sha256,
            may_move: is_default && !self.is_last,
        })
    }
}

/// The version in `locked`, if it starts with the `prefix` of the package that is installed by default.
fn number_in<'a>(locked: Option<&'a InstalledCli>, prefix: &str) -> Result<Option<&'a str>> {
    match locked.and_then(|it| it.version.strip_prefix(prefix)) {
        Some(number) if !is_exact(number) => Err(Error::input(format!(
            "skilljig.lock has `{number}` as this agent's version, which is not an exact \
             version"
        ))
        .remedy("restore the lock with git, or delete this agent's table from it")),
        number => Ok(number),
    }
}

fn is_exact(version: &str) -> bool {
    pattern!(r"^\d+\.\d+\.\d+[\w.-]*$").is_match(version)
}

/// The agent of a case that names none.
pub fn default_in(project: &Project) -> &str {
    project.config.agent.as_deref().unwrap_or(DEFAULT)
}

pub fn named(name: &str, project: &Project) -> Result<Arc<dyn Agent>> {
    at_version(name, None, project)
}

/// The agent with this `version` of its CLI, as [`Install::version`] spells it, or else the pinned one.
pub fn at_version(name: &str, version: Option<&str>, project: &Project) -> Result<Arc<dyn Agent>> {
    refuse_idle_tables(project)?;
    let config = project.config.agents.get(name).cloned().unwrap_or_default();
    let in_config = |error: Error| error.context(format!("skilljig.toml, [agents.{name}]"));
    let cli = config.extends.as_deref().unwrap_or(name);
    if cli != name && built_in_names().any(|built_in| built_in == name) {
        let error = Error::input(format!("`{name}` is built in, so it cannot extend `{cli}`"));
        return Err(in_config(error.remedy("give this agent a name of its own")));
    }
    match BUILT_IN.iter().find(|agent| agent.name == cli) {
        Some(agent) => {
            let config = match version {
                Some(version) => agent.package.pinned_to(version, config)?,
                None => config,
            };
            agent.configured(name, &config, project).map(agent.create).map_err(in_config)
        }
        None if config.extends.is_some() => {
            let error = Error::input(format!("there is no built-in agent `{cli}` to extend"));
            Err(in_config(error.remedy(suggestion(cli, BUILT_IN.iter().map(|agent| agent.name)))))
        }
        None if name == DIFF && !config.args.is_empty() => {
            Err(in_config(Error::input("this agent takes no arguments").remedy("remove `args`")))
        }
        None if name == DIFF => Ok(CommandAgent::diff()),
        None if let Some(command) = &config.command => {
            CommandAgent::custom(name, command, &config).map_err(in_config)
        }
        None => Err(unknown_agent(name, project)),
    }
}

/// Refuses an `agent` in skilljig.toml that does not exist.
pub fn require_known_default(project: &Project) -> Result<()> {
    match project.config.agent.as_deref() {
        Some(name) if !all_names(project).any(|known| known == name) => {
            let file = Source::read(&project.root.join(Config::FILE), Config::FILE)?;
            let span = file.toml::<PlaceOfAgent>()?.agent.map(|agent| agent.span());
            Err(file.point_at(span, unknown_agent(name, project)))
        }
        _ => Ok(()),
    }
}

#[derive(serde::Deserialize)]
struct PlaceOfAgent {
    agent: Option<toml::Spanned<String>>,
}

fn unknown_agent(name: &str, project: &Project) -> Error {
    Error::input(format!("there is no agent `{name}`")).remedy(suggestion(name, all_names(project)))
}

fn all_names(project: &Project) -> impl Iterator<Item = &str> {
    built_in_names().chain(project.config.agents.keys().map(String::as_str))
}

fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    BUILT_IN.iter().map(|agent| agent.name).chain([DIFF])
}

/// The settings of a misspelt agent would have no effect.
fn refuse_idle_tables(project: &Project) -> Result<()> {
    for (name, config) in &project.config.agents {
        let is_built_in = built_in_names().any(|built_in| built_in == name);
        if is_built_in || config.command.is_some() || config.extends.is_some() {
            continue;
        }
        let message = format!(
            "skilljig.toml, [agents.{name}]: this agent is not built in, and has no `command`"
        );
        return Err(Error::input(message).remedy(format!(
            "set `command` to the shell command that runs the agent, or `extends` to a built-in \
             agent; {}",
            suggestion(name, built_in_names())
        )));
    }
    Ok(())
}

impl Registration {
    fn configured(&self, name: &str, config: &AgentConfig, project: &Project) -> Result<Profile> {
        if let Some(arg) = config.args.iter().find(|arg| self.is_own_flag(arg)) {
            let error =
                Error::input(format!("`args` cannot contain `{arg}`, which skilljig sets itself"));
            return Err(error.remedy("use `model`, the endpoint's usual variables, or a settings file under `instructions`"));
        }
        Ok(Profile {
            name: name.to_owned(),
            cli: self.name,
            args: config.args.clone(),
            env: config.env.clone(),
            install: self.install(config, self.locked(name, project), project)?,
            ..Profile::default()
        })
    }

    /// Knows `--model`, `--model=x`, `-mx`, and a setting such as `model_providers.a.b=c`.
    fn is_own_flag(&self, arg: &str) -> bool {
        if !arg.starts_with('-') && !arg.contains('=') {
            return false;
        }
        let short_flag = arg.get(..2).unwrap_or(arg);
        let setting = pattern!(r"^(--config=|-c=?)?").replace(arg, "");
        let name = setting.split(['=', '.']).next().unwrap_or_default().trim();
        self.own_flags.contains(&short_flag) || self.own_flags.contains(&name)
    }

    /// A preset that was never blessed starts on the project's version of the CLI that it extends.
    fn locked<'a>(&self, name: &str, project: &'a Project) -> Option<&'a InstalledCli> {
        let has_own_source = |it: &AgentConfig| it.pypi.is_some() || it.npm.is_some();
        let is_shared = !project.config.agents.get(self.name).is_some_and(has_own_source);
        let locked = project.locked_clis();
        locked.get(name).or(locked.get(self.name).filter(|_| is_shared))
    }

    fn install(
        &self,
        config: &AgentConfig,
        locked: Option<&InstalledCli>,
        project: &Project,
    ) -> Result<Install> {
        validate_for_built_in(config)?;
        match (&config.pypi, &config.npm, &config.binary, &self.package.wheel) {
            (None, None, None, Some(wheel)) => {
                let version = number_in(locked, &format!("{}==", wheel.name))?;
                Ok(wheel.install(version.unwrap_or(wheel.version), true, locked))
            }
            (None, None, None, None) => {
                let version = number_in(locked, &format!("{}@", self.package.npm))?;
                Ok(self.package.install_by_npm(version.unwrap_or(self.package.npm_version)))
            }
            (Some(version), None, None, Some(Wheel { oldest: Some(oldest), .. }))
                if version_numbers(version) < version_numbers(oldest) =>
            {
                Err(Error::input(format!(
                    "the CLI in version {version} does not have the flags that skilljig needs"
                ))
                .remedy(format!("set `pypi` to \"{oldest}\" or later")))
            }
            (Some(version), None, None, Some(wheel)) => Ok(wheel.install(version, false, locked)),
            (Some(_), None, None, None) => {
                Err(Error::input("this CLI is not published on PyPI")
                    .remedy("use `npm` or `binary`"))
            }
            (None, Some(version), None, _) => Ok(self.package.install_by_npm(version)),
            (None, None, Some(path), _) => {
                let path = project.root.join(path);
                let content = crate::util::stored::read_within(&path, 1024)?;
                // Anything else on the host may be a secret, which the sandbox could read.
                if !(content.starts_with(b"\x7fELF") || content.starts_with(b"#!")) {
                    project.confine(&path)?;
                }
                let file = File::executable(content);
                Ok(Install::Binary { name: self.name, hash: short_hash(file.digest()), file })
            }
            _ => Err(Error::input("more than one source is set for the CLI")
                .remedy("keep one of `pypi`, `npm` and `binary`")),
        }
    }
}

fn validate_for_built_in(config: &AgentConfig) -> Result<()> {
    let defines_an_agent = config.command.is_some()
        || config.protocol.is_some()
        || config.skills.is_some()
        || config.instructions.is_some()
        || !config.install.is_empty();
    if defines_an_agent {
        let cause =
            "a built-in agent takes only `pypi`, `npm`, `binary`, `model`, `args` and `env`";
        return Err(Error::input(cause).remedy("to define your own agent, give it another name"));
    }
    for version in config.pypi.iter().chain(&config.npm) {
        if !is_exact(version) {
            return Err(Error::input(format!("`{version}` is not an exact version"))
                .remedy("pin one, such as \"2.1.358\""));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("--model=other", true)]
    #[case("-mother", true)]
    #[case("-cmodel_provider=other", true)]
    #[case("model_reasoning_effort=low", false)]
    #[case("-c", false)]
    fn a_flag_of_ours_is_known_in_every_spelling(#[case] arg: &str, #[case] is_own: bool) {
        assert_eq!(codex::REGISTRATION.is_own_flag(arg), is_own);
    }

    fn project_with(settings: &str) -> (tempfile::TempDir, Project) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("skilljig.toml"), settings).unwrap();
        let project = Project::at(folder.path()).unwrap();
        (folder, project)
    }

    #[rstest]
    #[case("claude", "", Some("claude-agent-sdk==9.9.9"))]
    #[case("claude", "[agents.claude]\nnpm = '2.1.1'", Some("@anthropic-ai/claude-code@9.9.9"))]
    #[case("next", "[agents.next]\nextends = 'codex'", Some("openai-codex-cli-bin==9.9.9"))]
    #[case::its_wheels_have_ended("copilot", "", Some("@github/copilot@9.9.9"))]
    #[case("claude", "[agents.claude]\nbinary = 'claude'", None)]
    #[case("mine", "[agents.mine]\ncommand = 'mine'", None)]
    fn an_agent_can_take_a_new_release_of_its_cli(
        #[case] name: &str,
        #[case] settings: &str,
        #[case] expected: Option<&str>,
    ) {
        let (_folder, project) = project_with(settings);
        let installed = Releases::of(name, &project).map(|releases| {
            let agent = at_version(name, Some(&releases.version("9.9.9")), &project).unwrap();
            agent.profile().install.version()
        });
        assert_eq!(installed.as_deref(), expected);
    }

    #[rstest]
    #[case("other-package==1.0.0")]
    #[case("claude-agent-sdk==1.0.0 --index-url=x")]
    fn a_version_from_a_recording_cannot_choose_another_package(#[case] version: &str) {
        assert!(at_version("claude", Some(version), &project_with("").1).is_err());
    }

    fn install_of(name: &str, settings: &str, lock: &str) -> Result<Install> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("skilljig.toml"), settings).unwrap();
        std::fs::write(folder.path().join("skilljig.lock"), lock).unwrap();
        Ok(named(name, &Project::at(folder.path())?)?.profile().install.clone())
    }

    const LOCK: &str =
        "[agents.claude]\nversion = 'claude-agent-sdk==0.2.150'\nsha256.x86_64 = 'aa'";

    #[rstest]
    #[case::locked("claude", "", LOCK, "0.2.150", 1, true)]
    #[case::a_new_preset("lean", "agents.lean.extends = 'claude'", LOCK, "0.2.150", 1, true)]
    #[case::chosen("claude", "agents.claude.pypi = '0.2.160'", LOCK, "0.2.160", 0, false)]
    #[case::chosen_and_locked(
        "claude",
        "agents.claude.pypi = '0.2.150'",
        LOCK,
        "0.2.150",
        1,
        false
    )]
    #[case::a_new_project("claude", "", "", "0.2.205", 2, true)]
    #[case::another_package(
        "claude",
        "",
        "agents.claude.version = 'other==1.0.0'",
        "0.2.205",
        2,
        true
    )]
    #[case::the_last_wheel("copilot", "", LOCK, "1.0.2", 2, false)]
    fn the_settings_choose_a_wheel_and_then_the_lock(
        #[case] name: &str,
        #[case] settings: &str,
        #[case] lock: &str,
        #[case] version: &str,
        #[case] checksums: usize,
        #[case] may_move: bool,
    ) {
        let Ok(Install::Wheel(wheel)) = install_of(name, settings, lock) else { panic!() };
        assert!(wheel.requirement.ends_with(&format!("-sdk=={version}")), "{wheel:?}");
        assert_eq!((wheel.sha256.len(), wheel.may_move), (checksums, may_move));
    }

    #[test]
    fn a_wheel_that_is_too_old_is_refused_with_the_oldest_that_works() {
        let error = install_of("claude", "agents.claude.pypi = '0.2.99'", "").unwrap_err();
        assert!(error.to_string().contains("0.2.120"));
        assert!(install_of("claude", "agents.claude.pypi = '0.2.120'", "").is_ok());
    }

    #[test]
    fn a_lock_keeps_a_version_from_npm_and_can_pass_nothing_else_to_it() {
        let lock = "agents.opencode.version = 'opencode-ai@1.2.3'";
        assert_eq!(install_of("opencode", "", lock).unwrap().version(), "opencode-ai@1.2.3");
        let error = install_of("opencode", "", &lock.replace("1.2.3", "file:x")).unwrap_err();
        assert!(error.to_string().contains("skilljig.lock has `file:x`"));
    }
}
