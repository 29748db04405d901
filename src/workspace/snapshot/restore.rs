//! Carrying out a plan, and checking the result.

use super::objects::Id;
use super::plan::Plan;
use super::shelf::Store;
use super::state::{Change, State, is_reached_directly, set_mode};
use crate::error::{Result, describe};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct Restored {
    /// What was done, if anything. Restoring that reverses this.
    pub checkpoint: Option<String>,
    pub count: usize,
    /// Changed by someone since the plan was made, and so left alone.
    pub overtaken: Vec<PathBuf>,
    /// Each with the system's reason.
    pub failed: BTreeMap<PathBuf, String>,
}

struct Restore<'a> {
    store: &'a Store,
    /// The modes that folders get at the very end, when nothing more has to be written in them.
    modes: BTreeMap<&'a Path, u32>,
    /// The first restored name of each file that had several.
    linked: HashMap<(u64, Id, u32), &'a Path>,
    failed: BTreeMap<PathBuf, String>,
}

impl Store {
    /// An error means that nothing was touched.
    pub fn restore(&self, plan: &Plan) -> Result<Restored> {
        self.verify(plan)?;
        let (steps, overtaken): (Vec<_>, Vec<_>) =
            plan.steps.iter().cloned().partition(|step| State::at(&step.path) == step.before);
        let overtaken: Vec<_> = overtaken.into_iter().map(|step| step.path).collect();
        // A folder that holds something new stays.
        let stays =
            |step: &Change| !step.after.is_folder() && overtaken.iter().any(|path| path.starts_with(&step.path));
        let steps: Vec<_> = steps.into_iter().filter(|step| !stays(step)).collect();
        if steps.is_empty() {
            return Ok(Restored { overtaken, ..Restored::default() });
        }
        let checkpoint = Some(self.save_restore(&steps)?);
        let mut restore =
            Restore { store: self, modes: BTreeMap::new(), linked: HashMap::new(), failed: BTreeMap::new() };
        restore.open_folders(&steps);
        steps.iter().rev().for_each(|step| restore.attempt(step, |_, step| clear(step)));
        steps.iter().for_each(|step| restore.attempt(step, Restore::put));
        for twin in plan.twins.iter().filter(|twin| twin.path.symlink_metadata().is_err()) {
            restore.attempt(twin, Restore::put);
        }
        // Before the folders' modes, which may shut their contents away.
        steps
            .iter()
            .filter(|step| !step.after.is_folder())
            .for_each(|step| restore.attempt(step, |_, step| check(step)));
        for (folder, mode) in std::mem::take(&mut restore.modes).into_iter().rev() {
            let wanted = Change { path: folder.into(), before: State::Absent, after: State::Folder { mode } };
            if State::at(folder).is_folder()
                && let Err(error) = set_mode(folder, mode).and_then(|()| check(&wanted))
            {
                restore.failed.insert(wanted.path, describe(&error));
            }
        }
        let count = steps.iter().filter(|step| !restore.failed.contains_key(&step.path)).count();
        Ok(Restored { checkpoint, count, overtaken, failed: restore.failed })
    }
}

fn check(step: &Change) -> io::Result<()> {
    if State::at(&step.path) == step.after { Ok(()) } else { Err(io::Error::other("it is not as it should be")) }
}

/// A long restore leaves time for someone to save a file.
fn require_unchanged(path: &Path, expected: &[State]) -> io::Result<()> {
    match is_reached_directly(path) && expected.contains(&State::at(path)) {
        true => Ok(()),
        false => Err(io::Error::other("it changed during the restore")),
    }
}

fn needs_clearing(step: &Change) -> bool {
    step.before != State::Absent && (step.after == State::Absent || step.before.is_folder() != step.after.is_folder())
}

