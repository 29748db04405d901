//! Writing a request. Bedrock serves many makers' models, and each refuses what only the others take.

use crate::protocol::Image;
use crate::provider::wire::history::{self, Block, Dialect, Turn};
use crate::provider::wire::{Outgoing, claude, path_segment, tuning, without_blanks};
use crate::provider::{Model, Request};
use serde_json::{Value, json};

const CLAUDES_WITHOUT_CACHE: [&str; 6] =
    ["claude-v2", "claude-instant", "claude-3-haiku", "claude-3-sonnet", "claude-3-opus", "claude-3-5-sonnet"];

pub fn encode(model: &Model, request: &Request<'_>) -> Outgoing {
    let (is_claude, is_nova) = (claude::is_claude(model), is_nova(model));
    let caches_turns = is_claude && !CLAUDES_WITHOUT_CACHE.iter().any(|old| model.id.contains(old));
    let has_rich_results = is_claude || is_nova;
    let cache_point = |wanted: bool| wanted.then(|| json!({"cachePoint": {"type": "default"}}));
    let turns = history::turns(model, request, &Dialect { state: super::STATE, nests_images: has_rich_results });
    let messages = turns.iter().enumerate().map(|(at, turn)| {
        let blocks = turn.blocks.iter().map(|each| block(each, has_rich_results));
        let content: Value = blocks.chain(cache_point(caches_turns && history::is_cache_point(at, &turns))).collect();
        json!({"role": if turn.is_user { "user" } else { "assistant" }, "content": content})
    });
    let tools = history::tools(request);
    let tools = tools.iter().map(|tool| {
        json!({"toolSpec": {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.parameters}}})
    });
    let instructions = Some(&request.head.instructions).filter(|text| !history::is_blank(text));
    // Nova refuses a cache point beside a tool's result, so it gets only this one.
    let system =
        |text| Value::from_iter([json!({"text": text})].into_iter().chain(cache_point(caches_turns || is_nova)));
    let (inference, extra) = if is_claude { claude_settings(model, &turns) } else { settings(model) };
    let body = json!({
        "inferenceConfig": without_blanks(inference),
        "additionalModelRequestFields": without_blanks(extra),
        "toolConfig": without_blanks(json!({"tools": Value::from_iter(tools)})),
        "system": instructions.map(system),
    });
    let path = format!("/model/{}/converse-stream", path_segment(&model.id));
    Outgoing::with_history(path, without_blanks(body), "messages", messages)
}

fn is_nova(model: &Model) -> bool {
    model.id.contains("amazon.nova")
}

/// The settings that every model takes, and those that go to this one unread.
fn claude_settings(model: &Model, turns: &[Turn<'_>]) -> (Value, Value) {
    let claude::Tuning { max_tokens, temperature, thinking, output_config } = claude::tuning(model, turns);
    (
        json!({"maxTokens": max_tokens, "temperature": temperature}),
        json!({"thinking": thinking, "output_config": output_config}),
    )
}

fn settings(model: &Model) -> (Value, Value) {
    let facts = model.facts();
    let extra = match tuning::thinking(model, &facts) {
        Some(tuning::Thinking { effort: Some(effort), budget: 1.. }) if is_nova(model) => {
            json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort}})
        }
        Some(thinking) if !is_nova(model) => json!({"reasoning_effort": thinking.effort}),
        _ => Value::Null,
    };
    (json!({"maxTokens": model.options.max_tokens, "temperature": tuning::temperature(model, &facts)}), extra)
}

fn image(image: &Image) -> Value {
    json!({"image": {"format": image.mime.trim_start_matches("image/"), "source": {"bytes": image.base64}}})
}

fn block(block: &Block<'_>, takes_status: bool) -> Value {
    match block {
        Block::Text(text) => json!({"text": text}),
        Block::Image(picture) => image(picture),
        Block::Kept(kept) => json!({"reasoningContent": kept}),
        Block::Call { id, name, arguments } => json!({"toolUse": {"toolUseId": id, "name": name, "input": arguments}}),
        Block::Result { id, text, failed, images, .. } => {
            let content: Value = [json!({"text": text})].into_iter().chain(images.iter().map(image)).collect();
            let status = (*failed && takes_status).then_some("error");
            json!({"toolResult": without_blanks(json!({"toolUseId": id, "content": content, "status": status}))})
        }
    }
}
