use crate::support::*;
use serde_json::json;

#[test]
fn a_change_at_the_prompt_shows_its_diff_and_waits_for_a_yes() {
    let project = Project::new([call("write_file", json!({"path": "a.txt", "content": "hello\n"})), say("Written.")]);
    let mut terminal = Terminal::start(&project, &["write a.txt"]);
    terminal.see("+ hello").see("Allow it?");
    assert!(!project.path("a.txt").exists());
    terminal.enter("yes").see("Written.").await_raw_mode().enter("/exit");
    assert_eq!((terminal.exit_code(), project.read("a.txt")), (0, "hello\n".into()));
    assert_lacks(&terminal.raw(), "\x1b[?1049h");
}
