//! The `Run` that tests read, and its saved form.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    AbortedLoad, Change, CommandOutput, Commits, Entry, Gap, HookBlock, Layers, McpTool,
    NetworkAttempt, OfferedSkill, PersonaReply, Process, Reads, Sightings, SkillLoad, Tokens,
    ToolCall, Usage, UserQuestion, Workspace,
};
use crate::error::{Error, ErrorKind, Result};
use crate::util::stored::{self, VersionUpTo, is_default};
use crate::util::text::{decode, suggestion};

/// Where the model's replies came from.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// let came_from_a_model = run.replies() != skilljig::Replies::Script;
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Replies {
    /// A model, during this run.
    Live,
    /// A recording of a model.
    Replay,
    /// A script, which says nothing about what a model would choose.
    #[default]
    Script,
}

impl Replies {
    /// Follows a trial's tokens and cost in a report, since those of a script are estimates.
    #[doc(hidden)]
    pub fn usage_caveat(self) -> &'static str {
        if self == Self::Script { " if a model had replied so" } else { "" }
    }
}

impl fmt::Display for Replies {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Live => "live",
            Self::Replay => "replay",
            Self::Script => "script",
        })
    }
}

/// How the agent's work ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Finished,
    /// It did not get to the end, for a reason of its own: time, turns, a loop.
    FellShort(String),
    /// Something else broke, so the run says nothing about the agent.
    Broken { cause: String, transient: bool },
}

impl Ending {
    pub fn broken(cause: impl fmt::Display) -> Self {
        Self::Broken { cause: cause.to_string(), transient: false }
    }
}

/// The names of what one arm of a comparison lacks. A check on these would tell the arms apart
/// whatever the model did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub skills: Vec<String>,
    pub scripts: Vec<String>,
    /// By their absolute paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
}

/// The content of `run.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// The second has [`Layers::scaffold_changes`], without which its files would be misread.
    pub version: VersionUpTo<2>,
    pub agent: String,
    /// Older runs lack it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent_version: Option<String>,
    pub model: String,
    pub replies: Replies,
    pub ending: Ending,
    pub answer: String,
    pub usage: Usage,
    /// Why there is no tool log, for an agent whose requests the gateway cannot see.
    pub unobserved: Option<String>,
    /// Whether a case's `solution` did the work, so that there is no conduct to check.
    #[serde(skip)]
    pub is_of_solution: bool,
    /// The names that checks may use, so that a typo in a Rust test cannot pass under `none`.
    pub known_tools: Vec<String>,
    /// Names among those that the model was not given after all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacking_tools: Vec<String>,
    pub known_skills: Vec<String>,
    /// The folder name of each skill that calls itself something else.
    pub skill_aliases: BTreeMap<String, String>,
    /// Skills of the project that the case does not give the agent.
    pub absent_skills: Vec<String>,
    /// The place of each instruction file that this agent knows by another name.
    pub renamed: BTreeMap<String, String>,
    pub mcp_servers: Vec<(String, Option<Vec<String>>)>,
    pub transcript: Vec<Entry>,
    pub tools: Vec<ToolCall>,
    /// `None` where tracing was not possible.
    pub processes: Option<Vec<Process>>,
    /// What those two logs may lack.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gaps: Vec<Gap>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commits: Commits,
    /// `None` unless the case has a `file_read` check, and the trial could be traced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads: Option<Reads>,
    /// By [`crate::FileContains::key`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub sightings: BTreeMap<String, Sightings>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub questions: Vec<UserQuestion>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub persona: Vec<PersonaReply>,
    /// The files of skills and the scripts under test that the agent changed, by absolute path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edited: Vec<String>,
    /// What arrived only in part, or was bypassed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    pub skills_offered: Vec<OfferedSkill>,
    pub skills_loaded: Vec<SkillLoad>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aborted_loads: Vec<AbortedLoad>,
    pub mcp_offered: Vec<McpTool>,
    /// `None` for an agent that does not report on its hooks.
    pub hook_blocks: Option<Vec<HookBlock>>,
    /// The hooks that could not start, each with its complaint.
    #[serde(default)]
    pub broken_hooks: Vec<String>,
    pub network: Vec<NetworkAttempt>,
    /// By [`crate::Check::command_key`].
    pub commands: BTreeMap<String, CommandOutput>,
    /// The committed copies that `snapshot` checks compare with, by their file name.
    pub snapshots: BTreeMap<String, Option<String>>,
    /// By their question. `Err` says why there is none.
    pub judgments: BTreeMap<String, Result<super::Judgment, String>>,
    /// A hash of the skills and instructions under test.
    pub subjects: String,
    /// A hash of the other things that the case gave the agent.
    #[serde(default)]
    pub conditions: Option<String>,
    /// The case's keys of these names, from which `shell` can make the sandbox again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scaffold: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: Withheld,
    pub workspace: Layers,
}

