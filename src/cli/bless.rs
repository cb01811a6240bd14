//! `skilljig bless`: pin what passes, on exactly the content that it passed on.

use serde_json::json;

use super::args::Bless;
use super::console::Console;
use super::request::Request;
use super::verify::{subjects_of, survey};
use crate::case::{self, Case, Mode};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::pin::{Evidence, Lock, PinReport, PinState, Subject, SubjectKind, Witness};
use crate::project::{Options, Project, children, relative_path};

use crate::run::Replies;
use crate::suite::{Exit, Purpose, Selection, Verdict};
use crate::text::{counted, file_name_for, printable, suggestion};

/// What the tests said.
#[derive(Default)]
struct Testimony {
    passed: Vec<Witness>,
    /// Each case that did not pass, with what it covers.
    failed: Vec<(String, Verdict, Vec<Subject>)>,
}

pub(super) async fn run(project: Project, args: Bless, console: &Console) -> Result<Exit> {
    let Bless { names, run, command } = args;
    let options = run.options().over(Options::from_env(&project.env)?);
    let cases = case::discover(&project)?;
    let lock = Lock::read(&project)?;
    let (known, incidents) =
        (survey(&project, &lock, &cases)?, super::incidents::unlocked(&lock, &cases));
    if !incidents.is_empty() {
        let ids = Vec::from_iter(incidents.iter().map(|(id, _)| id.clone())).join(", ");
        Lock::update(&project, |lock| lock.incidents.extend(incidents))?;
        console.say(&printable(&format!(
            "guarded  {ids}: `verify` fails if an incident's case is removed"
        )));
    }
    let chosen = if names.is_empty() {
        due(&project, &known, &cases, &options, !command.is_empty())?
    } else {
        named(&project, &known, &names)?
    };
    let (gone, chosen): (Vec<PinReport>, Vec<PinReport>) =
        chosen.into_iter().partition(|pin| pin.state == PinState::Missing);
    chosen.iter().filter(|pin| pin.state == PinState::Changed).for_each(|pin| {
        console.say(&printable(&format!("changed  {}: {}", pin.name, pin.changes.join(", "))))
    });
    let mut names: Vec<(String, SubjectKind)> =
        chosen.iter().map(|pin| (pin.name.clone(), pin.kind)).collect();

    let testimony = match command.split_first() {
        Some((program, args)) => from_command(&project, program, args, &options).await?,
        None => match from_cases(&project, cases, &names, options, console).await? {
            Some(testimony) => testimony,
            None => return Ok(Exit::Interrupted),
        },
    };
    // Only Rust tests know which instruction files they use.
    let unforeseen = testimony
        .passed
        .iter()
        .flat_map(|witness| &witness.subjects)
        .filter(|subject| known.iter().all(|pin| pin.name != subject.name));
    names.extend(unforeseen.map(|subject| (subject.name.clone(), subject.kind)));
    let names: indexmap::IndexMap<String, SubjectKind> = names.into_iter().collect();

    let (mut blessed, mut refusals) = (Vec::new(), Vec::new());
    for (name, kind) in &names {
        let subject = Subject::current(&project, name, *kind)?;
        match testimony.evidence_for(&subject) {
            Ok(evidence) => blessed.push((subject, evidence)),
            // Other tests gave this pin its evidence, and it still holds.
            Err(_)
                if testimony.is_silent_on(name)
                    && known.iter().any(|pin| {
                        pin.name == *name && matches!(pin.state, PinState::Ok | PinState::Scripted)
                    }) => {}
            Err(refusal) => {
                refusals.push(refusal.map_message(|why| format!("refused  {name}: {why}")))
            }
        }
    }
    if !blessed.is_empty() || !gone.is_empty() {
        Lock::update(&project, |lock| {
            lock.pins.retain(|name, _| gone.iter().all(|pin| pin.name != *name));
            blessed.iter().for_each(|(subject, evidence)| lock.pin(subject, evidence.clone()));
        })?;
    }
    gone.iter()
        .for_each(|pin| console.say(&printable(&format!("dropped  {}: it is gone", pin.name))));
    blessed.iter().for_each(|(subject, evidence)| {
        console.say(&printable(&format!("pinned   {}: {}", subject.name, describe(evidence))))
    });
    refusals.iter().for_each(|refusal| console.say(&printable(&refusal.to_string())));
    if blessed
        .iter()
        .flat_map(|(_, evidence)| evidence)
        .any(|it| it.replies == Replies::Live && !it.recorded && !it.from_rust)
    {
        console.say("note: live replies were not saved, so offline runs of these cases are stale; `--mode record` saves them");
    }
    if blessed.is_empty() && gone.is_empty() && refusals.is_empty() {
        console.say("nothing to bless: every pin is up to date");
    }
    let exit = Exit::first_of(refusals.iter().map(|refusal| refusal.kind().into()));
    console.document(&json!({"version": 1, "exit": exit, "pins": survey(&project, &Lock::read(&project)?, &[])?}));
    Ok(exit)
}

