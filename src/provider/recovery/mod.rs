//! Tool calls and reasoning that arrive as text, because the server has no parser for the model's format.
//!
//! Text passes at once unless it may be the start of a marker. From a call's marker on, the reply is held
//! until it ends: only then is it known whether the call is whole and stands alone.

mod forms;
mod json;
mod markdown;
#[cfg(test)]
mod tests;
mod tools;

pub(super) use json::arguments;

use crate::protocol::ToolSpec;
use crate::text;
use forms::Opening;
use markdown::Position;
use serde_json::Value;
use std::sync::Arc;
use tools::Tools;

/// How far ahead a marker is looked for, which bounds the work that one byte can cause.
const LOOKAHEAD: usize = 256;
/// Each block that turns out to be prose may have been read to the reply's end.
const MAX_FALSE_STARTS: usize = 32;
const THOUGHTS: [(&str, &str); 2] = [("<think>", "</think>"), ("[THINK]", "[/THINK]")];
const HARMONY_ENDS: [&str; 2] = ["<|end|>", "<|return|>"];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Call {
    pub name: String,
    pub arguments: Value,
}

pub(super) enum Piece {
    Text(String),
    Reasoning(String),
    /// A call has begun.
    Composing,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Start,
    Text,
    /// Until this marker.
    Thought(&'static str),
    Call,
}

/// What to do at a byte that may start a marker.
enum Step {
    Pass,
    Wait,
    /// Drop this many bytes, and go on in that mode.
    Enter(usize, Mode),
}

#[derive(Default)]
pub(super) struct Filter {
    tools: Tools,
    held: String,
    mode: Mode,
    position: Position,
    /// The blank space after a marker belongs to it.
    after_marker: bool,
    is_harmony: bool,
    false_starts: usize,
    calls: Vec<Call>,
    fault: Option<String>,
}

impl Filter {
    pub fn new(tools: Arc<[ToolSpec]>) -> Self {
        Self { tools: Tools(tools), ..Self::default() }
    }

    pub fn fresh(&self) -> Self {
        Self::new(self.tools.0.clone())
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn push(&mut self, mut delta: String, out: &mut impl FnMut(Piece)) {
        if self.mode == Mode::Text && self.held.is_empty() && !self.after_marker {
            // Nearly every delta goes through here, whole and uncopied.
            let Some(at) = self.next_candidate(delta.as_bytes()) else { return out(Piece::Text(delta)) };
            self.held.extend(delta.drain(at..));
            out(Piece::Text(delta));
        } else {
            self.held += &delta;
        }
        if self.mode != Mode::Call {
            self.drain(false, out);
        }
    }

    /// Gives up what was held. The error tells the model what was wrong with a call.
    pub fn finish(&mut self, out: &mut impl FnMut(Piece)) -> Result<Vec<Call>, String> {
        self.drain(true, out);
        self.fault.take().map_or_else(|| Ok(std::mem::take(&mut self.calls)), Err)
    }

    fn drain(&mut self, is_end: bool, out: &mut impl FnMut(Piece)) {
        let mut held = std::mem::take(&mut self.held);
        let mut rest = held.as_str();
        loop {
            if self.after_marker {
                rest = rest.trim_start_matches(['\n', '\r', ' ']);
                self.after_marker = rest.is_empty();
            }
            let (used, step) = match self.mode {
                _ if rest.is_empty() => break,
                Mode::Start => (0, start(rest, is_end, &self.tools)),
                Mode::Text => self.prose(rest, is_end, out),
                Mode::Thought(end) => thought(rest, end, is_end, out),
                Mode::Call if is_end => self.call(rest, out),
                Mode::Call => {
                    out(Piece::Composing);
                    break;
                }
            };
            rest = rest.split_at(used).1;
            match step {
                Step::Wait => break,
                Step::Pass => self.mode = Mode::Text,
                Step::Enter(length, mode) => {
                    (rest, self.mode) = (rest.split_at(length).1, mode);
                    if length > 0 {
                        self.after_marker = true;
                        self.position = Position::default();
                    }
                }
            }
        }
        held.drain(..held.len() - rest.len());
        self.held = held;
    }

    /// Passes text on, up to the first marker.
    fn prose(&mut self, rest: &str, is_end: bool, out: &mut impl FnMut(Piece)) -> (usize, Step) {
        let mut at = 0;
        let stop = loop {
            let Some(skipped) = self.next_candidate(&rest.as_bytes()[at..]) else { break (rest.len(), Step::Wait) };
            at += skipped;
            match self.marker(rest.split_at(at).1, is_end) {
                Step::Pass => self.position.advance(rest.as_bytes()[at]),
                step => break (at, step),
            }
            at += 1;
        };
        out(Piece::Text(text::head(rest, stop.0).into()));
        stop
    }

    /// Moves on to the first byte that may start a marker.
    fn next_candidate(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            if matches!(byte, b'<' | b'[' | b'{')
                && (self.is_harmony
                    || self.position.may_start_block()
                    || (byte == b'<' && self.position.is_in_sentence()))
            {
                return Some(at);
            }
            self.position.advance(byte);
        }
        None
    }