fn clear(step: &Change) -> io::Result<()> {
    match (needs_clearing(step), step.before.is_folder()) {
        (false, _) => Ok(()),
        (true, true) if State::at(&step.path).is_folder() => fs::remove_dir(&step.path),
        (true, _) => require_unchanged(&step.path, &[step.before]).and_then(|()| fs::remove_file(&step.path)),
    }
}

impl<'a> Restore<'a> {
    fn attempt(&mut self, step: &'a Change, work: impl FnOnce(&mut Self, &'a Change) -> io::Result<()>) {
        if !self.failed.contains_key(&step.path)
            && let Err(error) = work(self, step)
        {
            self.failed.insert(step.path.clone(), describe(&error));
        }
    }

    /// Read-only folders are writable for the time being.
    fn open_folders(&mut self, steps: &'a [Change]) {
        for folder in steps.iter().filter_map(|step| step.path.parent()).collect::<BTreeSet<_>>() {
            if let State::Folder { mode } = State::at(folder)
                && mode & 0o700 != 0o700
                && set_mode(folder, mode | 0o700).is_ok()
            {
                self.modes.insert(folder, mode);
            }
        }
    }

    fn put(&mut self, step: &'a Change) -> io::Result<()> {
        let path = step.path.as_path();
        if let State::Folder { mode } = step.after {
            if !State::at(path).is_folder() {
                require_unchanged(path, &[State::Absent])?;
                crate::store::create_private_dir(path)?;
            }
            self.modes.insert(path, mode);
        }
        let Some(id) = step.after.id() else { return Ok(()) };
        let bytes = self.store.objects.read(id)?;
        let expected = if needs_clearing(step) { State::Absent } else { step.before };
        let existing = path.symlink_metadata().ok().filter(|found| found.is_file());
        // Through another of its names, a file may already be restored.
        require_unchanged(path, &[expected, step.after])?;
        let (mut beside, folder) = (tempfile::Builder::new(), path.parent().unwrap_or(path));
        beside.prefix(".telex-");
        let State::File { mode, inode, .. } = step.after else {
            return Ok(beside.make_in(folder, |new| symlink(OsStr::from_bytes(&bytes), new))?.persist(path)?);
        };
        let first_name =
            if inode.is_shared { *self.linked.entry((inode.number, id, mode)).or_insert(path) } else { path };
        match existing {
            // Only a file that had other names then is written through them: a newer link may be to anything.
            Some(found) if inode.is_shared && found.ino() == inode.number => write_in_place(path, step, &bytes, mode),
            Some(found) if found.nlink() == 1 && !inode.is_shared && step.before.id() == Some(id) => {
                set_mode(path, mode)
            }
            _ if first_name != path
                && !self.failed.contains_key(first_name)
                && let Ok(link) = beside.make_in(folder, |new| fs::hard_link(first_name, new)) =>
            {
                // A rename between two names of one file does nothing, and would leave the new name behind.
                fs::rename(link.path(), path)
            }
            _ => {
                let mut file = match beside.tempfile_in(folder) {
                    Err(_) if existing.as_ref().is_some_and(|found| found.nlink() == 1) => {
                        return write_in_place(path, step, &bytes, mode);
                    }
                    other => other?,
                };
                file.write_all(&bytes)?;
                if let Some(owner) = existing.or_else(|| folder.metadata().ok()) {
                    // Only root can give a file away, and only root has to.
                    let _ = fchown(file.as_file(), Some(owner.uid()), Some(owner.gid()));
                }
                set_mode(file.path(), mode)?;
                Ok(file.persist(path).map(drop)?)
            }
        }
    }
}

fn write_in_place(path: &Path, step: &Change, bytes: &[u8], mode: u32) -> io::Result<()> {
    if step.before.id() != step.after.id() {
        let open = || File::options().write(true).custom_flags(libc::O_NOFOLLOW).open(path);
        let mut file = open().or_else(|_| set_mode(path, mode | 0o600).and_then(|()| open()))?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
    }
    check(step).or_else(|_| set_mode(path, mode))
}
