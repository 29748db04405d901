//! Why a request failed: sorted into classes, and put into plain words.

use super::Provider;
use crate::error::Error;
use crate::{http, text};
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The request could not even be made.
    Setup,
    Unreachable,
    Auth,
    OutOfCredit,
    NotFound,
    ContextTooLong,
    RateLimited,
    Server,
    BadRequest,
    /// Something answered, but not as a model does.
    NotAnApi,
    Broken,
    Empty,
    SlowStart,
    Stalled,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub class: Class,
    /// The provider's or the system's own words.
    pub detail: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// Trying again is pointless, whatever the class.
    pub is_final: bool,
}

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "exceeds the context",
    "exceeds the limit of",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "maximum context length",
    "maximum prompt length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input tokens exceeded",
    "request_too_large",
    "reduce the length of the messages",
    "too large for model with",
    "longer than the model's context length",
    "greater than the context length",
    "range of input length should be",
    "decoded body exceeds",
];

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "usage_limit_reached",
    "usage_not_included",
    "credit balance is too low",
    "billing_error",
    "enforced_spend_limit_reached",
    "exceeded_current_quota_error",
    "usagelimiterror",
    "insufficient balance",
];

const BAD_KEY: &[&str] = &["api key not valid", "incorrect api key", "invalid_api_key", "authentication_error"];

impl Failure {
    pub fn new(class: Class, detail: impl Into<String>) -> Self {
        Self { class, detail: detail.into(), status: None, retry_after: None, is_final: false }
    }

    pub fn last(self) -> Self {
        Self { is_final: true, ..self }
    }

    pub fn from_reply(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let mut failure = Self::classify(Some(status), body);
        failure.retry_after = asked_delay(header("retry-after"), header("retry-after-ms")).or(failure.retry_after);
        failure.is_final = header("x-should-retry") == Some("false");
        if let Some(location) = header("location").filter(|_| (300..400).contains(&status)) {
            (failure.class, failure.detail) =
                (Class::NotAnApi, format!("it redirects to {}", http::public_url(location)));
        }
        failure
    }

    /// Codes and wording decide before the status does, because providers disagree on statuses.
    /// `status` is `None` for an error inside a stream.
    pub fn classify(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").filter(|error| !error.is_null()).unwrap_or(json);
        let inner = ["status_code", "code"].iter().find_map(|field| u16::try_from(error[field].as_u64()?).ok());
        let lower = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let class = match status.or(inner.filter(|code| (400..600).contains(code))) {
            _ if says(OVERFLOW) => Class::ContextTooLong,
            _ if says(NO_CREDIT) => Class::OutOfCredit,
            _ if says(BAD_KEY) => Class::Auth,
            Some(401 | 403) => Class::Auth,
            Some(402) => Class::OutOfCredit,
            Some(404 | 405) => Class::NotFound,
            Some(413) => Class::ContextTooLong,
            Some(429) => Class::RateLimited,
            Some(408 | 409 | 500..) => Class::Server,
            None if !says(&["invalid_request"]) => Class::Server,
            _ => Class::BadRequest,
        };
        let places = [&error["metadata"]["raw"], &error["message"], error, &json["detail"], &json["Message"]];
        let detail = places.into_iter().find_map(Value::as_str).unwrap_or(body).trim();
        let detail = if detail.starts_with('<') { "" } else { detail };
        let mut hints = error["details"].as_array().into_iter().flatten();
        let retry_after = hints.find_map(|hint| seconds(hint["retryDelay"].as_str()?.trim_end_matches('s')));
        Self { class, detail: text::clip(detail, 500).into(), status, retry_after, is_final: false }
    }

    pub fn explain(&self, provider: &Provider, model: &str) -> Error {
        let address = provider.address();
        let check_address = "Check the address. It is the part before /chat/completions, and often ends in /v1.";
        let (what, next) = match self.class {
            Class::Setup => return Error::usage(&self.detail),
            Class::Unreachable if self.detail.contains("certificate") => (
                format!("Cannot trust {address}"),
                "If your network or server has its own certificate authority, point SSL_CERT_FILE at it.".into(),
            ),
            Class::Unreachable => (
                format!("Cannot reach {address}"),
                "Check the address, that the server is running, and your network or proxy.".into(),
            ),
            Class::Auth => match &provider.key {
                Some(key) => (
                    format!("{address} did not accept the key"),
                    format!("The key came from {}. Replace it, or run `telex config init`.", key.source),
                ),
                None => (format!("{address} needs a key"), "Set TELEX_API_KEY, or run `telex config init`.".into()),
            },
            Class::OutOfCredit => (
                format!("The account at {address} is out of credit"),
                "Add credit there, or switch to another provider with /model or --model.".into(),
            ),
            Class::NotFound => (
                format!("{address} has no model \"{model}\", or is not the right address"),
                format!("Check the model's id; /model lists them. {check_address}"),
            ),
            Class::ContextTooLong => (
                format!("The chat no longer fits in the context window of {model}"),
                "Start a new chat with /new, send less, or use a model with a larger window.".into(),
            ),
            Class::RateLimited => (
                format!("{address} is limiting the rate of requests"),
                match self.retry_after {
                    Some(wait) if wait.as_secs() > 1 => format!("It asks for a wait of {} s.", wait.as_secs()),
                    _ => "Wait a little and try again, or switch model.".into(),
                },
            ),
            Class::Server => (format!("{address} had an error"), "Try again, or switch model.".into()),
            Class::BadRequest => {
                (format!("{address} refused the request"), "Check the model's id and your settings.".into())
            }
            Class::NotAnApi => (format!("{address} did not answer as a model server does"), check_address.into()),
            Class::Broken => ("The reply was cut off".into(), "Try again.".into()),
            Class::Empty => ("The model's reply was empty".into(), "Try again, or switch model.".into()),
            Class::SlowStart => {
                ("The reply did not begin in time".into(), "For a slow model, raise timeouts.firstToken.".into())
            }
            Class::Stalled => ("The reply stalled".into(), "For a slow model, raise timeouts.idle.".into()),
        };
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let mut detail = self.detail.trim_end_matches('.').to_owned();
        if let Some(key) = provider.key.as_ref().filter(|key| key.value.len() >= 8) {
            detail = detail.replace(&key.value, "****");
        }
        Error::failure(format!("{what}{status}{}{detail}.", if detail.is_empty() { "" } else { ": " })).hint(next)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(Class::Setup, error.to_string())
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let detail = http::root_cause(&error);
        let class = if error.is_connect() || error.is_timeout() { Class::Unreachable } else { Class::Broken };
        Self { is_final: error.is_timeout() || detail.contains("certificate"), ..Self::new(class, detail) }
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// The longer of the two headers: some servers send 0 in one of them.
fn asked_delay(after: Option<&str>, after_ms: Option<&str>) -> Option<Duration> {
    let until = |date: &str| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(Duration::try_from(time.duration_since(jiff::Timestamp::now())).unwrap_or_default())
    };
    let after = after.and_then(|text| seconds(text).or_else(|| until(text)));
    after.max(after_ms.and_then(seconds).map(|delay| delay / 1000))
}
