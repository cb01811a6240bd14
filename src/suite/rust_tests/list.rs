//! Finding a command's Rust tests without running their cases, for an experiment or a dry run.

use std::collections::HashMap;
use std::sync::Arc;

use super::command;
use super::order::{self, Event, Listed, Mailbox, Occasion, Task};
use crate::case::{Case, Instruction, Origin};
use crate::error::{Error, Result};
use crate::input::source::Word;
use crate::input::syntax::WordOr;
use crate::suite::{self, Forecast, Session};
use crate::util::text::{indent, last_lines};

impl Session {
    /// What the tests would spend on `occasion`. It sees only the first cases of each test.
    pub async fn forecast_rust_tests(&self, occasion: Occasion) -> Result<Forecast> {
        let task = Task::Forecast { options: self.selection.options.clone(), occasion };
        let mut forecast = Forecast::default();
        for event in self.ask_rust_tests(task).await? {
            if let Event::Forecast(of_test) = event {
                forecast.cases.extend(of_test.cases);
            }
        }
        forecast.cases.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(forecast)
    }

    /// Runs the command with a `task` that ends each test at its first case, so that it is free.
    async fn ask_rust_tests(&self, task: Task) -> Result<Vec<Event>> {
        let words = &self.selection.rust_tests;
        let line = words.join(" ");
        (self.listener)(suite::Event::Progress(&format!("finding the tests of `{line}`")));
        let mailbox = Mailbox::with(&self.project, task)?;
        let mut listing = command::of(words);
        // A test with an older skilljig knows no order, and must not spend anything.
        listing.env(order::VARIABLE, mailbox.order_file()).env("SKILLJIG_MODE", "offline");
        let ended = command::run(listing, std::io::sink()).await?;
        if ended.output.stopped_early {
            return Err(Error::input(format!(
                "`{line}` stops at the first failure, so not all its tests can be found"
            ))
            .remedy("have it pass --no-fail-fast to cargo"));
        }

        let mut answers = Vec::new();
        for note in mailbox.notes()? {
            match note.event {
                Event::Listed(_) | Event::Forecast(_) => answers.push(note.event),
                Event::Refused(header) => {
                    let test =
                        note.test.map(|test| test.to_string()).unwrap_or("a test".to_owned());
                    return Err(Error::input(header.error.unwrap_or_default()).context(test));
                }
                Event::Ran { .. } | Event::Panicked => {}
            }
        }
        if answers.is_empty() {
            let said = indent(&last_lines(&ended.output.last_lines(), 20), 4);
            return Err(Error::input(format!(
                "`{line}` has no test with a case of this project:\n{}",
                said.trim_end()
            ))
            .remedy(
                "check that it compiles, its filter, and that it has this version of skilljig",
            ));
        }
        Ok(answers)
    }

    /// A case that stands for each test.
    pub async fn list_rust_tests(&self) -> Result<Vec<Case>> {
        // By their full name, so that every run has them in one order.
        let mut tests = std::collections::BTreeMap::new();
        for event in self.ask_rust_tests(Task::list(&self.selection.options)).await? {
            if let Event::Listed(listed) = event {
                tests.entry(listed.test.name.to_string()).or_insert(listed);
            }
        }
        let mut namesakes = HashMap::<_, usize>::new();
        for listed in tests.values() {
            *namesakes.entry(listed.test.name.name.clone()).or_default() += 1;
        }
        let case = |(full_name, listed): (String, Listed)| {
            let name = &listed.test.name.name;
            let id = if namesakes[name] == 1 { name.clone() } else { full_name };
            standing_for(id, listed)
        };
        Ok(tests.into_iter().map(case).collect())
    }
}

/// It has what an experiment needs to choose and vary it. The rest stays with the test.
fn standing_for(id: String, listed: Listed) -> Case {
    let Listed { test, skills, instructions, plugins, home, only_for, known_failure } = listed;
    let words = |texts: Vec<String>| texts.into_iter().map(Word::from).collect();
    let placed = |(from, to): (String, String)| {
        WordOr::Long(Instruction { from: from.into(), to: to.into() })
    };
    let first = test.outlooks.first();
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
    case.sampling.agent = first.map(|outlook| outlook.agent.as_str().into());
    case.sampling.model = first.map(|outlook| outlook.model.clone());
    case.origin = Origin::Rust(id);
    case.rust.stands_for = Some(Arc::new(test));
    case
}
