//! Whether the user's changes would make the model hear something else than in a recorded trial.
//!
//! A text is compared with its recorded digest only if something that went into it has changed. So
//! what differs with the day, the host or the CLI alone never counts.

use std::collections::{BTreeMap, BTreeSet};

use super::deferral::Explanation;
use super::sent::SentText;
use super::sources::{GivenFiles, Likeness, hash_in_requests, hash_like, likeness, was_sent};
use super::timeline::{Step, Timeline};
use crate::derive::logs::FILE_TIME_STEP;
use crate::input::skill::Frontmatter;
use crate::project::steers_agents;
use crate::recording::{GivenHashes, Sources, Told, Transcript, UnseenEdit};
use crate::run::HOME;
use crate::sandbox::{Use, UseKind, User};
use crate::util::digest::{Digest, Sample};
use crate::util::text::{is_within, quoted_output};

const MAX_NAMED: usize = 5;

/// A change of the user's. The first kinds say more, and hide the later ones in a message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Changed(String),
    Gone(String),
    /// It is a part of the answer key, and the recorded trial opened it.
    Withheld(String),
    /// The recorded trial did not use it.
    New(String),
    Settings,
    /// Some file of the scaffold.
    Scaffold,
    /// Some injected file.
    Injected,
}

type Causes = BTreeSet<Cause>;

/// Something that the model would be told differently.
pub struct Difference {
    /// The changes behind it.
    pub cause: String,
    pub consequence: String,
    /// The number of the call, if it is in a result.
    pub call: Option<usize>,
    /// Whether only scripts have changed, or texts are only missing. Then a replay that also went
    /// another way explains it.
    pub follows_from_effects: bool,
    /// Whether a `revision` would have prevented it.
    pub is_of_project: bool,
    /// The deferred edits that explain it. With any, it does not make the recording stale.
    pub unseen_edits: Vec<UnseenEdit>,
}

/// What the user's changes can have reached in a replay.
pub struct Impact<'a> {
    timeline: &'a Timeline<'a>,
    told: &'a Told,
    now: GivenHashes,
    folders: BTreeMap<String, String>,
    of_requests: Causes,
    /// Those of them that are the CLI's configuration.
    of_cli: Causes,
    /// One for each step.
    of_steps: Vec<Causes>,
    /// When a program first met each change. What is written after that may carry it on.
    met_at: BTreeMap<Cause, u64>,
}

impl<'a> Impact<'a> {
    pub fn of(timeline: &'a Timeline<'a>, told: &'a Told) -> Self {
        let mut impact = Self {
            timeline,
            told,
            now: timeline.logs.plan.given_hashes(),
            folders: timeline.files.folders(),
            of_requests: Causes::new(),
            of_cli: Causes::new(),
            of_steps: vec![Causes::new(); timeline.steps.len()],
            met_at: BTreeMap::new(),
        };
        impact.add_what_no_use_shows();
        impact.add_withheld_files();
        impact.add_removed_files();
        for used in timeline.uses.iter().flatten() {
            impact.add_use(used);
        }
        impact.add_servers();
        impact.add_configuration();
        if told.agent_version != timeline.logs.plan.recipe.install.version() {
            impact.clear_files_that_were_not_sent();
        }
        impact
    }

    /// Whether no change has reached any of the agent's calls.
    pub fn spares_the_work(&self) -> bool {
        self.met_at.is_empty() && self.of_steps.iter().all(Causes::is_empty)
    }

