//! The binary form of trees and journals. Names need not be UTF-8, and a tree is read on every turn.

use super::objects::Id;
use super::state::{Gap, Inode, State};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.0.push(byte);
        self
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend_from_slice(&number.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).0.extend_from_slice(bytes);
        self
    }

    pub fn path(&mut self, path: &Path) -> &mut Self {
        self.bytes(path.as_os_str().as_bytes())
    }

    fn id(&mut self, id: Id) -> &mut Self {
        self.0.extend_from_slice(&id.0);
        self
    }

    pub fn state(&mut self, state: State) -> &mut Self {
        match state {
            State::Absent => self.byte(0),
            State::File { id, mode, inode } => {
                self.byte(1).id(id).number(mode.into()).number(inode.number).byte(inode.is_shared.into())
            }
            State::Link(id) => self.byte(2).id(id),
            State::Folder { mode } => self.byte(3).number(mode.into()),
            State::Uncovered(gap, version) => self.byte(4).byte(gap as u8).number(version),
        }
    }

    /// With its length and checksum, so that damage is never mistaken for content.
    pub fn sealed(&self) -> Vec<u8> {
        let mut frame = Self(Vec::with_capacity(self.0.len() + 16));
        frame.number(xxh3_64(&self.0)).bytes(&self.0);
        frame.0
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn number(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.number()?).ok()?;
        self.0.split_off(..length)
    }

    pub fn path(&mut self) -> Option<PathBuf> {
        Some(OsStr::from_bytes(self.bytes()?).into())
    }

    pub fn state(&mut self) -> Option<State> {
        Some(match self.byte()? {
            0 => State::Absent,
            1 => State::File {
                id: Id(self.array()?),
                mode: self.number()? as u32,
                inode: Inode { number: self.number()?, is_shared: self.byte()? == 1 },
            },
            2 => State::Link(Id(self.array()?)),
            3 => State::Folder { mode: self.number()? as u32 },
            4 => State::Uncovered(*Gap::ALL.get(usize::from(self.byte()?))?, self.number()?),
            _ => return None,
        })
    }

    /// The next frame that [`Writer::sealed`] made, if it is whole.
    pub fn unseal(&mut self) -> Option<Self> {
        let (checksum, content) = (self.number()?, self.bytes()?);
        (xxh3_64(content) == checksum).then_some(Self(content))
    }
}
