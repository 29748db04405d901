//! Snapshots, `/undo` and its relatives.

use crate::support::*;
use rustix::process::Signal;
use serde_json::json;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

const STORE: &str = "~/.local/share/telex/checkpoints";

fn command(line: &str) -> Reply {
    call("run_command", json!({"command": line}))
}

/// The user's own command.
#[track_caller]
fn shell(project: &Project, line: &str) -> String {
    Outcome::of(project.program("sh").args(["-ec", line]).spawn().unwrap()).exits(0).out
}

fn repository(setup: &str) -> Project {
    let project = Project::new([]);
    project.write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n[maintenance]\nauto = false\n");
    shell(&project, &format!("git init -q; {setup}; git add -A; git commit -qm first"));
    project
}

/// A turn of this project's newest chat.
#[track_caller]
fn turn(project: &Project, prompt: &str, script: impl IntoIterator<Item = Reply>) -> Outcome {
    project.server.add(script.into_iter().chain([say("Done.")]));
    project.run(&["-c", "--yolo", "-p", prompt][usize::from(project.chats().is_empty())..]).exits(0)
}

#[track_caller]
fn slash(project: &Project, line: &str) -> String {
    let outcome = project.run(&["-c", "--yes", "-p", line]).exits(0);
    outcome.out + &outcome.err
}

fn all_below(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    walk.flatten().map(|entry| entry.into_path()).collect()
}

fn bytes_and_times(folder: &Path) -> BTreeMap<PathBuf, (Vec<u8>, i64, i64)> {
    let facts = |path: PathBuf| {
        let (found, bytes) = (path.metadata().unwrap(), fs::read(&path).unwrap_or_default());
        (path, (bytes, found.ctime(), found.ctime_nsec()))
    };
    all_below(folder).into_iter().map(facts).collect()
}

fn stored(project: &Project, part: &str) -> Vec<PathBuf> {
    let is_in_part = |path: &PathBuf| path.iter().rev().skip(1).take(2).any(|name| name == part);
    all_below(&project.path(STORE)).into_iter().filter(|path| path.is_file() && is_in_part(path)).collect()
}

#[test]
fn fault_14_a_scripts_changes_are_undone_and_redone_with_the_conversation() {
    let project = repository("mkdir -p src/deep; echo a > src/deep/a; echo b > b; echo .env > .gitignore");
    shell(&project, "mkdir empty; echo KEY=1 > .env; chmod 640 b; echo b > .ignore");
    let git = bytes_and_times(&project.path(".git"));
    turn(&project, "first", []);
    assert!(!project.path(STORE).exists());
    let plan = call("set_plan", json!({"steps": [{"text": "Wreck it", "status": "in_progress"}]}));
    turn(&project, "second", [plan, command("rm -r src empty .env; echo new > b; chmod 755 b; ln -s b link")]);
    assert_eq!(slash(&project, "/changes"), "D .env\nM b\nD empty/\nA link\nD src/deep/a\n");

    assert_has(&project.run(&["-c", "-p", "/undo"]).exits(2).err, "--yes");
    assert_eq!(project.read("b"), "new\n");
    let undone = slash(&project, "/undo");
    assert_has(&undone, "restore .env\nrestore b\nrestore empty/\ndelete link\nrestore src/\n");
    assert_eq!(shell(&project, "cat b .env src/deep/a"), "b\nKEY=1\na\n");
    assert!(project.path("empty").is_dir() && project.path("b").metadata().unwrap().mode() & 0o777 == 0o640);
    assert_has(&slash(&project, "/changes"), "no files");
    assert_lacks(&slash(&project, "/status"), "Wreck it");

    slash(&project, "/undo");
    assert_has(&project.run(&["-c", "--yes", "-p", "/undo"]).exits(2).err, "nothing to undo");
    slash(&project, "/redo");
    slash(&project, "/redo");
    assert!(project.read("link") == "new\n" && !project.path("src").exists());
    assert_has(&project.run(&["-c", "--yes", "-p", "/redo"]).exits(2).err, "nothing to redo");
    slash(&project, "/undo");
    turn(&project, "third", []);
    assert_eq!(project.server.last().contents("user"), ["first", "third"]);
    project.run(&["-c", "--yes", "-p", "/redo"]).exits(2);
    assert_eq!(bytes_and_times(&project.path(".git")), git);
    let is_private = |path: &PathBuf| path.metadata().unwrap().mode() & 0o077 == 0;
    assert!(all_below(&project.path(STORE)).iter().all(is_private));
}

