//! The path of one trial, which the library and the command share.

mod arrival;
mod background;
#[cfg(test)]
mod captures;
mod commits;
mod dry_run;
mod execute;
mod exercise;
mod gaps;
mod grade;
mod inputs;
mod kit;
mod lab;
mod links;
mod observe;
mod plan;
mod planner;
mod prepare;
mod programs;
mod regrade;
mod reliance;
mod result;
mod shelf;
mod skill_log;
mod stage;
mod trust;
mod variant;
mod verdict;
mod warnings;
mod workspace_watch;

pub(crate) use dry_run::DryRun;
pub(crate) use execute::Trial;
pub(crate) use lab::Lab;
pub(crate) use plan::Plan;
pub(crate) use planner::Planner;
pub(crate) use result::{Outcome, Restart, TrialResult};
