use crate::support::*;
use rustix::process::Signal;
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

fn narrated_read() -> Reply {
    Reply::stream().text("Let me look.").calls(&[("read_file", json!({"path": "a.txt"}))]).finish("tool_calls")
}

#[test]
fn stdout_holds_the_answer_and_one_newline() {
    let project = Project::new([narrated_read(), say("It says **hi**.\n\n")]);
    let outcome = project.write("a.txt", "hi\n").run(&["-p", "what is in a.txt?"]).exits(0);
    assert_eq!(outcome.out, "It says **hi**.\n");
    assert_eq!(outcome.err, "telex: Let me look.\ntool: read a.txt\nresult: 1 line\n");
    assert_eq!(project.server.requests().len(), 2);
}

#[test]
fn stream_writes_all_text_and_quiet_no_activity() {
    let project = Project::new([narrated_read(), say("Done.")]);
    let outcome = project.run(&["-p", "--stream", "-q", "go"]).exits(0);
    assert_eq!((outcome.out.as_str(), outcome.err.as_str()), ("Let me look.\nDone.\n", ""));
}

#[test]
fn json_events_come_in_order() {
    let project =
        Project::new([narrated_read(), Reply::stream().delta(json!({"reasoning": "Hm."})).text("Hi.").finish("stop")]);
    let events = project.write("a.txt", "hi\n").run(&["-p", "--json", "go"]).exits(0).events();
    let mut kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    kinds.dedup();
    assert_eq!(
        kinds.join(" "),
        "session agent_start turn_start message_update message_end tool_start tool_end message_update message_end turn_end agent_end"
    );
    assert_eq!(events[0]["cwd"], project.dir.to_str().unwrap());
    assert_eq!(
        events.iter().find(|event| event["type"] == "message_end").unwrap(),
        &json!({"type": "message_end", "model": "custom/test-model", "text": "Let me look.", "reasoning": "",
            "toolCalls": [{"id": "c0", "name": "read_file", "arguments": {"path": "a.txt"}}],
            "usage": {"input": 100, "cached": 60, "output": 10}})
    );
    assert!(events.contains(&json!({"type": "message_update", "reasoning": "Hm."})));
    assert_eq!(events.last().unwrap(), &json!({"type": "agent_end", "exit": 0, "error": null}));
}

#[test]
fn json_ends_with_agent_end_even_without_a_model() {
    let events = Project::unconfigured([]).run(&["-p", "--json", "go"]).exits(2).events();
    assert_has(events.last().unwrap()["error"].as_str().unwrap(), "No model is set up");
}

#[test]
fn piped_input_is_attached_or_is_the_prompt_and_never_a_command() {
    let project = Project::new([say("a"), say("b"), say("c")]);
    project.pipe(&["-p", "explain"], "\u{feff}line one\r\n").exits(0);
    project.pipe(&[], "/exit\n").exits(0);
    project.pipe(&["--no-stdin", "only this"], "not this").exits(0);
    let prompts: Vec<_> = project.server.requests().iter().flat_map(|request| request.contents("user")).collect();
    assert_eq!(prompts, ["explain\n\n<stdin>\nline one\n</stdin>", "/exit", "only this"]);
    assert_has(&project.pipe(&["-p"], " \n").exits(2).err, "There is no prompt");
    assert_has(&project.pipe(&["-p", "x"], b"\x7fELF\0\0").exits(2).err, "binary");
    assert_has(&project.pipe(&["-p", "x"], "y\n".repeat(9 << 20)).exits(2).err, "16 MB");
}

