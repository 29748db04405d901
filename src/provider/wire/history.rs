//! Any history, from any wire, in the shape that the strictest wire accepts.
//!
//! A message's blocks depend only on the messages up to it, so that one request extends the last.

use crate::protocol::{Image, Message, Reply, ToolCall, ToolResult, ToolSpec};
use crate::provider::{Assembly, Model, Request};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

/// Turns alternate, start and end with the user, and are never empty.
#[derive(Default)]
pub struct Turn<'a> {
    pub is_user: bool,
    /// Another model wrote it.
    pub is_foreign: bool,
    pub blocks: Vec<Block<'a>>,
}

pub enum Block<'a> {
    /// Never blank.
    Text(Cow<'a, str>),
    Image(&'a Image),
    /// What [`keep`] stored for this model and wire.
    Kept(&'a Value),
    Call {
        id: Cow<'a, str>,
        name: String,
        arguments: Cow<'a, Value>,
    },
    /// Results open the turn after their calls, in the same order.
    Result {
        id: Cow<'a, str>,
        name: String,
        text: &'a str,
        failed: bool,
        images: &'a [Image],
    },
}

pub struct Dialect {
    /// The entry of [`Reply::state`] that this wire reads.
    pub state: &'static str,
    /// A successful result may hold images. Other images follow the results.
    pub nests_images: bool,
}

/// Stores reasoning state with its place among the reply's text and calls, for it must go back in that order.
pub fn keep(out: &mut Assembly, state: &str, block: Value) {
    let entry = json!({"text": out.reply.text.len(), "calls": out.calls.len(), "block": block});
    if let Value::Array(entries) = out.reply.state.entry(state).or_insert(json!([])) {
        entries.push(entry);
    }
}

/// Gives each call an id that the wire accepts and that no earlier call has.
pub struct CallIds<'a> {
    fits: fn(&str) -> bool,
    used: HashSet<Cow<'a, str>>,
    latest: HashMap<&'a str, Cow<'a, str>>,
}

impl<'a> CallIds<'a> {
    pub fn new(fits: fn(&str) -> bool) -> Self {
        Self { fits, used: HashSet::new(), latest: HashMap::new() }
    }

    pub fn assign(&mut self, original: &'a str) -> Cow<'a, str> {
        let mut id = Cow::from(original);
        while id.is_empty() || !(self.fits)(&id) || !self.used.insert(id.clone()) {
            // Nine letters or digits suit every wire.
            id = format!("{:09x}", xxhash_rust::xxh3::xxh3_64_with_seed(id.as_bytes(), self.used.len() as u64) >> 28)
                .into();
        }
        self.latest.insert(original, id.clone());
        id
    }

    /// The id for a result of the latest call that had `original`.
    pub fn of(&self, original: &'a str) -> Cow<'a, str> {
        self.latest.get(original).cloned().unwrap_or(original.into())
    }
}

/// Arguments that were not an object would fail every later request.
pub fn arguments(call: &ToolCall) -> Cow<'_, Value> {
    if call.arguments.is_object() { Cow::Borrowed(&call.arguments) } else { Cow::Owned(json!({})) }
}

pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

pub fn is_empty(reply: &Reply) -> bool {
    is_blank(&reply.text) && reply.tool_calls.is_empty()
}

pub fn result_text(result: &ToolResult) -> &str {
    if is_blank(&result.text) { "(no output)" } else { &result.text }
}

pub fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A model may have called a tool by any name at all.
fn plain_name(call: &ToolCall) -> String {
    call.name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(64).collect()
}

/// The head's tools or, if it has none, stand-ins for those in the history: some wires refuse calls without tools.
pub fn tools<'a>(request: &Request<'a>) -> Cow<'a, [ToolSpec]> {
    if !request.head.tools.is_empty() {
        return Cow::Borrowed(&request.head.tools);
    }
    let mut tools: Vec<ToolSpec> = Vec::new();
    for message in request.messages {
        let Message::Assistant(reply) = &**message else { continue };
        for name in reply.tool_calls.iter().map(plain_name) {
            if tools.iter().all(|tool| tool.name != name) {
                let parameters = json!({"type": "object", "properties": {}});
                tools.push(ToolSpec { name, description: "No longer available. Do not call it.".into(), parameters });
            }
        }
    }
    tools.into()
}

