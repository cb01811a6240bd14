//! Working out what happened in a trial from what was observed.

pub mod arrival;
#[cfg(test)]
mod captures;
pub mod exercise;
pub mod gaps;
pub mod model_inputs;
pub mod observe;
pub mod process_log;
pub mod programs;
pub mod reach;
pub mod reads;
pub mod reliance;
pub mod shown_files;
pub mod skill_log;
pub mod trust;
