//! Reading what earlier releases stored. No other module knows a stored format's older versions.
//!
//! The samples in `tests/stored` hold each of these to the files that a release really wrote.

pub mod lock;
pub mod paid;
pub mod recording;
pub mod run;