    fn add_what_no_use_shows(&mut self) {
        let sources = &self.told.sources;
        let mut of_calls = Causes::new();
        for (recorded, causes) in
            [(&sources.of_requests, &mut self.of_requests), (&sources.of_calls, &mut of_calls)]
        {
            for (name, hash) in recorded {
                match has_changed(self.timeline, &self.folders, sources, name, hash) {
                    None if self.timeline.logs.plan.withholds(name) => {}
                    None => drop(causes.insert(Cause::Gone(name.clone()))),
                    Some(true) if self.timeline.uses.is_none() => {
                        causes.insert(Cause::Changed(name.clone()));
                    }
                    Some(_) => {}
                }
            }
        }
        self.of_cli.clone_from(&self.of_requests);
        let mut of_all = Causes::new();
        of_all.extend((self.told.given.settings != self.now.settings).then_some(Cause::Settings));
        if self.timeline.uses.is_none() {
            of_all.extend(self.changed_groups());
        }
        self.of_requests.extend(of_all.clone());
        of_calls.extend(of_all);
        self.of_steps.fill(of_calls);
    }

    /// A call that only listed such a file learned nothing of it. One that names it, or opens other
    /// files as a search does, may have printed it.
    fn add_withheld_files(&mut self) {
        let timeline = self.timeline;
        let is_withheld = |name: &&String| {
            timeline.logs.plan.withholds(name) && timeline.files.get(name).is_none()
        };
        let withheld = Vec::from_iter(self.told.sources.of_calls.keys().filter(is_withheld));
        if withheld.is_empty() {
            return;
        }
        for (step, causes) in timeline.steps.iter().zip(&mut self.of_steps) {
            let opens_a_file = timeline.uses.as_ref().is_none_or(|uses| {
                uses.iter().any(|used| {
                    used.kind == UseKind::File
                        && step.period.contains(&used.at)
                        && step.depends_on(used, timeline.logs.plan.workspace())
                        && timeline.name_of_source(used, &self.folders).is_some()
                })
            });
            for name in &withheld {
                if opens_a_file || name.rsplit('/').take(2).any(|part| step.names(part)) {
                    causes.insert(Cause::Withheld((*name).clone()));
                }
            }
        }
    }

    /// Such a file may turn up under another name.
    fn add_removed_files(&mut self) {
        for name in self.timeline.removed_files() {
            let cause = self.change_to_named(name.to_owned(), &self.told.sources.of_calls);
            self.met_at.extend(cause.map(|cause| (cause, 0)));
        }
    }

    fn changed_groups(&self) -> Causes {
        let (then, now) = (&self.told.given, &self.now);
        let scaffold = (then.scaffold != now.scaffold).then_some(Cause::Scaffold);
        scaffold
            .into_iter()
            .chain((then.injected != now.injected).then_some(Cause::Injected))
            .collect()
    }

    fn add_use(&mut self, used: &Use) {
        let indirect = self.causes_behind(used);
        let is_before_calls =
            self.timeline.steps.first().is_none_or(|it| used.at < it.period.start);
        let sources = &self.told.sources;
        let mut met = Causes::new();
        if self.timeline.shapes_requests(used) {
            met.extend(self.change_to(used, &sources.of_requests));
            // The CLI reads again what the agent has written, and its own files.
            let is_users = is_within(&used.path, self.timeline.logs.plan.workspace());
            let is_from_before = used.changed_at < self.timeline.started_at;
            if used.by != User::Cli || is_users && is_from_before {
                met.extend(indirect.clone());
            }
            self.of_requests.extend(met.clone());
        }
        if used.by == User::Cli {
            // Later, it opens files for a call, or a skill's own.
            let causes = std::mem::take(&mut met).into_iter();
            self.of_cli.extend(
                causes.filter(|it| is_before_calls || it.name().is_some_and(steers_agents)),
            );
        }
        for place in self.timeline.steps_shaped_by(used) {
            let causes = Vec::from_iter(self.change_to(used, &sources.of_calls));
            met.extend(causes.iter().chain(&indirect).cloned());
            self.of_steps[place].extend(causes.into_iter().chain(indirect.clone()));
        }
        // The first can export variables to all calls, and the second can change their folder.
        if used.by == User::Hook && is_before_calls || used.is_sourced && used.kind == UseKind::File
        {
            for (step, causes) in self.timeline.steps.iter().zip(&mut self.of_steps) {
                if step.period.start > used.at && step.calls.iter().any(|it| it.may_start_a_shell())
                {
                    causes.extend(met.clone());
                }
            }
        }
        if !matches!(used.by, User::Cli | User::Helper) {
            for cause in met {
                self.met_at.entry(cause).or_insert(used.at);
            }
        }
    }