/// The pins that are out of date, or that this run could give better evidence.
fn due(
    project: &Project,
    known: &[PinReport],
    cases: &[Case],
    options: &Options,
    by_command: bool,
) -> Result<Vec<PinReport>> {
    if known.is_empty() && !by_command {
        return Err(Error::input(
            "there is nothing to bless: no skill, and no case with `instructions`",
        )
        .remedy("start with `skilljig init`"));
    }
    let asks_for_model =
        matches!(options.mode.or(project.config.mode), Some(Mode::Live | Mode::Record));
    let mut recorded = Vec::new();
    for case in
        cases.iter().filter(|case| project.recordings().join(file_name_for(case.name())).exists())
    {
        recorded.extend(subjects_of(project, case)?.into_iter().map(|subject| subject.name));
    }
    let takes_all =
        by_command || options.force || !options.agents.is_empty() || !options.models.is_empty();
    let is_due = |pin: &&PinReport| match pin.state {
        PinState::Ok => takes_all,
        PinState::Scripted => takes_all || asks_for_model || recorded.contains(&pin.name),
        _ => true,
    };
    Ok(known.iter().filter(is_due).cloned().collect())
}

fn named(project: &Project, known: &[PinReport], names: &[String]) -> Result<Vec<PinReport>> {
    let find = |name: &String| {
        let as_skill =
            Subject::current(project, name, SubjectKind::Skill).map(|subject| subject.name).ok();
        let as_path = relative_path(name).ok();
        let found = known
            .iter()
            .find(|pin| [&as_skill, &as_path].contains(&&Some(pin.name.clone())))
            .cloned();
        found.ok_or_else(|| {
            Error::input(format!("there is no skill or instruction file `{name}`"))
                .remedy(suggestion(name, known.iter().map(|pin| &pin.name)))
        })
    };
    names.iter().map(find).collect()
}

/// `None` if the run was interrupted.
async fn from_cases(
    project: &Project,
    all: Vec<Case>,
    names: &[(String, SubjectKind)],
    options: Options,
    console: &Console,
) -> Result<Option<Testimony>> {
    let (mut covering, mut testimony) = (Vec::new(), Testimony::default());
    for case in all {
        let covers = subjects_of(project, &case)?
            .iter()
            .any(|subject| names.iter().any(|(name, _)| *name == subject.name));
        covering.extend(covers.then_some(case));
    }
    if covering.is_empty() {
        return Ok(Some(testimony));
    }
    let request = Request::from(Selection { options, ..Selection::default() });
    let results = request.session(project, console)?.run(covering, Purpose::Bless).await?;
    console.end_progress();
    crate::history::Entry::add(project, &results)?;
    console.say(&format!("\n{}", request.look().summary(&results)));
    for case in results.cases {
        match case.verdict {
            Verdict::Pass => testimony
                .passed
                .push(Witness { evidence: case.evidence(), subjects: case.subjects }),
            verdict => testimony.failed.push((case.id, verdict, case.subjects)),
        }
    }
    Ok((results.header.exit != Exit::Interrupted).then_some(testimony))
}

