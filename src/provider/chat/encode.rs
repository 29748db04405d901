//! Writing a request. Each message's bytes depend only on the messages up to it, so that one
//! request extends the last and the provider's cache holds.

use crate::protocol::{Image, Message, Reply, ToolCall, ToolSpec};
use crate::provider::rows::Quirk;
use crate::provider::{Model, Request};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::borrow::Cow;

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    options: Map<String, Value>,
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
    extra_content: Option<&'a Value>,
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
    let body = Body { options: options(model), tools, messages: turns(model, request) };
    serde_json::to_vec(&body).expect("a body has only string keys")
}

fn options(model: &Model) -> Map<String, Value> {
    let (row, options) = (model.provider.row, &model.options);
    let effort = options.thinking.as_deref().map(|level| if level == "off" { "none" } else { level });
    let fields = [
        ("model", json!(model.id)),
        ("stream", json!(true)),
        ("stream_options", if row.has(Quirk::Strict) { Value::Null } else { json!({"include_usage": true}) }),
        ("temperature", json!(options.temperature)),
        (row.cap_field, json!(options.max_tokens)),
        match effort {
            Some(effort) if row.has(Quirk::NestedEffort) => ("reasoning", json!({"effort": effort})),
            effort => ("reasoning_effort", json!(effort)),
        },
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value)).collect()
}

fn turns<'a>(model: &Model, request: &Request<'a>) -> Vec<Turn<'a>> {
    let (name, strict) = (model.name(), model.provider.row.has(Quirk::Strict));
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
            Message::Assistant(reply) => turns.push(assistant(reply, model, reply.model == name)),
            Message::Tool(result) => {
                let tool_call_id = Some(call_id(&result.call_id, strict));
                turns.push(Turn { tool_call_id, ..Turn::new("tool", &result.text) });
                images.extend(&result.images);
                if !images.is_empty() && !matches!(messages.peek(), Some(Message::Tool(_))) {
                    add_user(&mut turns, Turn::user("The images that were read:".into(), &std::mem::take(&mut images)));
                }
            }
        }
    }
    turns
}

fn assistant<'a>(reply: &'a Reply, model: &Model, is_own: bool) -> Turn<'a> {
    let row = model.provider.row;
    let state = |field: &str| reply.state.get(field).filter(|_| is_own);
    let call = |(index, call): (usize, &'a ToolCall)| Call {
        id: call_id(&call.id, row.has(Quirk::Strict)),
        r#type: "function",
        // Arguments that were not JSON would fail every later request.
        function: Invocation {
            name: &call.name,
            arguments: if call.arguments.is_object() { call.arguments.to_string() } else { "{}".into() },
        },
        extra_content: state("extra_content").filter(|_| index == 0),
    };
    // A host that sends `reasoning_content` with a call wants it back, whatever the host is called.
    let replays =
        row.has(Quirk::ReplaysReasoning) || (state("reasoning_content").is_some() && !reply.tool_calls.is_empty());
    Turn {
        tool_calls: reply.tool_calls.iter().enumerate().map(call).collect(),
        reasoning_content: replays.then_some(if is_own { &reply.reasoning } else { "" }),
        reasoning_details: state("reasoning_details"),
        ..Turn::new("assistant", &reply.text)
    }
}

/// Hosts accept at most 40 characters, and strict ones exactly nine letters or digits.
fn call_id(id: &str, strict: bool) -> Cow<'_, str> {
    let fits = if strict { id.len() == 9 && id.bytes().all(|b| b.is_ascii_alphanumeric()) } else { id.len() <= 40 };
    if fits { id.into() } else { format!("{:09x}", xxhash_rust::xxh3::xxh3_64(id.as_bytes()) >> 28).into() }
}
