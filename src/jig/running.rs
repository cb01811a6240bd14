//! Running cases from a test, where anything but a pass is an error.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::session::session;
use super::{Jig, Suite};
use crate::error::{Error, ErrorKind, Result};
use crate::report::terminal::TextStyle;
use crate::report::trial::in_short;
use crate::run::Run;
use crate::runtime::on_own_runtime;
use crate::suite::rust_tests::Request;
use crate::suite::{CaseResult, State};

/// Text for the end of a test's output, which its runner shows only if the test fails. A failed
/// assertion prints first, and then drops the run that holds this.
struct PrintOnDrop(String);

impl Drop for PrintOnDrop {
    fn drop(&mut self) {
        eprintln!("{}", self.0);
    }
}

impl Jig {
    /// Runs one trial of `prompt`.
    ///
    /// It is `Err` unless the agent finished properly, called a tool (see [`Jig::allow_idle`]) and
    /// passed the checks given to [`Jig::check`], so a plain `assert!` on the result is safe. With a
    /// changed pin it runs, saves the run, and then returns `Err`.
    ///
    /// The trial's outcome is `ran`, not a pass, since those assertions are still to come. For many
    /// trials, put them into [`Jig::check_fn`] and call [`Jig::test`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> skilljig::Result<()> {
    /// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
    /// let run = jig.skill("secret-audit").run("Set the port to 9000.").await?;
    /// # Ok(()) }
    /// ```
    pub async fn run(&self, prompt: impl AsRef<str>) -> Result<Run> {
        let mut jig = self.prompt(prompt.as_ref());
        jig.case.rust.has_later_assertions = true;
        jig.mistakes.extend(self.unfit_for_one_trial()?);
        let mut suite = Suite::new([jig]).strict();
        suite.options.trials = Some(NonZeroUsize::MIN);
        let result = suite.only_result().await?;
        let trial =
            result.trials.first().ok_or_else(|| Error::unmeasured("no trial was graded"))?;
        let mut run = Run::open(&trial.dir)?;
        run.companions.push(Arc::new(PrintOnDrop(in_short(&run))));
        if let Some(services) = &trial.services {
            run.services = services.addresses.clone();
            run.companions.push(services.guard.clone());
        }
        Ok(run)
    }

    fn unfit_for_one_trial(&self) -> Result<Option<Error>> {
        let is_many = |trials: Option<NonZeroUsize>| trials.is_some_and(|trials| trials.get() > 1);
        let cause = if is_many(self.case.sampling.trials) {
            "`run` runs only one trial, but this case asks for more"
        } else if is_many(Request::options_in(&self.project.env)?.trials) {
            "`run` runs only one trial, but SKILLJIG_TRIALS or --trials asks for more"
        } else if self.case.rust.expected_failure.is_some() {
            "`expect_failure` applies to a case's checks, not to assertions after `run`"
        } else if self.case.about.known_failure.is_some() {
            "`known_failure` applies to a case's checks, not to assertions after `run`"
        } else {
            return Ok(None);
        };
        Ok(Some(
            Error::input(cause)
                .remedy("put the assertions into `.check_fn(…)`, and write `.prompt(…).test()`"),
        ))
    }

    /// Runs all trials of the case. It is `Err` unless the verdict is pass or unstable.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> skilljig::Result<()> {
    /// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
    /// let case = jig.skill("secret-audit").prompt("Set the port to 9000.");
    /// let result = case.check(skilljig::ran("audit.sh")).trials(2).threshold(0.5).test().await?;
    /// println!("{} of {} passed", result.passed, result.graded);
    /// # Ok(()) }
    /// ```
    pub async fn test(&self) -> Result<CaseResult> {
        Suite::new([self.clone()]).only_result().await
    }

    /// Tests the case itself, with no model. It is `Err` unless its checks fail when nothing is
    /// done, and hold three times out of three after its [solution](Jig::solution). Checks on what
    /// the agent did also need [examples](Jig::examples), which must pass and fail as they say.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> skilljig::Result<()> {
    /// # let jig = skilljig::Jig::discover()?.scaffold("weather-api").script("evals/scripts/developer.yaml");
    /// let case = jig.prompt("Add a licence.").check(skilljig::changed("LICENSE"));
    /// case.solution("echo MIT >LICENSE").validate().await?;
    /// # Ok(()) }
    /// ```
    pub async fn validate(&self) -> Result<()> {
        Error::combine(self.mistakes.clone())?;
        let options = Request::options_in(&self.project.env)?;
        let session = session(&self.project, options);
        let validation = on_own_runtime(session.validate(vec![self.whole_case()?], |_| ())).await?;
        let Some(case) = validation.cases.iter().find(|case| case.state != State::Sound) else {
            return Ok(());
        };
        let kind =
            if case.state == State::Unchecked { ErrorKind::Unmeasured } else { ErrorKind::Failed };
        Err(Error::new(kind, format!("\n{}", TextStyle::default().validated(case).trim_end())))
    }
}
