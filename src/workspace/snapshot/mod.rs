//! Byte-exact snapshots of the user's files in a private store, and restoring from them.
//!
//! A [`Recording`] compares the workspace before and after each call and journals the differences
//! as a checkpoint. A [`Plan`] reads checkpoints backwards from what is on disk now.

mod codec;
mod journal;
mod objects;
mod plan;
mod recording;
mod recover;
mod restore;
mod rules;
mod scan;
mod shelf;
mod state;
#[cfg(test)]
mod tests;
mod tree;

pub use plan::{Kept, Plan};
pub use recording::{Call, Recording};
pub use recover::HEARTBEAT;
pub use restore::Restored;
pub use shelf::{History, Store};
pub use state::{Change, Gap, State};

use std::path::{Path, PathBuf};

/// What snapshots cover. Every path is a real one.
#[derive(Debug, Clone)]
pub struct Scope {
    pub roots: Vec<PathBuf>,
    pub home: PathBuf,
    /// telex's own data.
    pub private: Vec<PathBuf>,
}

impl Scope {
    /// Why no snapshot is even tried, in a sentence.
    pub fn refusal(&self) -> Option<String> {
        let root = self.roots.iter().find(|root| self.home.starts_with(root) || root.parent().is_none())?;
        let what = if *root == self.home { "your home folder".into() } else { root.to_string_lossy() };
        Some(format!("telex takes no snapshot of all of {what}."))
    }

    fn holds(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// Why a restore must never write here.
    fn forbids(&self, path: &Path) -> Option<Gap> {
        if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return Some(Gap::Git);
        }
        self.private.iter().any(|private| path.starts_with(private)).then_some(Gap::Private)
    }

    /// Whether one of the folders between `path` and its root is ignored.
    fn is_in_ignored_folder(&self, path: &Path, rules: &mut rules::Rules) -> bool {
        let is_below_root = |path: &&Path| self.holds(path) && self.roots.iter().all(|root| root != path);
        path.ancestors().take_while(is_below_root).skip(1).any(|folder| rules.ignores(folder, true))
    }
}
