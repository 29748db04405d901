//! Getting short-lived tokens from a sign-in service or a program, and keeping them until they expire.

use crate::error::{Error, Result, describe};
use crate::provider::Services;
use crate::provider::failure::{Class, Failure};
use crate::{http, text};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

const MAX_REPLY_BYTES: usize = 8 << 20;
const SERVICE_TIMEOUT: Duration = Duration::from_secs(30);
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(60);
/// A token is replaced this many seconds early, for slow requests and wrong clocks.
const MARGIN: i64 = 120;
/// The expiry to assume where none is stated.
const USUAL_LIFE: i64 = 600;

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn is_fresh(expires_at: i64) -> bool {
    now() + MARGIN < expires_at
}

pub fn expiry_in(seconds: Option<i64>) -> i64 {
    now().saturating_add(seconds.unwrap_or(USUAL_LIFE))
}

/// A value and the second at which it expires.
pub struct Cache<T>(tokio::sync::Mutex<Option<(T, i64)>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(None.into())
    }
}

impl<T: Clone> Cache<T> {
    /// Requests that arrive together share one renewal.
    pub async fn get(&self, renew: impl Future<Output = Result<(T, i64), Failure>>) -> Result<T, Failure> {
        let mut slot = self.0.lock().await;
        match &*slot {
            Some((value, expires_at)) if is_fresh(*expires_at) => Ok(value.clone()),
            _ => Ok(slot.insert(renew.await?).0.clone()),
        }
    }
}

/// An address at a sign-in service, which `variable` can move.
pub fn address(services: &Services, variable: &str, usual: &str, path: &str) -> String {
    format!("{}{path}", services.env.get(variable).unwrap_or(usual).trim_end_matches('/'))
}

pub fn post_form(services: &Services, url: &str, fields: &[(&str, &str)]) -> Result<RequestBuilder> {
    Ok(services.http.request(Method::POST, url)?.form(fields))
}

/// The JSON that a sign-in service answers. `advice` is what to do if it refuses.
pub async fn ask(service: &str, request: RequestBuilder, advice: &str) -> Result<Value, Failure> {
    let unreachable = |error: reqwest::Error| {
        Failure::new(Class::Unreachable, format!("{service}'s sign-in did not answer: {}", http::root_cause(&error)))
    };
    let request = request.header("accept", "application/json").timeout(SERVICE_TIMEOUT);
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let body = http::read_body(response, MAX_REPLY_BYTES).await.map_err(unreachable)?;
    let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() {
        return Ok(reply);
    } else if status.is_server_error() || status == 429 {
        return Err(Failure::new(Class::Server, format!("{service}'s sign-in answered HTTP {}", status.as_u16())));
    }
    Err(refusal(service, &reply, advice).into())
}

pub fn refusal(service: &str, reply: &Value, advice: &str) -> Error {
    let places = [&reply["error_description"], &reply["error"]["message"], &reply["error"], &reply["message"]];
    let reason = places.into_iter().find_map(Value::as_str).unwrap_or("it gave no reason").trim_end_matches('.');
    Error::usage(format!("{service} refused the sign-in: {}.", text::clip(reason, 300))).hint(advice)
}

pub fn field(reply: &Value, name: &str) -> Result<String> {
    reply[name].as_str().filter(|value| !value.is_empty()).map(str::to_owned).ok_or_else(|| {
        Error::failure(format!("The credentials came without \"{name}\".")).hint("Sign in again, or check your proxy.")
    })
}

/// A program with the user's variables, away from the project, and told to leave cloud metadata services alone.
pub fn program(services: &Services, name: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(name);
    let variables = services.env.iter().filter(|(name, _)| !name.starts_with("AWS_CONTAINER_CREDENTIALS_"));
    command.args(arguments).env_clear().envs(variables).current_dir(&services.dirs.home).stdin(Stdio::null());
    command.envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"),
        ("NO_GCE_CHECK", "true"),
    ]);
    command
}

/// What the program printed, or `None` if it is not installed.
pub async fn output(what: &str, mut command: Command, advice: &str) -> Result<Option<String>> {
    let problem = match tokio::time::timeout(PROGRAM_TIMEOUT, command.kill_on_drop(true).output()).await {
        Ok(Ok(output)) if output.status.success() => {
            return Ok(Some(text::decode(&output.stdout).trim().into()));
        }
        Ok(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Ok(Ok(output)) => format!("{} ({})", text::clip(text::decode(&output.stderr).trim(), 300), output.status),
        Ok(Err(error)) => describe(&error),
        Err(_) => format!("it did not finish in {} s", PROGRAM_TIMEOUT.as_secs()),
    };
    Err(Error::usage(format!("{what} gave no credentials: {}.", problem.trim())).hint(advice))
}
