//! How a command and the Rust tests that it starts talk to each other.
//!
//! The command writes one `Request` and names its file in a variable. Each test process reads it,
//! and appends `Message`s to a second file. The command then folds those into `TestReport`s.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::command::{self, Ended};
use crate::case::{RustTest, TestName};
use crate::error::{AtPath, Error, Result};
use crate::gateway::Ledger;
use crate::pin::Subject;
use crate::project::{HostEnv, Options, Project};
use crate::suite::{CaseResult, Forecast, Header, Purpose};
use crate::util::stored::{append_lines, read_json, read_lines, write_json};
use crate::util::text::short_hash;

/// Names the request's file. It must keep its name, so that each version notices any other.
const VARIABLE: &str = "SKILLJIG_ORDER";
/// Both sides must have the same, so the rest of the protocol is free to change.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a command asks of the tests of one project.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    version: String,
    root: PathBuf,
    messages: PathBuf,
    options: Options,
    pub purpose: Purpose,
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    /// Describe the first case, and end without running it.
    List {
        /// A hash of each of the command's variables, so that no key of the user's is written back.
        inherited: BTreeMap<String, String>,
    },
    /// Say what the first cases would spend, and end without running them.
    Forecast,
    /// Run the cases, and keep their runs in the folder `runs`.
    Run { runs: PathBuf, ledger: Ledger },
}

#[derive(Debug, Serialize, Deserialize)]
struct Message {
    test: Option<TestName>,
    program: PathBuf,
    process: u32,
    event: Event,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Listed(Listed),
    Forecast(Forecast),
    /// Each case with what it tests.
    Ran {
        header: Header,
        cases: Vec<(CaseResult, Vec<Subject>)>,
    },
    /// Nothing could run, for this reason.
    Refused(Header),
    /// After a run. If the test passes all the same, it has expected that.
    Panicked,
}

/// A test, with the keys of its case that say what it tests.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub test: RustTest,
    pub skills: Vec<String>,
    /// Each with its place in the workspace.
    pub instructions: Vec<(String, String)>,
    pub plugins: Vec<String>,
    pub home: Option<String>,
    pub only_for: Vec<String>,
    pub known_failure: Option<String>,
}

/// All that one process said about one test.
#[derive(Default)]
pub(super) struct TestReport {
    /// `None` for code that is no test with a name, such as a doctest.
    pub test: Option<TestName>,
    pub program: PathBuf,
    pub listed: Option<Listed>,
    pub forecast: Forecast,
    /// One for each run that started.
    pub runs: Vec<Header>,
    pub cases: Vec<CaseResult>,
    /// Why a run could not start.
    pub refusal: Option<Header>,
    pub has_panicked: bool,
}

impl Task {
    pub(super) fn list() -> Self {
        let variables = HostEnv::of_process().0.into_iter();
        Self::List { inherited: variables.map(|(name, value)| (name, short_hash(value))).collect() }
    }
}

impl Request {
    /// The request that this process has for `project`. A test's temporary project has none.
    pub fn for_project(project: &Project) -> Result<Option<Self>> {
        let Some(path) = std::env::var_os(VARIABLE) else { return Ok(None) };
        let request = Self::read(Path::new(&path))?;
        Ok((request.root == project.root).then_some(request))
    }

    /// The user's options for a test with the variables `env`, including a command's flags.
    pub fn options_in(env: &HostEnv) -> Result<Options> {
        let of_variables = Options::from_env(env)?;
        let Some(path) = env.get(VARIABLE) else { return Ok(of_variables) };
        // `Channel::run` has overwritten the mode's variable.
        Ok(Self::read(Path::new(path))?.options.over(Options { mode: None, ..of_variables }))
    }

    fn read(path: &Path) -> Result<Self> {
        let request: Value = read_json(path)?;
        if request["version"] != VERSION {
            let cause = format!(
                "this test was built with skilljig {VERSION}, but it was started by a different \
                 version of the `skilljig` command"
            );
            return Err(Error::input(cause).remedy(
                "in Cargo.toml, set skilljig to the version that `skilljig --version` prints",
            ));
        }
        serde_json::from_value(request).reading(path)
    }

