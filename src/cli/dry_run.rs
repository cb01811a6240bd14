//! What `--dry-run` prints.

use super::console::Console;
use crate::suite::{Amount, Exit, Forecast};
use crate::util::text::printable;

/// Ends a command that was given `--dry-run`.
pub(super) fn report(forecast: &Forecast, console: &Console) -> Exit {
    console.end_progress();
    console.say(&printable(&format!("{forecast}\ndry run: nothing was spent")));
    let Amount { expected_trials, most_trials, expected_cost, most_cost } = forecast.paid();
    console.document(&serde_json::json!({
        "version": 1,
        "exit": Exit::Passed,
        "dry_run": true,
        "expected_trials": expected_trials,
        "most_trials": most_trials,
        "expected_cost": expected_cost,
        "most_cost": most_cost,
        "cases": forecast.cases,
    }));
    Exit::Passed
}
