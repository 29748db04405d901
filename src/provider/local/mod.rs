//! Servers on the user's own machine.

mod discover;
mod native;
mod ollama;

pub use discover::{Found, discover, full_address};
pub use ollama::{learn, pull};

use super::auth::{self, Endpoint};
use super::failure::{Class, Failure};
use super::wire::Outgoing;
use super::{Assembly, Model, Provider, Request, Services, Wire, listing};
use crate::http;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use std::time::Duration;

pub const OLLAMA: &str = "ollama";
const SERVERS: [&str; 4] = [OLLAMA, "llamacpp", "lmstudio", "vllm"];
const MAX_STREAM_BYTES: usize = 64 << 20;

/// Ollama also relays to its makers' servers, which charge and have windows of their own.
fn is_relayed(provider: &Provider, id: &str) -> bool {
    id.ends_with(":cloud") || id.ends_with("-cloud") || provider.base_url.starts_with("https://ollama.com/")
}

pub(super) fn runs_here(provider: &Provider, id: &str) -> bool {
    SERVERS.contains(&provider.row.name) && !is_relayed(provider, id)
}

/// Makes one attempt, and never lets a server drop part of the chat in silence.
pub(super) async fn attempt(model: &Model, request: &Request<'_>, out: &mut Assembly) -> Result<(), Failure> {
    let (services, provider) = (&model.services, &model.provider);
    let is_guarded = !is_relayed(provider, &model.id);
    if is_guarded && ollama::is_known(model) {
        match ollama::chat(model, request, out).await {
            // Another kind of server may have taken the address.
            Err(failure) if failure.class == Class::NotFound => {}
            result => return result,
        }
    }
    model.send(request, out).await?;
    let has_fingerprint = out.reply.state.remove(OLLAMA).is_some();
    if is_guarded && (has_fingerprint || provider.row.name == OLLAMA) {
        return ollama::vet(model, request, out).await;
    }
    // The others refuse a chat that is too long. Their listings have the window.
    if runs_here(provider, &model.id)
        && listing::is_stale(services, provider)
        && let Ok(listed) = listing::fetch(services, provider).await
    {
        listing::keep(services, provider, &listed).await;
    }
    Ok(())
}

/// A request to a server's own API, which is beside `/v1`.
async fn request(
    services: &Services,
    provider: &Provider,
    path: &str,
    body: Option<&Value>,
) -> Result<RequestBuilder, Failure> {
    let mut url = http::parse_url(&provider.base_url)?;
    let root =
        url.path().trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/v1").to_owned();
    url.set_path(&root);
    let mut endpoint: Endpoint = auth::endpoint(services, provider, "").await?;
    (endpoint.base_url, endpoint.wire) = (url.into(), Wire::Chat);
    let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    auth::request(services, provider, &endpoint, Outgoing { path: path.into(), body, ..Outgoing::default() }, None)
        .await
}

pub(super) async fn ask(
    services: &Services,
    provider: &Provider,
    path: &str,
    body: Option<&Value>,
) -> Result<Value, Failure> {
    listing::json(request(services, provider, path, body).await?).await
}

/// A reply of one JSON object a line.
struct Lines {
    response: Response,
    buffer: Vec<u8>,
    received: usize,
}

impl Lines {
    async fn open(request: RequestBuilder, wait: Duration) -> Result<Self, Failure> {
        let response = within(wait, Class::SlowStart, super::stream::send(request)).await??;
        Ok(Self { response, buffer: Vec::new(), received: 0 })
    }

    /// Callers stop at the line that says it is the last, so the body's end is a failure.
    async fn next(&mut self, wait: Duration) -> Result<Value, Failure> {
        let mut end = memchr::memchr(b'\n', &self.buffer);
        while end.is_none() {
            let chunk = within(wait, Class::Stalled, self.response.chunk()).await??;
            let chunk = chunk.ok_or_else(|| Failure::new(Class::Broken, "the stream ended early"))?;
            self.received += chunk.len();
            if self.received > MAX_STREAM_BYTES {
                return Err(Failure::new(Class::Broken, "it passed the limit of 64 MB").last());
            }
            end = memchr::memchr(b'\n', &chunk).map(|at| self.buffer.len() + at);
            self.buffer.extend_from_slice(&chunk);
        }
        let line: Vec<_> = self.buffer.drain(..=end.unwrap_or_default()).collect();
        match serde_json::from_slice::<Value>(&line) {
            Ok(value) if value["error"].is_null() => Ok(value),
            Ok(value) => Err(Failure::classify(None, &value.to_string())),
            Err(error) => Err(Failure::new(Class::Broken, format!("a line was not valid ({error})"))),
        }
    }
}

async fn within<T>(wait: Duration, class: Class, work: impl Future<Output = T>) -> Result<T, Failure> {
    let too_slow = |_| Failure::new(class, format!("nothing came for {} s", wait.as_secs_f64()));
    tokio::time::timeout(wait, work).await.map_err(too_slow)
}
