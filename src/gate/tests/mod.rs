//! The gate's decisions, as data.

mod commands;

use super::*;
use crate::config::Dirs;
use std::fs;
use tempfile::TempDir;

struct Bench {
    gate: Gate,
    has_sandbox: bool,
    no_undo: Option<String>,
    _scratch: TempDir,
}

/// Each rule starts with its list: `+` allow, `?` ask, `-` deny.
fn bench(mode: Mode, rules: &[&str]) -> Bench {
    let scratch = TempDir::new().unwrap();
    let home = scratch.path().canonicalize().unwrap().join("home");
    for file in [
        "project/.git/config",
        "project/src/a.rs",
        "project/docs/deep/b.md",
        "project/.env",
        "project/target/out",
        "project/big.bin",
        ".ssh/config",
        "other/c",
    ] {
        fs::create_dir_all(home.join(file).parent().unwrap()).and_then(|()| fs::write(home.join(file), "")).unwrap();
    }
    for (target, link) in [("../other", "out"), (".env", "innocent"), ("docs", "manual")] {
        std::os::unix::fs::symlink(target, home.join("project").join(link)).unwrap();
    }
    let env = Env::from_iter([("HOME", home.to_str().unwrap())]);
    let workspace = Arc::new(Workspace::new(&home.join("project"), &home).unwrap());
    let places = Arc::new(Places::new(&workspace, &[], &Dirs::new(&env).unwrap(), &env));
    let list = |mark| {
        rules
            .iter()
            .filter_map(|rule| rule.strip_prefix(mark))
            .map(|rule| Rule::parse(rule, &workspace, &|_| None).unwrap())
            .collect()
    };
    let rules = Rules { allow: list('+'), ask: list('?'), deny: list('-') };
    let gate = Gate::new(workspace, places, env, Box::new(|_| Ok(())));
    gate.set_mode(mode);
    gate.set_policy(Policy { rules, commit_guard: true, ..Policy::default() });
    Bench { gate, has_sandbox: true, no_undo: None, _scratch: scratch }
}

impl Bench {
    /// A call is `read`, `write` or `delete` and a path, `network` or `host` and a command, or a command.
    fn verdict(&self, call: &str) -> Result<Verdict, String> {
        let workspace = &self.gate.workspace;
        let (tool, effect) = match crate::text::first_word(call) {
            ("read", path) => ("read_file", Effect::Read(workspace.resolve(path).unwrap())),
            ("write", path) => ("write_file", Effect::Write(workspace.resolve(path).unwrap())),
            ("delete", path) => ("delete_path", Effect::Delete(workspace.resolve_entry(path).unwrap())),
            ("network", command) => ("run_command", Effect::Execute(command.into(), Reach::Network)),
            ("host", command) => ("run_command", Effect::Execute(command.into(), Reach::Host)),
            _ => ("run_command", Effect::Execute(call.into(), Reach::Sandbox)),
        };
        let uncovered = |path: &Path, _| match path {
            _ if path == workspace.root || path.starts_with(workspace.root.join("target")) => {
                Some(Uncovered::IgnoredFolder)
            }
            _ if path.ends_with("__pycache__") || path.join("__pycache__").exists() => Some(Uncovered::IgnoredFolder),
            _ => path.ends_with("big.bin").then(|| Uncovered::Other("it is too large".into())),
        };
        let facts = Facts {
            has_sandbox: self.has_sandbox,
            no_undo: self.no_undo.clone(),
            uncovered: &uncovered,
            hook_allows: false,
        };
        self.gate.screen(tool, &[effect]).map(|case| self.gate.judge(&case, &facts))
    }

    #[track_caller]
    fn expect(&self, expected: &str, calls: &[&str]) -> &Self {
        let outcome = |call| match self.verdict(call) {
            Ok(Verdict::Allow) => "runs",
            Ok(Verdict::Ask { .. }) => "asks",
            Err(_) => "refused",
        };
        let wrong: Vec<_> =
            calls.iter().map(|call| (call, outcome(call))).filter(|(_, outcome)| *outcome != expected).collect();
        assert!(wrong.is_empty(), "expected \"{expected}\": {wrong:#?}");
        self
    }
}

