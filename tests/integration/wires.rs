//! The Anthropic, Gemini and Bedrock wires, and the dialects of Chat Completions.

use crate::support::*;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message as Frame};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use telex::config::{Dirs, Env};
use telex::protocol::{self, Head, Image, Message, Prompt, ToolCall, ToolResult, Ui};
use telex::provider::failure::{Class, Failure};
use telex::provider::{Assembly, Model, Options, Provider, Request, Services, Wire, decode_events, rows};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89";

fn sse(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!("data: {event}\r\n\r\n").into_bytes()).collect()
}

fn frame(message_type: &'static str, kind: &'static str, payload: Value) -> Vec<u8> {
    let header = |name: String, value: &'static str| Header::new(name, HeaderValue::String(value.into()));
    let headers = vec![header(":message-type".into(), message_type), header(format!(":{message_type}-type"), kind)];
    let (message, mut bytes) = (Frame::new_from_parts(headers, payload.to_string()), Vec::new());
    aws_smithy_eventstream::frame::write_message_to(&message, &mut bytes).unwrap();
    bytes
}

/// A reply's body: signed reasoning, "Look.", and a `read_file` call for each path. It uses 100 + 7 tokens.
fn body(wire: Wire, paths: &[&str], stop: Option<&str>) -> Vec<u8> {
    let calls = paths.iter().zip(2..).map(|(path, index)| (index, format!("t{index}"), json!({"path": path})));
    match wire {
        Wire::Anthropic => {
            let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30});
            let mut events = vec![
                json!({"type": "message_start", "message": {"usage": usage}}),
                delta(0, json!({"type": "thinking_delta", "thinking": "Hm."})),
                delta(0, json!({"type": "signature_delta", "signature": "SIGNED"})),
                json!({"type": "content_block_stop", "index": 0}),
                delta(1, json!({"type": "text_delta", "text": "Look."})),
            ];
            for (index, id, input) in calls {
                events.push(start(index, json!({"type": "tool_use", "id": id, "name": "read_file", "input": {}})));
                events.push(delta(index, json!({"type": "input_json_delta", "partial_json": input.to_string()})));
            }
            events
                .push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}));
            events.extend(stop.map(|_| json!({"type": "message_stop"})));
            sse(&events)
        }
        Wire::Gemini => {
            let mut parts = vec![json!({"text": "Hm.", "thought": true}), json!({"text": "Look."})];
            parts.extend(calls.map(|(_, _, args)| json!({"functionCall": {"name": "read_file", "args": args}})));
            parts[1 + paths.len().min(1)]["thoughtSignature"] = json!("SIGNED");
            let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 3, "thoughtsTokenCount": 4});
            let candidate = json!({"content": {"parts": parts}, "finishReason": stop.map(str::to_uppercase)});
            sse(&[json!({"candidates": [candidate], "usageMetadata": usage})])
        }
        _ => {
            let delta = |index, delta| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
            let mut events = vec![
                delta(0, json!({"reasoningContent": {"text": "Hm."}})),
                delta(0, json!({"reasoningContent": {"signature": "SIGNED"}})),
                ("contentBlockStop", json!({"contentBlockIndex": 0})),
                delta(1, json!({"text": "Look."})),
            ];
            for (index, id, input) in calls {
                let start = json!({"toolUse": {"toolUseId": id, "name": "read_file"}});
                events.push(("contentBlockStart", json!({"contentBlockIndex": index, "start": start})));
                events.push(delta(index, json!({"toolUse": {"input": input.to_string()}})));
            }
            events.extend(stop.map(|stop| ("messageStop", json!({"stopReason": stop}))));
            let usage =
                json!({"inputTokens": 10, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 30, "outputTokens": 7});
            events.push(("metadata", json!({"usage": usage})));
            events.into_iter().flat_map(|(kind, payload)| frame("event", kind, payload)).collect()
        }
    }
}