async fn from_command(
    project: &Project,
    program: &str,
    args: &[String],
    options: &Options,
) -> Result<Testimony> {
    let state = project.create_state("")?;
    let folder = tempfile::Builder::new().prefix("bless-").tempdir_in(&state).writing(&state)?;
    let mut command = tokio::process::Command::new(program);
    // The command's output is progress, so it must not mix with a --json document.
    command
        .args(args)
        .envs(options.variables())
        .env(Witness::VARIABLE, folder.path())
        .stdout(std::io::stderr());
    let status = command
        .status()
        .await
        .map_err(|cause| Error::input(format!("cannot run `{program}`: {cause}")))?;
    if !status.success() {
        let error = Error::new(
            ErrorKind::Failed,
            format!("`{program}` failed ({status}), so nothing was pinned"),
        );
        return Err(error.remedy("make the tests pass, then bless again"));
    }
    let passed: Vec<Witness> = children(folder.path())
        .iter()
        .map(|file| crate::stored::read_json(file))
        .collect::<Result<_>>()?;
    if passed.iter().all(|witness| witness.subjects.is_empty()) {
        let error = Error::new(
            ErrorKind::Failed,
            format!("`{program}` ran no trial of this project's skills, so nothing was pinned"),
        );
        return Err(error.remedy("check its test filter"));
    }
    Ok(Testimony { passed, failed: Vec::new() })
}

impl Testimony {
    fn is_silent_on(&self, name: &str) -> bool {
        let subjects = self
            .passed
            .iter()
            .map(|witness| &witness.subjects)
            .chain(self.failed.iter().map(|(.., subjects)| subjects));
        subjects.flatten().all(|subject| subject.name != name)
    }

    fn evidence_for(&self, subject: &Subject) -> Result<Vec<Evidence>> {
        let failed = self
            .failed
            .iter()
            .filter(|(.., subjects)| subjects.iter().any(|its| its.name == subject.name));
        let refusals = failed.map(|(case, verdict, _)| match verdict {
            Verdict::Stale => {
                Error::new(ErrorKind::Stale, format!("the recording of {case} is stale"))
                    .remedy("run `skilljig bless --mode record`")
            }
            Verdict::Error => Error::unmeasured(format!("{case} could not be measured")),
            verdict => Error::new(ErrorKind::Failed, format!("the verdict on {case} is {verdict}")),
        });
        refusals.min_by_key(|refusal| Exit::from(refusal.kind()) as u8).map_or(Ok(()), Err)?;
        if self.is_silent_on(&subject.name) {
            let error = Error::new(ErrorKind::Failed, "no case covers it");
            return Err(error.remedy(
                "list it in a case, or for Rust tests run `skilljig bless -- cargo test`",
            ));
        }
        let mut evidence: Vec<Evidence> = Vec::new();
        for witness in self.passed.iter().filter(|witness| witness.subjects.contains(subject)) {
            // One Rust test may run many trials.
            let counts_aside = |it: &Evidence| Evidence { passed: 0, trials: 0, ..it.clone() };
            match evidence.iter_mut().find(|it| counts_aside(it) == counts_aside(&witness.evidence))
            {
                Some(same) => {
                    (same.passed, same.trials) = (
                        same.passed + witness.evidence.passed,
                        same.trials + witness.evidence.trials,
                    )
                }
                None => evidence.push(witness.evidence.clone()),
            }
        }
        let changed =
            || Error::new(ErrorKind::Stale, "it changed while its tests ran").remedy("bless again");
        Some(evidence).filter(|evidence| !evidence.is_empty()).ok_or_else(changed)
    }
}

fn describe(evidence: &[Evidence]) -> String {
    let (passed, trials) = evidence
        .iter()
        .fold((0, 0), |(passed, trials), it| (passed + it.passed, trials + it.trials));
    let is_scripted = evidence.iter().all(|it| it.replies == Replies::Script);
    format!(
        "{}, {passed}/{trials} trials{}",
        counted(evidence.len(), "case"),
        if is_scripted { ", on scripted replies only" } else { "" }
    )
}
