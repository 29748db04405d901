//! A checkpoint: what one turn, or one restore, did to the files. It is written as it happens.

use super::codec::{Reader, Writer};
use super::state::{Change, State};
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

pub enum Line {
    /// A call is about to run. A command may change anything, a file tool only what follows as `Saw`.
    Begin {
        is_command: bool,
    },
    /// A path's state, which the turn's first snapshot may not have. Only recovery needs it.
    Saw(PathBuf, State),
    Did(Change),
    End,
    /// Something ran that no snapshot watched.
    Unwatched,
}

impl Line {
    fn write(&self, out: &mut Writer) {
        match self {
            Self::Begin { is_command } => out.byte(0).byte(u8::from(*is_command)),
            Self::Saw(path, state) => out.byte(1).path(path).state(*state),
            Self::Did(change) => out.byte(2).path(&change.path).state(change.before).state(change.after),
            Self::End => out.byte(3),
            Self::Unwatched => out.byte(4),
        };
    }

    fn read(from: &mut Reader) -> Option<Self> {
        Some(match from.byte()? {
            0 => Self::Begin { is_command: from.byte()? == 1 },
            1 => Self::Saw(from.path()?, from.state()?),
            2 => Self::Did(Change { path: from.path()?, before: from.state()?, after: from.state()? }),
            3 => Self::End,
            4 => Self::Unwatched,
            _ => return None,
        })
    }
}

/// The lines count all together or not at all.
pub fn encode(lines: impl IntoIterator<Item = Line>) -> Vec<u8> {
    let mut out = Writer::default();
    lines.into_iter().for_each(|line| line.write(&mut out));
    out.sealed()
}

pub fn append(mut file: &File, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    file.write_all(&encode(lines))
}

/// The lines up to any damage, and whether there was none.
pub fn decode(bytes: &[u8]) -> (Vec<Line>, bool) {
    let (mut frames, mut lines) = (Reader(bytes), Vec::new());
    while !frames.0.is_empty() {
        let Some(mut frame) = frames.unseal() else { return (lines, false) };
        while !frame.0.is_empty() {
            let Some(line) = Line::read(&mut frame) else { return (lines, false) };
            lines.push(line);
        }
    }
    (lines, !bytes.is_empty())
}
