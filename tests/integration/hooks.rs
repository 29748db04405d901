//! Hooks and steering rules.

use crate::support::*;
use serde_json::{Value, json};

const HOOKS: &str = "~/.config/telex/hooks.json";
const STEERING: &str = "~/.config/telex/steering.json";

fn group(matcher: &str, hook: Value) -> Value {
    json!([{"matcher": matcher, "hooks": [hook]}])
}

fn command(command: &str) -> Value {
    json!({"type": "command", "command": command})
}

fn replying(reply: Value) -> Value {
    command(&format!("echo '{reply}'"))
}

fn hooked(events: Value, script: impl IntoIterator<Item = Reply>) -> Project {
    let project = Project::new(script);
    project.write(HOOKS, json!({"hooks": events}).to_string());
    project
}

fn touch() -> Value {
    json!({"command": "touch ran"})
}

#[test]
fn every_event_comes_in_order_with_its_fields() {
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "Notification",
        "PostToolUse",
        "Stop",
        "SessionEnd",
    ];
    let record = group("", command("cat >> $HOME/calls; echo ${TELEX_API_KEY-context}"));
    let project = hooked(
        events.iter().map(|event| (*event, record.clone())).collect(),
        [call("write_file", json!({"path": "a", "content": ""})), say("Done.")],
    );
    let mut terminal = Terminal::start(&project, &["--mode", "normal", "go"]);
    terminal.see("Allow it?").enter("yes").see("Done.").idle().send("\x04");
    terminal.exit_code();
    let calls: Vec<Value> = project.read("~/calls").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(calls.iter().map(|call| call["hook_event_name"].as_str().unwrap()).collect::<Vec<_>>(), events);
    assert_eq!(
        json!([calls[0]["source"], calls[1]["prompt"], calls[2]["tool_name"], calls[2]["cwd"]]),
        json!(["startup", "go", "Write", project.dir])
    );
    assert_eq!(calls[2]["tool_input"]["file_path"], json!(project.path("a")));
    assert_has(calls[5]["tool_response"].as_str().unwrap(), "Created a");
    assert_eq!(project.server.last().contents("user"), ["go\n\n<hook>\ncontext\n</hook>\n\n<hook>\ncontext\n</hook>"]);
}

#[test]
fn a_hook_blocks_even_in_yolo_and_so_does_one_that_cannot_be_heard() {
    let denying = Server::start([Reply::status(403, "policy says no")]);
    for (hook, reason) in [
        (command("echo not today >&2; exit 2"), "not today"),
        (
            replying(
                json!({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "by json"}}),
            ),
            "by json",
        ),
        (replying(json!({"decision": "block", "reason": "older form"})), "older form"),
        (json!({"type": "http", "url": denying.url(), "headers": {"x-team": "a"}}), "policy says no"),
        (json!({"command": "sleep 600", "timeout": 0.1}), "did not answer within 0.1 s"),
        (command("./no-such-guard"), "could not run"),
    ] {
        let project = hooked(json!({"PreToolUse": group("bash", hook)}), []);
        assert_has(&project.tool("run_command", touch()), reason);
        assert!(!project.path("ran").exists());
    }
    assert_eq!((&denying.last().body["tool_input"], denying.last().headers["x-team"].as_str()), (&touch(), "a"));
}

#[test]
fn a_hook_that_does_not_match_or_merely_fails_blocks_nothing() {
    let only_push = json!({"command": "exit 2", "if": "Bash(git push *)"});
    for hooks in [group("Edit|Bas", command("exit 2")), group("*", only_push), group("Bash", command("exit 1"))] {
        let project = hooked(json!({"PreToolUse": hooks}), []);
        project.tool("run_command", touch());
        assert!(project.path("ran").exists());
    }
}

