//! Runs that vary what is under test: two arms side by side, or one mutant after another.

mod arms;
mod challenge;
mod compare;
mod mutant;
mod mutate;
mod sequential;

pub(crate) use arms::Question;
pub(crate) use compare::{CaseComparison, Comparison, compare};
pub(crate) use mutant::Operator;
pub(crate) use mutate::{Fate, Mutation, Mutator, Tried};
pub(crate) use sequential::{Estimate, Verdict};
