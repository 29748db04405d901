//! One history through every ordered pair of wires, checked by each wire's own rules.

use crate::support::*;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

const WIRES: [&str; 5] = ["chat", "responses", "anthropic", "gemini", "bedrock"];
const IMAGE: &str = "iVBORw0KGgo=";

fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    events.into_iter().fold(Reply::stream(), |reply, event| reply.raw(format!("data: {event}\n\n")))
}

fn frames(events: impl IntoIterator<Item = (&'static str, Value)>) -> Reply {
    let reply = Reply::status(200, "").header("content-type", "application/vnd.amazon.eventstream");
    events.into_iter().fold(reply, |reply, (kind, payload)| {
        let header = |name, value: &'static str| Header::new(name, HeaderValue::String(value.into()));
        let message = Message::new(payload.to_string())
            .add_header(header(":event-type", kind))
            .add_header(header(":message-type", "event"));
        let mut bytes = Vec::new();
        aws_smithy_eventstream::frame::write_message_to(&message, &mut bytes).unwrap();
        reply.raw(bytes)
    })
}

/// Signed reasoning and two parallel calls, with ids in each provider's own style; or else a last answer.
fn reply(wire: &str, signature: &str, with_calls: bool) -> Reply {
    let calls = [("read_file", json!({"path": "a.png"})), ("list_files", json!({}))];
    let calls =
        calls.into_iter().enumerate().filter(|_| with_calls).map(|(index, (name, arguments))| (index, name, arguments));
    match wire {
        "chat" => {
            let detail = json!({"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": signature});
            let start = Reply::stream().delta(json!({"reasoning": "Hm.", "reasoning_details": [detail]})).text("Text.");
            let call = |(index, name, arguments): (usize, &str, Value)| json!({"tool_calls": [{"index": index, "id": format!("functions.{name}:{index}"), "function": {"name": name, "arguments": arguments.to_string()}}]});
            calls.map(call).fold(start, Reply::delta).finish("stop")
        }
        "responses" => {
            let thought = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": signature, "summary": [{"type": "summary_text", "text": "Hm."}]});
            let text = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Text."}]});
            let call = |(index, name, arguments): (usize, &str, Value)| json!({"type": "function_call", "id": format!("fc_{index}"), "call_id": format!("call_{index}_{}", "x".repeat(50)), "name": name, "arguments": arguments.to_string()});
            let items = [thought, text].into_iter().chain(calls.map(call)).enumerate();
            let done = items
                .map(|(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item}));
            events(done.chain([json!({"type": "response.completed", "response": {"output": []}})]))
        }
        "anthropic" => {
            let thought = (
                json!({"type": "thinking", "thinking": ""}),
                vec![
                    json!({"type": "thinking_delta", "thinking": "Hm."}),
                    json!({"type": "signature_delta", "signature": signature}),
                ],
            );
            let text = (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": "Text."})]);
            let call = |(index, name, arguments): (usize, &str, Value)| {
                (
                    json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": {}}),
                    vec![json!({"type": "input_json_delta", "partial_json": arguments.to_string()})],
                )
            };
            let mut all = vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 9}}})];
            for (index, (block, deltas)) in [thought, text].into_iter().chain(calls.map(call)).enumerate() {
                all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
                all.extend(
                    deltas
                        .into_iter()
                        .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
                );
                all.push(json!({"type": "content_block_stop", "index": index}));
            }
            events(all.into_iter().chain([
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
                json!({"type": "message_stop"}),
            ]))
        }
        "gemini" => {
            let mut parts = vec![json!({"text": "Hm.", "thought": true}), json!({"text": "Text."})];
            parts.extend(calls.map(|(_, name, arguments)| json!({"functionCall": {"name": name, "args": arguments}})));
            parts[1 + usize::from(with_calls)]["thoughtSignature"] = signature.into();
            events([json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]})])
        }
        _ => {
            let delta =
                |index: usize, delta: Value| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
            let mut all = vec![
                ("messageStart", json!({"role": "assistant"})),
                delta(0, json!({"reasoningContent": {"text": "Hm."}})),
            ];
            all.extend([
                delta(0, json!({"reasoningContent": {"signature": signature}})),
                ("contentBlockStop", json!({"contentBlockIndex": 0})),
                delta(1, json!({"text": "Text."})),
            ]);
            for (index, name, arguments) in calls {
                all.push(("contentBlockStart", json!({"contentBlockIndex": index + 2, "start": {"toolUse": {"toolUseId": format!("tooluse_{index}"), "name": name}}})));
                all.push(delta(index + 2, json!({"toolUse": {"input": arguments.to_string()}})));
            }
            frames(all.into_iter().chain([
                ("messageStop", json!({"stopReason": "end_turn"})),
                ("metadata", json!({"usage": {"inputTokens": 9}})),
            ]))
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn strings<'a>(blocks: &'a [Value], pointer: &str) -> Vec<&'a str> {
    blocks.iter().filter_map(|block| block.pointer(pointer)?.as_str()).collect()
}

fn assert_usable_ids(ids: &[&str], longest: usize, is_plain: bool) {
    let plain = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    assert!(ids.iter().all(|id| (1..=longest).contains(&id.len()) && (!is_plain || plain(id))), "{ids:?}");
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), ids.len(), "{ids:?}");
}

