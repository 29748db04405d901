//! Reading one response's events, in all the dialects that hosts speak.

use super::ITEMS;
use crate::protocol::Usage;
use crate::provider::assembly::{Assembly, Stage};
use crate::provider::failure::{Class, Failure};
use crate::provider::stream::MAX_BYTES;
use crate::provider::wire::Decoder;
use crate::provider::wire::reading::{self, Sources, items as elements};
use serde_json::Value;
use std::collections::HashSet;

/// The limit for one event, and for one reply.
const MAX_ITEMS: usize = 4000;

/// An item's `output_index`, which llama.cpp leaves out. Its id is no use: Copilot changes it between events.
type Place = Option<u64>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Channel {
    Text,
    Reasoning,
}

#[derive(Default)]
pub struct Reader {
    /// Finished items, to be replayed.
    items: Vec<(Place, Value)>,
    item_bytes: usize,
    /// What came as deltas, and so is not to be shown again when its item is finished.
    streamed: HashSet<(Channel, Place)>,
    /// Positions in the assembly's calls.
    finished_calls: HashSet<usize>,
    /// The response was ended early to make way for a direction.
    pub(super) was_steered: bool,
}

impl Decoder for Reader {
    fn event(&mut self, data: &str, out: &mut Assembly) -> Result<(), Failure> {
        // Some gateways add this. It is no proof that the response is whole.
        if data.trim() == "[DONE]" {
            return Ok(());
        }
        self.read(parse(data)?, data.len(), out)
    }
}

pub fn parse(data: &str) -> Result<Value, Failure> {
    reading::parse(data).map(Value::Object)
}