    pub fn send(&self, test: Option<&TestName>, event: Event) -> Result<()> {
        let program = std::env::current_exe().unwrap_or_default();
        let message = Message { test: test.cloned(), program, process: std::process::id(), event };
        append_lines(&self.messages, &[message])
    }
}

/// The command's end: a temporary folder with the request and the messages.
pub(super) struct Channel {
    folder: TempDir,
}

impl Channel {
    pub fn open(
        project: &Project,
        options: &Options,
        purpose: Purpose,
        task: Task,
    ) -> Result<Self> {
        let state = project.create_state("")?;
        let folder =
            tempfile::Builder::new().prefix("tests-").tempdir_in(&state).writing(&state)?;
        let channel = Self { folder };
        let request = Request {
            version: VERSION.to_owned(),
            root: project.root.clone(),
            messages: channel.messages_file(),
            // The command applies its gate to all tests together.
            options: Options { strict: false, min_pass_rate: None, ..options.clone() },
            purpose,
            task,
        };
        write_json(&channel.request_file(), &request)?;
        Ok(channel)
    }

    /// Runs `tests` to their end, and writes all that they print to `copy`.
    pub async fn run(
        &self,
        mut tests: Command,
        copy: impl Write + Send + 'static,
    ) -> Result<Ended> {
        // The real mode is only in the request, so a test that does not read it spends nothing.
        tests.env(VARIABLE, self.request_file()).env("SKILLJIG_MODE", "offline");
        command::run(tests, copy).await
    }

    /// In the order in which the tests first sent a message.
    pub fn reports(&self) -> Result<Vec<TestReport>> {
        let mut reports = IndexMap::new();
        for Message { test, program, process, event } in read_lines(&self.messages_file())? {
            let key = (test.clone(), program.clone(), process);
            let report = TestReport { test, program, ..TestReport::default() };
            reports.entry(key).or_insert(report).add(event);
        }
        Ok(reports.into_values().collect())
    }

    fn request_file(&self) -> PathBuf {
        self.folder.path().join("request.json")
    }

    fn messages_file(&self) -> PathBuf {
        self.folder.path().join("messages.jsonl")
    }
}

impl TestReport {
    fn add(&mut self, event: Event) {
        match event {
            Event::Listed(listed) => _ = self.listed.get_or_insert(listed),
            Event::Forecast(forecast) => self.forecast.cases.extend(forecast.cases),
            Event::Ran { header, cases } => {
                self.runs.push(header);
                for (case, subjects) in cases {
                    self.cases.push(CaseResult { subjects, ..case });
                }
            }
            Event::Refused(header) => _ = self.refusal.get_or_insert(header),
            Event::Panicked => self.has_panicked = true,
        }
    }

    pub fn name(&self) -> String {
        self.test.as_ref().map_or("a test".to_owned(), ToString::to_string)
    }

    /// The first run that an error stopped, such as a limit that is spent.
    pub fn stopped_run(&self) -> Option<&Header> {
        self.runs.iter().find(|run| run.error.is_some())
    }
}

/// Advice for a command from which no test was heard.
pub(super) fn advice_on_silence() -> String {
    format!(
        "check that the tests compile, that the test filter matches them, and that they use \
         skilljig {VERSION}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Mode;

    /// The options that a test gets from a command with `options`, under a shell's `variables`.
    fn options_of_test(options: &Options, variables: &[(&str, &str)]) -> Options {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::at(folder.path()).unwrap();
        let channel = Channel::open(&project, options, Purpose::Test, Task::Forecast).unwrap();
        let mut env = HostEnv::default();
        env.0.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        env.0.insert(VARIABLE.to_owned(), channel.request_file().display().to_string());
        Request::options_in(&env).unwrap()
    }

    #[test]
    fn a_test_takes_its_mode_from_the_request_alone_and_no_gate_from_it() {
        let variables = [("SKILLJIG_MODE", "offline"), ("SKILLJIG_MODEL", "m")];
        let of_command = Options { mode: Some(Mode::Record), strict: true, ..Options::default() };
        let options = options_of_test(&of_command, &variables);
        assert_eq!((options.mode, options.strict), (Some(Mode::Record), false));
        assert_eq!(options.models, ["m"]);
        assert_eq!(options_of_test(&Options::default(), &variables).mode, None);
    }
}
