//! The layers of a trial's image, as plain data. `build` makes them.
//!
//! A layer's tag is a hash of its inputs and its parent's content, so an unchanged layer is never rebuilt.

use std::collections::BTreeMap;

use super::engine::PREFIX;
use crate::input::bundle::{Bundle, File};
use crate::input::notation::{HashText, tuple};
use crate::project::{Dependencies, Scaffold};
use crate::sandbox::AGENT;
use crate::sandbox::building::{BUILD_SCAFFOLD, GIT_CONFIG, INSTALL_WHEEL, OTHER_SOURCE, exports};
use crate::sandbox::{Install, LATER_TOOLS, trust_store};
use crate::util::stored::to_json;
use crate::util::text::{shell_quote, short_hash};

const BUILD_STEP: &str = include_str!("../../../docker/build-step.sh");
const STEP_FOLDER: &str = "/skilljig-build";

/// One call of docker/build-step.sh.
#[derive(Default)]
pub(super) struct Layer {
    pub name: &'static str,
    pub remedy: &'static str,
    /// The step's name and arguments.
    step: Vec<String>,
    /// A line of the Dockerfile before that step.
    preamble: String,
    /// The id of the image that its CLI is copied from. `files_hash` has that one's content.
    agent_source: Option<String>,
    /// Shell lines with what that step needs to know.
    settings: String,
    /// The scaffold's own variables.
    env: BTreeMap<String, String>,
    files: Bundle,
    files_hash: String,
}

impl Layer {
    fn new(name: &'static str, step: &[&str], rest: &[String], remedy: &'static str) -> Self {
        let step = step.iter().map(|word| word.to_string()).chain(rest.iter().cloned());
        Self { name, remedy, step: step.collect(), ..Self::default() }
    }

    pub fn usual_tools() -> Self {
        Self::tools("usual", "check `base`, and that its package mirror can be reached")
    }

    /// For an image that has what its owner chose, and gets only what a sandbox cannot do without.
    pub fn required_tools() -> Self {
        Self::tools(
            "required",
            "use a base image that has glibc, and install python3 and git in the Dockerfile",
        )
    }

    fn tools(which: &str, remedy: &'static str) -> Self {
        let layer =
            Self::new("tools", &["tools", &GIT_CONFIG.replace('\r', ""), which], &[], remedy);
        // This costs a second, and all later layers inherit it.
        Self { preamble: "USER root\n".to_owned(), ..layer }
    }

    pub fn agent(install: &Install) -> Self {
        const REMEDY: &str = "check [agents] in skilljig.toml";
        match install {
            Install::Wheel(wheel) => {
                let script = INSTALL_WHEEL.replace('\r', "");
                Self {
                    files_hash: short_hash(&script),
                    files: Bundle::from_iter([
                        ("wheel.py", File::plain(script)),
                        ("checksums.json", File::plain(to_json(&wheel.sha256))),
                    ]),
                    ..Self::new("agent", &["wheel"], &wheel.arguments(), OTHER_SOURCE)
                }
            }
            Install::Npm(package) => Self::new("agent", &["npm_package", package], &[], REMEDY),
            Install::Commands(commands) => Self::new("agent", &["commands"], commands, REMEDY),
            Install::Binary { name, file, hash } => Self {
                files: Bundle::from_iter([(*name, file.clone())]),
                files_hash: hash.clone(),
                ..Self::new("agent", &["binary", name], &[], REMEDY)
            },
        }
    }

    /// Lets the CLI unpack itself in its own folder, for every user to read.
    pub fn first_start(command: &str) -> Self {
        let command = format!("cd {AGENT} && {command} && chmod -R a+rX .");
        Self::new("agent", &["commands", &command], &[], "check [agents] in skilljig.toml")
    }

    /// The CLI that the image `source` got from a wheel.
    pub fn agent_from(source: &str, content_hash: String, executable: &str) -> Self {
        Self {
            agent_source: Some(source.to_owned()),
            files_hash: content_hash,
            ..Self::new("agent", &["link_agent", executable], &[], "check the free disk space")
        }
    }

    pub fn without_later_tools() -> Self {
        let removal = format!("apt-get -qq remove -y {} >/dev/null", LATER_TOOLS.join(" "));
        Self::new("packages", &["commands", &removal], &[], "record the case again")
    }