#[test]
fn default_mode_runs_what_is_confined_and_undoable() {
    bench(Mode::Default, &[])
        .expect(
            "runs",
            &[
                "read ~/other/c",
                "read .git/config",
                "write src/a.rs",
                "write new/file",
                "delete docs",
                "delete out",
                "write .env.example",
            ],
        )
        .expect(
            "runs",
            &[
                "make && ./test | tee log",
                "$CC x.c",
                "rm -rf src",
                "make > target/out",
                "rm -rf /tmp/x",
                "ls -la .env",
                "rm *.o",
            ],
        )
        .expect(
            "asks",
            &[
                "write ~/other/c",
                "write out/c",
                "write ../x",
                "write .git/hooks/x",
                "write src/.git/config",
                "write .telex/config.json",
            ],
        )
        .expect("asks", &["write .mcp.json", "write .GIT/config", "delete .git/config", "network curl x", "host ls"]);
}

#[test]
fn without_a_sandbox_or_a_snapshot_it_asks() {
    Bench { has_sandbox: false, ..bench(Mode::Default, &[]) }
        .expect("asks", &["ls"])
        .expect("runs", &["write src/a.rs"]);
    Bench { no_undo: Some("No.".into()), ..bench(Mode::Default, &[]) }
        .expect("asks", &["ls", "write src/a.rs"])
        .expect("runs", &["read src/a.rs"]);
}

#[test]
fn the_other_modes() {
    let changes = ["write src/a.rs", "delete src", "ls"];
    bench(Mode::Normal, &[]).expect("asks", &changes).expect("runs", &["read src/a.rs"]);
    bench(Mode::Plan, &["+run_command", "+write_file"]).expect("refused", &changes).expect("runs", &["read src/a.rs"]);
    bench(Mode::Yolo, &[])
        .expect("runs", &changes)
        .expect("runs", &["write .git/config", "read .env", "host ls", "rm -rf target"]);
}

#[test]
fn secrets_ask_unless_a_rule_names_them() {
    let secrets = [
        "read .env",
        "read innocent",
        "read ~/.ssh/config",
        "read ~/.ssh",
        "read a.pem",
        "read ~/.config/telex/config.json",
        "read ~/.codex/auth.json",
    ];
    bench(Mode::Default, &["+read_file", "+read_file(**)", "+run_command"]).expect("asks", &secrets).expect(
        "asks",
        &["cat .env", "base64 <innocent", "cd src && grep x ../.en?", "write .env", "read /proc/self/environ"],
    );
    bench(Mode::Default, &["+read_file(.env)"])
        .expect("runs", &["read .env", "cat .env"])
        .expect("asks", &["read a.pem"]);
}

#[test]
fn what_undo_could_not_reverse_asks_whatever_the_rules() {
    let losses = [
        "delete target",
        "rm -rf target",
        "rm -r t*",
        "rm big.bin",
        "write big.bin",
        "echo > big.bin",
        "mv a big.bin",
        "git clean -fdx",
        "sudo rm big.bin",
    ];
    bench(Mode::Default, &["+run_command", "+write_file", "+delete_path"])
        .expect("asks", &losses)
        .expect("runs", &["git clean -nx", "echo >> big.bin"]);
}

