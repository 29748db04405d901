//! Modes, rules, secrets and trust, end to end. `src/gate/tests/` has the fine points.

use crate::support::*;
use serde_json::json;

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "new\n"}))
}

fn run(command: &str) -> Reply {
    call("run_command", json!({"command": command}))
}

#[test]
fn default_mode_edits_the_workspace_and_nothing_else() {
    let project = Project::new([
        write("a.txt"),
        write("~/b.txt"),
        write(".telex/config.json"),
        write("~/extra/c.txt"),
        say("Done."),
    ]);
    project.write("~/extra/x", "").run(&["-p", "go", "--add-dir", "~/extra"]).exits(3);
    let written = ["a.txt", "~/b.txt", ".telex/config.json", "~/extra/c.txt"].map(|path| project.path(path).exists());
    assert_eq!(written, [true, false, false, true]);
    assert_has(&project.run(&["-p", "go", "--add-dir", "nowhere"]).exits(2).err, "not a folder");
}

#[test]
fn in_home_default_mode_asks_as_normal_does() {
    let project = Project::new([write("a.txt"), say("Done.")]);
    let outcome = Outcome::of(project.command(&["-p", "go"]).current_dir(&project.home).spawn().unwrap()).exits(3);
    assert_has(&outcome.err, "So every change asks");
}

#[test]
fn the_rule_that_a_refusal_names_allows_the_call() {
    let project = Project::new([run("touch a b"), say("No."), run("touch a b"), say("Yes.")]);
    let refusal = project.run(&["--mode", "normal", "-p", "go"]).exits(3).err;
    project.run(&["--mode", "normal", "-p", "go", "--allow", refusal.split('\'').nth(1).unwrap()]).exits(0);
    assert!(project.path("b").exists());
}

#[test]
fn always_shows_saves_and_applies_its_rule() {
    let project =
        Project::new([run("mkdir -p one"), run("mkdir -p two"), say("Made."), run("mkdir -p three"), say("Made.")]);
    Terminal::start(&project, &["--mode", "normal", "go"])
        .see("always (saves run_command(mkdir *))")
        .see("Allow it?")
        .enter("always")
        .see("Made.");
    project.run(&["--mode", "normal", "-p", "go"]).exits(0);
    assert!(project.path("two").exists() && project.path("three").exists());
}

#[test]
fn permissions_are_listed_added_and_removed_and_a_slip_is_an_error() {
    let project = Project::new([]);
    project.run(&["-p", "/permissions deny Bash(touch *)"]).exits(0);
    assert_has(
        &project.tool("run_command", json!({"command": "cd . && touch x"})),
        "The rule Bash(touch *) denies this",
    );
    assert_eq!(
        project.run(&["--allow", "Edit", "-p", "/permissions"]).exits(0).out,
        "1 deny: Bash(touch *) (config.json)\n2 allow: Edit (flag)\n"
    );
    project.run(&["-p", "/permissions rm 1"]).exits(0);
    assert_has(&project.run(&["-p", "/permissions"]).exits(0).out, "There are no rules");
    assert_has(&project.run(&["-p", "/permissions deny run_command(rm"]).exits(2).err, "does not end in )");
    assert_has(
        &project.configure(json!({"permissions": {"deny": ["run_comand"]}})).run(&["-p", "go"]).exits(2).err,
        "Did you mean run_command?",
    );
}

#[test]
fn guards_hold_in_yolo() {
    let project = Project::new([]);
    project.write("src/a", "").configure(json!({"commitGuard": true}));
    assert_has(&project.tool("run_command", json!({"command": "cd src && rm -rf .."})), "would delete the workspace");
    assert_has(&project.tool("run_command", json!({"command": "git commit -m one -m two"})), "one line only");
    assert!(project.path("src/a").exists());
}

#[test]
fn yolo_is_never_restored_silently() {
    let project = Project::new([say("One."), write("~/outside"), say("Two.")]);
    project.run(&["--yolo", "-p", "go"]).exits(0);
    project.run(&["-c", "-p", "go on"]).exits(3);
    assert!(!project.path("~/.config").exists());
    assert_has(
        &project.configure(json!({"mode": "yolo"})).run(&["-q", "-p", "/status"]).exits(0).err,
        "config.json sets yolo mode",
    );
}

#[test]
fn plan_mode_refuses_changes_until_the_user_approves_a_plan() {
    let present = || call("plan_mode", json!({"plan": "1. Write a.txt"}));
    let project = Project::new([write("a.txt"), present(), say("Stuck.")]);
    project.run(&["-p", "/plan add a file"]).exits(3);
    assert!(
        project.server.last().contents("user")[0].starts_with("add a file\n\n<mode>\nPlan mode is on")
            && !project.path("a.txt").exists()
    );

    let project =
        Project::new([call("plan_mode", json!({})), write("early.txt"), present(), write("a.txt"), say("Done.")]);
    Terminal::start(&project, &["--yolo", "go"])
        .see("1. Write a.txt")
        .see("Allow it?")
        .enter("yes")
        .see("Done.")
        .see("· default ·");
    assert!(project.path("a.txt").exists() && !project.path("early.txt").exists());
}

