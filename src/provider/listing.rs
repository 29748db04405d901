//! Asking an endpoint what it serves, and whether it takes a key.

use super::catalogue::saved::Shelf;
use super::catalogue::{self, Facts, Price};
use super::failure::{Class, Failure};
use super::wire::Outgoing;
use super::{Assembly, Model, Provider, Providers, Request, Services, Wire, auth, local, stream};
use crate::http;
use crate::protocol::{Head, Message, Prompt, Ui};
use reqwest::RequestBuilder;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const MAX_LISTING_BYTES: usize = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(15);
const HOSTED_LIFE_SECONDS: u64 = 24 * 60 * 60;
/// A server of the user's own is restarted with other models and windows.
const OWN_LIFE_SECONDS: u64 = 5 * 60;
/// The Codex backend lists only the models that a client of this version can use.
const CODEX_PATH: &str = "/models?client_version=1.0.0";
/// Parts of the ids of models that cannot hold a chat, for listings that do not say.
const NOT_FOR_CHAT: [&str; 8] = ["embed", "whisper", "tts-", "-tts", "dall-e", "moderation", "rerank", "transcribe"];

impl Providers {
    /// The ids under `/models`. What else it says of them goes to the catalogue.
    pub async fn list_models(&self, provider: &Provider) -> Result<Vec<String>, Failure> {
        if !has_listing(provider) {
            return Ok(catalogue::ids(&self.services, provider));
        }
        Ok(keep(&self.services, provider, &fetch(&self.services, provider).await?).await)
    }

    /// The ready providers that have not been asked lately.
    pub fn with_stale_listings(&self) -> Vec<Provider> {
        self.ready().filter(|provider| is_stale(&self.services, provider)).cloned().collect()
    }
}

/// Bedrock and Vertex list their models through other services, with other permissions.
fn has_listing(provider: &Provider) -> bool {
    provider.wire != Wire::Bedrock && provider.row.name != "vertex"
}

fn now() -> u64 {
    jiff::Timestamp::now().as_second().unsigned_abs()
}

pub(super) fn is_stale(services: &Services, provider: &Provider) -> bool {
    let is_own = provider.row.default_model.is_empty();
    let life = if is_own { OWN_LIFE_SECONDS } else { HOSTED_LIFE_SECONDS };
    has_listing(provider) && Shelf::Listed.note(services, provider).is_none_or(|asked| now().abs_diff(asked) > life)
}

pub(super) async fn fetch(services: &Services, provider: &Provider) -> Result<Value, Failure> {
    let endpoint = auth::endpoint(services, provider, "").await?;
    let (path, headers) = match endpoint.wire {
        Wire::Anthropic => ("/models?limit=1000", vec![super::wire::anthropic_version()]),
        Wire::Gemini => ("/models?pageSize=1000", Vec::new()),
        _ if provider.row.name == "codex" => (CODEX_PATH, Vec::new()),
        _ => ("/models", Vec::new()),
    };
    let outgoing = Outgoing { path: path.into(), headers, ..Outgoing::default() };
    json(auth::request(services, provider, &endpoint, outgoing, None).await?).await
}

pub(super) async fn json(request: RequestBuilder) -> Result<Value, Failure> {
    let body = http::read_body(stream::send(request.timeout(TIMEOUT)).await?, MAX_LISTING_BYTES).await?;
    serde_json::from_slice(&body).map_err(|_| Failure::new(Class::NotAnApi, ""))
}

/// Saves a listing, and returns its ids.
pub(super) async fn keep(services: &Services, provider: &Provider, listing: &Value) -> Vec<String> {
    // Only LM Studio's own listing has the windows.
    let fuller = match provider.row.name {
        "lmstudio" => local::ask(services, provider, "/api/v0/models", None).await.ok(),
        _ => None,
    };
    let models = fuller.as_ref().map(read).filter(|models| !models.is_empty()).unwrap_or_else(|| read(listing));
    Shelf::Listed.put(services, provider, now(), &models);
    models.into_iter().map(|(id, _)| id).collect()
}

fn read(listing: &Value) -> Vec<(String, Facts)> {
    let models = [&listing["data"], &listing["models"], listing].into_iter().find_map(Value::as_array);
    models.into_iter().flatten().filter_map(read_model).collect()
}

