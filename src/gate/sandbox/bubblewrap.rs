//! bubblewrap: the host's files read-only, in namespaces of the chat's own.

use super::Policy;
use super::layout::{Layout, is_real, is_within};
use crate::process::{self, Grant, Landlock, Restrictions};
use rustix::io::{FdFlags, fcntl_setfd};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use tokio::process::Command;

enum Mount<'a> {
    ReadOnly,
    Writable(&'a Path),
    /// Holds nothing but the mounts below it.
    Empty,
    HiddenFolder,
    HiddenFile,
    /// The option that makes it.
    Fresh(&'static str),
}

/// It runs unconfined, so it never comes from where a command could have put it.
pub fn find(policy: &Policy) -> Option<PathBuf> {
    let exposed = [&policy.places.roots[..], &policy.writable, &["/dev/shm".into()]].concat();
    std::env::split_paths(policy.env.get("PATH")?).filter(|folder| folder.is_absolute()).find_map(|folder| {
        let program = folder.join("bwrap").canonicalize().ok()?;
        let mut way = folder.ancestors().filter_map(|step| step.canonicalize().ok()).chain([program.clone()]);
        (program.is_file() && !way.any(|step| is_within(&step, &exposed))).then_some(program)
    })
}

/// Sorted, so that a folder is mounted before what is in it.
fn mounts(layout: &Layout) -> BTreeMap<PathBuf, Mount<'_>> {
    let mut mounts = BTreeMap::from([("/".into(), Mount::ReadOnly)]);
    let shown: Vec<_> = layout.shown.iter().filter(|path| is_real(path)).collect();
    let controls: Vec<_> = layout.controls.iter().filter(|path| is_real(path)).collect();
    let secrets: Vec<_> = layout.secrets.iter().filter(|path| path.exists() && is_real(path)).collect();
    mounts.extend(shown.into_iter().map(|path| (path.clone(), Mount::ReadOnly)));
    mounts.extend(layout.private.iter().map(|(shared, own)| (shared.clone(), Mount::Writable(own))));
    // A mount point cannot be renamed.
    let pinned = controls.iter().chain(&secrets).flat_map(|path| layout.way_to(path));
    let pinned = pinned.chain(layout.way_to(&layout.scratch));
    let writable = layout.writable.iter().chain([&layout.scratch]).map(PathBuf::as_path).filter(|path| is_real(path));
    mounts.extend(writable.chain(pinned).map(|path| (path.into(), Mount::Writable(path))));
    mounts.extend(controls.into_iter().map(|path| (path.clone(), Mount::ReadOnly)));
    let hidden = |path: &PathBuf| (path.clone(), if path.is_dir() { Mount::HiddenFolder } else { Mount::HiddenFile });
    mounts.extend(secrets.into_iter().map(hidden));
    // Were the way to a mount in /tmp writable, a command could plant a link there for the next start to follow.
    for (shared, _) in &layout.private {
        let top = |path: &PathBuf| Some(shared.join(path.strip_prefix(shared).ok()?.iter().next()?));
        for top in mounts.keys().filter_map(top).collect::<Vec<_>>() {
            mounts.entry(top).or_insert(Mount::Empty);
        }
    }
    mounts.extend([("/dev".into(), Mount::Fresh("--dev")), ("/proc".into(), Mount::Fresh("--proc"))]);
    mounts
}

pub fn command(program: &Path, layout: &Layout, network: bool) -> io::Result<Command> {
    let mut command = Command::new(program);
    // As process 1 the helper cannot be killed from inside, and its end is the end of all the rest.
    command.args(["--unshare-all", "--as-pid-1", "--new-session", "--cap-drop", "ALL"]);
    command.args(network.then_some("--share-net"));
    let mounts = mounts(layout);
    for (path, mount) in &mounts {
        match mount {
            Mount::ReadOnly => command.arg("--ro-bind").arg(path),
            Mount::Writable(source) => command.arg("--bind").arg(source),
            Mount::Empty => command.arg("--tmpfs"),
            Mount::HiddenFolder => command.args(["--perms", "0000", "--tmpfs"]),
            Mount::HiddenFile => command.args(["--ro-bind", "/dev/null"]),
            Mount::Fresh(option) => command.arg(option),
        }
        .arg(path);
    }
    for (path, _) in mounts.iter().filter(|(_, mount)| matches!(mount, Mount::Empty | Mount::HiddenFolder)) {
        command.arg("--remount-ro").arg(path);
    }
    // Root needs no capability to write the kernel's settings.
    command.args(["--remount-ro", "/proc"]);
    // Run from a descriptor, telex may lie in a hidden folder or have been replaced.
    let telex = File::open(process::own_program())?;
    command.arg("--").arg(format!("/proc/self/fd/{}", telex.as_raw_fd()));
    // SAFETY: fcntl is safe to call between fork and exec.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&telex, FdFlags::empty())?)) };
    Ok(command)
}

fn writable_inside(layout: &Layout) -> Vec<PathBuf> {
    [&layout.writable[..], &layout.shared_temp(), &[layout.scratch.clone(), "/dev".into()]].concat()
}

/// The secrets that only a mount hides. A mount misses a file that is made or replaced later, as Landlock does not.
pub fn only_masked(layout: &Layout, landlock: Landlock) -> Vec<PathBuf> {
    let writable = writable_inside(layout);
    layout.secrets.iter().filter(|secret| !landlock.limits_files() || is_within(secret, &writable)).cloned().collect()
}

/// Landlock on top closes what a read-only mount leaves open: sockets, named pipes and secrets that come later.
pub fn restrictions(layout: &Layout, network: bool, landlock: Landlock) -> Restrictions {
    let writable = writable_inside(layout);
    let hidden: Vec<_> = layout.secrets.iter().filter(|secret| !is_within(secret, &writable)).cloned().collect();
    let grants = writable.iter().map(|path| Grant::write(path, &[])).chain([Grant::read("/", &hidden)]).collect();
    Restrictions { grants, network, namespaces: true, landlock }
}
