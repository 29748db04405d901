use crate::support::*;
use serde_json::{Value, json};

fn answer(value: Value) -> Reply {
    Reply::status(200, &format!("{value}\n"))
}

fn version() -> Reply {
    answer(json!({"version": "0.24.0"}))
}

fn shown() -> Reply {
    answer(json!({"model_info": {"general.architecture": "llama", "llama.context_length": 32768}}))
}

/// What Ollama says when it is asked about itself after a reply.
fn probes() -> [Reply; 3] {
    [version(), answer(json!({"models": [{"name": "test-model:latest", "context_length": 2048}]})), shown()]
}

fn from_ollama() -> Reply {
    Reply::stream().raw("data: {\"system_fingerprint\":\"fp_ollama\",\"choices\":[]}\n\n")
}

fn native(message: Value) -> Reply {
    let last = json!({"done": true, "done_reason": "stop", "prompt_eval_count": 900, "eval_count": 5});
    answer(json!({"message": message, "done": false})).raw(format!("{last}\n"))
}

fn too_long() -> Reply {
    Reply::status(400, r#"{"error":"the input length exceeds the context length"}"#)
}

fn settings(project: &Project) -> Value {
    serde_json::from_str(&project.read("~/.config/telex/config.json")).unwrap()
}

#[test]
fn fault_62_a_reply_to_a_chat_that_ollama_may_have_cut_is_asked_for_again() {
    let cut = from_ollama().text("Cut.").calls(&[("write_file", json!({"path": "cut", "content": ""}))]);
    let project = Project::new([cut.finish("tool_calls")]);
    let write = json!({"function": {"name": "write_file", "arguments": {"path": "whole", "content": "x"}}});
    project.server.add(probes());
    project.server.add([native(json!({"tool_calls": [write]})), native(json!({"content": "Whole."}))]);
    assert_eq!(project.run(&["--yolo", "-p", &"word ".repeat(3000)]).exits(0).out, "Whole.\n");
    assert!(project.path("whole").exists() && !project.path("cut").exists());
    let last = project.server.last();
    assert_eq!((last.target.as_str(), &last.body["truncate"]), ("/api/chat", &json!(false)));
    assert_eq!(last.body["options"]["num_ctx"], 16384);
    assert_eq!(last.messages()[2]["tool_calls"][0]["function"]["arguments"]["path"], "whole");
    assert_eq!(last.messages()[3]["tool_name"], "write_file");
}

#[test]
fn fault_62_the_window_grows_to_its_limit_and_then_the_chat_is_refused() {
    let project = Project::new([from_ollama().text("Short.").finish("stop")]);
    project.server.add(probes());
    let brief = ["--no-tools", "--system-prompt", "Be brief.", "-p", "hello"];
    assert_eq!(project.run(&brief).exits(0).out, "Short.\n");
    project.server.add([too_long(), too_long(), too_long()]);
    assert_has(&project.run(&brief).exits(1).err, "no more than 32768 tokens");
    let windows: Vec<_> = project.server.requests()[4..].iter().map(|r| r.body["options"]["num_ctx"].clone()).collect();
    assert_eq!(windows, [8192, 16384, 32768]);
    project.configure(json!({"contextTokens": 4000})).server.add([too_long()]);
    assert_has(&project.run(&brief).exits(1).err, "Raise the contextTokens");
}

#[test]
fn fault_62_a_cut_behind_a_gateway_is_seen_in_the_count_of_tokens() {
    let cut = from_ollama().text("Cut.").stop("stop").usage(json!({"prompt_tokens": 512}));
    let outcome = Project::new([cut, Reply::status(404, "")]).run(&["-p", &"word ".repeat(3000)]).exits(1);
    assert_has(&outcome.err, "OLLAMA_CONTEXT_LENGTH");
    assert_lacks(&outcome.out, "Cut.");
}

#[test]
fn a_server_at_an_address_gets_a_profile_and_its_real_window() {
    let model = json!({"id": "smol", "owned_by": "llamacpp", "meta": {"n_ctx": 2048}});
    let project = Project::unconfigured([answer(json!({"data": [model]}))]);
    let out = project.run(&["-p", &format!("/local 127.0.0.1:{}", project.server.port)]).exits(0).out;
    assert_has(&out, "window of 2048 tokens.\nThe model is now llamacpp/smol.");
    assert_eq!(settings(&project)["profiles"]["llamacpp"]["model"], "llamacpp/smol");
    assert_eq!(settings(&project)["providers"]["llamacpp"]["baseUrl"], project.server.url());
    assert_has(&project.run(&["models"]).exits(0).out, "window, no charge");
}

#[test]
fn a_missing_model_is_pulled_once_the_user_agrees() {
    let empty = || answer(json!({"data": null}));
    let steps = [0, 30, 60, 100].map(|done| format!("{}\n", json!({"digest": "a", "total": 100, "completed": done})));
    let pulled = Reply::status(200, &steps.concat()).raw("{\"status\":\"success\"}\n");
    let project = Project::unconfigured([empty(), empty(), answer(json!({"error": "no such file"}))]);
    project.server.add([empty(), pulled, shown()]);
    let (host, other) = (format!("127.0.0.1:{}", project.server.port), Server::start([]));
    let other = json!({"baseUrl": other.url()});
    let project = project.with_env("OLLAMA_HOST", &host);
    project.configure(json!({"providers": {"llamacpp": other, "lmstudio": other, "vllm": other}}));
    assert_has(&project.run(&["-p", "/local tiny:1b"]).exits(2).err, "--yes");
    assert_has(&project.run(&["--yes", "-p", "/local tiny:1b"]).exits(1).err, "no such file");
    let outcome = project.run(&["--yes", "-p", "/local tiny:1b"]).exits(0);
    assert_has(&outcome.err, "tiny:1b: 60%");
    assert_has(&outcome.out, "window of 32768 tokens");
    assert_eq!(settings(&project)["profiles"]["ollama"]["model"], "ollama/tiny:1b");
    assert_has(&project.run(&["-p", "/local"]).exits(1).err, "No local server answered");
}

#[test]
fn a_key_does_not_follow_a_provider_to_another_address() {
    let project = Project::unconfigured([answer(json!({"data": [{"id": "m", "owned_by": "vllm"}]}))]);
    project.configure(json!({"providers": {"vllm": {"baseUrl": Server::start([]).url(), "apiKey": KEY}}}));
    assert_has(&project.run(&["-p", &format!("/local {}", project.server.url())]).exits(2).err, "has a key for");
    assert!(project.server.last().key().is_none());
}

#[test]
fn an_empty_ollama_offers_a_download_with_a_bar() {
    let half = answer(json!({"digest": "a", "total": 100, "completed": 50}));
    let pulled = half.hold().raw("{\"status\":\"success\"}\n");
    let project = Project::new([answer(json!({"data": null})), version(), pulled, shown()]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().enter(&format!("/local {}", project.server.url())).see("qwen3:8b").await_raw_mode().enter("");
    terminal.see("[##########----------] 50%");
    project.server.release();
    terminal.see("The model is now ollama/qwen3:8b.");
}
