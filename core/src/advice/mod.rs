//! Guesses from patterns over English, shell text and file names.
//!
//! What this module returns may become a warning, or make a check "cannot be evaluated". It never
//! makes a trial pass, earns a pin or refuses input.

pub mod hidden_work;
pub mod questions;
pub mod reliance;
