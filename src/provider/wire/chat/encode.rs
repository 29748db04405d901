//! Writing a request. Each message's bytes depend only on the messages up to it, so that one
//! request extends the last and the provider's cache holds.

use crate::protocol::{Image, Message, Reply, ToolCall, ToolSpec};
use crate::provider::rows::Quirk;
use crate::provider::wire::history::{self, CallIds};
use crate::provider::wire::{NO_SIGNATURE, claude};
use crate::provider::{Model, Request};
use serde::Serialize;
use serde_json::{Value, json};
use std::borrow::Cow;

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<&'a ToolSpec>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Function<T> {
    r#type: &'static str,
    function: T,
}

#[derive(Default, Serialize)]
struct Turn<'a> {
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    content: Content<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_opaque: Option<&'a Value>,
}

#[derive(Default, Serialize)]
#[serde(untagged)]
enum Content<'a> {
    #[default]
    None,
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
struct Call<'a> {
    id: Cow<'a, str>,
    r#type: &'static str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: String,
}

impl<'a> Turn<'a> {
    fn new(role: &'static str, text: impl Into<Cow<'a, str>>) -> Self {
        Self { role, content: Content::Text(text.into()), ..Self::default() }
    }

    fn user(text: Cow<'a, str>, images: &[&Image]) -> Self {
        let text = if history::is_blank(&text) { "(no text)".into() } else { text };
        if images.is_empty() {
            return Self::new("user", text);
        }
        let url = |image: &Image| format!("data:{};base64,{}", image.mime, image.base64);
        let pictures = images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": url(image)}}));
        let parts = [json!({"type": "text", "text": text})].into_iter().chain(pictures).collect();
        Self { role: "user", content: Content::Parts(parts), ..Self::default() }
    }
}

pub fn encode(model: &Model, request: &Request<'_>) -> Vec<u8> {
    let tools = request.head.tools.iter().map(|function| Function { r#type: "function", function }).collect();
    let body = Body { options: super::options::options(model), tools, messages: turns(model, request) };
    serde_json::to_vec(&body).expect("a body has only string keys")
}

fn turns<'a>(model: &Model, request: &Request<'a>) -> Vec<Turn<'a>> {
    let (name, strict) = (model.name(), model.provider.row.has(Quirk::Strict));
    // Hosts accept at most 40 characters, and strict ones exactly nine letters or digits.
    let mut ids = CallIds::new(match strict {
        true => |id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        false => |id| id.len() <= 40,
    });
    let mut turns = Vec::with_capacity(request.messages.len() + 1);
    let add_user = |turns: &mut Vec<Turn<'a>>, turn| {
        if strict && turns.last().is_some_and(|last| last.role == "tool") {
            turns.push(Turn::new("assistant", "(no reply)"));
        }
        turns.push(turn);
    };
    if !request.head.instructions.is_empty() {
        turns.push(Turn::new("system", &request.head.instructions));
    }
    // A tool message cannot hold an image, so the images of a batch of results follow it.
    let mut images = Vec::new();
    let mut messages = request.messages.iter().map(|message| &**message).peekable();
    while let Some(message) = messages.next() {
        match message {
            Message::User(prompt) => {
                add_user(&mut turns, Turn::user(prompt.content(), &Vec::from_iter(&prompt.images)))
            }
            Message::Assistant(reply) if history::is_empty(reply) => {}
            Message::Assistant(reply) => turns.push(assistant(reply, model, reply.model == name, &mut ids)),
            Message::Tool(result) => {
                let tool_call_id = Some(ids.of(&result.call_id));
                turns.push(Turn { tool_call_id, ..Turn::new("tool", history::result_text(result)) });
                images.extend(&result.images);
                if !images.is_empty() && !matches!(messages.peek(), Some(Message::Tool(_))) {
                    add_user(&mut turns, Turn::user("The images that were read:".into(), &std::mem::take(&mut images)));
                }
            }
        }
    }
    if model.provider.row.name == "openrouter" && claude::is_claude(model) {
        mark_for_cache(&mut turns);
    }
    turns
}

/// Claude caches only up to a mark: here the instructions, the end, and where the last request ended.
fn mark_for_cache(turns: &mut [Turn<'_>]) {
    let last_reply = turns.iter().rposition(|turn| turn.role == "assistant");
    let ends = [Some(turns.len()), last_reply];
    for (at, turn) in turns.iter_mut().enumerate().filter(|(_, turn)| turn.role != "assistant") {
        // Only parts take a mark. Unmarked messages have the same form, so that nothing else changes as marks move.
        if let Content::Text(text) = &turn.content {
            turn.content = Content::Parts(vec![json!({"type": "text", "text": text})]);
        }
        if let Content::Parts(parts) = &mut turn.content
            && (turn.role == "system" || ends.contains(&Some(at + 1)))
        {
            parts[0]["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

fn assistant<'a>(reply: &'a Reply, model: &Model, is_own: bool, ids: &mut CallIds<'a>) -> Turn<'a> {
    let row = model.provider.row;
    let state = |field: &str| reply.state.get(field).filter(|_| is_own);
    let unsigned = || (row.name == "gemini").then(|| json!({"google": {"thought_signature": NO_SIGNATURE}}));
    let call = |(index, call): (usize, &'a ToolCall)| Call {
        id: ids.assign(&call.id),
        r#type: "function",
        function: Invocation { name: &call.name, arguments: history::arguments(call).to_string() },
        extra_content: if index == 0 { state("extra_content").cloned().or_else(unsigned) } else { None },
    };
    let reasoning = Some(reply.reasoning.as_str()).filter(|text| is_own && !text.is_empty());
    // A host that sends `reasoning_content` with a call wants it back, whatever the host is called.
    let replays =
        row.has(Quirk::ReplaysReasoning) || (state("reasoning_content").is_some() && !reply.tool_calls.is_empty());
    Turn {
        tool_calls: reply.tool_calls.iter().enumerate().map(call).collect(),
        reasoning_content: replays.then_some(if is_own { &reply.reasoning } else { "" }),
        reasoning_details: state("reasoning_details"),
        reasoning: reasoning.filter(|_| row.name == "cerebras"),
        reasoning_text: state("reasoning_opaque").and(reasoning),
        reasoning_opaque: state("reasoning_opaque"),
        ..Turn::new("assistant", &reply.text)
    }
}
