//! Sandboxes that are pods of a cluster. Docker builds their images, and runs their services.

mod cluster;
mod manifest;
mod pod_state;
mod setup;
mod trial_job;

pub(super) use cluster::Cluster;
