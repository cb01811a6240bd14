//! The product as users meet it: the real binary and library, real containers, the real CLIs.
//!
//! Only the model is a stand-in: a script, or a loopback endpoint of the test's own.

mod accounts;
mod agents;
mod arrival;
mod backends;
mod blame;
mod case_files;
mod checks;
mod cleanup;
mod commands;
mod compare;
mod conformance;
mod docs;
mod earned_pins;
mod extensions;
mod false_passes;
mod faults;
mod gaps;
mod history;
mod images;
mod imports;
mod judge;
mod limits;
mod lint;
mod live;
mod mutate;
mod network;
mod pins;
mod recordings;
mod refusals;
mod reports;
mod sandbox;
mod self_grading;
mod shards;
mod stored;
mod support;
mod vacuous_checks;
mod validate;
mod verdicts;
