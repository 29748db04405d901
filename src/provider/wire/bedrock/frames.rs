//! AWS's binary frames, turned into the events that the decoder reads.

use aws_smithy_eventstream::frame::read_message_from;
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use std::io;

/// A frame that claims more than `limit` bytes is refused at once.
pub fn events(
    body: impl Stream<Item = io::Result<Bytes>> + Unpin,
    limit: usize,
) -> impl Stream<Item = io::Result<String>> {
    stream::try_unfold((body, BytesMut::new()), move |(mut body, mut buffer)| async move {
        loop {
            match buffer.first_chunk().map(|length| u32::from_be_bytes(*length) as usize) {
                Some(length) if length > limit => return Err(io::Error::other("a frame was too large, or not one")),
                Some(length) if length <= buffer.len() => {
                    return Ok(Some((event(buffer.split_to(length))?, (body, buffer))));
                }
                _ => match body.next().await {
                    Some(chunk) => buffer.extend_from_slice(&chunk?),
                    None => return Ok(None),
                },
            }
        }
    })
}

fn event(frame: BytesMut) -> io::Result<String> {
    let frame = read_message_from(frame).map_err(|error| io::Error::other(format!("a frame was damaged ({error})")))?;
    let header = |name: &str| {
        let header = frame.headers().iter().find(|header| header.name().as_str() == name)?;
        Some(header.value().as_string().ok()?.as_str())
    };
    let payload = String::from_utf8_lossy(frame.payload());
    if let (None | Some("event"), Some(kind)) = (header(":message-type"), header(":event-type")) {
        return Ok(format!("{{{}:{}}}", json!(kind), if payload.is_empty() { "{}" } else { &payload }));
    }
    let body: Value = serde_json::from_str(&payload).unwrap_or_default();
    let kind = header(":exception-type").or(header(":error-code"));
    let message = body["message"].as_str().or(header(":error-message")).unwrap_or(&payload);
    Ok(json!({"error": {"type": kind, "message": message}}).to_string())
}