impl Reader {
    /// `size` is the length of the event's text.
    pub(super) fn read(&mut self, mut event: Value, size: usize, out: &mut Assembly) -> Result<(), Failure> {
        let place = event["output_index"].as_u64();
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => self.delta(Channel::Text, place, &event, out),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" | "response.reasoning.delta" => {
                self.delta(Channel::Reasoning, place, &event, out)
            }
            "response.output_item.added" if event["item"]["type"] == "function_call" => {
                begin_call(place, &event["item"], out);
            }
            "response.function_call_arguments.delta" => {
                if let Some(call) = out.calls.iter_mut().rfind(|call| place.is_none() || call.index == place) {
                    call.arguments += text(&event["delta"]);
                }
            }
            "response.output_item.done" => {
                self.item_bytes += size;
                self.finish_item(place, event["item"].take(), out);
            }
            "response.completed" | "response.done" | "response.incomplete" => self.end(&event["response"], out)?,
            "response.failed" => return Err(failure(&event["response"])),
            "error" | "response.error" => return Err(failure(&event)),
            // A server that ignores `stream` sends the response alone.
            "" if event["output"].is_array() || !event["error"].is_null() => self.end(&event, out)?,
            _ => {}
        }
        let count = self.items.len().max(self.streamed.len()).max(out.calls.len());
        if self.item_bytes.max(out.size()) > MAX_BYTES || count > MAX_ITEMS {
            return Err(Failure::new(Class::Broken, "it passed the limit of 32 MB or 4,000 items").last());
        }
        Ok(())
    }

    fn delta(&mut self, channel: Channel, place: Place, event: &Value, out: &mut Assembly) {
        let delta = text(&event["delta"]);
        if !delta.is_empty() {
            self.streamed.insert((channel, place));
        }
        match channel {
            Channel::Text => out.text(delta.into()),
            Channel::Reasoning => out.reasoning(delta.into()),
        }
    }

    fn finish_item(&mut self, place: Place, item: Value, out: &mut Assembly) {
        let was_streamed = |channel| match place {
            Some(_) => self.streamed.contains(&(channel, place)) || self.streamed.contains(&(channel, None)),
            None => self.streamed.iter().any(|(streamed, _)| *streamed == channel),
        };
        match text(&item["type"]) {
            "" => return,
            "message" if !was_streamed(Channel::Text) => out.text(message_text(&item)),
            "reasoning" if !was_streamed(Channel::Reasoning) => {
                let parts = elements(&item["summary"]).iter().chain(elements(&item["content"]));
                out.reasoning(parts.map(|part| text(&part["text"])).collect());
            }
            "function_call" => self.finish_call(place, &item, out),
            _ => {}
        }
        self.items.push((place, item));
    }

    /// The finished item outranks the deltas, which LM Studio does not send at all.
    fn finish_call(&mut self, place: Place, item: &Value, out: &mut Assembly) {
        let id = text(&item["call_id"]);
        let mut open = out.calls.iter().enumerate().filter(|(at, _)| !self.finished_calls.contains(at));
        let begun = open.find(|(_, call)| match place.and(call.index) {
            Some(_) => call.index == place,
            None => call.id == id || call.id.is_empty(),
        });
        let at = begun.map(|(at, _)| at).unwrap_or_else(|| begin_call(place, item, out));
        self.finished_calls.insert(at);
        let call = &mut out.calls[at];
        let arguments = match &item["arguments"] {
            whole @ Value::Object(_) => &whole.to_string(),
            other => text(other),
        };
        for (field, value) in
            [(&mut call.id, id), (&mut call.name, text(&item["name"])), (&mut call.arguments, arguments)]
        {
            if !value.is_empty() {
                value.clone_into(field);
            }
        }
    }

    fn end(&mut self, response: &Value, out: &mut Assembly) -> Result<(), Failure> {
        out.reply.usage = Some(&response["usage"]).filter(|usage| usage.is_object()).map(read_usage);
        match (text(&response["status"]), text(&response["incomplete_details"]["reason"])) {
            (status, _) if matches!(status, "failed" | "cancelled") || !response["error"].is_null() => {
                return Err(failure(response));
            }
            (_, reason @ "content_filter") => return Err(reading::filtered(reason)),
            (_, "steered") => self.was_steered = true,
            (status, reason) => out.reply.cut_off = status == "incomplete" || !reason.is_empty(),
        }
        self.complete_from(elements(&response["output"]), out);
        if self.was_steered {
            out.calls.clear();
        }
        self.items.sort_by_key(|(place, _)| *place);
        let items: Vec<_> = self.items.drain(..).map(|(_, item)| item).collect();
        cited(&items).append_to(out);
        out.reply.state.insert(ITEMS.into(), items.into());
        out.stage = Stage::Closed;
        Ok(())
    }

    /// Takes from the last event what no earlier one had. Codex leaves it empty.
    fn complete_from(&mut self, output: &[Value], out: &mut Assembly) {
        let had_items = !self.items.is_empty();
        for (place, item) in (0..).map(Some).zip(output.iter().take(MAX_ITEMS)) {
            let is_same = |at: &Place, known: &Value| known["type"] == item["type"] && *at == place;
            match self.items.iter_mut().find(|(at, known)| is_same(at, known)) {
                // Azure may encrypt the reasoning only at the end.
                Some((_, known)) if known["encrypted_content"].is_null() && item["encrypted_content"].is_string() => {
                    known["encrypted_content"] = item["encrypted_content"].clone();
                }
                None if !had_items => self.finish_item(place, item.clone(), out),
                _ => {}
            }
        }
    }
}

/// Returns the call's position.
fn begin_call(place: Place, item: &Value, out: &mut Assembly) -> usize {
    reading::add_call(out, place, &item["call_id"], &item["name"], String::new());
    out.calls.len() - 1
}

fn cited(items: &[Value]) -> Sources {
    let (mut sources, parts) = (Sources::default(), items.iter().flat_map(|item| elements(&item["content"])));
    parts.flat_map(|part| elements(&part["annotations"])).for_each(|note| sources.add(&note["title"], &note["url"]));
    sources
}

/// Classifies the error alone: a response also echoes the instructions, whose words could mislead.
pub fn failure(holder: &Value) -> Failure {
    let error = match &holder["error"] {
        Value::Null if holder["message"].is_null() => return Failure::new(Class::Server, "the response failed"),
        Value::Null => holder,
        error => error,
    };
    let status = holder["status"].as_u64().and_then(|status| u16::try_from(status).ok());
    let mut failure = Failure::classify(status, &error.to_string());
    match (failure.class, text(&error["code"])) {
        (Class::Server | Class::BadRequest, "rate_limit_exceeded" | "too_many_requests") => {
            failure.class = Class::RateLimited
        }
        (Class::Server, code) if code.starts_with("invalid_") => failure.class = Class::BadRequest,
        _ => {}
    }
    failure
}

