//! Files that survive a crash and other instances: bounded reads, atomic writes, locks.

use crate::error::{Cannot, Error, Result};
use crate::text;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};

/// The largest settings, rules or credentials file.
const MAX_SETTINGS_BYTES: u64 = 8 << 20;
const MAX_SYMLINK_HOPS: u32 = 40;

pub const PRIVATE: u32 = 0o600;
/// A new file's mode is then the umask's to decide.
pub const ORDINARY: u32 = 0o666;

/// Reads a regular file of at most `limit` bytes. A FIFO or device is refused without blocking.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_with(path, 0, limit)
}

/// The same for a real path, failing if any part of it has become a link.
pub fn read_real(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_with(&Pinned::new(path)?.path, libc::O_NOFOLLOW, limit)
}

/// A way to a real path that a link, put in place of one of its folders, can no longer divert.
/// A confined command could otherwise do that between the gate's decision and the access.
pub struct Pinned {
    pub path: PathBuf,
    _folder: Option<File>,
}

impl Pinned {
    pub fn new(real: &Path) -> io::Result<Self> {
        let unpinned = || Ok(Self { path: real.into(), _folder: None });
        let Some((parent, name)) = real.parent().zip(real.file_name()) else { return unpinned() };
        let folder = match File::options().read(true).custom_flags(libc::O_DIRECTORY).open(parent) {
            // A folder may be passable without being readable.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && real_path(parent)? == parent => {
                return unpinned();
            }
            other => other?,
        };
        let handle = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        match fs::read_link(&handle) {
            Ok(opened) if opened == parent => Ok(Self { path: handle.join(name), _folder: Some(folder) }),
            Err(_) if real_path(parent)? == parent => unpinned(),
            _ => Err(io::Error::other("one of its folders was replaced a moment ago")),
        }
    }
}

fn read_with(path: &Path, flags: i32, limit: u64) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder"));
    } else if !metadata.is_file() {
        return Err(io::Error::other("it is a pipe, socket or device, not a regular file"));
    }
    let mut bytes = Vec::new();
    if metadata.len() <= limit {
        bytes.reserve_exact(metadata.len() as usize + 1);
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if metadata.len().max(bytes.len() as u64) > limit {
        let message = format!("it is larger than the limit of {}", text::byte_size(limit));
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// A small text file in whatever encoding it was saved, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match read(path, MAX_SETTINGS_BYTES) {
        // With old Mac line ends, a comment would run to the end of the file.
        Ok(bytes) if !bytes.contains(&b'\n') => Ok(Some(text::decode(&bytes).replace('\r', "\n"))),
        Ok(bytes) => Ok(Some(text::decode(&bytes).into_owned())),
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(e) => Err(Error::io("read", path, &e)),
    }
}

/// Nothing, if the folder is missing or cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Where an absolute path really leads, whether or not its last parts exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    fn walk(mut real: PathBuf, path: &Path, hops: &mut u32) -> io::Result<PathBuf> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                part => real.push(part),
            }
            if let Ok(target) = fs::read_link(&real) {
                *hops += 1;
                if *hops > MAX_SYMLINK_HOPS {
                    return Err(io::Error::from_raw_os_error(libc::ELOOP));
                }
                real.pop();
                real = walk(real, &target, hops)?;
            }
        }
        Ok(real)
    }
    walk(PathBuf::new(), path, &mut 0)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for adding to, creating it and its folders for the user alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().read(true).append(true).create(true).mode(PRIVATE).open(path);
    open().or_else(|_| create_private_dir(path.parent().unwrap_or(path)).and_then(|()| open()))
}

/// Replaces a file's content, keeping its mode, owner and links. `path` is a real path.
pub fn replace(path: &Path, bytes: &[u8], new_mode: u32) -> io::Result<()> {
    // Opening proves that the file may be written: a rename would get past a read-only mode.
    let existing = OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path);
    let mut file = match existing {
        Err(e) if e.kind() == ErrorKind::NotFound => return swap_in(path, bytes, new_mode, None),
        other => other?,
    };
    let old = file.metadata()?;
    if old.nlink() == 1 {
        // A folder that takes no new file, an owner that cannot be kept or a bind mount rules out the rename.
        match swap_in(path, bytes, PRIVATE, Some(&old)) {
            Err(e) if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => {}
            result => return result,
        }
    }
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)
}

fn swap_in(path: &Path, bytes: &[u8], mode: u32, old: Option<&Metadata>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut temp =
        tempfile::Builder::new().prefix(".telex-").permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    temp.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        fchown(temp.as_file(), Some(old.uid()), Some(old.gid()))?;
        temp.as_file().set_permissions(old.permissions())?;
    }
    temp.persist(path).map(drop).map_err(|e| e.error)
}

/// Reads, changes and replaces one of telex's own text files, with other instances locked out.
pub fn update(path: &Path, change: impl FnOnce(Option<String>) -> Result<String>) -> Result<()> {
    let path = real_path(path).cannot("find", path)?;
    let folder = path.parent().unwrap_or(&path);
    create_private_dir(folder).cannot("create", folder)?;
    // The folder carries the lock, because the file itself is replaced.
    let lock = File::open(folder).cannot("open", folder)?;
    lock.lock().cannot("lock", folder)?;
    let text = change(read_text(&path)?)?;
    replace(&path, text.as_bytes(), PRIVATE).cannot("write", &path)
}
