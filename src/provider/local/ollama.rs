//! Ollama drops the start of a chat that outgrows its window, and answers as if all were well. Only its own
//! API can set the window and forbid that, so a server that is known to be Ollama is spoken to through it.

use super::{Lines, ask, native};
use crate::provider::catalogue::Facts;
use crate::provider::catalogue::saved::Shelf;
use crate::provider::failure::{Class, Failure};
use crate::provider::{Assembly, Model, Provider, Request, Services};
use serde_json::{Value, json};
use std::time::Duration;

/// Assumed of a server that does not report its window.
const SMALLEST_WINDOW: u64 = 256;
const ROOM_FOR_REPLY: u64 = 4096;
const TOKENS_PER_IMAGE: u64 = 2048;
/// Few enough for code. Where it is still too many, Ollama refuses and the window is doubled.
const BYTES_PER_TOKEN: u64 = 3;
/// More than real text has, so a lower count of tokens means that text was dropped.
const MOST_BYTES_PER_TOKEN: u64 = 8;
/// Checking a large download takes minutes, in silence.
const PULL_WAIT: Duration = Duration::from_secs(600);

pub(super) fn is_known(model: &Model) -> bool {
    Shelf::Probed.note(&model.services, &model.provider).is_some()
}

pub(super) async fn answers(services: &Services, provider: &Provider) -> bool {
    ask(services, provider, "/api/version", None).await.is_ok_and(|reply| reply["version"].is_string())
}

/// Records that the server is Ollama, with the model's largest window and its abilities.
pub async fn learn(model: &Model) {
    learn_with(model, Shelf::Probed.note(&model.services, &model.provider).unwrap_or_default()).await;
}

async fn learn_with(model: &Model, usual_window: u64) {
    let shown = ask(&model.services, &model.provider, "/api/show", Some(&json!({"model": model.id}))).await;
    let known = shown.ok().map(|shown| {
        let (info, abilities) = (&shown["model_info"], shown["capabilities"].as_array());
        let can = |what: &str| abilities.map(|all| all.iter().any(|ability| ability == what));
        let family = info["general.architecture"].as_str().unwrap_or_default();
        let window = info[format!("{family}.context_length")].as_u64().filter(|tokens| *tokens > 0);
        (model.id.clone(), Facts { window, sees_images: can("vision"), reasons: can("thinking"), ..Facts::default() })
    });
    Shelf::Probed.put(&model.services, &model.provider, usual_window, known.as_slice());
}

/// The window with which the model is loaded now.
async fn loaded_window(model: &Model) -> Option<u64> {
    let running = ask(&model.services, &model.provider, "/api/ps", None).await.ok()?;
    let names = [model.id.clone(), format!("{}:latest", model.id)];
    let is_it = |loaded: &&Value| names.iter().any(|name| loaded["name"] == **name);
    running["models"].as_array()?.iter().find(is_it)?["context_length"].as_u64()
}

/// Judges a reply that came through `/v1`, where nothing tells whether the whole chat was read.
pub(super) async fn vet(model: &Model, request: &Request<'_>, out: &Assembly) -> Result<(), Failure> {
    let body = native::body(model, request);
    let (bytes, usage) = (native::text_bytes(&body), out.reply.usage.unwrap_or_default());
    if !answers(&model.services, &model.provider).await {
        // Behind a gateway, the count of tokens is the only evidence.
        if usage.input >= 256 && usage.input < bytes / MOST_BYTES_PER_TOKEN {
            let advice = "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH";
            return Err(Failure::new(
                Class::ContextTooLong,
                format!("only {} tokens were read. {advice}", usage.input),
            ));
        }
        return Ok(());
    }
    let window = loaded_window(model).await.unwrap_or_default();
    learn_with(model, window).await;
    if bytes + native::image_count(&body) * TOKENS_PER_IMAGE + usage.output < window.max(SMALLEST_WINDOW) {
        return Ok(());
    }
    // The next attempt goes through `chat`.
    let doubt = Failure::new(Class::Broken, "Ollama may have dropped part of the chat, so telex now sets its window");
    Err(Failure { retry_after: Some(Duration::ZERO), ..doubt })
}

/// Asks with a window that holds the chat. It grows by doubling, because each change reloads the model.
pub(super) async fn chat(model: &Model, request: &Request<'_>, out: &mut Assembly) -> Result<(), Failure> {
    let (services, provider) = (&model.services, &model.provider);
    let facts = || Shelf::Probed.facts(services, provider, &model.id);
    let trained = || facts().and_then(|facts| facts.window);
    let limit = || [model.options.window, trained()].into_iter().flatten().min();
    let mut body = native::body(model, request);
    let needed = native::text_bytes(&body) / BYTES_PER_TOKEN + native::image_count(&body) * TOKENS_PER_IMAGE;
    let usual = Shelf::Probed.note(services, provider).unwrap_or_default();
    let mut window = (needed + ROOM_FOR_REPLY).next_power_of_two().max(usual);
    loop {
        window = window.min(limit().unwrap_or(window));
        body["options"]["num_ctx"] = window.into();
        let result = native::send(model, &body, out).await;
        let is_too_long = match &result {
            Err(failure) if failure.class != Class::ContextTooLong => return result,
            Err(_) => true,
            // A version that ignores `truncate` fills the window instead.
            Ok(()) => out.reply.usage.is_some_and(|usage| usage.input >= window),
        };
        if facts().is_none() {
            learn(model).await;
        }
        match limit() {
            _ if !is_too_long => return result,
            Some(limit) if window < limit && !out.has_begun() => window = window.saturating_mul(2),
            limit => return Err(too_long(model, limit.unwrap_or(window).min(window), trained())),
        }
    }
}

fn too_long(model: &Model, window: u64, trained: Option<u64>) -> Failure {
    let detail = match trained {
        Some(most) if window >= most => format!("Ollama can give it no more than {most} tokens"),
        _ if model.options.window == Some(window) => format!("it is {window} tokens. Raise the contextTokens setting"),
        _ => format!("it is {window} tokens. Update Ollama, or start it with a larger OLLAMA_CONTEXT_LENGTH"),
    };
    Failure::new(Class::ContextTooLong, detail)
}

/// Downloads a model. `progress` gets the bytes that have arrived, and the bytes known to be needed.
pub async fn pull(
    services: &Services,
    provider: &Provider,
    id: &str,
    mut progress: impl FnMut(u64, u64),
) -> Result<(), Failure> {
    let request = super::request(services, provider, "/api/pull", Some(&json!({"model": id}))).await?;
    let mut lines = Lines::open(request, PULL_WAIT).await?;
    let mut layers = std::collections::HashMap::new();
    loop {
        let line = lines.next(PULL_WAIT).await?;
        if line["status"] == "success" {
            return Ok(());
        } else if let Some(total @ 1..) = line["total"].as_u64() {
            layers.insert(line["digest"].to_string(), (line["completed"].as_u64().unwrap_or(0).min(total), total));
            let add =
                |sum: (u64, u64), layer: &(u64, u64)| (sum.0.saturating_add(layer.0), sum.1.saturating_add(layer.1));
            let (done, total) = layers.values().fold((0, 0), add);
            progress(done, total);
        }
    }
}
