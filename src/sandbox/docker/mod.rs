//! Sandboxes that are containers of a Docker engine, or of one that speaks its API.

mod address;
mod base;
mod build;
mod build_log;
mod container;
mod dockerfile;
mod engine;
mod guard;
mod housekeeping;
mod layer;
mod service;
mod service_image;
mod volume;

pub(crate) use engine::Engine;
