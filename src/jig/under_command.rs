//! A Rust test's side of `skilljig test -- cargo test`: carrying out the command's `Request`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Once;

use super::session::session;
use crate::case::{Case, Instruction, PlanSummary, RustTest, TestName};
use crate::error::{AtPath, Error, Result};
use crate::input::source::Word;
use crate::input::syntax::WordOr;
use crate::pin::Lock;
use crate::plan::plan_all;
use crate::project::{HostEnv, Options, Project};
use crate::runtime::on_own_runtime;
use crate::suite::rust_tests::{Event, Listed, Request, Task};
use crate::suite::{Decision, Header, Purpose, Results, RunFolder, Session};
use crate::util::text::short_hash;

thread_local! {
    /// Set once this thread's test has a run that its own assertions may judge.
    static AWAITING: RefCell<Option<(Request, TestName)>> = const { RefCell::new(None) };
}

pub(super) async fn carry_out(
    request: Request,
    project: &Project,
    test: Option<TestName>,
    cases: Result<Vec<Case>>,
    fixed: Options,
) -> Result<Results> {
    let results = match answer(&request, project, test.as_ref(), cases, fixed).await {
        Ok(results) => results,
        Err(error) => {
            request.send(test.as_ref(), Event::Refused(Header::refused(&error)))?;
            return Err(error);
        }
    };
    let Some(results) = results else {
        return Err(Error::unmeasured("skilljig is only listing the tests, so no case runs"));
    };
    if let Some(test) = test {
        report_panics(request, test);
    }
    Ok(results)
}

/// Does the request's task, and sends the command the outcome. `None` if the task runs no case.
async fn answer(
    request: &Request,
    project: &Project,
    test: Option<&TestName>,
    cases: Result<Vec<Case>>,
    fixed: Options,
) -> Result<Option<Results>> {
    let mut cases = cases?;
    let of_user = Request::options_in(&project.env)?;
    let purpose = request.purpose.clone();
    match &request.task {
        Task::List { inherited } => {
            // An experiment can only start a test that has a name.
            if let Some(name) = test {
                let listed = listed(project, name, &cases, &of_user, inherited)?;
                request.send(test, Event::Listed(listed))?;
            }
            Ok(None)
        }
        Task::Forecast => {
            let session = session(project, fixed.over(of_user));
            let forecast = on_own_runtime(session.forecast(cases, purpose)).await?;
            request.send(test, Event::Forecast(forecast))?;
            Ok(None)
        }
        Task::Run { runs, ledger } => {
            // In an experiment the test's result is the trial's, so nothing may excuse a failure.
            if matches!(&purpose, Purpose::Experiment(variation) if variation.arm.is_some()) {
                cases.iter_mut().for_each(|case| case.about.known_failure = None);
            }
            let session = session(project, fixed.over(of_user));
            let resume = Some(RunFolder::create_in(runs, &session.selection)?);
            let session = Session { resume, ledger: Some(ledger.clone()), ..session };
            let results = on_own_runtime(session.run(cases, purpose)).await?;
            let cases = results.cases.iter().map(|it| (it.clone(), it.subjects.clone())).collect();
            request.send(test, Event::Ran { header: results.header.clone(), cases })?;
            Ok(Some(results))
        }
    }
}

fn listed(
    project: &Project,
    test: &TestName,
    cases: &[Case],
    options: &Options,
    inherited: &BTreeMap<String, String>,
) -> Result<Listed> {
    let lock = Lock::read(project)?;
    let mut plans = Vec::new();
    for plan in plan_all(project, cases, &Options { trials: None, ..options.clone() })? {
        let decision = Decision::choose(project, &plan, &lock, false)?;
        let replies = match &decision {
            Decision::Blocked(_, cause) => Err(cause.to_string()),
            _ => Ok(decision.replies()),
        };
        let trials = if plan.case.rust.has_later_assertions { 1 } else { decision.trials(&plan) };
        plans.push(PlanSummary {
            agent: plan.agent_name().to_owned(),
            model: plan.model,
            replies,
            trials,
        });
    }
    let mut env = HostEnv::of_process().0;
    env.retain(|name, value| {
        !name.starts_with("SKILLJIG_") && inherited.get(name) != Some(&short_hash(value))
    });
    let test = RustTest {
        name: test.clone(),
        program: std::env::current_exe().reading("the test's program".as_ref())?,
        cwd: std::env::current_dir().reading(".".as_ref())?,
        env,
        plans,
    };
    let all = |key: fn(&Case) -> &[Word]| {
        let texts = cases.iter().flat_map(key).map(ToString::to_string);
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(texts))
    };
    let instructions =
        cases.iter().flat_map(|case| &case.under_test.instructions).map(WordOr::long);
    Ok(Listed {
        test,
        skills: all(|case| &case.under_test.skills),
        instructions: instructions.map(|Instruction { from, to }| (from.text, to.text)).collect(),
        plugins: all(|case| &case.under_test.plugins),
        home: cases.iter().find_map(|case| Some(case.under_test.home.as_ref()?.to_string())),
        only_for: all(|case| &case.sampling.only_for),
        known_failure: cases
            .iter()
            .find_map(|case| Some(case.about.known_failure.as_ref()?.to_string())),
    })
}

/// A `#[should_panic]` test passes when its assertion fails, and must not pin a skill by that.
fn report_panics(request: Request, test: TestName) {
    static INSTALLED: Once = Once::new();
    AWAITING.set(Some((request, test)));
    INSTALLED.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if let Ok(Some((request, test))) = AWAITING.try_with(RefCell::take) {
                let _ = request.send(Some(&test), Event::Panicked);
            }
            earlier(panic);
        }));
    });
}