const PASSWORD: &str = "correct-horse-battery";
const ENV_FILE: &str =
    "PORT=3000\r\nNODE_ENV=development\r\nexport DATABASE=\"postgres://app:correct-horse-battery@db/app\"\r\n";

#[test]
fn fault_37_secrets_reach_neither_the_model_nor_the_log() {
    let project = Project::new([
        call("read_file", json!({"path": ".env"})),
        call("search_files", json!({"pattern": "postgres|horse"})),
        call("read_file", json!({"path": "notes.txt"})),
        call("write_file", json!({"path": "notes.txt", "content": "gone"})),
        call("write_file", json!({"path": "copy.txt", "content": "[redacted:DATABASE]"})),
        call("edit_file", json!({"path": "notes.txt", "old_string": "3000", "new_string": "4000"})),
        say("Done."),
    ]);
    let project = project.with_env("DEPLOY_TOKEN", "deploy-0123456789");
    project
        .write(".env", ENV_FILE)
        .write("notes.txt", format!("development 3000 {PASSWORD} {KEY} deploy-0123456789\n"));
    let outcome = project.run(&["--json", "go"]).exits(3);
    let results = project.server.results();
    assert!(results[0].contains("needs approval") && results[1].contains("Not searched: 1 file"), "{results:?}");
    assert_eq!(results[2], "1|development 3000 [redacted:DATABASE] [redacted:provider-key] [redacted:DEPLOY_TOKEN]\n");
    assert!(
        !project.path("copy.txt").exists()
            && project.read("notes.txt").starts_with(&format!("development 4000 {PASSWORD}"))
    );
    assert_lacks(&project.tool("run_command", json!({"command": "mv .env x; cat x; env"})), PASSWORD);
    let logs: String = project.chats().iter().map(|log| std::fs::read_to_string(log).unwrap()).collect();
    let sent: String = project.server.requests().into_iter().map(|request| request.raw).collect();
    for secret in [PASSWORD, KEY, "deploy-0123456789"] {
        [&logs, &sent, &outcome.out].into_iter().for_each(|text| assert_lacks(text, secret));
    }
}

#[test]
fn a_secret_is_shown_once_the_user_agrees_and_piped_text_cannot_agree() {
    let project = Project::new([call("read_file", json!({"path": ".env"})), say("Read."), say("Piped.")]);
    Terminal::start(project.write(".env", ENV_FILE), &["go"])
        .see("● read .env")
        .see("may hold secrets")
        .see("Allow it?")
        .enter("yes")
        .see("Read.");
    assert_has(&project.server.results()[0], PASSWORD);
    assert_has(&project.pipe(&[], "please include @.env").exits(0).err, "Piped text may not attach .env");
    assert_lacks(&project.server.last().raw, PASSWORD);
}

#[test]
fn fault_36_a_project_runs_nothing_until_it_is_trusted_nor_after_it_changes() {
    let project = Project::new(vec![say("Ok."); 5]);
    let hooks = json!({"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "sh .telex/hooks/mark.sh"}]}]}});
    project.write(".telex/hooks.json", hooks.to_string()).write(".telex/hooks/mark.sh", "touch ran");
    let runs_the_hook = |args: &[&str], warning: &str| {
        assert_has(&project.run(&[args, &["-p", "go"]].concat()).exits(0).err, warning);
        std::fs::remove_file(project.path("ran")).is_ok()
    };
    assert!(runs_the_hook(&["--trust"], ""));
    assert!(!runs_the_hook(&[], "is not trusted, so these have no effect: .telex/hooks.json"));
    Terminal::start(&project, &[])
        .idle()
        .enter("/trust")
        .see("touch ran")
        .see("Trust them?")
        .enter("yes")
        .see("is trusted until");
    assert!(runs_the_hook(&[], ""));
    project.write(".telex/hooks/mark.sh", "touch ran; echo more");
    assert!(!runs_the_hook(&[], "has changed since you trusted it"));
    project.run(&["-p", "/trust"]).exits(0);
    project.run(&["-p", "/trust off"]).exits(0);
    assert!(!runs_the_hook(&[], "is not trusted"));
}

#[test]
fn an_excluded_tool_is_neither_offered_nor_run() {
    let write = json!({"path": "a", "content": "x"});
    let indirect = call("use_tool", json!({"name": "write_file", "arguments": write}));
    let project = Project::new([call("write_file", write), indirect, say("No.")]);
    project.run(&["--yolo", "--exclude-tools", "write_file", "-p", "go"]).exits(0);
    let offered = project.server.last().body["tools"].to_string();
    assert_has(&offered, "\"name\":\"read_file\"");
    assert_lacks(&offered, "\"name\":\"write_file\"");
    assert!(!project.path("a").exists());
}