/// Has the model read a text and an image at once, and then a third file. Returns the path and the three bodies.
fn round_trip(wire: Wire, id: &str) -> (String, Vec<Value>) {
    let script = [&["a.txt", "b.png"][..], &["missing"], &[]];
    let project = Project::new(script.map(|paths| Reply::stream().raw(body(wire, paths, Some("stop")))));
    let project = project.with_env("TELEX_WIRE", &format!("{wire:?}").to_lowercase()).with_env("TELEX_MODEL", id);
    project.write("a.txt", "alpha").write("b.png", PNG).configure(json!({"thinking": "low"}));
    assert_has(&project.run(&["-p", "go"]).exits(0).out, "Look.");
    let requests = project.server.requests();
    let marks = [r#","cache_control":{"type":"ephemeral"}"#, r#",{"cachePoint":{"type":"default"}}"#];
    let unmarked = |at: usize| marks.iter().fold(requests[at].raw.clone(), |raw, mark| raw.replace(mark, ""));
    assert!((1..3).all(|at| unmarked(at).starts_with(unmarked(at - 1).strip_suffix("]}").unwrap())));
    (requests[0].target.clone(), requests.into_iter().map(|request| request.body).collect())
}

#[test]
fn anthropic_replays_reasoning_and_moves_its_cache_marks() {
    let (path, bodies) = round_trip(Wire::Anthropic, "test-model");
    let (last, messages) = (&bodies[2], &bodies[2]["messages"]);
    assert_eq!((path.as_str(), &last["max_tokens"]), ("/v1/messages", &json!(8192)));
    assert_eq!(last["thinking"], json!({"type": "enabled", "budget_tokens": 4096}));
    assert_eq!(messages[1]["content"][0], json!({"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"}));
    assert_eq!(messages[2]["content"][1]["tool_use_id"], messages[1]["content"][3]["id"]);
    assert_eq!(messages[2]["content"][1]["content"][1]["source"]["media_type"], "image/png");
    assert_eq!(messages[4]["content"][0]["is_error"], true);
    let marks = |value: &Value| value.to_string().matches("cache_control").count();
    assert_eq!([last, &messages[0], &messages[2], &messages[4]].map(marks), [4, 0, 1, 1]);
}

#[test]
fn gemini_returns_a_signature_on_its_part_and_results_in_one_turn() {
    let (path, bodies) = round_trip(Wire::Gemini, "test-model");
    let contents = &bodies[1]["contents"];
    assert_eq!(path, "/v1/models/test-model:streamGenerateContent?alt=sse");
    assert_eq!(bodies[1]["generationConfig"]["thinkingConfig"]["thinkingBudget"], 4096);
    assert_eq!([0, 1, 2].map(|at| contents[1]["parts"][at]["thoughtSignature"].as_str()), [None, Some("SIGNED"), None]);
    assert_has(contents[2]["parts"][0]["functionResponse"]["response"]["output"].as_str().unwrap(), "alpha");
    assert_eq!(contents[2]["parts"][1]["functionResponse"]["name"], "read_file");
    assert_eq!(contents[3]["parts"][0]["inlineData"]["mimeType"], "image/png");
}

#[test]
fn bedrock_replays_reasoning_and_marks_only_models_that_cache() {
    let (path, bodies) = round_trip(Wire::Bedrock, "us.anthropic.claude-test:0");
    let messages = &bodies[2]["messages"];
    assert_eq!(path, "/v1/model/us.anthropic.claude-test%3A0/converse-stream");
    assert_eq!(bodies[2]["additionalModelRequestFields"]["thinking"]["budget_tokens"], 4096);
    assert_eq!(messages[1]["content"][0]["reasoningContent"]["reasoningText"]["signature"], "SIGNED");
    assert_eq!(messages[2]["content"][1]["toolResult"]["content"][1]["image"]["format"], "png");
    assert_eq!(bodies[2].to_string().matches("cachePoint").count(), 3);
    assert_lacks(&round_trip(Wire::Bedrock, "meta.test").1[2].to_string(), "cachePoint");
}

async fn decode(wire: Wire, body: Vec<u8>) -> Result<protocol::Reply, Failure> {
    let mut out = Assembly::new(String::new(), Ui::silent());
    decode_events(wire, vec![body.into()], &mut out).await?;
    out.finish(&[])
}

#[tokio::test]
async fn usage_the_output_cap_errors_and_a_missing_end_are_read_on_each_wire() {
    let error = json!({"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}});
    for (wire, written, error) in [
        (Wire::Anthropic, 30, sse(&[error])),
        (Wire::Gemini, 0, sse(&[json!({"error": {"code": 429, "message": "Slow down"}})])),
        (Wire::Bedrock, 30, frame("exception", "throttlingException", json!({"message": "Slow down"}))),
    ] {
        let reply = decode(wire, body(wire, &[], Some("max_tokens"))).await.unwrap();
        let usage = reply.usage.unwrap();
        assert!(reply.cut_off && reply.reasoning == "Hm.");
        assert_eq!([usage.input, usage.cached, usage.cache_write, usage.output], [100, 60, written, 7]);
        assert_eq!(decode(wire, body(wire, &["a"], None)).await.unwrap_err().class, Class::Broken);
        let failure = decode(wire, [body(wire, &[], None), error].concat()).await.unwrap_err();
        assert_eq!((failure.class, failure.detail.as_str()), (Class::RateLimited, "Slow down"));
    }
}

#[tokio::test]
async fn damaged_and_oversized_frames_are_refused() {
    let mut damaged = body(Wire::Bedrock, &[], Some("end_turn"));
    damaged[70] ^= 1;
    for (bytes, expected) in [(damaged, "damaged"), (vec![0; 16], "damaged"), (vec![0x7f; 16], "too large")] {
        assert_has(&decode(Wire::Bedrock, bytes).await.unwrap_err().detail, expected);
    }
}

#[tokio::test]
async fn a_providers_own_search_adds_sources_and_no_call() {
    let delta = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let anthropic = [
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "server_tool_use", "name": "web_search"}}),
        delta(json!({"type": "input_json_delta", "partial_json": "{}"})),
        delta(json!({"type": "citations_delta", "citation": {"title": "T", "url": "u"}})),
        delta(json!({"type": "text_delta", "text": "Yes."})),
        json!({"type": "message_stop"}),
    ];
    let grounding = json!({"groundingChunks": [{"web": {"title": "T", "uri": "u"}}]});
    let candidate =
        json!({"content": {"parts": [{"text": "Yes."}]}, "groundingMetadata": grounding, "finishReason": "STOP"});
    for (wire, body) in [(Wire::Anthropic, sse(&anthropic)), (Wire::Gemini, sse(&[json!({"candidates": [candidate]})]))]
    {
        let reply = decode(wire, body).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.tool_calls.len()), ("Yes.\n\nSources:\n- [T](u)", 0));
    }
    let searching = Options { searches_web: true, ..Options::default() };
    let request = |wire, row| encode(wire, row, "test-model", &searching, &[]).1;
    assert_eq!(request(Wire::Anthropic, "anthropic")["tools"][0]["name"], "web_search");
    assert_eq!(request(Wire::Gemini, "gemini")["tools"], json!([{"googleSearch": {}}]));
    assert_eq!(request(Wire::Chat, "openrouter")["plugins"], json!([{"id": "web"}]));
}

