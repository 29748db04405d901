//! What the user has sent before: one JSON string a line, shared by every telex and both modes.

use crate::{store, text};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

/// How much of the file's end is offered again. The file is cut to this when it is eight times as long.
const KEPT_BYTES: u64 = 64 << 10;
const MAX_STORED_ENTRY: usize = 8 << 10;

pub struct History {
    pub entries: Vec<String>,
    /// `None` if nothing is to be stored.
    path: Option<PathBuf>,
}

impl History {
    pub fn load(path: PathBuf, stores: bool) -> Self {
        let mut end = Vec::new();
        if let Ok(mut file) = File::open(&path) {
            let _ = file.seek(SeekFrom::End(-(KEPT_BYTES as i64)));
            let _ = file.read_to_end(&mut end);
        }
        let entries = end.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();
        Self { entries, path: stores.then_some(path) }
    }

    /// A command that sets a key must not leave it in a second file.
    pub fn may_store(line: &str) -> bool {
        !(line.starts_with('/') && line.contains("apiKey"))
    }

    /// History is a convenience, so a failure to store it is not reported.
    pub fn add(&mut self, line: &str) {
        if line.trim().is_empty() || self.entries.last().is_some_and(|last| last == line) {
            return;
        }
        self.entries.push(line.into());
        let Some(path) = self.path.as_ref().filter(|_| line.len() <= MAX_STORED_ENTRY && Self::may_store(line)) else {
            return;
        };
        let Ok(mut file) = store::open_private(path) else { return };
        let _ = file.write_all(format!("{}\n", serde_json::json!(line)).as_bytes());
        if file.metadata().is_ok_and(|metadata| metadata.len() > KEPT_BYTES * 8) {
            let _ = store::update(path, |all| Ok(text::tail(&all.unwrap_or_default(), KEPT_BYTES as usize).into()));
        }
    }
}
