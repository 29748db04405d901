//! Reading the events of a reply.

use crate::protocol::Usage;
use crate::provider::assembly::{Assembly, Stage};
use crate::provider::failure::{Class, Failure};
use crate::provider::wire::reading::{self, Sources, items, string};
use crate::provider::wire::{Decoder, history};
use serde_json::Value;

#[derive(Default)]
pub struct Reader {
    sources: Sources,
}

impl Decoder for Reader {
    fn event(&mut self, data: &str, out: &mut Assembly) -> Result<(), Failure> {
        let event: Value = reading::parse(data)?;
        if !event["error"].is_null() {
            return Err(Failure::classify(None, data));
        }
        out.reply.usage = usage(&event["usageMetadata"]).or(out.reply.usage);
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            return Err(reading::filtered(reason));
        }
        let candidate = &event["candidates"][0];
        items(&candidate["content"]["parts"]).iter().for_each(|part| add(part, out));
        for page in items(&candidate["groundingMetadata"]["groundingChunks"]) {
            self.sources.add(&page["web"]["title"], &page["web"]["uri"]);
        }
        match candidate["finishReason"].as_str() {
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => return Ok(()),
            Some("STOP") => {}
            Some("MAX_TOKENS") => out.reply.cut_off = true,
            Some(reason @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL")) => {
                return Err(Failure::new(Class::BadCall, candidate["finishMessage"].as_str().unwrap_or(reason)));
            }
            Some(reason @ ("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "IMAGE_SAFETY")) => {
                return Err(reading::filtered(reason));
            }
            Some(reason) => return Err(Failure::new(Class::Broken, format!("the provider stopped it ({reason})"))),
        }
        self.sources.append_to(out);
        out.stage = Stage::Finished;
        Ok(())
    }
}

fn add(part: &Value, out: &mut Assembly) {
    if let Some(signature) = part["thoughtSignature"].as_str().filter(|signature| !signature.is_empty()) {
        history::keep(out, super::STATE, signature.into());
    }
    match &part["functionCall"] {
        Value::Null if part["thought"] == true => out.reasoning(string(&part["text"])),
        Value::Null => out.text(string(&part["text"])),
        call => reading::add_call(out, None, &call["id"], &call["name"], call["args"].to_string()),
    }
}

/// Vertex sends the object without counts until the last event.
fn usage(usage: &Value) -> Option<Usage> {
    let count = |field: &str| usage[field].as_u64().unwrap_or(0);
    Some(Usage {
        input: usage["promptTokenCount"].as_u64()?,
        cached: count("cachedContentTokenCount"),
        output: count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount")),
        ..Usage::default()
    })
}