/// The path and body of a request that has instructions and no tools. Nothing is sent.
fn encode(wire: Wire, row: &str, id: &str, options: &Options, messages: &[Message]) -> (String, Value) {
    let home = tempfile::tempdir().unwrap();
    let dirs = Dirs { home: home.path().into(), config: home.path().into(), data: home.path().into() };
    let services = Arc::new(Services {
        known: Default::default(),
        http: Arc::default(),
        dirs,
        ledger: Arc::default(),
        env: Env::default(),
    });
    let provider = Provider { row: rows::find(row).unwrap(), ..Provider::custom(row, "http://127.0.0.1:1") };
    let model = Model { provider, id: id.into(), options: options.clone(), script: None, services };
    let head = Head { instructions: "Be brief.".into(), tools: Vec::new() };
    let messages: Vec<_> = messages.iter().cloned().map(Arc::new).collect();
    let outgoing = wire.encode(&model, &Request::aside(&head, &messages));
    (outgoing.path, serde_json::from_slice(&outgoing.body).unwrap())
}

fn thinking(level: &str) -> Options {
    Options { thinking: Some(level.into()), temperature: Some(0.5), ..Options::default() }
}

/// Another model's work, with everything in it that some wire refuses.
fn awkward_history() -> Vec<Message> {
    let ids = ["functions.read:0", "functions_read_0"];
    let calls = ids.map(|id| ToolCall { id: id.into(), name: "read file".into(), arguments: json!("{broken") });
    let state =
        ["anthropic", "gemini", "bedrock", "reasoning_opaque"].map(|wire| (wire.into(), json!([{"block": "SIGNED"}])));
    let reply = protocol::Reply {
        text: " \n".into(),
        tool_calls: calls.into(),
        state: state.into_iter().collect(),
        ..Default::default()
    };
    let images = vec![Image { mime: "image/png".into(), base64: "AAAA".into() }];
    let results = ids.map(|id| Message::Tool(ToolResult { call_id: id.into(), failed: true, ..Default::default() }));
    let step = [&[Message::Assistant(reply)][..], &results].concat();
    let opening = [
        Message::User(Prompt::new("one")),
        Message::Assistant(Default::default()),
        Message::User(Prompt { images, ..Prompt::new(" ") }),
    ];
    [&opening[..], &step, &step, &[Message::User(Prompt::new("two"))]].concat()
}

