//! Reading the events of a reply, each as `{"<event type>": payload}`.

use crate::provider::assembly::{Assembly, Stage};
use crate::provider::failure::{Class, Failure};
use crate::provider::wire::reading::{self, string};
use crate::provider::wire::{Decoder, history};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

const USAGE_FIELDS: [&str; 4] = ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens"];

/// The reasoning block that is being read.
#[derive(Default)]
pub struct Reader {
    thought: String,
    signature: String,
    redacted: Vec<u8>,
}

impl Decoder for Reader {
    fn event(&mut self, data: &str, out: &mut Assembly) -> Result<(), Failure> {
        let Some((kind, event)) = reading::parse::<Map<String, Value>>(data)?.into_iter().next() else { return Ok(()) };
        let index = event["contentBlockIndex"].as_u64();
        match kind.as_str() {
            "contentBlockStart" => {
                if let Some(call) = event["start"].get("toolUse") {
                    reading::add_call(out, index, &call["toolUseId"], &call["name"], String::new());
                }
            }
            "contentBlockDelta" => {
                self.think(&event["delta"]["reasoningContent"], out);
                out.text(string(&event["delta"]["text"]));
                reading::add_arguments(out, index, &event["delta"]["toolUse"]["input"]);
            }
            "contentBlockStop" => std::mem::take(self).keep(out),
            "messageStop" => stop(event["stopReason"].as_str().unwrap_or_default(), out)?,
            "metadata" => {
                out.reply.usage = event.get("usage").map(|usage| reading::itemised_usage(usage, USAGE_FIELDS));
                if out.stage == Stage::Finished {
                    out.stage = Stage::Closed;
                }
            }
            "error" | "message" | "Message" => return Err(Failure::classify(None, data)),
            _ => {}
        }
        Ok(())
    }
}

impl Reader {
    fn think(&mut self, delta: &Value, out: &mut Assembly) {
        let thought = string(&delta["text"]);
        self.thought += &thought;
        self.signature += &string(&delta["signature"]);
        // Each piece is padded, so the pieces cannot be joined as text.
        self.redacted.extend(BASE64_STANDARD.decode(string(&delta["redactedContent"])).unwrap_or_default());
        out.reasoning(thought);
    }

    /// Models that do not sign their reasoning do not need it back, and some refuse it.
    fn keep(self, out: &mut Assembly) {
        if !self.redacted.is_empty() {
            history::keep(out, super::STATE, json!({"redactedContent": BASE64_STANDARD.encode(self.redacted)}));
        } else if !self.signature.is_empty() {
            let block = json!({"reasoningText": {"text": self.thought, "signature": self.signature}});
            history::keep(out, super::STATE, block);
        }
    }
}

fn stop(reason: &str, out: &mut Assembly) -> Result<(), Failure> {
    match reason {
        "content_filtered" | "guardrail_intervened" => return Err(reading::filtered(reason)),
        "malformed_tool_use" => return Err(Failure::new(Class::BadCall, "the call was malformed")),
        "max_tokens" | "model_context_window_exceeded" => out.reply.cut_off = true,
        _ => {}
    }
    out.stage = Stage::Finished;
    Ok(())
}
