//! Going through the history, and keeping the drafts that `validate` finds sound.

use futures_util::future::join_all;
use serde::Serialize;

use super::commit::Commit;
use super::draft::{self, Draft};
use super::earlier::EarlierCases;
use super::masking::MASKED;
use crate::case;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::suite::{Exit, Session, State};
use crate::trial::forget_cases;
use crate::util::stored::Version1;

const MAX_UNMEASURED_AT_START: usize = 5;

pub(crate) struct Miner<'a> {
    pub project: &'a Project,
    /// The shell command that runs the tests. `{{tests}}` stands for those of the commit.
    pub test_command: &'a str,
    pub since: Option<&'a str>,
    /// How many cases to end with, those of earlier runs included.
    pub limit: usize,
    /// How many commits to validate at a time.
    pub jobs: usize,
    pub new_session: &'a dyn Fn() -> Result<Session>,
}

/// What became of one commit.
pub(crate) enum Finding {
    Mined(Mined),
    Skipped(Skipped),
}

#[derive(Serialize)]
pub(crate) struct Mined {
    pub id: String,
    pub file: String,
    commit: String,
    /// Why a person should read its prompt.
    pub flags: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Skipped {
    pub commit: String,
    pub reason: String,
    /// Whether its tests could not be run at all.
    #[serde(skip)]
    is_unmeasured: bool,
}

/// The document that `mine --json` prints.
#[derive(Default, Serialize)]
pub(crate) struct Harvest {
    version: Version1,
    pub exit: Exit,
    pub cases: Vec<Mined>,
    pub skipped: Vec<Skipped>,
    /// How many of the skipped commits have a case from an earlier run.
    #[serde(skip)]
    pub earlier: usize,
}

impl Miner<'_> {
    /// Each commit goes to `on_finding` as soon as its fate is known.
    pub async fn run(&self, on_finding: impl Fn(&Finding)) -> Result<Harvest> {
        let mut rejected = Vec::new();
        let harvest = self.go_through_history(on_finding, &mut rejected).await;
        self.remove_images_of(&rejected).await?;
        let _ = std::fs::remove_dir(draft::folder(self.project).join(".drafts"));
        harvest
    }

    /// It leaves in `rejected` the ids of the drafts whose images are still to be removed.
    async fn go_through_history(
        &self,
        on_finding: impl Fn(&Finding),
        rejected: &mut Vec<String>,
    ) -> Result<Harvest> {
        let known = EarlierCases::of(self.project)?;
        let secrets = self.project.secrets_of_env_files();
        let interrupt = (self.new_session)()?.interrupt;
        let mut commits = Commit::on_branch(self.project, self.since)?.into_iter().peekable();
        let mut harvest = Harvest::default();
        while commits.peek().is_some() && harvest.size() < self.limit && !interrupt.is_cancelled() {
            harvest.refuse_broken_setup()?;
            let mut batch = Vec::new();
            let mut ids = Vec::new();
            while batch.len() < self.jobs
                && harvest.size() + batch.len() < self.limit
                && let Some(commit) = commits.next()
            {
                let earlier = known.of_commit(&commit);
                harvest.earlier += usize::from(earlier.is_some());
                let draft = match earlier {
                    Some(name) => Err(Error::failed(format!("it is already the case {name}"))),
                    None => Draft::of(self.project, &commit, self.test_command, &secrets),
                };
                match draft {
                    Ok(draft) => {
                        ids.push(draft.id.clone());
                        batch.push(self.try_draft(commit, draft));
                    }
                    Err(error) => {
                        harvest.add(Finding::skipped(commit, error.to_string(), false), &on_finding)
                    }
                }
            }
            let findings = join_all(batch).await;
            // One batch late, so that the dependencies which commits share are not built again.
            self.remove_images_of(&std::mem::take(rejected)).await?;
            for (id, finding) in ids.into_iter().zip(findings) {
                if !matches!(finding, Ok(Finding::Mined(_))) {
                    rejected.push(id);
                }
                harvest.add(finding?, &on_finding);
            }
        }
        harvest.exit = if interrupt.is_cancelled() { Exit::Interrupted } else { harvest.verdict() };
        Ok(harvest)
    }

    async fn remove_images_of(&self, ids: &[String]) -> Result<()> {
        if !ids.is_empty() {
            let sandbox = (self.new_session)()?.selection.options.sandbox;
            forget_cases(self.project, sandbox, ids).await;
        }
        Ok(())
    }

    async fn try_draft(&self, commit: Commit, mut draft: Draft) -> Result<Finding> {
        let validation = async {
            let cases =
                case::select(self.project, &[draft.file.to_string_lossy().into_owned()], &[])?;
            (self.new_session)()?.validate(cases, |_| ()).await
        };
        let validated = match validation.await {
            Ok(validation) => validation.cases,
            Err(error) => return Ok(Finding::skipped(commit, error.to_string(), true)),
        };
        let Some(case) =
            validated.iter().find(|case| case.state != State::Sound).or(validated.first())
        else {
            return Ok(Finding::skipped(commit, "it was not validated".to_owned(), true));
        };
        let is_masked = draft.flags.iter().any(|flag| flag.tag == MASKED);
        let reason = match case.state {
            State::Sound => {
                let file = self.project.shown(&draft.keep(self.project)?);
                let flags = draft
                    .flags
                    .iter()
                    .map(|flag| format!("{}: {}", flag.tag, flag.reason))
                    .collect();
                return Ok(Finding::Mined(Mined {
                    id: draft.id.clone(),
                    file,
                    commit: commit.id,
                    flags,
                }));
            }
            State::Vacuous => "its tests pass without its change".to_owned(),
            State::Unsolved if is_masked => {
                "it has a secret, and its tests fail once that is masked".to_owned()
            }
            state => format!("{state}: {}", case.reason),
        };
        Ok(Finding::skipped(commit, reason, case.state == State::Unchecked))
    }
}

impl Finding {
    fn skipped(commit: Commit, reason: String, is_unmeasured: bool) -> Self {
        Self::Skipped(Skipped { commit: commit.id, reason, is_unmeasured })
    }
}

impl Harvest {
    fn size(&self) -> usize {
        self.cases.len() + self.earlier
    }

    fn add(&mut self, finding: Finding, on_finding: impl Fn(&Finding)) {
        on_finding(&finding);
        match finding {
            Finding::Mined(case) => self.cases.push(case),
            Finding::Skipped(commit) => self.skipped.push(commit),
        }
    }

    /// What keeps the tests of commit after commit from running is the same for all the rest.
    fn refuse_broken_setup(&self) -> Result<()> {
        let unmeasured = Vec::from_iter(self.skipped.iter().filter(|it| it.is_unmeasured));
        if self.size() > 0 || unmeasured.len() < MAX_UNMEASURED_AT_START {
            return Ok(());
        }
        let cause = format!(
            "the tests of {} commits could not be run, and no commit gave a case",
            unmeasured.len()
        );
        Err(Error::unmeasured(cause).remedy(format!(
            "fix the sandbox or scaffold.toml; the first failure was: {}",
            unmeasured[0].reason
        )))
    }

    /// A history without a case is an answer, unless its tests could not even be run.
    fn verdict(&self) -> Exit {
        let is_unmeasured = self.size() == 0 && self.skipped.iter().any(|it| it.is_unmeasured);
        if is_unmeasured { Exit::Unmeasured } else { Exit::Passed }
    }
}
