//! Choosing the WebSocket, and keeping it between requests.

use super::connection::{Connection, Refusal};
use super::exchange::{Exchange, Outcome};
use crate::provider::auth::Endpoint;
use crate::provider::failure::Failure;
use crate::provider::{Assembly, Model, Request};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::{Instant, timeout};

/// Routers forget a quiet connection without a word, and a request on it would wait for the whole deadline.
const LONGEST_REST: Duration = Duration::from_secs(240);
const HANDSHAKE_WAIT: Duration = Duration::from_secs(15);

/// A provider's open WebSocket, kept between requests.
#[derive(Default)]
pub struct Socket(Mutex<State>);

#[derive(Default)]
struct State {
    /// A request takes it out, so that one that is dropped closes it and cannot leave it half read.
    resting: Option<(Connection, Instant)>,
    is_refused: bool,
    unsteerable: HashSet<String>,
}

impl Socket {
    pub(super) fn steers(&self, model: &str) -> bool {
        has_steering(model) && !self.0.lock().unsteerable.contains(model)
    }

    pub(super) fn stop_steering(&self, model: &str) {
        self.0.lock().unsteerable.insert(model.into());
    }

    async fn open(&self, model: &Model, endpoint: &Endpoint, request: &Request<'_>) -> Option<Connection> {
        let opening =
            timeout(HANDSHAKE_WAIT.min(model.options.first_token), Connection::open(model, endpoint, request));
        let opened = opening.await.unwrap_or(Err(Refusal::ForGood));
        self.0.lock().is_refused |= matches!(opened, Err(Refusal::ForGood));
        opened.ok()
    }
}

/// GPT-6 and later. Azure's `gpt-35-turbo` is 3.5.
fn has_steering(model: &str) -> bool {
    let major = |version: &str| version.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
    let model = model.to_ascii_lowercase();
    model.rsplit_once("gpt-").and_then(|(_, version)| major(version)).is_some_and(|major| major >= 6 && major != 35)
}

/// Answers over the WebSocket. `None` means that this request is to go by plain HTTP.
pub async fn over_socket(
    model: &Model,
    endpoint: &Endpoint,
    request: &Request<'_>,
    out: &mut Assembly,
) -> Option<Result<(), Failure>> {
    let socket = &model.provider.live.socket;
    // A request on the side would make the server forget the chat's last response.
    if !model.provider.websocket || request.chat.is_empty() || socket.0.lock().is_refused {
        return None;
    }
    let mut resting = socket.0.lock().resting.take().filter(|(_, since)| since.elapsed() < LONGEST_REST);
    loop {
        let (mut connection, is_new) = match resting.take() {
            Some((connection, _)) => (connection, false),
            None => (socket.open(model, endpoint, request).await?, true),
        };
        match Exchange::run(&mut connection, model, request, out).await {
            Outcome::Answered => socket.0.lock().resting = Some((connection, Instant::now())),
            Outcome::AnsweredAndSpent => {}
            Outcome::Stale(_) if !is_new => continue,
            Outcome::Stale(failure) | Outcome::Failed(failure) => return Some(Err(failure)),
        }
        return Some(Ok(()));
    }
}

#[cfg(test)]
mod tests {
    use super::has_steering;

    #[test]
    fn steering_begins_with_gpt_6() {
        assert!(["gpt-6-astra", "gpt-6.1-sol", "openai/GPT-7", "gpt-10"].into_iter().all(has_steering));
        assert!(!["gpt-5.6", "gpt-4o", "gpt-35-turbo", "gpt-oss-120b", "grok-6"].into_iter().any(has_steering));
    }
}
