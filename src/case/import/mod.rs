//! Other tools' eval files, read as cases. What cannot be honoured is named in the case.

mod eval_md;
mod evals_json;
mod plugin;
mod shared;
mod triggers;

pub(crate) use eval_md::is_partial;
pub(super) use shared::{is_eval_markdown, read};