#[test]
fn fault_32_every_part_has_to_be_allowed() {
    bench(Mode::Normal, &["+run_command(git log:*)", "+run_command(head *)", "+run_command(make)"])
        .expect(
            "runs",
            &[
                "git log",
                "git  'log' -3 | head -1",
                "cd src && git log 2>&1 >/dev/null",
                "git log $X \"a;b\"",
                "make",
                "git log \\\n -3",
            ],
        )
        .expect(
            "asks",
            &[
                "git log; rm x",
                "git log && rm x",
                "git log | sh",
                "git log\nrm x",
                "git log & rm x",
                "git logs",
                "make install",
            ],
        )
        .expect(
            "asks",
            &[
                "git log $(rm x)",
                "git log `rm x`",
                "git log <(rm x)",
                "git log \"$(rm x)\"",
                "git log > a",
                "git log ${a:-$(rm x)}",
                "git log ${a:-`rm x`}",
            ],
        )
        .expect(
            "asks",
            &[
                "PAGER=evil git log",
                "PATH=.; git log",
                "export PATH=.; git log",
                "for PATH in .; do git log; done",
                "./git log",
                "git log 'unclosed",
            ],
        )
        .expect(
            "asks",
            &[
                "head <<E\n`rm x`\nE",
                "head <<E\n$(rm x)\nE",
                "git() { rm x; }; git log",
                "git log $((x))",
                "make >/dev/null install",
                "$G log",
                "git log >&f",
            ],
        )
        .expect("asks", &["network git log", "host git log"]);
    bench(Mode::Default, &["+escalate_network(npm ci *)"])
        .expect("runs", &["network npm ci"])
        .expect("asks", &["host npm ci", "network npm ci; curl x"]);
}

#[test]
fn fault_33_restrictions_reach_every_segment() {
    let pushes = [
        "git push",
        "cd src && git push origin",
        "ls; (git \"pu\"sh)",
        "echo $(git push)",
        "/usr/bin/git -C . -c a=b push",
        "A=1 sudo -u me env B=2 timeout 5 git push",
        "bash -lc 'cd x; git push'",
        "eval git push",
        "if true; then g\\it push; fi",
        "git 2>/dev/null push",
        "ls && git >/dev/null push",
        "find . -exec git push \\;",
        "x=push; git $x",
        "sh <<E\ngit push\nE",
    ];
    let doubtful = [
        "git $(echo push)",
        "$(which git) push",
        "echo git push | sh",
        "echo push | xargs git",
        "git pu\\\nsh",
        "git p{u,u}sh",
        "git push'",
    ];
    for mode in [Mode::Default, Mode::Yolo] {
        bench(mode, &["?run_command(git push *)", "+run_command"]).expect("asks", &pushes).expect("asks", &doubtful);
        let denying = bench(mode, &["-run_command(git push *)", "+run_command(git *)"]);
        denying.expect("refused", &pushes).expect("refused", &["host git push"]).expect("asks", &doubtful[..6]);
        denying.expect(
            "runs",
            &[
                "git pull",
                "echo git push",
                "git log $(git rev-parse HEAD)",
                "git add *.rs",
                "for f in src/*; do wc \"$f\"; done",
            ],
        );
    }
}

#[test]
fn path_rules_follow_links_and_cover_every_tool() {
    bench(Mode::Yolo, &["-edit_file(manual/**)", "-read_file(*.rs)"])
        .expect(
            "refused",
            &[
                "write docs/new",
                "write manual/deep/b.md",
                "write src/../docs/x",
                "delete docs/deep",
                "rm -r docs",
                "echo > docs/x",
            ],
        )
        .expect("refused", &["read src/a.rs", "read ~/other/x.rs", "write src/a.rs", "delete src", "cat src/a.rs"])
        .expect("runs", &["read docs/deep/b.md", "write docs2/x", "delete manual"]);
    bench(Mode::Normal, &["+edit_file(docs/**)", "+edit_file(*.txt)", "+edit_file(.git/info/*)"])
        .expect("runs", &["write docs/deep/b.md", "write src/x.txt", "write .git/info/exclude"])
        .expect(
            "asks",
            &["write src/a.rs", "write out/x.txt", "delete docs/deep", "write .git/x.txt", "write docs/.git/config"],
        );
}

