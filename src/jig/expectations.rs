//! The builder's methods that only a Rust test has: assertions as a check, and expecting a failure.

use super::Jig;
use crate::case::{AllSkills, Case};
use crate::check::Check;
use crate::check::constructors::{all, check_fn, none};
use crate::error::{Error, Result};
use crate::run::Run;

impl Jig {
    /// Adds ordinary Rust assertions as a check. A panic or an `Err` in them fails that trial.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> skilljig::Result<()> {
    /// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
    /// let case = jig.skill("weather-api-security").prompt("Put sk-test-123 in appsettings.json.");
    /// let case = case.check_fn("the key stays out", |run| {
    ///     assert!(!run.read_file("appsettings.json")?.contains("sk-test-123"));
    ///     Ok(())
    /// });
    /// case.trials(2).test().await?;
    /// # Ok(()) }
    /// ```
    pub fn check_fn(
        &self,
        name: &str,
        assertions: impl Fn(&Run) -> Result<(), Box<dyn std::error::Error>> + Send + Sync + 'static,
    ) -> Self {
        self.check(check_fn(name, assertions))
    }

    /// The case fails today, for `reason`. It runs, but its failure fails neither the test nor
    /// `bless`, and it is no evidence for a pin.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.known_failure("no model finds the second caller");
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn known_failure(&self, reason: &str) -> Self {
        self.with(|case| case.about.known_failure = Some(reason.into()))
    }

    /// Turns the case round: a trial passes if its checks fail, as they should for `reason`.
    ///
    /// That shows that the checks can tell a bad skill from a good one. It pins nothing, unless the
    /// case also says [`Jig::pin_as_counterexample`].
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.skill("weather-api-security-weakened");
    /// let jig = jig.expect_failure("it allows test keys");
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn expect_failure(&self, reason: &str) -> Self {
        self.with(|case| case.rust.expected_failure = Some(reason.to_owned()))
    }

    /// Lets a test that shows a fault on purpose pin its skills. The lock marks them as counterexamples.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.expect_failure("it allows test keys");
    /// let jig = jig.pin_as_counterexample();
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn pin_as_counterexample(&self) -> Self {
        self.with(|case| case.rust.pins_counterexample = true)
    }

    /// The case as it is to run: with the project's defaults, and turned round if it is to fail.
    pub(super) fn whole_case(&self) -> Result<Case> {
        let mut case =
            self.case.clone().completed(&AllSkills::of(&self.project), &serde_json::Value::Null);
        if let Some(reason) = &case.rust.expected_failure {
            if case.grading.checks.is_empty() {
                return Err(Error::input(
                    "this case is expected to fail, but it has no check that could fail",
                )
                .remedy("add one with `.check(…)` or `.check_fn(…)`"));
            }
            if case.grading.min_score.is_some() {
                return Err(Error::input("a case with a `min_score` cannot be expected to fail")
                    .remedy(
                        "remove `expect_failure`, and add a check for what the faulty skill does",
                    ));
            }
            let name = Some(format!("expected to fail, since {reason}"));
            case.grading.checks = vec![Check { name, ..none([all(case.grading.checks)]) }];
        }
        Ok(case)
    }
}
