//! Plain mode, on a capable terminal and on a dumb one.

use crate::support::*;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

fn dumb(script: impl IntoIterator<Item = Reply>) -> Project {
    Project::new(script).with_env("TERM", "dumb")
}

fn edit() -> Reply {
    call("edit_file", json!({"path": "a.txt", "old_string": "old", "new_string": "new"}))
}

#[test]
fn fault_48_52_54_a_whole_chat_in_labelled_words_with_no_escape_byte() {
    let plan = call("set_plan", json!({"steps": [{"text": "Fix", "status": "in_progress"}]}));
    let reply = say("# Result\n\n| name | size |\n|---|---|\n| a | 1 |\n\n```sh\nls\n```\n");
    let project = dumb([plan, call("read_file", json!({"path": "a.txt"})), edit(), reply]);
    let mut terminal = Terminal::start(project.write("a.txt", "old\n"), &["--mode", "normal"]);
    terminal.idle().enter("fix it").see("Allow it?").enter("yes").see("done: ").idle();
    terminal
        .enter("/last code 1")
        .see("code 1\nls\n")
        .idle()
        .enter("/mode next")
        .see("Mode: plan")
        .idle()
        .enter("/theme")
        .see("6. mono");
    terminal.enter("6").see("Set theme to mono").idle().send("\x04");
    assert_eq!(terminal.exit_code(), 0);
    assert!(
        terminal.raw().bytes().all(|byte| byte.is_ascii_graphic() || b" \r\n\x07".contains(&byte)),
        "{:?}",
        terminal.raw()
    );
    assert_eq!(terminal.text().matches("violet").count(), 1);
    for expected in [
        "status: custom/test-model, normal mode, context 0%\nyou: fix it\nplan: 0 of 1 done\ncurrent: Fix\ntool: read a.txt (1 line)\n",
        "tool: edit a.txt\ndiff of a.txt: 1 line added, 1 removed\nremoved 1: old\nadded 1: new\nquestion: ",
        "telex: Result\n",
        "name: a\nsize: 1\n",
        "status: custom/test-model, plan mode, context 0%, plan 0 of 1\n",
    ] {
        assert_has(&terminal.text(), expected);
    }
}

#[test]
fn fault_47_49_53_lines_are_whole_nothing_redraws_and_a_bell_calls() {
    let slow =
        Reply::stream().delta(json!({"reasoning": "Hm."})).text("A whole line.\nHalf of ").hold().text("another.");
    let project = Project::new([
        slow.calls(&[("run_command", json!({"command": "sleep 3"}))]).finish("tool_calls"),
        say("Over."),
    ]);
    let terminal = Terminal::start(&project, &["--plain", "--mode", "normal", "go"]);
    assert_lacks(&terminal.see("thinking\ntelex: A whole line.").raw(), "Half");
    project.server.release();
    let asked = terminal.see("Half of another.").see("Allow it?").raw();
    assert!(asked.contains('\x07') && !asked.replace("\x1b[?2004h", "").contains('\x1b'));
    let after = terminal.enter("yes").see("Over.").idle().raw().split_off(asked.len());
    let turn = after.split("status:").next().unwrap().split("\x1b[?2004h").next().unwrap();
    assert!(
        turn.starts_with("yes\r\nresult: exit 0, 3 s\r\ntelex: Over.\r\ndone: ")
            && turn.contains('\x07')
            && !turn.contains('\x1b'),
        "{turn:?}"
    );
}

