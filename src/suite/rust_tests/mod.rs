//! Rust tests as the cases of a command, as in `skilljig test -- cargo test`.
//!
//! All talk between the command and the tests goes through `protocol`. For `test` and `bless`, the
//! user's `command` runs once, each test's own result is read from the runner's `output`, and
//! `settle` makes one run of both. An experiment only `list`s the tests, and then starts each in a
//! `process` of its own for every trial.

mod command;
mod list;
mod orphans;
mod output;
mod process;
mod protocol;
mod settle;

pub(super) use process::TestProcesses;
pub(crate) use protocol::{Event, Listed, Request, Task};