fn read_model(model: &Value) -> Option<(String, Facts)> {
    let id = ["id", "slug"].iter().find_map(|field| model[field].as_str());
    let id = id.or_else(|| Some(model["name"].as_str()?.trim_start_matches("models/")))?;
    let lists = |pointer: &str, word: &str| Some(model.pointer(pointer)?.as_array()?.iter().any(|item| item == word));
    let is_of_no_use = NOT_FOR_CHAT.iter().any(|part| id.contains(part))
        || model["visibility"] == "hide"
        || lists("/supportedGenerationMethods", "generateContent") == Some(false)
        || lists("/supported_parameters", "tools") == Some(false);
    let tokens = |pointers: &[&str]| pointers.iter().find_map(|at| model.pointer(at)?.as_u64().filter(|n| *n > 0));
    let levels = model["supported_reasoning_levels"].as_array().into_iter().flatten();
    let wires = [("/v1/messages", Wire::Anthropic), ("/responses", Wire::Responses), ("/chat/completions", Wire::Chat)];
    let facts = Facts {
        window: tokens(&[
            "/meta/n_ctx",
            "/max_model_len",
            "/loaded_context_length",
            "/capabilities/limits/max_prompt_tokens",
            "/max_input_tokens",
            "/inputTokenLimit",
            "/context_window",
            "/context_length",
        ]),
        max_output: tokens(&[
            "/top_provider/max_completion_tokens",
            "/capabilities/limits/max_output_tokens",
            "/max_completion_tokens",
            "/outputTokenLimit",
        ]),
        price: read_price(&model["pricing"]),
        sees_images: lists("/architecture/input_modalities", "image")
            .or(model["capabilities"]["supports"]["vision"].as_bool()),
        reasons: lists("/supported_parameters", "reasoning").or(model["thinking"].as_bool()),
        efforts: levels.filter_map(|level| Some(level["effort"].as_str()?.to_owned())).collect(),
        takes_temperature: lists("/supported_parameters", "temperature"),
        wire: wires.iter().find(|(path, _)| lists("/supported_endpoints", path) == Some(true)).map(|(_, wire)| *wire),
        deprecated: false,
    };
    (!is_of_no_use).then(|| (id.into(), facts))
}

/// OpenRouter gives dollars for one token, as text, and -1 for a price that varies.
fn read_price(pricing: &Value) -> Option<Price> {
    let rate = |name: &str| {
        let each: f64 = pricing[name].as_str()?.parse().ok()?;
        (0.0..1.0).contains(&each).then(|| (each * 1e12).round() / 1e6)
    };
    let (cache_read, cache_write) = (rate("input_cache_read"), rate("input_cache_write"));
    Some(Price { input: rate("prompt")?, output: rate("completion")?, cache_read, cache_write, tiers: Vec::new() })
}

impl Model {
    /// Proves address, key and model together, with the smallest request that can.
    pub async fn check(&self) -> Result<(), Failure> {
        let mut probe = self.clone();
        probe.options.max_tokens = Some(16);
        let messages = [Arc::new(Message::User(Prompt::new("Say OK.")))];
        let head = Head::default();
        let request = Request::aside(&head, &messages);
        probe.attempt(&request, &mut Assembly::new(self.name(), Ui::silent())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn each_shape_gives_an_id_and_a_window() {
        for listing in [
            json!({"models": [{"name": "other"}], "data": [{"id": "m", "meta": {"n_ctx": 9, "n_ctx_train": 99}}]}),
            json!({"data": [{"id": "m", "max_model_len": 9}, {"id": "text-embedding-3"}]}),
            json!({"data": [{"id": "m", "max_input_tokens": 9}]}),
            json!({"data": [{"id": "m", "capabilities": {"limits": {"max_prompt_tokens": 9}}}]}),
            json!({"models": [{"name": "models/m", "inputTokenLimit": 9}, {"name": "x", "supportedGenerationMethods": []}]}),
            json!({"models": [{"slug": "m", "context_window": 9}, {"slug": "x", "visibility": "hide"}]}),
            json!([{"id": "m", "context_length": 9, "pricing": {"prompt": "-1", "completion": "-1"}}]),
        ] {
            assert_eq!(read(&listing), [("m".into(), Facts { window: Some(9), ..Facts::default() })], "{listing}");
        }
    }
}
