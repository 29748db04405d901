//! Sending a request and reading its events, under deadlines and size limits.

use super::assembly::Stage;
use super::failure::{Class, Failure};
use super::wire::binary_events;
use super::{Assembly, Options, Wire};
use crate::http;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{RequestBuilder, Response};
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::{Instant, sleep_until, timeout_at};

/// The limit for one event, and for one reply.
pub(super) const MAX_BYTES: usize = 32 << 20;
/// The limit for all of a reply's events, which bounds what a decoder keeps on the side.
const MAX_STREAM_BYTES: usize = 16 * MAX_BYTES;
const MAX_ERROR_BYTES: usize = 64 << 10;
pub(super) const MAX_CALLS: usize = 1000;
/// How long a server that has finished its reply gets to report usage.
const USAGE_WAIT: Duration = Duration::from_secs(3);
/// Reading to the body's end lets the connection be used again.
const CLOSE_WAIT: Duration = Duration::from_millis(200);

pub(super) async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = tokio::time::timeout(USAGE_WAIT, http::read_body(response, MAX_ERROR_BYTES)).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default();
    Err(Failure::from_reply(status, &headers, &String::from_utf8_lossy(&body)))
}

pub(super) async fn receive(
    request: RequestBuilder,
    wire: Wire,
    options: &Options,
    out: &mut Assembly,
) -> Result<(), Failure> {
    let begin_by = Instant::now() + options.first_token;
    let too_slow = |_| waited(Class::SlowStart, options.first_token);
    let response = timeout_at(begin_by, send(request)).await.map_err(too_slow)?;
    let response = response.map_err(|failure| failure.meant_by(&out.reply.model))?;
    let kind = response.headers().get("content-type").and_then(|value| value.to_str().ok()).unwrap_or_default();
    if kind.starts_with("text/html") {
        return Err(Failure::new(Class::NotAnApi, "it sent a web page"));
    } else if kind.starts_with("application/json") {
        // Some servers ignore `stream`, and some report errors this way.
        let body = timeout_at(begin_by, http::read_body(response, MAX_BYTES)).await.map_err(too_slow)??;
        if body.trim_ascii_start().starts_with(b"{") {
            return wire.decoder().event(&String::from_utf8_lossy(&body), out);
        }
        return read_events(stream::iter([Ok(body.into())]), wire, begin_by, options, out).await;
    }
    read_events(response.bytes_stream(), wire, begin_by, options, out).await
}

/// Reads a body that has already arrived, in the given pieces.
pub async fn decode_events(wire: Wire, pieces: Vec<Bytes>, out: &mut Assembly) -> Result<(), Failure> {
    let options = Options { idle: USAGE_WAIT, ..Options::default() };
    read_events(stream::iter(pieces).map(Ok), wire, Instant::now() + USAGE_WAIT, &options, out).await
}

fn waited(class: Class, time: Duration) -> Failure {
    Failure::new(class, format!("nothing came for {} s", time.as_secs_f64()))
}

async fn read_events(
    body: impl Stream<Item = reqwest::Result<Bytes>>,
    wire: Wire,
    begin_by: Instant,
    options: &Options,
    out: &mut Assembly,
) -> Result<(), Failure> {
    let (unparsed, mut decoder) = (AtomicUsize::new(0), wire.decoder());
    let body = pin!(body.map(|chunk| match chunk {
        Ok(chunk) if unparsed.fetch_add(chunk.len(), Relaxed) <= MAX_BYTES => Ok(chunk),
        Ok(_) => Err(io::Error::other("one event is larger than 32 MB")),
        Err(error) => Err(io::Error::other(http::root_cause(&error))),
    }));
    let mut events = pin!(match wire {
        Wire::Bedrock => binary_events(body, MAX_BYTES).map_ok(|data| (None, Some(data))).left_stream(),
        _ => {
            // The blank line completes a last event that the server left open.
            let body = body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
            let events = sse_stream::SseByteStream::new(body).map_ok(|event| (event.event, event.data));
            events.map_err(|error| io::Error::other(http::root_cause(&error))).right_stream()
        }
    });
    let mut received = 0;
    let (mut deadline, mut timer) = (begin_by, pin!(sleep_until(begin_by)));
    loop {
        let event = tokio::select! {
            biased;
            event = events.next() => event,
            // The timer is moved only when it fires, which is far cheaper than at every event.
            () = &mut timer => match out.stage {
                _ if Instant::now() < deadline => { timer.as_mut().reset(deadline); continue }
                Stage::Streaming if out.has_begun() => return Err(waited(Class::Stalled, options.idle)),
                Stage::Streaming => return Err(waited(Class::SlowStart, options.first_token)),
                _ => return Ok(()),
            },
        };
        let (name, data) = match event {
            Some(Ok(event)) => event,
            _ if out.stage > Stage::Streaming => return Ok(()),
            Some(Err(error)) => {
                let is_final = unparsed.load(Relaxed) > MAX_BYTES;
                return Err(Failure { is_final, ..Failure::new(Class::Broken, http::root_cause(&error)) });
            }
            None if out.has_begun() => return Err(Failure::new(Class::Broken, "the stream ended early")),
            None => return Err(Failure::new(Class::Empty, "")),
        };
        unparsed.store(0, Relaxed);
        let Some(data) = data.filter(|data| !data.is_empty() && out.stage < Stage::Closed) else { continue };
        received += data.len();
        match name.as_deref() {
            Some("error") => return Err(Failure::classify(None, &data)),
            Some("ping") => continue,
            _ => decoder.event(&data, out)?,
        }
        if received > MAX_STREAM_BYTES || out.size() > MAX_BYTES || out.calls.len() > MAX_CALLS {
            return Err(Failure::new(Class::Broken, "it passed the limit of 32 MB or 1,000 tool calls").last());
        }
        deadline = match out.stage {
            Stage::Streaming if !out.has_begun() => continue,
            Stage::Streaming => Instant::now() + options.idle,
            Stage::Finished => Instant::now() + USAGE_WAIT,
            Stage::Closed => Instant::now() + CLOSE_WAIT,
        };
        if deadline < timer.deadline() {
            timer.as_mut().reset(deadline);
        }
    }
}
