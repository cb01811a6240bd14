//! What `validate` found, as text.

use anstyle::AnsiColor;

use super::terminal::TextStyle;
use crate::suite::{Header, State, Validated, Validation};
use crate::util::text::{indent, printable};

impl TextStyle {
    pub fn validated(self, case: &Validated) -> String {
        let colour = match case.state {
            State::Sound => AnsiColor::Green,
            State::Unchecked => AnsiColor::Yellow,
            State::Vacuous | State::Unsolved | State::Flaky => AnsiColor::Red,
        };
        let state = self.paint(colour, &case.state.to_string().to_uppercase());
        let warnings: String = case.warnings.iter().map(|it| format!("warning: {it}\n")).collect();
        let details = indent(&format!("{}\n{warnings}", case.reason), 2);
        format!("{state}  {}", printable(&format!("{}\n{details}", case.id)))
    }

    pub fn validation(self, validation: &Validation) -> String {
        let mut totals = Vec::new();
        for state in [State::Sound, State::Vacuous, State::Unsolved, State::Flaky, State::Unchecked]
        {
            let cases = validation.cases.iter().filter(|case| case.state == state).count();
            if cases > 0 {
                totals.push(format!("{cases} {state}"));
            }
        }
        totals.push("no model was asked".to_owned());
        self.ending(&Header { exit: validation.exit, ..Header::default() }, &[], &totals.join(", "))
    }
}
