//! From models.dev's `api.json` to the table.

use super::{BUILT_IN, Facts, Price, Tier, line, saved, table};
use crate::error::{Cannot, Error, Result};
use crate::provider::{Services, Wire};
use crate::{http, store};
use serde_json::Value;
use std::path::Path;
use std::time::Duration;

const MAX_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// telex's name for a provider, and models.dev's.
const SOURCES: &[(&str, &str)] = &[
    ("anthropic", "anthropic"),
    ("azure", "azure"),
    ("bedrock", "amazon-bedrock"),
    ("cerebras", "cerebras"),
    ("codex", "openai"),
    ("copilot", "github-copilot"),
    ("deepseek", "deepseek"),
    ("fireworks", "fireworks-ai"),
    ("gemini", "google"),
    ("groq", "groq"),
    ("mistral", "mistral"),
    ("moonshot", "moonshotai"),
    ("nvidia", "nvidia"),
    ("openai", "openai"),
    ("opencode", "opencode"),
    ("openrouter", "openrouter"),
    ("qwen", "alibaba"),
    ("together", "togetherai"),
    ("vertex", "google-vertex"),
    ("xai", "xai"),
    ("xiaomi", "xiaomi"),
    ("xiaomi-plan", "xiaomi-token-plan-sgp"),
    ("zai", "zai"),
];

pub struct Refreshed {
    pub models: usize,
    /// The day of the latest change to any of them.
    pub date: String,
    /// The built-in table is newer, and stays in use.
    pub is_outdated: bool,
}

/// Saves the catalogue that is in `file`, or else at `url`.
pub async fn refresh(services: &Services, file: Option<&Path>, url: &str) -> Result<Refreshed> {
    let (bytes, source) = match file {
        Some(file) => (store::read(file, MAX_BYTES as u64).cannot("read", file)?, file.display().to_string()),
        None => (download(services, url).await?, http::public_url(url)),
    };
    let (mut lines, date) = convert(&serde_json::from_slice(&bytes).unwrap_or_default());
    let models = lines.len();
    if models == 0 {
        return Err(Error::failure(format!("{source} is not a catalogue of models."))
            .hint("It must have the form of models.dev's api.json, and be under 64 MB. The old catalogue stays."));
    }
    lines.push(table::note(table::DATE, &date));
    saved::change(services, &lines, |group, _| !group.starts_with(['@', '+']))?;
    Ok(Refreshed { models, is_outdated: Some(date.as_str()) < BUILT_IN.date(), date })
}

async fn download(services: &Services, url: &str) -> Result<Vec<u8>> {
    let request = services.http.request(reqwest::Method::GET, url)?.timeout(TIMEOUT);
    let body = async { http::read_body(request.send().await?.error_for_status()?, MAX_BYTES).await };
    body.await.map_err(|error| {
        Error::failure(format!(
            "Cannot download {}: {}.",
            http::public_url(url),
            http::root_cause(&error.without_url())
        ))
        .hint("Check your network and the catalogueUrl setting, or use /model refresh FILE.")
    })
}

fn convert(catalogue: &Value) -> (Vec<String>, String) {
    let (mut lines, mut date) = (Vec::new(), jiff::civil::Date::ZERO);
    for (name, source) in SOURCES {
        let models = catalogue[source]["models"].as_object().into_iter().flatten();
        for (id, model) in models.filter(|(_, model)| model["tool_call"] == true) {
            let mut facts = read(model, name);
            if *name == "codex" {
                // A ChatGPT plan covers the reasoning GPT models, with no charge by the token.
                if !id.starts_with("gpt-") || facts.reasons != Some(true) || model["type"] == "realtime" {
                    continue;
                }
                facts.price = Some(Price::default());
            }
            lines.extend(line::write(name, id, &facts));
            date = date.max(model["last_updated"].as_str().and_then(|day| day.parse().ok()).unwrap_or(date));
        }
    }
    (lines, date.to_string())
}

fn read(model: &Value, provider: &str) -> Facts {
    let limit = |name: &str| model["limit"][name].as_u64().filter(|tokens| *tokens > 0);
    let options = model["reasoning_options"].as_array().into_iter().flatten();
    let efforts = options.filter(|option| option["type"] == "effort").filter_map(|option| option["values"].as_array());
    let mixes_wires = matches!(provider, "azure" | "copilot" | "opencode" | "vertex");
    Facts {
        // Where input has a limit of its own, that is the one which a chat meets.
        window: [limit("context"), limit("input")].into_iter().flatten().min(),
        max_output: limit("output"),
        price: price(&model["cost"]),
        sees_images: model["modalities"]["input"].as_array().map(|kinds| kinds.iter().any(|kind| kind == "image")),
        reasons: model["reasoning"].as_bool(),
        efforts: efforts.flatten().filter_map(Value::as_str).map(str::to_owned).collect(),
        takes_temperature: model["temperature"].as_bool(),
        wire: wire(&model["provider"]).filter(|_| mixes_wires),
        deprecated: model["status"] == "deprecated",
    }
}

fn price(cost: &Value) -> Option<Price> {
    let rate = |name: &str| cost[name].as_f64().filter(|rate| *rate >= 0.0);
    let tier = |above: Option<u64>, cost: &Value| Some(Tier { above: above?, price: price(cost)? });
    let (input, output) = (rate("input")?, rate("output")?);
    let tiers = match cost["tiers"].as_array() {
        Some(tiers) => tiers.iter().filter_map(|cost| tier(cost["tier"]["size"].as_u64(), cost)).collect(),
        None => Vec::from_iter(tier(Some(200_000), &cost["context_over_200k"])),
    };
    Some(Price { input, output, cache_read: rate("cache_read"), cache_write: rate("cache_write"), tiers })
}

/// models.dev names a protocol by the package that speaks it.
fn wire(provider: &Value) -> Option<Wire> {
    if provider["shape"] == "completions" {
        return Some(Wire::Chat);
    }
    match provider["npm"].as_str()?.rsplit('/').next()? {
        "anthropic" => Some(Wire::Anthropic),
        "openai" => Some(Wire::Responses),
        "google" => Some(Wire::Gemini),
        "openai-compatible" => Some(Wire::Chat),
        _ => None,
    }
}
