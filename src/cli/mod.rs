//! The `skilljig` command. Not part of the library's API.

mod args;
mod bless;
mod clean;
mod console;
mod dispatch;
mod doctor;
mod init;
mod lint;
mod list;
mod regrade;
mod show;
mod test;
mod verify;

pub use dispatch::main;
