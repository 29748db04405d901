//! What a command could destroy beyond the reach of undo.

use super::guards::{Find, expand, has_flag};
use super::script::{Part, Script};
use super::{Effect, Facts, Places, Uncovered, touches};
use crate::store;
use globset::GlobSet;
use ignore::WalkBuilder;
use std::path::{Path, PathBuf};

/// Folders that tools make again. Others say so with a `CACHEDIR.TAG`.
const CACHES: &[&str] = &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// Past either of these, a `find` is judged as if it deleted all that it searches.
const MAX_SEARCHED: usize = 200_000;
const MAX_FOUND: usize = 20_000;

/// Why this `git clean` could not be undone.
pub fn by_git_clean(part: &Part) -> Option<&'static str> {
    if part.name() != "git" || part.essence().get(1)?.text != "clean" || has_flag(part, &['n'], "--dry-run") {
        return None;
    }
    let forces = part.arguments().iter().map(|word| match word.text.strip_prefix('-') {
        Some("-force") => 1,
        Some(letters) if !letters.starts_with('-') => letters.matches('f').count(),
        _ => 0,
    });
    if has_flag(part, &['x', 'X'], "") {
        Some("This deletes ignored files, and undo does not cover ignored folders.")
    } else {
        (forces.sum::<usize>() > 1)
            .then_some("This deletes nested repositories, and undo does not cover their history.")
    }
}

/// What a script overwrites, moves out of the workspace, or deletes from by searching.
pub fn targets(script: &Script, places: &Places) -> Vec<Effect> {
    let truncated = script.redirects.iter().filter(|redirect| redirect.truncates);
    let mut overwritten: Vec<_> =
        truncated.flat_map(|redirect| expand(&redirect.target, redirect.cwd.as_deref())).collect();
    let mut deleted = Vec::new();
    for part in &script.parts {
        let written = touches::written(part);
        if written.is_empty() || !written.iter().all(|path| places.is_inside(path)) {
            deleted.extend(touches::moved(part));
        }
        overwritten.extend(written);
        if let Some(find) = Find::deleting(part) {
            let (names, starts) =
                (find.names(), find.starts.iter().flat_map(|start| expand(start, part.cwd.as_deref())));
            deleted.extend(starts.flat_map(|start| found(&start, names.as_ref()).unwrap_or_else(|| vec![start])));
        }
    }
    let overwritten = overwritten.into_iter().filter(|path| path.is_file()).map(Effect::Write);
    overwritten.chain(deleted.into_iter().map(Effect::Delete)).collect()
}

/// What has one of these names below `start`, or `None` if that cannot be told.
fn found(start: &Path, names: Option<&GlobSet>) -> Option<Vec<PathBuf>> {
    let (names, mut found) = (names?, Vec::new());
    for (seen, entry) in WalkBuilder::new(start).standard_filters(false).build().flatten().enumerate() {
        if names.is_match(entry.file_name()) {
            found.push(entry.into_path());
        }
        if seen > MAX_SEARCHED || found.len() > MAX_FOUND {
            return None;
        }
    }
    Some(found)
}

/// Whether all that undo misses at this path is in folders that tools make again.
pub fn is_only_caches(path: &Path, places: &Places, facts: &Facts<'_>) -> bool {
    let is_cache =
        |folder: &Path| CACHES.iter().any(|name| folder.ends_with(name)) || folder.join("CACHEDIR.TAG").is_file();
    let is_spared = |entry: PathBuf| match (facts.uncovered)(&entry, false) {
        None => true,
        Some(why) => why == Uncovered::IgnoredFolder && is_only_caches(&entry, places, facts),
    };
    let mut folders =
        path.ancestors().take_while(|folder| folder.parent().is_some_and(|above| places.is_inside(above)));
    folders.any(is_cache) || (!path.is_symlink() && path.read_dir().is_ok() && store::children(path).all(is_spared))
}
