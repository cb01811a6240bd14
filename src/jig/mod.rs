//! The library's way in: cases written in Rust, and case files under `cargo test`.
//!
//! Like `cli`, it only hands cases to `suite` and passes on the results.

mod builder;
mod environment;
mod harness;
mod running;

pub use builder::Jig;
pub use harness::run_harness;
pub use running::Suite;
