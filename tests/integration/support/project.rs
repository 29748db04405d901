//! A scratch home, a scratch project and a server, with telex pointed at them.

use super::{Reply, Server, call, say};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

pub const KEY: &str = "sk-test-0123456789abcdefghij";

pub struct Project {
    pub server: Server,
    pub home: PathBuf,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    pub fn events(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Project {
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let (server, scratch) = (Server::start(script), TempDir::new().unwrap());
        let [home, dir, temp] =
            ["home", "project", "tmp"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&home, &dir, &temp].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", temp.to_str().unwrap()),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("LANG", "C.UTF-8"),
            // A request for a default address gets no further than this closed port.
            ("HTTPS_PROXY", "http://127.0.0.1:1"),
            ("TERM", "xterm-256color"),
            ("TELEX_BASE_URL", &server.url()),
            ("TELEX_MODEL", "test-model"),
            ("TELEX_API_KEY", KEY),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { server, home, dir, env, _scratch: scratch }
    }

    /// With none of telex's own variables.
    pub fn unconfigured(script: impl IntoIterator<Item = Reply>) -> Self {
        let mut project = Self::new(script);
        project.env.retain(|name, _| !name.starts_with("TELEX_"));
        project
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/").map_or(self.dir.join(name), |rest| self.home.join(rest))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn configure(&self, settings: impl ToString) -> &Self {
        self.write("~/.config/telex/config.json", settings.to_string())
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.env).current_dir(&self.dir);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_telex"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(self.spawn(args))
    }

    pub fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Outcome::of(child)
    }

    /// Has the model make one call in yolo mode, and returns what it is told.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> String {
        self.server.add([call(name, arguments), say("Done.")]);
        self.run(&["--yolo", "-p", "go"]).exits(0);
        self.server.results().pop().unwrap()
    }

    pub fn chats(&self) -> Vec<PathBuf> {
        let projects = fs::read_dir(self.path("~/.local/share/telex/sessions")).into_iter().flatten().flatten();
        let files =
            projects.flat_map(|project| fs::read_dir(project.path()).unwrap().flatten()).map(|entry| entry.path());
        files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).collect()
    }

    /// The number that a command wrote to `name`, once it has.
    pub fn await_pid(&self, name: &str) -> u32 {
        let read = || fs::read_to_string(self.path(name)).ok()?.trim().parse().ok();
        super::eventually(name, || read().is_some());
        read().unwrap()
    }
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

pub fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
