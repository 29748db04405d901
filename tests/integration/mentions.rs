use crate::support::*;
use serde_json::json;

/// What the model gets for a message, and what the user is told.
#[track_caller]
fn send(project: &Project, text: &str) -> (String, String) {
    project.server.add([say("Seen.")]);
    let told = project.run(&["-p", text]).exits(0).err;
    (project.server.last().contents("user").remove(0), told)
}

/// What the model is told when it overwrites a.txt straight after a message.
fn overwrite_after(project: &Project, text: &str) -> String {
    project.server.add([call("write_file", json!({"path": "a.txt", "content": "new\n"})), say("Done.")]);
    project.run(&["--yolo", "-p", text]).exits(0);
    project.server.results().remove(0)
}

#[test]
fn a_file_is_attached_once_and_the_text_stays_as_typed() {
    let project = Project::new([]);
    project.write("a.rs", "one\ntwo\n");
    let text = "compare @a.rs with @a.rs, and @./a.rs";
    let (sent, told) = send(&project, text);
    assert_eq!(sent, format!("{text}\n\n<file name=\"a.rs\">\none\ntwo\n</file>"));
    assert_has(&told, "Attached a.rs (2 lines).");
}

#[test]
fn paths_may_be_absolute_from_home_or_quoted_and_in_any_encoding() {
    let project = Project::new([]);
    project.write("a.txt", "absolute").write("~/b.txt", b"\xff\xfe\xe9\0\r\0\n\0").write("c d.txt", "spaced");
    project.write("app/[id]/icon@2x.txt", "odd").write("说明.md", "wide");
    let text = format!("@{} @~/b.txt @\"c d.txt\". @app/[id]/icon@2x.txt, @说明.md", project.path("a.txt").display());
    let sent = send(&project, &text).0;
    for content in ["absolute", "é", "spaced", "odd", "wide"] {
        assert_has(&sent, &format!(">\n{content}\n</file>"));
    }
}

#[test]
fn a_range_attaches_only_its_lines() {
    let project = Project::new([]);
    project.write("a", "1\n2\n3\n4").write("a b", "1\n2\n3\n4");
    for text in ["@a#L2-3", "(@a#L2-L3).", "@\"a b\"#L2-3,", "@\"a b#L2-3\""] {
        assert_has(&send(&project, text).0, ">\n2\n3\n[Only lines 2-3 of 4.]\n</file>");
    }
    for text in ["@a#L4", "@a#L4-99"] {
        assert_has(&send(&project, text).0, ">\n4\n[Only lines 4-4 of 4.]");
    }
}

#[test]
fn punctuation_around_a_mention_is_not_part_of_it() {
    let project = Project::new([]);
    project.write("a.rs", "x");
    let western = ["@a.rs.", "@a.rs...", "(@a.rs)?", "@a.rs's", "@a.rs’s", "\"@a.rs\"", "@a.rs:12", "@no,@a.rs"];
    for text in western.into_iter().chain(["看@a.rs。然后", "「@a.rs」", "@a.rs的内容", "```\nx\n```\n@a.rs"])
    {
        assert_has(&send(&project, text).0, "<file name=\"a.rs\">");
    }
}

#[test]
fn other_words_with_an_at_sign_are_left_alone_silently() {
    let project = Project::new([]);
    project.write("b.com", "x").write("app/a.rs", "x");
    let text = "@decorator a@b.com @app/pkg @app.route @b.com.au \\@b.com @ @. @/ @\"\" @\"open\n```\n@b.com\n```";
    assert_eq!(send(&project, text), (text.into(), String::new()));
}

#[test]
fn a_folder_attaches_its_children_that_are_not_ignored() {
    let project = Project::new([]);
    project.write(".git/HEAD", "").write(".gitignore", "*.log\n");
    project.write("src/b.rs", "").write("src/a/deep.rs", "").write("src/x.log", "");
    assert_has(&send(&project, "see @src.").0, "<folder name=\"src\">\na/\nb.rs\n</folder>");
    for number in 0..600 {
        project.write(&format!("many/{number}.txt"), "");
    }
    let sent = send(&project, "@many/").0;
    assert_eq!(sent.matches(".txt").count(), 500);
    assert_has(&sent, "use list_files");
}

#[test]
fn an_image_goes_as_an_image() {
    let project = Project::new([]);
    project.write("a.png", b"\x89PNG\n");
    let (sent, told) = send(&project, "@a.png and @a.png!");
    assert_eq!(sent.matches("data:image/png;base64,iVBORwo=").count(), 1);
    assert_has(&told, "a.png (image)");
}

#[test]
fn a_long_file_is_cut_and_both_sides_are_told() {
    let project = Project::new([]);
    project.write("a.txt", format!("{}\n", "é".repeat(99)).repeat(601)).write("line.txt", "é".repeat(60_001));
    let (sent, told) = send(&project, "@a.txt");
    assert_eq!(sent.matches('é').count(), 99 * 600);
    assert_has(&sent, "read_file with offset 601");
    assert_has(&told, "60,000 characters, to lines 1-600 of 601");
    assert_has(&overwrite_after(&project, "@a.txt"), "offset 601");
    let sent = send(&project, "@line.txt").0;
    assert_eq!(sent.matches('é').count(), 60_000);
    assert_has(&sent, "the start of line 1. For the rest");
}

#[test]
fn only_a_file_shown_in_full_may_be_overwritten() {
    let project = Project::new([]);
    project.write("a.txt", "x".repeat(60_001));
    assert_has(&overwrite_after(&project, "@a.txt"), "not overwritten");
    project.write("a.txt", "1\n2\n");
    assert_has(&overwrite_after(&project, "@a.txt#L1"), "not overwritten");
    std::os::unix::fs::symlink("a.txt", project.path("link")).unwrap();
    overwrite_after(&project, "@link");
    assert_eq!(project.read("a.txt"), "new\n");
}

#[test]
fn what_cannot_be_attached_is_explained_and_the_message_still_goes() {
    let project = Project::new([]);
    project
        .write("a.bin", b"\0\x01")
        .write("big.png", vec![0; (4 << 20) + 1])
        .write("fake.png", "x")
        .write("a", "1\n2\n");
    assert!(project.program("mkfifo").arg("fifo").status().unwrap().success());
    for (text, cause) in [
        ("@a.bin", "binary"),
        ("@big.png", "limit of 4 MB"),
        ("@fake.png", "not really"),
        ("@fifo", "pipe"),
        ("@a#L3", "only 2 lines"),
        ("@a#L0", "no line 0"),
        ("@a#L2-1", "backwards"),
    ] {
        let (sent, told) = send(&project, text);
        assert_has(&told, cause);
        assert!(sent.starts_with(text) && sent.contains("not attached") && !sent.contains("<file"), "{sent}");
    }
}

#[test]
fn piped_input_and_attached_files_are_not_scanned() {
    let project = Project::new([say("Seen.")]);
    project.write("secret.txt", "hidden").write("a.txt", "also @secret.txt");
    project.pipe(&["-p", "explain @a.txt"], "piped @secret.txt").exits(0);
    let sent = project.server.last().contents("user").remove(0);
    assert_has(&sent, "piped @secret.txt");
    assert_has(&sent, "also @secret.txt");
    assert_lacks(&sent, "hidden");
}
