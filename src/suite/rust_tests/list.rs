//! Finding a command's Rust tests without running their cases, for an experiment or a dry run.

use std::collections::HashMap;
use std::sync::Arc;

use super::command;
use super::protocol::{Channel, Listed, Task, TestReport, advice_on_silence};
use crate::case::{Case, Instruction, Origin};
use crate::error::{Error, Result};
use crate::input::source::Word;
use crate::input::syntax::WordOr;
use crate::suite::{Event, Forecast, Purpose, Session};
use crate::util::text::{indent, last_lines};

impl Session {
    /// What the tests would spend for `purpose`. It sees only the first cases of each test.
    pub async fn forecast_rust_tests(&self, purpose: Purpose) -> Result<Forecast> {
        let mut forecast = Forecast::default();
        for report in self.ask_rust_tests(purpose, Task::Forecast).await? {
            forecast.cases.extend(report.forecast.cases);
        }
        forecast.cases.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(forecast)
    }

    /// Runs the command with a `task` that ends each test at its first case, so that it is free.
    async fn ask_rust_tests(&self, purpose: Purpose, task: Task) -> Result<Vec<TestReport>> {
        let words = &self.selection.rust_tests;
        let line = words.join(" ");
        (self.listener)(Event::Progress(&format!("finding the tests of `{line}`")));
        let channel = Channel::open(&self.project, &self.selection.options, purpose, task)?;
        let ended = channel.run(command::of(words), std::io::sink()).await?;
        if ended.output.stopped_early {
            return Err(Error::input(format!(
                "`{line}` stops at the first failure, so not all its tests can be found"
            ))
            .remedy("make the command pass --no-fail-fast to cargo"));
        }

        let reports = channel.reports()?;
        for report in &reports {
            if let Some(cause) = report.refusal.as_ref().and_then(|it| it.error.as_ref()) {
                return Err(Error::input(cause).context(report.name()));
            }
        }
        if reports.is_empty() {
            let said = indent(&last_lines(&ended.output.last_lines(), 20), 4);
            return Err(Error::input(format!(
                "`{line}` has no test that runs a case of this project:\n{}",
                said.trim_end()
            ))
            .remedy(advice_on_silence()));
        }
        Ok(reports)
    }

    /// A case that stands for each test.
    pub async fn list_rust_tests(&self) -> Result<Vec<Case>> {
        // By their full name, so that every run has them in one order.
        let mut tests = std::collections::BTreeMap::new();
        let reports = self.ask_rust_tests(Purpose::TestForCommand, Task::list()).await?;
        for listed in reports.into_iter().filter_map(|report| report.listed) {
            tests.entry(listed.test.name.to_string()).or_insert(listed);
        }
        let mut namesakes = HashMap::<_, usize>::new();
        for listed in tests.values() {
            *namesakes.entry(listed.test.name.name.clone()).or_default() += 1;
        }
        let case = |(full_name, listed): (String, Listed)| {
            let name = &listed.test.name.name;
            let id = if namesakes[name] == 1 { name.clone() } else { full_name };
            proxy_case(id, listed)
        };
        Ok(tests.into_iter().map(case).collect())
    }
}

/// A case with just what an experiment needs to choose and vary the test.
fn proxy_case(id: String, listed: Listed) -> Case {
    let Listed { test, skills, instructions, plugins, home, only_for, known_failure } = listed;
    let words = |texts: Vec<String>| texts.into_iter().map(Word::from).collect();
    let placed = |(from, to): (String, String)| {
        WordOr::Long(Instruction { from: from.into(), to: to.into() })
    };
    let first = test.plans.first();
    let mut case = Case::with_id(id.as_str());
    case.under_test = crate::case::UnderTest {
        skills: words(skills),
        instructions: instructions.into_iter().map(placed).collect(),
        plugins: words(plugins),
        home: home.map(Word::from),
    };
    case.about.known_failure = known_failure.map(Word::from);
    case.dialog.prompt = Some(format!("the test {}", test.name).into());
    case.sampling.only_for = words(only_for);
    case.sampling.agent = first.map(|plan| plan.agent.as_str().into());
    case.sampling.model = first.map(|plan| plan.model.clone());
    case.origin = Origin::Rust(id);
    case.rust.external_test = Some(Arc::new(test));
    case
}
