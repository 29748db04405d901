//! Bringing a tree up to date in two passes: look at every path, then read those that changed.
//! The first pass is cheap, so the caps are checked before anything is copied.

use super::Scope;
use super::objects::Objects;
use super::rules::Rules;
use super::state::{Change, Gap, MAX_GROWN_BYTES, MODE_BITS, State};
use super::tree::{Node, STALE, Unread};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, openat, statat};
use rustix::io::Errno;
use std::ffi::CString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// How far a file's times may lag, where they are finer than seconds.
pub const CLOCK_TICK: Duration = Duration::from_millis(20);
pub const MAX_FILE_BYTES: u64 = 10 << 20;
pub const MAX_IGNORED_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Caps {
    pub paths: u64,
    pub bytes: u64,
}

impl Caps {
    pub const REPOSITORY: Self = Self { paths: 200_000, bytes: 2000 << 20 };
    /// With nothing to borrow, every byte is copied.
    pub const PLAIN_FOLDER: Self = Self { paths: 50_000, bytes: 500 << 20 };
    /// For what a file tool deletes: below this, even ignored folders are taken.
    pub const SMALL: Self = Self { paths: 2_000, bytes: 50 << 20 };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// Decides anew what is ignored, borrows what it can, and reports no changes.
    First,
    /// A folder stays ignored or not as it was, so that new rules cannot make files come or go.
    Later,
}

pub struct Scan<'a> {
    scope: &'a Scope,
    /// `None` to take ignored folders too.
    rules: Option<Rules<'a>>,
    pass: Pass,
    caps: Caps,
    began: i128,
    paths: u64,
    bytes: u64,
    unread: usize,
    left_out: bool,
    pub changes: Vec<Change>,
    /// What this scan was the first to find too large or unreadable.
    pub new_gaps: Vec<(PathBuf, Gap)>,
    /// Whether the tree differs at all, if only in a stamp.
    pub touched: bool,
}

/// What a folder passes on to its entries.
#[derive(Clone, Copy)]
struct Within<'a> {
    handle: BorrowedFd<'a>,
    path: &'a Path,
    ignored: bool,
    unread: Unread,
}

/// The fields of `Stat` differ in type between systems.
#[allow(clippy::unnecessary_cast)]
fn facts(stat: &Stat) -> [i64; 7] {
    let [modified, changed] =
        [[stat.st_mtime as i64, stat.st_mtime_nsec as i64], [stat.st_ctime as i64, stat.st_ctime_nsec as i64]];
    [stat.st_size as i64, modified[0], modified[1], changed[0], changed[1], stat.st_ino as i64, stat.st_mode as i64]
}

fn digest(facts: &[i64; 7], count: usize) -> u64 {
    xxh3_64(facts.map(i64::to_le_bytes)[..count].as_flattened())
}

impl<'a> Scan<'a> {
    pub fn new(scope: &'a Scope, pass: Pass, caps: Caps, obey_rules: bool) -> Self {
        Self {
            scope,
            rules: obey_rules.then(|| Rules::new(&scope.roots)),
            pass,
            caps,
            began: jiff::Timestamp::now().as_nanosecond(),
            paths: 0,
            bytes: 0,
            unread: 0,
            left_out: false,
            changes: Vec::new(),
            new_gaps: Vec::new(),
            touched: false,
        }
    }

    pub fn is_over(&self) -> bool {
        self.left_out || self.paths > self.caps.paths || self.bytes > self.caps.bytes
    }

    pub fn look(&mut self, tops: &mut [Node]) {
        let unread = if self.pass == Pass::First { Unread::Discovered } else { Unread::Changed };
        for top in tops {
            let ignored = self.rules.as_mut().is_some_and(|rules| self.scope.is_in_ignored_folder(top.name(), rules));
            self.entry(top, Within { handle: CWD, path: Path::new(""), ignored, unread });
        }
    }

    fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        self.rules.as_mut().is_some_and(|rules| rules.ignores(path, is_folder))
    }

    /// A second edit within one tick of the file system's clock would leave the stamp as it is.
    fn trusted(&self, facts: &[i64; 7], stamp: u64) -> u64 {
        let [_, _, _, seconds, nanoseconds, ..] = facts.map(i128::from);
        let tick = if nanoseconds == 0 { 2_000_000_000 } else { CLOCK_TICK.as_nanos() as i128 };
        if seconds * 1_000_000_000 + nanoseconds + tick < self.began { stamp } else { STALE }
    }

    fn set(&mut self, node: &mut Node, path: &Path, after: State, unread: Unread) {
        let before = std::mem::replace(&mut node.state, after);
        if before == after {
            return;
        }
        self.touched = true;
        if let Some(gap @ (Gap::Large | Gap::Unreadable)) = after.gap().filter(|gap| before.gap() != Some(*gap)) {
            self.new_gaps.push((path.into(), gap));
        }
        let is_noise = matches!(
            (before, after),
            (State::Absent, State::Uncovered(Gap::IgnoredFolder | Gap::Special | Gap::Private, _))
                | (State::Uncovered(Gap::Special, _), State::Absent)
        );
        if unread == Unread::Changed && !is_noise {
            self.changes.push(Change { path: path.into(), before, after });
        }
    }

    /// For a node that is no folder to look into, or no longer.
    fn end(&mut self, node: &mut Node, path: &Path, state: State, unread: Unread) {
        self.empty(node, path, unread);
        self.set(node, path, state, unread);
    }

    fn empty(&mut self, node: &mut Node, path: &Path, unread: Unread) {
        std::mem::take(&mut node.children).iter_mut().for_each(|child| self.remove(child, path, unread));
    }

    fn remove(&mut self, node: &mut Node, folder: &Path, unread: Unread) {
        node.stamp = STALE;
        self.end(node, &folder.join(node.name()), State::Absent, unread);
    }

    fn entry(&mut self, node: &mut Node, within: Within) {
        self.paths += 1;
        let stat = match statat(within.handle, &*node.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT | Errno::NOTDIR) => return self.remove(node, within.path, within.unread),
            Err(_) if node.state != State::Absent => return,
            Err(_) => {
                let path = within.path.join(node.name());
                return self.set(node, &path, State::Uncovered(Gap::Unreadable, 0), within.unread);
            }
        };
        let (facts, kind) = (facts(&stat), FileType::from_raw_mode(stat.st_mode));
        let (stamp, size) = (digest(&facts, facts.len()), facts[0] as u64);
        if kind != FileType::Directory && stamp == node.stamp {
            self.bytes += if node.state.gap().is_none() { size } else { 0 };
            return;
        }
        let path = within.path.join(node.name());
        if node.name.to_bytes().eq_ignore_ascii_case(b".git") {
            return self.end(node, &path, State::Uncovered(Gap::Git, 0), within.unread);
        } else if kind == FileType::Directory {
            return self.folder(node, &path, &facts, within);
        }
        (node.stamp, self.touched) = (self.trusted(&facts, stamp), true);
        let is_new = self.pass == Pass::First || node.state.id().is_none();
        let gap = if !matches!(kind, FileType::RegularFile | FileType::Symlink) {
            State::Uncovered(Gap::Special, 0)
        } else if size > MAX_GROWN_BYTES || (is_new && self.is_large(&path, size)) {
            State::Uncovered(Gap::Large, digest(&facts, 3))
        } else if is_new && self.is_over() {
            (node.stamp, self.left_out) = (STALE, true);
            State::Uncovered(Gap::TooMuch, 0)
        } else {
            (node.unread, self.unread, self.bytes) = (Some(within.unread), self.unread + 1, self.bytes + size);
            return self.empty(node, &path, within.unread);
        };
        self.end(node, &path, gap, within.unread);
    }

    fn is_large(&mut self, path: &Path, size: u64) -> bool {
        let is_noise = |rules: &mut Rules| rules.ignores(path, false) && !rules.tracks(path);
        size > MAX_FILE_BYTES || (size > MAX_IGNORED_FILE_BYTES && self.rules.as_mut().is_some_and(is_noise))
    }

    fn folder(&mut self, node: &mut Node, path: &Path, facts: &[i64; 7], within: Within) {
        let (was, is_top) = (node.state, within.path.as_os_str().is_empty());
        let was_ignored = was.gap() == Some(Gap::IgnoredFolder);
        let is_new = !was.is_folder() && !was_ignored;
        let decides = is_new || self.pass == Pass::First;
        if decides {
            // Another root has a tree of its own.
            let is_root = self.rules.is_some() && !is_top && self.scope.roots.iter().any(|root| root == path);
            if is_root || self.scope.private.iter().any(|private| private == path) {
                return self.end(node, path, State::Uncovered(Gap::Private, 0), within.unread);
            }
        }
        let ignored = if decides { within.ignored || self.ignores(path, true) } else { was_ignored };
        if is_new && !ignored && self.is_over() {
            self.left_out = true;
            return self.end(node, path, State::Uncovered(Gap::TooMuch, 0), within.unread);
        }
        let was_hidden = matches!(was.gap(), Some(Gap::Unreadable | Gap::TooMuch | Gap::Private));
        let unread = if was_hidden { Unread::Discovered } else { within.unread };
        let state = match ignored {
            true => State::Uncovered(Gap::IgnoredFolder, 0),
            false => State::Folder { mode: facts[6] as u32 & MODE_BITS },
        };
        if ignored {
            node.stamp = STALE;
            if decides {
                let tracked = self.rules.as_mut().map(|rules| rules.tracked_in(path));
                self.relist(node, path, tracked.unwrap_or_default(), unread);
            }
            if node.children.is_empty() {
                return self.set(node, path, state, within.unread);
            }
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let stamp = digest(facts, facts.len());
        let opened = openat(within.handle, &*node.name, flags, Mode::empty()).and_then(|handle| {
            if !ignored && stamp != node.stamp {
                let names = Dir::read_from(&handle)?.map(|entry| entry.map(|entry| entry.file_name().to_owned()));
                self.relist(node, path, names.collect::<Result<_, _>>()?, unread);
                (node.stamp, self.touched) = (self.trusted(facts, stamp), true);
            }
            Ok(handle)
        });
        let Ok(handle) = opened else {
            node.stamp = STALE;
            // What was known of a folder that has been shut stays known.
            return match decides && !ignored {
                true => self.end(node, path, State::Uncovered(Gap::Unreadable, 0), within.unread),
                false => self.set(node, path, state, within.unread),
            };
        };
        self.set(node, path, state, within.unread);
        let within = Within { handle: handle.as_fd(), path, ignored, unread };
        node.children.iter_mut().for_each(|child| self.entry(child, within));
    }

    fn relist(&mut self, node: &mut Node, path: &Path, mut names: Vec<CString>, unread: Unread) {
        names.retain(|name| !matches!(name.to_bytes(), b"." | b".."));
        names.sort_unstable();
        names.dedup();
        let mut old = std::mem::replace(&mut node.children, Vec::with_capacity(names.len())).into_iter().peekable();
        for name in names {
            while let Some(mut gone) = old.next_if(|child| child.name < name) {
                self.remove(&mut gone, path, unread);
            }
            node.children.push(old.next_if(|child| child.name == name).unwrap_or(Node { name, ..Node::default() }));
        }
        old.for_each(|mut gone| self.remove(&mut gone, path, unread));
    }

    /// After an error the tree is of no further use.
    pub fn read(&mut self, tops: &mut [Node], objects: &Objects, stop: &dyn Fn() -> bool) -> io::Result<()> {
        tops.iter_mut().try_for_each(|top| self.read_node(top, Path::new(""), objects, stop))
    }

    fn read_node(
        &mut self,
        node: &mut Node,
        folder: &Path,
        objects: &Objects,
        stop: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        if self.unread == 0 || (node.unread.is_none() && node.children.is_empty()) {
            return Ok(());
        }
        let path = folder.join(node.name());
        let Some(unread) = node.unread.take() else {
            return node.children.iter_mut().try_for_each(|child| self.read_node(child, &path, objects, stop));
        };
        if stop() {
            return Err(io::Error::other("it was interrupted"));
        }
        self.unread -= 1;
        let (state, bytes) = State::read(&path, self.pass == Pass::Later && node.state.id().is_some());
        match state.id() {
            Some(id) if node.state.id() == Some(id) => {}
            // The id is that of the raw bytes, so a blob that a filter changed is never borrowed.
            Some(id) if self.pass == Pass::First && objects.is_available(id) => {}
            Some(id) => objects.write(id, &bytes)?,
            None => node.stamp = STALE,
        }
        let state = if state.is_folder() { State::Uncovered(Gap::Unreadable, 0) } else { state };
        self.set(node, &path, state, unread);
        Ok(())
    }
}
