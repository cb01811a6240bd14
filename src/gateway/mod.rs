//! The model's side of a trial. It runs in the harness, holds the key, and sees every request.

mod egress;
mod live;
mod log;
mod replay;
mod scripted;
mod server;

pub(crate) use egress::AllowedHost;
pub(crate) use live::{Budget, Provider};
pub(crate) use log::{Exchange, Log, MAIN};
pub(crate) use replay::Replay;
pub(crate) use scripted::Scripted;
pub(crate) use server::{Gateway, Rules, Source};
