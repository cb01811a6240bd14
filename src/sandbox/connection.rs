//! A TCP connection that a program in the sandbox made, as the harness gets it from the relay.

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::frame::{CHUNK, Frame, FrameKind};
use super::{Marker, Port};

/// How many frames may be under way in each direction, as in docker/relay.py. All connections share
/// one stream, so a slow reader must hold up its own writer, and not that stream.
const WINDOW: usize = 16;

pub(crate) struct Connection {
    pub port: Port,
    pub stream: DuplexStream,
    pub marker: Marker,
}

/// Turns a channel's `frames` into the bytes of `stream`, and its bytes into frames to `send`.
pub(super) async fn bridge(
    stream: DuplexStream,
    mut frames: UnboundedReceiver<Frame>,
    send: impl Fn(FrameKind, Bytes),
) {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let window = Semaphore::new(WINDOW);
    // Apart from the writing, so that the window opens even while that waits.
    let (arrivals, mut arrived) = unbounded_channel();
    let sort = async {
        while let Some(frame) = frames.recv().await {
            match frame.kind {
                FrameKind::PassedOn => window.add_permits(1),
                FrameKind::Abort => window.close(),
                _ => _ = arrivals.send(frame),
            }
        }
    };
    let from_sandbox = async {
        while let Some(Frame { kind: FrameKind::Data, payload, .. }) = arrived.recv().await {
            if writer.write_all(&payload).await.is_err() {
                return send(FrameKind::Abort, Bytes::new());
            }
            send(FrameKind::PassedOn, Bytes::new());
        }
        let _ = writer.shutdown().await;
    };
    let into_sandbox = async {
        let mut buffer = vec![0; CHUNK];
        while let Ok(room) = window.acquire().await
            && let Ok(length @ 1..) = reader.read(&mut buffer).await
        {
            room.forget();
            send(FrameKind::Data, Bytes::copy_from_slice(&buffer[..length]));
        }
        send(FrameKind::End, Bytes::new());
    };
    tokio::select! {
        () = sort => (),
        _ = futures_util::future::join(from_sandbox, into_sandbox) => (),
    }
}
