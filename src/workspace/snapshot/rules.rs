//! What git ignores and what it tracks. Each file of rules is read when first needed.

use super::objects::open_repository;
use git2::Index;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use std::collections::HashMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Rules<'a> {
    roots: &'a [PathBuf],
    levels: HashMap<PathBuf, Level>,
    indexes: HashMap<PathBuf, Option<Index>>,
}

struct Level {
    ignore: Option<Gitignore>,
    /// Rules from above do not reach into a repository or a root.
    is_top: bool,
}

impl Level {
    fn read(folder: &Path, is_root: bool) -> Self {
        let is_repository = folder.join(".git").symlink_metadata().is_ok();
        let mut files = Vec::new();
        if is_repository {
            files.extend(gitconfig_excludes_path().into_iter().chain([folder.join(".git/info/exclude")]));
        }
        files.push(folder.join(".gitignore"));
        files.retain(|file| file.is_file());
        let build = || {
            let mut builder = GitignoreBuilder::new(folder);
            // A bad line ignores nothing, which only covers more.
            files.iter().for_each(|file| drop(builder.add(file)));
            builder.build().ok()
        };
        Self { ignore: if files.is_empty() { None } else { build() }, is_top: is_repository || is_root }
    }
}

/// libgit2 cannot read a split or sparse index, for which the last commit stands in.
fn read_index(top: &Path) -> Option<Index> {
    let repository = open_repository(top)?;
    repository.index().ok().or_else(|| {
        let mut index = Index::new().ok()?;
        index.read_tree(&repository.head().ok()?.peel_to_tree().ok()?).ok()?;
        Some(index)
    })
}

impl<'a> Rules<'a> {
    pub fn new(roots: &'a [PathBuf]) -> Self {
        Self { roots, levels: HashMap::new(), indexes: HashMap::new() }
    }

    fn level(&mut self, folder: &Path) -> &Level {
        if !self.levels.contains_key(folder) {
            self.levels.insert(folder.into(), Level::read(folder, self.roots.iter().any(|root| root == folder)));
        }
        &self.levels[folder]
    }

    /// Whether a rule names this very path.
    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        if self.roots.iter().any(|root| root == path) {
            return false;
        }
        for folder in path.ancestors().skip(1) {
            let level = self.level(folder);
            let found = level.ignore.as_ref().map(|ignore| ignore.matched(path, is_folder));
            match found.filter(|found| !found.is_none()) {
                Some(found) => return found.is_ignore(),
                None if level.is_top => break,
                None => {}
            }
        }
        false
    }

    /// The index of the repository around `path`, and the name that `path` has in it.
    fn index<'p>(&mut self, path: &'p Path) -> Option<(&Index, &'p Path)> {
        let top = path.ancestors().skip(1).find(|folder| self.level(folder).is_top)?;
        let index = self.indexes.entry(top.into()).or_insert_with(|| read_index(top));
        index.as_ref().zip(path.strip_prefix(top).ok())
    }

    pub fn tracks(&mut self, file: &Path) -> bool {
        self.index(file).is_some_and(|(index, name)| index.get_path(name, 0).is_some())
    }

    /// The names in a folder that are tracked, or have something tracked below them.
    pub fn tracked_in(&mut self, folder: &Path) -> Vec<CString> {
        let Some((index, name)) = self.index(folder) else { return Vec::new() };
        let prefix = [name.as_os_str().as_bytes(), b"/"].concat();
        let Ok(first) = index.find_prefix(&prefix[..]) else { return Vec::new() };
        let child = |place| {
            let path = index.get(place)?.path;
            CString::new(path.strip_prefix(&prefix[..])?.split(|byte| *byte == b'/').next()?).ok()
        };
        (first..).map_while(child).collect()
    }
}
