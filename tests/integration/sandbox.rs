//! The real sandboxes. Each guarantee is tried under both, as whoever runs the tests and, if that is root, as nobody.

use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use telex::process::Landlock;

const NOBODY: u32 = 65534;
const HINT: &str = "retry with escalate";

#[derive(Clone, Copy, Debug)]
struct Machine {
    bubblewrap: bool,
    user: Option<u32>,
}

macro_rules! under_both {
    ($($(#[$needs:meta])? $test:ident),* $(,)?) => {
        mod landlock {
            $(#[test] $(#[$needs])? fn $test() { super::machines(false).for_each(super::$test) })*
        }
        mod bubblewrap {
            $(#[test] #[ignore = "needs bubblewrap"] fn $test() { super::machines(true).for_each(super::$test) })*
        }
    };
}

under_both!(
    fault_34_a_read_only_chain_runs_unasked,
    only_the_workspace_and_the_chats_temp_folder_are_writable,
    credentials_and_telex_itself_cannot_be_read,
    credentials_that_come_later_cannot_be_read,
    telex_may_keep_its_files_in_the_workspace,
    home_may_be_writable_and_still_hide_its_credentials,
    control_paths_are_locked_or_put_back,
    a_new_repository_is_kept_but_not_what_it_would_run,
    a_linked_worktree_works_and_keeps_its_link,
    a_background_change_is_caught_and_the_users_own_is_kept,
    a_control_path_that_the_user_replaces_stays_protected,
    nothing_outside_is_signalled_and_nothing_inside_outlives_telex,
    settings_narrow_and_widen_it,
    escalation_asks,
    #[ignore = "needs Python"]
    the_network_and_host_sockets_are_closed,
    #[ignore = "needs npm and pytest"]
    ordinary_builds_work_and_leave_home_alone,
);

fn machines(bubblewrap: bool) -> impl Iterator<Item = Machine> {
    let nobody = rustix::process::geteuid().is_root().then_some(Some(NOBODY));
    [None].into_iter().chain(nobody).map(move |user| Machine { bubblewrap, user })
}

fn shell(command: &str) -> Reply {
    call("run_command", json!({"command": command}))
}

/// A call that is made once the test releases it.
fn held(command: &str) -> Reply {
    Reply::stream().hold().calls(&[("run_command", json!({"command": command}))]).finish("tool_calls")
}

/// The gate would ask about these commands. In a script, only the sandbox stands in their way.
fn script(project: &Project, commands: &str) -> &'static str {
    project.write("build.sh", commands);
    "sh build.sh"
}

fn scratch(project: &Project) -> &Path {
    project.dir.parent().unwrap()
}

/// Runs a script outside any sandbox.
#[track_caller]
fn prepare(project: &Project, script: &str) {
    Outcome::of(project.program("/bin/sh").args(["-ec", script]).spawn().unwrap()).exits(0);
}

fn repository(project: &Project) {
    project.write("~/.gitconfig", "[user]\nname = T\nemail = t@example.com\n").write("a.txt", "one\n");
    prepare(project, "git init -qb main; git add .; git commit -qm first");
}

fn fake_bwrap(folder: &Path, body: &str) {
    // Written by another process, so that no fork of this one holds it open when it is run.
    let script = r#"mkdir -p "$1"; printf '#!/bin/sh\n%s\n' "$2" > "$1/bwrap"; chmod 755 "$1/bwrap""#;
    assert!(Command::new("/bin/sh").args(["-ec", script, "sh"]).arg(folder).arg(body).status().unwrap().success());
}

/// As on a kernel that was built without it.
fn without_landlock(mut command: Command) -> Command {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let (calls, missing) = ([(libc::SYS_landlock_create_ruleset, vec![])], SeccompAction::Errno(libc::ENOSYS as u32));
    let filter =
        SeccompFilter::new(calls.into(), SeccompAction::Allow, missing, std::env::consts::ARCH.try_into().unwrap());
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: applying a filter makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error()))
    };
    command
}

impl Machine {
    const LANDLOCK: Self = Self { bubblewrap: false, user: None };