#[test]
fn fault_15_another_chats_work_is_kept() {
    let project = Project::new([]);
    turn(&project, "one", [command("mkdir new; echo 1 | tee mine shared new/mine")]);
    let first = project.chats()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    project.tool("run_command", json!({"command": "echo 2 | tee theirs shared new/theirs"}));
    let said = project.run(&["--resume", &first, "--yes", "-p", "/undo"]).exits(0).out;
    assert_has(&said, "keep shared: it was changed outside");
    assert_has(&said, "keep new: the folder holds other files");
    assert_eq!(shell(&project, "find . -type f | sort; cat shared"), "./new/theirs\n./shared\n./theirs\n2\n");
}

#[test]
fn what_the_user_saves_between_calls_is_kept() {
    let second = [("run_command", json!({"command": "echo turn | tee both late"}))];
    let held = Reply::stream().hold().calls(&second).finish("tool_calls");
    let project = Project::new([command("echo turn | tee both early; rm gone"), held, say("Done.")]);
    for name in ["both", "early", "late", "gone", "dropped"] {
        project.write(name, "old\n");
    }
    let child = project.spawn(&["--yolo", "-p", "go"]);
    project.server.await_requests(2);
    shell(&project, "echo user | tee both late added; rm dropped; sleep 0.01");
    project.server.release();
    Outcome::of(child).exits(0);
    assert_has(&slash(&project, "/undo"), "keep both: it goes back only to what was saved between");
    assert_eq!(shell(&project, "grep . *"), "added:user\nboth:user\nearly:old\ngone:old\nlate:user\n");
}

#[test]
fn fault_16_commits_and_the_index_stay() {
    let project = repository("echo old > a");
    turn(&project, "go", [command("echo new > a; git commit -qam second")]);
    shell(&project, "echo mine > b; git add b");
    let git = bytes_and_times(&project.path(".git"));
    slash(&project, "/undo");
    assert_eq!(bytes_and_times(&project.path(".git")), git);
    assert_eq!(shell(&project, "git log --format=%s; git status -s"), "second\nfirst\n M a\nA  b\n");
}

#[test]
fn fault_17_a_changed_gitignore_creates_and_deletes_nothing() {
    let project = repository(
        "mkdir src data out; echo a > src/a; echo t > out/t; git add out; printf 'data/\\nout/\\n' > .gitignore",
    );
    project.write("data/precious", "mine").write("src/untracked", "mine");
    turn(&project, "go", [command("echo src/ > .gitignore"), command("echo b > src/untracked; echo u > out/t")]);
    assert_eq!(slash(&project, "/changes"), "M .gitignore\nM out/t\nM src/untracked\n");
    slash(&project, "/undo");
    assert_eq!(shell(&project, "cat data/precious src/untracked out/t"), "mineminet\n");
}

#[test]
fn fault_18_a_nested_repository_is_covered_and_left_alone_even_by_a_kill() {
    let project = repository("echo a > a; echo b > b");
    shell(&project, "git init -q nested; echo old > nested/file");
    let git = bytes_and_times(&project.path("nested/.git"));
    project.server.add([command("echo 1 > a"), command("rm a; echo new > nested/file; echo $$ > pid; sleep 600")]);
    let child = project.spawn(&["--yolo", "-p", "go"]);
    project.await_pid("pid");
    signal(child.id(), Signal::KILL);
    Outcome::of(child);
    // What changes well after the last sign of life is not the turn's.
    std::thread::sleep(Duration::from_millis(400));
    project.write("b", "mine\n").write("c", "mine\n");
    slash(&project, "/undo");
    assert_eq!(shell(&project, "cat a b c nested/file; test ! -e pid"), "a\nmine\nmine\nold\n");
    assert_eq!(bytes_and_times(&project.path("nested/.git")), git);
    assert_eq!(stored(&project, "open"), [] as [PathBuf; 0]);
}

#[test]
fn fault_19_home_is_never_snapshotted_but_edits_there_are_undone() {
    let mut project = Project::new([]);
    project.dir = project.home.clone();
    project.write("other", "not for the store");
    let write = call("write_file", json!({"path": "new/note", "content": "hi"}));
    let err = turn(&project, "go", [write, command("touch made")]).err;
    assert_eq!(err.matches("no snapshot of all of your home").count(), 1, "{err}");
    assert_eq!(stored(&project, "objects").len(), 1);
    assert_has(&slash(&project, "/undo"), "Commands ran with no snapshot");
    assert!(!project.path("new").exists() && project.path("made").exists());
}

