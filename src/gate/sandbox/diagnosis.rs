//! Whether the sandbox is why a command failed, as far as its output and exit code tell.

const NO_NETWORK: &[&str] = &[
    "could not resolve",
    "couldn't resolve",
    "unable to resolve",
    "name resolution",
    "name or service not known",
    "failed to lookup address",
    "no such host",
    "dial tcp",
    "network is unreachable",
    "connection refused",
    "failed to connect",
    "failed to establish a new connection",
    "socket: operation not permitted",
    "eai_again",
    "enotfound",
    "enetunreach",
    "econnrefused",
];

const DENIED: &[&str] = &[
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "device or resource busy",
    "bad system call",
    "no new privileges",
    "cannot connect to the docker daemon",
    "erofs",
    "eacces",
    "eperm",
];

/// curl's codes for a name or a connection that failed. With `-s` they are all that it says.
const CURL_OFFLINE: [i32; 3] = [5, 6, 7];

/// Some of these fail without a word when `.git` is read-only.
const GIT_WRITES: &[&str] = &["git stash", "git commit", "git add", "git checkout", "git switch", "git reset"];

/// What to tell the model about a confined command that ended with `code`.
pub fn explain(command: &str, output: &str, code: i32, has_network: bool) -> Option<&'static str> {
    let output = output.to_ascii_lowercase();
    // A later part of the command can hide the failure, but this message has hardly another cause.
    if code == 0 && !output.contains(": read-only file system") {
        return None;
    }
    let is_silent_git = output.trim().is_empty() && GIT_WRITES.iter().any(|write| command.contains(write));
    // As whole words: "FileNotFoundError" holds "enotfound".
    let is_word = |at: usize| at == 0 || !output.as_bytes()[at - 1].is_ascii_alphanumeric();
    let says = |signs: &[&str]| signs.iter().any(|sign| output.match_indices(sign).any(|(at, _)| is_word(at)));
    if !has_network && (says(NO_NETWORK) || (command.contains("curl") && CURL_OFFLINE.contains(&code))) {
        Some(
            "The sandbox may be why: it has no network, and cannot reach servers that were started outside it. If that is needed, retry with escalate \"network\", which asks the user.",
        )
    } else if says(DENIED) || is_silent_git || code == 128 + libc::SIGSYS {
        Some(
            "The sandbox may be why: it blocks the network, host sockets, credentials, and writing to .git or outside the workspace and $TMPDIR. If that is needed, retry with escalate \"network\" or, for the rest, \"host\". Either asks the user.",
        )
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::explain;

    #[test]
    fn only_failures_that_look_like_the_sandbox_are_blamed_on_it() {
        assert!(explain("npm i", "npm error code EAI_AGAIN", 1, false).unwrap().contains("no network"));
        assert!(explain("curl -s a.test", "", 6, false).unwrap().contains("no network"));
        assert!(explain("touch /a", "touch: Read-only file system", 1, true).unwrap().contains("\"host\""));
        assert!(explain("touch /a; true", "touch: /a: Read-only file system", 0, true).is_some());
        assert!(explain("git stash", "", 1, true).is_some());
        assert_eq!(explain("npm i", "npm error code EAI_AGAIN", 1, true), None);
        assert_eq!(explain("pytest", "FileNotFoundError: a.txt", 1, false), None);
        assert_eq!(explain("grep -r denied", "log: Permission denied", 0, false), None);
    }
}
