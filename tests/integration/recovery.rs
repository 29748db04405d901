//! Tool calls written as text, end to end. `src/provider/recovery/tests.rs` has every form.

use crate::support::*;
use serde_json::json;

const WRITE: &str =
    r#"<tool_call>{"name": "write_file", "arguments": {"path": "a.txt", "content": "new"}}</tool_call>"#;

#[test]
fn fault_64_a_call_written_as_text_runs_and_is_never_shown() {
    let delete = "<function=delete_path>\n<parameter=path>\nold.txt\n</parameter>\n</function>";
    let project = Project::new([say(&format!("<think>Hm.</think>Writing.\n{WRITE}\n{delete}")), say("Done.")]);
    let outcome = project.write("old.txt", "").run(&["--yolo", "-p", "go"]).exits(0);
    assert_eq!((project.read("a.txt").as_str(), project.path("old.txt").exists()), ("new", false));
    assert_lacks(&(outcome.out + &outcome.err), "<");
    assert_eq!(project.server.last().contents("assistant")[0].trim(), "Writing.");
}

#[test]
fn fault_64_an_example_is_shown_and_never_run() {
    let text = format!("Write {WRITE} or `{WRITE}`:\n```\n{WRITE}\n```");
    let project = Project::new([say(&text)]);
    assert_eq!(project.run(&["--yolo", "-p", "go"]).exits(0).out.trim_end(), text);
    assert!(!project.path("a.txt").exists());
}

#[test]
fn fault_64_the_model_is_told_of_a_faulty_call_and_gets_two_more_tries() {
    let faulty = || say(&WRITE.replace("write_file", "make_file"));
    let project = Project::new([faulty(), faulty(), say(WRITE), say("Done.")]);
    project.run(&["-p", "go"]).exits(0);
    assert_has(&project.server.requests()[1].contents("user").concat(), "no tool \"make_file\"");
    assert_eq!(project.read("a.txt"), "new");
    project.server.add([faulty(), faulty(), faulty()]);
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "could not write a valid tool call");
}

#[test]
fn a_call_that_the_cap_cut_is_neither_run_nor_shown() {
    let project = Project::new([Reply::stream().text(WRITE.trim_end_matches("</tool_call>")).finish("length")]);
    let outcome = project.run(&["-p", "go"]);
    assert_has(&outcome.err, "output limit");
    assert!(!project.path("a.txt").exists() && !outcome.out.contains("tool_call"));
}

#[test]
fn sloppy_arguments_of_a_native_call_are_repaired() {
    let project = Project::new([]);
    project.tool("write_file", json!("{path: 'a.txt', content: 'one\ntwo',}"));
    assert_eq!(project.read("a.txt"), "one\ntwo");
}
