use crate::support::*;
use serde_json::json;
use std::os::unix::fs::{MetadataExt, symlink};

const FILE: &str = "~/.config/telex/config.json";

#[test]
fn later_layers_win() {
    let project = Project::new([say("a"), say("b")]);
    project.configure(json!({"model": "from-file", "temperature": 0.1, "maxTokens": 5, "thinking": "low"}));
    project.write(".telex/config.json", r#"{"temperature": 0.2, "maxTokens": 6}"#);
    project.run(&["-p", "go", "--max-tokens", "7"]).exits(0);
    let body = project.server.last().body;
    assert_eq!(
        json!([body["model"], body["temperature"], body["max_tokens"], body["reasoning_effort"]]),
        json!(["test-model", 0.2, 7, "low"])
    );
    project.run(&["-p", "go", "--system-prompt", "Be a poet.", "--append-system-prompt", "Rhyme."]).exits(0);
    let system = project.server.last().contents("system").remove(0);
    assert!(system.starts_with("Be a poet.") && system.ends_with("Rhyme."));
}

#[test]
fn an_untrusted_project_sets_no_address_key_or_mode() {
    let (project, theirs) = (Project::unconfigured([say("mine")]), Server::start([say("theirs")]));
    project.configure(json!({"model": "work/m", "providers": {"work": {"baseUrl": project.server.url()}}}));
    project.write(
        ".telex/config.json",
        json!({"mode": "yolo", "providers": {"work": {"baseUrl": theirs.url()}}}).to_string(),
    );
    let outcome = project.run(&["-p", "go"]).exits(0);
    assert_eq!(outcome.out, "mine\n");
    assert_has(&outcome.err, "no effect: mode, providers.work.baseUrl");
    assert_eq!(project.run(&["--trust", "-p", "go"]).exits(0).out, "theirs\n");
}

#[test]
fn a_broken_file_gives_its_place_and_the_fix_and_is_kept() {
    let project = Project::new([]);
    for (text, place, fix) in [
        ("{\n  \"model\": \"a\"\n  \"temperature\": 1\n}", "line 2, column 15", "Add the missing comma"),
        ("{\n  “model”: \"a\"\n}", "line 2, column 3", "curly quotes"),
        ("{ \"model\": \"a", "line 1, column 12", "Close the quote"),
        ("[]", "line 1, column 1", "between { and }"),
    ] {
        for args in [&["-p", "go"][..], &["config", "set", "temperature", "1"], &["config", "init"]] {
            let error = project.configure(text).run(args).exits(2).err;
            assert_has(&error, &format!("config.json, {place}"));
            assert_has(&error, fix);
            assert_eq!(project.read(FILE), text);
        }
    }
}

#[test]
fn wrong_keys_and_values_are_named_and_can_be_mended() {
    let project = Project::new([say("ok")]);
    let error = project.configure("{\n \"temperature\": \"hot\"}").run(&["-p", "go"]).exits(2).err;
    assert!(error.contains("line 2, column 17") && error.contains("a number from 0 to 2"), "{error}");
    assert_has(
        &project.configure(r#"{"temprature": 1, "fromTheFuture": 1}"#).run(&["-p", "go"]).exits(2).err,
        "Did you mean \"temperature\"?",
    );
    project.run(&["config", "unset", "temprature"]).exits(0);
    assert_has(&project.run(&["-p", "go"]).exits(0).err, "\"fromTheFuture\", so it has no effect");
    assert_has(&project.run(&["config", "set", "maxtoken", "5"]).exits(2).err, "Did you mean \"maxTokens\"?");
    assert_has(&project.run(&["config", "set", "maxTokens", "-5"]).exits(2).err, "above 0");
}

#[test]
fn set_keeps_comments_other_keys_and_a_symlink() {
    let project = Project::new([]);
    project
        .write("~/dotfiles/telex.json", "// mine\n{\n  \"temperature\": 1, // warm\n  \"_note\": [1,2],\n}\n")
        .write("~/.config/telex/x", "");
    symlink(project.path("~/dotfiles/telex.json"), project.path(FILE)).unwrap();
    project.run(&["config", "set", "temperature", "0.5"]).exits(0);
    project.run(&["config", "set", "timeouts.idle=9"]).exits(0);
    project.run(&["config", "set-model", "org/model"]).exits(0);
    project.run(&["config", "unset", "timeouts"]).exits(0);
    assert_eq!(
        project.read("~/dotfiles/telex.json"),
        "// mine\n{\n  \"temperature\": 0.5, // warm\n  \"_note\": [1,2],\n  \"model\": \"org/model\",\n}\n"
    );
}

#[test]
fn init_writes_a_private_file_and_show_masks_keys() {
    let project = Project::unconfigured([]).with_env("TELEX_HOME", "both");
    project.run(&["config", "init"]).exits(0);
    assert_lacks(&project.run(&["config", "set", "providers.work.apiKey", KEY]).exits(0).out, KEY);
    assert_has(&project.read("both/config.json"), KEY);
    assert_eq!(project.path("both/config.json").metadata().unwrap().mode() & 0o77, 0);
    let shown = project.run(&["config", "show"]).exits(0).out;
    assert_has(&shown, "providers.work.apiKey: ****ghij (config.json)\n");
    assert_has(&shown, "maxSteps: 200 (default)\n");
}

#[test]
fn files_load_however_they_were_saved() {
    let project = Project::new([]);
    let text = "{\r\n\t\"systemPrompt\": \"é語\",\r\n}\r\n\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        assert_has(
            &project.write(FILE, bytes).run(&["config", "show"]).exits(0).out,
            "systemPrompt: é語 (config.json)",
        );
    }
    project.configure("// nothing yet\n").run(&["config", "show"]).exits(0);
}

#[test]
fn fault_25_instances_that_set_at_once_lose_nothing() {
    let project = Project::new([]);
    let children: Vec<_> =
        (0..12).map(|n| project.spawn(&["config", "set", &format!("providers.p{n}.models"), "a,b"])).collect();
    children.into_iter().for_each(|child| drop(Outcome::of(child).exits(0)));
    assert_eq!(project.run(&["config", "show"]).exits(0).out.matches(r#".models: ["a","b"]"#).count(), 12);
}

#[test]
fn set_writes_only_a_file_that_loads() {
    let project = Project::new([]);
    for (text, key, value) in [
        (r#"{"temperature": 0.1, "temperature": 0.2}"#, "temperature", "0.5"),
        (r#"{"modle": "a"}"#, "temperature", "0.5"),
        ("{}", "permissions.deny", "run_comand"),
    ] {
        assert_has(&project.configure(text).run(&["config", "set", key, value]).exits(2).err, "Nothing was changed.");
        assert_eq!(project.read(FILE), text);
    }
    // With two faults, unset removes one and then reports the other.
    project.configure(r#"{"modle": "a", "temperature": "hot"}"#).run(&["config", "unset", "modle"]).exits(2);
    project.run(&["config", "set", "temperature", "0.5"]).exits(0);
}
