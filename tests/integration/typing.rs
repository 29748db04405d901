//! Writing messages, before and during a turn.

use crate::support::*;
use rustix::process::Signal;
use serde_json::json;

fn held_step() -> Reply {
    Reply::stream().text("Working on it now ").hold().calls(&[("list_files", json!({}))]).finish("tool_calls")
}

fn prompts(project: &Project) -> Vec<String> {
    project.server.last().contents("user")
}

#[test]
fn fault_42_a_paste_is_one_editable_insertion() {
    let project = Project::new([say("One."), say("Two."), say("Three.")]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().send("\x1b[200~first\r\tsecond\r\x1b[201~").see("second").enter("typed").see("One.");
    let long = "a line\n".repeat(50);
    terminal.idle().send(&format!("see \x1b[200~{long}\x1b[201~")).see("› see [Text #1]").enter("end").see("Two.");
    terminal.idle().send("a\nb\\\rc\x1b[13;2ud\r").see("Three.");
    assert_eq!(prompts(&project), ["first\n\tsecond\ntyped".into(), format!("see {long}end"), "a\nb\nc\nd".into()]);
}

#[test]
fn enter_steers_and_alt_enter_queues() {
    let project = Project::new([held_step(), say("Steered."), say("Queued one."), say("Queued two.")]);
    let terminal = Terminal::start(&project, &["start"]);
    terminal.see("Working on it").send("later").see("› later").send("\x1b\r").see("Queued for after");
    terminal.send("use tabs").see("› use tabs").enter("").see("at its next step");
    terminal.send("wrong\x1b\rlast\x1b\r").see("› last").enter("/queue").see("4 after the turn    last");
    terminal
        .enter("/queue rm 3")
        .see("Withdrew: wrong")
        .enter("/queue edit 3")
        .until("the draft", |text| text.contains("Enter steers"))
        .send(" one\x1b\r");
    terminal.see("› last one\nQueued");
    project.server.release();
    terminal.see("Queued two.").idle();
    assert_eq!(project.server.requests()[1].contents("user"), ["start", "use tabs"]);
    assert_eq!(prompts(&project), ["start", "use tabs", "later", "last one"]);
}

#[test]
fn a_reply_streams_above_the_draft_and_nothing_is_lost() {
    let rest = (1..=50)
        .fold(Reply::stream().text("Begin here ").hold(), |reply, n| reply.text(&format!("\nline {n}.")).pause(3));
    let project = Project::new([rest.finish("stop"), say("Got it.")]);
    let terminal = Terminal::start(&project, &["go"]);
    terminal.see("Begin").send("my dra").see("› my dra");
    project.server.release();
    let text = terminal.see("line 50.").see("Ctrl+J new line").enter("ft").see("Got it.").text();
    assert!(
        (1..=50).all(|n| text.matches(&format!("line {n}.")).count() == 1) && text.matches("› my dra").count() == 1,
        "{text}"
    );
    assert_eq!(prompts(&project), ["go", "my draft"]);
}

#[test]
fn esc_interrupts_and_keeps_the_partial_reply_the_draft_and_the_queue() {
    let project = Project::new([held_step(), say("Next."), say("Queued.")]);
    let terminal = Terminal::start(&project, &["start"]);
    terminal.see("Working on it").send("waits\x1b\r").see("Queued for").send("draft").see("› draft").send("\x1b");
    terminal.see("Interrupted.").see("1 message in the queue").see("Ctrl+J new line");
    assert_eq!((project.server.requests().len(), terminal.cursor()), (1, ("› draft".into(), 7)));
    terminal.enter("").see("Queued.\n");
    assert_eq!(prompts(&project), ["start", "draft", "waits"]);
    assert_eq!(project.server.last().contents("assistant")[0], "Working on it now ");
}

#[test]
fn after_a_hang_up_or_a_crash_continue_brings_everything_back() {
    for ending in [Signal::HUP, Signal::KILL] {
        let project = Project::new([held_step(), say("Carried on."), say("Queued."), say("Drafted.")]);
        let mut first = Terminal::start(&project, &["start"]);
        first.see("Working on it").send("waits\x1b\r").see("Queued for").send("half a thou").see("› half a thou");
        signal(first.pid(), ending);
        first.exit_code();
        let second = Terminal::start(&project, &["-c"]);
        second
            .see("Still in the queue: waits")
            .see("Carry on?")
            .enter("yes")
            .see("Queued.\n")
            .see("Ctrl+J new line")
            .enter("ght")
            .see("Drafted.");
        assert_eq!(prompts(&project), ["start", "Carry on from where you stopped.", "waits", "half a thought"]);
    }
}

#[test]
fn a_first_message_that_was_never_sent_comes_back_too() {
    let project = Project::new([]);
    Terminal::start(&project, &[]).idle().send("long thought").see("› long thought");
    Terminal::start(&project, &["-c"]).see("› long thought");
}

#[test]
fn commands_arguments_and_paths_complete() {
    let project = Project::new([say("Seen.")]);
    project
        .write("src/main.rs", "fn main() {}")
        .write("my notes.txt", "")
        .write(".gitignore", "secret\n")
        .write("secret/main.rs", "");
    let terminal = Terminal::start(&project, &[]);
    terminal
        .idle()
        .send("/mod")
        .see("Choose what runs unasked")
        .send("e pl")
        .see("Reading only")
        .send("\t")
        .see("› /mode plan")
        .enter("");
    terminal.see("Mode: plan.").idle().send("@mainrs").see("  @src/main.rs");
    assert_lacks(&terminal.text(), "secret");
    terminal
        .send("\t")
        .see("› @src/main.rs")
        .send("@my n\x7f\x7f")
        .see("  @\"my notes.txt\"")
        .send("\t")
        .see("rs @\"my notes.txt\"")
        .enter("")
        .see("Seen.");
    assert_has(&prompts(&project)[0], "fn main() {}");
}

#[test]
fn history_is_kept_searchable_and_free_of_keys() {
    let project = Project::new([say("One."), say("Two."), say("Three.")]);
    let mut first = Terminal::start(&project, &[]);
    first
        .idle()
        .enter("alpha beta")
        .see("One.")
        .idle()
        .enter("/config set providers.x.apiKey hush")
        .see("Set providers")
        .idle();
    first.send("cleared").see("› cleared").send("\x03").idle().send("\x04");
    first.exit_code();
    let second = Terminal::start(&project, &[]);
    second
        .idle()
        .send("\x1b[A")
        .see("› cleared")
        .send("\x1b[A")
        .see("› alpha beta")
        .send("\x15\x12pha")
        .see("(history: pha) alpha beta");
    assert_lacks(&project.read("~/.local/share/telex/history.jsonl"), "hush");
}

#[test]
fn the_draft_can_be_written_in_an_editor() {
    let project = Project::new([say("Ok.")]).with_env("EDITOR", "sed -i s/rough/polished/");
    Terminal::start(&project, &[])
        .idle()
        .send("a rough draft")
        .see("rough")
        .send("\x07")
        .see("› a polished draft")
        .enter("")
        .see("Ok.");
    assert_eq!(prompts(&project), ["a polished draft"]);
    let project = project.with_env("VISUAL", "false");
    Terminal::start(&project, &[]).idle().send("kept").see("kept").send("\x07").see("draft is unchanged").see("› kept");
}

#[test]
fn a_bang_runs_a_command_that_the_model_then_sees() {
    let project = Project::new([say("Ok.")]);
    Terminal::start(&project, &[])
        .idle()
        .enter("!seq 11 19")
        .see("\n11\n")
        .see("exit 0")
        .idle()
        .enter("explain")
        .see("Ok.");
    assert_has(&prompts(&project)[0], "<user-command name=\"seq 11 19\">\n11\n");
}

#[test]
fn keys_change_the_mode_and_the_model() {
    let project = Project::new([Reply::status(200, r#"{"data":[{"id":"test-model"},{"id":"bigger"}]}"#)]);
    let terminal = Terminal::start(&project, &[]);
    terminal.idle().send("\x1b[Z").see("· normal ·").send("\x1b[Z").see("· plan ·").send("\x1b[Z").see("· default ·");
    terminal.send("\x1bm").see("bigger").await_raw_mode().send("big").see("› bigger").enter("").see("custom/bigger ·");
}

#[test]
fn lines_typed_ahead_run_in_order() {
    let project = Project::new([say("One.")]);
    let mut terminal = Terminal::start(&project, &[]);
    terminal.idle().send("/model other\r/mode plan\rhello\r").see("One.").idle().send("/exit\r");
    assert_eq!((terminal.exit_code(), &project.server.last().body["model"]), (0, &json!("other")));
}

#[test]
fn a_draft_taller_than_the_pane_loses_nothing_above_it() {
    let reply = Reply::stream().text("Early words.\n\nMore ").hold().text("and late words.").finish("stop");
    let project = Project::new([reply]);
    let terminal = Terminal::start(&project, &["go"]);
    terminal.see("Early words.").send("a").see("› a");
    let paste = format!("\x1b[200~{}\x1b[201~", "row\r".repeat(11));
    terminal.send(&format!("{}end", paste.repeat(4))).see("  end");
    project.server.release();
    assert_has(&terminal.see("late words.").text(), "Early words.");
}

#[test]
fn a_paste_in_a_picker_only_searches_and_a_signal_reopens_nothing() {
    let project = Project::new([]);
    let mut terminal = Terminal::start(&project, &[]);
    terminal.idle().enter("/mode").see("Type to search").send("\x1b[200~yolo\r\x1b[201~").see("  yolo\n› yolo");
    let before = terminal.send(&"z".repeat(120)).see("z…").raw().len();
    rustix::process::kill_process(rustix::process::Pid::from_raw(terminal.pid() as i32).unwrap(), Signal::TERM)
        .unwrap();
    assert_eq!(terminal.exit_code(), 143);
    terminal.assert_restored();
    assert_lacks(&terminal.raw().split_off(before), "\x1b[6n");
    assert_lacks(&terminal.text(), "Cancelled");
}