#[test]
fn a_foreign_history_is_repaired_for_each_wire() {
    let request = |wire, row| encode(wire, row, "claude-test", &thinking("high"), &awkward_history()).1;
    let wires =
        [(Wire::Anthropic, "anthropic"), (Wire::Gemini, "gemini"), (Wire::Bedrock, "bedrock"), (Wire::Chat, "mistral")];
    let [anthropic, gemini, bedrock, chat] = wires.map(|(wire, row)| request(wire, row));
    for body in [&anthropic, &gemini, &bedrock, &chat].map(Value::to_string) {
        ["SIGNED", "functions.read", "{broken", r#""text":" "#].iter().for_each(|part| assert_lacks(&body, part));
        assert_has(&body, "AAAA");
    }
    let messages = anthropic["messages"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|turn| &turn["role"])),
        ["user", "assistant", "user", "assistant", "user"]
    );
    let places = [(1, 0), (1, 1), (3, 0), (3, 1)];
    let ids = places.map(|(turn, at)| messages[turn]["content"][at]["id"].as_str().unwrap());
    assert_eq!(ids, places.map(|(turn, at)| messages[turn + 1]["content"][at]["tool_use_id"].as_str().unwrap()));
    assert_eq!(std::collections::HashSet::from(ids).len(), 4);
    assert_eq!(messages[4]["content"][2]["text"], "two");
    assert_eq!((anthropic.get("thinking"), &anthropic["tool_choice"]["type"]), (None, &json!("none")));
    assert_eq!(anthropic, request(Wire::Anthropic, "anthropic"));
    assert_eq!(gemini["contents"][1]["parts"][0]["thoughtSignature"], "skip_thought_signature_validator");
    assert_eq!(bedrock["toolConfig"]["tools"][0]["toolSpec"]["name"], "read_file");
}

#[test]
fn each_provider_gets_its_own_thinking_switch() {
    for (wire, row, id, level, pointer, expected) in [
        (Wire::Chat, "deepseek", "test-model", "off", "/thinking/type", json!("disabled")),
        (Wire::Chat, "xiaomi", "test-model", "low", "/thinking/type", json!("enabled")),
        (Wire::Chat, "zai", "test-model", "low", "/thinking/clear_thinking", json!(false)),
        (Wire::Chat, "qwen", "test-model", "medium", "/thinking_budget", json!(8192)),
        (Wire::Chat, "together", "test-model", "off", "/reasoning/enabled", json!(false)),
        (Wire::Chat, "groq", "test-model", "off", "/reasoning_effort", json!("none")),
        (Wire::Anthropic, "anthropic", "test-model", "off", "/thinking/type", json!("disabled")),
        (Wire::Anthropic, "anthropic", "test-model", "max", "/thinking/budget_tokens", json!(6144)),
        (Wire::Anthropic, "anthropic", "claude-opus-4-5", "low", "/thinking/type", json!("enabled")),
        (Wire::Anthropic, "anthropic", "claude-sonnet-5-5", "off", "/output_config/effort", json!("low")),
        (Wire::Anthropic, "anthropic", "claude-sonnet-4-6", "minimal", "/output_config/effort", json!("low")),
        (
            Wire::Gemini,
            "gemini",
            "gemini-3-flash-preview",
            "max",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("high"),
        ),
    ] {
        assert_eq!(encode(wire, row, id, &thinking(level), &[]).1.pointer(pointer), Some(&expected), "{row} {id}");
    }
    let temperature = |wire, row, id| encode(wire, row, id, &thinking("low"), &[]).1["temperature"].as_f64();
    assert_eq!(temperature(Wire::Chat, "groq", "test-model"), Some(0.5));
    assert_eq!(temperature(Wire::Chat, "openai", "gpt-5"), None);
    assert_eq!(temperature(Wire::Anthropic, "anthropic", "test-model"), None);
}

