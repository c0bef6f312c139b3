//! Writes a reply, and records whether all of it went out.

use std::io;

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Actor, EVENT_STREAM, Effect, EventKind, Journal, Pace, RequestId, Response};

/// An endless reply stalls after this many bytes.
pub const FLOOD_LIMIT: usize = 64 << 20;

const PIECE: usize = 64 << 10;

/// How much of an endless reply goes out between two signs of life in the journal.
const HEARTBEAT: usize = 1 << 20;

/// Records `Ended` exactly once: as undelivered, if it is dropped first.
///
/// Delivery is recorded just before the last bytes are handed over, never after, so a client that
/// reads its reply and exits at once cannot get ahead of the journal.
pub(super) struct Delivery {
    journal: Journal,
    actor: Actor,
    request: RequestId,
    ended: bool,
}

impl Delivery {
    pub fn new(journal: &Journal, actor: Actor, request: RequestId) -> Self {
        Self {
            journal: journal.clone(),
            actor,
            request,
            ended: false,
        }
    }

    /// `fault` is a stream that never completes, with the signal that it has been disarmed.
    pub fn send(
        mut self,
        mut response: Response,
        fault: Option<(crate::Stream, CancellationToken)>,
    ) -> axum::response::Response {
        let opening = match response.is(EVENT_STREAM) {
            true => "data: {\"padding\":\"",
            false => "{\"padding\":\"",
        };
        let (body, pace) = (
            response.body.clone(),
            std::mem::replace(&mut response.pace, Pace::AtOnce),
        );
        let body = match (fault, pace) {
            (Some((crate::Stream::Endless, disarmed)), _) => {
                self.unfinished(opening.into(), FLOOD_LIMIT, disarmed)
            }
            (Some((crate::Stream::Stall, disarmed)), _) => {
                self.unfinished(body.slice(..body.len() / 2), 0, disarmed)
            }
            (None, Pace::Live(chunks)) => self.live(chunks),
            (None, Pace::Chunks(size)) if !body.is_empty() => self.pieces(body, size),
            (None, _) if body.len() > PIECE => {
                response.headers.insert(CONTENT_LENGTH, body.len().into());
                self.pieces(body, PIECE)
            }
            (None, _) => {
                self.end(true);
                return response.into_response();
            }
        };
        response.into_response().map(|_| body)
    }

    fn pieces(self, body: Bytes, size: usize) -> Body {
        let size = size.clamp(1, PIECE);
        Body::from_stream(stream::unfold(
            (self, body, true),
            move |(mut delivery, mut rest, is_first)| async move {
                if rest.is_empty() {
                    return None;
                }
                if !is_first {
                    // hyper flushes when the body has nothing ready.
                    tokio::task::yield_now().await;
                }
                let piece = rest.split_to(size.min(rest.len()));
                // An event can be read before the line ends and empty comments that close it.
                if rest.iter().all(|byte| b"\r\n:".contains(byte)) {
                    delivery.end(true);
                }
                Some((io::Result::Ok(piece), (delivery, rest, false)))
            },
        ))
    }

    fn live(self, chunks: mpsc::Receiver<Bytes>) -> Body {
        Body::from_stream(stream::unfold(
            (self, chunks),
            |(mut delivery, mut chunks)| async move {
                let Some(chunk) = chunks.recv().await else {
                    delivery.end(true);
                    return None;
                };
                delivery.streamed(&chunk);
                Some((io::Result::Ok(chunk), (delivery, chunks)))
            },
        ))
    }

    /// Sends `opening` and `filler` more bytes, then nothing until the fault is disarmed.
    fn unfinished(self, opening: Bytes, filler: usize, disarmed: CancellationToken) -> Body {
        self.streamed(&opening);
        let piece = Bytes::from(vec![b'x'; PIECE.min(filler)]);
        let (journal, actor, request) = (self.journal.clone(), self.actor, self.request);
        // Filler is not recorded, but a client that is still reading it must not seem idle.
        let pieces = (0..filler).step_by(PIECE).map(move |sent| {
            if sent % HEARTBEAT == 0 {
                let chunk = Bytes::new();
                journal.record(actor, EventKind::Streamed { request, chunk });
            }
            piece.clone()
        });
        let sent = stream::iter(std::iter::once(opening).chain(pieces));
        let stall = async move {
            if filler > 0 {
                let request = Some(self.request);
                let effect = Effect::FloodRead { bytes: filler };
                let event = EventKind::Effect { request, effect };
                self.journal.record(self.actor, event);
            }
            disarmed.cancelled().await;
            drop(self);
            Err(io::Error::from(io::ErrorKind::ConnectionAborted))
        };
        Body::from_stream(sent.map(Ok).chain(stream::once(stall)))
    }

    fn streamed(&self, chunk: &Bytes) {
        let (request, chunk) = (self.request, chunk.clone());
        let event = EventKind::Streamed { request, chunk };
        self.journal.record(self.actor, event);
    }

    fn end(&mut self, delivered: bool) {
        if !std::mem::replace(&mut self.ended, true) {
            let request = self.request;
            let event = EventKind::Ended { request, delivered };
            self.journal.record(self.actor, event);
        }
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.end(false);
    }
}
