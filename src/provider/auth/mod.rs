//! Giving a request its address and credentials.

mod aws;
mod browser;
pub mod chatgpt;
pub mod copilot;
mod google;
pub mod openrouter;
mod token;

use super::account::Account;
use super::failure::Failure;
use super::rows::SignIn;
use super::wire::{Outgoing, Wire};
use super::{ApiKey, Provider, Request, Services, catalogue};
use crate::error::Error;
use reqwest::{Method, RequestBuilder};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use token::Cache;

type Headers = Vec<(&'static str, String)>;

/// What a provider's sign-in keeps between requests, such as a short-lived token.
#[derive(Default)]
pub struct Session {
    aws: Cache<aws_credential_types::Credentials>,
    google: Cache<String>,
    copilot: Cache<copilot::Pass>,
    copilot_wires: Cache<copilot::Wires>,
    is_redirected: AtomicBool,
    pub(super) account: parking_lot::Mutex<Option<(Instant, Account)>>,
}

impl Session {
    /// The provider has another address for this run, to which the machine's own credentials do not follow.
    pub(super) fn redirect(&self) {
        self.is_redirected.store(true, Relaxed);
    }
}

/// Where one model's requests go.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub base_url: String,
    pub wire: Wire,
}

/// Some providers learn their address at sign-in, or choose a wire for each model. `model` may be empty.
pub async fn endpoint(services: &Services, provider: &Provider, model: &str) -> Result<Endpoint, Failure> {
    let as_set = Endpoint { base_url: provider.base_url.clone(), wire: provider.wire };
    Ok(match (provider.row.sign_in, &provider.key) {
        (SignIn::Copilot, Some(key)) => copilot::endpoint(services, provider, key, model).await?,
        (SignIn::Google, _) => google::endpoint(services, provider, model)?,
        (SignIn::Aws, _) if provider.has_usual_address() => Endpoint { base_url: aws::address(services)?, ..as_set },
        _ if provider.row.name == "opencode" && !provider.has_chosen_wire() && !model.is_empty() => {
            zen_endpoint(&provider.base_url, catalogue::facts(services, provider, model).wire.unwrap_or(provider.wire))
        }
        _ => as_set,
    })
}

/// opencode Zen serves each maker's protocol under a path of its own.
fn zen_endpoint(base_url: &str, wire: Wire) -> Endpoint {
    let base_url = match (base_url.trim_end_matches('/').strip_suffix("/openai/v1"), wire) {
        (Some(root), Wire::Anthropic) => format!("{root}/anthropic/v1"),
        (Some(root), Wire::Gemini) => format!("{root}/google/v1beta"),
        _ => base_url.into(),
    };
    Endpoint { base_url, wire }
}

/// `chat` is the conversation that the request carries, if it does.
pub async fn request(
    services: &Services,
    provider: &Provider,
    endpoint: &Endpoint,
    outgoing: Outgoing,
    chat: Option<&Request<'_>>,
) -> Result<RequestBuilder, Failure> {
    let url = join(&endpoint.base_url, &outgoing.path);
    let key = provider.key.as_ref().map(sendable).transpose()?;
    let method = if outgoing.body.is_empty() { Method::GET } else { Method::POST };
    let credentials = match (provider.row.sign_in, key) {
        (_, None) if !provider.uses_default_credentials() => Headers::new(),
        (SignIn::ChatGpt, _) => chatgpt::headers(services, provider, &outgoing, chat).await?,
        (SignIn::Copilot, Some(key)) => copilot::headers(services, provider, key, chat).await?,
        (SignIn::Aws, None) => aws::sign(services, provider, &method, &url, &outgoing.body).await?,
        (SignIn::Google, None) => google::headers(services, provider).await?,
        (_, Some(key)) => vec![key_header(provider, endpoint.wire, &key.value)],
        (_, None) => Headers::new(),
    };
    let mut request = services.http.request(method, &url)?;
    if !outgoing.body.is_empty() {
        request = request.header("content-type", "application/json").body(outgoing.body);
    }
    let headers = outgoing.headers.into_iter().chain(credentials);
    Ok(headers.fold(request, |request, (name, value)| request.header(name, value)))
}

fn join(base_url: &str, path: &str) -> String {
    let (base, query) = base_url.split_once('?').unwrap_or((base_url, ""));
    // People paste the whole address as often as the part before the path.
    let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
    match (query.is_empty(), path.contains('?')) {
        (true, _) => format!("{base}{path}"),
        (false, true) => format!("{base}{path}&{query}"),
        (false, false) => format!("{base}{path}?{query}"),
    }
}

fn sendable(key: &ApiKey) -> Result<&ApiKey, Error> {
    if key.value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(key);
    }
    Err(Error::usage(format!("The key from {} has a space or an unusual character in it.", key.source))
        .hint("Copy it again, with nothing around it."))
}

fn key_header(provider: &Provider, wire: Wire, key: &str) -> (&'static str, String) {
    match (provider.row.name, wire) {
        ("azure", _) => ("api-key", key.into()),
        ("vertex", _) | (_, Wire::Gemini) => ("x-goog-api-key", key.into()),
        (_, Wire::Anthropic) => ("x-api-key", key.into()),
        _ => bearer(key),
    }
}

fn bearer(token: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {token}"))
}

/// A region, project or resource becomes part of an address, and must not be able to change its host.
fn address_part(what: &str, value: &str) -> Result<String, Error> {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Ok(value.into());
    }
    Err(Error::usage(format!("\"{value}\" is not {what}.")).hint("It may hold only letters, digits, dots and dashes."))
}

impl Provider {
    fn has_usual_address(&self) -> bool {
        self.base_url == self.row.base_url
    }

    fn has_chosen_wire(&self) -> bool {
        self.wire != self.row.wire
    }

    /// It has no key, and signs in with what another program keeps on this machine.
    pub fn uses_default_credentials(&self) -> bool {
        let has_them = matches!(self.row.sign_in, SignIn::ChatGpt | SignIn::Aws | SignIn::Google);
        has_them && self.key.is_none() && !self.live.session.is_redirected.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zen_has_a_path_for_each_protocol() {
        let address = |wire| zen_endpoint("https://zen.test/inference/openai/v1", wire).base_url;
        assert_eq!(address(Wire::Anthropic), "https://zen.test/inference/anthropic/v1");
        assert_eq!(address(Wire::Gemini), "https://zen.test/inference/google/v1beta");
        assert_eq!(address(Wire::Responses), "https://zen.test/inference/openai/v1");
    }
}