#[test]
fn fault_19_sizes_are_capped_with_one_notice() {
    let project = Project::new([]);
    shell(&project, "truncate -s 11M big; echo small > grows");
    assert_has(&turn(&project, "one", [command("echo >> big; truncate -s 11M grows")]).err, "big is too large");
    assert_has(&slash(&project, "/undo"), "not covered: big");
    assert_eq!(project.read("grows"), "small\n");
    assert_lacks(&turn(&project, "two", [command("true")]).err, "too large");

    let objects = stored(&project, "objects").len();
    shell(&project, "for n in $(seq 60); do echo $n > $n; truncate -s 10M $n; done");
    assert_has(&turn(&project, "three", [command("true")]).err, "more than 50000 files or 500 MB");
    assert!(stored(&project, "objects").len() <= objects);
}

#[test]
fn fault_19_the_limit_frees_disk_and_leftovers_are_swept() {
    let project = Project::new([]);
    project.configure(json!({"checkpointLimit": 2}));
    turn(&project, "1", [command("echo 1 > a")]);
    let leftover = stored(&project, "objects")[0].parent().unwrap().with_file_name("tmp_object_git2_x");
    fs::write(&leftover, "half").unwrap();
    for number in 2..=5 {
        turn(&project, &number.to_string(), [command(&format!("echo {number} > a"))]);
    }
    turn(&project, "nothing", [command("true")]);
    assert_eq!((stored(&project, "done").len(), stored(&project, "objects").len()), (2, 3));
    assert!(!leftover.exists());
    (0..3).for_each(|_| drop(slash(&project, "/undo")));
    assert_has(&project.run(&["-c", "--yes", "-p", "/undo"]).exits(1).err, "no longer kept");
    assert_eq!(project.read("a"), "3\n");
}

#[test]
fn fault_20_a_damaged_snapshot_changes_nothing_and_says_so() {
    let project = Project::new([]);
    project.write("a", "old a").write("b", "old b");
    turn(&project, "go", [command("echo new | tee a b")]);
    for object in stored(&project, "objects") {
        let whole = fs::read(&object).unwrap();
        fs::write(&object, "garbage").unwrap();
        assert_has(&project.run(&["-c", "--yes", "-p", "/undo"]).exits(1).err, "damaged, so nothing was changed");
        assert_eq!(project.read("a") + &project.read("b"), "new\nnew\n");
        fs::write(&object, whole).unwrap();
    }
    assert_has(&slash(&project, "/undo"), "restore a\nrestore b\n");
    assert_eq!(project.read("a") + &project.read("b"), "old aold b");
}

#[test]
fn undo_needs_nothing_of_git_and_keeps_bytes_that_git_filters() {
    let project = repository("git config core.autocrlf true; printf 'x\\r\\n' > crlf; echo a > a");
    shell(&project, "echo staged > s; git add s");
    turn(&project, "one", [command("git rm -qf s; git gc -q --prune=now")]);
    turn(&project, "two", [command("rm a crlf")]);
    shell(&project, "rm -rf .git");
    (0..2).for_each(|_| drop(slash(&project, "/undo")));
    assert_eq!(shell(&project, "cat crlf a s"), "x\r\na\nstaged\n");
}

#[test]
fn files_come_back_after_a_command_that_removes_git_without_naming_it() {
    let project = repository("echo a > a");
    turn(&project, "go", [command("ls -A | xargs mv -t ..; mv ../a ../b; mv ../.g?t ../moved")]);
    assert!(!project.path(".git").exists());
    slash(&project, "/undo");
    assert_eq!(shell(&project, "cat a"), "a\n");
}

#[test]
fn a_find_runs_unasked_only_if_undo_covers_what_it_deletes() {
    let project = repository("echo data/ > .gitignore; echo a > a.tmp");
    project.write("data/deep/only.db", "rows");
    project.server.add([command("find . -name '*.tmp' -delete"), command("find . -name '*.db' -delete"), say("Done.")]);
    assert_has(&project.run(&["-p", "go"]).err, "Undo could not bring back data/deep/only.db");
    assert_eq!(["a.tmp", "data/deep/only.db"].map(|name| project.path(name).exists()), [false, true]);
}

#[test]
fn what_hooks_change_in_a_turn_is_undone_with_it() {
    let project = Project::new([]);
    let hook = |line: &str| json!([{"hooks": [{"type": "command", "command": line}]}]);
    let hooks = json!({"hooks": {"PostToolUse": hook("echo post >> other"), "Stop": hook("echo stop >> a")}});
    project.write("~/.config/telex/hooks.json", hooks.to_string()).write("other", "old\n");
    turn(&project, "go", [call("write_file", json!({"path": "a", "content": "new\n"}))]);
    assert_eq!(shell(&project, "cat a other"), "new\nstop\nold\npost\n");
    slash(&project, "/undo");
    assert_eq!(shell(&project, "ls; cat other"), "other\nold\n");
}