    /// How `used` itself has changed, if it is the user's.
    fn change_to(&self, used: &Use, recorded: &BTreeMap<String, String>) -> Option<Cause> {
        self.change_to_named(self.timeline.name_of_source(used, &self.folders)?, recorded)
    }

    fn change_to_named(&self, name: String, recorded: &BTreeMap<String, String>) -> Option<Cause> {
        if let Some(hash) = recorded.get(&name) {
            let has_changed =
                has_changed(self.timeline, &self.folders, &self.told.sources, &name, hash);
            return (has_changed == Some(true)).then_some(Cause::Changed(name));
        }
        let mut groups = self.changed_groups();
        if !name.ends_with('/') {
            let is_injected = self.timeline.files.injected(&name).is_some();
            groups.remove(if is_injected { &Cause::Scaffold } else { &Cause::Injected });
        }
        let group = groups.pop_first()?;
        Some(if self.told.sources.are_cut { group } else { Cause::New(name) })
    }

    /// The changes that can have gone into `used` while it was built, set up or written.
    fn causes_behind(&self, used: &Use) -> Causes {
        let plan = self.timeline.logs.plan;
        let has_setup = !plan.case.sandbox.setup.is_empty();
        if used.kind == UseKind::Connection {
            let mut causes = self.met_before(used.at);
            if has_setup || plan.case.services().next().is_some() {
                causes.extend(self.changed_groups());
            }
            return causes;
        }
        let name = self.timeline.files.name_of(&used.path);
        if self.is_of_cli(used) {
            return Causes::new();
        }
        if used.changed_at >= self.timeline.started_at {
            return self.met_before(used.changed_at.saturating_add(FILE_TIME_STEP));
        }
        if is_within(name, ".git") {
            // Git prints files from its own store too.
            let is_content = used.by != User::Cli && is_within(name, ".git/objects");
            return if is_content { self.changed_groups() } else { Causes::new() };
        }
        let source = self.timeline.name_of_source(used, &self.folders);
        let start = &self.timeline.run.record.workspace.start;
        let mut causes = self.changed_groups();
        if source.is_some() {
            let was_set_up = has_setup
                && self.timeline.files.injected(name).is_none()
                && start.changed.iter().any(|it| it == name);
            causes.retain(|_| was_set_up);
        } else if !has_setup {
            causes
                .retain(|group| *group == Cause::Scaffold && plan.recipe.scaffold.runs_commands());
        }
        if self.may_have_been_another(used, source.as_deref()) {
            causes.extend(self.met_before(used.at));
        }
        causes
    }

    /// Whether it lies in the CLI's own folder. A call may read a long output that was saved there.
    fn is_of_cli(&self, used: &Use) -> bool {
        let own_folder = format!("{HOME}/.{}", self.timeline.logs.plan.agent.profile().cli);
        let folder = used.path.rsplit_once('/').unwrap_or_default().0;
        let is_asked_for = |step: &Step| {
            step.period.contains(&used.at) && (step.names(&used.path) || step.names(folder))
        };
        is_within(&used.path, &own_folder) && !self.timeline.steps.iter().any(is_asked_for)
    }

