//! Reading one event of a reply, in all the dialects that hosts speak.

use crate::protocol::Usage;
use crate::provider::assembly::{Assembly, PartialCall, Stage};
use crate::provider::failure::Failure;
use crate::provider::wire::reading;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    x_groq: Option<Value>,
    system_fingerprint: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Box<Delta>>,
    /// In a reply that was not streamed.
    message: Option<Box<Delta>>,
    finish_reason: Option<String>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_text: Option<String>,
    reasoning_opaque: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

pub fn decode(data: &str, out: &mut Assembly) -> Result<(), Failure> {
    if data.trim() == "[DONE]" {
        out.stage = Stage::Closed;
        return Ok(());
    }
    let chunk: Chunk = reading::parse(data)?;
    out.reply.state.extend(chunk.system_fingerprint.filter(|mark| mark == "fp_ollama").map(|m| ("ollama".into(), m)));
    let mut usage = chunk.usage.or_else(|| Some(chunk.x_groq?.get_mut("usage")?.take()));
    let mut failed = chunk.error.is_some();
    if let Some(choice) = chunk.choices.into_iter().flatten().next() {
        usage = usage.or(choice.usage);
        if let Some(delta) = choice.delta.or(choice.message) {
            apply(*delta, out);
        }
        match choice.finish_reason.as_deref() {
            None | Some("") => {}
            Some("error") => failed = true,
            Some(reason @ "content_filter") => return Err(reading::filtered(reason)),
            Some(reason) => {
                out.reply.cut_off |= matches!(reason, "length" | "model_length");
                out.stage = Stage::Finished;
            }
        }
    }
    if let Some(usage) = usage.filter(Value::is_object) {
        out.reply.usage = Some(read_usage(&usage));
    }
    if failed { Err(Failure::classify(None, data)) } else { Ok(()) }
}

fn apply(delta: Delta, out: &mut Assembly) {
    let details = delta.reasoning_details.unwrap_or_default();
    if delta.reasoning_content.as_ref().is_some_and(|text| !text.is_empty()) && out.reply.reasoning.is_empty() {
        out.reply.state.insert("reasoning_content".into(), true.into());
    }
    if let Some(opaque) = delta.reasoning_opaque.filter(|opaque| !opaque.is_empty()) {
        out.reply.state.insert("reasoning_opaque".into(), opaque.into());
    }
    // Some hosts send the same reasoning in two fields.
    let reasoning = [delta.reasoning_content, delta.reasoning, delta.reasoning_text]
        .into_iter()
        .flatten()
        .find(|text| !text.is_empty());
    out.reasoning(reasoning.unwrap_or_else(|| details.iter().filter_map(|detail| detail["text"].as_str()).collect()));
    details.into_iter().for_each(|detail| merge_detail(detail, out));
    match delta.content {
        Some(Value::String(text)) => out.text(text),
        Some(Value::Array(parts)) => {
            for part in parts {
                let thoughts = part["thinking"].as_array().into_iter().flatten();
                out.reasoning(thoughts.filter_map(|thought| thought["text"].as_str()).collect());
                out.text(part["text"].as_str().unwrap_or_default().into());
            }
        }
        _ => {}
    }
    out.text(delta.refusal.unwrap_or_default());
    delta.tool_calls.into_iter().flatten().for_each(|call| merge_call(&call, out));
}

/// Signatures live in these, so the pieces of each are joined for replay.
fn merge_detail(detail: Value, out: &mut Assembly) {
    let Value::Object(detail) = detail else { return };
    let list = out.reply.state.entry("reasoning_details").or_insert(Value::Array(Vec::new()));
    let Some(list) = list.as_array_mut() else { return };
    let continues = |last: &&mut Value| {
        ["index", "type"].iter().all(|field| last.get(field) == detail.get(*field)) && last.get("data").is_none()
    };
    let Some(last) = list.last_mut().filter(continues) else { return list.push(detail.into()) };
    for (field, value) in detail {
        match (&mut last[&field], value) {
            (Value::String(text), Value::String(more)) if field == "text" || field == "summary" => *text += &more,
            (slot, value) if !value.is_null() && value != "" => *slot = value,
            _ => {}
        }
    }
}

fn merge_call(delta: &Value, out: &mut Assembly) {
    let (index, id) = (delta["index"].as_u64(), delta["id"].as_str().unwrap_or_default());
    let name = delta["function"]["name"].as_str().unwrap_or_default();
    // `index` may be missing or stuck at 0, so a new id, or a new name after whole arguments, starts a call.
    let continues = |&at: &usize| {
        let call: &PartialCall = &out.calls[at];
        match (id, call.id.as_str()) {
            ("", _) | (_, "") => {
                name.is_empty() || serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_err()
            }
            (id, known) => id == known,
        }
    };
    let at = out.calls.iter().rposition(|call| index.is_none() || call.index == index).filter(continues);
    let at = at.unwrap_or_else(|| {
        out.begin_call(index, name);
        out.calls.len() - 1
    });
    let call = &mut out.calls[at];
    for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
        if field.is_empty() {
            value.clone_into(field);
        }
    }
    match &delta["function"]["arguments"] {
        Value::String(fragment) => call.arguments += fragment,
        whole @ Value::Object(_) => call.arguments = whole.to_string(),
        _ => {}
    }
    if let Some(extra) = delta.get("extra_content").filter(|_| at == 0) {
        out.reply.state.insert("extra_content".into(), extra.clone());
    }
}

fn read_usage(usage: &Value) -> Usage {
    let number = |pointers: &[&str]| pointers.iter().find_map(|pointer| usage.pointer(pointer)?.as_u64()).unwrap_or(0);
    let input = number(&["/prompt_tokens"]);
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Usage {
        input,
        cached: number(&["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"]),
        cache_write: number(&["/prompt_tokens_details/cache_write_tokens"]),
        // Some hosts count reasoning in the total alone.
        output: number(&["/completion_tokens"]).max(number(&["/total_tokens"]).saturating_sub(input)),
        cost: usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0)),
    }
}
