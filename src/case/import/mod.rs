//! Other tools' eval files, read as cases. What cannot be honoured is named in the case.

mod eval_file;
mod eval_md;
mod evals_json;
mod plugin;
mod triggers;

pub(super) use eval_file::{is_eval_markdown, read};
pub(crate) use eval_md::is_partial;
