//! Which of the user's files reached the model. Every module here asks `sent`.

pub mod arrival;
pub mod exercise;
pub mod inputs;
mod reach;
pub mod sent;
mod shown_files;

pub use inputs::is_plainly_stale;
