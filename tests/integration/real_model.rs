//! Against llama.cpp and Ollama with a real small model. `tests/real-model/run` sets them up and runs these.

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

#[test]
#[ignore = "needs Ollama: run tests/real-model/run"]
fn fault_62_ollama_reads_the_whole_chat_or_telex_says_that_it_cannot() {
    let address = std::env::var("TELEX_TEST_OLLAMA").expect("tests/real-model/run sets TELEX_TEST_OLLAMA");
    let pointed = Project::unconfigured([]).with_env("TELEX_BASE_URL", &address).with_env("TELEX_MODEL", "smol");
    let named = Project::unconfigured([]).with_env("TELEX_MODEL", "ollama/smol");
    assert_has(&named.run(&["-p", &format!("/local {address}")]).exits(0).out, "window of 8192 tokens");
    for project in [pointed, named] {
        let ask = |pairs: usize| {
            project.pipe(&[BRIEF, &["--max-tokens", "1", "Sum up."]].concat(), "many words ".repeat(pairs))
        };
        // The server's own window is 256 tokens.
        let events = ask(200).exits(4).events();
        let ends: Vec<_> = events.iter().filter(|event| event["type"] == "message_end").collect();
        assert!(ends.len() == 1 && ends[0]["usage"]["input"].as_u64() > Some(400), "{ends:?}");
        // This message fits alone, so Ollama would drop the ones before it.
        let continued = project.pipe(&[BRIEF, &["-c", "Sum up."]].concat(), "many words ".repeat(3950));
        assert_has(&continued.exits(1).err, "no more than 8192 tokens");
        assert_has(&ask(5000).exits(1).err, "no more than 8192 tokens");
    }
}

#[test]
#[ignore = "needs llama.cpp: run tests/real-model/run"]
fn local_recognises_llama_cpp_and_learns_its_window() {
    let project = project();
    let out = project.run(&["-p", &format!("/local {}", project.env["TELEX_BASE_URL"])]).exits(0).out;
    assert_has(&out, "window of 2048 tokens.\nThe model is now llamacpp/smol.");
}
