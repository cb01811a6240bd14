//! A container for one trial, and the image that it starts from.

mod base;
mod container;
mod engine;
mod frame;
mod image;
mod relay;
mod snapshot;
mod trace;

pub(crate) use container::Sandbox;
pub(crate) use engine::Engine;
pub(crate) use image::{Image, Install, Progress, Recipe, trust_store};
pub(crate) use relay::{Connection, Door, Exec, GATEWAY_HOST, Output, Relay};
pub(crate) use snapshot::{Baseline, Listing};
pub(crate) use trace::{Execution, Role, processes};
