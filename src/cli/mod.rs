//! The `skilljig` command. Not part of the library's API.
//!
//! Each file parses, calls another module and prints. `dispatch` has the list.

mod args;
mod audit;
mod bless;
mod build;
mod capture;
mod clean;
mod compare;
mod console;
mod debug_log;
mod deliver;
mod dispatch;
mod doctor;
mod dry_run;
mod help;
mod history;
mod init;
mod lint;
mod list;
mod merge;
mod mine;
mod mutate;
mod origin;
mod overview;
mod regrade;
mod report;
mod request;
mod review;
mod shell;
mod shipped_skill;
mod show;
mod starter_cases;
mod test;
mod trailing;
mod trim;
mod validate;
mod verify;
mod workflow;

pub use dispatch::main;
