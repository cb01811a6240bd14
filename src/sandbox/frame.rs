//! The frames that the harness and docker/relay.py exchange.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The most that the harness puts into one frame.
pub(super) const CHUNK: usize = 1 << 16;
/// Anything longer means that the stream is out of step.
const MAX_PAYLOAD: u32 = 4 << 20;
pub(super) const MALFORMED: &str = "the sandbox sent malformed data to skilljig";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameKind {
    Open,
    Data,
    End,
    Stderr,
    Trace,
    Exit,
    /// For a command: kill it. For a connection: nothing more is taken.
    Abort,
    /// One `Data` frame of a connection has reached its reader.
    PassedOn,
    /// Listen on this port of 127.0.0.1.
    Forward,
    /// The reply with this number is about to go in.
    Mark,
    /// Tell apart the files that these names of programs run.
    Identify,
    /// The other end is still there.
    Beat,
}

const KINDS: [FrameKind; 12] = [
    FrameKind::Open,
    FrameKind::Data,
    FrameKind::End,
    FrameKind::Stderr,
    FrameKind::Trace,
    FrameKind::Exit,
    FrameKind::Abort,
    FrameKind::PassedOn,
    FrameKind::Forward,
    FrameKind::Mark,
    FrameKind::Identify,
    FrameKind::Beat,
];

#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    pub channel: u32,
    pub kind: FrameKind,
    pub payload: Bytes,
}

impl Frame {
    pub fn encode(&self) -> Vec<u8> {
        let length = (self.payload.len() as u32).to_be_bytes();
        [&self.channel.to_be_bytes()[..], &[self.kind as u8], &length, &self.payload].concat()
    }

    pub async fn read(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let channel = input.read_u32().await?;
        let kind = input.read_u8().await?;
        let length = input.read_u32().await?;
        let kind = match KINDS.get(usize::from(kind)) {
            Some(kind) if length <= MAX_PAYLOAD => *kind,
            _ => return Err(io::Error::other(MALFORMED)),
        };
        let mut payload = vec![0; length as usize];
        input.read_exact(&mut payload).await?;
        Ok(Self { channel, kind, payload: payload.into() })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_frame_reads_back_whole_and_never_when_cut(channel: u32, kind in 0..KINDS.len(), payload: Vec<u8>) {
            let frame = Frame { channel, kind: KINDS[kind], payload: payload.into() };
            let bytes = frame.encode();
            let read = |mut bytes: &[u8]| Frame::read(&mut bytes).now_or_never().unwrap().ok();
            prop_assert_eq!(read(&bytes[..bytes.len() - 1]), None);
            prop_assert_eq!(read(&bytes), Some(frame));
        }

        #[test]
        fn any_bytes_are_refused_or_are_exactly_a_frame(bytes in prop::collection::vec(prop_oneof![8 => Just(0), 2 => 0..9u8, 1 => any::<u8>()], 0..40)) {
            if let Ok(frame) = Frame::read(&mut &bytes[..]).now_or_never().unwrap() {
                prop_assert!(bytes.starts_with(&frame.encode()));
            }
        }
    }
}