#[test]
fn fault_55_slow_input_is_awaited_with_a_word_of_explanation() {
    let project = Project::new([say("ok")]);
    let mut child = project.command(&["-p", "explain"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut note = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
    assert_has(&note, "--no-stdin");
    child.stdin.take().unwrap().write_all(b"late").unwrap();
    Outcome::of(child).exits(0);
    assert_has(&project.server.last().raw, "late");
}

#[test]
fn fault_56_failures_and_limits_have_their_own_codes() {
    let project = Project::new([Reply::status(400, r#"{"error":{"message":"nope"}}"#)]);
    assert_eq!(project.run(&["-p", "go"]).exits(1).out, "");
    project.run(&["--no-such-flag"]).exits(2);
    assert_has(&project.run(&["-p", "go", "--max-steps", "none"]).exits(2).err, "--max-steps must be a whole number");

    project.server.add([Reply::stream().text("Half an").finish("length")]);
    assert_eq!(project.run(&["-p", "go"]).exits(4).out, "Half an\n");

    let project = Project::new([narrated_read(), narrated_read(), say("never")]);
    assert_has(&project.run(&["-p", "go", "--max-steps", "2"]).exits(4).err, "limit of 2 steps");
    assert_eq!(project.server.requests().len(), 2);
}

#[test]
fn fault_56_a_signal_gives_128_and_its_number() {
    for (sent, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let project = Project::new([Reply::stream().text("Wait").hold()]);
        let child = project.spawn(&["--json", "go"]);
        project.server.await_requests(1);
        signal(child.id(), sent);
        assert_eq!(Outcome::of(child).exits(code).events().last().unwrap()["exit"], code);
    }
}

#[test]
fn a_call_cut_by_the_output_cap_is_not_run() {
    let write = [("write_file", json!({"path": "a.txt", "content": "half"}))];
    let project = Project::new([Reply::stream().calls(&write).finish("length"), say("ok")]);
    project.run(&["--yolo", "-p", "go"]).exits(4);
    assert!(!project.path("a.txt").exists());
    project.run(&["-c", "-p", "go on"]).exits(0);
    assert_has(&project.server.results()[0], "Not run");
}

#[test]
fn repeating_the_same_call_ends_the_run() {
    let project = Project::new(std::iter::repeat_with(narrated_read).take(20));
    assert_has(&project.run(&["-p", "go"]).exits(4).err, "loop");
    assert_eq!(project.server.requests().len(), 4);
}

#[test]
fn fault_57_what_needs_approval_is_refused_at_once() {
    let project = Project::new([call("write_file", json!({"path": "a.txt", "content": "x"})), say("I could not.")]);
    let outcome = project.run(&["-p", "--yes", "-q", "--mode", "normal", "go"]).exits(3);
    assert_eq!(outcome.out, "I could not.\n");
    assert_has(&outcome.err, "Refused to write a.txt");
    assert_has(&outcome.err, "--yolo");
    assert_has(&project.server.results()[0], "--yolo");
    assert!(!project.path("a.txt").exists());
}

#[test]
fn fault_58_a_closed_pipe_ends_the_run_quietly() {
    let endless = (0..500).fold(Reply::stream(), |reply, _| reply.text("more words\n").pause(10)).hold();
    let project = Project::new([endless]);
    let mut child = project.spawn(&["-p", "--stream", "go"]);
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    assert_eq!(Outcome::of(child).exits(0).err, "");
}

#[test]
fn slash_commands_need_no_model() {
    let project = Project::unconfigured([]);
    let help = project.run(&["-p", "/help"]).exits(0).out;
    for name in telex::commands::all().flat_map(|command| command.names()) {
        assert_has(&help, &format!("/{name}"));
    }
    assert_has(&project.run(&["-p", "/status"]).exits(0).out, "No model is set up");
    assert_has(&project.run(&["-p", "/statsu"]).exits(2).err, "Did you mean /status?");
    assert!(project.chats().is_empty());
}

#[test]
fn a_prompt_that_starts_with_a_path_is_no_command() {
    Project::new([say("ok")]).run(&["-p", "/etc/hosts is broken"]).exits(0);
}

#[test]
fn preview_fixes_a_bug_with_no_key_and_leaves_nothing() {
    let project = Project::unconfigured([]);
    let outcome = project.run(&["preview"]).exits(0);
    assert_has(&outcome.err, "scripted stand-in");
    assert_has(&outcome.err, "tool: edit total.sh");
    assert_has(&outcome.out, "the test passes");
    for folder in [project.dir.to_str().unwrap(), &project.env["TMPDIR"], &project.env["HOME"]] {
        assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0, "{folder}");
    }
}
