//! Profiles, failover, routes, and other models standing in.

use crate::support::*;
use serde_json::{Value, json};

/// A project whose provider is `main`, and a second server that is the provider `spare`.
fn two(
    main: impl IntoIterator<Item = Reply>,
    spare: impl IntoIterator<Item = Reply>,
    mut settings: Value,
) -> (Project, Server) {
    let (project, spare) = (Project::unconfigured(main), Server::start(spare));
    settings["providers"]["main"] = json!({"baseUrl": project.server.url(), "apiKey": "main-key"});
    (settings["providers"]["spare"]["baseUrl"], settings["providers"]["spare"]["apiKey"]) =
        (spare.url().into(), "spare-key".into());
    settings["model"] = "main/a".into();
    project.configure(settings);
    (project, spare)
}

#[test]
fn a_turn_moves_down_the_chain_with_nothing_doubled_and_the_next_starts_at_the_top() {
    let append = call("run_command", json!({"command": "echo once >> log"}));
    let main = [append, Reply::stream().text("Half an ").hang_up(), say("Back.")];
    let settings = json!({"fallbackModels": ["dead/x", "profile:gone", "profile:cool"], "profiles": {"cool": {"model": "spare/b", "temperature": 0.1}},
        "providers": {"dead": {"baseUrl": "http://127.0.0.1:1/v1"}}});
    let (project, spare) = two(main, [call("list_files", json!({})), say("Whole answer.")], settings);
    let outcome = project.run(&["--yolo", "-p", "go"]).exits(0);
    assert_eq!((outcome.out.as_str(), project.read("log").as_str()), ("Whole answer.\n", "once\n"));
    assert!(
        outcome.err.contains("profile:gone is passed over") && outcome.err.contains("Moving on to spare/b."),
        "{}",
        outcome.err
    );
    assert_eq!(
        (spare.last().key(), &spare.last().body["temperature"], spare.results().len()),
        (Some("spare-key"), &json!(0.1), 2)
    );
    assert_lacks(&spare.last().raw, "Half");
    assert_eq!(project.run(&["-c", "-p", "again"]).exits(0).out, "Back.\n");
}

#[test]
fn only_an_outage_fails_over() {
    for (status, code, spare_requests) in [(429, 0, 1), (503, 0, 1), (401, 1, 0), (400, 1, 0)] {
        let (project, spare) = two(
            [Reply::status(status, "").header("retry-after", "600")],
            [say("ok")],
            json!({"fallbackModels": ["spare/b"]}),
        );
        project.run(&["-p", "go"]).exits(code);
        assert_eq!((project.server.requests().len(), spare.requests().len()), (1, spare_requests));
    }
}

#[test]
fn the_chain_is_edited_by_arguments_or_by_picker() {
    let (project, _spare) = two([], [], json!({}));
    let edit = |arguments: &str| project.run(&["-p", &format!("/fallback {arguments}")]).exits(0).out;
    assert_eq!(edit("set spare/b, c"), "1: spare/b\n2: main/c\n");
    assert_eq!(edit("rm 1"), "1: main/c\n");
    assert_has(&project.run(&["-p", "/fallback add profile:none"]).exits(2).err, "There is no profile");
    Terminal::start(&project, &["--plain"])
        .idle()
        .enter("/fallback")
        .see("2. Remove main/c")
        .enter("2")
        .see("There are no fallback models");
}

#[test]
fn a_route_chooses_the_model_for_one_turn() {
    let (project, _spare) = two(vec![say("main"); 3], vec![say("spare"); 2], json!({}));
    project.run(&["-p", "/route add test spare/b"]).exits(0);
    assert_eq!(
        project.run(&["-p", r"/route add /^re view\d/ spare/c"]).exits(0).out,
        "1: test goes to spare/b\n2: /^re view\\d/ goes to spare/c\n"
    );
    assert_eq!(project.run(&["-p", "run the TESTS"]).exits(0).out, "spare\n");
    let answer = |prompt| project.run(&["-c", "-p", prompt]).exits(0).out;
    assert_eq!([answer("the latest"), answer("Re view7")], ["main\n", "spare\n"]);
    Terminal::start(&project, &["--plain"])
        .idle()
        .enter("/route")
        .see("2. test goes")
        .enter("2")
        .see("1. Switch it off")
        .enter("1")
        .see("(off)");
    assert_eq!(answer("test"), "main\n");
    assert_has(&project.run(&["-p", "/route add /(/ spare/b"]).exits(2).err, "not a valid regular expression");
    assert_has(&project.configure(json!({"routes": [{"match": "x"}]})).run(&["-p", "go"]).exits(2).err, "Route 1");
}

