//! Against llama.cpp with a real small model. `tests/real-model/run` sets it up and runs these.

use crate::support::*;

fn project() -> Project {
    let address = std::env::var("TELEX_TEST_LLAMA").expect("tests/real-model/run sets TELEX_TEST_LLAMA");
    Project::unconfigured([]).with_env("TELEX_BASE_URL", &address).with_env("TELEX_MODEL", "smol")
}

const BRIEF: &[&str] =
    &["--json", "--no-tools", "--temperature", "0", "--system-prompt", "Answer in one short sentence."];

#[test]
#[ignore = "needs llama.cpp: run tests/real-model/run"]
fn text_streams_and_a_second_turn_hits_the_cache() {
    let project = project();
    let reply = |args: &[&str]| {
        let events = project.run(&[BRIEF, args].concat()).exits(0).events();
        let end = events.iter().find(|event| event["type"] == "message_end").unwrap().clone();
        let deltas: Vec<_> = events.iter().filter(|event| event["type"] == "message_update").collect();
        assert!(deltas.len() > 1);
        assert_eq!(deltas.iter().map(|delta| delta["text"].as_str().unwrap()).collect::<String>(), end["text"]);
        end
    };
    let first = reply(&["What is the capital of France?"]);
    assert_has(first["text"].as_str().unwrap(), "Paris");
    assert!(first["usage"]["input"].as_u64().unwrap() > 20 && first["usage"]["output"].as_u64().unwrap() > 1);
    let second = reply(&["-c", "What is the capital of Italy?"]);
    assert!(second["usage"]["cached"].as_u64() >= first["usage"]["input"].as_u64(), "{first} then {second}");
}

#[test]
#[ignore = "needs llama.cpp: run tests/real-model/run"]
fn the_output_cap_is_a_limit() {
    project().run(&[BRIEF, &["--max-tokens", "2", "Describe the sea."]].concat()).exits(4);
}

#[test]
#[ignore = "needs llama.cpp: run tests/real-model/run"]
fn overflow_is_explained() {
    assert_has(
        &project().pipe(&[BRIEF, &["Sum up."]].concat(), "many words ".repeat(5000)).exits(1).err,
        "context window",
    );
}