    /// Whether `used`, which no one has written in this run, may have been another in the recorded one:
    /// a program wrote it then, or the call did not come to it, or it was moved here.
    fn may_have_been_another(&self, used: &Use, source: Option<&str>) -> bool {
        let sources = &self.told.sources;
        let name = source.unwrap_or(self.timeline.files.name_of(&used.path));
        let is_of_start = source.is_some() || self.timeline.run.workspace.before.contains(name);
        if !is_of_start {
            return used.kind == UseKind::File && !name.starts_with('/');
        }
        sources.rewritten.as_ref().is_none_or(|rewritten| rewritten.contains(name))
            || source.is_some()
                && !sources.are_cut
                && !sources.of_calls.contains_key(name)
                && !sources.of_requests.contains_key(name)
    }

    fn met_before(&self, time: u64) -> Causes {
        self.met_at.iter().filter(|(_, at)| **at <= time).map(|(cause, _)| cause.clone()).collect()
    }

    /// Another version of the CLI sends other text in any case, so a difference no longer shows that a
    /// file went into it. The CLI also opens project files of which it sends nothing, such as manifests.
    fn clear_files_that_were_not_sent(&mut self) {
        let timeline = self.timeline;
        let sent = SentText::of(timeline.logs.traffic.texts.iter().map(String::as_str));
        let sent = sent.lines();
        let of_others = timeline
            .uses
            .iter()
            .flatten()
            .filter(|it| it.by != User::Cli && timeline.shapes_requests(it));
        let of_others = BTreeSet::from_iter(of_others.map(|it| timeline.files.name_of(&it.path)));
        let is_cleared = |name: &str| {
            let is_plain = !steers_agents(name) && timeline.files.injected(name).is_none();
            let coverage =
                timeline.files.get(name).and_then(|it| it.text()).map(|it| sent.coverage_of(it));
            is_plain
                && timeline.uses.is_some()
                && !of_others.contains(name)
                && coverage.is_some_and(|it| it.lines > 0 && it.shown == 0)
        };
        self.of_requests.retain(|cause| !cause.name().is_some_and(is_cleared));
    }

    /// An MCP server answers from what it read when it started, or from what the agent has written.
    fn add_servers(&mut self) {
        let plan = self.timeline.logs.plan;
        for (place, step) in self.timeline.steps.iter().enumerate() {
            for mcp in step.calls.iter().filter_map(|call| call.mcp.as_ref()) {
                let mut causes = self.met_before(step.period.end);
                // One that speaks HTTP starts before the trace does.
                if plan.injected.mcp.get(&mcp.server).is_some_and(|it| it.http.is_some()) {
                    causes.extend(self.changed_groups());
                }
                self.of_steps[place].extend(causes);
            }
        }
    }

    /// Settings can give variables to any call. A hook's command can also stand in frontmatter, and
    /// what it prints can go into the result.
    fn add_configuration(&mut self) {
        let timeline = self.timeline;
        for (step, causes) in timeline.steps.iter().zip(&mut self.of_steps) {
            let has_hook = timeline.hooks.iter().any(|at| step.period.contains(at));
            for cause in &self.of_cli {
                let Some(name) = cause.name() else { continue };
                let frontmatter = || timeline.files.get(name).and_then(Frontmatter::of);
                if !name.ends_with(".md")
                    || has_hook && frontmatter().is_some_and(|it| it.fields.contains_key("hooks"))
                {
                    causes.insert(cause.clone());
                }
            }
        }
    }

    pub fn differences(&self, now: &Transcript) -> Vec<Difference> {
        let mut differences = Vec::from_iter(self.difference_in_requests(now));
        let matches = self.comparison_for(&self.told.sources.of_calls);
        for (step, causes) in self.timeline.steps.iter().zip(&self.of_steps) {
            let key = &step.answered.key;
            let Some((recorded, result)) = self.told.results.get(key).zip(now.results.get(key))
            else {
                continue;
            };
            if !causes.is_empty() && !matches(recorded, result) {
                differences.push(self.difference_in(step, causes, result));
            }
        }
        let of_any_step = Causes::from_iter(self.of_steps.iter().flatten().cloned());
        let has_same_attachments = match &self.told.attachments {
            Some(recorded) => recorded.matches(&now.attachments),
            None => now.attachments.portable.is_empty(),
        };
        let causes = &of_any_step | &self.of_requests;
        if !has_same_attachments && !causes.is_empty() {
            differences.push(Difference {
                unseen_edits: self.unseen_edits(&causes, None, |_, _| Vec::new()),
                ..self.difference(&causes, "the model would be shown a different image or PDF")
            });
        }
        differences
    }

