//! Models: `provider/model` resolves to a wire, an address and a key, and answers requests.

pub mod account;
mod assembly;
pub mod auth;
pub mod catalogue;
pub mod choice;
pub mod failure;
pub mod ledger;
mod listing;
pub mod local;
mod recovery;
mod resolve;
mod retry;
pub mod rows;
mod stream;
pub mod wire;

pub use assembly::Assembly;
pub use resolve::{Overrides, Providers};
pub use stream::decode_events;
pub use wire::Wire;

use crate::config::{Dirs, Env};
use crate::http::{self, Http};
use crate::protocol::{Head, Message, Prompt, Reply, Ui};
use catalogue::Facts;
use failure::Failure;
use futures_util::future::BoxFuture;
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
    pub wire: Wire,
    /// The user chose the Responses WebSocket.
    pub websocket: bool,
    pub live: Arc<Live>,
}

/// What a provider keeps between requests.
#[derive(Default)]
pub struct Live {
    pub session: auth::Session,
    pub socket: wire::responses::Socket,
}

/// What every request may need of its surroundings.
pub struct Services {
    pub http: Arc<Http>,
    pub dirs: Dirs,
    pub ledger: Arc<ledger::Ledger>,
    pub known: catalogue::Memory,
    /// With the variables of the settings folder's `.env`.
    pub env: Env,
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
    /// Let the provider search the web itself.
    pub searches_web: bool,
    pub first_token: Duration,
    pub idle: Duration,
}

impl Options {
    /// Takes over what was chosen for one chat: wherever `chosen` differs from the `usual` of its day.
    pub fn keep_choices(&mut self, chosen: &Self, usual: &Self) {
        fn keep<T: PartialEq + Clone>(new: &mut T, chosen: &T, usual: &T) {
            if chosen != usual {
                new.clone_from(chosen);
            }
        }
        keep(&mut self.thinking, &chosen.thinking, &usual.thinking);
        keep(&mut self.temperature, &chosen.temperature, &usual.temperature);
        keep(&mut self.max_tokens, &chosen.max_tokens, &usual.max_tokens);
        keep(&mut self.window, &chosen.window, &usual.window);
    }
}

/// Answers in place of a model, with the data of Chat Completions events.
pub type Script = fn(&Request<'_>) -> Vec<String>;

#[derive(Clone)]
pub struct Model {
    pub provider: Provider,
    pub id: String,
    pub options: Options,
    pub script: Option<Script>,
    pub services: Arc<Services>,
}

pub struct Request<'a> {
    pub head: &'a Head,
    pub messages: &'a [Arc<Message>],
    /// The chat's id, by which providers keep its cache. Empty for a request on the side.
    pub chat: &'a str,
    pub steering: Option<&'a dyn Steering>,
}

impl<'a> Request<'a> {
    pub fn aside(head: &'a Head, messages: &'a [Arc<Message>]) -> Self {
        Self { head, messages, chat: "", steering: None }
    }
}

/// Directions that the user gives while a reply is being written.
pub trait Steering: Sync {
    /// Waits for one, and takes it out of the inbox. Dropping the future takes nothing.
    fn next(&self) -> BoxFuture<'_, Prompt>;

    /// The provider has acted on it. `before` is the reply up to then, which goes into the chat first.
    fn delivered(&self, before: Reply, direction: Prompt);

    /// It was certainly not delivered, and joins the turn at its next step.
    fn put_back(&self, direction: Prompt);

    /// It may or may not have been delivered. The user gets it back, and it is never sent again unasked.
    fn hand_back(&self, direction: Prompt);
}

impl Provider {
    pub fn custom(name: &str, base_url: &str) -> Self {
        Self {
            name: name.into(),
            base_url: base_url.into(),
            key: None,
            models: Vec::new(),
            row: &rows::CUSTOM,
            wire: Wire::Chat,
            websocket: false,
            live: Arc::default(),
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
        self.options.window.or_else(|| self.facts().window).unwrap_or(USUAL_WINDOW)
    }

    pub fn facts(&self) -> Facts {
        catalogue::facts(&self.services, &self.provider, &self.id)
    }

    /// Streams one reply into `out`, and with `retries` tries again after failures that may pass.
    ///
    /// To interrupt, drop the future: `out` keeps what had arrived.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        out: &mut Assembly,
        ui: &Ui,
        retries: bool,
    ) -> Result<Reply, Failure> {
        let mut retries = retries.then(retry::Retries::default);
        loop {
            let failure = match self.attempt(request, out).await.and_then(|()| out.finish(request.messages)) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let Some(delay) = retries.as_mut().and_then(|retries| retries.next_delay(&failure)) else {
                return Err(failure);
            };
            let problem = failure.explain(&self.provider, &self.id).message;
            out.restart();
            ui.emit(crate::protocol::Event::Retry(format!("{problem} Trying again in {:.1} s.", delay.as_secs_f64())));
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(&self, request: &Request<'_>, out: &mut Assembly) -> Result<(), Failure> {
        let Some(script) = self.script else {
            let result = local::attempt(self, request, out).await;
            // A request that was refused outright cost nothing.
            if result.is_ok() || out.has_begun() || out.reply.usage.is_some() {
                // The chat's own log reports a disk that cannot be written, and the reply is worth more than its line.
                let _ = self.bill(&mut out.reply, request.chat);
            }
            return result;
        };
        for data in script(request) {
            tokio::time::sleep(Duration::from_millis(12)).await;
            Wire::Chat.decoder().event(&data, out)?;
        }
        Ok(())
    }

    async fn send(&self, request: &Request<'_>, out: &mut Assembly) -> Result<(), Failure> {
        let endpoint = auth::endpoint(&self.services, &self.provider, &self.id).await?;
        if endpoint.wire == Wire::Responses
            && let Some(result) = wire::responses::over_socket(self, &endpoint, request, out).await
        {
            return result;
        }
        let outgoing = endpoint.wire.encode(self, request);
        let http = auth::request(&self.services, &self.provider, &endpoint, outgoing, Some(request)).await?;
        stream::receive(http, endpoint.wire, &self.options, out).await
    }
}