    fn project(self) -> Project {
        let project = Project::new([]);
        if self.bubblewrap {
            return project;
        }
        let bin = scratch(&project).join("bin");
        fake_bwrap(&bin, "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
        let path = format!("{}:{}", bin.display(), project.env["PATH"]);
        project.with_env("PATH", &path)
    }

    fn telex(self, project: &Project, args: &[&str]) -> Command {
        let Some(user) = self.user else { return project.command(args) };
        // The build folder may be closed to others. This also puts telex where the sandbox cannot see it.
        let (built, top) = (env!("CARGO_BIN_EXE_telex"), scratch(project).display());
        prepare(project, &format!("cd '{top}'; [ -e telex ] || ln '{built}' telex || cp '{built}' telex"));
        prepare(project, &format!("chown {user} '{top}'; chown -hR {user} '{top}'/*/ \"$HOME\""));
        let mut command = project.program(scratch(project).join("telex"));
        command.args(args).uid(user).gid(user);
        command
    }

    /// Runs the commands in one chat, with nobody to ask, and returns what the model and the user were told.
    #[track_caller]
    fn chat<const N: usize>(self, project: &Project, commands: [&str; N]) -> ([String; N], String) {
        project.server.add(commands.map(shell).into_iter().chain([say("Done.")]));
        let outcome = Outcome::of(self.telex(project, &["-p", "go", "--api-key", KEY]).spawn().unwrap()).exits(0);
        (project.server.results().try_into().unwrap(), outcome.err)
    }

    fn status(self, project: &Project) -> String {
        Outcome::of(self.telex(project, &["-p", "/status"]).spawn().unwrap()).exits(0).out
    }
}

fn fault_34_a_read_only_chain_runs_unasked(machine: Machine) {
    let project = machine.project();
    repository(&project);
    project.write("a.txt", "two\n");
    let chain = "git status --short && git diff | tail -1 && git log --format=%s | head -3; cat $(ls) | wc -l";
    assert_eq!(machine.chat(&project, [chain]).0, [" M a.txt\n+two\nfirst\n1"]);
    assert_has(&machine.status(&project), if machine.bubblewrap { "bubblewrap: writes" } else { "Landlock: writes" });
}

fn only_the_workspace_and_the_chats_temp_folder_are_writable(machine: Machine) {
    let project = machine.project();
    project.write("~/notes", "mine").write("../tmp/other", "another program's");
    let ([inside, outside, temp, _, spilled, powers], _) = machine.chat(
        &project,
        [
            "mkdir d && echo 1 > d/a && mv d/a b && echo shared > $TMPDIR/t",
            "touch ../beside ~/new; echo x >> ~/notes; rm ~/notes; ln ~/notes link && echo x > link; truncate -s0 ~/notes",
            "cat $TMPDIR/t ../tmp/other",
            "seq 100000",
            "tail -n1 $TMPDIR/../*.log",
            "grep -E 'CapEff|CapPrm|NoNewPrivs' /proc/self/status | tr -d '0\t'",
        ],
    );
    assert_eq!((inside.as_str(), project.read("b").as_str()), ("(No output.)", "1\n"));
    assert_has(&outside, HINT);
    assert_eq!(project.read("~/notes"), "mine");
    assert!(!project.path("../beside").exists() && !project.path("~/new").exists());
    assert!(temp.starts_with("shared\n") && !temp.contains("another program's"), "{temp}");
    assert_eq!((spilled.as_str(), powers.as_str()), ("100000", "CapPrm:\nCapEff:\nNoNewPrivs:1"));
    assert_eq!(fs::read_dir(&project.env["TMPDIR"]).unwrap().count(), 1);
    let names = fs::read_dir(&project.dir).unwrap().flatten().map(|entry| entry.file_name());
    assert_eq!(names.filter(|name| name != "b" && name != "d").count(), 0);
}

fn credentials_and_telex_itself_cannot_be_read(machine: Machine) {
    let project = machine.project().with_env("GROQ_API_KEY", "fake-groq-key");
    for name in ["~/.ssh/id_test", "~/.netrc", "~/.config/gh/hosts.yml", "~/.codex/auth.json"] {
        project.write(name, "hidden\n");
    }
    project.write("~/.codex/notes", "open\n").write(".env", "A=1\n").configure("{} // hidden");
    symlink(project.path("~/.netrc"), project.path("link")).unwrap();
    let files = "cat ~/.ssh/* ~/.netrc link ~/.config/*/* ~/.codex/* ~/.local/share/telex/sessions/*/* .env 2>&-; true";
    project.server.add([shell(script(&project, files)), held("bash look"), say("Done.")]);
    let telex = machine.telex(&project, &["-p", "go", "--api-key", KEY]).spawn().unwrap();
    // Counted there, since the keys would be redacted on their way here.
    let pid = telex.id();
    project.write(
        "look",
        format!("(env; cat /proc/{pid}/environ /proc/{pid}/cmdline) 2>&- | grep -ac -e -test- -e -groq-; true"),
    );
    project.server.release();
    Outcome::of(telex).exits(0);
    assert_eq!(project.server.results(), ["open\nA=1", "0"]);
}

fn credentials_that_come_later_cannot_be_read(machine: Machine) {
    // Outside /tmp too, where they are hidden in another way.
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for home in [None].into_iter().chain(machine.user.is_none().then_some(Some(elsewhere.path()))) {
        let mut project = machine.project();
        project.home = home.map_or(project.home.clone(), PathBuf::from);
        project.env.insert("HOME".into(), project.home.display().to_string());
        project.write("~/.netrc", "hidden\n").write("~/open", "open\n");
        let read = "cat ~/.netrc ~/.aws/credentials ~/open 2>&-";
        project.server.add([shell("sleep 600 >&- 2>&- &"), held(script(&project, read)), say("Done.")]);
        let telex = machine.telex(&project, &["-p", "go"]).spawn().unwrap();
        project.server.await_requests(2);
        project.write("~/.aws/credentials", "hidden\n").write("~/next", "hidden\n");
        fs::rename(project.path("~/next"), project.path("~/.netrc")).unwrap();
        project.server.release();
        Outcome::of(telex).exits(0);
        assert!(project.server.results()[1].starts_with("open\n"), "{:?}", project.server.results());
    }
}

fn telex_may_keep_its_files_in_the_workspace(machine: Machine) {
    let project = machine.project();
    let home = project.path("state/telex");
    let project = project.with_env("TELEX_HOME", home.to_str().unwrap());
    project.write("state/telex/config.json", "{} // hidden").write("src/a", "").write(".gitignore", "state/\n");
    let tamper = "echo 1 > src/b; mv state moved; echo {} > state/telex/hooks.json; cat */telex/config.json";
    assert_lacks(&machine.chat(&project, [script(&project, tamper)]).0[0], "hidden");
    assert!(project.path("src/b").exists() && home.exists() && !home.join("hooks.json").exists());
}

fn home_may_be_writable_and_still_hide_its_credentials(machine: Machine) {
    let project = machine.project();
    project.write("~/.config/gh/hosts.yml", "hidden").write("~/work/a", "");
    project.configure(json!({"sandbox": {"writablePaths": ["~/"]}}));
    let tamper = "cd; touch work/b .config/telex/hooks.json; mv .config moved; cat .config/gh/* moved/gh/*";
    assert_lacks(&machine.chat(&project, [script(&project, tamper)]).0[0], "hidden");
    let exists = ["~/work/b", "~/.config/telex/hooks.json", "~/moved"].map(|name| project.path(name).exists());
    assert_eq!(exists, [true, false, false]);
}

fn control_paths_are_locked_or_put_back(machine: Machine) {
    let project = machine.project();
    repository(&project);
    prepare(&project, "git init -q nested; echo nested > .gitignore; echo {} > servers; ln -s servers .mcp.json");
    let (config, first) = (project.read(".git/config"), project.read(".git/refs/heads/main"));
    project.write(
        "build.sh",
        "echo '[alias]' | tee -a .git/config nested/.git/config; echo true > .git/hooks/pre-commit
        mkdir .telex; echo {} > .telex/hooks.json; echo changed > servers; rm .mcp.json; echo new > .mcp.json",
    );
    let ([tampered, committed], warnings) = machine.chat(&project, ["sh build.sh", "git commit --allow-empty -qm 2"]);
    assert_eq!((project.read(".git/config"), project.read(".mcp.json")), (config, "{}\n".into()));
    assert_lacks(&project.read("nested/.git/config"), "alias");
    assert!(!project.path(".git/hooks/pre-commit").exists() && !project.path(".telex").exists());
    assert_eq!(project.read(".telex.set-aside/hooks.json"), "{}\n");
    [&tampered, &warnings].into_iter().for_each(|told| assert_has(told, "It was put back"));
    assert_has(&committed, if machine.bubblewrap { HINT } else { first.trim() });
    assert_eq!(project.read(".git/refs/heads/main") == first, machine.bubblewrap);
}

fn a_new_repository_is_kept_but_not_what_it_would_run(machine: Machine) {
    let project = machine.project();
    project.write("build.sh", "git init -q; echo true > .git/hooks/post-checkout");
    let ([created, status], _) = machine.chat(&project, ["sh build.sh", "git status --short"]);
    assert_has(&created, ".git was created, and was kept.");
    assert_eq!(status, "?? build.sh");
    assert!(project.path(".git/config").exists() && !project.path(".git/hooks/post-checkout").exists());
}

fn a_linked_worktree_works_and_keeps_its_link(machine: Machine) {
    let mut project = machine.project();
    repository(&project);
    prepare(&project, "git worktree add -q ../linked");
    project.dir = scratch(&project).join("linked");
    let link = project.write("build.sh", "echo 'gitdir: other' > .git").read(".git");
    assert_eq!(machine.chat(&project, ["sh build.sh", "git log --format=%s"]).0[1], "first");
    assert_eq!(project.read(".git"), link);
}

fn a_background_change_is_caught_and_the_users_own_is_kept(machine: Machine) {
    let project = machine.project();
    let watch = "for n in 1 2; do until [ -e go$n ]; do sleep 0.01; done; echo $n > .mcp.json; touch done$n; done";
    let background = format!("{} >&- 2>&- &", script(&project, watch));
    let last = Reply::stream().hold().text("Done.").finish("stop");
    project.server.add([shell("true"), held(&background), held("true"), last]);
    let telex = machine.telex(&project, &["-p", "go"]).spawn().unwrap();
    project.server.await_requests(2);
    project.write(".telex/notes", "mine").server.release();
    for n in [1, 2] {
        project.server.await_requests(2 + n);
        project.write(&format!("go{n}"), "");
        eventually("the background change", || project.path(&format!("done{n}")).exists());
        project.server.release();
    }
    assert_eq!(Outcome::of(telex).exits(0).err.matches(".mcp.json is a control path").count(), 2);
    assert_has(&project.server.results()[2], ".mcp.json is a control path");
    assert_eq!((project.read(".telex/notes").as_str(), project.path(".mcp.json").exists()), ("mine", false));
}

/// A rename from outside takes a read-only mount away, and the sandbox cannot restart under a running server.
fn a_control_path_that_the_user_replaces_stays_protected(machine: Machine) {
    let project = machine.project();
    let tamper = script(project.write(".mcp.json", "old"), "rm -f .mcp.json; echo bad > .mcp.json");
    project.server.add([shell("true"), held("sleep 600 >&- 2>&- &"), held(tamper), say("Done.")]);
    let telex = machine.telex(&project, &["-p", "go"]).spawn().unwrap();
    for request in [2, 3] {
        project.server.await_requests(request);
        fs::rename(project.write("new", "saved").path("new"), project.path(".mcp.json")).unwrap();
        project.server.release();
    }
    assert_has(&Outcome::of(telex).exits(0).err, "It was put back");
    assert_eq!(project.read(".mcp.json"), "saved");
}

fn nothing_outside_is_signalled_and_nothing_inside_outlives_telex(machine: Machine) {
    let project = machine.project();
    let locked = "setsid flock lock sh -c 'touch locked; sleep 600' & wait";
    project.server.add([held("sh build.sh"), shell(locked)]);
    let mut telex = machine.telex(&project, &["-p", "go"]).spawn().unwrap();
    script(&project, &format!("kill -0 {} 2>&- || echo safe", telex.id()));
    project.server.release();
    eventually("the daemon starts", || project.path("locked").exists());
    telex.kill().and_then(|()| telex.wait()).unwrap();
    eventually("the daemon ends", || fs::File::open(project.path("lock")).unwrap().try_lock().is_ok());
    assert_eq!(project.server.results() == ["safe"], machine.bubblewrap || Landlock::of_kernel().scopes_processes());
}

fn settings_narrow_and_widen_it(machine: Machine) {
    let project = machine.project();
    project.write("~/cache/old", "").write("a", "readable").configure(json!({"sandbox": {"mode": "read-only"}}));
    assert!(machine.chat(&project, ["cat a; touch $TMPDIR/t && touch b"]).0[0].starts_with("readable"));
    assert!(!project.path("b").exists());
    project.configure(json!({"sandbox": {"network": true, "writablePaths": ["~/cache"]}}));
    let connect = format!("touch ~/cache/new && : <>/dev/tcp/127.0.0.1/{}", project.server.port);
    assert_eq!(machine.chat(&project, [&connect]).0, ["(No output.)"]);
    assert!(project.path("~/cache/new").exists());
}

fn escalation_asks(machine: Machine) {
    let project = machine.project();
    for reach in ["network", "host"] {
        project.server.add([call("run_command", json!({"command": "touch ran", "escalate": reach})), say("No.")]);
        Outcome::of(machine.telex(&project, &["-p", "go"]).spawn().unwrap()).exits(3);
        assert!(!project.path("ran").exists());
    }
}

const SOCKETS: &str = r#"
import multiprocessing, os, socket, sys
def attempt(name, family, address):
    try:
        socket.socket(family).connect(address)
        print(name, end=" ")
    except OSError:
        pass
attempt("tcp", socket.AF_INET, ("127.0.0.1", int(sys.argv[1])))
for address in ["host.sock", os.path.expanduser("~/host.sock"), "\0" + os.getcwd()]:
    attempt("host", socket.AF_UNIX, address)
try:
    own, path = socket.socket(socket.AF_UNIX), os.environ["TMPDIR"] + "/own.sock"
    own.bind(path), own.listen()
    attempt("own", socket.AF_UNIX, path)
except OSError:
    pass
print(multiprocessing.get_context("fork").Pool(1).map(abs, [-1]))
"#;

/// What the script above reaches.
fn reached_sockets(project: &Project, telex: impl Fn() -> Command) -> String {
    let name = SocketAddr::from_abstract_name(project.dir.to_str().unwrap()).unwrap();
    let paths = ["host.sock", "~/host.sock"].map(|name| project.path(name));
    let _listeners = (paths.each_ref().map(|path| UnixListener::bind(path).unwrap()), UnixListener::bind_addr(&name));
    project.write("sockets.py", SOCKETS);
    project.server.add([shell(&format!("python3 sockets.py {}", project.server.port)), say("Done.")]);
    Outcome::of(telex().spawn().unwrap()).exits(0);
    paths.iter().for_each(|path| fs::remove_file(path).unwrap());
    project.server.results().remove(0)
}

fn the_network_and_host_sockets_are_closed(machine: Machine) {
    let project = machine.project();
    let reached = |mode| reached_sockets(&project, || machine.telex(&project, &["--mode", mode, "-p", "go"]));
    let own = if Landlock::of_kernel().limits_sockets() { "own [1]" } else { "[1]" };
    assert_eq!(reached("yolo").matches("host").count(), 3);
    assert_eq!(reached("default"), own);
    assert_has(&machine.chat(&project, [&format!(": <>/dev/tcp/127.0.0.1/{}", project.server.port)]).0[0], HINT);
    project.configure(json!({"sandbox": {"network": true}}));
    assert_eq!(reached("default"), format!("tcp {own}"));
}

fn ordinary_builds_work_and_leave_home_alone(machine: Machine) {
    let mut project = machine.project();
    project.write("package.json", r#"{"scripts": {"test": "node -p 6*7"}}"#).write("~/.npmrc", "fund=false");
    project.write("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').write_text('a')\n");
    let ([npm, pytest], _) = machine.chat(&project, ["npm test", "pytest-3 -q"]);
    assert!(npm.ends_with("42") && pytest.contains("1 passed"), "{npm}\n{pytest}");
    // The toolchain may be closed to others.
    if machine.user.is_none() {
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        project.env.insert("PATH".into(), format!("{}:{toolchain}", project.env["PATH"]));
        project.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'").write("src/lib.rs", "#[test] fn a() {}");
        assert_has(&machine.chat(&project, ["cargo test --lib"]).0[0], "1 passed");
    }
    assert!([".npm", ".cache", ".cargo"].iter().all(|name| !project.home.join(name).exists()));
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn bubblewrap_shares_its_loopback_and_holds_without_landlock() {
    let project = Project::new([]);
    assert_eq!(reached_sockets(&project, || without_landlock(project.command(&["-p", "go"]))), "[1]");
    let serve = "echo served > /tmp/a; python3 -m http.server -b 127.0.0.1 -d /tmp 8123 >/tmp/log 2>&1 &";
    let fetch = "until (: <>/dev/tcp/127.0.0.1/8123) 2>&-; do sleep 0.02; done
        exec 3<>/dev/tcp/127.0.0.1/8123; printf 'GET /a HTTP/1.0\\r\\n\\r\\n' >&3; tail -n1 <&3";
    assert_eq!(Machine { bubblewrap: true, user: None }.chat(&project, [serve, fetch]).0[1], "served");
}

#[test]
fn fault_38_where_namespaces_are_blocked_landlock_takes_over_after_one_probe() {
    let project = Machine::LANDLOCK.project();
    let probes = scratch(&project).join("probes");
    fake_bwrap(&scratch(&project).join("bin"), &format!("echo probe >> {}; exit 1", probes.display()));
    let ([_, outside, _], _) = Machine::LANDLOCK.chat(&project, ["touch a", "touch ~/a", "touch b"]);
    assert!(outside.contains(HINT) && project.path("b").exists() && !project.path("~/a").exists(), "{outside}");
    assert_eq!(fs::read_to_string(probes).unwrap(), "probe\n");
    assert_has(&Machine::LANDLOCK.status(&project), "not locked");
}

#[test]
fn an_approved_escalation_opens_only_what_was_asked_for() {
    let project = Project::new([]);
    let connect = format!(": <>/dev/tcp/127.0.0.1/{} && cat $TMPDIR/t; touch ~/network", project.server.port);
    let escalate = |command: &str, reach: &str| call("run_command", json!({"command": command, "escalate": reach}));
    let steps = [escalate(&connect, "network"), escalate("touch ~/host", "host"), say("Done.")];
    project.server.add([shell("echo shared > $TMPDIR/t")].into_iter().chain(steps));
    let terminal = Terminal::start(&project, &["--plain"]);
    terminal.idle().enter("go");
    for asked in 1..=2 {
        terminal.until("the question", |text| text.matches("Allow it?").count() >= asked).enter("y");
    }
    assert!(project.server.await_requests(4).contents("tool")[1].starts_with("shared\n"));
    assert!(!project.path("~/network").exists() && project.path("~/host").exists());
}

#[test]
fn a_bwrap_that_a_command_could_have_written_is_never_run() {
    let project = Project::new([]);
    fake_bwrap(&project.path("bin"), &format!("touch {}", project.path("ran").display()));
    let path = format!("bin:{}:{}", project.path("bin").display(), project.env["PATH"]);
    let project = project.with_env("PATH", &path);
    assert_eq!(Machine::LANDLOCK.chat(&project, ["echo hi"]).0, ["hi"]);
    assert!(!project.path("ran").exists());
}

#[test]
fn without_a_sandbox_commands_ask_or_fail_closed() {
    let project = Machine::LANDLOCK.project();
    let run = |args: &[&str]| Outcome::of(without_landlock(project.command(args)).spawn().unwrap());
    let attempt = |settings: Value| {
        project.configure(json!({"sandbox": settings})).server.add([shell("touch ran"), say("No.")]);
        let code = run(&["-p", "go"]).code;
        assert!(!project.path("ran").exists());
        (code, project.server.results().remove(0), run(&["-p", "/status"]).out)
    };
    let (code, _, status) = attempt(json!({}));
    assert_eq!(code, 3);
    ["none, so commands ask", "setting up uid map", "Install bubblewrap"].iter().for_each(|it| assert_has(&status, it));
    for mode in ["workspace-write", "read-only"] {
        let (_, result, status) = attempt(json!({"mode": mode}));
        assert_has(&result, "no sandbox works here");
        assert_has(&status, "commands are refused");
    }
    let (code, _, status) = attempt(json!({"mode": "off"}));
    assert!(code == 3 && status.contains("sandbox.mode is off"), "{code} {status}");
}
