//! Shell text as a tree, for checks and tool logs that must know what it runs.
//!
//! `cd src && ! grep -q key "$f" | tee log` has the commands `cd src`, `grep -q key $f` and
//! `tee log`. Nothing is expanded or executed: what really ran is in the process log.

mod command;
mod parse;
mod script;

pub use command::{Command, ToolWork};
pub use script::{Block, Role, Script, Separator, Step};

/// The simple commands in `text`, as far as it can be parsed. See [`Script::is_whole`].
pub fn commands(text: &str) -> Vec<Command> {
    Script::parse(text).commands()
}
