//! Writing a request, with cache marks on the tools, the instructions and the last two user turns.

use crate::protocol::Image;
use crate::provider::wire::history::{self, Block, Dialect};
use crate::provider::wire::{Outgoing, claude, path_segment, without_blanks};
use crate::provider::{Model, Request};
use serde_json::{Value, json};

const SEARCH_TOOL: &str = "web_search";

pub fn encode(model: &Model, request: &Request<'_>) -> Outgoing {
    let turns = history::turns(model, request, &Dialect { state: super::STATE, nests_images: true });
    let messages = turns.iter().enumerate().map(|(at, turn)| {
        let content = turn.blocks.iter().map(block).collect();
        let content = if history::is_cache_point(at, &turns) { marked(content) } else { content };
        json!({"role": if turn.is_user { "user" } else { "assistant" }, "content": content})
    });
    let instructions = Some(&request.head.instructions).filter(|text| !history::is_blank(text));
    let (tuning, tools) = (claude::tuning(model, &turns), tools(model, request));
    let only_stand_ins = !tools.is_empty() && request.head.tools.is_empty() && !model.options.searches_web;
    let on_vertex = model.provider.row.name == "vertex";
    let body = json!({
        "model": (!on_vertex).then_some(&model.id),
        "anthropic_version": on_vertex.then_some("vertex-2023-10-16"),
        "stream": true,
        "max_tokens": tuning.max_tokens,
        "temperature": tuning.temperature,
        "thinking": tuning.thinking,
        "output_config": tuning.output_config,
        "tools": tools,
        "tool_choice": only_stand_ins.then(|| json!({"type": "none"})),
        "system": marked(instructions.iter().map(|text| json!({"type": "text", "text": text})).collect()),
    });
    let path = match on_vertex {
        true => format!("/models/{}:streamRawPredict", path_segment(&model.id)),
        false => "/messages".into(),
    };
    let outgoing = Outgoing::with_history(path, without_blanks(body), "messages", messages);
    Outgoing { headers: vec![crate::provider::wire::anthropic_version()], ..outgoing }
}

fn tools(model: &Model, request: &Request<'_>) -> Vec<Value> {
    let (specs, searches) = (history::tools(request), model.options.searches_web);
    let own = specs.iter().filter(|tool| !(searches && tool.name == SEARCH_TOOL));
    let own =
        own.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let mut tools = marked(own.collect());
    tools.extend(searches.then(|| json!({"type": "web_search_20250305", "name": SEARCH_TOOL, "max_uses": 5})));
    tools
}

fn marked(mut blocks: Vec<Value>) -> Vec<Value> {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
    blocks
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.mime, "data": image.base64}})
}

fn block(block: &Block<'_>) -> Value {
    match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Image(picture) => image(picture),
        Block::Kept(kept) => (*kept).clone(),
        Block::Call { id, name, arguments } => json!({"type": "tool_use", "id": id, "name": name, "input": arguments}),
        Block::Result { id, text, failed, images, .. } => {
            let content: Value =
                [json!({"type": "text", "text": text})].into_iter().chain(images.iter().map(image)).collect();
            json!({"type": "tool_result", "tool_use_id": id, "is_error": failed, "content": content})
        }
    }
}
