//! What is at one path.

use super::objects::Id;
use crate::store;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// A covered file may grow to this size in a turn and still be put back.
pub const MAX_GROWN_BYTES: u64 = 100 << 20;
pub const MODE_BITS: u32 = 0o7777;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Absent,
    File {
        id: Id,
        mode: u32,
        inode: Inode,
    },
    Link(Id),
    Folder {
        mode: u32,
    },
    /// The number differs between versions, where they can be told apart.
    Uncovered(Gap, u64),
}

/// Which file it is. That is no part of what the file holds, so all compare equal.
#[derive(Debug, Clone, Copy)]
pub struct Inode {
    pub number: u64,
    /// It has several names.
    pub is_shared: bool,
}

impl PartialEq for Inode {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Why something is not in a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    IgnoredFolder,
    Git,
    Private,
    Outside,
    Large,
    Unreadable,
    Special,
    TooMuch,
    Lost,
    MovedIn,
}

impl Gap {
    pub(super) const ALL: [Self; 10] = [
        Self::IgnoredFolder,
        Self::Git,
        Self::Private,
        Self::Outside,
        Self::Large,
        Self::Unreadable,
        Self::Special,
        Self::TooMuch,
        Self::Lost,
        Self::MovedIn,
    ];

    /// Words that follow the path.
    pub fn reason(self) -> &'static str {
        match self {
            Self::IgnoredFolder => "is an ignored folder",
            Self::Git => "is git's own",
            Self::Private => "is telex's own",
            Self::Outside => "is outside the workspace",
            Self::Large => "is too large for a snapshot",
            Self::Unreadable => "cannot be read",
            Self::Special => "is a pipe, socket or device",
            Self::TooMuch => "goes beyond what a snapshot holds",
            Self::Lost => "had its only other copy removed from git",
            Self::MovedIn => "was moved here from a place that has no snapshot",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub path: PathBuf,
    pub before: State,
    pub after: State,
}

impl Change {
    /// A for added, M for modified, D for deleted.
    pub fn letter(&self) -> char {
        match (self.before, self.after) {
            (State::Absent | State::Uncovered(Gap::MovedIn, _), _) => 'A',
            (_, State::Absent) => 'D',
            _ => 'M',
        }
    }

    pub fn gap(&self) -> Option<Gap> {
        self.before.gap().or(self.after.gap())
    }
}

impl State {
    pub fn id(self) -> Option<Id> {
        match self {
            Self::File { id, .. } | Self::Link(id) => Some(id),
            _ => None,
        }
    }

    pub(super) fn inode(self) -> Option<Inode> {
        if let Self::File { inode, .. } = self { Some(inode) } else { None }
    }

    pub fn gap(self) -> Option<Gap> {
        if let Self::Uncovered(gap, _) = self { Some(gap) } else { None }
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// What is at a real path now. Nothing is, if a link has replaced one of its folders.
    pub(super) fn at(path: &Path) -> Self {
        if is_reached_directly(path) { Self::read(path, true).0 } else { Self::Absent }
    }

    /// With a file's bytes or a link's target. `insist` reads even a file whose mode shuts its owner out.
    pub(super) fn read(path: &Path, insist: bool) -> (Self, Vec<u8>) {
        let read = || -> io::Result<_> {
            let metadata = path.symlink_metadata()?;
            let mode = metadata.mode() & MODE_BITS;
            Ok(if metadata.is_dir() {
                (Self::Folder { mode }, Vec::new())
            } else if metadata.is_symlink() {
                let target = fs::read_link(path)?.into_os_string().into_vec();
                (Self::Link(Id::of(&target)?), target)
            } else if !metadata.is_file() {
                (Self::Uncovered(Gap::Special, 0), Vec::new())
            } else if metadata.len() > MAX_GROWN_BYTES {
                (Self::Uncovered(Gap::Large, 0), Vec::new())
            } else {
                let bytes = read_file(path, &metadata, insist)?;
                let inode = Inode { number: metadata.ino(), is_shared: metadata.nlink() > 1 };
                (Self::File { id: Id::of(&bytes)?, mode, inode }, bytes)
            })
        };
        read().unwrap_or_else(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => (Self::Absent, Vec::new()),
            _ => (Self::Uncovered(Gap::Unreadable, 0), Vec::new()),
        })
    }
}

fn read_file(path: &Path, metadata: &Metadata, insist: bool) -> io::Result<Vec<u8>> {
    let open = || File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path);
    let file = match open() {
        Err(error) if insist && error.kind() == ErrorKind::PermissionDenied => {
            set_mode(path, metadata.mode() | 0o400)?;
            let file = open();
            set_mode(path, metadata.mode()).and(file)
        }
        other => other,
    }?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    file.take(2 * MAX_GROWN_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & MODE_BITS))
}

/// Whether none of the path's folders is a link.
pub fn is_reached_directly(path: &Path) -> bool {
    path.parent().is_none_or(|folder| store::real_path(folder).is_ok_and(|real| real == folder))
}