#[test]
fn nothing_deletes_the_root_home_the_workspace_or_its_history() {
    bench(Mode::Yolo, &["+run_command"])
        .expect(
            "refused",
            &[
                "rm -rf /",
                "rm -fr /*",
                "rm -r ~",
                "rm -R \"$HOME\"/",
                "rm --recursive ${HOME}",
                "rm -rf .",
                "rm -rf ..",
                "rm -rf *",
                "rm -rf ./*",
            ],
        )
        .expect(
            "refused",
            &[
                "rm -rf .git",
                "rm -rf .g*",
                "rm -rf \"$UNSET/\"*",
                "rm -rf $(pwd)",
                "cd src && rm -rf ../../project",
                "cd gone; rm -rf *",
                "d=~; rm -rf $d",
            ],
        )
        .expect(
            "refused",
            &[
                "sudo rm -rf ~/",
                "sh -c 'rm -rf .git'",
                "find . -delete",
                "find ~ -type f -exec rm {} +",
                "rm -rf {src,.git}",
                "rm -rf out/..",
            ],
        )
        .expect("refused", &["delete .", "delete ~", "delete /", "delete .git", "delete src/.."])
        .expect(
            "runs",
            &[
                "rm -rf src",
                "cd src && rm -rf *",
                "mkdir b; cd b; rm -rf *",
                "find . -name '*.o' -delete",
                "echo rm -rf /",
                "rm -rf '*'",
                "rm *",
            ],
        )
        .expect(
            "runs",
            &["d=$(mktemp -d); rm -rf \"$d\"/*", "rm .git/index.lock", "for d in src; do rm -rf $d/*; done"],
        );
}

#[test]
fn the_commit_guard() {
    bench(Mode::Yolo, &[])
        .expect(
            "runs",
            &[
                "git commit -am 'Fix files created by init'",
                "git commit --amend --no-edit",
                "gh pr create -t T --body 'One.\nTwo.'",
            ],
        )
        .expect("runs", &["git commit -m \"$(cat <<'E'\nOne line\nE\n)\""])
        .expect(
            "refused",
            &[
                "git commit -m a -m b",
                "git commit -am 'a\nb'",
                "git -C . commit --message=$'a\\nb'",
                "git commit -F - <<E\na\n\nb\nE",
            ],
        )
        .expect(
            "refused",
            &[
                "git commit -m \"$(cat <<'E'\na\n\nb\nE\n)\"",
                "git commit -m 'Fix, written by Claude'",
                "git commit -m a --trailer 'Co-authored-by: x'",
            ],
        )
        .expect(
            "refused",
            &["gh pr create --body 'Text\n\n🤖 Generated with a tool'", "git commit -m \"$(./message)\""],
        );
}

#[test]
fn always_offers_a_narrow_rule_that_then_allows_the_call() {
    for (call, offered) in [
        ("cd src && cargo test --lib | tail -3", "run_command(cargo test *)"),
        ("cargo test | tail -3 log", "run_command(cargo test *) run_command(tail *)"),
        ("npm run build", "run_command(npm run build *)"),
        ("python3 x.py", "run_command(python3 x.py)"),
        ("network pip install x", "escalate_network(pip install *)"),
        ("write a[1].txt", "edit_file(ROOT/a[[]1[]].txt)"),
        ("read .env", "read_file(ROOT/.env)"),
        ("write .git/config", "edit_file(ROOT/.git/config)"),
    ] {
        let bench = bench(Mode::Normal, &[]);
        let Ok(Verdict::Ask { rules, .. }) = bench.verdict(call) else { panic!("{call} did not ask") };
        assert_eq!(rules.join(" "), offered.replace("ROOT", bench.gate.workspace.root.to_str().unwrap()));
        bench.gate.allow_always(&rules).unwrap();
        bench.expect("runs", &[call]);
    }
    assert!(matches!(bench(Mode::Normal, &[]).verdict("$X y"), Ok(Verdict::Ask { rules, .. }) if rules.is_empty()));
}

#[test]
fn deep_nesting_is_not_understood_and_does_no_harm() {
    let deep = ["$(".repeat(5000) + "x" + &")".repeat(5000), "sudo -a ".repeat(3000) + "x", "eval ".repeat(3000) + "x"];
    bench(Mode::Default, &["-run_command(git push *)"]).expect("asks", &deep.each_ref().map(String::as_str));
}
