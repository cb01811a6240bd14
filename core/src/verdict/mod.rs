//! What trials come to: the result of one, the verdict on a case, and what follows from verdicts.
//!
//! `gate` turns the verdicts of a run into its `exit` code, and `for_pins` turns them into what
//! `pin` needs to bless or refuse. Both read a case's `summary`.

mod case;
mod exit;
mod for_pins;
mod gate;
mod reliability;
mod summary;
mod trial;

pub use case::{Grounds, Rule, Verdict, count, tally};
pub use exit::Exit;
pub use for_pins::PinBearing;
pub use gate::{Gate, GateFailure};
pub use reliability::{FIRST_TRIALS, MOST_TRIALS, Reliability, Tally};
pub use summary::CaseSummary;
pub use trial::{KeptServices, Outcome, Restart, TrialResult};
