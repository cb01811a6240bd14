//! Several cases of a Rust test under one gate.

use super::Jig;
use super::naming::{self, named};
use super::session::require_pass;
use crate::error::{Error, Result};
use crate::project::Options;
use crate::suite::CaseResult;

/// Cases of one project that run side by side and share a gate.
///
/// ```
/// # #[tokio::main] async fn main() -> skilljig::Result<()> {
/// # let cases = [skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml").prompt("Set the port to 9000.")];
/// skilljig::Suite::new(cases).min_pass_rate(0.9).test().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Suite {
    cases: Vec<Jig>,
    pub(super) options: Options,
    mistakes: Vec<Error>,
}

impl Suite {
    /// A suite of `cases`, each with its prompt. It fails if any of them fails.
    ///
    /// ```
    /// # let jig = skilljig::Jig::discover()?;
    /// let suite = skilljig::Suite::new(["Add Quito.", "Add Lima."].map(|task| jig.prompt(task)));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn new(cases: impl IntoIterator<Item = Jig>) -> Self {
        let cases: Vec<Jig> = cases.into_iter().collect();
        Self {
            mistakes: cases.iter().flat_map(|jig| jig.mistakes.clone()).collect(),
            cases,
            options: Options::default(),
        }
    }

    /// Fails only if a critical case fails, or if fewer than this share of the cases pass.
    ///
    /// ```
    /// # let suite = skilljig::Suite::new([skilljig::Jig::discover()?.prompt("Set the port to 9000.")]);
    /// let suite = suite.min_pass_rate(0.9);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn min_pass_rate(mut self, share: f64) -> Self {
        self.options.min_pass_rate =
            share.try_into().map_err(|cause| self.mistakes.push(Error::input(cause))).ok();
        self
    }

    /// Stops calling the model once the suite has spent this many US dollars.
    ///
    /// ```
    /// # let suite = skilljig::Suite::new([skilljig::Jig::discover()?.prompt("Set the port to 9000.")]);
    /// let suite = suite.max_cost(5.0);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn max_cost(mut self, dollars: f64) -> Self {
        self.options.max_cost =
            dollars.try_into().map_err(|cause| self.mistakes.push(Error::input(cause))).ok();
        self
    }

    /// Counts an unstable case as failed.
    ///
    /// ```
    /// # let suite = skilljig::Suite::new([skilljig::Jig::discover()?.prompt("Set the port to 9000.")]);
    /// let suite = suite.strict();
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn strict(mut self) -> Self {
        self.options.strict = true;
        self
    }

    /// Ends a case's trials once its verdict cannot change.
    ///
    /// ```
    /// # let suite = skilljig::Suite::new([skilljig::Jig::discover()?.prompt("Set the port to 9000.")]);
    /// let suite = suite.stop_early();
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn stop_early(mut self) -> Self {
        self.options.stop_early = true;
        self
    }

    /// Runs every case. It is `Err`, with the whole report, where `skilljig test` would not exit 0.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> skilljig::Result<()> {
    /// # let suite = skilljig::Suite::new([skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml").prompt("Set the port to 9000.")]);
    /// for case in suite.test().await? {
    ///     println!("{}: {}", case.id, case.verdict);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn test(self) -> Result<Vec<CaseResult>> {
        let project = self
            .cases
            .first()
            .ok_or_else(|| Error::input("this suite has no case"))?
            .project
            .clone();
        if self.cases.iter().any(|jig| jig.project.root != project.root) {
            return Err(Error::input("the cases of a suite must belong to one project"));
        }
        let test = naming::current_test().or(self.cases[0].case.rust.test.clone());
        let cases = Error::combine(self.mistakes)
            .and_then(|()| self.cases.iter().map(Jig::whole_case).collect())
            .and_then(|cases| named(cases, test.as_ref(), &project));
        require_pass(project, test, cases, self.options).await
    }

    pub(super) async fn only_result(self) -> Result<CaseResult> {
        let [result] = self.test().await?.try_into().map_err(|_| {
            Error::input("a Rust test runs one agent and one model at a time")
                .remedy("name only one in SKILLJIG_AGENT and SKILLJIG_MODEL")
        })?;
        Ok(result)
    }
}
