//! What the user has typed but not yet sent, kept beside the chat in case the connection drops.

use crate::store;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unsent {
    pub draft: String,
    pub queue: Vec<String>,
}

/// The file exists only while something is unsent, and is locked while its telex lives.
pub struct UnsentFile {
    path: PathBuf,
    file: Option<File>,
    saved: Unsent,
}

impl UnsentFile {
    pub fn new(folder: &Path, chat: &str) -> Self {
        Self { path: folder.join(format!("{chat}.unsent")), file: None, saved: Unsent::default() }
    }

    /// A failure is not reported: the text is still on the screen, and the chat's own log says when the disk fails.
    pub fn save(&mut self, unsent: Unsent) {
        if unsent == self.saved {
            return;
        } else if unsent == Unsent::default() {
            let _ = fs::remove_file(&self.path);
            self.file = None;
        } else {
            self.file = self
                .file
                .take()
                .or_else(|| store::open_private(&self.path).ok().filter(|file| file.try_lock().is_ok()));
            if let Some(mut file) = self.file.as_ref() {
                let _ = file.set_len(0).and_then(|()| file.write_all(serde_json::json!(unsent).to_string().as_bytes()));
            }
        }
        self.saved = unsent;
    }

    /// The files in `folder` that hold the start of a chat which was never sent.
    pub fn orphans(folder: &Path) -> Vec<PathBuf> {
        let files = store::children(folder);
        files
            .filter(|path| {
                path.extension().is_some_and(|ending| ending == "unsent") && !path.with_extension("jsonl").exists()
            })
            .collect()
    }

    /// Takes over what an earlier telex left of this chat, and of chats that it never began.
    pub fn recover(&mut self) -> Unsent {
        let mut all = Unsent::default();
        for path in [self.path.clone()].into_iter().chain(Self::orphans(self.path.parent().unwrap_or(&self.path))) {
            let Some(file) = File::open(&path).ok().filter(|file| file.try_lock().is_ok()) else { continue };
            if let Ok(Unsent { draft, queue }) = serde_json::from_reader(std::io::BufReader::new(&file)) {
                all.draft = [all.draft, draft].join("\n").trim_matches('\n').into();
                all.queue.extend(queue);
            }
            let _ = fs::remove_file(&path);
        }
        self.save(all.clone());
        all
    }
}
