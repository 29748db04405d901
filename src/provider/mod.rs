//! Models: `provider/model` resolves to a wire, an address and a key, and answers requests.

mod assembly;
mod chat;
pub mod failure;
mod listing;
mod resolve;
mod retry;
pub mod rows;
mod stream;

pub use assembly::Assembly;
pub use resolve::{Overrides, Providers};
pub use stream::decode_events;

use crate::error::{Error, Result};
use crate::http::{self, Http};
use crate::protocol::{Head, Message, Reply, Ui};
use failure::Failure;
use reqwest::{Method, RequestBuilder};
use std::sync::Arc;
use std::time::Duration;

/// Assumed for a model whose window nobody has stated.
const USUAL_WINDOW: u64 = 128_000;

#[derive(Clone)]
pub struct Provider {
    pub name: String,
    pub base_url: String,
    pub key: Option<ApiKey>,
    pub models: Vec<String>,
    pub row: &'static rows::Row,
}

#[derive(Clone)]
pub struct ApiKey {
    pub value: String,
    /// Where it came from, for the user to know what to change.
    pub source: String,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub thinking: Option<String>,
    pub window: Option<u64>,
    pub first_token: Duration,
    pub idle: Duration,
}

/// Answers in place of a model, with the data of Chat Completions events.
pub type Script = fn(&Request<'_>) -> Vec<String>;

#[derive(Clone)]
pub struct Model {
    pub provider: Provider,
    pub id: String,
    pub options: Options,
    pub script: Option<Script>,
    http: Arc<Http>,
}

pub struct Request<'a> {
    pub head: &'a Head,
    pub messages: &'a [Arc<Message>],
}

impl Provider {
    pub fn custom(name: &str, base_url: &str) -> Self {
        Self { name: name.into(), base_url: base_url.into(), key: None, models: Vec::new(), row: &rows::CUSTOM }
    }

    fn request(&self, http: &Http, method: Method, path: &str) -> Result<RequestBuilder> {
        let (base, query) = self.base_url.split_once('?').unwrap_or((&self.base_url, ""));
        // People paste the whole address as often as the part before the path.
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        let request =
            http.request(method, &format!("{base}{path}{}{query}", if query.is_empty() { "" } else { "?" }))?;
        match &self.key {
            Some(key) if !key.value.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::usage(format!("The key from {} has a space or an unusual character in it.", key.source))
                    .hint("Copy it again, with nothing around it."))
            }
            Some(key) => Ok(request.bearer_auth(&key.value)),
            None => Ok(request),
        }
    }

    pub fn address(&self) -> String {
        http::public_url(&self.base_url)
    }
}

impl Model {
    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider.name, self.id)
    }

    pub fn window(&self) -> u64 {
        self.options.window.unwrap_or(USUAL_WINDOW)
    }

    /// Streams one reply into `out`, trying again after failures that may pass.
    ///
    /// To interrupt, drop the future: `out` keeps what had arrived.
    pub async fn complete(&self, request: &Request<'_>, out: &mut Assembly, ui: &Ui) -> Result<Reply, Failure> {
        let mut retries = retry::Retries::default();
        loop {
            let failure = match self.attempt(request, out).await.and_then(|()| out.finish(request.messages)) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let Some(delay) = retries.next_delay(&failure) else { return Err(failure) };
            let problem = failure.explain(&self.provider, &self.id).message;
            out.restart();
            ui.emit(crate::protocol::Event::Retry(format!("{problem} Trying again in {:.1} s.", delay.as_secs_f64())));
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(&self, request: &Request<'_>, out: &mut Assembly) -> Result<(), Failure> {
        if let Some(script) = self.script {
            for data in script(request) {
                tokio::time::sleep(Duration::from_millis(12)).await;
                chat::decode(&data, out)?;
            }
            return Ok(());
        }
        let http = self.provider.request(&self.http, Method::POST, "/chat/completions")?;
        let http = http.header("content-type", "application/json").body(chat::encode(self, request));
        stream::receive(http, &self.options, out).await
    }
}
