//! The `skilljig` command. Not part of the library's API.

mod args;
mod bless;
mod clean;
mod compare;
mod console;
mod deliver;
mod dispatch;
mod doctor;
mod due;
mod history;
mod incidents;
mod init;
mod lint;
mod list;
mod merge;
mod mutate;
mod regrade;
mod report;
mod request;
mod show;
mod survey;
mod test;
mod testimony;
mod validate;
mod verify;

pub use dispatch::main;
