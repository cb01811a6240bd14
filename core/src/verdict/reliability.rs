//! How many trials it takes to tell a reliable case from an unreliable one.
//!
//! This is Wald's sequential probability ratio test. benches/bless.rs includes this file, so it uses
//! nothing else of the crate.

/// The two pass rates that the test tells apart.
const RELIABLE_RATE: f64 = 0.9;
const UNRELIABLE_RATE: f64 = 0.5;
/// This many passes with no failure show that a case is reliable.
pub const FIRST_TRIALS: usize = 3;
pub const MOST_TRIALS: usize = 30;
/// A log likelihood ratio this low shows that it is not. Three failures with no pass reach it.
const REJECTING_RATIO: f64 = -4.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliability {
    Reliable,
    Unreliable,
    Undecided,
}

/// The graded trials of one case on the same inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

impl Tally {
    pub fn reliability(self) -> Reliability {
        if self.log_ratio() >= (Self { passed: FIRST_TRIALS, failed: 0 }).log_ratio() {
            Reliability::Reliable
        } else if self.log_ratio() <= REJECTING_RATIO {
            Reliability::Unreliable
        } else {
            Reliability::Undecided
        }
    }

    /// The fewest further trials that could decide. They can run side by side, because no result
    /// among them could make another one needless. It is 0 when no more are to run.
    pub fn more_trials(self) -> usize {
        let room = MOST_TRIALS.saturating_sub(self.passed + self.failed);
        for more in 0..room {
            let best = Self { passed: self.passed + more, ..self };
            let worst = Self { failed: self.failed + more, ..self };
            if best.reliability() == Reliability::Reliable
                || worst.reliability() == Reliability::Unreliable
            {
                return more;
            }
        }
        room
    }

    /// How much more likely these results are for a reliable case than for an unreliable one.
    fn log_ratio(self) -> f64 {
        let of_pass = (RELIABLE_RATE / UNRELIABLE_RATE).ln();
        let of_failure = ((1.0 - RELIABLE_RATE) / (1.0 - UNRELIABLE_RATE)).ln();
        self.passed as f64 * of_pass + self.failed as f64 * of_failure
    }
}
