//! The evidence for a bless: from the covering cases, or from a command's Rust tests.

use super::console::Console;
use super::request::Request;
use crate::case::Case;
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::pin::{Coverage, Evidence, Exercise, Subject, SubjectKind, Witness};
use crate::project::{Options, Project, children};
use crate::suite::{Exit, Purpose, Selection, Verdict};

/// What the tests said.
#[derive(Default)]
pub(super) struct Testimony {
    pub passed: Vec<Witness>,
    /// Each case that did not pass, with what it covers.
    failed: Vec<(String, Verdict, Vec<Subject>)>,
}

/// `None` if the run was interrupted.
pub(super) async fn from_cases(
    project: &Project,
    all: Vec<Case>,
    names: &[(String, SubjectKind)],
    options: Options,
    console: &Console,
) -> Result<Option<Testimony>> {
    let (mut covering, mut testimony) = (Vec::new(), Testimony::default());
    let mut coverage = Coverage::new(project);
    for case in all {
        let tested = coverage.tested_by(&case).map_err(|mistake| case.locate(mistake))?;
        let covers =
            tested.iter().any(|subject| names.iter().any(|(name, _)| *name == subject.name));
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
            Verdict::Pass => testimony.passed.push(case.witness()),
            verdict => testimony.failed.push((case.id, verdict, case.subjects)),
        }
    }
    Ok((results.header.exit != Exit::Interrupted).then_some(testimony))
}

pub(super) async fn from_command(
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
    pub fn is_silent_on(&self, name: &str) -> bool {
        let subjects = self
            .passed
            .iter()
            .map(|witness| &witness.subjects)
            .chain(self.failed.iter().map(|(.., subjects)| subjects));
        subjects.flatten().all(|subject| subject.name != name)
    }

    /// What the trials that passed did with `subject`. `None` if an earlier release ran them all.
    pub fn exercise_of(&self, subject: &Subject) -> Option<Exercise> {
        let witnesses = self.passed.iter().filter(|witness| witness.subjects.contains(subject));
        Exercise::of_all(
            witnesses.flat_map(|it| &it.exercises).filter_map(|it| it.get(&subject.name)),
        )
    }

    pub fn evidence_for(&self, subject: &Subject) -> Result<Vec<Evidence>> {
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
