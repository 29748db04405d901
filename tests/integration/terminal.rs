//! What the rich terminal shows.

use crate::support::*;
use rustix::process::Signal;
use serde_json::json;

#[test]
fn fault_39_40_a_reply_is_printed_once_into_scrollback() {
    let lines = (1..=60).fold(Reply::stream(), |reply, n| reply.text(&format!("- item **{n}** here\n")).pause(2));
    let project = Project::new([lines
        .text("so far ")
        .hold()
        .text("and the rest of a line that is long enough to wrap.")
        .finish("stop")]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().enter("go").see("so far");
    terminal.resize(40);
    project.server.release();
    let (text, raw) = (terminal.see("wrap.").idle().text(), terminal.raw());
    assert!((1..=60).all(|n| text.matches(&format!("item {n} here")).count() == 1), "{text}");
    assert_eq!(raw.matches("here").count(), 60);
    for forbidden in ["\x1b[?1049h", "\x1b[3J", "\x1b[2J", "\x1b[?1000h", "\x1b[?1002h", "\x1b[?1003h"] {
        assert_lacks(&raw, forbidden);
    }
    for mark in ["A", "B", "C", "D"] {
        assert_has(&raw, &format!("\x1b]133;{mark}"));
    }
}

#[test]
fn fault_41_code_copies_cleanly() {
    let line = format!("cargo run -- {}", "--flag ".repeat(12).trim_end());
    let project = Project::new([say(&format!("Run:\n\n```sh\n{line}\n```\n"))]);
    let terminal = Terminal::sized(&project, &["go"], 40);
    assert_has(&terminal.see("100 in").text(), &format!("\n{line}\n"));
}

#[test]
fn fault_43_the_cursor_is_at_the_caret() {
    let project = Project::new([]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().send("日本語🙂x\x1b[D");
    eventually("the caret", || terminal.cursor() == ("› 日本語🙂x".into(), 10));
}

#[test]
fn fault_45_control_characters_never_reach_the_terminal() {
    let command = call("run_command", json!({"command": r"printf 'out\033]0;owned\007put'"}));
    let project = Project::new([command, say("te\x1b]0;owned\x07xt \x1b[2J done")]);
    let terminal = Terminal::start(&project, &["--yolo", "go"]);
    terminal.see("done").idle().enter("/show").see("output of").idle();
    assert_lacks(&terminal.raw(), "\x1b]0;owned");
    assert_lacks(&terminal.raw(), "\x1b[2J");
}

#[test]
fn fault_46_the_terminal_is_restored_after_every_exit() {
    let project = Project::new([say("Hello."), Reply::stream().text("Wait ").hold()]);
    for (keys, sent, code) in
        [("/exit\r", None, 0), ("\x04", None, 0), ("", Some(Signal::TERM), 143), ("\x0b", Some(Signal::TERM), 143)]
    {
        let mut terminal = Terminal::start(&project, &[]);
        terminal.idle().send(keys).see(if keys == "\x0b" { "Type to search" } else { "" });
        sent.into_iter().for_each(|sent| signal(terminal.pid(), sent));
        assert_eq!(terminal.exit_code(), code);
        terminal.assert_restored();
    }
    let mut terminal = Terminal::start(&project, &["hi"]);
    terminal.see("Hello.").idle().send("\x0b").see("Type to search").send("\x03").see("Cancelled.").idle();
    terminal.send("\x03").see("Ctrl+C again").send("\x03").see("telex --resume ");
    assert_eq!(terminal.exit_code(), 0);
    terminal.assert_restored();

    let mut terminal = Terminal::start(&project, &["hi"]);
    signal(terminal.see("Wait").pid(), Signal::INT);
    assert_eq!(terminal.exit_code(), 130);
    terminal.assert_restored();
}

#[test]
fn ctrl_z_hands_the_terminal_to_the_shell_and_keeps_the_draft() {
    let project = Project::new([say("Back.")]).with_env("PS1", "shell$ ");
    let terminal = Terminal::program(&project, "/bin/sh", &["-i"], 100);
    terminal
        .see("shell$")
        .enter(env!("CARGO_BIN_EXE_telex"))
        .idle()
        .send("half")
        .see("› half")
        .send("\x1a")
        .see("Stopped");
    terminal.assert_restored();
    terminal.enter("fg").see("› half").enter(" done").see("Back.").idle().send("\x04").see("--resume");
    assert_eq!(project.server.last().contents("user"), ["half done"]);
}

#[test]
fn tools_show_what_they_do_and_hide_nothing() {
    let read = |path: &str| ("read_file", json!({"path": path}));
    let edit = call("edit_file", json!({"path": "a.txt", "old_string": "old", "new_string": "new"}));
    let command = "seq 101 120; while [ ! -e go ]; do sleep 0.02; done";
    let project = Project::new([
        calls(&[read("a.txt"), read("b.txt")]),
        calls(&[read("c.txt")]),
        edit,
        call("run_command", json!({"command": command})),
        say("Done."),
    ]);
    project.write("a.txt", "old\n").write("b.txt", "").write("c.txt", "");
    let terminal = Terminal::start(&project, &["--yolo", "go"]);
    terminal.see("  120\n  running · 1 s").enter("/status").see("now      run seq");
    project.write("go", "");
    let text = terminal.see("Done.").idle().text();
    assert_has(&text, "● read a.txt, b.txt, c.txt\n● edit a.txt\n  1 - old\n  1 + new\n  ✓ 1 line added, 1 removed\n");
    assert_has(&text, "  118\n  119\n  120\n  ✓ exit 0, 20 lines · 1 s · 17 lines hidden (/show)\n");
    assert!(!text.contains("running") && !text.contains("\n101\n"), "{text}");
    terminal.send("\x0f").see("\n101\n102\n").idle().enter("/show 3").see("output of read_file c.txt");
}

#[test]
fn verbosity_sets_how_much_is_shown() {
    for (verbosity, first_line, last_line) in [("quiet", false, false), ("verbose", true, true)] {
        let project = Project::new([call("run_command", json!({"command": "seq 7001 7009 | rev"})), say("Done.")]);
        let text =
            Terminal::start(project.configure(json!({"verbosity": verbosity})), &["--yolo", "go"]).see("Done.").text();
        assert_eq!((text.contains("1007"), text.contains("9007")), (first_line, last_line), "{text}");
    }
}

#[test]
fn reasoning_is_one_line_until_it_is_asked_for() {
    let think = |reply: Reply, text: &str| reply.delta(json!({"reasoning": text}));
    let project = Project::new([think(think(Reply::stream(), "First idea.\n").hold(), "Second idea.")
        .text("Answer.")
        .finish("stop")]);
    let terminal = Terminal::start(&project, &["go"]);
    assert_lacks(&terminal.see("thinking · ").text(), "idea");
    terminal.send("\x14").see("First idea.");
    project.server.release();
    terminal
        .see("Second idea.\nthought for")
        .idle()
        .enter("/reasoning")
        .until("it again", |text| text.matches("First idea.").count() == 2);
}

#[test]
fn the_plan_is_a_checklist_that_survives_resume_and_clears_on_new() {
    let steps = json!({"steps": [{"text": "Read", "status": "done"}, {"text": "Fix", "status": "in_progress"}, {"text": "Test", "status": "pending"}]});
    let project = Project::new([
        call("set_plan", steps),
        Reply::stream().text("Ok.").stop("stop").usage(json!({"prompt_tokens": 750, "cost": 0.5})),
    ]);
    let checklist = "plan 1 of 3 done\n  ✓ Read\n  ▸ Fix\n  ○ Test";
    Terminal::start(project.configure(json!({"contextTokens": 1000})), &["go"])
        .see(checklist)
        .see("custom/test-model · default · 75% context · plan 1/3 · $0.50");
    let terminal = Terminal::start(&project, &["-c"]);
    terminal.see(checklist).see("plan 1/3").idle().enter("/new").see("Started a new chat").idle();
    assert_lacks(terminal.text().lines().last().unwrap(), "plan");
}

#[test]
fn the_palette_the_settings_menu_and_themes_work_by_picker() {
    let project = Project::new([]);
    let terminal = Terminal::start(&project, &[]);
    let choose = |shown: &str, typed: &str| {
        terminal.see(shown).await_raw_mode().send(typed).see(&format!("  {typed}\n› ")).enter("")
    };
    terminal.idle().send("\x0b");
    choose("Type to search", "/theme").see("● ocean");
    choose("Theme\n  Type to search", "ocean").see("Set theme to ocean.").idle().enter("/config");
    choose("Settings\n  Type to search", "editMode");
    choose("prompt\n  Type to search", "vi").see("Set editMode to vi.").idle();
    assert_eq!(
        project.read("~/.config/telex/config.json").split_whitespace().collect::<String>(),
        r#"{"theme":"ocean","editMode":"vi"}"#
    );
    terminal.send("abc").see("› abc").send("\x1b").see(": abc").send("0x").see(": bc");
}

#[test]
fn no_color_writes_no_colour() {
    let project = Project::new([say("# Title\n\n`code` and\n```rust\nfn x() {}\n```")]).with_env("NO_COLOR", "1");
    let raw = Terminal::start(&project, &["go"]).see("fn x").idle().raw();
    let colours = regex::Regex::new(r"\x1b\[([0-9]+;)*(3[0-8]|9[0-7]|4[0-8])[;m]").unwrap();
    assert_eq!(colours.find(&raw).map(|found| found.as_str()), None);
}

#[test]
fn copy_reaches_the_clipboard_over_ssh() {
    let project = Project::new([say("Run\n```\nls\n```")]).with_env("SSH_TTY", "/dev/pts/9");
    let terminal = Terminal::start(&project, &["go"]);
    terminal.see("ls").idle().enter("/copy code");
    eventually("the clipboard sequence", || terminal.raw().contains("\x1b]52;c;bHM="));
    terminal.idle().enter("/copy code 2").see("The last reply has 1 code block.");
}

#[test]
fn print_mode_renders_markdown_for_a_terminal() {
    let project = Project::new([say("It is **bold** and 2 * 3.")]);
    Terminal::start(&project, &["-p", "go"]).see("It is bold and 2 * 3.");
}

#[test]
fn a_picker_survives_a_resize() {
    let project = Project::new([]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().enter("/mode").see("Type to search").send("pla").see("  pla\n").resize(120);
    terminal.send("n").see("  plan\n").enter("").see("Mode: plan.");
}