    fn difference_in_requests(&self, now: &Transcript) -> Option<Difference> {
        if self.of_requests.is_empty() {
            return None;
        }
        let recorded = &self.told.requests;
        let matches = self.comparison_for(&self.told.sources.of_requests);
        let is_new = |text: &&Sample| !recorded.iter().any(|it| matches(it, text));
        let new = Vec::from_iter(now.requests.iter().filter(is_new));
        let is_lacking = |it: &&Digest| !now.requests.iter().any(|text| matches(it, text));
        let lacking = recorded.iter().filter(is_lacking).count();
        if new.is_empty() && lacking == 0 {
            return None;
        }
        let mut difference =
            self.difference(&self.of_requests, "the model would be sent different text");
        difference.follows_from_effects |= new.is_empty();
        difference.unseen_edits = self.unseen_edits(&self.of_requests, None, |it, changed| {
            it.by_documents_in_requests(changed, &new, lacking)
        });
        Some(difference)
    }

    /// How to compare the texts that these `recorded` sources went into.
    fn comparison_for(&self, recorded: &BTreeMap<String, String>) -> fn(&Digest, &Sample) -> bool {
        let has_respaced = recorded.iter().any(|(name, hash)| {
            let file = self.timeline.files.get(name);
            file.is_some_and(|it| likeness(it, hash, &self.told.sources) == Likeness::Respaced)
        });
        if has_respaced { Digest::matches_but_for_spacing } else { Digest::matches }
    }

    /// The deferred edits that explain a difference with these `causes`. `by_content` looks for them in
    /// the text itself.
    fn unseen_edits(
        &self,
        causes: &Causes,
        step: Option<&Step>,
        by_content: impl FnOnce(&Explanation, &[&str]) -> Vec<UnseenEdit>,
    ) -> Vec<UnseenEdit> {
        let accepted = &*self.timeline.conversation.accepted_edits;
        if accepted.files.is_empty() {
            return Vec::new();
        }
        let explanation =
            Explanation { timeline: self.timeline, accepted, recorded: &self.told.sources };
        // Any edit changes the hashes of all files too, so the causes without a name say nothing more.
        let changed = Vec::from_iter(causes.iter().filter_map(Cause::name));
        let edits = by_content(&explanation, &changed);
        if !edits.is_empty() || causes.contains(&Cause::Settings) {
            return edits;
        }
        explanation.by_all_changes(&changed, step)
    }

    fn difference_in(&self, step: &Step, causes: &Causes, result: &Sample) -> Difference {
        let (name, output) = match step.calls.first() {
            Some(call) => (call.to_string(), &call.output),
            None => (format!("a call of {}", step.answered.call.name), &step.answered.result.text),
        };
        let consequence = format!("{name} now prints {}", quoted_output(output));
        let mut difference = self.difference(causes, &consequence);
        difference.call = step.calls.first().map(|call| call.number);
        difference.follows_from_effects |= self.timeline.runs_a_file(step);
        difference.unseen_edits = self.unseen_edits(causes, Some(step), |it, changed| {
            it.by_files_in_result(changed, step, result)
        });
        difference
    }

