//! What trials come to: the result of one, and the verdict on a case from all of them.

mod case;
mod reliability;
mod trial;

pub use case::{Grounds, Rule, Verdict, count, tally};
pub use reliability::{FIRST_TRIALS, MOST_TRIALS, Reliability, Tally};
pub use trial::{KeptServices, Outcome, Restart, TrialResult};