/// The wires whose turns alternate, and whose results open the next user turn. Returns the calls.
fn check_turns<'a>(turns: &'a [Value], parts: &str, call: &str, result: &str) -> Vec<&'a str> {
    let mut open = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        let blocks = list(&turn[parts]);
        assert_eq!(turn["role"] == "user", index % 2 == 0, "turns do not alternate at {turn}");
        assert!(
            !blocks.is_empty() && strings(blocks, "/text").iter().all(|text| !text.trim().is_empty()),
            "empty content in {turn}"
        );
        assert_eq!(
            (strings(&blocks[..open.len().min(blocks.len())], result), strings(blocks, result).len()),
            (open.clone(), open.len()),
            "{turn}"
        );
        open = strings(blocks, call);
    }
    assert!(turns.len() % 2 == 1 && open.is_empty());
    turns.iter().flat_map(|turn| strings(list(&turn[parts]), call)).collect()
}

/// Returns how many calls the request holds.
fn check(wire: &str, body: &Value) -> usize {
    let messages = list(&body["messages"]);
    match wire {
        // The server itself checks this wire's pairing.
        "chat" => {
            let ids: Vec<_> =
                messages.iter().flat_map(|message| strings(list(&message["tool_calls"]), "/id")).collect();
            assert_usable_ids(&ids, 40, false);
            assert!(messages.iter().all(|message| message["role"] == "user" || message["content"].is_string()));
            ids.len()
        }
        "responses" => {
            let items = list(&body["input"]);
            let ids = |kind: &str| {
                items
                    .iter()
                    .filter(|item| item["type"] == kind)
                    .map(|item| item["call_id"].as_str().unwrap())
                    .collect::<Vec<_>>()
            };
            assert_eq!((ids("function_call"), &body["store"]), (ids("function_call_output"), &json!(false)));
            assert_usable_ids(&ids("function_call"), 64, false);
            let has_sequel = |pair: &[Value]| {
                pair[0]["type"] != "reasoning" || pair[1]["type"] == "function_call" || pair[1]["role"] == "assistant"
            };
            assert!(items.windows(2).all(has_sequel) && items.last().unwrap()["type"] != "reasoning");
            ids("function_call").len()
        }
        "anthropic" => {
            let ids = check_turns(messages, "content", "/id", "/tool_use_id");
            assert_usable_ids(&ids, 64, true);
            let mut thoughts = messages
                .iter()
                .flat_map(|message| list(&message["content"]))
                .filter(|block| block["type"] == "thinking");
            assert!(thoughts.all(|block| block["signature"].as_str().is_some_and(|signature| !signature.is_empty())));
            assert!(
                body["max_tokens"].is_u64() && (1..=4).contains(&body.to_string().matches("cache_control").count())
            );
            ids.len()
        }
        "gemini" => {
            let turns = list(&body["contents"]);
            let mut first_calls = turns
                .iter()
                .filter_map(|turn| list(&turn["parts"]).iter().find(|part| part["functionCall"].is_object()));
            assert!(first_calls.all(|part| part["thoughtSignature"].is_string()));
            // Images may follow the results in a user turn of their own.
            let mut merged: Vec<Value> = Vec::new();
            for turn in turns {
                match merged.last_mut().filter(|last| {
                    last["role"] == "user"
                        && turn["role"] == "user"
                        && strings(list(&turn["parts"]), "/functionResponse/name").is_empty()
                }) {
                    Some(last) => last["parts"].as_array_mut().unwrap().extend_from_slice(list(&turn["parts"])),
                    None => merged.push(turn.clone()),
                }
            }
            check_turns(&merged, "parts", "/functionCall/name", "/functionResponse/name").len()
        }
        _ => {
            let ids = check_turns(messages, "content", "/toolUse/toolUseId", "/toolResult/toolUseId");
            assert_usable_ids(&ids, 64, true);
            assert!(!list(&body["toolConfig"]["tools"]).is_empty());
            ids.len()
        }
    }
}

#[test]
fn a_history_moves_through_every_ordered_pair_of_wires() {
    for (from, to) in WIRES.into_iter().flat_map(|from| WIRES.map(|to| (from, to))) {
        let (first, second) = ("c2lnbmVkLWZpcnN0", "c2lnbmVkLXNlY29u");
        let script =
            [(from, first, true), (from, first, false), (to, second, true), (to, second, false), (from, first, false)];
        let project =
            Project::unconfigured(script.map(|(wire, signature, with_calls)| reply(wire, signature, with_calls)));
        let provider = |wire| json!({"wire": wire, "baseUrl": project.server.url(), "apiKey": KEY});
        project
            .configure(json!({"thinking": "low", "providers": {"from": provider(from), "to": provider(to)}}))
            .write("a.png", b"\x89PNG\r\n\x1a\n");
        for args in [
            &["-m", "from/claude-a", "see @a.png"][..],
            &["-c", "-m", "to/claude-b", "again"],
            &["-c", "-m", "from/claude-a", "and back"],
        ] {
            assert_eq!(project.run(args).exits(0).out, "Text.\n", "{from} to {to}");
        }
        let requests = project.server.requests();
        for (step, (request, (wire, own, _))) in requests.iter().zip(script).enumerate() {
            let (calls, foreign, context) = (
                [0, 2, 2, 4, 4][step],
                if own == first { second } else { first },
                format!("{from} to {to}, step {step}: {}", request.raw),
            );
            assert_eq!(
                (check(wire, &request.body), request.raw.matches(IMAGE).count()),
                (calls, 1 + calls / 2),
                "{context}"
            );
            assert_eq!(
                (request.raw.contains(own), request.raw.contains(foreign)),
                ([1, 3, 4].contains(&step), false),
                "{context}"
            );
        }
    }
}
