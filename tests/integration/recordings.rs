//! Streams and errors recorded from real providers. They are not part of the project:
//! `TELEX_RECORDINGS` names their folder, and `--ignored` runs these tests.

use serde_json::{Value, json};
use std::path::PathBuf;
use telex::protocol::Ui;
use telex::provider::failure::{Class, Failure};
use telex::provider::{Assembly, Wire, decode_events};

fn folder() -> PathBuf {
    std::env::var_os("TELEX_RECORDINGS").expect("TELEX_RECORDINGS names the recordings").into()
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs TELEX_RECORDINGS"]
async fn streams_give_the_expected_result_however_they_are_split() {
    let mut streams = Vec::new();
    for name in ["chat", "anthropic", "gemini", "bedrock", "responses"] {
        let wire: Wire = serde_json::from_value(json!(name)).unwrap();
        let files = std::fs::read_dir(folder().join(name)).unwrap().map(|entry| entry.unwrap().path());
        let bodies = files.filter(|path| path.extension().is_some_and(|kind| kind == "sse" || kind == "eventstream"));
        streams.extend(bodies.map(|path| (wire, path)));
    }
    assert!(streams.len() >= 66);
    for (wire, path) in streams {
        let (body, mut expected) = (std::fs::read(&path).unwrap(), read_json(path.with_extension("expect.json")));
        let expected_error = expected["error"].take();
        for (seed, longest) in [usize::MAX, 1, 7, 7, 90, 90, 900].into_iter().enumerate() {
            let (mut random, mut rest, mut pieces) =
                (fastrand::Rng::with_seed(seed as u64), bytes::Bytes::from(body.clone()), Vec::new());
            while !rest.is_empty() {
                pieces.push(rest.split_to(random.usize(1..=longest).min(rest.len())));
            }
            let mut assembly = Assembly::new(String::new(), Ui::silent());
            let reply = match decode_events(wire, pieces, &mut assembly).await {
                Ok(()) if expected_error.is_null() => assembly.finish(&[]).unwrap(),
                Err(failure) if expected_error.as_str().is_some_and(|start| failure.detail.contains(start)) => {
                    assembly.reply
                }
                other => panic!("{}: {other:?}", path.display()),
            };
            let calls: Vec<_> =
                reply.tool_calls.iter().map(|call| json!({"name": call.name, "arguments": call.arguments})).collect();
            let usage =
                reply.usage.map(|usage| json!({"input": usage.input, "cached": usage.cached, "output": usage.output}));
            let found = json!({"text": reply.text, "reasoning": reply.reasoning, "tool_calls": calls, "usage": usage, "error": null});
            assert_eq!(found, expected, "{}", path.display());
        }
    }
}

#[test]
#[ignore = "needs TELEX_RECORDINGS"]
fn error_replies_are_classified() {
    let cases = read_json(folder().join("http-errors.json"));
    assert!(cases.as_array().unwrap().len() >= 18);
    for case in cases.as_array().unwrap() {
        let headers = case["headers"].as_object().unwrap().iter();
        let headers =
            headers.map(|(name, value)| (name.parse().unwrap(), value.as_str().unwrap().parse().unwrap())).collect();
        let failure =
            Failure::from_reply(case["status"].as_u64().unwrap() as u16, &headers, case["body"].as_str().unwrap());
        let expected = match case["class"].as_str().unwrap() {
            "context_too_long" => Class::ContextTooLong,
            "rate_limited" => Class::RateLimited,
            "auth" => Class::Auth,
            _ => Class::BadRequest,
        };
        assert_eq!(failure.class, expected, "{}", case["name"]);
        assert!(!failure.detail.starts_with('{'), "{}", failure.detail);
    }
}
