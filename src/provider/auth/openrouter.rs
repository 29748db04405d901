//! OpenRouter's sign-in, which ends in an ordinary key.

use super::browser::{self, Visit};
use super::token;
use crate::config::credentials::Login;
use crate::error::Result;
use crate::protocol::Ui;
use crate::provider::{Provider, Services};
use reqwest::Method;
use serde_json::json;

pub async fn sign_in(services: &Services, provider: &Provider, ui: &Ui) -> Result<Login> {
    // OpenRouter returns no state, so the path is what ties the redirect to this attempt.
    let visit = Visit::prepare(ui, 0, &format!("/{}", browser::secret()?)).await?;
    let page = token::address(services, "TELEX_OPENROUTER_AUTH_URL", "https://openrouter.ai", "/auth");
    let code = visit.code(services, ui, &page, &[("callback_url", &visit.redirect)]).await?;
    let body = json!({"code": code, "code_verifier": visit.verifier, "code_challenge_method": "S256"});
    let request = services.http.request(Method::POST, &super::join(&provider.base_url, "/auth/keys"))?;
    let request = request.header("content-type", "application/json").body(body.to_string());
    let reply = token::ask("OpenRouter", request, "Run /login openrouter again.").await;
    let reply = reply.map_err(|failure| failure.explain(provider, ""))?;
    Ok(Login::new(&token::field(&reply, "key")?, &provider.base_url))
}
