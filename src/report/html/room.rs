//! Keeping the page small enough to open, however large the run was.
//!
//! What needs a look gets room first, and the page says what was left out.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;

use maud::{Markup, html};

use super::trial;
use crate::suite::CaseResult;
use crate::util::text::counted;
use crate::verdict::{Outcome, TrialResult};

/// For transcripts, diffs and pictures. The trial that reaches it is still shown whole.
const DETAIL_BYTES: usize = 8 << 20;
/// For all rows, with those details.
const ROW_BYTES: usize = 16 << 20;
/// More of one case's trials would say little that is new.
const DETAILED_TRIALS_OF_A_CASE: usize = 20;

#[derive(Default)]
pub(super) struct Room {
    /// By the trial's folder.
    details: HashMap<PathBuf, Markup>,
    trials_without_details: usize,
    row_bytes: Cell<usize>,
    rows_left_out: Cell<usize>,
}

impl Room {
    /// Gives details to one failed trial of each case, then to a second one, and so on, and only
    /// then to trials that passed.
    pub fn for_cases(cases: &[&CaseResult]) -> Self {
        let mut room = Self::default();
        let mut trials = Vec::new();
        for case in cases {
            let mut own = Vec::from_iter(&case.trials);
            own.sort_by_key(|trial| trial.outcome == Outcome::Pass);
            trials.extend(own.into_iter().enumerate());
        }
        trials.sort_by_key(|(rank, trial)| (trial.outcome == Outcome::Pass, *rank));

        let mut bytes = 0;
        for (rank, trial) in trials {
            if bytes < DETAIL_BYTES && rank < DETAILED_TRIALS_OF_A_CASE {
                let details = trial::details(trial);
                bytes += details.0.len();
                room.details.insert(trial.dir.clone(), details);
            } else {
                room.trials_without_details += 1;
            }
        }
        room
    }

    pub fn details_of(&self, trial: &TrialResult) -> Option<&Markup> {
        self.details.get(&trial.dir)
    }

    /// The row that `render` gives, or nothing once the page is full.
    pub fn row(&self, render: impl FnOnce() -> Markup) -> Markup {
        if self.row_bytes.get() >= ROW_BYTES {
            self.rows_left_out.update(|count| count + 1);
            return html! {};
        }
        let row = render();
        self.row_bytes.update(|bytes| bytes + row.0.len());
        row
    }

    /// What the page lacks. It is known only after all rows have been rendered.
    pub fn statement(&self) -> Option<String> {
        let mut missing = Vec::new();
        if self.trials_without_details > 0 {
            missing
                .push(format!("the details of {}", counted(self.trials_without_details, "trial")));
        }
        if self.rows_left_out.get() > 0 {
            missing.push(format!("the last {}", counted(self.rows_left_out.get(), "row")));
        }
        (!missing.is_empty()).then(|| {
            format!(
                "To stay small, this page shows failures first and leaves out {}. Use `skilljig \
                 show` to see any trial, or `--json` to get every result.",
                missing.join(" and ")
            )
        })
    }
}
