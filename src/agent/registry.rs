//! The agents that can be named.

use std::sync::Arc;

use super::command::{Command, DIFF};
use super::{Agent, Profile, claude, codex, gemini, opencode};
use crate::bundle::File;
use crate::error::{Error, Result};
use crate::project::{AgentConfig, Project};
use crate::sandbox::Install;
use crate::text::{short_hash, suggestion};

/// The names that agents have for the same file.
pub(crate) const INSTRUCTION_FILES: [&str; 3] = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"];

pub(crate) const DEFAULT: &str = claude::REGISTRATION.name;

pub(super) const BUILT_IN: &[&Registration] =
    &[&claude::REGISTRATION, &codex::REGISTRATION, &gemini::REGISTRATION, &opencode::REGISTRATION];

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

/// Where the makers publish a CLI, with the pinned version.
pub(super) struct Package {
    pub wheel: Option<Wheel>,
    pub npm: &'static str,
    pub npm_version: &'static str,
}

pub(super) struct Wheel {
    pub name: &'static str,
    pub version: &'static str,
    pub folder: &'static str,
    pub executable: &'static str,
}

pub(crate) fn named(name: &str, project: &Project) -> Result<Arc<dyn Agent>> {
    refuse_idle_tables(project)?;
    let config = project.config.agents.get(name).cloned().unwrap_or_default();
    let in_config = |error: Error| {
        error.map_message(|message| format!("skilljig.toml, [agents.{name}]: {message}"))
    };
    let cli = config.extends.as_deref().unwrap_or(name);
    match BUILT_IN.iter().find(|agent| agent.name == cli) {
        Some(agent) => {
            agent.configured(name, &config, project).map(agent.create).map_err(in_config)
        }
        None if config.extends.is_some() => {
            let error = Error::input(format!("there is no built-in agent `{cli}` to extend"));
            Err(in_config(error.remedy(suggestion(cli, BUILT_IN.iter().map(|agent| agent.name)))))
        }
        None if name == DIFF && !config.args.is_empty() => {
            Err(in_config(Error::input("this agent takes no arguments").remedy("remove `args`")))
        }
        None if name == DIFF => Ok(Command::diff()),
        None if let Some(command) = &config.command => {
            Command::custom(name, command, &config).map_err(in_config)
        }
        None => {
            let known = built_in_names().chain(project.config.agents.keys().map(String::as_str));
            Err(Error::input(format!("there is no agent `{name}`")).remedy(suggestion(name, known)))
        }
    }
}

fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    BUILT_IN.iter().map(|agent| agent.name).chain([DIFF])
}

/// The settings of a misspelt agent would have no effect.
fn refuse_idle_tables(project: &Project) -> Result<()> {
    let mut tables = project.config.agents.iter();
    let idle = tables.find(|(name, config)| {
        config.command.is_none()
            && config.extends.is_none()
            && built_in_names().all(|it| it != *name)
    });
    idle.map_or(Ok(()), |(name, _)| {
        let message =
            format!("skilljig.toml, [agents.{name}]: it has no `command`, and is not built in");
        Err(Error::input(message).remedy(format!(
            "give the shell command that runs it, or the agent that it `extends`; {}",
            suggestion(name, built_in_names())
        )))
    })
}

impl Registration {
    fn configured(&self, name: &str, config: &AgentConfig, project: &Project) -> Result<Profile> {
        // `--model=x`, and for a setting such as `model_providers.a.b=c` its first part.
        let start_of = |arg: &str| {
            arg.trim_start_matches("--config=")
                .split(['=', '.'])
                .next()
                .map(|it| it.trim().to_owned())
        };
        let is_own = |arg: &&String| {
            (arg.starts_with('-') || arg.contains('='))
                && start_of(arg).is_some_and(|it| self.own_flags.contains(&&*it))
        };
        if let Some(arg) = config.args.iter().find(is_own) {
            let error =
                Error::input(format!("`args` cannot have `{arg}`, which skilljig sets itself"));
            return Err(error.remedy("use `model`, the endpoint's usual variables, or a settings file under `instructions`"));
        }
        Ok(Profile {
            name: name.to_owned(),
            cli: self.name,
            args: config.args.clone(),
            env: config.env.clone(),
            install: self.install(config, project)?,
            ..Profile::default()
        })
    }

    fn install(&self, config: &AgentConfig, project: &Project) -> Result<Install> {
        let from_npm = |version: &str| Install::Npm(format!("{}@{version}", self.package.npm));
        let from_wheel = |wheel: &Wheel, version: &str| Install::Wheel {
            requirement: format!("{}=={version}", wheel.name),
            folder: wheel.folder,
            executable: wheel.executable,
        };
        if config.command.is_some()
            || config.protocol.is_some()
            || config.skills.is_some()
            || config.instructions.is_some()
            || !config.install.is_empty()
        {
            return Err(Error::input(
                "a built-in agent takes only `pypi`, `npm`, `binary`, `model`, `args` and `env`",
            )
            .remedy("give an agent of your own another name"));
        }
        let versions = config.pypi.iter().chain(&config.npm);
        if let Some(loose) = versions
            .into_iter()
            .find(|version| !crate::text::pattern!(r"^\d+\.\d+\.\d+[\w.-]*$").is_match(version))
        {
            return Err(Error::input(format!("`{loose}` is not an exact version"))
                .remedy("pin one, such as \"2.1.358\""));
        }
        match (&config.pypi, &config.npm, &config.binary, &self.package.wheel) {
            (None, None, None, Some(wheel)) => Ok(from_wheel(wheel, wheel.version)),
            (None, None, None, None) => Ok(from_npm(self.package.npm_version)),
            (Some(version), None, None, Some(wheel)) => Ok(from_wheel(wheel, version)),
            (Some(_), None, None, None) => {
                Err(Error::input("its makers publish no wheel").remedy("use `npm` or `binary`"))
            }
            (None, Some(version), None, _) => Ok(from_npm(version)),
            (None, None, Some(path), _) => {
                let path = project.root.join(path);
                let content = crate::stored::read_within(&path, 1024)?;
                // Anything else on the host may be a secret, which the sandbox could read.
                if !(content.starts_with(b"\x7fELF") || content.starts_with(b"#!")) {
                    project.confine(&path)?;
                }
                let file = File::executable(content);
                Ok(Install::Binary { name: self.name, hash: short_hash(file.digest()), file })
            }
            _ => Err(Error::input("the CLI can have one source only")
                .remedy("keep one of `pypi`, `npm` and `binary`")),
        }
    }
}
