//! Snapshots of a committed repository, against `git status` there.

use crate::Row;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};
use telex::workspace::snapshot::{Call, Recording, Scope, Store};

const ROUNDS: usize = 9;

pub fn run() -> io::Result<Vec<Row>> {
    Ok([measure(20_000)?, measure(200)?].into_iter().flatten().collect())
}

fn measure(files: usize) -> io::Result<Vec<Row>> {
    let scratch = tempfile::tempdir()?;
    let top = scratch.path().canonicalize()?;
    let root = top.join("project");
    generate(&root, files)?;
    let scope = Scope { roots: vec![root.clone()], home: top.join("home"), private: Vec::new() };
    // Nothing stays in memory between turns, so each of these is as in a new process.
    let start = || {
        let recording =
            Recording::start(Store::open(&top.join("store"), scope.clone()).map_err(io::Error::other)?, &|| false);
        recording.problem().map_or(Ok(recording), |problem| Err(io::Error::other(problem)))
    };
    let snapshot = || start().map(|recording| _ = recording.finish(300));
    let row = |label: &str, rounds, work: &mut dyn FnMut() -> io::Result<()>| {
        let time = |_| {
            let began = Instant::now();
            work().map(|()| began.elapsed())
        };
        io::Result::Ok(Row {
            label: format!("{files} files: {label}"),
            times: (0..rounds).map(time).collect::<io::Result<_>>()?,
        })
    };
    let mut rows = vec![
        row("git status", ROUNDS, &mut || git(&root, &["status", "--porcelain"]))?,
        row("first snapshot", 1, &mut || snapshot())?,
        row("warm snapshot", ROUNDS, &mut || snapshot())?,
    ];
    let (mut recording, call) = (start()?, Call::command("true", true));
    rows.push(row("around one command of several", 5 * ROUNDS, &mut || {
        recording.begin(&call);
        recording.end();
        Ok(())
    })?);
    Ok(rows)
}

fn git(root: &Path, arguments: &[&str]) -> io::Result<()> {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(root).stdout(Stdio::null());
    git.args(["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "maintenance.auto=false"]).args(arguments);
    if git.status()?.success() { Ok(()) } else { Err(io::Error::other(format!("git {} failed", arguments[0]))) }
}

/// Files of about 4 kB, 20 to a folder, and an ignored folder.
fn generate(root: &Path, files: usize) -> io::Result<()> {
    fs::create_dir_all(root.join("target"))?;
    fs::write(root.join(".gitignore"), "/target\n*.log\nnode_modules/\n")?;
    for number in 0..files {
        let folder = root.join(format!("part{}/module{}", number / 400, number / 20));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file{number}.rs")), format!("const N: u32 = {number};\n").repeat(190))?;
    }
    // git reads again each file that is no older than its index.
    thread::sleep(Duration::from_millis(1100));
    [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "first"]].iter().try_for_each(|step| git(root, step))
}
