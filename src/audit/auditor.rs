//! One audit, from finding the files to its results.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::grader::{Grader, Subject, agent_of};
use super::judging::Judging;
use super::results::{Audit, RuleResult, Unreadable, Week};
use super::tally::{Place, RuleTally, Usage};
use super::{changes, find, formats, skill_rules};
use crate::case::{Rule, discover_rules};
use crate::derive::SavedRun;
use crate::error::Result;
use crate::inventory::Inventory;
use crate::observation::SavedConversation;
use crate::project::{Mode, Options, Project};
use crate::run::Run;
use crate::sandbox::Progress;
use crate::suite::Exit;
use crate::util::secrets::Secrets;
use crate::util::text::{counted, excerpt};

pub(crate) struct Request {
    /// Files and folders. Without any, this repository's conversations are taken.
    pub places: Vec<PathBuf>,
    /// In milliseconds since 1970.
    pub since: Option<i64>,
    pub options: Options,
}

struct AuditedRule {
    rule: Rule,
    /// For one made of a skill's judged checks.
    skill: Option<String>,
    tally: RuleTally,
}

struct Opened {
    /// Empty for a trial of skilljig's.
    conversation: SavedConversation,
    run: Run,
    /// When it began.
    time: Option<i64>,
}

struct Auditor<'a> {
    project: &'a Project,
    since: Option<i64>,
    rules: Vec<AuditedRule>,
    grader: Grader,
    usage: Usage,
    /// For each start time, a hash of each beginning of the calls of a conversation.
    beginnings: HashMap<i64, HashSet<u64>>,
    copies: usize,
    damaged: Vec<String>,
    undated: usize,
    audit: Audit,
}

pub(crate) async fn audit(
    project: &Project,
    request: Request,
    progress: Progress,
) -> Result<Audit> {
    let Request { places, since, options } = request;
    let found =
        if places.is_empty() { find::of_repository(project) } else { find::named(&places)? };
    let rules = rules_of(project, &options)?;
    // Without a question to ask, no key is needed.
    let mode = options.mode.filter(|_| rules.iter().any(|it| it.rule.is_judged()));
    let judging = Judging::new(project, &Options { mode, ..options.clone() }, progress)?;
    let inventory = Inventory::of(project)?;
    let mut auditor = Auditor {
        project,
        since,
        rules,
        grader: Grader { judging, secrets: project.secrets_of_env_files() },
        usage: Usage::of(project, &inventory),
        beginnings: HashMap::new(),
        copies: 0,
        damaged: Vec::new(),
        undated: 0,
        audit: Audit::default(),
    };
    if places.is_empty() && found.paths.is_empty() {
        auditor.audit.notes.push(nothing_found(project));
    }
    if options.mode.is_some_and(Mode::asks_for_model) && mode.is_none() {
        auditor.audit.notes.push(
            "the judge was not asked, because none of the rules or the skills' cases has a \
             `judge` check"
                .to_owned(),
        );
    }
    for (path, reason) in found.unlisted {
        auditor.audit.unreadable.push(Unreadable { file: path.display().to_string(), reason });
    }
    for path in &found.paths {
        auditor.add(path).await?;
    }
    auditor.finish(&inventory, &options)
}

fn rules_of(project: &Project, options: &Options) -> Result<Vec<AuditedRule>> {
    let mut rules = Vec::from_iter(discover_rules(project)?.into_iter().map(|rule| (rule, None)));
    if options.mode == Some(Mode::Live) {
        let of_skills = skill_rules::of_project(project)?.into_iter();
        rules.extend(of_skills.map(|(rule, skill)| (rule, Some(skill))));
    }
    let rules = rules.into_iter();
    Ok(rules
        .map(|(rule, skill)| AuditedRule { rule, skill, tally: RuleTally::default() })
        .collect())
}

fn nothing_found(project: &Project) -> String {
    let folders = find::usual_folders(project);
    let folders = Vec::from_iter(folders.iter().map(|folder| folder.display().to_string()));
    format!(
        "no conversation of this repository was found in {}; to audit other conversations, give \
         their files or folders",
        if folders.is_empty() { "HOME, which is not set".to_owned() } else { folders.join(", ") }
    )
}

