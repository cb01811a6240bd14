//! The product as users meet it: the real binary and library, real containers, the real CLIs.
//!
//! Only the model is a stand-in: a script, or a loopback endpoint of the test's own.

mod agents;
mod case_files;
mod checks;
mod cleanup;
mod commands;
mod conformance;
mod extensions;
mod false_passes;
mod images;
mod imports;
mod judge;
mod lint;
mod live;
mod network;
mod pins;
mod recordings;
mod sandbox;
mod support;
mod verdicts;
