//! What the model has been shown of each file, judged by content and never by timestamp.

use super::text_file::{MAX_FILE_BYTES, TextFile, hash};
use crate::error::{Error, Result};
use crate::protocol::{FileView, Message};
use crate::store;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Default)]
pub struct Seen(BTreeMap<PathBuf, Version>);

#[derive(Default)]
struct Version {
    hash: String,
    total: usize,
    ranges: Vec<(usize, usize)>,
    /// The model has been told that this version is gone.
    reported: bool,
}

impl Version {
    fn first_unseen_line(&self) -> Option<usize> {
        let reached = self
            .ranges
            .iter()
            .fold(0, |reached, &(start, end)| if start <= reached { end.max(reached) } else { reached });
        (reached < self.total).then_some(reached)
    }
}

impl Seen {
    pub fn from_messages(messages: &[Arc<Message>]) -> Self {
        let mut seen = Self::default();
        messages.iter().for_each(|message| seen.note(message));
        seen
    }

    pub fn note(&mut self, message: &Message) {
        match message {
            Message::User(prompt) => {
                prompt.attachments.iter().flat_map(|file| &file.view).for_each(|view| self.add(view))
            }
            Message::Tool(result) => result.view.iter().for_each(|view| self.add(view)),
            Message::Assistant(_) => {}
        }
    }

    pub fn add(&mut self, view: &FileView) {
        let version = self.0.entry(view.path.clone()).or_default();
        if version.hash != view.hash {
            *version = Version { hash: view.hash.clone(), total: view.total, ..Version::default() };
        }
        let place = version.ranges.partition_point(|range| *range < view.lines);
        version.ranges.insert(place, view.lines);
    }

    pub fn is_outdated(&self, file: &TextFile) -> bool {
        self.0.get(&file.path).is_some_and(|version| version.hash != file.hash())
    }

    /// Succeeds if replacing the whole file would lose nothing that the model does not know.
    pub fn require_whole(&self, file: &TextFile, shown: &str) -> Result<()> {
        let (problem, next) = match self.0.get(&file.path) {
            _ if file.text.is_empty() => return Ok(()),
            None => ("exists, and you have not read it", "Read it first".into()),
            Some(_) if self.is_outdated(file) => {
                ("has changed since you read it", "Read it again and keep those changes".into())
            }
            Some(version) => match version.first_unseen_line() {
                Some(line) => ("has lines that you have not seen in full", format!("Read on from offset {}", line + 1)),
                None => return Ok(()),
            },
        };
        Err(Error::failure(format!("{shown} {problem}, so it was not overwritten."))
            .hint(format!("{next}, or use edit_file.")))
    }

    /// The files that no longer are as the model saw them. Each is named once.
    pub fn newly_changed(&mut self) -> Vec<&Path> {
        let mut changed = Vec::new();
        for (path, version) in self.0.iter_mut().filter(|(_, version)| !version.reported) {
            version.reported = !store::read(path, MAX_FILE_BYTES).is_ok_and(|bytes| hash(&bytes) == version.hash);
            changed.extend(version.reported.then_some(path.as_path()));
        }
        changed
    }
}
