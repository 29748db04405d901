//! One open WebSocket, and what the server remembers on it.

use super::PATH;
use super::decode;
use super::encode::Item;
use crate::http;
use crate::provider::auth::{self, Endpoint};
use crate::provider::failure::{Class, Failure};
use crate::provider::stream::MAX_BYTES;
use crate::provider::wire::Outgoing;
use crate::provider::{Model, Request};
use futures_util::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded, Version};
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

pub struct Connection {
    stream: WebSocketStream<Upgraded>,
    pub memory: Memory,
}

/// The last response on a connection, and the items that the server holds with it.
#[derive(Default)]
pub struct Memory {
    pub response_id: Option<String>,
    model: String,
    hashes: Vec<u64>,
}

impl Memory {
    pub fn new(model: &Model, input: &[Item]) -> Self {
        Self { response_id: None, model: model.id.clone(), hashes: input.iter().map(hash).collect() }
    }

    pub fn add(&mut self, item: &Item) {
        self.hashes.push(hash(item));
    }

    /// The response to continue and how many items it covers, if `next` only adds to them.
    pub fn continued_by(&self, next: &Self) -> Option<(&str, usize)> {
        let extends = next.hashes.len() > self.hashes.len() && next.hashes.starts_with(&self.hashes);
        (extends && self.model == next.model).then_some((self.response_id.as_deref()?, self.hashes.len()))
    }
}

fn hash(item: &Item) -> u64 {
    xxhash_rust::xxh3::xxh3_64(item.get().as_bytes())
}

pub enum Refusal {
    /// Trouble that a plain request will meet too, and report.
    ForNow,
    /// The server, or something on the way to it, has no WebSockets.
    ForGood,
}

impl Connection {
    /// Goes through the HTTP client, so that its proxies and certificates apply.
    pub async fn open(model: &Model, endpoint: &Endpoint, chat: &Request<'_>) -> Result<Self, Refusal> {
        let key = generate_key();
        let outgoing = Outgoing { path: PATH.into(), ..Outgoing::default() };
        let request = auth::request(&model.services, &model.provider, endpoint, outgoing, Some(chat)).await;
        let request = (request.map_err(|_| Refusal::ForNow)?.version(Version::HTTP_11))
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", &key);
        let response = model.services.http.upgrade(request).await.map_err(|_| Refusal::ForNow)?;
        let accept = response.headers().get("sec-websocket-accept");
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS if accept.is_some_and(|a| *a == derive_accept_key(key.as_bytes())) => {}
            status if matches!(status.as_u16(), 401 | 429 | 500 | 502..) => return Err(Refusal::ForNow),
            _ => return Err(Refusal::ForGood),
        }
        let upgraded = response.upgrade().await.map_err(|_| Refusal::ForGood)?;
        let limits = WebSocketConfig::default().max_message_size(Some(MAX_BYTES)).max_frame_size(Some(MAX_BYTES));
        let stream = WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(limits)).await;
        Ok(Self { stream, memory: Memory::default() })
    }

    pub async fn send(&mut self, event: String) -> Result<(), Failure> {
        self.stream.send(Message::text(event)).await.map_err(broken)
    }

    /// The next event and its size. Dropping the future loses nothing.
    pub async fn receive(&mut self) -> Result<(Value, usize), Failure> {
        loop {
            match self.stream.next().await.transpose().map_err(broken)? {
                Some(Message::Text(data)) => return Ok((decode::parse(&data)?, data.len())),
                Some(Message::Close(_)) | None => return Err(Failure::new(Class::Broken, "the server hung up")),
                Some(_) => {}
            }
        }
    }
}

fn broken(error: Error) -> Failure {
    match error {
        Error::Capacity(_) => Failure::new(Class::Broken, "one event is larger than 32 MB").last(),
        error => Failure::new(Class::Broken, http::root_cause(&error)),
    }
}