#[test]
fn claude_is_reached_through_vertex_and_cached_through_openrouter() {
    let (path, body) = encode(Wire::Anthropic, "vertex", "claude-test@1", &Options::default(), &[]);
    assert_eq!((path.as_str(), body.get("model")), ("/models/claude-test@1:streamRawPredict", None));
    assert_eq!(body["anthropic_version"], "vertex-2023-10-16");
    let body = |id| encode(Wire::Chat, "openrouter", id, &Options::default(), &awkward_history()).1.to_string();
    assert_eq!(["anthropic/claude-test", "other/model"].map(|id| body(id).matches("cache_control").count()), [3, 0]);
}

#[test]
fn opaque_reasoning_goes_back_on_the_chat_wire() {
    let thought = Reply::stream().delta(json!({"reasoning_text": "Hm.", "reasoning_opaque": "SIGNED"}));
    let project = Project::new([thought.calls(&[("read_file", json!({"path": "a"}))]).finish("stop"), say("ok")]);
    project.run(&["-p", "go"]).exits(0);
    assert_has(&project.server.last().raw, r#""reasoning_text":"Hm.","reasoning_opaque":"SIGNED""#);
}

#[test]
fn codes_and_delay_hints_are_understood() {
    let failure = |status, headers: &[(&str, &str)], body: &str| {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Failure::from_reply(status, &headers.collect(), body)
    };
    assert_eq!(failure(400, &[], r#"{"error":{"code":"1261"}}"#).class, Class::ContextTooLong);
    assert_eq!(failure(429, &[], r#"{"error":{"code":1113}}"#).class, Class::OutOfCredit);
    assert_eq!(failure(402, &[("retry-after", "2")], "").class, Class::RateLimited);
    let limits = [
        ("x-ratelimit-reset-tokens", "1m1.5s"),
        ("x-ratelimit-remaining-tokens", "0"),
        ("x-ratelimit-reset-requests", "9h"),
        ("x-ratelimit-remaining-requests", "40"),
    ];
    assert_eq!(failure(429, &limits, "").retry_after, Some(Duration::from_millis(61_500)));
    let soon = (jiff::Timestamp::now() + Duration::from_secs(600)).to_string();
    assert!(failure(429, &[("anthropic-ratelimit-tokens-reset", &soon)], "").retry_after.is_some());
    for (status, message, expected) in [
        (400, "unknown variant `image_url`, expected `text`", true),
        (404, "No endpoints found that support image input", true),
        (500, "image input is not supported", true),
        (404, "no model llama-vision-x at this revision", false),
        (429, "too many images a minute", false),
    ] {
        assert_eq!(failure(status, &[], message).rejects_images(), expected, "{message}");
    }
}

#[test]
fn an_empty_refusal_from_cerebras_means_a_full_window() {
    let project = Project::unconfigured([Reply::status(400, "")]);
    let cerebras = json!({"baseUrl": project.server.url(), "apiKey": KEY});
    project.configure(json!({"model": "cerebras/test-model", "providers": {"cerebras": cerebras}}));
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "context window");
}

#[test]
fn reasoning_keeps_its_place_in_a_reply_but_never_ends_one() {
    let kept = [0, 2, 3].map(|at| json!({"text": at, "calls": 0, "block": {"type": "redacted_thinking"}}));
    let state = [("anthropic".into(), json!(kept))].into_iter().collect();
    let reply = protocol::Reply { model: "anthropic/m".into(), text: "éb".into(), state, ..Default::default() };
    let body = encode(Wire::Anthropic, "anthropic", "m", &Options::default(), &[Message::Assistant(reply)]).1;
    let texts = body["messages"][1]["content"].as_array().unwrap().iter().map(|block| block["text"].as_str());
    assert_eq!(Vec::from_iter(texts), [None, Some("é"), None, Some("b")]);
}
