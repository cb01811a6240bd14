//! Running cases from a test, where anything but a pass is an error.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::Jig;
use crate::case::Case;
use crate::error::{Error, ErrorKind, Result};
use crate::pin::PassedCase;
use crate::project::{Options, Project};
use crate::report::terminal::TextStyle;
use crate::run::Run;
use crate::suite::{CaseResult, Event, Exit, Purpose, Selection, Session, State, Verdict};
use crate::util::sync::on_own_runtime;

impl Jig {
    fn whole_case(&self) -> Case {
        self.case.clone().with_defaults(&self.project.config.defaults)
    }

    /// Runs one trial of `prompt`.
    ///
    /// It is `Err` unless the agent finished properly, called a tool (see [`Jig::allow_idle`]) and
    /// passed the checks given to [`Jig::check`], so a plain `assert!` on the result is safe. With a
    /// changed pin it runs, saves the run, and then returns `Err`.
    ///
    /// ```
    /// # async fn example(jig: skilljig::Jig) -> skilljig::Result<()> {
    /// let run = jig.skill("secret-audit").run("Set the port to 9000.").await?;
    /// # Ok(()) }
    /// ```
    pub async fn run(&self, prompt: impl AsRef<str>) -> Result<Run> {
        if self.case.trials.is_some_and(|trials| trials.get() > 1) {
            let error = Error::input("`run` gives one trial, and this case asks for more");
            return Err(error.remedy("write `.prompt(…).test()`, whose result has `runs()`"));
        }
        let mut jig = self.prompt(prompt.as_ref());
        jig.case.has_later_assertions = true;
        let mut suite = Suite::new([jig]).strict();
        suite.options.trials = Some(NonZeroUsize::MIN);
        let runs = suite.only_result().await?.runs()?;
        runs.into_iter().next().ok_or_else(|| Error::unmeasured("no trial was graded"))
    }

    /// Runs all trials of the case. It is `Err` unless the verdict is pass or unstable.
    ///
    /// ```no_run
    /// # async fn example(jig: skilljig::Jig) -> skilljig::Result<()> {
    /// let case = jig.skill("secret-audit").prompt("Set the port to 9000.");
    /// let result = case.check(skilljig::ran("audit.sh")).trials(10).threshold(0.9).test().await?;
    /// println!("{} of {} passed", result.passed, result.graded);
    /// # Ok(()) }
    /// ```
    pub async fn test(&self) -> Result<CaseResult> {
        Suite::new([self.clone()]).only_result().await
    }

    /// Tests the case itself, with no model. It is `Err` unless its checks fail when nothing is
    /// done, and hold three times out of three after its [solution](Jig::solution).
    ///
    /// ```no_run
    /// # async fn example(jig: skilljig::Jig) -> skilljig::Result<()> {
    /// let case = jig.prompt("Add a README.").check(skilljig::changed("README.md"));
    /// case.solution("echo Hello >README.md").validate().await?;
    /// # Ok(()) }
    /// ```
    pub async fn validate(&self) -> Result<()> {
        Error::combine(self.mistakes.clone())?;
        let options = Options { trials: None, ..Options::from_env(&self.project.env)? };
        let session = session(&self.project, options);
        let validation = on_own_runtime(session.validate(vec![self.whole_case()], |_| ())).await?;
        let Some(case) = validation.cases.iter().find(|case| case.state != State::Sound) else {
            return Ok(());
        };
        let kind =
            if case.state == State::Unchecked { ErrorKind::Unmeasured } else { ErrorKind::Failed };
        Err(Error::new(kind, format!("\n{}", TextStyle::default().validated(case).trim_end())))
    }
}

/// Cases of one project that run side by side and share a gate.
///
/// ```no_run
/// # async fn example(cases: Vec<skilljig::Jig>) -> skilljig::Result<()> {
/// skilljig::Suite::new(cases).min_pass_rate(0.9).test().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Suite {
    cases: Vec<Jig>,
    options: Options,
    mistakes: Vec<Error>,
}

impl Suite {
    /// A suite of `cases`, each with its prompt. It fails if any of them fails.
    ///
    /// ```
    /// # fn example(jig: skilljig::Jig) -> skilljig::Result<()> {
    /// let suite = skilljig::Suite::new(["Add Quito.", "Add Lima."].map(|task| jig.prompt(task)));
    /// # Ok(()) }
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
    /// # fn example(suite: skilljig::Suite) -> skilljig::Result<()> {
    /// let suite = suite.min_pass_rate(0.9);
    /// # Ok(()) }
    /// ```
    pub fn min_pass_rate(mut self, share: f64) -> Self {
        self.options.min_pass_rate =
            share.try_into().map_err(|cause| self.mistakes.push(Error::input(cause))).ok();
        self
    }