#[test]
fn a_resumed_chat_keeps_its_effort_unless_a_flag_names_another() {
    let project = Project::new([say("a"), say("b"), say("c")]);
    project.run(&["--thinking", "high", "-p", "go"]).exits(0);
    project.run(&["-c", "-p", "on"]).exits(0);
    assert_eq!(project.server.last().body["reasoning_effort"], "high");
    project.run(&["-c", "--thinking", "low", "-p", "on"]).exits(0);
    assert_eq!(project.server.last().body["reasoning_effort"], "low");
}

#[test]
fn a_profile_keeps_a_model_its_options_and_a_passing_address() {
    let mut project = Project::new([say("a"), say("b")]);
    project.run(&["--thinking", "high", "--temperature", "0.3", "profile", "save", "deep"]).exits(0);
    project.env.retain(|name, _| !name.starts_with("TELEX_"));
    assert_eq!(project.run(&["profile", "list"]).exits(0).out, "deep: deep/test-model\n");
    project.run(&["--profile", "deep", "--temperature", "1", "-p", "go"]).exits(0);
    assert_eq!((project.server.last().key(), &project.server.last().body["temperature"]), (Some(KEY), &json!(1.0)));
    project.run(&["profile", "use", "deep"]).exits(0);
    project.run(&["-p", "go"]).exits(0);
    assert_eq!(project.server.last().body["reasoning_effort"], "high");
    Terminal::start(&project, &[])
        .see("deep/test-model (high) · default")
        .idle()
        .enter("/reload")
        .see("Read the settings")
        .idle()
        .enter("/status")
        .see("(thinking: high)");
    assert_has(&project.run(&["--profile", "depe", "-p", "go"]).exits(2).err, "Did you mean \"deep\"?");
    project.run(&["profile", "remove", "deep"]).exits(0);
    assert_has(&project.run(&["-p", "/status"]).exits(0).out, "model: deep/test-model\n");
}

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

#[test]
fn fault_23_a_rejected_image_becomes_a_note_for_good() {
    let rejection = Reply::status(400, r#"{"error":{"message":"Could not process image"}}"#);
    let project = Project::new([say("Seen."), rejection, say("Without."), say("Still fine.")]);
    project.write("good.png", PNG).write("bad.png", [PNG, b"broken"].concat()).run(&["-p", "see @good.png"]).exits(0);
    assert_has(&project.run(&["-c", "-p", "and @bad.png"]).exits(0).err, "An image is left out");
    project.run(&["-c", "-p", "go on"]).exits(0);
    let requests = project.server.requests();
    assert_eq!(
        requests.iter().map(|request| request.raw.matches("data:image").count()).collect::<Vec<_>>(),
        [1, 2, 1, 1]
    );
    assert!(requests[3].extends(&requests[2]));
}

#[test]
fn the_vision_model_describes_an_image_once_for_a_model_that_cannot_see() {
    let (project, seer) = (
        Project::unconfigured([call("read_file", json!({"path": "a.png"})), say("One."), say("Two.")]),
        Server::start([say("A red button.")]),
    );
    let providers = json!({"groq": {"baseUrl": project.server.url()}, "eyes": {"baseUrl": seer.url()}});
    project
        .configure(json!({"model": "groq/openai/gpt-oss-120b", "visionModel": "eyes/v", "providers": providers}))
        .write("a.png", PNG);
    assert_has(
        &project.run(&["-p", "go"]).exits(0).err,
        "eyes/v described an image, as groq/openai/gpt-oss-120b cannot see.",
    );
    project.run(&["-c", "-p", "again"]).exits(0);
    assert!(project.server.results()[0].contains("A red button.") && !project.server.last().raw.contains("data:image"));
    assert!(seer.requests().len() == 1 && seer.last().raw.contains("data:image"));
    assert_has(&project.run(&["usage"]).exits(0).out, "eyes/v: 1 request");
}

#[test]
fn the_search_model_searches_and_a_line_says_so() {
    let item =
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It is 1.95."}]});
    let found = [
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {}}),
    ];
    let found = found.iter().fold(Reply::stream(), |reply, event| reply.raw(format!("data: {event}\n\n")));
    let settings = json!({"searchModel": "spare/s", "providers": {"spare": {"wire": "responses"}}});
    let (project, spare) = two([call("web_search", json!({"query": "rust version"})), say("Done.")], [found], settings);
    assert_has(&project.run(&["--yolo", "-p", "go"]).exits(0).err, "spare/s searched the web for main/a.");
    assert_eq!(spare.last().body["tools"][0]["type"], "web_search");
    assert_has(&project.server.results()[0], "It is 1.95.");
}

