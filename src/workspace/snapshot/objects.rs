//! Content by its git id: in the private store, or borrowed from the user's repositories.
//!
//! A lender is a database apart, and not an alternate, because git freshens the time of an object
//! in an alternate when asked to write it again.

use super::state::set_mode;
use crate::store::{self, children};
use git2::{ObjectType, Odb, OdbLookupFlags, Oid, Repository, RepositoryOpenFlags};
use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(pub(super) [u8; 20]);

fn failure(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

impl Id {
    pub(super) fn of(bytes: &[u8]) -> io::Result<Self> {
        let oid = Oid::hash_object(ObjectType::Blob, bytes).map_err(failure)?;
        Self::from_oid(oid).ok_or_else(|| io::Error::other("git's ids have changed length"))
    }

    fn from_oid(oid: Oid) -> Option<Self> {
        oid.as_bytes().try_into().ok().map(Self)
    }

    fn oid(self) -> Oid {
        Oid::from_bytes(&self.0).expect("an id has the length of SHA-1")
    }
}

pub fn open_repository(top: &Path) -> Option<Repository> {
    Repository::open_ext(top, RepositoryOpenFlags::NO_SEARCH, [] as [&OsStr; 0]).ok()
}

pub struct Objects {
    folder: PathBuf,
    own: OnceCell<Repository>,
    /// The `objects` folders of the user's repositories.
    lenders: Vec<PathBuf>,
    borrowed: OnceCell<Option<Odb<'static>>>,
    /// Bytes added to the store.
    pub written: Cell<u64>,
}

impl Objects {
    pub fn new(folder: &Path, roots: &[PathBuf]) -> Self {
        let lender = |root: &PathBuf| match root.join(".git").metadata().ok()?.is_dir() {
            true => Some(root.join(".git/objects")),
            false => Some(open_repository(root)?.commondir().join("objects")),
        };
        let lenders = roots.iter().filter_map(lender).collect();
        Self { folder: folder.into(), own: OnceCell::new(), lenders, borrowed: OnceCell::new(), written: Cell::new(0) }
    }

    fn own(&self) -> io::Result<Odb<'_>> {
        if self.own.get().is_none() {
            ["objects", "refs"].iter().try_for_each(|name| store::create_private_dir(&self.folder.join(name)))?;
            if !self.folder.join("HEAD").exists() {
                store::replace(&self.folder.join("HEAD"), b"ref: refs/heads/none\n", store::PRIVATE)?;
            }
            let _ = self.own.set(Repository::open_bare(&self.folder).map_err(failure)?);
        }
        self.own.get().expect("it was just set").odb().map_err(failure)
    }

    fn borrowed(&self) -> Option<&Odb<'static>> {
        let open = || {
            let database = Odb::new().ok()?;
            let folders = self.lenders.iter().filter_map(|folder| folder.to_str());
            (folders.filter(|folder| database.add_disk_alternate(folder).is_ok()).count() > 0).then_some(database)
        };
        self.borrowed.get_or_init(open).as_ref()
    }

    pub fn has_lender(&self) -> bool {
        !self.lenders.is_empty()
    }

    /// Changes whenever a lender is repacked or removed. If `loose_too`, whenever it loses any object.
    pub fn lenders_mark(&self, loose_too: bool) -> u64 {
        let time = |folder: PathBuf| {
            let parts =
                folder.metadata().map_or([0; 3], |found| [found.ino() as i64, found.ctime(), found.ctime_nsec()]);
            xxh3_64(parts.map(i64::to_le_bytes).as_flattened())
        };
        let folders = self.lenders.iter().flat_map(|lender| match loose_too {
            true => children(lender).collect(),
            false => vec![lender.join("pack")],
        });
        folders.map(time).fold(0, u64::wrapping_add)
    }

    /// An open database goes on listing packs that have been deleted.
    pub fn reopen_lenders(&mut self) {
        self.borrowed.take();
    }

    fn path(&self, id: Id) -> PathBuf {
        let hex = id.oid().to_string();
        let (folder, name) = hex.split_at(2);
        self.folder.join("objects").join(folder).join(name)
    }

    fn owns(&self, id: Id) -> bool {
        // A power cut can leave an empty file.
        self.path(id).metadata().is_ok_and(|found| found.len() > 0)
    }

    pub fn is_available(&self, id: Id) -> bool {
        self.borrowed().is_some_and(|lent| lent.exists_ext(id.oid(), OdbLookupFlags::NO_REFRESH)) || self.owns(id)
    }

    pub fn write(&self, id: Id, bytes: &[u8]) -> io::Result<()> {
        if self.owns(id) {
            return Ok(());
        }
        let (database, path) = (self.own()?, self.path(id));
        if path.metadata().is_ok_and(|found| found.len() == 0) {
            fs::remove_file(&path)?;
        }
        store::create_private_dir(path.parent().unwrap_or(&path))?;
        database.write(ObjectType::Blob, bytes).map_err(failure)?;
        self.written.set(self.written.get() + bytes.len() as u64);
        set_mode(&path, store::PRIVATE)
    }

    /// Copies a borrowed object into the store. False if the lender no longer has it.
    pub fn adopt(&self, id: Id) -> io::Result<bool> {
        if self.owns(id) {
            return Ok(true);
        }
        let object = self.borrowed().and_then(|lent| lent.read(id.oid()).ok());
        object.map_or(Ok(false), |object| self.write(id, object.data()).map(|()| true))
    }

    /// From the store alone. The content is checked against its id.
    pub fn read(&self, id: Id) -> io::Result<Vec<u8>> {
        Ok(self.own()?.read(id.oid()).map_err(failure)?.data().to_vec())
    }

    /// Also removes what a crash left half written. No other instance may be using the store.
    pub fn keep_only(&self, wanted: &HashSet<Id>) {
        for folder in children(&self.folder.join("objects")) {
            for file in children(&folder) {
                let hex = [&folder, &file].map(|path| path.file_name().unwrap_or_default().to_string_lossy()).concat();
                if !Oid::from_str(&hex).ok().and_then(Id::from_oid).is_some_and(|id| wanted.contains(&id)) {
                    let _ = fs::remove_file(file);
                }
            }
            let _ = fs::remove_dir(&folder).or_else(|_| fs::remove_file(&folder));
        }
    }
}
