//! Completing `@paths` between two key presses, however large the tree.

use super::Workspace;
use super::walk::walker;
use crate::rank::{self, LetterSet, Query, Shortlist};
use ignore::DirEntry;
use parking_lot::{Condvar, Mutex};
use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const MAX_INDEXED: usize = 250_000;
const BATCH_ENTRIES: usize = 1024;
/// So many children are read however long it takes, so that an ordinary folder is always whole.
const MIN_CHILDREN: usize = 128;

// The steps of one answer end at these times after the key, which leaves room in a frame of 16 ms.
const LISTING_ENDS: Duration = Duration::from_millis(3);
const WAITING_ENDS: Duration = Duration::from_millis(4);
const SEARCH_ENDS: Duration = Duration::from_millis(12);

pub struct PathIndex {
    workspace: Workspace,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    built: Condvar,
}

#[derive(Default)]
struct State {
    batches: Vec<Arc<Batch>>,
    /// `batches` come from a walk that has ended.
    is_whole: bool,
    is_fresh: bool,
    is_building: bool,
    on_built: Option<fn()>,
}

impl PathIndex {
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), shared: Arc::default() }
    }

    /// Paths for what follows an `@`, best first and as they should be typed. Folders end in "/".
    pub fn complete(&self, typed: &str, limit: usize) -> Vec<String> {
        let began = Instant::now();
        if matches!(typed, "~" | "..") {
            return [format!("{typed}/")].into_iter().take(limit).collect();
        }
        let (folder, partial) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let is_in_tree = !["/", "~/", "../"].iter().any(|start| typed.starts_with(start));
        let mut found = self.matching_children(folder, partial, limit, began);
        if is_in_tree {
            self.refresh();
        }
        // With no folder named, a loose match at the top must not hide a good one further down.
        let start = rank::fold(partial);
        let leading =
            found.iter().take_while(|path| !folder.is_empty() || rank::fold(path).starts_with(&start)).count();
        if is_in_tree && leading < limit && (!partial.is_empty() || found.is_empty() && !folder.is_empty()) {
            let (dot, query) = typed.strip_prefix("./").map_or(("", typed), |rest| ("./", rest));
            let deeper = self.search(query, limit, began).into_iter().map(|path| format!("{dot}{path}"));
            found.splice(leading..leading, deeper);
        }
        let mut offered = HashSet::new();
        found.retain(|path| offered.insert(path.clone()) && !(partial.is_empty() && path == typed));
        found.truncate(limit);
        found
    }

    /// Has `wake` called once when the next walk ends, since answers until then may be partial.
    pub fn on_next_build(&self, wake: fn()) {
        self.shared.state.lock().on_built = Some(wake);
    }

    /// Files may have come or gone. The next use walks the tree again.
    pub fn mark_stale(&self) {
        self.shared.state.lock().is_fresh = false;
    }

    fn matching_children(&self, folder: &str, partial: &str, limit: usize, began: Instant) -> Vec<String> {
        let in_time = |(count, _): &(usize, String)| *count < MIN_CHILDREN || began.elapsed() < LISTING_ENDS;
        let listing = children(&self.workspace.absolute(folder)).enumerate().take_while(in_time);
        let mut names: Vec<_> = listing.map(|(_, name)| name).collect();
        names.sort_unstable_by(|a, b| (a.starts_with('.'), a).cmp(&(b.starts_with('.'), b)));
        let as_typed = |name: &str| match (folder, name) {
            ("", "~" | "~/") => format!("./{name}"),
            _ => format!("{folder}{name}"),
        };
        let best = rank::best(partial, names.iter().map(String::as_str), limit);
        best.into_iter().map(|index| as_typed(&names[index])).collect()
    }

    fn refresh(&self) {
        let mut state = self.shared.state.lock();
        if !state.is_fresh && !state.is_building {
            let (workspace, shared) = (self.workspace.clone(), Arc::downgrade(&self.shared));
            let started = std::thread::Builder::new().name("paths".into()).spawn(move || build(&workspace, &shared));
            (state.is_fresh, state.is_building) = (started.is_ok(), started.is_ok());
        }
    }

    fn search(&self, query: &str, limit: usize, began: Instant) -> Vec<String> {
        let batches = {
            let mut state = self.shared.state.lock();
            self.shared.built.wait_while_until(&mut state, |state| !state.is_whole, began + WAITING_ENDS);
            state.batches.clone()
        };
        let (query, mut shortlist) = (Query::new(query), Shortlist::new(limit));
        for batch in &batches {
            batch.offer_matches(&query, &mut shortlist);
            if began.elapsed() > SEARCH_ENDS {
                break;
            }
        }
        shortlist.into_sorted().into_iter().map(|found| found.path.to_owned()).collect()
    }
}

