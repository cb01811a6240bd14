//! Runs that vary what is under test: two arms side by side, or one mutant after another.
//!
//! They vary a `Plan`, and have the scheduler of `suite` run it.

mod arms;
mod challenge;
mod compare;
mod mutant;
mod mutate;
mod sequential;

pub(crate) use arms::ComparisonKind;
pub(crate) use compare::{CaseComparison, Comparison, compare};
pub(crate) use mutant::Operator;
pub(crate) use mutate::{MutantOutcome, Mutation, Mutator, Tried};
pub(crate) use sequential::{Conclusion, Estimate};