pub fn turns<'a>(model: &Model, request: &Request<'a>, dialect: &Dialect) -> Vec<Turn<'a>> {
    let (name, mut turns) = (model.name(), Vec::new());
    let mut ids = CallIds::new(|id| id.len() <= 64 && id.chars().all(is_plain));
    let mut user = Vec::new();
    for (at, message) in request.messages.iter().enumerate() {
        match &**message {
            Message::User(prompt) => {
                user.extend(text(prompt.content()));
                user.extend(prompt.images.iter().map(Block::Image));
            }
            Message::Assistant(reply) if !is_empty(reply) => {
                let is_foreign = reply.model != name;
                let call_ids: Vec<_> = reply.tool_calls.iter().map(|call| ids.assign(&call.id)).collect();
                let kept = reply.state.get(dialect.state).filter(|_| !is_foreign).and_then(Value::as_array);
                let blocks = reply_blocks(reply, &call_ids, kept.map_or(&[], Vec::as_slice));
                turns.extend([user_turn(user), Turn { is_user: false, is_foreign, blocks }]);
                let later = request.messages[at + 1..].iter().map(|message| &**message);
                user = result_blocks(reply, call_ids, later, dialect);
            }
            // A result is placed with its call.
            Message::Assistant(_) | Message::Tool(_) => {}
        }
    }
    turns.push(user_turn(user));
    turns
}

fn text<'a>(text: impl Into<Cow<'a, str>>) -> Option<Block<'a>> {
    Some(text.into()).filter(|text| !is_blank(text)).map(Block::Text)
}

fn user_turn(mut blocks: Vec<Block<'_>>) -> Turn<'_> {
    if blocks.is_empty() {
        blocks.extend(text("(continue)"));
    }
    Turn { is_user: true, blocks, ..Turn::default() }
}

fn reply_blocks<'a>(reply: &'a Reply, ids: &[Cow<'a, str>], kept: &'a [Value]) -> Vec<Block<'a>> {
    let mut calls = reply.tool_calls.iter().zip(ids).map(|(call, id)| Block::Call {
        id: id.clone(),
        name: plain_name(call),
        arguments: arguments(call),
    });
    let (mut blocks, mut rest, mut calls_placed) = (Vec::new(), reply.text.as_str(), 0);
    for entry in kept {
        let place = |field: &str| entry[field].as_u64().unwrap_or(0) as usize;
        let length = place("text").saturating_sub(reply.text.len() - rest.len());
        let (before, after) = rest.split_at(rest.floor_char_boundary(length));
        blocks.extend(text(before));
        blocks.extend(calls.by_ref().take(place("calls").saturating_sub(calls_placed)));
        blocks.push(Block::Kept(&entry["block"]));
        (rest, calls_placed) = (after, place("calls"));
    }
    blocks.extend(text(rest).into_iter().chain(calls));
    // Claude refuses a reply that ends in reasoning, as one that was cut off may. A bare signature can stay.
    while matches!(blocks.last(), Some(Block::Kept(Value::Object(_)))) {
        blocks.pop();
    }
    blocks
}

fn result_blocks<'a>(
    reply: &Reply,
    ids: Vec<Cow<'a, str>>,
    later: impl Iterator<Item = &'a Message>,
    dialect: &Dialect,
) -> Vec<Block<'a>> {
    let until_next_reply = later.take_while(|message| !matches!(message, Message::Assistant(_)));
    let mut results: Vec<_> = until_next_reply
        .filter_map(|message| if let Message::Tool(result) = message { Some(result) } else { None })
        .collect();
    let (mut blocks, mut loose_images) = (Vec::new(), Vec::new());
    for (call, id) in reply.tool_calls.iter().zip(ids) {
        let result = results.iter().position(|result| result.call_id == call.id).map(|at| results.remove(at));
        let failed = result.is_none_or(|result| result.failed);
        let mut images = result.map_or(&[][..], |result| &result.images);
        if failed || !dialect.nests_images {
            loose_images.extend(std::mem::take(&mut images).iter().map(Block::Image));
        }
        let text = result.map_or("The call was not run.", result_text);
        blocks.push(Block::Result { id, name: plain_name(call), text, failed, images });
    }
    blocks.append(&mut loose_images);
    blocks
}

/// Where to put cache marks: at the end, and where the last request ended, since providers look back only a
/// few blocks for a cached prefix.
pub fn is_cache_point(at: usize, turns: &[Turn<'_>]) -> bool {
    turns[at].is_user && at + 3 >= turns.len()
}

/// Whether tools are in use in a turn that this model did not open with signed reasoning.
pub fn is_in_unsigned_turn(turns: &[Turn<'_>]) -> bool {
    let is_prompt = |turn: &Turn<'_>| turn.is_user && !matches!(turn.blocks[0], Block::Result { .. });
    let current = turns.rsplit(is_prompt).next().unwrap_or_default();
    current.first().is_some_and(|first| !matches!(first.blocks[0], Block::Kept(_)))
        || current.iter().any(|turn| turn.is_foreign)
}
