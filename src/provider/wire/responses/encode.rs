//! Writing a request. The provider stores nothing, and `input` comes last, so that one request extends the last.

use super::{PATH, is_codex, replay};
use crate::protocol::{Head, Image, Message, Prompt};
use crate::provider::wire::{Outgoing, history, tuning, without_blanks};
use crate::provider::{Model, Request};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

const SMALLEST_CAP: u64 = 16;
const LONGEST_CACHE_KEY: usize = 64;

/// One item of `input`, as it is sent.
pub type Item = Box<RawValue>;

pub fn encode(model: &Model, request: &Request<'_>) -> Outgoing {
    let body = body(&settings(model, request), &input(model, request));
    Outgoing { path: PATH.into(), body: body.into_bytes(), ..Outgoing::default() }
}

pub fn body(settings: &Map<String, Value>, input: &[Item]) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        #[serde(flatten)]
        settings: &'a Map<String, Value>,
        input: &'a [Item],
    }
    serde_json::to_string(&Body { settings, input }).expect("a body has only string keys")
}

pub fn item(value: &Value) -> Item {
    serde_json::value::to_raw_value(value).expect("an item has only string keys")
}

/// Every field but `input`.
pub fn settings(model: &Model, request: &Request<'_>) -> Map<String, Value> {
    let (options, facts, codex) = (&model.options, model.facts(), is_codex(model));
    let may_reason = facts.reasons != Some(false);
    let effort = tuning::thinking(model, &facts).and_then(|thinking| thinking.effort.or(options.thinking.clone()));
    let instructions = match request.head.instructions.as_str() {
        // Codex refuses a request that has none.
        "" => codex.then_some("Answer the user."),
        instructions => Some(instructions),
    };
    let reasoning = effort.map(|effort| match effort.as_str() {
        "none" | "off" => json!({"effort": "none"}),
        _ => json!({"effort": effort, "summary": "auto"}),
    });
    let cache_key: String = request.chat.chars().take(LONGEST_CACHE_KEY).collect();
    let settings = without_blanks(json!({
        "model": model.id,
        "stream": true,
        "store": false,
        "include": may_reason.then_some(["reasoning.encrypted_content"]),
        "reasoning": reasoning,
        "temperature": tuning::temperature(model, &facts).filter(|_| !codex),
        "max_output_tokens": options.max_tokens.filter(|_| !codex).map(|cap| cap.max(SMALLEST_CAP)),
        "prompt_cache_key": Some(cache_key).filter(|key| !key.is_empty()),
        "instructions": instructions,
        "tools": tools(request.head, options.searches_web),
    }));
    let Value::Object(settings) = settings else { unreachable!("it is written as an object") };
    settings
}

fn tools(head: &Head, searches_web: bool) -> Vec<Value> {
    // Strict is the default here, and would make every optional argument required.
    let functions = head.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": false,
        })
    });
    functions.chain(searches_web.then(|| json!({"type": "web_search"}))).collect()
}

pub fn input(model: &Model, request: &Request<'_>) -> Vec<Item> {
    let (name, mut items) = (model.name(), Vec::with_capacity(request.messages.len()));
    // Most servers take only text as a call's output, so the images of a batch of results follow it.
    let (mut images, mut ids) = (Vec::new(), replay::call_ids());
    let mut messages = request.messages.iter().map(|message| &**message).peekable();
    while let Some(message) = messages.next() {
        match message {
            Message::User(prompt) => items.push(item(&user(prompt))),
            Message::Assistant(reply) => {
                items.extend(replay::items(reply, reply.model == name, &mut ids).iter().map(item))
            }
            Message::Tool(result) => {
                let (call_id, output) = (ids.of(&result.call_id), history::result_text(result));
                items.push(item(&json!({"type": "function_call_output", "call_id": call_id, "output": output})));
                images.extend(&result.images);
                if !images.is_empty() && !matches!(messages.peek(), Some(Message::Tool(_))) {
                    items.push(item(&user_message("The images that were read:", images.drain(..))));
                }
            }
        }
    }
    items
}

pub fn user(prompt: &Prompt) -> Value {
    user_message(&prompt.content(), prompt.images.iter())
}

fn user_message<'a>(text: &str, images: impl Iterator<Item = &'a Image>) -> Value {
    let pictures = images.map(|Image { mime, base64 }| {
        json!({"type": "input_image", "detail": "auto", "image_url": format!("data:{mime};base64,{base64}")})
    });
    let content: Value = [json!({"type": "input_text", "text": text})].into_iter().chain(pictures).collect();
    json!({"type": "message", "role": "user", "content": content})
}