    fn difference(&self, causes: &Causes, consequence: &str) -> Difference {
        let mut told = Vec::from_iter(causes);
        let is_sure = |cause: &&Cause| {
            matches!(cause, Cause::Changed(_) | Cause::Gone(_) | Cause::Withheld(_))
        };
        if told.iter().any(is_sure) {
            told.retain(|cause| is_sure(cause) || **cause == Cause::Settings);
        } else if told.iter().any(|cause| matches!(cause, Cause::New(_) | Cause::Settings)) {
            told.retain(|cause| !matches!(cause, Cause::Scaffold | Cause::Injected));
        }
        let mut texts = Vec::from_iter(
            told.iter().take(MAX_NAMED).map(|cause| cause.text(&self.timeline.files)),
        );
        if told.len() > MAX_NAMED {
            texts.push(format!("{} more changed", told.len() - MAX_NAMED));
        }
        let files = &self.timeline.files;
        let is_script = |name: &str| files.get(name).is_some_and(|file| file.is_script(name));
        let is_of_project = |cause: &&Cause| match cause.name() {
            Some(name) => {
                !name.starts_with('/') && !steers_agents(name) && files.injected(name).is_none()
            }
            None => **cause == Cause::Scaffold,
        };
        Difference {
            cause: texts.join(", "),
            consequence: consequence.to_owned(),
            call: None,
            follows_from_effects: told.iter().all(|cause| cause.name().is_some_and(is_script)),
            is_of_project: told.iter().all(is_of_project),
            unseen_edits: Vec::new(),
        }
    }
}

impl Cause {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Changed(name) | Self::Gone(name) | Self::New(name) => Some(name),
            Self::Withheld(_) | Self::Settings | Self::Scaffold | Self::Injected => None,
        }
    }

    fn text(&self, files: &GivenFiles) -> String {
        match self {
            Self::Changed(name) => format!("{} changed", files.described(name)),
            Self::Gone(name) => format!("{} is gone", files.described(name)),
            Self::Withheld(name) => {
                format!(
                    "the agent no longer gets {}, because that file is used to grade a case",
                    files.described(name)
                )
            }
            Self::New(name) => format!("{} is new to this trial", files.described(name)),
            Self::Settings => "the case's `env`, `setup`, servers or image changed".to_owned(),
            Self::Scaffold => "the scaffold's files changed".to_owned(),
            Self::Injected => "the case's skills, instructions or `files` changed".to_owned(),
        }
    }
}

/// The user's unchanged documents that only one of two versions of the CLI sends to the model.
///
/// The vendor's own texts differ between versions, so the digests of the requests cannot tell.
pub fn documents_sent_otherwise(timeline: &Timeline, told: &Told) -> Vec<Difference> {
    let sent = SentText::of(timeline.logs.traffic.context());
    let sent = sent.lines();
    let mut differences = Vec::new();
    for (name, recorded) in &told.sources.of_requests {
        let Some(file) = timeline.files.get(name).filter(|it| hash_like(recorded, it) == *recorded)
        else {
            continue;
        };
        let is_sent = was_sent(&hash_in_requests(name, file, &sent));
        if is_sent != was_sent(recorded) {
            let verb = if is_sent { "now reaches" } else { "no longer reaches" };
            differences.push(Difference {
                unseen_edits: Vec::new(),
                cause: "the CLI's version changed".to_owned(),
                consequence: format!("{} {verb} the model", timeline.files.described(name)),
                call: None,
                follows_from_effects: !is_sent,
                is_of_project: false,
            });
        }
    }
    differences
}

/// Whether the file or folder `name` differs from its `recorded` hash. `None` if it is gone.
fn has_changed(
    timeline: &Timeline,
    folders: &BTreeMap<String, String>,
    sources: &Sources,
    name: &str,
    recorded: &str,
) -> Option<bool> {
    match timeline.files.get(name) {
        Some(file) => Some(match likeness(file, recorded, sources) {
            Likeness::Same => false,
            // A space after a backslash changes what a shell does.
            Likeness::Respaced => file.is_script(name),
            Likeness::Other => true,
        }),
        None => folders.get(name).map(|hash| hash != recorded),
    }
}
