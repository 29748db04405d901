use crate::support::*;
use serde_json::json;

fn key_sent(project: &Project, args: &[&str]) -> Option<String> {
    project.server.add([say("ok")]);
    project.run(&[args, &["-p", "go"]].concat()).exits(0);
    project.server.last().key().map(str::to_owned)
}

#[test]
fn keys_resolve_in_order() {
    let mut project = Project::unconfigured([]);
    let url = project.server.url();
    project.configure(json!({"providers": {"openrouter": {"baseUrl": url}}}));
    project.write("~/.config/telex/.env", "\u{feff}# keys\r\nexport OPENROUTER_API_KEY=\"from-dotenv\"\r\n");
    assert_eq!(key_sent(&project, &[]).unwrap(), "from-dotenv");
    assert_has(project.server.last().body["model"].as_str().unwrap(), "claude");
    project = project.with_env("OPENROUTER_API_KEY", "from-env\n");
    assert_eq!(key_sent(&project, &[]).unwrap(), "from-env");
    project.configure(json!({"providers": {"openrouter": {"baseUrl": url, "apiKey": "from-config"}}}));
    assert_eq!(key_sent(&project, &[]).unwrap(), "from-config");
    project.write(
        "~/.local/share/telex/credentials.json",
        json!({"openrouter": {"apiKey": "stored", "baseUrl": url}}).to_string(),
    );
    assert_eq!(key_sent(&project, &[]).unwrap(), "stored");
    assert_eq!(key_sent(&project, &["--api-key", "from-flag"]).unwrap(), "from-flag");
}

#[test]
fn a_usual_variable_is_a_whole_configuration() {
    let status = Project::unconfigured([]).with_env("MISTRAL_API_KEY", KEY).run(&["-p", "/status"]).exits(0).out;
    assert!(status.contains("model: mistral/") && status.contains("****ghij, from MISTRAL_API_KEY"), "{status}");
}

#[test]
fn a_key_goes_only_to_its_own_address() {
    let project = Project::unconfigured([]).with_env("OPENAI_API_KEY", "openai-key").with_env("XAI_API_KEY", "xai-key");
    let url = project.server.url();
    assert_eq!(key_sent(&project, &["--base-url", &url, "-m", "openai/gpt-oss-20b"]), None);
    assert_eq!(project.server.last().body["model"], "openai/gpt-oss-20b");
    assert_eq!(key_sent(&project, &["--base-url", &url, "--provider", "xai"]), None);

    let project = project.with_env("TELEX_BASE_URL", "http://127.0.0.1:1/v1").with_env("TELEX_API_KEY", "own-key");
    assert_eq!(key_sent(&project, &["--base-url", &url, "-m", "m"]), None);
    project.configure(json!({"providers": {"work": {"baseUrl": url}}}));
    assert_eq!(key_sent(&project, &["--provider", "work", "-m", "m"]), None);
    assert_eq!(key_sent(&project, &["-m", "work/m"]), None);
}

#[test]
fn a_redirect_is_reported_and_not_followed() {
    let elsewhere = Server::start([say("caught")]);
    let project = Project::new([Reply::status(307, "").header("location", &elsewhere.url())]);
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "redirects to");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_model_may_be_named_in_several_ways() {
    let project = Project::unconfigured([]);
    project.configure(
        json!({"providers": {"work": {"baseUrl": project.server.url() + "/", "models": ["first", "second"]}}}),
    );
    for (args, id) in [
        (&[][..], "first"),
        (&["-m", "second"], "second"),
        (&["-m", "work/org/x"], "org/x"),
        (&["-m", "org/x"], "org/x"),
    ] {
        key_sent(&project, args);
        assert_eq!(
            (project.server.last().body["model"].as_str(), project.server.last().target.as_str()),
            (Some(id), "/v1/chat/completions")
        );
    }
    assert_has(&project.run(&["--provider", "wrok", "-p", "go"]).exits(2).err, "Did you mean \"work\"?");
    assert_has(&Project::unconfigured([]).run(&["-m", "groq/x", "-p", "go"]).exits(2).err, "Set GROQ_API_KEY");
}

#[test]
fn reasoning_state_goes_back_only_to_the_model_that_made_it() {
    let detail = |fields| json!({"reasoning_content": "Hm.", "reasoning_details": [fields]});
    let thinking = Reply::stream()
        .delta(detail(json!({"index": 0, "text": "a"})))
        .delta(detail(json!({"index": 0, "text": "b", "signature": "sig"})));
    let project = Project::new([thinking.calls(&[("list_files", json!({}))]).finish("stop"), say("a"), say("b")]);
    project.run(&["-p", "go"]).exits(0);
    let replayed = &project.server.last().body["messages"][2];
    assert_eq!(replayed["reasoning_details"], json!([{"index": 0, "text": "ab", "signature": "sig"}]));
    assert_eq!(replayed["reasoning_content"], "Hm.Hm.");
    project.run(&["-c", "-m", "other", "-p", "go"]).exits(0);
    assert_lacks(&project.server.last().raw, "reasoning_");
}

#[test]
fn the_wizard_checks_before_it_saves() {
    let models = || Reply::status(200, r#"{"data":[{"id":"alpha"},{"id":"beta"}]}"#);
    let project = Project::unconfigured([Reply::status(401, "{}"), models(), say("OK"), say("Hello there.")]);
    let terminal = Terminal::start(&project, &["hi"]);
    terminal
        .see("A custom address")
        .await_raw_mode()
        .send("custom")
        .until("one choice", |text| !text.contains("OpenRouter"))
        .enter("");
    terminal.see("Address").enter(&project.server.url()).see("Key").enter("wrong-key");
    terminal.see("did not accept the key").until("the question again", |text| text.matches("Key (").count() == 2);
    assert!(!project.path("~/.config").exists());
    terminal
        .enter(KEY)
        .see("beta")
        .await_raw_mode()
        .send("beta")
        .until("one choice", |text| !text.contains("alpha"))
        .enter("");
    terminal.see("without asking?\n  Type to search").await_raw_mode().enter("").see("Hello there.");
    assert_lacks(&(terminal.raw() + &project.read("~/.config/telex/config.json")), KEY);
    assert_eq!(key_sent(&project, &[]).unwrap(), KEY);
    assert_eq!(project.server.last().body["model"], "beta");
}