    /// Stops calling the model once the suite has spent this many US dollars.
    ///
    /// ```
    /// # fn example(suite: skilljig::Suite) -> skilljig::Result<()> {
    /// let suite = suite.max_cost(5.0);
    /// # Ok(()) }
    /// ```
    pub fn max_cost(mut self, dollars: f64) -> Self {
        self.options.max_cost =
            dollars.try_into().map_err(|cause| self.mistakes.push(Error::input(cause))).ok();
        self
    }

    /// Counts an unstable case as failed.
    ///
    /// ```
    /// # fn example(suite: skilljig::Suite) -> skilljig::Result<()> {
    /// let suite = suite.strict();
    /// # Ok(()) }
    /// ```
    pub fn strict(mut self) -> Self {
        self.options.strict = true;
        self
    }

    /// Ends a case's trials once its verdict cannot change.
    ///
    /// ```
    /// # fn example(suite: skilljig::Suite) -> skilljig::Result<()> {
    /// let suite = suite.stop_early();
    /// # Ok(()) }
    /// ```
    pub fn stop_early(mut self) -> Self {
        self.options.stop_early = true;
        self
    }

    /// Runs every case. It is `Err`, with the whole report, where `skilljig test` would not exit 0.
    ///
    /// ```
    /// # async fn example(suite: skilljig::Suite) -> skilljig::Result<()> {
    /// for case in suite.test().await? {
    ///     println!("{}: {}", case.id, case.verdict);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn test(self) -> Result<Vec<CaseResult>> {
        Error::combine(self.mistakes)?;
        let project = self
            .cases
            .first()
            .ok_or_else(|| Error::input("this suite has no case"))?
            .project
            .clone();
        if self.cases.iter().any(|jig| jig.project.root != project.root) {
            return Err(Error::input("the cases of a suite must belong to one project"));
        }
        let mut cases: Vec<Case> = self.cases.into_iter().map(|jig| jig.whole_case()).collect();
        if cases.len() > 1 {
            for (number, case) in (1..).zip(&mut cases) {
                case.origin = crate::case::Origin::Rust(format!("{} {number}", case.name()));
            }
        }
        let mut names = std::collections::HashSet::new();
        if let Some(twin) = cases.iter().find(|case| !names.insert(case.name().to_lowercase())) {
            return Err(Error::input(format!("two cases have the id `{}`", twin.name()))
                .remedy("give each its own"));
        }
        require_pass(project, cases, self.options).await
    }

    async fn only_result(self) -> Result<CaseResult> {
        let [result] = self.test().await?.try_into().map_err(|_| {
            Error::input("a Rust test runs one agent and one model at a time")
                .remedy("name only one in SKILLJIG_AGENT and SKILLJIG_MODEL")
        })?;
        Ok(result)
    }
}

/// `fixed` are the options that the test's own code asks for.
pub(super) async fn require_pass(
    project: Project,
    cases: Vec<Case>,
    fixed: Options,
) -> Result<Vec<CaseResult>> {
    let passed_cases = PassedCase::folder(&project);
    let purpose = if passed_cases.is_some() { Purpose::Bless } else { Purpose::Test };
    let session = session(&project, fixed.over(Options::from_env(&project.env)?));
    let results = on_own_runtime(session.run(cases, purpose)).await?;
    crate::history::HistoryLine::add(&project, &results)?;
    let style = TextStyle::default();
    let report = results.cases.iter().map(|case| style.case(case)).collect::<String>()
        + &style.summary(&results);
    let kind = match results.header.exit {
        Exit::Passed => None,
        Exit::Failed => Some(ErrorKind::Failed),
        Exit::Stale => Some(ErrorKind::Stale),
        _ => Some(ErrorKind::Unmeasured),
    };
    if let Some(kind) = kind {
        return Err(Error::new(kind, format!("\n{}", report.trim_end())));
    }
    // The test harness shows this if an assertion fails later, or with --nocapture.
    eprint!("{report}");
    for (folder, case) in
        passed_cases.iter().flat_map(|folder| results.cases.iter().map(move |case| (folder, case)))
    {
        if case.verdict == Verdict::Pass {
            case.passed_case().leave_in(folder)?;
        }
    }
    Ok(results.cases)
}

fn session(project: &Project, options: Options) -> Session {
    Session {
        project: project.clone(),
        selection: Selection { options, is_from_rust: true, ..Selection::default() },
        resume: None,
        interrupt: Default::default(),
        listener: Arc::new(show_progress),
    }
}

/// Past the test harness's capture: a first build takes minutes, and silence looks like a hang.
fn show_progress(event: Event) {
    if let Event::Progress(line) = event {
        let _ = writeln!(std::io::stderr(), "skilljig: {line}");
    }
}
