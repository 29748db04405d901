use crate::support::*;
use rustix::process::Signal;
use serde_json::json;

fn run(project: &Project, command: &str) -> String {
    project.tool("run_command", json!({"command": command}))
}

#[test]
fn output_and_exit_code_reach_the_model() {
    let project = Project::new([]);
    assert_eq!(run(&project, "echo out; echo err >&2; [[ -n x ]] && exit 3"), "out\nerr\n[Exit code 3.]");
    assert_eq!(run(&project, "true"), "(No output.)");
    assert_eq!(run(&project, "kill -9 $$"), "[Exit code 137.]");
    assert_eq!(run(&project, "yes | head -1"), "y");
}

#[test]
fn fault_09_a_background_child_does_not_hold_the_call() {
    let project = Project::new([]);
    let result = run(&project, "sleep 600 & echo $! > pid; echo started");
    assert!(result.starts_with("started\n[It left processes running"), "{result}");
    assert!(!is_running(project.await_pid("pid")));
}

#[test]
fn fault_10_a_deadline_returns_what_there_is_and_ends_the_command() {
    let command = "trap '' TERM; echo $$ > pid; echo listening; while :; do sleep 0.05; done";
    let project = Project::new([
        call("run_command", json!({"command": command, "timeout": 1})),
        Reply::stream().hold().text("ok").finish("stop"),
    ]);
    let child = project.spawn(&["--yolo", "-p", "go"]);
    let result = project.server.await_requests(2).contents("tool").remove(0);
    assert!(result.starts_with("listening\n[Timed out after 1 s") && result.contains("background"), "{result}");
    eventually("the command ends", || !is_running(project.await_pid("pid")));
    project.server.release();
    Outcome::of(child).exits(0);
}

#[test]
fn fault_11_commands_have_no_terminal_input_pager_or_editor() {
    let probe = "cat; (: </dev/tty) 2>/dev/null || echo no-tty; echo $GIT_PAGER $GIT_EDITOR $GIT_TERMINAL_PROMPT";
    let project =
        Project::new([call("run_command", json!({"command": probe})), say("Done.")]).with_env("GIT_PAGER", "less");
    assert_eq!(Terminal::start(&project, &["--yolo", "-p", "go"]).exit_code(), 0);
    assert_eq!(project.server.results(), ["no-tty\ncat true 0"]);
}

#[test]
fn fault_12_long_output_keeps_both_ends_and_a_capped_file() {
    let project = Project::new([
        call("run_command", json!({"command": "seq 1 9000000"})),
        call("run_command", json!({"command": "cat $TMPDIR/telex-*/*.log | wc -c"})),
        say("Done."),
    ]);
    project.run(&["--yolo", "-p", "go"]).exits(0);
    let results = project.server.results();
    assert!(
        results[0].len() < 32_000 && results[0].starts_with("1\n2\n") && results[0].ends_with("\n8999999\n9000000")
    );
    let shown = results[0].lines().count() - 1;
    assert_has(&results[0], &format!("[{} lines (67 MB) cut here. The first 32 MB are in /", 9_000_000 - shown));
    assert_eq!(results[1], (32 << 20).to_string());
    assert_eq!(std::fs::read_dir(&project.env["TMPDIR"]).unwrap().count(), 0);
}

#[test]
fn fault_13_no_process_outlives_telex_however_it_ends() {
    for ending in [Signal::HUP, Signal::TERM, Signal::KILL] {
        let command = "setsid sh -c 'echo $$ > daemon; exec sleep 600' & sleep 600 & echo $! > child; wait";
        let project = Project::new([call("run_command", json!({"command": command}))]);
        let telex = project.spawn(&["--yolo", "-p", "go"]);
        let pids = [project.await_pid("daemon"), project.await_pid("child")];
        signal(telex.id(), ending);
        Outcome::of(telex);
        eventually("its processes end", || !pids.into_iter().any(is_running));
    }
}

#[test]
fn provider_keys_are_withheld_from_commands() {
    let project =
        Project::new([]).with_env("GROQ_API_KEY", "groq-secret").with_env("COPY", KEY).with_env("OTHER", "fine");
    assert_eq!(run(&project, "echo ${TELEX_API_KEY-no} ${GROQ_API_KEY-no} ${COPY-no} $OTHER"), "no no no fine");
}
