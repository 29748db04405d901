//! How the words of a command are read, and what is kept out of its output.

use super::*;

impl Bench {
    fn with(self, files: &[(&str, &str)]) -> Self {
        for (name, text) in files {
            let path = self.gate.workspace.root.join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        self
    }
}

#[test]
fn the_deletion_guard_reads_loops_defaults_and_searches() {
    bench(Mode::Yolo, &[])
        .expect(
            "refused",
            &[
                "find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +",
                "ls -A | xargs rm -rf",
                "rm -rf \"$(git rev-parse --show-toplevel)\"",
                "for d in .git src; do rm -rf $d; done",
                "find . -name .git -prune -exec rm -rf {} +",
                "rm -rf \"${HOME:-x}\"",
                "rm -rf ${UNSET:-.git}",
                "find . -print0 | xargs -0 rm -rf",
            ],
        )
        .expect(
            "runs",
            &[
                "find . -type l -delete",
                "find . -type f -exec grep -q x {} \\; -delete",
                "find . -maxdepth 1 -type f -delete",
                "find . -name .git -prune -o -name x -exec rm -rf {} +",
                "find . -mindepth 2 -name .git -exec rm -rf {} +",
                "ls | grep x | xargs rm -rf",
                "ls | xargs -I{} rm -rf {}/build",
                "rm -rf \"${UNSET:-build}\"/*",
            ],
        );
}

#[test]
fn losses_ask_but_cleaning_caches_does_not() {
    bench(Mode::Default, &[])
        .with(&[("src/__pycache__/a.pyc", ""), ("target/cache/CACHEDIR.TAG", ""), ("target/cache/x", "")])
        .expect(
            "asks",
            &[
                "git clean -ffd",
                "for f in target/out; do rm $f; done",
                "mv target/out /tmp/x",
                "mv -t ~/other target/out",
                "find target -name out -delete",
                "find . -name a -o -name 'o?t' -delete",
                "find . -type f -mtime +7 -delete",
                "for f in target/o*; do rm $f; done",
                "rm -rf target",
            ],
        )
        .expect(
            "runs",
            &[
                "git clean -fd",
                "mv target/out src",
                "find . -name '*.o' -delete",
                "find . -name '*.pyc' -delete",
                "find src -type f -mtime +7 -delete",
                "rm -rf src/__pycache__",
                "rm -rf src",
                "rm -rf target/cache",
                "rm target/cache/x",
            ],
        );
}

#[test]
fn path_restrictions_cover_commands_that_write() {
    bench(Mode::Yolo, &["-edit_file(src/**)"])
        .expect(
            "refused",
            &[
                "sed -i s/b/c/ src/a.rs",
                "cp big.bin src/b",
                "cp big.bin src",
                "cp -t src big.bin",
                "mv src s2",
                "ls | tee src/b",
                "truncate -s0 src/a.rs",
            ],
        )
        .expect("runs", &["sed s/b/c/ src/a.rs", "cp src/a.rs b", "cp -r src s2"]);
    bench(Mode::Normal, &["+run_command(cp *)", "+run_command(sed *)"])
        .expect("runs", &["cp src/a.rs b", "sed -i s/b/c/ src/a.rs"]);
}

#[test]
fn a_restriction_leaves_ordinary_shell_alone() {
    bench(Mode::Yolo, &["-run_command(git push *)"])
        .expect(
            "runs",
            &[
                "echo $((i+1))",
                "for FILE in *.txt; do git add $FILE; done",
                "for ((i=0;i<3;i++)); do git log; done",
                "echo ${a[1]}",
                "cat <<E\n$(date)\nE",
                "bash --version",
                "git ls-files | xargs -I{} echo {}",
                "git ls-files | xargs -I {} echo {}",
                "python3 - <<'EOF' 2>&1 | tail -1\nprint(1)\nEOF",
            ],
        )
        .expect(
            "asks",
            &[
                "cat <<E\n`git push`\nE",
                "x='a[$(git push)]'; echo $((x))",
                "eval \"$(cat x)\"",
                "cat x | xargs -I{} git {}",
                "g\\\nit push",
            ],
        );
}

#[test]
fn naming_a_secret_without_showing_it_does_not_ask() {
    bench(Mode::Default, &[])
        .with(&[("ca.pem", "")])
        .expect(
            "runs",
            &[
                "grep -rn foo . --exclude .env",
                "grep -n \".env\" .gitignore",
                "git check-ignore .env",
                "wc -l *",
                "find . -name .env",
            ],
        )
        .expect(
            "asks",
            &[
                "grep x .env",
                "grep -ex .env",
                "grep -- -x .env",
                "grep -r --include .env x .",
                "find . -name .env -exec cat {} +",
            ],
        );
}

#[test]
fn filters_are_harmless_beside_an_allowed_command() {
    bench(Mode::Normal, &["+escalate_host(git *)"])
        .expect(
            "runs",
            &[
                "host git commit -m \"$(cat <<'EOF'\nOne\nEOF\n)\"",
                "host git checkout -b x 2>&1 | tail -1",
                "host git log | head -n 3 && echo done",
            ],
        )
        .expect(
            "asks",
            &[
                "host git log | cat x",
                "host git log; cat <x",
                "host git log; cat $X",
                "host git log; echo >~/x",
                "echo a | wc",
                "host cd src && echo",
            ],
        );
}

#[test]
fn values_are_learned_lower_down_and_settings_are_not() {
    let bench = bench(Mode::Default, &[]).with(&[
        (".gitignore", ".env\n"),
        (".env", "APP_NAME=myproject\nDB_HOST=database\nMODEL=gpt-4o-mini\nDB_USER=u8Zk29dLq0Xw\nPASSWORD=swordfish\n"),
        ("api/.env", "API_KEY=lower-down-1\n"),
        ("api/server.key", "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\n-----END PRIVATE KEY-----\n"),
        ("api/ca.pem", "-----BEGIN CERTIFICATE-----\nMIIDdzCCAl\n-----END CERTIFICATE-----\n"),
        (".mcp.json", r#"{"a":{"args":["some-server","--token","in-args-1"],"env":{"KEY":"in-env-12"},"headers":{"Authorization":"Bearer in-header-1"}}}"#),
    ]);
    bench.expect("runs", &["grep -rn KEY ."]);
    for secret in
        ["u8Zk29dLq0Xw", "swordfish", "lower-down-1", "MIIEvQIBADANBg", "in-args-1", "in-env-12", "in-header-1"]
    {
        assert!(bench.gate.redact(secret).starts_with("[redacted:"), "{secret}");
    }
    let ordinary = "import myproject.database gpt-4o-mini MIIDdzCCAl some-server";
    assert_eq!(bench.gate.redact(ordinary), ordinary);
}
