//! Where chats are kept, and finding one again.

use crate::config::Dirs;
use crate::error::{Error, Result};
use crate::store::children;
use std::path::{Path, PathBuf};

pub struct Sessions {
    /// This project's chats. Those of other projects are in the folders beside it.
    pub folder: PathBuf,
}

fn chats_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(folder).filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
}

impl Sessions {
    pub fn new(dirs: &Dirs, project: &Path) -> Self {
        Self { folder: dirs.for_project("sessions", project) }
    }

    pub fn newest(&self) -> Result<PathBuf> {
        let newest = chats_in(&self.folder).max_by_key(|path| path.metadata().and_then(|m| m.modified()).ok());
        newest.ok_or_else(|| {
            Error::usage("This project has no chat to continue.").hint("Run telex without -c to start one.")
        })
    }

    /// The chat of any project whose id is, or starts with, `id`.
    pub fn find(&self, id: &str) -> Result<PathBuf> {
        let all = children(self.folder.parent().unwrap_or(&self.folder)).flat_map(|project| chats_in(&project));
        let mut found = all.filter(|path| path.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with(id)));
        match (found.next(), found.next()) {
            (Some(path), None) => Ok(path),
            (Some(_), Some(_)) => {
                Err(Error::usage(format!("Several chats start with \"{id}\".")).hint("Give more of the id."))
            }
            _ => Err(Error::usage(format!("There is no chat \"{id}\"."))
                .hint("`telex -c` continues this project's newest chat.")),
        }
    }
}
