//! The judge's part in an audit. Its answers are kept, so that no question is paid for twice.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::results::Forecast;
use crate::check::Question;
use crate::error::{Error, Result};
use crate::gateway::Budget;
use crate::judge::{Judge, SavedWork};
use crate::project::{Mode, Options, Project};
use crate::run::{Judgment, Run, Usage};
use crate::sandbox::Progress;
use crate::util::secrets::Secrets;
use crate::util::stored::{Version1, append_lines, read_lines};

const FOLDER: &str = "audit";
const FILE: &str = "judgments.jsonl";

/// One line of that file.
#[derive(Serialize, Deserialize)]
struct KeptJudgment {
    version: Version1,
    judgment: Judgment,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// Only the answers of earlier audits.
    Offline,
    DryRun,
    Live,
}

pub(super) struct Judging {
    judge: Judge,
    access: Access,
    budget: Arc<Budget>,
    file: PathBuf,
    /// By their keys.
    known: HashMap<String, Judgment>,
    has_answered: bool,
    forecast: Forecast,
    /// It holds the ledger of this audit.
    _scratch: Option<tempfile::TempDir>,
}

impl Judging {
    /// With `--mode live`, it fails here if the judge cannot be asked.
    pub fn new(project: &Project, options: &Options, progress: Progress) -> Result<Self> {
        let access = match (options.mode, options.dry_run) {
            (Some(Mode::Live), true) => Access::DryRun,
            (Some(Mode::Live), false) => Access::Live,
            _ => Access::Offline,
        };
        let limit = options.max_cost.or(project.config.max_cost);
        let budget = Arc::new(Budget::new(project.config.prices.clone(), limit, None));
        let judge = Judge::new(project, options, budget.clone(), progress);
        let mut scratch = None;
        if access == Access::Live {
            judge.model.provider()?;
            project.create_state(FOLDER)?;
            let folder = scratch.insert(tempfile::tempdir().map_err(Error::unmeasured)?);
            budget.open_ledger(folder.path().join("spent.jsonl"));
        }
        let file = project.state().join(FOLDER).join(FILE);
        let kept = read_lines::<KeptJudgment>(&file)?.into_iter();
        let known = kept.map(|kept| (kept.judgment.key.clone(), kept.judgment));
        Ok(Self {
            judge,
            access,
            budget,
            known: known.collect(),
            file,
            has_answered: false,
            forecast: Forecast { dry_run: true, most_questions: 0, expected_cost: Some(0.0) },
            _scratch: scratch,
        })
    }

    /// Whether a question can get an answer, or is counted.
    pub fn is_of_use(&self) -> bool {
        self.access != Access::Offline || !self.known.is_empty()
    }

    pub fn is_dry(&self) -> bool {
        self.access == Access::DryRun
    }

    /// The outer `Err` ends the audit, and the inner one makes this answer unknown.
    pub async fn answer(
        &mut self,
        run: &Run,
        asked: &Question,
        secrets: impl FnOnce() -> Secrets,
    ) -> Result<Result<Judgment, String>> {
        let work = SavedWork::new(&self.judge, run, asked)?;
        if let Some(known) = self.known.get(work.key()) {
            self.has_answered = true;
            return Ok(Ok(known.clone()));
        }
        if self.access == Access::DryRun {
            let (questions, cost) = work.forecast(&self.budget.prices);
            self.forecast.most_questions += questions;
            self.forecast.expected_cost = self.forecast.expected_cost.zip(cost).map(|(a, b)| a + b);
        }
        if self.access != Access::Live {
            return Ok(Err(NOT_ASKED.to_owned()));
        }
        if let Some(error) = self.judge.model.stopped() {
            return Ok(Err(error.in_one_line()));
        }
        let judgment = match work.ask(&self.judge, &secrets()).await {
            Ok(judgment) => judgment,
            Err(error) => return Ok(Err(error.in_one_line())),
        };
        append_lines(
            &self.file,
            &[KeptJudgment { version: Version1, judgment: judgment.clone() }],
        )?;
        self.known.insert(judgment.key.clone(), judgment.clone());
        self.has_answered = true;
        Ok(Ok(judgment))
    }

    /// The judge's name, if it answered anything.
    pub fn model(&self) -> Option<String> {
        self.judge.model.name().ok().filter(|_| self.has_answered).map(str::to_owned)
    }

    /// Why it stopped asking, if it did.
    pub fn stopped(&self) -> Option<&Error> {
        self.judge.model.stopped()
    }

    pub fn spent(&self) -> Result<Usage> {
        self.budget.spent()
    }

    pub fn into_forecast(self) -> Forecast {
        self.forecast
    }
}

pub(super) const NOT_ASKED: &str = "the judge is asked only with `--mode live`";
