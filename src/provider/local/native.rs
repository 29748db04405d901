//! Ollama's `/api/chat`, as a translation to and from Chat Completions.

use super::Lines;
use crate::provider::failure::Failure;
use crate::provider::{Assembly, Model, Request, Wire};
use serde_json::{Value, json};
use std::collections::HashMap;

/// The request, without its window.
pub fn body(model: &Model, request: &Request<'_>) -> Value {
    let chat: Value = serde_json::from_slice(&Wire::Chat.encode(model, request).body).unwrap_or_default();
    let mut names = HashMap::new();
    let messages: Vec<_> = list(&chat["messages"]).map(|turn| message(turn, &mut names)).collect();
    let think = model.options.thinking.as_deref().map(|level| match level {
        "off" => json!(false),
        // Only this family takes a level.
        _ if !model.id.contains("gpt-oss") => json!(true),
        "minimal" | "low" => json!("low"),
        "medium" => json!("medium"),
        _ => json!("high"),
    });
    let think = think.filter(|_| model.facts().reasons != Some(false));
    let options = [("temperature", json!(model.options.temperature)), ("num_predict", json!(model.options.max_tokens))];
    json!({
        "model": model.id, "messages": messages, "tools": chat["tools"], "think": think,
        "stream": true, "truncate": false, "shift": false,
        "options": options.into_iter().filter(|(_, value)| !value.is_null()).collect::<Value>(),
    })
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `names` has the tool of each call so far, by which Ollama pairs a result.
fn message<'a>(turn: &'a Value, names: &mut HashMap<&'a str, &'a Value>) -> Value {
    let content = &turn["content"];
    let text: String = content.as_str().into_iter().chain(list(content).filter_map(|p| p["text"].as_str())).collect();
    let images = list(content).filter_map(|part| Some(part["image_url"]["url"].as_str()?.split_once(',')?.1));
    let call = |call: &'a Value| {
        let (name, arguments) = (&call["function"]["name"], call["function"]["arguments"].as_str());
        names.extend(call["id"].as_str().map(|id| (id, name)));
        let arguments: Option<Value> = arguments.and_then(|text| serde_json::from_str(text).ok());
        json!({"id": call["id"], "function": {"name": name, "arguments": arguments}})
    };
    let calls: Vec<_> = list(&turn["tool_calls"]).map(call).collect();
    let mut message = json!({"role": turn["role"], "content": text});
    let optional = [
        ("images", images.collect()),
        ("tool_calls", calls.into()),
        ("thinking", turn["reasoning_content"].clone()),
        ("tool_call_id", turn["tool_call_id"].clone()),
        ("tool_name", json!(turn["tool_call_id"].as_str().and_then(|id| names.get(id)))),
    ];
    for (field, value) in optional.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([])) {
        message[field] = value;
    }
    message
}

/// The bytes of a request's text, which no count of its tokens exceeds.
pub fn text_bytes(body: &Value) -> u64 {
    /// For the marks that a template puts around a message.
    const FRAME: usize = 16;
    let size = |message: &Value| {
        let texts = ["content", "thinking"].map(|field| message[field].as_str().map_or(0, str::len));
        FRAME + texts.iter().sum::<usize>() + message["tool_calls"].to_string().len()
    };
    (list(&body["messages"]).map(size).sum::<usize>() + body["tools"].to_string().len()) as u64
}

pub fn image_count(body: &Value) -> u64 {
    list(&body["messages"]).flat_map(|message| list(&message["images"])).count() as u64
}

pub async fn send(model: &Model, body: &Value, out: &mut Assembly) -> Result<(), Failure> {
    let request = super::request(&model.services, &model.provider, "/api/chat", Some(body)).await?;
    let mut lines = Lines::open(request, model.options.first_token).await?;
    let (mut decoder, mut calls_seen) = (Wire::Chat.decoder(), 0..);
    loop {
        let line = lines.next(if out.has_begun() { model.options.idle } else { model.options.first_token }).await?;
        let (message, is_last) = (&line["message"], line["done"] == true);
        let calls = list(&message["tool_calls"]).zip(&mut calls_seen);
        let calls = calls.map(|(call, index)| json!({"index": index, "id": call["id"], "function": call["function"]}));
        let delta = json!({
            "content": message["content"], "reasoning_content": message["thinking"],
            "tool_calls": calls.collect::<Value>(),
        });
        let reason = is_last.then(|| line["done_reason"].as_str().unwrap_or("stop"));
        let usage = is_last
            .then(|| json!({"prompt_tokens": line["prompt_eval_count"], "completion_tokens": line["eval_count"]}));
        decoder
            .event(&json!({"choices": [{"delta": delta, "finish_reason": reason}], "usage": usage}).to_string(), out)?;
        if is_last {
            return Ok(());
        }
    }
}