impl Record {
    /// This record as it would be if the agent had done and said nothing.
    pub fn before_the_agent(&self) -> Self {
        Self {
            ending: Ending::Finished,
            answer: String::new(),
            usage: Usage::of_reply(Tokens::default(), Some(0.0)),
            transcript: Vec::new(),
            tools: Vec::new(),
            processes: Some(Vec::new()),
            gaps: Vec::new(),
            commits: Commits::default(),
            reads: self.reads.clone().map(|it| Reads { files: Vec::new(), gaps: Vec::new(), ..it }),
            sightings: self
                .sightings
                .keys()
                .map(|key| (key.clone(), Sightings::default()))
                .collect(),
            questions: Vec::new(),
            persona: Vec::new(),
            skills_loaded: Vec::new(),
            aborted_loads: Vec::new(),
            hook_blocks: Some(Vec::new()),
            commands: BTreeMap::new(),
            judgments: BTreeMap::new(),
            ..self.clone()
        }
    }
}

/// What one trial left behind: files, logs and the answer.
///
/// ```
/// # use skilljig_core as skilljig;
/// # let run = skilljig::Run::open("../tests/sample-run")?;
/// assert!(run.read_file("appsettings.json")?.contains("9000"));
/// assert!(run.tools().iter().all(|call| !call.is("web")));
/// # Ok::<(), skilljig::Error>(())
/// ```
#[derive(Clone)]
pub struct Run {
    #[doc(hidden)]
    pub record: Record,
    #[doc(hidden)]
    pub workspace: Arc<Workspace>,
    #[doc(hidden)]
    pub dir: PathBuf,
    /// The HOST:PORT of each service that is still there, by its name.
    #[doc(hidden)]
    pub services: BTreeMap<String, String>,
    /// What is to end with the last clone of this run, such as those services.
    #[doc(hidden)]
    pub companions: Vec<Companion>,
}

/// A value that is only kept for what its drop does.
pub type Companion = Arc<dyn Any + Send + Sync + RefUnwindSafe>;

impl Run {
    #[doc(hidden)]
    pub const FILE: &str = "run.json";
    #[doc(hidden)]
    pub const DIFF_FILE: &str = "diff.patch";

