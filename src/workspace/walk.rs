//! Walking a tree as its owner thinks of it: with dot-files, without `.git` and what is ignored.

use crate::error::{Error, Result};
use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub fn walker(top: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(top);
    // Outside a repository `.gitignore` still says what is noise. Inside one, those above it do not count.
    let in_repository = top.ancestors().any(|folder| folder.join(".git").exists());
    builder
        .hidden(false)
        .require_git(in_repository)
        .parents(in_repository)
        .filter_entry(|entry| entry.file_name() != ".git");
    builder
}

/// A glob as in `.gitignore`: `*.rs` at any depth, `src/**`, or `!` first to leave out.
pub struct Glob(Vec<Override>);

impl Glob {
    /// A glob with folders in it may start at any of `bases`.
    pub fn new(glob: Option<&str>, bases: [&Path; 2]) -> Result<Self> {
        let Some(glob) = glob.map(|glob| glob.trim().trim_start_matches("./")).filter(|glob| !glob.is_empty()) else {
            return Ok(Self(Vec::new()));
        };
        let build = |base| OverrideBuilder::new(base).add(glob)?.build();
        let bases = if glob.starts_with('!') || bases[0] == bases[1] { &bases[..1] } else { &bases };
        bases
            .iter()
            .map(build)
            .collect::<Result<_, _>>()
            .map(Self)
            .map_err(|e| Error::failure(format!("The glob is not valid: {e}.")))
    }

    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn admits(&self, file: &Path) -> bool {
        !self.is_set() || self.0.iter().any(|glob| !glob.matched(file, false).is_ignore())
    }
}

/// The first of a parallel walk's findings in path order, without holding all of them.
pub struct FirstByPath<K, V> {
    pub kept: BTreeMap<(K, PathBuf), V>,
    pub total: usize,
    limit: usize,
}

impl<K: Ord + Copy, V> FirstByPath<K, V> {
    pub fn new(limit: usize) -> Self {
        Self { kept: BTreeMap::new(), total: 0, limit }
    }

    /// Entries of a lower `rank` are kept before any of a higher one.
    pub fn add(&mut self, rank: K, path: &Path, value: V) {
        self.total += 1;
        let is_full = self.kept.len() >= self.limit;
        if is_full && self.kept.last_key_value().is_some_and(|(last, _)| (rank, path) > (last.0, last.1.as_path())) {
            return;
        }
        self.kept.insert((rank, path.into()), value);
        if is_full {
            self.kept.pop_last();
        }
    }
}