#[test]
fn reasoning_that_the_provider_no_longer_accepts_is_left_out() {
    let signed =
        Reply::stream().delta(json!({"reasoning_details": [{"signature": "stale"}]})).text("One.").finish("stop");
    let project = Project::new([
        signed,
        Reply::status(400, r#"{"error":"Invalid `signature` in `thinking` block"}"#),
        say("Two."),
    ]);
    project.run(&["-p", "go"]).exits(0);
    assert_eq!(project.run(&["-c", "-p", "go on"]).exits(0).out, "Two.\n");
    assert_eq!(
        project.server.requests().iter().map(|request| request.raw.contains("stale")).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[test]
fn a_given_key_belongs_to_the_provider_that_the_run_starts_on() {
    let settings = json!({"fallbackModels": ["main/a"], "profiles": {"other": {"model": "spare/b"}}});
    let (project, spare) = two([], [], settings);
    for start in [&["--profile", "other"][..], &["--model", "spare/b"], &["-c"]] {
        spare.add([Reply::status(503, "")]);
        project.server.add([say("ok")]);
        project.run(&[start, &["--api-key", "given", "-p", "go"]].concat()).exits(0);
        assert_eq!((spare.last().key(), project.server.last().key()), (Some("given"), Some("main-key")), "{start:?}");
    }
    let moved = Server::start([say("Moved.")]);
    assert_eq!(project.run(&["--profile", "other", "--base-url", &moved.url(), "-p", "go"]).exits(0).out, "Moved.\n");
}

#[test]
fn the_provider_flag_outranks_the_saved_model() {
    let (project, spare) = two([], [say("1"), say("2")], json!({"providers": {"spare": {"models": ["b"]}}}));
    project.run(&["--provider", "spare", "-p", "go"]).exits(0);
    assert_eq!(spare.last().body["model"], "b");
    project.run(&["--provider", "spare", "--model", "c", "-p", "go"]).exits(0);
    assert_eq!(spare.last().body["model"], "c");
}

#[test]
fn a_slip_in_a_models_name_is_not_taken_for_an_id() {
    let (project, _spare) = two([], [], json!({}));
    for command in ["/fallback set groq/foo", "/route add x groq/foo"] {
        assert_has(&project.run(&["-p", command]).exits(2).err, "There is no key for Groq.");
    }
    project.run(&["-p", "/fallback set main/groq/foo"]).exits(0);
    project.run(&["-p", "/model spare/b extra"]).exits(2);
    project.server.add([Reply::status(404, "")]);
    assert_lacks(&project.run(&["-p", "/model list"]).err, "has no model");
}

#[test]
fn a_key_variable_with_no_address_stays_with_the_first_provider() {
    let project = Project::unconfigured([say("ok")]).with_env("TELEX_API_KEY", "loose");
    let spare = Server::start([Reply::status(503, "")]);
    let providers = json!({"main": {"baseUrl": project.server.url()}, "spare": {"baseUrl": spare.url()}});
    project.configure(json!({"providers": providers, "fallbackModels": ["main/a"]}));
    project.run(&["--model", "spare/b", "-p", "go"]).exits(0);
    assert_eq!((spare.last().key(), project.server.last().key()), (Some("loose"), None));
}
