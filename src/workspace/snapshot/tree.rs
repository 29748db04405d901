//! A snapshot: each path's state, with a stamp that tells whether it has to be read again.

use super::codec::{Reader, Writer};
use super::state::State;
use std::ffi::{CString, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const VERSION: u8 = 1;
/// A stamp that matches nothing.
pub const STALE: u64 = 0;

#[derive(Clone, Default)]
pub struct Node {
    /// For the top of a tree, the whole path.
    pub name: CString,
    pub stamp: u64,
    pub state: State,
    /// Sorted by name. An ignored folder lists only what git tracks.
    pub children: Vec<Node>,
    /// Set between the two passes of a scan.
    pub unread: Option<Unread>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unread {
    /// Nothing is known of what was there before, so whatever is there is no change.
    Discovered,
    Changed,
}

impl Node {
    pub fn top(path: &Path) -> Self {
        Self { name: CString::new(path.as_os_str().as_bytes()).unwrap_or_default(), ..Self::default() }
    }

    pub fn name(&self) -> &Path {
        OsStr::from_bytes(self.name.to_bytes()).as_ref()
    }

    /// This node and all below it.
    pub fn each(&self, folder: &Path, visit: &mut impl FnMut(&Path, State)) {
        let path = folder.join(self.name());
        visit(&path, self.state);
        self.children.iter().for_each(|child| child.each(&path, visit));
    }

    /// From the top of a tree: the node for `path` or else for its nearest folder, and whether it is the former.
    pub fn nearest(&self, path: &Path) -> Option<(&Self, bool)> {
        let mut node = self;
        for part in path.strip_prefix(self.name()).ok()? {
            match node.children.binary_search_by(|child| child.name.to_bytes().cmp(part.as_bytes())) {
                Ok(place) => node = &node.children[place],
                Err(_) => return Some((node, false)),
            }
        }
        Some((node, true))
    }

    /// Has the next scan read again each file whose content is `lost`.
    pub fn forget(&mut self, lost: &impl Fn(State) -> bool) {
        if lost(self.state) {
            (self.stamp, self.state) = (STALE, State::Absent);
        }
        self.children.iter_mut().for_each(|child| child.forget(lost));
    }

    fn write(&self, out: &mut Writer) {
        out.bytes(self.name.to_bytes()).number(self.stamp).state(self.state).number(self.children.len() as u64);
        self.children.iter().for_each(|child| child.write(out));
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let (name, stamp, state) = (CString::new(from.bytes()?).ok()?, from.number()?, from.state()?);
        let children = (0..from.number()?).map(|_| Self::read(from)).collect::<Option<_>>()?;
        Some(Self { name, stamp, state, children, unread: None })
    }
}

#[derive(Default)]
pub struct Tree {
    pub tops: Vec<Node>,
    /// The lenders' mark when they last were known to hold all that is borrowed.
    pub lenders_mark: u64,
}

impl Tree {
    /// `None` if the file is missing or damaged.
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let mut from = Reader(&bytes).unseal()?;
        from.byte().filter(|version| *version == VERSION)?;
        let lenders_mark = from.number()?;
        Some(Self { tops: (0..from.number()?).map(|_| Node::read(&mut from)).collect::<Option<_>>()?, lenders_mark })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.byte(VERSION).number(self.lenders_mark).number(self.tops.len() as u64);
        self.tops.iter().for_each(|top| top.write(&mut out));
        out.sealed()
    }

    /// Keeps what is known of these roots, and nothing else.
    pub fn of_roots(mut self, roots: &[PathBuf]) -> Self {
        let known = |root: &PathBuf| match self.tops.iter().position(|top| top.name() == root) {
            Some(place) => self.tops.swap_remove(place),
            None => Node::top(root),
        };
        Self { tops: roots.iter().map(known).collect(), ..self }
    }

    pub fn each(&self, mut visit: impl FnMut(&Path, State)) {
        self.tops.iter().for_each(|top| top.each(Path::new(""), &mut visit));
    }
}
