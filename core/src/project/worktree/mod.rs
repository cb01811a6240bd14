//! Reading the project's folders as a fresh clone would have them.
//!
//! Every folder that goes to an agent, an image, a pin or a report is read here. `ignore` decides
//! which files are left out, and `repository` undoes what a checkout did to line ends and modes.

mod ignore;
mod reading;
mod repository;
#[cfg(test)]
mod tests;

pub(super) use ignore::WorkTree;