    /// What a scaffold adds as root.
    pub fn system_of(scaffold: &Scaffold) -> Vec<Self> {
        let mut layers = Vec::new();
        if !scaffold.packages.is_empty() {
            let remedy = "check `packages` in scaffold.toml";
            layers.push(Self::new("packages", &["packages"], &scaffold.packages, remedy));
        }
        if !scaffold.install.is_empty() {
            let remedy = "check `install` in scaffold.toml";
            let layer = Self::new("install", &["commands"], &scaffold.install, remedy);
            layers.push(Self { env: scaffold.env.clone(), ..layer });
        }
        layers
    }

    /// What it adds as the agent's user.
    pub fn workspace_of(scaffold: &Scaffold) -> Vec<Self> {
        let mut settings = BTreeMap::from([
            ("user", scaffold.user.as_deref().unwrap_or("agent")),
            ("workspace", scaffold.workspace()),
            // What a Dockerfile has put there stays as it is.
            (
                "on_existing_files",
                if scaffold.dockerfile.is_some() {
                    "--skip-old-files"
                } else {
                    "--no-overwrite-dir"
                },
            ),
        ]);
        let mut layers = Vec::new();
        if let Some(Dependencies { files, run }) = &scaffold.dependencies {
            let remedy = "check `dependencies` in scaffold.toml: its `run` commands see only the listed \
                `files`, and if a case sets `revision`, only those that exist in that commit";
            layers.push(Self {
                settings: assignments(&settings),
                env: scaffold.env.clone(),
                files: files.clone(),
                files_hash: files.exact_hash(),
                ..Self::new("dependencies", &["workspace"], run, remedy)
            });
        }
        let own_files = format!("{STEP_FOLDER}/files");
        // What `dependencies` installed stays out of git, like what `build` makes.
        settings
            .insert("COMMIT", if layers.is_empty() { scaffold.workspace() } else { &own_files });
        if scaffold.leaves_git_alone {
            settings.insert("COMMIT", "");
        }
        settings.insert("TRACKED", if scaffold.is_tracked { &own_files } else { "" });
        let remedy = "check `build` and `user` in scaffold.toml";
        layers.push(Self {
            settings: assignments(&settings) + "export COMMIT TRACKED\n",
            env: scaffold.env.clone(),
            files: scaffold.files.clone(),
            files_hash: scaffold.exact_hash.clone(),
            ..Self::new("scaffold", &["workspace"], &scaffold.build, remedy)
        });
        layers
    }

    /// `parent` is the hash of the content of the image that it is built on.
    pub fn tag(&self, parent: &str) -> String {
        let Self { preamble, step, settings, env, files_hash, .. } = self;
        let scripts = [BUILD_STEP, BUILD_SCAFFOLD].concat().replace('\r', "");
        let inputs: &[&dyn HashText] =
            &[&parent, &scripts, preamble, step, settings, env, files_hash];
        format!("{PREFIX}{}:{}", self.name, short_hash(tuple("", inputs)))
    }

    /// The files of its build, with their Dockerfile.
    pub fn context(&self, parent: &str) -> Bundle {
        let script = ["sh".to_owned(), format!("{STEP_FOLDER}/build-step.sh")];
        let run = serde_json::Value::from([&script, &self.step[..]].concat());
        let mut dockerfile = format!("FROM {parent}\n{}", self.preamble);
        if let Some(source) = &self.agent_source {
            dockerfile += &format!("COPY --from={source} {AGENT} {AGENT}\n");
        }
        dockerfile += &format!("COPY . {STEP_FOLDER}\nRUN {run}\n");
        let mut context = Bundle::from_iter([
            ("Dockerfile", File::plain(dockerfile)),
            ("build-step.sh", File::plain(BUILD_STEP.replace('\r', ""))),
            ("build-scaffold.sh", File::plain(BUILD_SCAFFOLD.replace('\r', ""))),
            ("step.env", File::plain(self.settings.clone())),
            ("scaffold.env", File::plain(exports(&self.env))),
            ("host-ca.pem", File::plain(trust_store())),
        ]);
        context.mount("files", &self.files);
        context
    }
}

fn assignments(variables: &BTreeMap<&str, &str>) -> String {
    variables.iter().map(|(name, value)| format!("{name}={}\n", shell_quote(value))).collect()
}
