//! The file format: a header line, then one entry a line, each naming its parent.

use crate::error::{Cannot, Error, Result};
use crate::protocol::{Head, Message, Step, Usage};
use crate::store;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Record {
    Head(Arc<Head>),
    Message(Arc<Message>),
    Plan {
        steps: Vec<Step>,
    },
    Model {
        name: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thinking: Option<String>,
    },
    /// An exchange starts. Further prompts before the next one steer it.
    Turn,
    /// Names the snapshots of the turn, before its first change.
    Checkpoint {
        name: String,
    },
    /// The turn changed no file after all, so its checkpoint was dropped.
    Unchanged,
    /// Its parent is an earlier entry, and `from` the one that it left. `checkpoint` is what it did to the files.
    Undo {
        from: u64,
        checkpoint: Option<String>,
    },
    /// The files were put back, and the conversation was not.
    Restore {
        checkpoint: String,
    },
    /// Its parent is the entry that an undo or a restore had left.
    Redo,
    /// A request on the side, whose cost the chat bears.
    Aside {
        model: String,
        usage: Usage,
    },
    /// The words that `model` gets in place of the image with this fingerprint.
    ImageText {
        model: String,
        image: String,
        text: String,
    },
    /// Written by a later release, in the same format version.
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub id: u64,
    /// 0 for the first entry.
    pub parent: u64,
    /// Milliseconds since 1970.
    pub time: i64,
    #[serde(flatten)]
    pub record: Record,
}

pub struct Log {
    path: PathBuf,
    /// Locked for as long as it is open.
    file: Option<File>,
    unwritten: Vec<u8>,
    pub error: Option<Error>,
}

pub struct Loaded {
    pub log: Log,
    pub entries: Vec<Entry>,
    pub damaged: usize,
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

impl Log {
    pub fn new(path: PathBuf, id: &str, cwd: &Path) -> Self {
        let header = json!({"type": "session", "version": FORMAT_VERSION, "id": id, "cwd": cwd.to_string_lossy(), "time": now()});
        Self { path, file: None, unwritten: format!("{header}\n").into(), error: None }
    }

    pub fn open(path: &Path, for_writing: bool) -> Result<Loaded> {
        let file = File::options().read(true).append(for_writing).open(path).cannot("open", path)?;
        if for_writing && let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::failure("That chat is open in another telex.")
                .hint("Close it there, or add --no-session to carry on from it without saving."));
        }
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 16, &file), Vec::new());
        let (mut entries, mut damaged, mut whole, mut first) = (Vec::new(), 0, true, true);
        while reader.read_until(b'\n', &mut line).cannot("read", path)? > 0 {
            whole = line.ends_with(b"\n");
            if !(std::mem::take(&mut first) && is_header(&line, path)?) {
                match serde_json::from_slice(&line) {
                    Ok(entry) => entries.push(entry),
                    // A line that a crash left unfinished was never part of the chat.
                    Err(_) => {
                        damaged += usize::from(whole && !line.trim_ascii().is_empty() && !line.ends_with(ABANDONED))
                    }
                }
            }
            line.clear();
        }
        let unwritten = if whole { Vec::new() } else { ABANDONED.to_vec() };
        Ok(Loaded { log: Self { path: path.into(), file: Some(file), unwritten, error: None }, entries, damaged })
    }

    pub fn written_path(&self) -> Option<&Path> {
        self.file.as_ref().map(|_| self.path.as_path())
    }

    pub fn append(&mut self, entry: &Entry) {
        serde_json::to_writer(&mut self.unwritten, entry).expect("a record has only string keys");
        self.unwritten.push(b'\n');
        self.error = self.flush().cannot("save the chat to", &self.path).err();
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            empty => {
                let file = store::open_private(&self.path)?;
                // Some network file systems have no locks, which is no reason to lose the chat.
                let _ = file.try_lock();
                empty.insert(file)
            }
        };
        while !self.unwritten.is_empty() {
            let written = file.write(&self.unwritten)?;
            self.unwritten.drain(..written);
        }
        Ok(())
    }
}

/// Closes an unfinished last line. It is white space, so a line that lacked only its end stays valid.
const ABANDONED: &[u8] = b"\t\n";

fn is_header(line: &[u8], path: &Path) -> Result<bool> {
    match serde_json::from_slice::<Value>(line).unwrap_or_default()["version"].as_u64() {
        Some(version) if version > FORMAT_VERSION => {
            Err(Error::failure(format!("{} has format {version}, which a newer telex wrote.", path.display()))
                .hint("Upgrade telex to open it."))
        }
        version => Ok(version.is_some()),
    }
}

/// From the first entry to the last, by their parents. Where a parent is lost, the line before it serves.
pub fn path_to_leaf(entries: &[Entry]) -> Vec<&Entry> {
    let parent = |place: &usize| entries[..*place].iter().rposition(|entry| entry.id <= entries[*place].parent);
    let mut path: Vec<_> = std::iter::successors(entries.len().checked_sub(1), parent).map(|at| &entries[at]).collect();
    path.reverse();
    path
}
