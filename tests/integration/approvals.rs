//! Only a typed answer approves.

use crate::support::*;
use serde_json::json;

const ASK: &[&str] = &["--mode", "normal", "go"];

fn touch() -> Reply {
    call("run_command", json!({"command": "touch ran"}))
}

#[test]
fn a_change_shows_its_diff_once_and_waits_for_a_yes() {
    let project = Project::new([call("write_file", json!({"path": "a.txt", "content": "hello\n"})), say("Written.")]);
    let terminal = Terminal::start(&project, ASK);
    terminal.see("+ hello").see("Allow it?");
    assert!(!project.path("a.txt").exists() && terminal.raw().replace("\x1b]133;C\x07", "").contains('\x07'));
    assert_eq!(terminal.enter("y").see("Written.").text().matches("+ hello").count(), 1);
    assert_eq!(project.read("a.txt"), "hello\n");
}

#[test]
fn fault_35_type_ahead_a_paste_or_a_bare_enter_never_approves() {
    let asking = Reply::stream()
        .text("About to ")
        .hold()
        .calls(&[("run_command", json!({"command": "touch ran"}))])
        .finish("tool_calls");
    let project = Project::new([asking, say("Refused."), say("Sent.")]);
    let terminal = Terminal::start(&project, ASK);
    terminal.see("About").send("please do tr").see("› please do tr");
    project.server.release();
    terminal.see("Allow it?").enter("y").see("Type the whole word");
    terminal.enter("").see("Type yes or no, and then Enter");
    terminal.send("\x1b[200~yes\x1b[201~\r").see("A paste cannot agree");
    terminal
        .send("yes\rand more of an unmarked paste")
        .see("Refused.")
        .see("Ctrl+J new line")
        .enter("y that")
        .see("Sent.");
    assert!(!project.path("ran").exists());
    assert_eq!(project.server.last().contents("user"), ["go", "please do try that"]);
}

#[test]
fn words_go_to_the_model_and_esc_refuses() {
    let project = Project::new([touch(), touch(), say("Fine.")]);
    let terminal = Terminal::start(&project, ASK);
    terminal
        .see("Allow it?")
        .enter("yes but call it other")
        .until("the second question", |text| text.matches("Allow it?").count() == 2);
    terminal.send("\x1b").see("Fine.");
    let results = project.server.results();
    assert!(results[0].contains("They added: yes but call it other") && results[1].contains("said no"), "{results:?}");
    assert!(!project.path("ran").exists());
}

#[test]
fn fault_45_an_approval_shows_control_characters() {
    let project = Project::new([call("run_command", json!({"command": "rm -r src\r\u{1b}[2Kls"}))]);
    Terminal::start(&project, ASK).see(r"rm -r src\r\x1b[2Kls").see("Allow it?");
}

#[test]
fn the_model_can_ask_the_user() {
    let ask = |options| call("ask_user", json!({"question": "Which one?", "options": options}));
    let project = Project::new([ask(json!(["red", "blue"])), ask(json!([])), say("Thanks.")]);
    let terminal = Terminal::start(&project, &["go"]);
    terminal.see("Something else").await_raw_mode().send("blu").see("› blue").enter("");
    terminal.until("the second question", |text| text.matches("Which one?").count() == 2).enter("green").see("Thanks.");
    assert_eq!(project.server.results(), ["The user answered: blue", "The user answered: green"]);
}

#[test]
fn ctrl_c_clears_an_answer_and_esc_keeps_it() {
    let project = Project::new([touch(), say("Fine."), say("Sent.")]);
    let terminal = Terminal::start(&project, ASK);
    terminal
        .see("Allow it?")
        .send("wrong")
        .see("wrong")
        .send("\x03")
        .until("no answer", |text| !text.contains("wrong"));
    terminal.send("keep").see("Allow it? keep").send("\x1b").see("Fine.").see("› keep");
}
