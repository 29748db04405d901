//! GitHub Copilot: a device code buys a GitHub token, and that buys short-lived passes.

use super::{Endpoint, Headers, bearer, token};
use crate::config::credentials::Login;
use crate::error::{Error, Result};
use crate::protocol::{Message, Ui};
use crate::provider::failure::{Class, Failure};
use crate::provider::{ApiKey, Provider, Request, Services, Wire, catalogue};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

const CLIENT: &str = "Iv1.b507a08c87ecfe98";
const SIGN_IN: &str = "Check that the account has Copilot, and run `telex login copilot`.";
/// Copilot serves only clients that name an editor.
const EDITOR: [(&str, &str); 3] = [
    ("editor-version", "vscode/1.107.0"),
    ("editor-plugin-version", "copilot-chat/0.35.0"),
    ("copilot-integration-id", "vscode-chat"),
];

#[derive(Clone)]
pub(super) struct Pass {
    token: String,
    base_url: String,
}

pub(super) type Wires = Arc<HashMap<String, Wire>>;

pub async fn sign_in(services: &Services, provider: &Provider, ui: &Ui) -> Result<Login> {
    let token = device_flow(services, ui).await.map_err(|failure| failure.explain(provider, ""))?;
    Ok(Login::new(&token, &provider.base_url))
}

async fn device_flow(services: &Services, ui: &Ui) -> Result<String, Failure> {
    let post = |path: &str, fields: &[(&str, &str)]| {
        token::post_form(services, &token::address(services, "TELEX_GITHUB_URL", "https://github.com", path), fields)
    };
    let request = post("/login/device/code", &[("client_id", CLIENT), ("scope", "read:user")])?;
    let offer = token::ask("GitHub", request, SIGN_IN).await?;
    let (page, code) = (token::field(&offer, "verification_uri")?, token::field(&offer, "user_code")?);
    let device = token::field(&offer, "device_code")?;
    ui.say(format!("Open {page} in any browser, and enter the code {code}"));
    let (began, mut interval) = (Instant::now(), offer["interval"].as_u64().unwrap_or(5));
    let grant = "urn:ietf:params:oauth:grant-type:device_code";
    while began.elapsed().as_secs() < offer["expires_in"].as_u64().unwrap_or(900) {
        tokio::time::sleep(Duration::from_secs(interval).max(Duration::from_millis(100))).await;
        let fields = [("client_id", CLIENT), ("device_code", &device), ("grant_type", grant)];
        let reply = match token::ask("GitHub", post("/login/oauth/access_token", &fields)?, SIGN_IN).await {
            Err(failure) if failure.class != Class::Setup => continue,
            reply => reply?,
        };
        match reply["error"].as_str() {
            None => return Ok(token::field(&reply, "access_token")?),
            Some("authorization_pending") => {}
            Some("slow_down") => interval = reply["interval"].as_u64().unwrap_or(interval.saturating_add(5)),
            Some(_) => return Err(token::refusal("GitHub", &reply, SIGN_IN).into()),
        }
    }
    Err(Error::usage("The code expired before it was entered.").hint("Run `telex login copilot` again.").into())
}

fn get(services: &Services, url: &str, token: &str) -> Result<RequestBuilder> {
    let request = services.http.request(Method::GET, url)?.bearer_auth(token);
    Ok(EDITOR.into_iter().fold(request, |request, (name, value)| request.header(name, value)))
}

async fn pass(services: &Services, provider: &Provider, key: &ApiKey) -> Result<Pass, Failure> {
    let exchange = async {
        let path = "/copilot_internal/v2/token";
        let url = token::address(services, "TELEX_GITHUB_API_URL", "https://api.github.com", path);
        let reply = token::ask("GitHub", get(services, &url, &super::sendable(key)?.value)?, SIGN_IN).await?;
        let token = token::field(&reply, "token")?;
        let assigned = assigned_address(&reply, &token).filter(|_| provider.has_usual_address());
        let expires_at = reply["expires_at"].as_i64().unwrap_or_else(|| token::expiry_in(None));
        Ok((Pass { token, base_url: assigned.unwrap_or_else(|| provider.base_url.clone()) }, expires_at))
    };
    provider.live.session.copilot.get(exchange).await
}

/// Each kind of plan has a host of its own.
fn assigned_address(reply: &Value, token: &str) -> Option<String> {
    let from_token = token.split(';').find_map(|part| part.strip_prefix("proxy-ep=proxy."));
    token::field(&reply["endpoints"], "api").ok().or(from_token.map(|domain| format!("https://api.{domain}")))
}

pub(super) async fn endpoint(
    services: &Services,
    provider: &Provider,
    key: &ApiKey,
    model: &str,
) -> Result<Endpoint, Failure> {
    let pass = pass(services, provider, key).await?;
    let mut wire = provider.wire;
    if !model.is_empty() && !provider.has_chosen_wire() {
        // Without the list, the request itself may still work, or else fail with a better reason.
        let listed = provider.live.session.copilot_wires.get(wires(services, &pass)).await.unwrap_or_default();
        wire = listed.get(model).copied().or_else(|| catalogue::facts(services, provider, model).wire).unwrap_or(wire);
    }
    let version = if wire == Wire::Anthropic { "/v1" } else { "" };
    Ok(Endpoint { base_url: super::join(&pass.base_url, version), wire })
}

async fn wires(services: &Services, pass: &Pass) -> Result<(Wires, i64), Failure> {
    let request = get(services, &super::join(&pass.base_url, "/models"), &pass.token)?;
    let listing = token::ask("Copilot", request, SIGN_IN).await?;
    let preferred = [("/v1/messages", Wire::Anthropic), ("/responses", Wire::Responses)];
    let entry = |model: &Value| {
        let served = model["supported_endpoints"].as_array().map_or(&[][..], Vec::as_slice);
        let best = preferred.iter().find(|(path, _)| served.iter().any(|served| served == path));
        Some((model["id"].as_str()?.to_owned(), best.map_or(Wire::Chat, |(_, wire)| *wire)))
    };
    Ok((Arc::new(listing["data"].as_array().into_iter().flatten().filter_map(entry).collect()), i64::MAX))
}

pub(super) async fn headers(
    services: &Services,
    provider: &Provider,
    key: &ApiKey,
    chat: Option<&Request<'_>>,
) -> Result<Headers, Failure> {
    let mut headers = vec![bearer(&pass(services, provider, key).await?.token)];
    headers.extend(EDITOR.map(|(name, value)| (name, value.into())));
    let Some(chat) = chat else { return Ok(headers) };
    // Copilot counts the requests that a user starts, and not those that follow from them.
    let by_user = matches!(chat.messages.last().map(|last| &**last), Some(Message::User(_)));
    headers.push(("x-initiator", if by_user { "user" } else { "agent" }.into()));
    headers.push(("openai-intent", "conversation-edits".into()));
    let has_image = |message: &Arc<Message>| match &**message {
        Message::User(prompt) => !prompt.images.is_empty(),
        Message::Tool(result) => !result.images.is_empty(),
        _ => false,
    };
    headers.extend(chat.messages.iter().any(has_image).then(|| ("copilot-vision-request", "true".into())));
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_names_the_host() {
        let address = assigned_address(&Value::Null, "tid=1;proxy-ep=proxy.business.example.test;exp=2");
        assert_eq!(address.unwrap(), "https://api.business.example.test");
    }
}
