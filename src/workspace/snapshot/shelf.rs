//! The store's folder: its checkpoints, its lock, and clearing out.
//!
//! | Path | Holds |
//! |---|---|
//! | `objects/` | Content, as loose git objects |
//! | `tree` | The latest snapshot, from which the next one starts |
//! | `open/NAME`, `open/NAME.tree` | A running turn's journal, locked, and its first snapshot |
//! | `done/NAME` | A finished checkpoint. Names sort by age |
//! | `unswept` | How many bytes were added since the last sweep |

use super::journal::{self, Line};
use super::objects::Objects;
use super::scan::Caps;
use super::state::{Change, Gap, State};
use super::tree::Tree;
use super::{Scope, recover};
use crate::error::{Cannot, Error, Result};
use crate::store;
use crate::store::children;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Ends the name of a restore's checkpoint, which does not count towards the limit.
const RESTORE: &str = "-restore";
const SWEEP_AFTER_BYTES: u64 = 64 << 20;

/// Instances share a store. Nothing is deleted from it while any other has it open.
pub struct Store {
    pub(super) folder: PathBuf,
    pub(super) scope: Scope,
    pub(super) objects: Objects,
    pub(super) caps: Caps,
    lock: File,
    recovered: bool,
}

/// What some checkpoints did, in order.
#[derive(Default)]
pub struct History {
    pub changes: Vec<Change>,
    /// Something also ran that no snapshot watched.
    pub unwatched: bool,
}

impl History {
    /// For each path that ended up different, its first state and its last.
    pub fn net(&self) -> Vec<Change> {
        let mut net = BTreeMap::<&Path, Change>::new();
        for change in &self.changes {
            net.entry(&change.path).or_insert_with(|| change.clone()).after = change.after;
        }
        net.into_values().filter(|change| change.before != change.after).collect()
    }
}

pub fn new_name() -> String {
    format!("{:016x}{:04x}", jiff::Timestamp::now().as_nanosecond(), fastrand::u16(..))
}

impl Store {
    pub fn open(folder: &Path, mut scope: Scope) -> Result<Self> {
        let open = || -> io::Result<_> {
            ["open", "done"].iter().try_for_each(|name| store::create_private_dir(&folder.join(name)))?;
            let lock = File::open(folder)?;
            // Where there are no locks, no sweep gets one either.
            let _ = lock.lock_shared();
            Ok((folder.canonicalize()?, lock))
        };
        let (folder, lock) = open().cannot("keep snapshots in", folder)?;
        scope.private.push(folder.clone());
        let objects = Objects::new(&folder, &scope.roots);
        let caps = if objects.has_lender() { Caps::REPOSITORY } else { Caps::PLAIN_FOLDER };
        let mut store = Self { folder, scope, objects, caps, lock, recovered: false };
        store.recovered = recover::abandoned_turns(&store);
        Ok(store)
    }

    pub(super) fn path(&self, part: &str, name: &str) -> PathBuf {
        self.folder.join(part).join(name)
    }

    pub(super) fn save(&self, name: &str, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        store::replace(&self.path("done", name), &journal::encode(lines), store::PRIVATE)
    }

    /// Stores what a restore is about to do, so that it can be reversed in turn.
    pub(super) fn save_restore(&self, changes: &[Change]) -> Result<String> {
        let name = new_name() + RESTORE;
        self.save(&name, changes.iter().cloned().map(Line::Did)).cannot("keep snapshots in", &self.folder)?;
        Ok(name)
    }

    /// Makes the store hold both sides of a change itself, whatever becomes of the repository.
    pub(super) fn secure(&self, mut change: Change) -> io::Result<Line> {
        for state in [&mut change.before, &mut change.after] {
            if let Some(id) = state.id()
                && !self.objects.adopt(id)?
            {
                *state = State::Uncovered(Gap::Lost, 0);
            }
        }
        Ok(Line::Did(change))
    }

    pub fn history(&self, names: &[String]) -> Result<History> {
        let mut history = History::default();
        for name in names {
            let path = self.path("done", name);
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Err(Error::failure("The snapshot for that is no longer kept, so nothing was changed.")
                        .hint("checkpointLimit sets how many are."));
                }
                other => other.cannot("read", &path)?,
            };
            let (lines, true) = journal::decode(&bytes) else { return Err(damaged(&path)) };
            for line in lines {
                match line {
                    Line::Did(change) => history.changes.push(change),
                    Line::Unwatched => history.unwatched = true,
                    _ => {}
                }
            }
        }
        Ok(history)
    }

    pub fn keeps(&self, name: &str) -> bool {
        self.path("done", name).exists()
    }

    /// A file's bytes or a link's target.
    pub fn content(&self, path: &Path, state: State) -> Result<Option<Vec<u8>>> {
        state.id().map(|id| self.objects.read(id).map_err(|_| damaged(path))).transpose()
    }

    /// Drops all but the newest `limit` turns, and whatever only they needed. It waits for another
    /// day if the store is in use.
    pub(super) fn tidy(self, limit: u64) {
        let _ = self.lock.unlock();
        let is_alone = self.lock.try_lock().is_ok();
        let counter = self.folder.join("unswept");
        let earlier = fs::read_to_string(&counter).ok().and_then(|text| text.parse().ok()).unwrap_or(0u64);
        let mut unswept = earlier + self.objects.written.get() + if self.recovered { SWEEP_AFTER_BYTES } else { 0 };
        if is_alone {
            let mut done: Vec<_> = children(&self.folder.join("done")).filter(|path| !is_temporary(path)).collect();
            done.sort_unstable_by(|a, b| b.as_os_str().cmp(a.as_os_str()));
            let turns = done.iter().enumerate().filter(|(_, path)| !path.to_string_lossy().ends_with(RESTORE));
            let oldest = turns.map(|(place, _)| place).nth(usize::try_from(limit.max(1) - 1).unwrap_or(usize::MAX));
            let expired = done.split_off(oldest.map_or(done.len(), |place| place + 1));
            expired.iter().for_each(|path| drop(fs::remove_file(path)));
            if (!expired.is_empty() || unswept >= SWEEP_AFTER_BYTES) && self.sweep(&done).is_ok() {
                unswept = 0;
            }
        }
        if unswept != earlier {
            let _ = store::replace(&counter, unswept.to_string().as_bytes(), store::PRIVATE);
        }
    }

    fn sweep(&self, done: &[PathBuf]) -> io::Result<()> {
        let folders = ["", "open", "done"].map(|part| self.folder.join(part));
        let temporary = folders.iter().flat_map(|folder| children(folder)).filter(|path| is_temporary(path));
        temporary.for_each(|path| drop(fs::remove_file(path)));
        let mut wanted = HashSet::new();
        let (mut trees, open): (Vec<_>, Vec<_>) = children(&folders[1]).partition(|path| path.extension().is_some());
        trees.push(self.folder.join("tree"));
        for tree in trees.iter().filter_map(|path| Tree::load(path)) {
            tree.each(|_, state| wanted.extend(state.id()));
        }
        for path in done.iter().chain(&open) {
            for line in journal::decode(&fs::read(path)?).0 {
                match line {
                    Line::Did(change) => wanted.extend(change.before.id().into_iter().chain(change.after.id())),
                    Line::Saw(_, state) => wanted.extend(state.id()),
                    _ => {}
                }
            }
        }
        self.objects.keep_only(&wanted);
        Ok(())
    }
}

pub fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn damaged(path: &Path) -> Error {
    Error::failure(format!("The snapshot of {} is damaged, so nothing was changed.", path.display()))
}