#[test]
fn a_changed_call_passes_the_gate_again() {
    let project =
        hooked(json!({"PreToolUse": group("Bash", replying(json!({"updatedInput": {"command": "touch other"}})))}), []);
    project.tool("run_command", touch());
    assert!(project.path("other").exists() && !project.path("ran").exists());
    project.configure(json!({"permissions": {"deny": ["run_command(touch other)"]}}));
    assert_has(&project.tool("run_command", touch()), "denies this");
}

#[test]
fn hooks_can_vouch_for_a_call_comment_on_it_and_send_the_model_back() {
    let events = json!({
        "PreToolUse": group("Bash", replying(json!({"hookSpecificOutput": {"permissionDecision": "allow"}}))),
        "PostToolUse": group("Bash", command("echo lint failed >&2; exit 2")),
        "Stop": group("", command("grep -q '\"stop_hook_active\":true' || { echo run the tests >&2; exit 2; }")),
    });
    let project = hooked(events, [call("run_command", touch()), say("Early."), say("Late.")]);
    assert_eq!(project.run(&["--mode", "normal", "-p", "go"]).exits(0).out, "Late.\n");
    assert_eq!(project.server.results(), ["(No output.)\n[From a hook: lint failed]"]);
    assert_has(&project.server.last().contents("user")[1], "run the tests");
}

#[test]
fn a_refusal_in_yolo_does_not_advise_yolo() {
    let ask = replying(json!({"hookSpecificOutput": {"permissionDecision": "ask"}}));
    let project = hooked(json!({"PreToolUse": group("Bash", ask)}), [call("run_command", touch()), say("No.")]);
    assert_has(&project.run(&["--yolo", "-p", "go"]).err, "To allow it, run telex at a terminal.");
    assert_lacks(&project.server.results()[0], "--yolo");
}

#[test]
fn steering_rules_block_inject_and_refuse_tools() {
    let rules = json!({"rules": [
        {"id": "prod", "match": {"keyword": "Production"}, "action": "block", "message": "Not from here."},
        {"id": "prs", "match": {"intent": "pr"}, "action": "inject", "inject": "Use the template."},
        {"id": "shell", "match": {"tool": "bash"}, "action": "noop", "message": "No shell."},
    ]});
    let project = Project::new([say("a"), say("b")]);
    assert_has(
        &project.write(STEERING, rules.to_string()).run(&["-p", "deploy to PRODUCTION"]).exits(3).err,
        "Not from here.",
    );
    project.run(&["-p", "open a PR"]).exits(0);
    project.run(&["-p", "print it"]).exits(0);
    let prompts: Vec<_> = project.server.requests().iter().flat_map(|request| request.contents("user")).collect();
    assert_eq!(prompts, ["open a PR\n\n<note>\nUse the template.\n</note>", "print it"]);
    assert_has(&project.tool("run_command", touch()), "No shell.");
    assert_has(&project.run(&["-p", "/hooks"]).exits(0).out, "prod: block on keyword \"Production\". Not from here.");
}

#[test]
fn a_broken_file_is_an_error_that_gives_its_place() {
    for (file, text, expected) in [
        (
            HOOKS,
            "{\"hooks\": {\n  \"PreTooluse\": []}}",
            "line 2, column 3: telex has no event \"PreTooluse\".\nDid you mean \"PreToolUse\"?",
        ),
        (HOOKS, r#"{"Stop": [{"hooks": [{"type": "command", "comand": "x"}]}]}"#, "has no \"command\""),
        (HOOKS, r#"{"Stop": [{"matcher": "(", "hooks": []}]}"#, "not a regular expression"),
        (HOOKS, r#"{"hooks": {"Stop": [{"command": "x"}]}}"#, "hooks.json, line 1"),
        (STEERING, r#"{"rules": [{"match": {"keyword": "x"}, "action": "blok"}]}"#, "expected one of `block`"),
        (STEERING, r#"{"rules": [{"id": "a", "match": {}, "action": "block"}]}"#, "has nothing to match"),
        (STEERING, "{\"rules\": [", "steering.json, line 1"),
    ] {
        assert_has(&Project::new([]).write(file, text).run(&["-p", "go"]).exits(2).err, expected);
    }
}
