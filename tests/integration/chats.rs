use crate::support::*;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::MetadataExt;

fn interrupted_during_a_command(ending: Signal) -> Project {
    let slow = ("run_command", json!({"command": "echo $$ > pid; sleep 600"}));
    let project = Project::new([calls(&[("list_files", json!({})), slow, ("list_files", json!({}))]), say("Back.")]);
    let child = project.spawn(&["--yolo", "-p", "first"]);
    project.await_pid("pid");
    signal(child.id(), ending);
    Outcome::of(child);
    project
}

#[test]
fn fault_21_interrupted_calls_get_results() {
    let project = interrupted_during_a_command(Signal::INT);
    project.run(&["-c", "-p", "again"]).exits(0);
    let results = project.server.results();
    assert!(results[1].contains("Cancelled by the user") && results[2].contains("before this call ran"), "{results:?}");
}

#[test]
fn fault_22_a_killed_chat_resumes_despite_an_unfinished_line() {
    let project = interrupted_during_a_command(Signal::KILL);
    let log = project.chats().remove(0);
    fs::write(&log, fs::read_to_string(&log).unwrap() + r#"{"id":9,"parent":8,"ty"#).unwrap();
    project.server.add([say("Again.")]);
    for prompt in ["second", "third"] {
        assert_eq!(project.run(&["-c", "-p", prompt]).exits(0).err, "");
    }
    let [_, second, third] = &project.server.requests()[..] else { panic!() };
    assert_eq!(third.contents("user"), ["first", "second", "third"]);
    assert!(third.extends(second) && third.contents("tool")[1].starts_with("Cancelled"));
}

#[test]
fn a_damaged_line_costs_that_line_only() {
    let project = Project::new([call("list_files", json!({})), say("One."), say("Two.")]);
    project.run(&["-p", "first"]).exits(0);
    let log = project.chats().remove(0);
    fs::write(&log, fs::read_to_string(&log).unwrap().replacen(r#""toolCalls":[{"#, "garbage", 1)).unwrap();
    assert_has(&project.run(&["-c", "-p", "second"]).exits(0).err, "1 damaged line");
    assert_eq!(project.server.last().contents("assistant"), ["One."]);
    assert_eq!(project.server.last().contents("user"), ["first", "second"]);
}

#[test]
fn fault_65_each_request_extends_the_last_on_one_connection() {
    let plan = json!({"steps": [{"text": "Look", "status": "in_progress"}]});
    let reads = [("read_file", json!({"path": "a.txt", "limit": 1.0e0})), ("list_files", json!({}))];
    let project = Project::new([call("set_plan", plan), calls(&reads), say("One."), say("Two."), say("Three.")]);
    project.write("a.txt", "x").run(&["-p", "first"]).exits(0);
    project.write("a.txt", "y").run(&["-c", "-p", "second", "--append-system-prompt", "Be brief."]).exits(0);
    project.run(&["-c", "-p", "third", "--append-system-prompt", "Be brief."]).exits(0);
    let requests = project.server.requests();
    assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert_eq!(requests[4].raw.matches("Be brief.").count(), 1);
    assert_eq!(requests.iter().map(|request| request.connection).collect::<Vec<_>>(), [0, 0, 0, 1, 2]);
    let status = project.run(&["-c", "-p", "/status"]).exits(0);
    assert_has(&status.out, "500 tokens in (300 cached), 50 out");
    assert_has(&status.out, "current: Look");
}

#[test]
fn chats_are_private_versioned_and_found_by_id() {
    let project = Project::new([say("a"), say("b"), say("c"), say("d")]);
    let id = project.run(&["--json", "-m", "other", "first"]).exits(0).events()[0]["id"].as_str().unwrap().to_owned();
    let log = project.chats().remove(0);
    let header: Value = serde_json::from_str(fs::read_to_string(&log).unwrap().lines().next().unwrap()).unwrap();
    assert_eq!((&header["version"], &header["id"]), (&json!(1), &json!(id)));
    assert_eq!(
        [&log, &project.path("~/.local/share/telex")].map(|path| path.metadata().unwrap().mode() & 0o77),
        [0, 0]
    );

    project.run(&["-p", "unrelated"]).exits(0);
    project.run(&["--no-session", "-p", "secret"]).exits(0);
    assert_eq!(project.chats().len(), 2);
    project.run(&["--resume", &id, "-p", "second"]).exits(0);
    assert_eq!(project.server.last().contents("user"), ["first", "second"]);
    assert_eq!(project.server.last().body["model"], "other");
    assert_has(&project.run(&["--resume", "../nope", "-p", "x"]).exits(2).err, "There is no chat");
    assert_eq!(fs::read_dir(&project.dir).unwrap().count(), 0);
}

#[test]
fn continue_keeps_to_its_project() {
    let project = Project::new([say("a")]);
    project.write("other/x", "").run(&["-p", "first"]).exits(0);
    let elsewhere = project.command(&["-c", "-p", "x"]).current_dir(project.path("other")).spawn().unwrap();
    assert_has(&Outcome::of(elsewhere).exits(2).err, "no chat to continue");
}

#[test]
fn a_chat_that_is_open_or_from_a_newer_release_is_left_alone() {
    let project = Project::new([Reply::stream().hold().text("a").finish("stop")]);
    let first = project.spawn(&["-p", "first"]);
    project.server.await_requests(1);
    assert_has(&project.run(&["-c", "-p", "x"]).exits(1).err, "open in another telex");
    project.server.release();
    Outcome::of(first).exits(0);

    let log = project.chats().remove(0);
    let newer = fs::read_to_string(&log).unwrap().replace(r#""version":1"#, r#""version":2"#);
    fs::write(&log, &newer).unwrap();
    assert_has(&project.run(&["-c", "-p", "x"]).exits(1).err, "newer telex");
    assert_eq!(fs::read_to_string(&log).unwrap(), newer);
}

#[test]
fn a_chat_that_cannot_be_stored_still_answers_and_then_fails() {
    let project = Project::new([say("The answer.")]);
    let outcome = project.write("~/.local/share/telex/sessions", "a file").run(&["-p", "go"]).exits(1);
    assert_eq!(outcome.out, "The answer.\n");
    assert_has(&outcome.err, "Cannot save the chat");
}

#[test]
fn a_stored_chat_of_format_1_opens_whole() {
    let project = Project::new([say("ok")]);
    project.write("~/.local/share/telex/sessions/old/fixture.jsonl", include_str!("../fixtures/chat-1.jsonl"));
    project.run(&["--resume", "fixture", "-p", "and now?"]).exits(0);
    let request = project.server.last();
    assert_eq!(request.contents("assistant"), ["Looking.", "It says hi."]);
    assert_eq!(request.contents("tool"), ["Plan set: 0 of 1 done.", "1|hi\n"]);
    assert_eq!(request.contents("user")[0], "What is in a.txt?\n\n<stdin>\npiped\n</stdin>");
}
