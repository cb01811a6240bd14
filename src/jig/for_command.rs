//! A Rust test's side of `skilljig test -- cargo test` and its like: doing what the `Order` says.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Once;

use super::session::session;
use crate::case::{Case, Instruction, Outlook, RustTest, TestName};
use crate::error::{AtPath, Error, Result};
use crate::input::source::Word;
use crate::input::syntax::WordOr;
use crate::pin::Lock;
use crate::plan::{Variation, plan_all};
use crate::project::{HostEnv, Options, Project};
use crate::runtime::on_own_runtime;
use crate::suite::rust_tests::{Event, Listed, Occasion, Order, Task};
use crate::suite::{Decision, Header, Purpose, Results, RunFolder, Session};
use crate::util::text::short_hash;

thread_local! {
    /// Set once this thread's test has a run that its own assertions may judge.
    static AWAITING: RefCell<Option<(Order, TestName)>> = const { RefCell::new(None) };
}

pub(super) async fn obey(
    order: Order,
    project: &Project,
    test: Option<TestName>,
    cases: Result<Vec<Case>>,
    fixed: Options,
) -> Result<Results> {
    let tell_of_refusal = |error: Error| {
        let noted = order.note(test.as_ref(), Event::Refused(Header::refused(&error)));
        noted.err().unwrap_or(error)
    };
    let mut cases = cases.map_err(tell_of_refusal)?;
    let (runs, ledger, purpose) = match &order.task {
        Task::Run { runs, ledger, variation, occasion } => {
            (runs, ledger, purpose_of(occasion, variation))
        }
        Task::Forecast { options, occasion } => {
            let session = session(project, fixed.over(options.clone()));
            let purpose = purpose_of(occasion, &Variation::default());
            let forecast = on_own_runtime(session.forecast(cases, purpose)).await;
            order.note(test.as_ref(), Event::Forecast(forecast.map_err(tell_of_refusal)?))?;
            return Err(Error::unmeasured("this is a dry run, so no case runs"));
        }
        Task::List { options, inherited } => {
            if let Some(test) = &test {
                let listed =
                    listed(project, test, &cases, options, inherited).map_err(tell_of_refusal)?;
                order.note(Some(test), Event::Listed(listed))?;
            }
            return Err(Error::unmeasured("skilljig is only listing the tests, so no case runs"));
        }
    };
    // In an experiment the test's result is the trial's, so nothing may excuse a failure.
    if matches!(&purpose, Purpose::Experiment(variation) if variation.arm.is_some()) {
        cases.iter_mut().for_each(|case| case.about.known_failure = None);
    }
    let run = async {
        let session = session(project, fixed.over(Options::from_env(&project.env)?));
        let resume = Some(RunFolder::create_in(runs, &session.selection)?);
        let session = Session { resume, ledger: Some(ledger.clone()), ..session };
        on_own_runtime(session.run(cases, purpose)).await
    };
    let results = run.await.map_err(tell_of_refusal)?;
    let cases = results.cases.iter().map(|case| (case.clone(), case.subjects.clone())).collect();
    order.note(test.as_ref(), Event::Ran { header: results.header.clone(), cases })?;
    if let Some(test) = test {
        tell_of_panics(order, test);
    }
    Ok(results)
}

fn purpose_of(occasion: &Occasion, variation: &Variation) -> Purpose {
    match occasion {
        Occasion::Bless(named) => Purpose::Bless(named.clone()),
        // The command of an earlier release names no occasion, and varies only in an experiment.
        Occasion::Test if variation.arm.is_none() => Purpose::TestForCommand,
        Occasion::Test | Occasion::Experiment => Purpose::Experiment(Box::new(variation.clone())),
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
    let mut outlooks = Vec::new();
    for plan in plan_all(project, cases, &Options { trials: None, ..options.clone() })? {
        let decision = Decision::choose(project, &plan, &lock, false)?;
        let replies = match &decision {
            Decision::Blocked(_, cause) => Err(cause.to_string()),
            _ => Ok(decision.replies()),
        };
        let trials = if plan.case.rust.has_later_assertions { 1 } else { decision.trials(&plan) };
        outlooks.push(Outlook {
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
        outlooks,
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
fn tell_of_panics(order: Order, test: TestName) {
    static INSTALLED: Once = Once::new();
    AWAITING.set(Some((order, test)));
    INSTALLED.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if let Ok(Some((order, test))) = AWAITING.try_with(RefCell::take) {
                let _ = order.note(Some(&test), Event::Panicked);
            }
            earlier(panic);
        }));
    });
}
