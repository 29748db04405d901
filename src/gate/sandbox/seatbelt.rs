//! Seatbelt, the sandbox of macOS. Paths are parameters, so that no name can change the profile.

use super::layout::Layout;
use std::ffi::OsString;
use std::path::Path;

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Of the rules that match, the last one counts.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read ipc-posix-sem ipc-posix-shm user-preference-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(deny file-read* (regex "^/dev/ttys"))
(allow system-socket (socket-domain AF_UNIX))
"#;

const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"#;

/// The arguments for [`PROGRAM`] that end in running `telex`.
pub fn arguments(layout: &Layout, network: bool, telex: &Path) -> Vec<OsString> {
    let (mut profile, mut arguments) = (format!("{BASE}{}", if network { NETWORK } else { "" }), Vec::new());
    let mut rule = |action: &str, filter: &str, path: &Path| {
        let name = format!("P{}", arguments.len() / 2);
        profile += &format!("({action} ({filter} (param \"{name}\")))\n");
        let mut definition = OsString::from(name + "=");
        definition.push(path);
        arguments.extend(["-D".into(), definition]);
    };
    layout.private.iter().for_each(|(shared, _)| rule("deny file-read-data", "subpath", shared));
    layout.shown.iter().for_each(|path| rule("allow file-read-data", "subpath", path));
    for path in layout.writable.iter().chain([&layout.scratch]) {
        rule("allow file-read-data file-write*", "subpath", path);
    }
    rule("allow network-bind network-inbound network-outbound", "subpath", &layout.scratch);
    for path in layout.controls.iter().chain(&layout.secrets) {
        rule("deny file-write*", "subpath", path);
        layout.way_to(path).for_each(|folder| rule("deny file-write-unlink", "literal", folder));
    }
    layout.secrets.iter().for_each(|path| rule("deny file-read* file-read-data", "subpath", path));
    rule("allow file-read* file-read-data", "literal", telex);
    arguments.extend(["-p".into(), profile.into(), telex.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_parameters_and_denials_follow_what_they_limit() {
        let root = Path::new("/Users/a/x\") (allow default");
        let layout = Layout {
            writable: vec![root.into()],
            controls: vec![root.join(".git")],
            secrets: vec!["/Users/a/.ssh".into()],
            scratch: "/private/tmp/telex-1/tmp".into(),
            ..Layout::default()
        };
        let words = |network| -> Vec<_> {
            arguments(&layout, network, Path::new("/bin/telex")).into_iter().flat_map(OsString::into_string).collect()
        };
        let (closed, open) = (words(false), words(true));
        let profile = &closed[closed.len() - 2];
        let place = |action: &str, path: &Path| {
            let names = closed.iter().filter_map(|word| word.strip_suffix(&format!("={}", path.display())));
            names.filter_map(|name| profile.find(&format!("{action} (subpath (param \"{name}\"))"))).next().unwrap()
        };
        let allowed = place("allow file-read-data file-write*", root);
        assert!(allowed < place("deny file-write*", &root.join(".git")));
        assert!(allowed < place("deny file-read* file-read-data", Path::new("/Users/a/.ssh")));
        assert!(!profile.contains("/Users") && !profile.contains("allow default"));
        assert!(!profile.contains("remote ip") && open[open.len() - 2].contains("remote ip"));
    }
}