/// The names in a folder that are not ignored and can be typed, in no order. Folders end in "/".
pub fn children(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = walker(folder).max_depth(Some(1)).build().flatten().filter(|entry| entry.depth() > 0);
    entries.filter_map(|entry| Some(format!("{}{}", typable_name(&entry)?, folder_mark(&entry))))
}

fn typable_name(entry: &DirEntry) -> Option<&str> {
    entry.file_name().to_str().filter(|name| !name.contains(char::is_control))
}

fn folder_mark(entry: &DirEntry) -> &'static str {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir() || kind.is_symlink() && entry.path().is_dir());
    if is_folder { "/" } else { "" }
}

/// Walks the tree, and stops early if the index is dropped.
fn build(workspace: &Workspace, shared: &Weak<Shared>) {
    let is_typable = |entry: &DirEntry| {
        let inside = entry.path().strip_prefix(&workspace.cwd).ok().and_then(Path::to_str);
        inside.is_some_and(|path| !path.is_empty() && !path.contains(char::is_control))
    };
    let entries = walker(&workspace.cwd).build().take(MAX_INDEXED).flatten().filter(is_typable);
    let mut paths = entries.map(|entry| workspace.show(entry.path()) + folder_mark(&entry));
    let mut batches = Vec::new();
    loop {
        let batch = Batch::new(paths.by_ref().take(BATCH_ENTRIES));
        let is_last = batch.entries.len() < BATCH_ENTRIES;
        batches.push(Arc::new(batch));
        let Some(shared) = shared.upgrade() else { return };
        let mut state = shared.state.lock();
        // A part of the tree is better than nothing, but worse than an older whole.
        if is_last || !state.is_whole {
            state.batches.clone_from(&batches);
        }
        if is_last {
            (state.is_whole, state.is_building) = (true, false);
            shared.built.notify_all();
            state.on_built.take().into_iter().for_each(|wake| wake());
            return;
        }
    }
}

/// Paths packed end to end, which makes them quick to scan and to free.
#[derive(Default)]
struct Batch {
    paths: String,
    folded: String,
    entries: Vec<Entry>,
}

struct Entry {
    path: Range<usize>,
    folded: Range<usize>,
    folded_name_start: usize,
    path_letters: LetterSet,
    name_letters: LetterSet,
}

/// The fields are in their order of weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match<'a> {
    needs_folders: bool,
    fit: rank::Fit,
    length: usize,
    path: &'a str,
}

