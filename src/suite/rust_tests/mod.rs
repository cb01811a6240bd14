//! Rust tests as the cases of a command, as in `skilljig test -- cargo test`.
//!
//! The command gives the tests an `order`, and they leave notes. For `test` and `bless`, it runs the
//! user's `command` once, learns each test's own result from the runner's `output`, and `settle`s the
//! notes into one run. For an experiment it only `list`s the tests, and starts each in a `process` of
//! its own for every trial.

mod command;
mod list;
mod order;
mod orphans;
mod output;
mod process;
mod settle;

pub(crate) use order::{Event, Listed, Occasion, Order, Task};
pub(super) use process::TestProcesses;
