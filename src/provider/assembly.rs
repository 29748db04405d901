//! A reply being put together from a stream's pieces, whatever the wire.

use super::failure::{Class, Failure};
use super::recovery::{self, Call, Filter, Piece};
use crate::protocol::{Event, Message, Reply, ToolCall, ToolSpec, Ui};
use std::collections::HashSet;
use std::sync::Arc;

const MAX_WRITTEN_CALLS: usize = 1000;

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
    filter: Filter,
    ui: Ui,
}

impl Assembly {
    pub fn new(model: String, ui: Ui) -> Self {
        let reply = Reply { model, ..Reply::default() };
        Self { reply, calls: Vec::new(), stage: Stage::default(), filter: Filter::default(), ui }
    }

    /// The tools that a call written as text may name.
    pub fn expecting(self, tools: Arc<[ToolSpec]>) -> Self {
        Self { filter: Filter::new(tools), ..self }
    }

    pub(super) fn restart(&mut self) {
        *self =
            Self { filter: self.filter.fresh(), ..Self::new(std::mem::take(&mut self.reply.model), self.ui.clone()) };
    }

    pub(super) fn text(&mut self, delta: String) {
        self.filter.push(delta, &mut |piece| show(piece, &mut self.reply, &self.ui));
    }

    pub(super) fn reasoning(&mut self, delta: String) {
        show(Piece::Reasoning(delta), &mut self.reply, &self.ui);
    }

    pub(super) fn begin_call(&mut self, index: Option<u64>, name: &str) {
        self.calls.push(PartialCall { index, ..PartialCall::default() });
        self.ui.emit(Event::Composing(name.into()));
    }

    pub(super) fn has_begun(&self) -> bool {
        self.size() > 0 || !self.calls.is_empty()
    }

    pub(super) fn size(&self) -> usize {
        let arguments = self.calls.last().map_or(0, |call| call.arguments.len());
        self.reply.text.len() + self.reply.reasoning.len() + self.filter.held() + arguments
    }

    /// The whole reply, with every call given an id that `history` does not use yet.
    ///
    /// After `Class::BadCall`, `reply` still holds what came before the faulty call.
    pub fn finish(&mut self, history: &[Arc<Message>]) -> Result<Reply, Failure> {
        self.calls.retain(|call| !call.name.is_empty());
        let written = self.filter.finish(&mut |piece| show(piece, &mut self.reply, &self.ui));
        // A server that sends calls of its own has read the text already, and may have left a copy in it.
        if self.calls.is_empty() && !self.reply.cut_off {
            let written = written.map_err(|problem| Failure::new(Class::BadCall, problem))?;
            if written.len() > MAX_WRITTEN_CALLS {
                return Err(Failure::new(Class::BadCall, "a reply may hold at most 1,000 calls"));
            }
            self.calls.extend(written.into_iter().map(|Call { name, arguments }| PartialCall {
                name,
                arguments: arguments.to_string(),
                ..PartialCall::default()
            }));
        }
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
            let arguments = recovery::arguments(arguments, self.reply.cut_off);
            self.reply.tool_calls.push(ToolCall { id, name, arguments });
        }
        Ok(std::mem::take(&mut self.reply))
    }
}

fn show(piece: Piece, reply: &mut Reply, ui: &Ui) {
    match piece {
        Piece::Text(delta) | Piece::Reasoning(delta) if delta.is_empty() => {}
        Piece::Text(delta) => {
            reply.text += &delta;
            ui.emit(Event::Text(delta));
        }
        Piece::Reasoning(delta) => {
            reply.reasoning += &delta;
            ui.emit(Event::Reasoning(delta));
        }
        Piece::Composing => ui.emit(Event::Composing("a tool".into())),
    }
}
