//! The model's side of a trial. It runs in the harness, holds the key, and sees every request.

mod budget;
mod egress;
mod live;
mod refusal;
mod replay;
mod scripted;
mod server;

pub(crate) use budget::Budget;
pub(crate) use egress::AllowedHost;
pub(crate) use live::Provider;
pub(crate) use replay::Replay;
pub(crate) use scripted::Scripted;
pub(crate) use server::{Gateway, Rules, Source};
