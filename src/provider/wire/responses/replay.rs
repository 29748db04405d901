//! An earlier reply as input: the model's own items where they still tell the truth, else plain ones.

use super::ITEMS;
use super::decode::message_text;
use crate::protocol::{Reply, ToolCall};
use crate::provider::wire::history::{CallIds, arguments, is_blank, is_plain};
use crate::provider::wire::reading;
use serde_json::{Value, json};

const LONGEST_ID: usize = 64;

pub fn call_ids<'a>() -> CallIds<'a> {
    CallIds::new(|id| id.len() <= LONGEST_ID && id.chars().all(is_plain))
}

pub fn items<'a>(reply: &'a Reply, is_own: bool, ids: &mut CallIds<'a>) -> Vec<Value> {
    let stored = reply.state.get(ITEMS).and_then(Value::as_array).filter(|items| is_own && agree(items, reply));
    let mut items = stored.map_or_else(|| plain(reply), |items| own(items));
    for (item, call) in items.iter_mut().filter(|item| item["type"] == "function_call").zip(&reply.tool_calls) {
        describe(item, &ids.assign(&call.id), call);
    }
    items
}

/// They differ once a call has been recovered from the text, or dropped.
fn agree(items: &[Value], reply: &Reply) -> bool {
    let text: String = items.iter().filter(|item| item["type"] == "message").map(message_text).collect();
    let calls = items.iter().filter(|item| item["type"] == "function_call");
    text.trim() == reply.text.trim() && calls.count() == reply.tool_calls.len()
}

fn own(stored: &[Value]) -> Vec<Value> {
    // With nothing stored at the provider, reasoning that is only an id cannot be looked up.
    let is_hollow = |item: &Value| {
        item["type"] == "reasoning"
            && item["encrypted_content"].as_str().is_none_or(str::is_empty)
            && reading::items(&item["content"]).is_empty()
    };
    let lost_reasoning = stored.iter().any(is_hollow);
    let mut items: Vec<Value> = stored.iter().filter(|item| !is_hollow(item)).cloned().collect();
    // Reasoning is refused without the item that it led to.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    for item in items.iter_mut().filter(|item| item["type"] == "message" || item["type"] == "function_call") {
        // An item's id ties it to its reasoning, and Copilot hands out longer ids than it takes back.
        let drops_id = lost_reasoning || item["id"].as_str().is_some_and(|id| id.len() > LONGEST_ID);
        if drops_id && let Some(fields) = item.as_object_mut() {
            fields.shift_remove("id");
        }
    }
    items
}

/// Makes the item say what was run, since a call's id may have been replaced and its arguments repaired.
fn describe(item: &mut Value, id: &str, call: &ToolCall) {
    item["call_id"] = id.into();
    // A model may have called a tool by any name at all.
    item["name"] = call.name.replace(|c| !is_plain(c), "_").into();
    let written = item["arguments"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    if written.as_ref() != Some(&arguments(call)) {
        item["arguments"] = arguments(call).to_string().into();
    }
}

/// These have no ids, which would claim reasoning that is not there.
fn plain(reply: &Reply) -> Vec<Value> {
    let message = (!is_blank(&reply.text)).then(|| {
        let content = json!([{"type": "output_text", "text": reply.text, "annotations": []}]);
        json!({"type": "message", "role": "assistant", "content": content})
    });
    message.into_iter().chain(reply.tool_calls.iter().map(|_| json!({"type": "function_call"}))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(reasoning: Value) -> Reply {
        let call = json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "f", "arguments": "{ }"});
        Reply {
            tool_calls: vec![ToolCall { id: "c".into(), name: "f".into(), arguments: json!({}) }],
            state: [(ITEMS.to_owned(), json!([reasoning, call]))].into_iter().collect(),
            ..Reply::default()
        }
    }

    fn items(reply: &Reply, is_own: bool) -> Vec<Value> {
        super::items(reply, is_own, &mut call_ids())
    }

    fn encrypted() -> Value {
        json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "opaque"})
    }

    #[test]
    fn items_go_back_unchanged_and_only_to_their_own_model() {
        let reply = reply(encrypted());
        assert_eq!(json!(items(&reply, true)), reply.state[ITEMS]);
        let plain = json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"});
        assert_eq!(items(&reply, false), [plain]);
    }

    #[test]
    fn items_follow_the_calls_that_were_run() {
        let mut reply = reply(encrypted());
        reply.tool_calls[0].id = "replaced".into();
        assert_eq!(items(&reply, true)[0], encrypted());
        assert_eq!(items(&reply, true)[1]["call_id"], "replaced");
        reply.tool_calls.push(ToolCall { id: "functions.g:0".into(), name: "g".into(), arguments: json!("{bad") });
        let items = items(&reply, true);
        assert_eq!((items.len(), &items[1]["arguments"]), (2, &json!("{}")));
        assert!(items[1]["call_id"].as_str().unwrap().chars().all(is_plain));
    }

    #[test]
    fn reasoning_that_would_be_refused_is_left_out() {
        let hollow = items(&reply(json!({"type": "reasoning", "id": "rs_1", "summary": []})), true);
        assert_eq!((hollow.len(), hollow[0].get("id")), (1, None));
        let state = [(ITEMS.to_owned(), json!([encrypted()]))].into_iter().collect();
        assert!(items(&Reply { state, ..Reply::default() }, true).is_empty());
    }
}
