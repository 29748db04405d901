//! A ChatGPT account: telex's own sign-in, or the Codex CLI's, which is only ever read.

use super::browser::{self, Visit};
use super::{Headers, bearer, token};
use crate::config::credentials::{self, Login, Renewal};
use crate::error::{Error, Result};
use crate::protocol::Ui;
use crate::provider::failure::Failure;
use crate::provider::wire::Outgoing;
use crate::provider::{Provider, Request, Services};
use crate::store;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use std::path::PathBuf;

const CLIENT: &str = "app_EMoamEEZ73f0CkXaXp7hrann";
/// The only port that this client may be sent back to.
const PORT: u16 = 1455;
const SIGN_IN: &str = "Run `telex login codex`.";

fn address(services: &Services, path: &str) -> String {
    token::address(services, "TELEX_CHATGPT_AUTH_URL", "https://auth.openai.com", path)
}

pub async fn sign_in(services: &Services, provider: &Provider, ui: &Ui) -> Result<Login> {
    let (visit, state) = (Visit::prepare(ui, PORT, "/auth/callback").await?, browser::secret()?);
    let query = [
        ("response_type", "code"),
        ("client_id", CLIENT),
        ("redirect_uri", &visit.redirect),
        ("scope", "openid profile email offline_access"),
        ("id_token_add_organizations", "true"),
        ("codex_cli_simplified_flow", "true"),
        ("originator", "telex"),
        ("state", &state),
    ];
    let code = visit.code(services, ui, &address(services, "/oauth/authorize"), &query).await?;
    let fields = [
        ("grant_type", "authorization_code"),
        ("client_id", CLIENT),
        ("code", &code),
        ("code_verifier", &visit.verifier),
        ("redirect_uri", &visit.redirect),
    ];
    let request = token::post_form(services, &address(services, "/oauth/token"), &fields)?;
    let reply = token::ask("ChatGPT", request, SIGN_IN).await.map_err(|failure| failure.explain(provider, ""))?;
    login(&reply, &provider.base_url, None)
}

fn login(reply: &Value, base_url: &str, earlier: Option<String>) -> Result<Login> {
    let access = token::field(reply, "access_token")?;
    let refresh_token = token::field(reply, "refresh_token").or_else(|missing| earlier.ok_or(missing))?;
    let expires_at = claims(&access)["exp"].as_i64().unwrap_or_else(|| token::expiry_in(reply["expires_in"].as_i64()));
    Ok(Login { renewal: Some(Renewal { refresh_token, expires_at }), ..Login::new(&access, base_url) })
}

fn claims(jwt: &str) -> Value {
    let payload = jwt.split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok());
    serde_json::from_slice(&payload.unwrap_or_default()).unwrap_or_default()
}

pub(super) async fn headers(
    services: &Services,
    provider: &Provider,
    outgoing: &Outgoing,
    chat: Option<&Request<'_>>,
) -> Result<Headers, Failure> {
    let (access, account) = match &provider.key {
        Some(key) if key.source == credentials::SOURCE => (own_token(services, provider).await?, None),
        Some(key) => (key.value.clone(), None),
        None => borrowed_token(services)?,
    };
    let claimed = || Some(claims(&access)["https://api.openai.com/auth"]["chatgpt_account_id"].as_str()?.to_owned());
    let mut headers = vec![bearer(&access), ("originator", "telex".into())];
    headers.extend(account.or_else(claimed).map(|account| ("chatgpt-account-id", account)));
    headers.extend(chat.filter(|chat| !chat.chat.is_empty()).map(|chat| ("session-id", chat.chat.into())));
    if outgoing.path == "/responses" {
        let beta = if outgoing.body.is_empty() { "responses_websockets=2026-02-06" } else { "responses=experimental" };
        headers.push(("openai-beta", beta.into()));
    }
    Ok(headers)
}

/// The file is read every time, because another instance may have renewed the token.
async fn own_token(services: &Services, provider: &Provider) -> Result<String, Failure> {
    let stored = || {
        let login = credentials::load(&services.dirs)?.remove(&provider.name);
        let login = login.filter(|login| login.is_for(&provider.base_url));
        login.ok_or_else(|| Error::usage("You are no longer signed in to ChatGPT.").hint(SIGN_IN))
    };
    let due = |login: &Login| login.renewal.clone().filter(|renewal| !token::is_fresh(renewal.expires_at));
    let current = stored()?;
    if due(&current).is_none() {
        return Ok(current.api_key);
    }
    // A refresh token works once, so one instance redeems it and the others find the result.
    let lock = credentials::lock_for_renewal(&services.dirs).await?;
    let current = stored()?;
    let Some(Renewal { refresh_token, .. }) = due(&current) else {
        return Ok(current.api_key);
    };
    let fields = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token), ("client_id", CLIENT)];
    let request = token::post_form(services, &address(services, "/oauth/token"), &fields)?;
    let (dirs, name) = (services.dirs.clone(), provider.name.clone());
    // As a task of its own it outlives an interrupt, which would otherwise lose the new refresh token.
    let renewal = tokio::spawn(async move {
        let _lock = lock;
        let renewed = login(&token::ask("ChatGPT", request, SIGN_IN).await?, &current.base_url, Some(refresh_token))?;
        credentials::change(&dirs, |logins| {
            if let Some(login) = logins.get_mut(&name).filter(|login| login.api_key == current.api_key) {
                *login = renewed.clone();
            }
        })?;
        Ok::<_, Failure>(renewed.api_key)
    });
    renewal.await.map_err(|_| Error::interrupted())?
}

pub fn codex_file(services: &Services) -> PathBuf {
    services.env.get("CODEX_HOME").map_or_else(|| services.dirs.home.join(".codex"), PathBuf::from).join("auth.json")
}

/// The Codex CLI's access token and account. Redeeming its refresh token would sign that program out.
fn borrowed_token(services: &Services) -> Result<(String, Option<String>)> {
    let path = codex_file(services);
    let file: Value = serde_json::from_str(&store::read_text(&path)?.unwrap_or_default()).unwrap_or_default();
    let Ok(access) = token::field(&file["tokens"], "access_token") else {
        return Err(Error::usage(format!("There is no ChatGPT sign-in, in telex or in {}.", path.display()))
            .hint("Run `telex login codex` at a terminal."));
    };
    if claims(&access)["exp"].as_i64().is_some_and(|expires_at| expires_at <= token::expiry_in(Some(0))) {
        return Err(Error::usage(format!("The sign-in in {} has expired.", path.display()))
            .hint("Run `codex` to renew it, or `telex login codex` for a sign-in that telex renews itself."));
    }
    Ok((access, token::field(&file["tokens"], "account_id").ok()))
}
