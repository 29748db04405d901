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
    /// The model tried to call a tool and wrote the call wrongly. `detail` tells it what was wrong.
    BadCall,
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

/// How errors inside a stream, which have no status, name a rate limit and a faulty request.
const THROTTLED: &[&str] = &["rate_limit", "throttlingexception", "resource_exhausted"];
const INVALID: &[&str] = &["invalid_request", "validationexception"];

const IMAGE_WORDS: &[&str] = &["image", "images", "vision", "multimodal", "mmproj", "vlm"];

/// Z.ai's codes. Its messages may be in Chinese.
const ZAI_OVERFLOW: &str = "1261";
const ZAI_NO_CREDIT: [&str; 2] = ["1113", "1308"];

impl Failure {
    pub fn new(class: Class, detail: impl Into<String>) -> Self {
        Self { class, detail: detail.into(), status: None, retry_after: None, is_final: false }
    }

    pub fn last(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// Whether the provider refused an image, or the model takes none.
    pub fn rejects_images(&self) -> bool {
        let detail = self.detail.to_lowercase().replace("multi-modal", "multimodal");
        // A model's id may hold one of the words, so hyphens do not part them.
        let mut words = detail.split(|c: char| !c.is_alphanumeric() && c != '-');
        // OpenRouter answers 404, and llama.cpp 500.
        matches!(self.class, Class::BadRequest | Class::NotFound | Class::Server)
            && words.any(|word| IMAGE_WORDS.contains(&word))
    }

    /// Cerebras reports a prompt that is too long by a 400 with no body.
    pub(super) fn meant_by(self, model: &str) -> Self {
        let overflows = model.starts_with("cerebras/") && self.status == Some(400) && self.detail.is_empty();
        if overflows { Self { class: Class::ContextTooLong, ..self } } else { self }
    }

    pub fn from_reply(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let mut failure = Self::classify(Some(status), body);
        failure.retry_after = asked_delay(header("retry-after"), header("retry-after-ms")).or(failure.retry_after);
        if status == 402 && header("retry-after").is_some() {
            // OpenRouter holds credit back for requests in flight, and frees it when they end.
            failure.class = Class::RateLimited;
        } else if failure.class == Class::RateLimited {
            failure.retry_after = failure.retry_after.or_else(|| limit_reset(headers));
        }
        match header("x-should-retry") {
            Some("false") => failure.is_final = true,
            Some("true") if failure.class == Class::BadRequest => failure.class = Class::Server,
            _ => {}
        }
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
        let code = error["code"].as_str().map_or_else(|| error["code"].to_string(), str::to_owned);
        let details = || error["details"].as_array().into_iter().flatten();
        let mut quotas = details().filter_map(|detail| detail["violations"].as_array()).flatten();
        // Gemini words a day's quota as it does a minute's, and suggests the same short wait.
        let day_is_spent = quotas.any(|quota| quota["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
        let class = match status.or(inner.filter(|code| (400..600).contains(code))) {
            _ if says(OVERFLOW) || code == ZAI_OVERFLOW => Class::ContextTooLong,
            _ if says(NO_CREDIT) || ZAI_NO_CREDIT.contains(&code.as_str()) || day_is_spent => Class::OutOfCredit,
            _ if says(&["tool_use_failed"]) => Class::BadCall,
            _ if says(BAD_KEY) => Class::Auth,
            Some(401 | 403) => Class::Auth,
            Some(402) => Class::OutOfCredit,
            Some(404 | 405) => Class::NotFound,
            Some(413) => Class::ContextTooLong,
            Some(429) => Class::RateLimited,
            Some(408 | 409 | 500..) => Class::Server,
            None if says(THROTTLED) => Class::RateLimited,
            None if !says(INVALID) => Class::Server,
            _ => Class::BadRequest,
        };
        let places = [&error["metadata"]["raw"], &error["message"], error, &json["detail"], &json["Message"]];
        let detail = places.into_iter().find_map(Value::as_str).unwrap_or(body).trim();
        let detail = if detail.starts_with('<') { "" } else { detail };
        let retry_after = details().find_map(|hint| span(hint["retryDelay"].as_str()?));
        let failure = Self { class, detail: text::clip(detail, 500).into(), status, retry_after, is_final: false };
        Self { is_final: failure.rejects_images(), ..failure }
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
                    format!("The key came from {}. Replace it, or run `telex login`.", key.source),
                ),
                None => {
                    let variable = provider.row.variables.first().unwrap_or(&"TELEX_API_KEY");
                    (
                        format!("{address} needs a key or a new sign-in"),
                        format!("Set {variable}, or run `telex login`."),
                    )
                }
            },
            Class::OutOfCredit => (
                format!("The account at {address} is out of credit"),
                "Add credit there, or switch to another provider with /model or --model.".into(),
            ),
            Class::NotFound if model.is_empty() => {
                (format!("{address} does not offer this, or is not the right address"), check_address.into())
            }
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
            Class::BadCall => {
                ("The model could not write a valid tool call".into(), "Try again, or switch model.".into())
            }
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

/// Seconds, or a length of time such as `12ms` or `1m30.5s`.
fn span(text: &str) -> Option<Duration> {
    seconds(text).or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok())
}

fn until(time: jiff::Timestamp) -> Duration {
    Duration::try_from(time.duration_since(jiff::Timestamp::now())).unwrap_or_default()
}

/// When the limits that are used up start again. Every reply lists the others too, which say nothing of the wait.
fn limit_reset(headers: &HeaderMap) -> Option<Duration> {
    let resets =
        headers.iter().filter(|(name, _)| name.as_str().contains("ratelimit") && name.as_str().contains("reset"));
    let spent = resets.filter(|(name, _)| {
        headers.get(name.as_str().replace("reset", "remaining")).is_none_or(|remaining| remaining == "0")
    });
    let delays = spent.filter_map(|(_, value)| {
        let text = value.to_str().ok()?;
        span(text).or_else(|| text.parse().ok().map(until))
    });
    // Some hosts give a date as a bare number.
    delays.filter(|delay| !delay.is_zero() && delay.as_secs() <= 24 * 60 * 60).max()
}

/// The longer of the two headers: some servers send 0 in one of them.
fn asked_delay(after: Option<&str>, after_ms: Option<&str>) -> Option<Duration> {
    let date = |text: &str| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let after = after.and_then(|text| seconds(text).or_else(|| date(text).map(until)));
    after.max(after_ms.and_then(seconds).map(|delay| delay / 1000))
}