impl Batch {
    fn new(paths: impl Iterator<Item = String>) -> Self {
        let mut batch = Self::default();
        let append = |packed: &mut String, text: &str| {
            packed.push_str(text);
            packed.len() - text.len()..packed.len()
        };
        for path in paths {
            let folded = rank::fold(&path);
            let (folders, name) = folded.split_at(folded.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1));
            batch.entries.push(Entry {
                folded_name_start: batch.folded.len() + folders.len(),
                path: append(&mut batch.paths, &path),
                folded: append(&mut batch.folded, &folded),
                path_letters: LetterSet::of(&folded),
                name_letters: LetterSet::of(name),
            });
        }
        batch
    }

    fn offer_matches<'a>(&'a self, query: &Query, shortlist: &mut Shortlist<Match<'a>>) {
        for entry in self.entries.iter().filter(|entry| query.may_fit(entry.path_letters)) {
            let fit_from = |start| query.fit(self.folded.get(start..entry.folded.end)?);
            let in_name = query.may_fit(entry.name_letters).then(|| fit_from(entry.folded_name_start)).flatten();
            let names_suffice = shortlist.to_beat().is_some_and(|worst| !worst.needs_folders);
            let fit = if in_name.is_some() || names_suffice { in_name } else { fit_from(entry.folded.start) };
            if let Some(fit) = fit {
                let path = self.paths.get(entry.path.clone()).unwrap_or_default();
                shortlist.offer(Match { needs_folders: in_name.is_none(), fit, length: path.len(), path });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use tempfile::TempDir;

    /// The files are relative to `project`, which is beside `home`.
    fn tree(files: &[&str]) -> (TempDir, PathIndex) {
        let scratch = TempDir::new().unwrap();
        let project = scratch.path().join("project");
        for file in files.iter().map(|file| project.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "")).unwrap();
        }
        let index = PathIndex::new(&Workspace::new(&project, &scratch.path().join("home")).unwrap());
        (scratch, index)
    }

    /// The answer once the tree has been walked.
    fn settled(index: &PathIndex, typed: &str) -> Vec<String> {
        index.refresh();
        index.shared.built.wait_while(&mut index.shared.state.lock(), |state| state.is_building);
        index.complete(typed, 10)
    }

    #[test]
    fn a_folder_is_answered_from_its_children() {
        let (_scratch, index) = tree(&["src/main.rs", "src/map/mod.rs", "src/lib.rs", "b.txt", "a.log", ".git/HEAD"]);
        fs::write(index.workspace.cwd.join(".gitignore"), "*.log\n").unwrap();
        std::os::unix::fs::symlink("src", index.workspace.cwd.join("link")).unwrap();
        assert_eq!(index.complete("", 10), ["b.txt", "link/", "src/", ".gitignore"]);
        assert_eq!(index.complete("src/", 2), ["src/lib.rs", "src/main.rs"]);
        assert_eq!(index.complete("link/l", 1), ["link/lib.rs"]);
        assert_eq!(settled(&index, "./src/MA"), ["./src/map/", "./src/main.rs", "./src/map/mod.rs"]);
        assert!(settled(&index, "log").is_empty() && settled(&index, "HEAD").is_empty());
    }

    #[test]
    fn paths_outside_the_tree_need_no_index() {
        let (scratch, index) = tree(&["a", "../home/notes.md"]);
        assert_eq!(index.complete("~", 10), ["~/"]);
        assert_eq!(index.complete("~/", 10), ["~/notes.md"]);
        assert_eq!(index.complete("../ho", 10), ["../home/"]);
        let top = scratch.path().display();
        assert_eq!(index.complete(&format!("{top}/pr"), 10), [format!("{top}/project/")]);
        assert!(index.complete("~/missing/", 10).is_empty());
        assert!(!index.shared.state.lock().is_fresh);
    }

    #[test]
    fn a_match_in_the_name_beats_one_in_the_folders_or_a_loose_one_at_the_top() {
        let (_scratch, index) = tree(&["src/main.rs", "x/main/a.rs", "my-animations.rs", "other.rs"]);
        assert_eq!(settled(&index, "mainrs"), ["src/main.rs", "my-animations.rs", "x/main/a.rs"]);
        assert_eq!(settled(&index, "main/"), ["x/main/", "x/main/a.rs"]);
    }

    #[test]
    fn new_files_are_found_once_the_index_is_stale() {
        let (_scratch, index) = tree(&["src/old.rs"]);
        assert_eq!(settled(&index, "old"), ["src/old.rs"]);
        fs::rename(index.workspace.cwd.join("src/old.rs"), index.workspace.cwd.join("src/new.rs")).unwrap();
        assert!(settled(&index, "new").is_empty());
        index.mark_stale();
        assert_eq!(settled(&index, "new"), ["src/new.rs"]);
        assert!(settled(&index, "old").is_empty());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn names_that_cannot_be_typed_are_left_out() {
        use std::os::unix::ffi::OsStrExt;
        let (_scratch, index) = tree(&["x.rs", "x\x1b[2J", "new\nline/x.rs"]);
        fs::write(index.workspace.cwd.join(std::ffi::OsStr::from_bytes(b"x\xff")), "").unwrap();
        assert_eq!(settled(&index, ""), ["x.rs"]);
        assert_eq!(settled(&index, "x"), ["x.rs"]);
    }
}
