//! The files of scenes. `tests/product/observations.rs`, which records them, includes this module too.
//!
//! `scenes/TOPIC.yaml` defines scenes by name. `scenes/TOPIC.json` has what was observed of each.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilljig_core::Result;
use skilljig_core::observation::{Observation, Work};
use skilljig_core::plan::{Plan, plan_all};
use skilljig_core::project::{HostEnv, Options, Project};
use skilljig_core::util::text::short_hash;

pub const CASE_FILE: &str = "evals/a.yaml";
/// The parts of a CLI's output that have one JSON value on each line.
pub const STREAMS: [&str; 2] = ["stdout", "trace"];

pub struct Topic {
    pub name: String,
    pub definitions: BTreeMap<String, Definition>,
    /// By [`trial_name`].
    pub trials: BTreeMap<String, SavedTrial>,
}

/// A small project with one scripted case.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Each has a saved trial.
    #[serde(default = "only_claude")]
    pub agents: Vec<String>,
    /// The files other than the case, by their path.
    #[serde(default)]
    pub project: BTreeMap<String, String>,
    pub case: Value,
}

#[derive(Serialize, Deserialize)]
pub struct SavedTrial {
    /// [`Definition::hash`] at the time of the trial.
    pub definition: String,
    /// With each of the [`STREAMS`] as a list, so that it can be read in a diff.
    pub observation: Value,
    /// The names of the tools that the model was given.
    pub tools: Vec<String>,
    /// The files of each tar archive, by their path.
    pub archives: BTreeMap<String, BTreeMap<String, SavedFile>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SavedFile {
    Text(String),
    Executable(String),
    Bytes(Vec<u8>),
    Link(String),
}

fn only_claude() -> Vec<String> {
    vec!["claude".to_owned()]
}

/// A case is read without its types here, so a name such as `y` must not become a boolean.
pub fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true })
}

pub fn trial_name(scene: &str, agent: &str) -> String {
    format!("{scene} on {agent}")
}

impl Topic {
    pub fn read_all(folder: &Path) -> Vec<Self> {
        let mut topics = Vec::new();
        for path in skilljig_core::project::children(folder) {
            if path.extension().is_some_and(|extension| extension == "yaml") {
                topics.push(Self::read(&path));
            }
        }
        topics
    }

    fn read(path: &Path) -> Self {
        let definitions = from_yaml(&fs::read_to_string(path).unwrap());
        let saved = fs::read_to_string(path.with_extension("json")).unwrap_or("{}".to_owned());
        Self {
            name: path.file_stem().unwrap().display().to_string(),
            definitions: definitions.unwrap_or_else(|error| panic!("{}: {error}", path.display())),
            trials: serde_json::from_str(&saved).unwrap(),
        }
    }
}

impl Definition {
    pub fn hash(&self) -> String {
        short_hash(json!([self.project, self.case]).to_string())
    }

    pub fn write_project(&self, root: &Path) {
        for (path, content) in &self.project {
            write_file(&root.join(path), content);
        }
        write_file(&root.join(CASE_FILE), &self.case.to_string());
    }
}

/// A file that starts with `#!` is executable.
pub fn write_file(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    let mode = if content.starts_with("#!") { 0o755 } else { 0o644 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// The project at `root`, and the plan of its first case.
pub fn plan_at(root: &Path, agent: &str) -> Result<(Project, Plan)> {
    let mut project = Project::at(root)?;
    project.env = HostEnv(BTreeMap::new());
    let options = Options { agents: vec![agent.to_owned()], ..Options::default() };
    let cases = skilljig_core::case::discover(&project)?;
    let plan = plan_all(&project, &cases, &options)?.remove(0);
    Ok((project, plan))
}

impl SavedTrial {
    /// Writes the archives into `dir`, and gives the observation.
    pub fn unpack(&self, dir: &Path) -> Observation {
        for (name, files) in &self.archives {
            fs::write(dir.join(name), archive_of(files)).unwrap();
        }
        let mut observation = self.observation.clone();
        for cli_run in observation["work"]["agent"]["cli_runs"].as_array_mut().unwrap() {
            for name in STREAMS {
                let stream = &mut cli_run["output"][name];
                let lines = stream.as_array().unwrap().iter().map(|line| format!("{line}\n"));
                *stream = String::from_iter(lines).into();
            }
        }
        let mut observation: Observation = serde_json::from_value(observation).unwrap();
        if let Work::Agent(conversation) = &mut observation.work {
            let tools = self.tools.iter().map(|name| (name.clone(), Value::Null));
            conversation.traffic.tools = tools.collect();
        }
        observation
    }
}

fn archive_of(files: &BTreeMap<String, SavedFile>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, file) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(if matches!(file, SavedFile::Executable(_)) { 0o755 } else { 0o644 });
        let content = match file {
            SavedFile::Text(text) | SavedFile::Executable(text) => text.as_bytes(),
            SavedFile::Bytes(bytes) => bytes,
            SavedFile::Link(target) => {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_link_name(target).unwrap();
                &[]
            }
        };
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content).unwrap();
    }
    archive.into_inner().unwrap()
}