#[test]
fn fault_50_the_wizard_offers_plain_mode_and_then_numbers_every_choice() {
    let project = Project::unconfigured([Reply::status(200, r#"{"data":[{"id":"alpha"},{"id":"beta"}]}"#), say("OK")]);
    let terminal = Terminal::start(&project, &[]);
    assert!(
        terminal
            .see("plain mode")
            .text()
            .starts_with("Welcome to telex. For a screen reader or plain text, type plain")
    );
    terminal
        .await_raw_mode()
        .enter("plain")
        .see("Plain mode is on.")
        .see("3. A custom address")
        .enter("9")
        .see("from 1 to 4")
        .enter("3");
    terminal
        .see("Address")
        .enter(&project.server.url())
        .see("Key")
        .enter(KEY)
        .see("2. beta")
        .enter("2")
        .see("custom/beta works");
    terminal.see("2. normal").enter("2").see("normal mode");
    assert_lacks(&terminal.raw(), KEY);
    assert_has(&project.read("~/.config/telex/config.json"), "\"plain\": true");
}

#[test]
fn fault_51_a_key_echoes_one_character() {
    let project = Project::new([say("Ok.")]).with_env("TELEX_PLAIN", "1");
    let terminal = Terminal::start(&project, &[]);
    let before = terminal.idle().send("a").see("you: a").raw();
    assert_eq!(terminal.send("b").see("you: ab").raw(), before + "b");
    terminal
        .send("\\\rc\x1b[Z")
        .see("Mode: normal")
        .until("the draft again", |text| text.matches("you: ab").count() == 2)
        .enter("d")
        .see("Ok.");
    assert_eq!(project.server.last().contents("user"), ["ab\ncd"]);
}

#[test]
fn steering_queueing_and_interrupting_work_in_both_plain_modes() {
    for (term, interrupt) in [("dumb", "\x03"), ("xterm", "\x1b"), ("xterm", "/stop\r")] {
        let step = Reply::stream().text("Working.\n").hold().calls(&[("list_files", json!({}))]).finish("tool_calls");
        let project =
            Project::new([step, say("Steered."), Reply::stream().text("Endless.\n").hold()]).with_env("TERM", term);
        let terminal = Terminal::start(&project, &["--plain", "start"]);
        terminal.see("Working.").enter("/queue add later").see("Queued.").enter("use tabs").see("at its next step");
        project.server.release();
        terminal.see("Endless.").send(interrupt).see("Interrupted.").idle();
        assert_eq!(project.server.requests()[1].contents("user"), ["start", "use tabs"]);
        assert_eq!(project.server.last().contents("user"), ["start", "use tabs", "later"]);
    }
}

#[test]
fn fault_35_42_in_a_dumb_terminal_typing_is_set_aside_and_a_paste_is_one_message() {
    let asking = Reply::stream()
        .text("About to.\n")
        .hold()
        .calls(&[("run_command", json!({"command": "touch ran"}))])
        .finish("tool_calls");
    let project = dumb([asking, say("Refused."), say("Sent."), say("Pasted.")]);
    let mut terminal = Terminal::start(&project, &["--mode", "normal", "go"]);
    terminal.see("About to.").send("yes").see("yes");
    project.server.release();
    terminal
        .see("kept in your draft")
        .see("Allow it?")
        .enter("")
        .see("Type yes or no")
        .send("yes\rmore\r")
        .see("Refused.");
    terminal.see("draft: yes").idle().enter(" indeed").see("Sent.").idle().send("one\rtwo\r").see("Pasted.").idle();
    assert!(!project.path("ran").exists());
    assert_eq!(project.server.last().contents("user"), ["go", "yes indeed", "one\ntwo"]);
    terminal.send("\x03").see("Ctrl+C again").idle().send("\x03").see("--resume");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn a_marked_paste_neither_approves_nor_sends_itself() {
    let touch = call("run_command", json!({"command": "touch ran"}));
    let project = Project::new([touch, Reply::stream().text("Endless.\n").hold(), say("Sent.")]);
    let terminal = Terminal::start(&project, &["--plain", "--mode", "normal", "go"]);
    terminal
        .see("Allow it?")
        .send("\x1b[200~yes\r\x1b[201~")
        .see("Enter answers")
        .enter("")
        .see("A paste cannot agree");
    terminal.enter("no").see("Endless.").send("\x1b[200~/exit\rtwo\x1b[201~").see("draft: /exit\ntwo");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_dumb_terminal_keeps_pastes_whole_and_half_lines_too() {
    let project = dumb([say("First."), say("Second."), Reply::stream().text("Endless.\n").hold()]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().send("/var/log/x:\r/exit\r").see("First.");
    terminal.idle().send("one\rtwo\rthree").see("draft: one\ntwo\nthree").idle().enter("").see("Second.");
    assert_eq!(project.server.last().contents("user"), ["/var/log/x:\n/exit", "one\ntwo\nthree"]);
    terminal.idle().enter("go").see("Endless.").send("half").see("half").send("\x03").see("Interrupted.");
    terminal.see("draft: half");
    if cfg!(target_os = "linux") {
        terminal.idle().enter(&"x".repeat(5000)).see("may have cut this").see("draft: halfxxx");
    }
}

#[test]
fn the_editor_and_the_clipboards_image_are_reached_by_commands() {
    let project = dumb([say("Seen.")]).with_env("EDITOR", "sed -i s/rough/polished/").with_env("DISPLAY", ":none");
    project.write("~/bin/xclip", "#!/bin/sh\nprintf '\\211PNG\\r\\n\\032\\n'\n");
    std::fs::set_permissions(project.path("~/bin/xclip"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.path("~/bin").display(), project.env["PATH"]);
    let project = project.with_env("PATH", &path);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().enter("/edit rough words").see("draft: polished words").idle().enter("").see("Seen.");
    assert_eq!(project.server.last().contents("user"), ["polished words"]);
    project.server.add([say("A picture.")]);
    terminal.idle().enter("/paste").see(".png").idle().enter(" what is it?").see("A picture.");
    assert_has(&project.server.last().raw, "data:image/png;base64,iVBORw0KGgo=");
}

#[test]
fn auto_switches_between_two_modes_and_says_so() {
    let project = dumb([]);
    let terminal = Terminal::start(&project, &["--mode", "normal"]);
    terminal.idle().enter("/auto").see("Mode: default.").idle().enter("/auto off").see("Mode: normal.");
}
