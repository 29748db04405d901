//! Vertex AI's addresses, and Google's default credentials, short of the metadata service.

use super::{Endpoint, Headers, address_part, bearer, token};
use crate::error::{Error, Result};
use crate::provider::failure::Failure;
use crate::provider::{Provider, Services, Wire};
use crate::store;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use std::path::PathBuf;

const ADVICE: &str =
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_VERTEX_API_KEY.";

/// The credentials file, or null if there is none.
fn file(services: &Services) -> Result<Value> {
    let named = services.env.get("GOOGLE_APPLICATION_CREDENTIALS");
    let gcloud =
        services.env.get("CLOUDSDK_CONFIG").map_or_else(|| services.dirs.home.join(".config/gcloud"), PathBuf::from);
    let path = named.map_or_else(|| gcloud.join("application_default_credentials.json"), PathBuf::from);
    let unusable = |why: &str| Error::usage(format!("{} {why}.", path.display())).hint(ADVICE);
    match store::read_text(&path)? {
        Some(text) => serde_json::from_str(&text).map_err(|_| unusable("is not a Google credentials file")),
        None if named.is_some() => Err(unusable("does not exist")),
        None => Ok(Value::Null),
    }
}

fn project(services: &Services) -> Result<String> {
    let variables = ["GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"];
    let project = match variables.iter().find_map(|name| services.env.get(name)) {
        Some(project) => project.into(),
        None => {
            let file = file(services)?;
            token::field(&file, "project_id").or_else(|_| token::field(&file, "quota_project_id")).map_err(|_| {
                Error::usage("Vertex AI needs a project.").hint("Set GOOGLE_CLOUD_PROJECT, or GOOGLE_VERTEX_API_KEY.")
            })?
        }
    };
    address_part("a Google Cloud project", &project)
}

pub(super) fn endpoint(services: &Services, provider: &Provider, model: &str) -> Result<Endpoint, Failure> {
    if provider.has_chosen_wire() && provider.wire != Wire::Anthropic {
        return Ok(Endpoint { base_url: provider.base_url.clone(), wire: provider.wire });
    }
    let wire = if model.starts_with("claude") { Wire::Anthropic } else { provider.wire };
    let base = provider.base_url.split("/publishers/").next().unwrap_or_default().trim_end_matches('/');
    // An express key stands for its project.
    let is_complete = !provider.uses_default_credentials() || base.contains("/projects/");
    let mut root = base.to_owned();
    if !is_complete {
        let location = ["GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION"].map(|name| services.env.get(name));
        let location = address_part("a Google Cloud location", location[0].or(location[1]).unwrap_or("global"))?;
        if provider.has_usual_address() && location != "global" {
            root = format!("https://{location}-aiplatform.googleapis.com/v1");
        }
        root = format!("{root}/projects/{}/locations/{location}", project(services)?);
    }
    let publisher = if wire == Wire::Anthropic { "anthropic" } else { "google" };
    Ok(Endpoint { base_url: format!("{root}/publishers/{publisher}"), wire })
}

pub(super) async fn headers(services: &Services, provider: &Provider) -> Result<Headers, Failure> {
    let file = file(services)?;
    let mut headers = vec![bearer(&provider.live.session.google.get(access_token(services, &file)).await?)];
    headers.extend(token::field(&file, "quota_project_id").ok().map(|project| ("x-goog-user-project", project)));
    Ok(headers)
}

async fn access_token(services: &Services, file: &Value) -> Result<(String, i64), Failure> {
    let usual = file["token_uri"].as_str().unwrap_or("https://oauth2.googleapis.com/token");
    let url = token::address(services, "TELEX_GOOGLE_TOKEN_URL", usual, "");
    let request = match file["type"].as_str() {
        Some("authorized_user") => {
            let [id, secret, refresh] = ["client_id", "client_secret", "refresh_token"]
                .map(|name| (name, file[name].as_str().unwrap_or_default()));
            token::post_form(services, &url, &[("grant_type", "refresh_token"), id, secret, refresh])?
        }
        Some("service_account") => {
            let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
            token::post_form(services, &url, &[("grant_type", grant), ("assertion", &assertion(file, usual)?)])?
        }
        other => {
            return Ok((from_gcloud(services, other.is_some()).await?, token::expiry_in(Some(300))));
        }
    };
    let reply = token::ask("Google", request, ADVICE).await?;
    Ok((token::field(&reply, "access_token")?, token::expiry_in(reply["expires_in"].as_i64())))
}

/// gcloud knows the other kinds of file, and without one has the user's own sign-in.
async fn from_gcloud(services: &Services, has_file: bool) -> Result<String> {
    let mut command = token::program(services, "gcloud", &["auth"]);
    command.args(has_file.then_some("application-default")).arg("print-access-token");
    let printed = token::output("gcloud", command, ADVICE).await?;
    printed.ok_or_else(|| Error::usage("There are no Google credentials that telex can use.").hint(ADVICE))
}

/// A JWT by which a service account asks for a token.
fn assertion(file: &Value, audience: &str) -> Result<String> {
    let damaged = || Error::usage("The service account's private key is damaged.").hint("Download a new key file.");
    let der = PrivatePkcs8KeyDer::from_pem_slice(token::field(file, "private_key")?.as_bytes());
    let key = der.ok().and_then(|der| RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()).ok_or_else(damaged)?;
    let claims = json!({
        "iss": token::field(file, "client_email")?,
        "scope": "https://www.googleapis.com/auth/cloud-platform",
        "aud": audience,
        "iat": token::expiry_in(Some(0)),
        "exp": token::expiry_in(Some(3000)),
    });
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
    let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let (mut signature, random) = (vec![0; key.public().modulus_len()], ring::rand::SystemRandom::new());
    key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).map_err(|_| damaged())?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