impl Auditor<'_> {
    async fn add(&mut self, path: &Path) -> Result<()> {
        let is_of_trial = find::is_trial(path);
        let opened = if is_of_trial { open_trial(path) } else { self.open_conversation(path) };
        let Opened { conversation, run, time } = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => return Ok(()),
            Err(error) => {
                let reason = error.cause().to_owned();
                self.audit.unreadable.push(Unreadable { file: path.display().to_string(), reason });
                return Ok(());
            }
        };
        let mut subject = Subject { conversation: &conversation, run };
        if self.is_too_old(time) || self.is_copy(&subject.run, time.filter(|_| !is_of_trial)) {
            return Ok(());
        }
        let place = Place { file: path.display().to_string(), time, is_of_trial };
        self.audit.sessions += 1;
        self.undated += usize::from(time.is_none());
        if subject.conversation.unread_lines > 0 {
            self.damaged.push(place.file.clone());
        }
        self.usage.add(&subject);
        for AuditedRule { rule, tally, .. } in &mut self.rules {
            tally.add(self.grader.grade(rule, &mut subject).await?, &place);
        }
        Ok(())
    }

    /// `None` if there is nothing in it to grade.
    fn open_conversation(&self, path: &Path) -> Result<Option<Opened>> {
        let conversation = formats::read(path)?;
        let time = conversation.start();
        if conversation.is_empty() && conversation.unread_lines > 0 {
            return Err(crate::Error::input(
                "it is cut off or damaged before the agent's first reply",
            ));
        }
        if conversation.is_empty() || self.is_too_old(time) {
            return Ok(None);
        }
        let run = SavedRun::of(&conversation, &*agent_of(&conversation, self.project)?).run;
        Ok(Some(Opened { conversation, run, time }))
    }

    fn is_too_old(&self, time: Option<i64>) -> bool {
        self.since.zip(time).is_some_and(|(since, time)| time < since)
    }

    /// Resuming a conversation can copy it into a new file, which then has all of the old one.
    fn is_copy(&mut self, run: &Run, time: Option<i64>) -> bool {
        let Some(time) = time else { return false };
        let mut hasher = DefaultHasher::new();
        run.prompts().next().hash(&mut hasher);
        let mut beginnings = Vec::new();
        for call in run.tools() {
            (&call.id, call.target()).hash(&mut hasher);
            beginnings.push(hasher.finish());
        }
        let known = self.beginnings.entry(time).or_default();
        let is_copy = beginnings.last().is_some_and(|whole| known.contains(whole));
        known.extend(beginnings);
        self.copies += usize::from(is_copy);
        is_copy
    }

    fn finish(mut self, inventory: &Inventory, options: &Options) -> Result<Audit> {
        self.add_notes();
        let Self { project, rules, grader, usage, mut audit, .. } = self;
        let names = usage.names();
        for AuditedRule { rule, skill, mut tally } in rules {
            if let Err(mistake) = rule.validate(&names) {
                let doubt = format!(
                    "{}, which is not in the project or in any conversation; {}",
                    mistake.error.cause(),
                    mistake.error.help().unwrap_or_default()
                );
                audit.notes.push(format!("the rule `{}` names the {doubt}", rule.id));
                tally.doubt(doubt);
            }
            let (id, judged) = (rule.id.text.clone(), rule.is_judged());
            audit.rules.push(RuleResult { id, skill, judged, ..tally.into_result() });
        }
        mask_quotes(&mut audit.rules, &grader.secrets);
        (audit.skills, audit.commands, audit.hooks) = usage.into_lists();
        audit.unreadable.sort_by(|a, b| a.file.cmp(&b.file));

        let weeks = audit.rules.iter().flat_map(|rule| &rule.weeks).map(|week| week.number);
        if let Some((first, last)) = weeks.clone().min().zip(weeks.max()) {
            let period = Week::start_of(first)..Week::start_of(last + 1);
            audit.changes = changes::within(project, inventory, period);
        }
        audit.judge = grader.judging.model();
        audit.spent = grader.judging.spent()?;
        if options.dry_run {
            audit.forecast = Some(grader.judging.into_forecast());
        } else if options.strict && audit.rules.iter().any(|rule| rule.counts.broken > 0) {
            audit.exit = Exit::Failed;
        }
        Ok(audit)
    }

    fn add_notes(&mut self) {
        let notes = &mut self.audit.notes;
        for file in &self.damaged {
            notes.push(format!("{file} has a line that is cut off or damaged; the rest was read"));
        }
        if self.copies > 0 {
            let files = counted(self.copies, "file");
            notes.push(format!("left out {files} whose calls are all in another conversation"));
        }
        if self.undated > 0 && !self.rules.is_empty() {
            let conversations = counted(self.undated, "conversation");
            notes.push(format!("the weekly rates leave out {conversations} with no date"));
        }
        if let Some(error) = self.grader.judging.stopped() {
            notes.push(format!(
                "some questions were not sent to the judge: {}",
                error.in_one_line()
            ));
        }
    }
}

fn open_trial(folder: &Path) -> Result<Option<Opened>> {
    let run = Run::open(folder)?;
    let written = folder.join(Run::FILE).metadata().and_then(|about| about.modified()).ok();
    let since_1970 = written.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    let time = since_1970.and_then(|time| time.as_millis().try_into().ok());
    Ok(Some(Opened { conversation: SavedConversation::default(), run, time }))
}

/// Cuts each quote to a line. That comes after masking, which would miss half a secret.
fn mask_quotes(rules: &mut [RuleResult], of_project: &Secrets) {
    let breaches = rules.iter_mut().flat_map(|rule| &mut rule.breaches);
    let quotes = Vec::from_iter(breaches.filter_map(|breach| breach.quote.as_mut()));
    let mut secrets = of_project.clone();
    secrets.search(&Vec::from_iter(quotes.iter().map(|quote| quote.as_str())).join("\n"));
    let masker = secrets.masker();
    for quote in quotes {
        *quote = excerpt(&masker.mask(quote));
    }
}
