//! The path of one trial, which the library and the command share.

#[cfg(test)]
mod captures;
mod commits;
mod execute;
mod gaps;
mod grade;
mod inputs;
mod kit;
mod lab;
mod observe;
mod plan;
mod planner;
mod prepare;
mod programs;
mod regrade;
mod result;
mod shelf;
mod skill_log;
mod stage;
mod variant;
mod verdict;
mod warnings;
mod workspace_watch;

pub(crate) use execute::Trial;
pub(crate) use lab::Lab;
pub(crate) use plan::Plan;
pub(crate) use planner::Planner;
pub(crate) use result::{Outcome, TrialResult};