#[test]
fn a_link_in_place_of_a_folder_is_never_written_through() {
    let project = Project::new([]);
    project.write("src/a", "old").write("src/b", "old").write("~/elsewhere/b", "new\n");
    turn(&project, "go", [command("rm src/a; echo new > src/b")]);
    fs::remove_dir_all(project.path("src"))
        .and_then(|()| symlink(project.path("~/elsewhere"), project.path("src")))
        .unwrap();
    assert_has(&slash(&project, "/undo"), "keep src/a: its folder has been replaced");
    assert_eq!(shell(&project, "grep -r . src/"), "src/b:new\n");
}

#[test]
fn file_tools_are_undone_outside_the_workspace_and_in_ignored_folders() {
    let project = repository("echo dist/ > .gitignore");
    project.write("~/notes/a", "old").write("dist/deep/b", "old");
    let script = [
        call("delete_path", json!({"path": "~/notes/a"})),
        call("edit_file", json!({"path": "dist/deep/b", "old_string": "old", "new_string": "new"})),
        call("write_file", json!({"path": "dist/more/c", "content": "new"})),
    ];
    turn(&project, "go", script);
    assert_eq!(slash(&project, "/changes"), "D ~/notes/a\nM dist/deep/b\nA dist/more/c\n");
    slash(&project, "/undo");
    assert_eq!(shell(&project, "cat ~/notes/a dist/deep/b; ls dist"), "oldolddeep\n");
}

#[test]
fn checkpoints_restore_files_alone_and_diff_shows_them() {
    let project = Project::new([]);
    project.write("a", "zero\n").write("tool", "");
    turn(&project, "first", [command("echo one > a; chmod 700 tool; printf '\\0\\1' > bin")]);
    turn(&project, "second", [command("echo two > a")]);
    let diff = slash(&project, "/diff");
    ["zero", "two", "A bin: a binary file of 2 bytes", "became 700"].iter().for_each(|part| assert_has(&diff, part));
    assert_lacks(&slash(&project, "/diff tool"), "zero");
    assert_has(&slash(&project, "/checkpoints"), "1. first (3 paths changed)\n2. second (1 path changed)\n");
    project.run(&["-c", "--yes", "-p", "/checkpoints 3"]).exits(2);
    slash(&project, "/checkpoints 1");
    assert_eq!(project.read("a"), "zero\n");
    slash(&project, "/redo");
    assert_eq!(project.read("a"), "two\n");
    slash(&project, "/checkpoints 2");
    assert_eq!(project.read("a"), "one\n");
    turn(&project, "third", []);
    assert_eq!(project.server.last().contents("user"), ["first", "second", "third"]);
}

#[test]
fn at_a_terminal_undo_asks_first_and_leaves_nothing_behind_without_a_session() {
    let project = Project::new([command("echo new > a"), say("Changed."), say("Fresh.")]).with_env("TERM", "dumb");
    let mut terminal = Terminal::start(project.write("a", "old\n"), &["--yolo", "--no-session"]);
    terminal.idle().enter("change it").see("Changed.").idle().enter("!echo mine-$?").see("mine-0").idle();
    terminal.enter("/undo").see("restore a").see("Undo \"change it\"?").enter("no").see("Cancelled").idle();
    assert_eq!(project.read("a"), "new\n");
    terminal.enter("/checkpoints").see("1. change it").enter("1").see("before \"change it\"?").enter("yes");
    terminal.see("Put back 1 path").idle().enter("/redo").see("Redo what").enter("yes").see("Redone").idle();
    terminal.enter("/undo").until("a second question", |text| text.matches("Undo \"change it\"?").count() == 2);
    terminal.enter("yes").see("Took back").idle().enter("again").see("Fresh.").idle().send("\x04");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(project.read("a"), "old\n");
    assert_eq!(project.server.last().contents("user"), ["again"]);
    assert!(!project.path(STORE).exists());
    assert_lacks(&shell(&project, "ls $TMPDIR"), "telex-undo");
}

#[test]
fn diff_shows_no_secret() {
    let project = Project::new([]);
    project.write(".env", "API_TOKEN=abcdef0123456789secret\n");
    turn(&project, "go", [command("cp .env copy")]);
    let diff = slash(&project, "/diff");
    assert_has(&diff, "API_TOKEN=");
    assert_lacks(&diff, "abcdef0123456789secret");
}
