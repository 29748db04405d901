use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

fn read(path: &str) -> Reply {
    call("read_file", json!({"path": path}))
}

fn overwrite(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "new\n"}))
}

#[test]
fn paths_may_be_relative_absolute_or_from_home() {
    let project = Project::new([]);
    for path in ["deep/er/a.txt", project.path("b.txt").to_str().unwrap(), "~/c.txt"] {
        assert_has(&project.tool("write_file", json!({"path": path, "content": "é\n"})), "Created");
        assert_eq!(project.read(path), "é\n");
        assert_eq!(project.tool("read_file", json!({"path": path})), "1|é\n");
    }
}

#[test]
fn fault_05_an_edit_goes_through_a_symlink() {
    let project = Project::new([]);
    project.write("real.txt", "old\n");
    symlink("real.txt", project.path("link.txt")).unwrap();
    project.tool("edit_file", edit("link.txt", "old", "new"));
    assert!(project.path("link.txt").is_symlink());
    assert_eq!(project.read("real.txt"), "new\n");
    project.tool("delete_path", json!({"path": "link.txt"}));
    assert!(project.path("real.txt").exists() && !project.path("link.txt").is_symlink());
}

#[test]
fn fault_06_an_edit_keeps_the_mode_and_hard_links() {
    let project = Project::new([]);
    project.write("run.sh", "a longer line\n").write("one", "a longer line\n");
    fs::set_permissions(project.path("run.sh"), fs::Permissions::from_mode(0o775)).unwrap();
    fs::hard_link(project.path("one"), project.path("two")).unwrap();
    project.tool("edit_file", edit("run.sh", "longer ", ""));
    project.tool("edit_file", edit("one", "longer ", ""));
    assert_eq!(project.path("run.sh").metadata().unwrap().mode() & 0o7777, 0o775);
    assert_eq!([project.read("run.sh"), project.read("two")], ["a line\n"; 2]);
    assert_eq!(fs::read_dir(&project.dir).unwrap().count(), 3);
}

#[test]
fn fault_07_a_file_saved_again_unchanged_is_not_stale() {
    let project = Project::new([read("a.txt"), say("Read."), overwrite("a.txt"), say("Written.")]);
    project.write("a.txt", "old\n").run(&["-p", "read"]).exits(0);
    fs::remove_file(project.path("a.txt")).unwrap();
    project.write("a.txt", "old\n").run(&["--yolo", "-c", "-p", "write"]).exits(0);
    assert_eq!(project.read("a.txt"), "new\n");
}

#[test]
fn fault_08_hand_edits_between_turns_are_kept() {
    let fix = call("edit_file", edit("a.txt", "old", "fixed"));
    let project =
        Project::new([read("a.txt"), say("Read."), overwrite("a.txt"), fix, overwrite("a.txt"), say("Done.")]);
    project.write("a.txt", "old\n").run(&["-p", "read"]).exits(0);
    project.write("a.txt", "old\nby hand\n").run(&["--yolo", "-c", "-p", "write"]).exits(0);
    assert_eq!(project.read("a.txt"), "fixed\nby hand\n");
    assert_has(&project.server.last().contents("user")[1], "changed since you saw them: a.txt");
    assert_has(&project.server.results()[1], "has changed since you read it");
    assert_has(&project.server.results()[2], "changed elsewhere");
}

#[test]
fn unseen_content_is_never_overwritten() {
    let write = ("write_file", json!({"path": "a.txt", "content": "new\n"}));
    let first_half = ("read_file", json!({"path": "a.txt", "limit": 1}));
    let second_half = ("read_file", json!({"path": "a.txt", "offset": 2}));
    let project = Project::new([
        overwrite("a.txt"),
        calls(&[first_half]),
        calls(&[second_half, write.clone()]),
        calls(&[write.clone(), ("edit_file", edit("a.txt", "new", "newer")), write]),
        say("Done."),
    ]);
    project.write("a.txt", "one\ntwo\n").run(&["--yolo", "-p", "go"]).exits(0);
    let results = project.server.results();
    assert_has(&results[0], "you have not read it");
    assert_has(&results[3], "Read on from offset 2");
    assert!(results[4].starts_with("Replaced") && results[6].starts_with("Replaced"), "{results:?}");
}

#[test]
fn reads_are_bounded_and_say_how_to_go_on() {
    let project = Project::new([]);
    project.write("long.txt", (1..=5000).map(|n| format!("line {n}\n")).collect::<String>());
    assert!(
        project
            .tool("read_file", json!({"path": "long.txt"}))
            .ends_with("[Lines 1-2000 of 5000. For more, read with offset 2001.]")
    );
    assert_eq!(project.tool("read_file", json!({"path": "long.txt", "offset": "5000"})), "5000|line 5000\n");
    assert_has(&project.tool("read_file", json!({"path": "long.txt", "offset": 5001})), "only 5000 lines");
    let wide = project.write("wide.txt", "語".repeat(400_000)).tool("read_file", json!({"path": "wide.txt"}));
    assert!(wide.len() < 51_000 && wide.contains("Line 1 is cut"));
}