    fn marker(&mut self, rest: &str, is_end: bool) -> Step {
        let (ahead, is_all) = look_ahead(rest, is_end);
        if self.is_harmony {
            if let Some(end) = HARMONY_ENDS.iter().find(|end| ahead.starts_with(**end)) {
                return Step::Enter(end.len(), Mode::Text);
            } else if !is_all && HARMONY_ENDS.iter().any(|end| end.starts_with(ahead)) {
                return Step::Wait;
            }
        }
        let opening = if self.false_starts >= MAX_FALSE_STARTS {
            Opening::None
        } else if self.position.may_start_block() {
            forms::opening(ahead, is_end, self.position.is_at_margin(), &self.tools)
        } else if self.position.is_in_sentence() {
            forms::opening_in_sentence(ahead)
        } else {
            Opening::None
        };
        match opening {
            Opening::Undecided if !is_all => Step::Wait,
            Opening::Call if !self.tools.0.is_empty() => Step::Enter(0, Mode::Call),
            Opening::Channel { length, is_analysis } => {
                self.is_harmony = true;
                Step::Enter(length, if is_analysis { Mode::Thought(HARMONY_ENDS[0]) } else { Mode::Text })
            }
            _ => Step::Pass,
        }
    }

    fn call(&mut self, rest: &str, out: &mut impl FnMut(Piece)) -> (usize, Step) {
        match forms::block(rest, &self.tools) {
            forms::Block::Calls(length, calls) => {
                self.calls.extend(calls);
                (0, Step::Enter(length, Mode::Text))
            }
            forms::Block::Faulty(problem) => {
                self.fault = Some(problem);
                (rest.len(), Step::Pass)
            }
            forms::Block::Prose(length) => {
                let prose = text::head(rest, length);
                self.false_starts += 1;
                prose.bytes().for_each(|byte| self.position.advance(byte));
                out(Piece::Text(prose.into()));
                (length, Step::Pass)
            }
        }
    }
}

/// The text that a decision may rest on, and whether waiting would add nothing to it.
fn look_ahead(rest: &str, is_end: bool) -> (&str, bool) {
    (text::head(rest, LOOKAHEAD), is_end || rest.len() >= LOOKAHEAD)
}

/// The markers that count only at the start of a reply.
fn start(rest: &str, is_end: bool, tools: &Tools) -> Step {
    let (ahead, is_all) = look_ahead(rest, is_end);
    let first = ahead.trim_start();
    let blank = ahead.len() - first.len();
    if let Some((open, close)) = THOUGHTS.iter().find(|(open, _)| first.starts_with(open)) {
        Step::Enter(blank + open.len(), Mode::Thought(close))
    } else if first.starts_with(forms::RECIPIENT) && !tools.0.is_empty() {
        Step::Enter(blank, Mode::Call)
    } else if !is_all && [THOUGHTS[0].0, THOUGHTS[1].0, forms::RECIPIENT].iter().any(|open| open.starts_with(first)) {
        Step::Wait
    } else {
        Step::Pass
    }
}

fn thought(rest: &str, end: &str, is_end: bool, out: &mut impl FnMut(Piece)) -> (usize, Step) {
    let (length, step) = match rest.find(end) {
        Some(at) => (at, Step::Enter(end.len(), Mode::Text)),
        None => {
            let begun = (1..end.len()).rev().find(|n| !is_end && rest.as_bytes().ends_with(&end.as_bytes()[..*n]));
            (rest.len() - begun.unwrap_or(0), Step::Wait)
        }
    };
    out(Piece::Reasoning(text::head(rest, length).into()));
    (length, step)
}
