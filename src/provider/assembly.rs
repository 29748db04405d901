//! A reply being put together from a stream's pieces, whatever the wire.

use super::failure::{Class, Failure};
use crate::protocol::{Event, Message, Reply, ToolCall, Ui};
use serde_json::Value;
use std::collections::HashSet;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct PartialCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Streaming,
    /// The reply is whole. Usage or an error may still follow.
    Finished,
    Closed,
}

pub struct Assembly {
    /// What has arrived, except for tool calls.
    pub reply: Reply,
    pub(super) calls: Vec<PartialCall>,
    pub(super) stage: Stage,
    ui: Ui,
}

impl Assembly {
    pub fn new(model: String, ui: Ui) -> Self {
        Self { reply: Reply { model, ..Reply::default() }, calls: Vec::new(), stage: Stage::default(), ui }
    }

    pub(super) fn restart(&mut self) {
        *self = Self::new(std::mem::take(&mut self.reply.model), self.ui.clone());
    }

    pub(super) fn text(&mut self, delta: String) {
        if !delta.is_empty() {
            self.reply.text += &delta;
            self.ui.emit(Event::Text(delta));
        }
    }

    pub(super) fn reasoning(&mut self, delta: String) {
        if !delta.is_empty() {
            self.reply.reasoning += &delta;
            self.ui.emit(Event::Reasoning(delta));
        }
    }

    pub(super) fn begin_call(&mut self, index: Option<u64>, name: &str) {
        self.calls.push(PartialCall { index, ..PartialCall::default() });
        self.ui.emit(Event::Composing(name.into()));
    }

    pub(super) fn has_begun(&self) -> bool {
        !(self.reply.text.is_empty() && self.reply.reasoning.is_empty() && self.calls.is_empty())
    }

    pub(super) fn size(&self) -> usize {
        self.reply.text.len() + self.reply.reasoning.len() + self.calls.last().map_or(0, |call| call.arguments.len())
    }

    /// The whole reply, with every call given an id that `history` does not use yet.
    pub fn finish(&mut self, history: &[Arc<Message>]) -> Result<Reply, Failure> {
        self.calls.retain(|call| !call.name.is_empty());
        if self.reply.text.trim().is_empty() && self.calls.is_empty() && !self.reply.cut_off {
            return Err(Failure::new(Class::Empty, ""));
        }
        let earlier = history.iter().filter_map(|message| match &**message {
            Message::Tool(result) => Some(&result.call_id),
            _ => None,
        });
        let mut ids = HashSet::new();
        for PartialCall { mut id, name, arguments, .. } in self.calls.drain(..) {
            if id.is_empty() || !ids.insert(id.clone()) || earlier.clone().any(|used| *used == id) {
                id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
            self.reply.tool_calls.push(ToolCall { id, name, arguments: parse_arguments(arguments) });
        }
        Ok(std::mem::take(&mut self.reply))
    }
}

fn parse_arguments(raw: String) -> Value {
    match serde_json::from_str(if raw.trim().is_empty() { "{}" } else { &raw }) {
        Ok(Value::Null) => Value::Object(Default::default()),
        Ok(object @ Value::Object(_)) => object,
        _ => Value::String(raw),
    }
}