#[test]
fn what_cannot_be_read_says_why() {
    let project = Project::new([]);
    project.write("data.bin", b"\0\x01").write("notes.txt", "x").write("fake.png", "text");
    symlink("loop", project.path("loop")).unwrap();
    fs::File::create(project.path("huge")).unwrap().set_len(8 << 30).unwrap();
    assert!(project.program("mkfifo").arg("fifo").status().unwrap().success());
    for (path, reason) in [
        ("data.bin", "binary"),
        ("note.txt", "That folder has notes.txt"),
        (".", "folder"),
        ("loop", "symbolic links"),
        ("huge", "limit of 64 MB"),
        ("fifo", "not a regular file"),
        ("fake.png", "not really"),
    ] {
        assert_has(&project.tool("read_file", json!({"path": path})), reason);
    }
}

#[test]
fn an_image_follows_its_result_as_a_vision_part() {
    let project = Project::new([]);
    project.write("a.png", b"\x89PNG\r\n\x1a\n").tool("read_file", json!({"path": "a.png"}));
    assert_has(&project.server.last().contents("user")[1], "data:image/png;base64,iVBORw0KGgo=");
}

fn tree() -> Project {
    let project = Project::new([]);
    project.write(".gitignore", "target/\n").write("target/out.rs", "Needle").write(".git/config", "needle");
    project
        .write("src/a.rs", "// Needle\r\nfn main() {}\r\n")
        .write("src/b.py", "needle\n")
        .write(".hidden", "needle\n");
    project
}

#[test]
fn listing_leaves_out_what_is_ignored() {
    let project = tree();
    assert_eq!(project.tool("list_files", json!({})), ".gitignore\n.hidden\nsrc/\nsrc/a.rs\nsrc/b.py");
    assert_eq!(project.tool("list_files", json!({"depth": 1})), ".gitignore\n.hidden\nsrc/");
    assert_eq!(project.tool("list_files", json!({"glob": "*.rs"})), "src/a.rs");
    assert_eq!(project.tool("list_files", json!({"path": "src", "glob": "src/**/*.py"})), "src/b.py");
    assert_eq!(project.tool("list_files", json!({"path": "target"})), "target/out.rs");
    (0..600).for_each(|n| _ = project.write(&format!("a/many/{n}"), ""));
    let listing = project.tool("list_files", json!({}));
    assert!(listing.contains("src/b.py") && listing.contains("of 607"), "{listing}");
}

#[test]
fn search_is_smart_about_case_and_bounded() {
    let project = tree();
    let search = |arguments| project.tool("search_files", arguments);
    assert_eq!(search(json!({"pattern": "needle"})), ".hidden:1:needle\nsrc/a.rs:1:// Needle\nsrc/b.py:1:needle");
    assert_eq!(search(json!({"pattern": "Needle$"})), "src/a.rs:1:// Needle");
    assert_eq!(search(json!({"pattern": "needle", "glob": "*.{py,js}"})), "src/b.py:1:needle");
    assert!(search(json!({"pattern": "main(", "path": "src/a.rs"})).starts_with("src/a.rs:2:fn main() {}\n["));
    project.write("many.txt", "hay\n".repeat(1000)).write("wide.txt", "x".repeat(9000) + "pin" + &"y".repeat(9000));
    assert_has(&search(json!({"pattern": "hay"})), "[The first 200 of 1000 matches in 1 file.");
    assert!(search(json!({"pattern": "pin"})).len() < 400);
}

#[test]
fn other_tools_are_reached_through_use_tool_or_by_name() {
    let project = Project::new([]);
    project.write("a/b.txt", "");
    assert_has(&project.tool("use_tool", json!({"name": "delete_path"})), r#""required":["path"]"#);
    assert_has(&project.tool("delete_path", json!({"file": "a"})), r#""required":["path"]"#);
    assert_has(&project.tool("read_file", json!("{\"path\": \"a")), "not a JSON object");
    assert_has(&project.tool("teleport", json!({})), "The tools are read_file");
    assert_has(&project.tool("delete_path", json!({"path": "a/.."})), "Refused");
    assert_has(&project.tool("ask_user", json!({"question": "Which?"})), "Nobody is there");
    assert_eq!(project.tool("use_tool", json!({"name": "delete_path", "arguments": {"path": "a"}})), "Deleted a.");
    assert!(!project.path("a").exists());
}

#[test]
fn the_first_request_is_small_and_filters_narrow_it() {
    let project = Project::new([say("a"), say("b"), call("run_command", json!({"command": "touch x"})), say("c")]);
    let offered = |args: &[&str]| {
        project.run(&[args, &["-p", "go"]].concat()).exits(0);
        let tools = project.server.last().body["tools"].as_array().cloned().unwrap_or_default();
        tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(offered(&[]), "read_file write_file edit_file run_command search_files list_files set_plan use_tool");
    assert!(project.server.last().raw.len() < 5500);
    assert_eq!(offered(&["--tools", "Read,delete_path"]), "read_file delete_path");
    assert_eq!(offered(&["--no-tools", "--yolo"]), "");
    assert!(!project.path("x").exists());
    assert_has(&project.run(&["--tools", "red_file", "-p", "go"]).exits(2).err, "Did you mean \"read_file\"?");
}

#[test]
fn search_reads_legacy_encodings() {
    let project = Project::new([]);
    project.write("jp.txt", b"\x93\x8c\x8b\x9e x\n").write("fr.txt", b"caf\xe9 x\n").write("new.txt", "café\n");
    let search = |pattern| project.tool("search_files", json!({"pattern": pattern}));
    assert_eq!(search("東京"), "jp.txt:1:東京 x");
    assert_eq!(search("café"), "fr.txt:1:café x\nnew.txt:1:café");
    assert_eq!(search("x$"), "fr.txt:1:café x\njp.txt:1:東京 x");
}
