//! Finishing the checkpoint of a turn in which telex was killed.

use super::journal::{self, Line};
use super::scan::{Pass, Scan};
use super::shelf::{Store, is_temporary};
use super::state::{Change, State};
use super::tree::Tree;
use crate::store::children;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How often a running call touches its journal. Commands end with telex, so whatever changed well
/// after the last touch is someone else's work.
pub const HEARTBEAT: Duration = Duration::from_millis(100);

/// Whether there were any. One that cannot be finished now is left for the next time.
pub fn abandoned_turns(store: &Store) -> bool {
    let journals =
        children(&store.folder.join("open")).filter(|path| !is_temporary(path) && path.extension().is_none());
    journals.filter(|path| finish(store, path).is_ok()).count() > 0
}

fn finish(store: &Store, path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    file.try_lock()?;
    let (lines, _) = journal::decode(&fs::read(path)?);
    let (mut known, mut running, mut kept) = (BTreeMap::new(), None, Vec::new());
    // What the running call was seen to start from, if it is a file tool's.
    let mut named = BTreeMap::new();
    for line in lines {
        match line {
            Line::Begin { is_command } => (running, named) = (Some(is_command), BTreeMap::new()),
            Line::End => running = None,
            Line::Saw(path, state) => {
                named.insert(path.clone(), state);
                known.insert(path, state);
            }
            Line::Did(ref change) => {
                known.insert(change.path.clone(), change.after);
                kept.push(line);
            }
            Line::Unwatched => kept.push(line),
        }
    }
    let (first_snapshot, last_alive) = (path.with_extension("tree"), file.metadata()?.modified()? + 3 * HEARTBEAT);
    let before = match (running, Tree::load(&first_snapshot)) {
        (None, _) => BTreeMap::new(),
        (Some(false), _) => named,
        (Some(true), Some(tree)) => changed_since(store, tree)?.into_iter().chain(known).collect(),
        (Some(true), None) => {
            kept.push(Line::Unwatched);
            BTreeMap::new()
        }
    };
    for (path, before) in before {
        let after = State::at(&path);
        if before == after || (before.gap().is_some() && after != State::Absent) || changed_after(&path, last_alive) {
            continue;
        }
        if let Some(id) = after.id() {
            let (again, bytes) = State::read(&path, true);
            if again != after {
                continue;
            }
            store.objects.write(id, &bytes)?;
        }
        kept.push(store.secure(Change { path, before, after })?);
    }
    store.save(&path.file_name().unwrap_or_default().to_string_lossy(), kept)?;
    let _ = fs::remove_file(first_snapshot);
    fs::remove_file(path)
}

/// The paths that differ from `tree`, each with its state there.
fn changed_since(store: &Store, mut tree: Tree) -> io::Result<Vec<(PathBuf, State)>> {
    let mut scope = store.scope.clone();
    scope.roots = tree.tops.iter().map(|top| top.name().into()).collect();
    let mut scan = Scan::new(&scope, Pass::Later, store.caps, true);
    scan.look(&mut tree.tops);
    scan.read(&mut tree.tops, &store.objects, &|| false)?;
    Ok(scan.changes.into_iter().map(|change| (change.path, change.before)).collect())
}

/// A deletion has no time. It counts as the turn's, since bringing a file back destroys nothing.
fn changed_after(path: &Path, time: SystemTime) -> bool {
    path.symlink_metadata().is_ok_and(|found| {
        SystemTime::UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32) > time
    })
}
