//! The files through which a command and the Rust tests that it starts talk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::case::{RustTest, TestName};
use crate::error::{AtPath, Result};
use crate::gateway::Ledger;
use crate::pin::Subject;
use crate::plan::Variation;
use crate::project::{HostEnv, Options, Project};
use crate::suite::{CaseResult, Forecast, Header};
use crate::util::stored::{Version1, append_lines, read_json, read_lines, write_json};
use crate::util::text::short_hash;

/// Names the order's file.
pub(super) const VARIABLE: &str = "SKILLJIG_ORDER";

/// What a command asks of the tests of one project.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    version: Version1,
    root: PathBuf,
    notes: PathBuf,
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    /// Say what the first case would do with these options, and end without running it.
    List {
        options: Options,
        /// A hash of each of the command's variables, so that no key of the user's is written back.
        inherited: BTreeMap<String, String>,
    },
    /// Run the cases, and keep their runs in the folder `runs`.
    Run {
        runs: PathBuf,
        ledger: Ledger,
        variation: Box<Variation>,
        #[serde(default)]
        occasion: Occasion,
    },
    /// Say what the first cases would spend with these options, and end without running them.
    Forecast { options: Options, occasion: Occasion },
}

/// What the command runs the tests for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Occasion {
    #[default]
    Test,
    /// With the subjects that the user has named. Only their tests may then ask a model.
    Bless(Vec<String>),
    Experiment,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Note {
    /// `None` for code that is no test with a name, such as a doctest.
    pub test: Option<TestName>,
    pub program: PathBuf,
    pub process: u32,
    pub event: Event,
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
    #[serde(default)]
    pub known_failure: Option<String>,
}

impl Task {
    pub(super) fn list(options: &Options) -> Self {
        let variables = HostEnv::of_process().0.into_iter();
        let inherited = variables.map(|(name, value)| (name, short_hash(value))).collect();
        Self::List { options: options.clone(), inherited }
    }
}

impl Order {
    /// The order that this process has for `project`. A test's temporary project has none.
    pub fn given_for(project: &Project) -> Result<Option<Self>> {
        let Some(path) = std::env::var_os(VARIABLE) else { return Ok(None) };
        let order: Self = read_json(Path::new(&path)).map_err(|error| {
            error.remedy("use the same version of skilljig for the command and for the tests")
        })?;
        Ok((order.root == project.root).then_some(order))
    }

    pub fn note(&self, test: Option<&TestName>, event: Event) -> Result<()> {
        let program = std::env::current_exe().unwrap_or_default();
        let note = Note { test: test.cloned(), program, process: std::process::id(), event };
        append_lines(&self.notes, &[note])
    }
}

/// The command's end of an order, in a temporary folder.
pub(super) struct Mailbox {
    pub folder: TempDir,
}

impl Mailbox {
    pub fn with(project: &Project, task: Task) -> Result<Self> {
        let state = project.create_state("")?;
        let folder =
            tempfile::Builder::new().prefix("order-").tempdir_in(&state).writing(&state)?;
        let mailbox = Self { folder };
        let order = Order {
            version: Version1,
            root: project.root.clone(),
            notes: mailbox.notes_file(),
            task,
        };
        write_json(&mailbox.order_file(), &order)?;
        Ok(mailbox)
    }

    pub fn order_file(&self) -> PathBuf {
        self.folder.path().join("order.json")
    }

    fn notes_file(&self) -> PathBuf {
        self.folder.path().join("notes.jsonl")
    }

    /// In the order in which they were left.
    pub fn notes(&self) -> Result<Vec<Note>> {
        read_lines(&self.notes_file())
    }
}