fn read_usage(usage: &Value) -> Usage {
    let (number, details) = (|value: &Value| value.as_u64().unwrap_or(0), &usage["input_tokens_details"]);
    Usage {
        input: number(&usage["input_tokens"]),
        cached: number(&details["cached_tokens"]),
        cache_write: number(&details["cache_write_tokens"]),
        output: number(&usage["output_tokens"]),
        // OpenRouter counts in dollars, and xAI in ticks.
        cost: usage["cost"].as_f64().or_else(|| Some(usage["cost_in_usd_ticks"].as_f64()? / 1e10)),
    }
}

pub fn message_text(item: &Value) -> String {
    elements(&item["content"]).iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Reply, Ui};
    use serde_json::json;

    fn read(events: &[Value]) -> Result<Reply, Failure> {
        let (mut reader, mut out) = (Reader::default(), Assembly::new("m".into(), Ui::silent()));
        events.iter().try_for_each(|event| reader.event(&event.to_string(), &mut out))?;
        out.finish(&[])
    }

    #[test]
    fn items_without_an_index_are_told_apart_and_shown_once() {
        let call = |id, arguments| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": arguments});
        let message = json!({"type": "message", "content": [{"text": "Hi"}]});
        let item = |stage, item| json!({"type": format!("response.output_item.{stage}"), "item": item});
        let reply = read(&[
            json!({"type": "response.output_text.delta", "delta": "Hi"}),
            item("added", call("a", "")),
            json!({"type": "response.function_call_arguments.delta", "delta": r#"{"n":1}"#}),
            item("added", call("b", "")),
            item("done", message),
            item("done", call("a", r#"{"n":1}"#)),
            item("done", call("b", r#"{"n":2}"#)),
            json!({"type": "response.done", "response": {"output": []}}),
        ]);
        let reply = reply.unwrap();
        let calls: Vec<_> = reply.tool_calls.iter().map(|call| json!([call.id, call.arguments["n"]])).collect();
        assert_eq!((reply.text.as_str(), json!(calls)), ("Hi", json!([["a", 1], ["b", 2]])));
    }

    #[test]
    fn reasoning_that_is_encrypted_only_at_the_end_is_kept() {
        let reasoning = json!({"type": "reasoning", "encrypted_content": "late"});
        let reply = read(&[
            json!({"type": "response.output_item.done", "output_index": 0, "item": {"type": "reasoning"}}),
            json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Hi"}),
            json!({"type": "response.completed", "response": {"output": [reasoning]}}),
        ]);
        assert_eq!(reply.unwrap().state[ITEMS][0], reasoning);
    }

    #[test]
    fn a_response_that_is_not_streamed_has_its_text_sources_and_usage() {
        let note = json!({"type": "url_citation", "title": "A", "url": "https://example.com/a"});
        let output = json!([{"type": "message", "content": [{"text": "Yes.", "annotations": [note, note]}]}]);
        let usage = json!({"input_tokens": 9, "input_tokens_details": {"cache_write_tokens": 4}});
        let reply = read(&[json!({"output": output, "usage": usage})]).unwrap();
        assert_eq!(reply.text, "Yes.\n\nSources:\n- [A](https://example.com/a)");
        assert_eq!(reply.usage.unwrap().cache_write, 4);
    }

    #[test]
    fn every_form_of_error_is_classified() {
        let failed =
            |error| json!({"type": "response.failed", "response": {"instructions": "prompt too long", "error": error}});
        let filtered = json!({"incomplete_details": {"reason": "content_filter"}});
        for (event, class) in [
            (json!({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}), Class::RateLimited),
            (json!({"type": "error", "status": 401, "error": {"message": "Who?"}}), Class::Auth),
            (failed(json!({"code": "context_length_exceeded", "message": "Long"})), Class::ContextTooLong),
            (failed(json!({"code": "invalid_prompt", "message": "No"})), Class::BadRequest),
            (failed(Value::Null), Class::Server),
            (json!({"type": "response.incomplete", "response": filtered}), Class::Broken),
        ] {
            assert_eq!(read(&[event]).unwrap_err().class, class);
        }
    }
}
