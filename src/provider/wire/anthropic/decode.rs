//! Reading the events of a reply.

use crate::provider::assembly::{Assembly, Stage};
use crate::provider::failure::Failure;
use crate::provider::wire::reading::{self, Sources, items, string};
use crate::provider::wire::{Decoder, history};
use serde_json::{Value, json};

const USAGE_FIELDS: [&str; 4] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];

#[derive(Default)]
pub struct Reader {
    thought: String,
    signature: String,
    usage: Value,
    sources: Sources,
}

impl Decoder for Reader {
    fn event(&mut self, data: &str, out: &mut Assembly) -> Result<(), Failure> {
        let event: Value = reading::parse(data)?;
        let index = event["index"].as_u64();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"], out),
            "content_block_start" | "content_block_delta" => {
                self.add(event.get("content_block").unwrap_or(&event["delta"]), index, out)
            }
            "content_block_stop" => self.end_block(out),
            "message_delta" => {
                self.count(&event["usage"], out);
                stop(&event["delta"], out)?;
            }
            "message_stop" => self.close(out),
            // A reply that was not streamed.
            "message" => {
                for block in items(&event["content"]) {
                    self.add(block, None, out);
                    self.end_block(out);
                }
                self.count(&event["usage"], out);
                stop(&event, out)?;
                self.close(out);
            }
            _ if !event["error"].is_null() => return Err(Failure::classify(None, data)),
            _ => {}
        }
        Ok(())
    }
}

impl Reader {
    fn add(&mut self, piece: &Value, index: Option<u64>, out: &mut Assembly) {
        match piece["type"].as_str().unwrap_or_default() {
            "text" | "text_delta" => out.text(string(&piece["text"])),
            "thinking" | "thinking_delta" | "signature_delta" => {
                let thought = string(&piece["thinking"]);
                self.thought += &thought;
                self.signature += &string(&piece["signature"]);
                out.reasoning(thought);
            }
            "redacted_thinking" => history::keep(out, super::STATE, piece.clone()),
            "tool_use" => {
                let whole = Some(&piece["input"]).filter(|input| input.as_object().is_some_and(|map| !map.is_empty()));
                let arguments = whole.map(Value::to_string).unwrap_or_default();
                reading::add_call(out, index, &piece["id"], &piece["name"], arguments);
            }
            "input_json_delta" => reading::add_arguments(out, index, &piece["partial_json"]),
            "citations_delta" => self.sources.add(&piece["citation"]["title"], &piece["citation"]["url"]),
            _ => {}
        }
    }

    /// Unsigned reasoning is refused if it is sent back.
    fn end_block(&mut self, out: &mut Assembly) {
        let (thought, signature) = (std::mem::take(&mut self.thought), std::mem::take(&mut self.signature));
        if !signature.is_empty() {
            history::keep(out, super::STATE, json!({"type": "thinking", "thinking": thought, "signature": signature}));
        }
    }

    /// A later report replaces only the counts that it has.
    fn count(&mut self, usage: &Value, out: &mut Assembly) {
        for field in USAGE_FIELDS.into_iter().filter(|field| usage[field].is_u64()) {
            self.usage[field] = usage[field].clone();
            out.reply.usage = Some(reading::itemised_usage(&self.usage, USAGE_FIELDS));
        }
    }

    fn close(&mut self, out: &mut Assembly) {
        self.sources.append_to(out);
        out.stage = Stage::Closed;
    }
}

fn stop(message: &Value, out: &mut Assembly) -> Result<(), Failure> {
    match message["stop_reason"].as_str() {
        Some("refusal") => return Err(reading::filtered("refusal")),
        Some("max_tokens" | "model_context_window_exceeded") => out.reply.cut_off = true,
        _ => {}
    }
    Ok(())
}
