//! Finding what `skilljig shell` is to open: a case, or a saved trial with its case.

use std::path::Path;
use std::sync::Arc;

use super::{RunFolder, Session};
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::input::source::Word;
use crate::plan::plan_all;
use crate::project::Options;
use crate::run::Run;
use crate::trial::Shell;

impl Session {
    /// `target` is a case's id or file, or a trial's folder.
    pub async fn shell(&self, target: &str) -> Result<Shell> {
        let is_trial = Path::new(target).join(Run::FILE).exists();
        let saved = is_trial.then(|| Run::open(target)).transpose()?;
        let mut options = Options { mode: None, ..self.selection.options.clone() };
        let cases = match &saved {
            Some(run) => {
                options.agents = vec![run.record.agent.clone()];
                options.models = vec![run.record.model.clone()];
                vec![self.case_of(run)]
            }
            None => case::select(&self.project, &[target.to_owned()], &[])?,
        };
        let Ok([plan]) = <[_; 1]>::try_from(plan_all(&self.project, &cases, &options)?) else {
            return Err(Error::input(format!(
                "`{target}` does not select exactly one case and one agent"
            ))
            .remedy("give a case's id, or a trial's folder as `skilljig show` prints it"));
        };
        let resources = self.resources(Arc::default());
        let opened = Box::pin(Shell::open(&resources, plan, saved.as_ref())).await;
        resources.tidy_up().await;
        opened
    }

    /// Of a Rust test, or of a case that is gone, only the image is known.
    fn case_of(&self, run: &Run) -> Case {
        let dir = run.dir.canonicalize().unwrap_or_default();
        // A trial's folder is RUN/CASE/AGENT.MODEL/REPLIES-N.
        let lines = dir.ancestors().nth(3).map(RunFolder::latest_lines).unwrap_or_default();
        let id = lines.into_iter().find(|line| line.result.dir == dir).map(|line| line.case);
        let known = id.and_then(|id| case::select(&self.project, &[id], &[]).ok()?.pop());
        let mut case = known.unwrap_or_default();
        if case.conversation().is_empty() {
            case.dialog.prompt = Some("none".into());
        }
        let sandbox = &mut case.sandbox;
        sandbox.scaffold = run.record.scaffold.clone().map(Word::from).or(sandbox.scaffold.take());
        sandbox.revision = run.record.revision.clone().map(Word::from).or(sandbox.revision.take());
        case
    }
}
