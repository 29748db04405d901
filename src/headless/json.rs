//! The events of `--json`. Scripts rely on these names, so they are spelled out here.

use crate::error::Error;
use crate::protocol::Event;
use crate::render::{Look, activity};
use serde_json::{Value, json};
use std::path::Path;

/// JSON leaves C1 and bidirectional controls as they are, and this may well go to a terminal.
fn encode(value: &Value) -> String {
    let line = format!("{value}\n");
    if !line.contains(crate::render::safe::is_control) {
        return line;
    }
    line.chars()
        .map(|c| if crate::render::safe::is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
        .collect()
}

pub fn opening(id: &str, cwd: &Path) -> String {
    encode(&json!({"type": "session", "id": id, "cwd": cwd.to_string_lossy()}))
        + &encode(&json!({"type": "agent_start"}))
}

pub fn closing(exit: u8, error: Option<&Error>) -> String {
    encode(&json!({"type": "agent_end", "exit": exit, "error": error.map(Error::to_string)}))
}

pub fn line(event: &Event) -> Option<String> {
    Some(encode(&match event {
        Event::TurnStart => json!({"type": "turn_start"}),
        Event::Text(delta) => json!({"type": "message_update", "text": delta}),
        Event::Reasoning(delta) => json!({"type": "message_update", "reasoning": delta}),
        Event::MessageEnd(reply) => json!({
            "type": "message_end", "model": reply.model, "text": reply.text, "reasoning": reply.reasoning,
            "toolCalls": reply.tool_calls, "usage": reply.usage,
        }),
        Event::ToolStart(start) => {
            json!({"type": "tool_start", "id": start.id, "name": start.name, "arguments": start.arguments})
        }
        Event::ToolEnd(end) => json!({
            "type": "tool_end", "id": end.id, "name": end.name, "output": end.output, "isError": end.failed,
            "ms": end.elapsed.as_millis() as u64,
        }),
        Event::Retry(text) => json!({"type": "notice", "level": "warning", "text": text, "retry": true}),
        Event::Notice(level, text) => json!({"type": "notice", "level": level, "text": text}),
        Event::Report(report) => {
            json!({"type": "notice", "level": "output", "text": activity::report(report, &Look::plain())})
        }
        Event::TurnEnd { usage, elapsed } => {
            json!({"type": "turn_end", "usage": usage, "ms": elapsed.as_millis() as u64})
        }
        Event::Steered(_) | Event::Composing(_) | Event::ToolProgress(_) | Event::Plan(_) => return None,
    }))
}
