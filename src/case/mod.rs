//! A case: one task for the agent, and what must be true afterwards.
//!
//! `discover` reads the case files, and `jig` makes cases in Rust. `plan` then makes them ready to run.

mod anywhere;
mod defaults;
mod definition;
mod discover;
mod identity;
mod import;
mod own_file;
mod places;
mod reading;
mod rust_test;
mod schema;
mod task;

pub(crate) use crate::input::instruction::Instruction;
pub(crate) use anywhere::CasesAnywhere;
pub(crate) use defaults::AllSkills;
pub(crate) use definition::{Case, Import, McpServer, Origin, Stub, StubTool, Trigger, Turn};
pub(crate) use discover::{discover, is_case_path, select};
pub(crate) use import::is_partial;
pub(crate) use places::{Elsewhere, of_project as places_of};
pub(crate) use reading::read_leniently;
pub(crate) use rust_test::{Outlook, RustTest, TestName};
pub(crate) use schema::schema;
pub(crate) use task::{Reach, Stage, Task, Variables};
