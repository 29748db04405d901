use crate::support::*;
use serde_json::{Value, json};

const KNOWN: &str = "~/.local/share/telex/models/known.tsv";

fn listing(models: Value) -> Reply {
    Reply::status(200, &json!({"data": models}).to_string())
}

fn with_provider(name: &str, script: impl IntoIterator<Item = Reply>) -> Project {
    let project = Project::unconfigured(script);
    project.configure(json!({"providers": {name: {"baseUrl": project.server.url(), "apiKey": KEY}}}));
    project
}

#[track_caller]
fn row(out: &str, name: &str) -> String {
    let found = out.lines().find(|line| line.split_whitespace().any(|word| word.trim_end_matches(':') == name));
    found.unwrap_or_else(|| panic!("no {name} in:\n{out}")).into()
}

fn catalogue(date: &str) -> String {
    let model =
        json!({"tool_call": true, "last_updated": date, "limit": {"context": 5000}, "cost": {"input": 7, "output": 9}});
    json!({"anthropic": {"models": {"brand-new": model, "no-tools": {"tool_call": false}}}}).to_string()
}

#[test]
fn the_built_in_list_stands_in_for_a_provider_that_is_down() {
    let outcome = with_provider("anthropic", [Reply::status(500, "")]).run(&["models", "list", "sonnet"]).exits(0);
    assert_has(&row(&outcome.out, "anthropic/claude-sonnet-5-5"), "window, $2 in, $10 out");
    assert_lacks(&outcome.out, "haiku");
    assert_has(&outcome.err, "not up to date");
}

#[test]
fn a_listing_is_shared_until_it_is_stale() {
    let priced =
        json!({"id": "a/b", "context_length": 64000, "pricing": {"prompt": "0.0000003", "completion": "0.000002"}});
    let project = with_provider("openrouter", [listing(json!([priced])), listing(json!([{"id": "a/later"}]))]);
    for _ in 0..2 {
        assert_has(&row(&project.run(&["models"]).exits(0).out, "openrouter/a/b"), "64k window, $0.3 in, $2 out");
    }
    assert_eq!(project.server.requests().len(), 1);
    let saved = project.read(KNOWN);
    project.write(KNOWN, saved.replacen(saved.lines().next().unwrap().rsplit('\t').next().unwrap(), "1", 1));
    let out = project.run(&["models"]).exits(0).out;
    assert!(out.contains("a/later") && !out.contains("a/b"), "{out}");
}

#[test]
fn a_custom_provider_borrows_a_window_and_never_a_price() {
    let project = Project::new([listing(json!([{"id": "claude-sonnet-5-5"}, {"id": "bad\tid"}]))]);
    project.write(KNOWN, b"\xff\0 damaged\n\t\t\n");
    let out = project.run(&["models"]).exits(0).out;
    assert!(row(&out, "custom/claude-sonnet-5-5").ends_with("window"), "{out}");
    assert_lacks(&out, "bad");
}

#[test]
fn the_newer_catalogue_wins() {
    let project = with_provider("anthropic", [Reply::status(200, &catalogue("2999-01-01"))]);
    project.run(&["config", "set", "catalogueUrl", &project.server.url()]).exits(0);
    assert_has(&project.run(&["models", "refresh"]).exits(0).out, "1 model,");
    assert!(project.server.last().key().is_none());
    project.write("bad.json", "[]").write("old.json", catalogue("2001-01-01"));
    assert_has(&project.run(&["models", "refresh", "bad.json"]).exits(1).err, "not a catalogue");
    assert_has(&row(&project.run(&["models"]).out, "anthropic/brand-new"), "$7 in, $9 out");
    assert_has(&project.run(&["models", "refresh", "old.json"]).exits(0).err, "built-in catalogue is newer");
    assert_lacks(&project.run(&["models"]).out, "brand-new");
}

#[test]
fn favourites_and_recent_models_come_first() {
    let project = Project::new([listing(json!([{"id": "a"}, {"id": "b"}, {"id": "c"}]))]);
    assert_has(&project.run(&["models", "fav", "c"]).exits(0).out, "custom/c is now a favourite");
    project.run(&["-p", "/model unlisted"]).exits(0);
    let out = project.run(&["models"]).exits(0).out;
    let places = ["custom/c", "custom/test-model", "custom/unlisted", "custom/a"].map(|name| out.find(name).unwrap());
    assert!(places.is_sorted(), "{out}");
    assert_has(&project.run(&["models", "fav", "c"]).exits(0).out, "no longer");
}

#[test]
fn the_picker_does_not_wait_for_a_listing_and_toggles_favourites() {
    let project = with_provider("anthropic", [Reply::status(200, "").hold()]);
    let terminal = Terminal::start(&project, &["--plain"]);
    terminal.idle().enter("/model").see("1. claude-sonnet-5-5: current").see("Type a number");
    project.server.await_requests(1);
    terminal.enter("favourites").until("a second list", |text| text.matches("Type a number").count() == 2);
    terminal.enter("1").see("1. claude-sonnet-5-5: favourite");
    assert_has(&project.read("~/.config/telex/config.json"), "favoriteModels");
}

#[test]
fn thinking_sets_the_effort_of_this_chat() {
    let project = Project::new([say("One."), say("Two.")]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().send("/thinking high\r/model fav\r/model other\rhello\r").see("One.").idle();
    assert_eq!(project.server.last().body["reasoning_effort"], "high");
    terminal.send("/thinking default\ragain\r").see("Two.");
    assert!(project.server.last().body["reasoning_effort"].is_null());
    assert_has(&project.run(&["-p", "/thinking hard"]).exits(2).err, "Use one of default, off");
    assert_has(&project.run(&["--model", "gpt-4o", "-p", "/thinking high"]).exits(2).err, "does not reason");
}
