//! The product as users meet it: the real binary and library, real containers, the real CLIs.
//!
//! Only the model is a stand-in: a script, or a loopback endpoint of the test's own.

mod accounts;
mod agents;
mod arrival;
mod backends;
mod blame;
mod case_files;
mod case_warnings;
mod checks;
mod cleanup;
mod commands;
mod compare;
mod conformance;
mod debug_log;
mod docs;
mod earned_pins;
mod faults;
mod gaps;
mod history;
mod hooks_mcp_plugins;
mod images;
mod imports;
mod judge;
mod limits;
mod lint;
mod live;
mod mutate;
mod network;
mod pins;
mod process_log;
mod recordings;
mod refusals;
mod reports;
mod sandbox;
mod self_grading;
mod shards;
mod stored;
mod support;
mod tool_log;
mod turns;
mod unfinished_runs;
mod vacuous_checks;
mod validate;
mod verdicts;