    /// Opens the run that was saved in `dir`.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// let again = skilljig::Run::open(run.dir())?;
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref().to_owned();
        let record: Record = stored::read_json(&dir.join(Self::FILE))?;
        let workspace = Arc::new(Workspace::open(&dir, &record.workspace)?);
        Ok(Self::new(record, workspace, dir))
    }

    #[doc(hidden)]
    pub fn new(record: Record, workspace: Arc<Workspace>, dir: PathBuf) -> Self {
        Self { record, workspace, dir, services: BTreeMap::new(), companions: Vec::new() }
    }

    #[doc(hidden)]
    pub fn save(&self) -> Result<()> {
        stored::write_atomically(&self.dir.join(Self::DIFF_FILE), self.diff().as_bytes())?;
        stored::write_json(&self.dir.join(Self::FILE), &self.record)
    }

    /// This run with only what followed the user's messages with these numbers.
    #[doc(hidden)]
    pub fn during(&self, turns: &RangeInclusive<usize>) -> Self {
        let mut run = self.clone();
        let record = &mut run.record;
        record.tools.retain(|call| turns.contains(&call.turn));
        if let Some(all) = &mut record.processes {
            all.retain(|process| turns.contains(&process.turn));
        }
        if let Some(all) = &mut record.hook_blocks {
            all.retain(|block| turns.contains(&block.turn));
        }
        if let Some(reads) = &mut record.reads {
            reads.files.retain(|read| turns.contains(&read.turn));
            reads.gaps.retain(|(turn, _)| turns.contains(turn));
        }
        record.questions.retain(|question| turns.contains(&question.turn));
        record.gaps.retain(|gap| turns.contains(&gap.turn));
        run
    }

    /// This run as it would be if the agent had done and said nothing.
    #[doc(hidden)]
    pub fn before_the_agent(&self) -> Self {
        let record = self.record.before_the_agent();
        let workspace = Arc::new(self.workspace.untouched(&self.record.workspace));
        Self::new(record, workspace, self.dir.clone())
    }

    #[doc(hidden)]
    pub fn prompts(&self) -> impl Iterator<Item = &String> {
        self.transcript().iter().filter_map(|entry| match entry {
            Entry::Prompt(text) => Some(text),
            _ => None,
        })
    }

    /// What the user said in answer to questions.
    #[doc(hidden)]
    pub fn user_replies(&self) -> impl Iterator<Item = &String> {
        self.transcript().iter().filter_map(|entry| match entry {
            Entry::Reply(text) | Entry::PersonaReply(text) => Some(text),
            _ => None,
        })
    }

    /// Whether the agent did nothing but talk.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        match self.record.unobserved {
            None => self.tools().is_empty(),
            Some(_) => self.changes().is_empty(),
        }
    }

    /// The folder in which this run is saved.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// println!("skilljig show {}", run.dir().display());
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The text of a workspace file when the agent had finished. A missing file is an error.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.read_file("appsettings.json")?.contains("9000"));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn read_file(&self, path: &str) -> Result<String> {
        Ok(decode(&self.read_bytes(path)?).into_owned())
    }

    /// Like [`Run::read_file`], for a file that is not text.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.read_bytes("appsettings.json")?.starts_with(b"{"));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn read_bytes(&self, path: &str) -> Result<Vec<u8>> {
        let files = &self.workspace.after;
        let path = path.trim_start_matches("./");
        if !files.contains(path) {
            let error =
                Error::new(ErrorKind::Failed, format!("the workspace has no file `{path}`"));
            return Err(error.remedy(suggestion(path, self.files())));
        }
        files
            .read(path)
            .map_err(|cause| Error::unmeasured(format!("cannot read `{path}`: {cause}")))
    }

    /// The workspace's files at the end, without `.git` and unchanged skills and instructions.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.files().all(|path| !path.ends_with(".bak")));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.workspace.visible()
    }

    /// The files that differ from the start, by path.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert_eq!(run.changes().len(), 1);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn changes(&self) -> &[Change] {
        &self.workspace.changes
    }

    /// The changes as a unified diff: first to files that were there, and last to ignored ones.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.diff().lines().count() < 40);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn diff(&self) -> String {
        self.workspace.diff()
    }

    /// Every call that the model asked for, with refused ones and those of subagents.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.tools()[0].is("skill"));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn tools(&self) -> &[ToolCall] {
        &self.record.tools
    }

    /// The programs that tool calls, skills and hooks started. An error where the sandbox could
    /// not trace them.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.processes()?.iter().all(|process| !process.is("curl")));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn processes(&self) -> Result<&[Process]> {
        self.record.processes.as_deref().ok_or_else(|| {
            Error::unmeasured("there is no process log: the run could not be traced whole")
                .remedy("use a sandbox that allows ptrace, on the image's own architecture")
        })
    }

    /// The skills that the model was told about, the agent's built-in ones included.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.skills_offered().len() > 1);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn skills_offered(&self) -> &[OfferedSkill] {
        &self.record.skills_offered
    }

    /// The skills whose text reached the model, by any way.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert_eq!(run.skills_loaded().len(), 1);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn skills_loaded(&self) -> &[SkillLoad] {
        &self.record.skills_loaded
    }

    /// The connections that the sandbox asked for.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.network().is_empty());
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn network(&self) -> &[NetworkAttempt] {
        &self.record.network
    }

    /// Where this process reaches one of the trial's services. It is there during a
    /// [`check_fn`](crate::check_fn), and for as long as the result of `Jig::run` lives.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// // A saved run has none.
    /// assert!(run.service("db").is_err());
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn service(&self, name: &str) -> Result<SocketAddr> {
        let address = self.services.get(name).ok_or_else(|| {
            let remedy = match self.services.is_empty() {
                true => "name it with `.service(…)`, and ask for it in a `check_fn`".to_owned(),
                false => suggestion(name, self.services.keys()),
            };
            Error::input(format!("this run has no service `{name}` that is running")).remedy(remedy)
        })?;
        let resolved = address.to_socket_addrs().ok().and_then(|mut all| all.next());
        resolved.ok_or_else(|| Error::unmeasured(format!("cannot resolve {address}")))
    }

    /// The agent's last word.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.answer().contains("Done"));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn answer(&self) -> &str {
        &self.record.answer
    }

    /// The conversation, in order.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.transcript().len() < 20);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn transcript(&self) -> &[Entry] {
        &self.record.transcript
    }

    /// Tokens and cost.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.usage().requests < 10);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn usage(&self) -> Usage {
        self.record.usage
    }

    /// Where the model's replies came from.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// println!("the replies came from: {}", run.replies());
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn replies(&self) -> Replies {
        self.record.replies
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut run = f.debug_struct("Run");
        run.field("dir", &self.dir).field("answer", &self.answer()).finish_non_exhaustive()
    }
}
