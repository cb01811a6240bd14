//! Guesses from patterns over English, shell text and file names.
//!
//! What this module returns may become a warning or a doubt, or make a check "cannot be evaluated". It never
//! makes a trial pass, earns a pin or refuses input. README.md in this folder lists all patterns.

pub mod asking;
pub mod attempts;
pub mod complaints;
pub mod cut_prompt;
pub mod hidden_work;
pub mod meant_to_load;
pub mod processes;
pub mod questions;
pub mod reliance;
pub mod shell_text;
pub mod slips;
pub mod withheld;
