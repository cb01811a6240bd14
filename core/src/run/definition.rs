//! The `Run` that tests read.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::event::only_call;
use super::{
    Change, Entry, EventKind, Hidden, HookRun, NetworkAttempt, OfferedSkill, Process, Record,
    Replies, SkillLoad, Speech, ToolCall, Usage, Workspace,
};
use crate::error::{Error, ErrorKind, Result};
use crate::legacy;
use crate::util::stored;
use crate::util::text::{decode, suggestion};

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
    /// The whole run, if this is only the model's part of it.
    pub(crate) with_lead_in: Option<Arc<Run>>,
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
        let record = legacy::run::read_record(&dir.join(Self::FILE))?;
        let workspace = Arc::new(Workspace::open(&dir, &record.workspace)?);
        Ok(Self::new(record, workspace, dir))
    }

    #[doc(hidden)]
    pub fn new(record: Record, workspace: Arc<Workspace>, dir: PathBuf) -> Self {
        Self {
            record,
            workspace,
            dir,
            services: BTreeMap::new(),
            companions: Vec::new(),
            with_lead_in: None,
        }
    }

    #[doc(hidden)]
    pub fn save(&self) -> Result<()> {
        stored::write_atomically(&self.dir.join(Self::DIFF_FILE), self.diff().as_bytes())?;
        stored::write_json(&self.dir.join(Self::FILE), &self.record)
    }

    /// This run with only what followed the user's messages with these numbers.
    pub(crate) fn during(&self, turns: &RangeInclusive<usize>) -> Self {
        let mut run = self.clone();
        let record = &mut run.record;
        if record.speech == Speech::All {
            record.speech = Speech::LastTurn;
        }
        record.tools.retain(|call| turns.contains(&call.turn));
        record.processes.retain(|process| turns.contains(&process.turn));
        record.attempts.retain(|attempt| turns.contains(&attempt.process.turn));
        record.edits.retain(|edit| edit.time.is_none_or(|time| turns.contains(&time.turn)));
        record.hook_blocks.retain(|block| turns.contains(&block.turn));
        record.hooks.retain(|hook| turns.contains(&hook.turn));
        if let Some(reads) = &mut record.reads {
            reads.files.retain(|read| turns.contains(&read.turn));
        }
        record.questions.retain(|question| turns.contains(&question.turn));
        record.events.retain(|event| turns.contains(&event.turn));
        record.gaps.retain(|gap| gap.turn.is_none_or(|turn| turns.contains(&turn)));
        run
    }

    /// Takes the results of commands, judges and snapshots from `graded`, a part of this run.
    #[doc(hidden)]
    pub fn take_evidence_of(&mut self, graded: Self) {
        self.record.commands = graded.record.commands;
        self.record.judgments = graded.record.judgments;
        self.record.snapshots.extend(graded.record.snapshots);
    }

    /// This run as it would be if the agent had done and said nothing after its lead-in.
    pub(crate) fn before_the_agent(&self) -> Self {
        let run = self.after_lead_in();
        let record = run.record.before_the_agent();
        let workspace = Arc::new(run.workspace.untouched(&run.record.workspace));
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
    pub(crate) fn is_idle(&self) -> bool {
        match self.record.gap(&Hidden::ToolLog) {
            None => self.tools().iter().all(|call| call.by_lead_in),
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
        let path = path.trim_start_matches("./");
        let Workspace { after, git, .. } = &*self.workspace;
        let files = if git.after.contains(path) { &git.after } else { after };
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

    /// The files that differ from the start, by path. Caches and what git or the case ignores are left out.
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

    /// The number of the tool call in which the file of `change` was last written or deleted.
    /// `None` where it could be any of several calls in one reply.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// for change in run.changes() {
    ///     println!("{change} in call {:?}", run.call_of(change));
    /// }
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn call_of(&self, change: &Change) -> Option<usize> {
        self.calls_of_changes().get(&*change.path).copied().flatten()
    }

    /// [`Run::call_of`] for each path at once.
    pub(super) fn calls_of_changes(&self) -> HashMap<&str, Option<usize>> {
        let mut calls = HashMap::new();
        // Only these know of deletions. A file that is there has the time of its last write.
        for edit in &self.record.edits {
            calls.insert(&*edit.path, edit.time.and_then(|time| only_call(time.calls_before)));
        }
        for event in &self.record.events {
            if let EventKind::Change(path) = &event.kind {
                calls.insert(path, event.call());
            }
        }
        calls
    }

    /// The changes as a unified diff: first to files that were there, and then new ones.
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

    /// Every call that the model asked for, with refused ones and those of subagents and of a lead-in.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.tools()[0].is("skill"));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn tools(&self) -> &[ToolCall] {
        super::gap::note_log_read();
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
        if let Some(gap) = self.record.gap(&Hidden::ProcessLog) {
            return Err(Error::unmeasured(format!("there is no process log: {}", gap.cause))
                .remedy("use a sandbox that allows ptrace, on the image's own architecture"));
        }
        super::gap::note_log_read();
        Ok(&self.record.processes)
    }

    /// Why [`Run::tools`] or [`Run::processes`] may lack something. Unless this is empty, absence
    /// from those logs proves nothing.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.gaps().is_empty() && run.tools().iter().all(|call| !call.is("web")));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn gaps(&self) -> Vec<&str> {
        let of_whole_logs = [Hidden::ToolLog, Hidden::ProcessLog].map(|it| self.record.gap(&it));
        let gaps = of_whole_logs.into_iter().flatten().chain(self.record.missing_entries());
        gaps.map(|gap| &*gap.cause).collect()
    }

    /// Each run of a hook, for Claude Code and Codex.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// assert!(run.hooks().iter().all(|hook| hook.outcome.is_sound()));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn hooks(&self) -> &[HookRun] {
        &self.record.hooks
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
                true => "declare the service with `.service(…)`, and ask for its address inside a \
                         `check_fn`"
                    .to_owned(),
                false => suggestion(name, self.services.keys()),
            };
            Error::input(format!("this run has no running service called `{name}`")).remedy(remedy)
        })?;
        let resolved = address.to_socket_addrs().ok().and_then(|mut all| all.next());
        resolved.ok_or_else(|| {
            Error::unmeasured(format!(
                "cannot resolve {address}, the address of the service `{name}`"
            ))
        })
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
