//! Watching one turn. Only what changes while one of its calls runs is the turn's doing.

use super::journal::{self, Line};
use super::rules::Rules;
use super::scan::{CLOCK_TICK, Caps, Pass, Scan};
use super::shelf::{Store, new_name};
use super::state::{Change, Gap, State};
use super::tree::{Node, Tree};
use crate::error::describe;
use crate::{store, text};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// A pause between two commands that is shorter than this counts as part of the second.
const NO_PAUSE: Duration = Duration::from_millis(2);
/// A command with one of these words may remove what the snapshot has borrowed.
const THREATS: &[&str] = &[".git", "gc", "prune", "repack", "filter-branch", "filter-repo"];

/// Where `.git` can be written, these may remove it without naming it.
const REMOVERS: &[&str] = &["rm", "mv", "-delete", "--delete", "shutil.rmtree", "rmtree", "fs.rmSync", "rmSync"];

#[derive(Clone)]
pub enum Call {
    Command {
        threatens_lenders: bool,
    },
    /// A file tool's targets, as real paths.
    Paths(Vec<PathBuf>),
}

impl Call {
    pub fn command(line: &str, git_is_locked: bool) -> Self {
        let is_threat = |word| THREATS.contains(&word) || (!git_is_locked && REMOVERS.contains(&word));
        let threatens_lenders = line.split(|c: char| !c.is_alphanumeric() && !".-_".contains(c)).any(is_threat);
        Self::Command { threatens_lenders }
    }
}

enum Running {
    Command,
    /// Each target's tree, and whether it leaves out ignored folders.
    Paths(Vec<(Node, bool)>),
}

pub struct Recording {
    store: Store,
    name: String,
    began: SystemTime,
    /// The workspace, or why there is no snapshot of it.
    tree: Result<Tree, String>,
    /// Why the workspace has outgrown its snapshot in this turn.
    outgrown: Option<String>,
    is_tree_saved: bool,
    has_first_snapshot: bool,
    /// When the tree was last known to be right.
    scanned: Option<Instant>,
    packs_mark: u64,
    journal: Option<Arc<File>>,
    running: Option<Running>,
    changed: bool,
    /// Writing failed, so the journal is left for recovery.
    broken: bool,
    /// Files that no earlier snapshot had found too large or unreadable.
    pub new_gaps: Vec<(PathBuf, Gap)>,
}

fn too_much(caps: Caps) -> String {
    format!("The workspace has more than {} files or {}.", caps.paths, text::byte_size(caps.bytes))
}

fn failed(error: &io::Error) -> String {
    format!("A snapshot failed: {}.", describe(error))
}

impl Recording {
    /// Takes the turn's first snapshot, unless `stop` says otherwise first.
    pub fn start(store: Store, stop: &dyn Fn() -> bool) -> Self {
        let mut recording = Self {
            name: new_name(),
            began: SystemTime::now(),
            tree: Err(String::new()),
            outgrown: None,
            is_tree_saved: true,
            has_first_snapshot: false,
            scanned: None,
            packs_mark: store.objects.lenders_mark(false),
            journal: None,
            running: None,
            changed: false,
            broken: false,
            new_gaps: Vec::new(),
            store,
        };
        recording.tree = recording.first_snapshot(stop);
        recording
    }

    fn first_snapshot(&mut self, stop: &dyn Fn() -> bool) -> Result<Tree, String> {
        let store = &self.store;
        store.scope.refusal().map_or(Ok(()), Err)?;
        let mut tree = Tree::load(&store.folder.join("tree")).unwrap_or_default().of_roots(&store.scope.roots);
        let lenders_changed = check_lenders(store, &mut tree);
        let mut scan = Scan::new(&store.scope, Pass::First, store.caps, true);
        scan.look(&mut tree.tops);
        if scan.is_over() {
            return Err(too_much(store.caps));
        }
        scan.read(&mut tree.tops, &store.objects, stop).map_err(|error| failed(&error))?;
        self.is_tree_saved = !scan.touched && !lenders_changed;
        (self.new_gaps, self.scanned) = (scan.new_gaps, Some(Instant::now()));
        Ok(tree)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why the workspace as a whole is not covered, in a sentence.
    pub fn problem(&self) -> Option<String> {
        self.tree.as_ref().err().or(self.outgrown.as_ref()).cloned()
    }

    /// The file whose time shows that a running call is still alive.
    pub fn journal(&self) -> Option<Arc<File>> {
        self.journal.clone()
    }

    fn append(&mut self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        let file = match &self.journal {
            Some(file) => file,
            None => {
                // It is locked before it has its name, or another instance could take it for abandoned.
                let file = tempfile::NamedTempFile::new_in(self.store.folder.join("open"))?;
                let _ = file.as_file().try_lock();
                self.journal.insert(Arc::new(file.persist(self.store.path("open", &self.name))?))
            }
        };
        journal::append(file, lines)
    }

    fn guard(&mut self, work: impl FnOnce(&mut Self) -> io::Result<()>) {
        if !self.broken
            && let Err(error) = work(self)
        {
            (self.broken, self.tree) = (true, Err(failed(&error)));
        }
    }

    /// Whether [`Self::begin`] would only add a line to the journal.
    pub fn is_ready_for(&self, call: &Call) -> bool {
        matches!(call, Call::Command { threatens_lenders: false }) && self.has_first_snapshot && self.is_fresh()
    }

    fn is_fresh(&self) -> bool {
        self.scanned.is_some_and(|time| time.elapsed() < NO_PAUSE)
    }

    pub fn begin(&mut self, call: &Call) {
        self.guard(|this| match call {
            Call::Command { threatens_lenders } => this.begin_command(*threatens_lenders),
            Call::Paths(paths) => this.begin_paths(paths),
        });
    }

    fn rescan(&mut self) -> io::Result<Vec<Change>> {
        let (Ok(tree), store) = (&mut self.tree, &self.store) else { return Ok(Vec::new()) };
        let mut scan = Scan::new(&store.scope, Pass::Later, store.caps, true);
        scan.look(&mut tree.tops);
        scan.read(&mut tree.tops, &store.objects, &|| false)?;
        self.outgrown = scan.is_over().then(|| too_much(store.caps));
        self.is_tree_saved &= !scan.touched;
        self.new_gaps.append(&mut scan.new_gaps);
        self.scanned = Some(Instant::now());
        Ok(scan.changes)
    }

    fn begin_command(&mut self, threatens_lenders: bool) -> io::Result<()> {
        let is_fresh = self.is_fresh();
        let Ok(tree) = &mut self.tree else {
            self.changed = true;
            return self.append([Line::Unwatched]);
        };
        let packs_mark = self.store.objects.lenders_mark(false);
        let repacked = std::mem::replace(&mut self.packs_mark, packs_mark) != packs_mark;
        if repacked {
            self.store.objects.reopen_lenders();
            self.is_tree_saved &= !check_lenders(&self.store, tree);
        }
        let by_others = if is_fresh && !repacked { Vec::new() } else { self.rescan()? };
        let seen = by_others.into_iter().map(|change| Line::Saw(change.path, change.after));
        self.append(seen.chain([Line::Begin { is_command: true }]))?;
        let Ok(tree) = &self.tree else { return Ok(()) };
        if threatens_lenders {
            let mut ids = Vec::new();
            tree.each(|_, state| ids.extend(state.id()));
            ids.into_iter().try_for_each(|id| self.store.objects.adopt(id).map(drop))?;
        }
        if !std::mem::replace(&mut self.has_first_snapshot, true) {
            store::open_private(&self.store.path("open", &self.name).with_extension("tree"))?
                .write_all(&tree.encode())?;
        }
        self.running = Some(Running::Command);
        Ok(())
    }

    /// Writing to a hard-linked file changes it under all its names.
    fn with_other_names(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut all = paths.to_vec();
        let Ok(tree) = &self.tree else { return all };
        let found = paths.iter().filter_map(|path| path.symlink_metadata().ok());
        for shared in found.filter(|found| found.is_file() && found.nlink() > 1) {
            tree.each(|path, state| {
                if state.inode().is_some_and(|inode| inode.number == shared.ino()) && !all.iter().any(|it| it == path) {
                    all.push(path.into());
                }
            });
        }
        all
    }

    /// A new file that is older than the turn was moved here. If that was from somewhere that is
    /// not covered, such as an ignored folder, deleting it would destroy the only copy.
    fn spare_moved_in(&self, mut changes: Vec<Change>) -> Vec<Change> {
        let left: HashSet<_> = changes.iter().filter_map(|change| Some(change.before.inode()?.number)).collect();
        let is_old = |path: &Path| {
            let born = path.symlink_metadata().and_then(|found| found.created().or_else(|_| found.modified()));
            born.is_ok_and(|born| born + CLOCK_TICK < self.began)
        };
        let is_stranger = |change: &&mut Change| {
            change.before == State::Absent
                && change.after.inode().is_some_and(|inode| !inode.is_shared && !left.contains(&inode.number))
                && is_old(&change.path)
        };
        let strangers: Vec<_> = changes.iter_mut().filter(is_stranger).collect();
        if let (Ok(tree), false) = (&self.tree, strangers.is_empty()) {
            let (paths, mut copied): (HashSet<_>, _) =
                (strangers.iter().map(|it| it.path.clone()).collect(), HashSet::new());
            tree.each(|path, state| copied.extend(state.id().filter(|_| !paths.contains(path))));
            for change in strangers.into_iter().filter(|it| it.after.id().is_some_and(|id| !copied.contains(&id))) {
                change.before = State::Uncovered(Gap::MovedIn, 0);
            }
        }
        changes
    }

    fn begin_paths(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        let (mut targets, mut lines) = (Vec::new(), vec![Line::Begin { is_command: false }]);
        for path in &self.with_other_names(paths) {
            if let Some(gap) = self.store.scope.forbids(path) {
                let (before, after) = (State::Uncovered(gap, 0), State::Uncovered(gap, 1));
                lines.push(Line::Did(Change { path: path.clone(), before, after }));
                self.changed = true;
                continue;
            }
            // Writing a file also creates the folders that it lacks.
            let missing: Vec<_> = path.ancestors().take_while(|path| path.symlink_metadata().is_err()).collect();
            let (mut top, mut scan, obeys_rules) = survey(&self.store, missing.last().unwrap_or(&path.as_path()));
            scan.read(std::slice::from_mut(&mut top), &self.store.objects, &|| false)?;
            lines.extend(missing.iter().map(|path| Line::Saw(path.into(), State::Absent)));
            top.each(Path::new(""), &mut |path, state| lines.push(Line::Saw(path.into(), state)));
            targets.push((top, obeys_rules));
        }
        self.running = Some(Running::Paths(targets));
        self.append(lines)
    }

    pub fn end(&mut self) {
        self.guard(|this| {
            let changes = match this.running.take() {
                None => return Ok(()),
                Some(Running::Command) => this.rescan().map(|changes| this.spare_moved_in(changes))?,
                Some(Running::Paths(targets)) => {
                    this.scanned = None;
                    let mut changes = Vec::new();
                    for (top, obeys_rules) in targets {
                        let mut scan = Scan::new(&this.store.scope, Pass::Later, this.store.caps, obeys_rules);
                        let tops = &mut [top];
                        scan.look(tops);
                        scan.read(tops, &this.store.objects, &|| false)?;
                        changes.append(&mut scan.changes);
                    }
                    changes
                }
            };
            this.changed |= !changes.is_empty();
            let lines = changes.into_iter().map(|change| this.store.secure(change)).collect::<io::Result<Vec<_>>>()?;
            this.append(lines.into_iter().chain([Line::End]))
        });
    }

    /// Whether there is a checkpoint by this name from now on.
    pub fn finish(mut self, limit: u64) -> bool {
        self.end();
        let open = self.store.path("open", &self.name);
        if self.broken {
            // The journal's time is the end of the call that it could not record, and must stay so.
            if let Some(file) = self.journal.take() {
                let time = file.metadata().and_then(|found| found.modified());
                let _ = journal::append(&file, [Line::Unwatched]).and(time).and_then(|time| file.set_modified(time));
            }
            return true;
        }
        if self.journal.is_some() {
            let _ = fs::remove_file(open.with_extension("tree"));
            // If this fails, recovery tries again.
            let _ = if self.changed {
                fs::rename(&open, self.store.path("done", &self.name))
            } else {
                fs::remove_file(&open)
            };
        }
        if let (Ok(tree), false) = (&self.tree, self.is_tree_saved) {
            // Without it the next snapshot is only slower.
            let _ = store::replace(&self.store.folder.join("tree"), &tree.encode(), store::PRIVATE);
        }
        self.store.tidy(limit);
        self.changed
    }

    /// What, at or below this real path, could not be brought back, and why. An ignored folder is
    /// named only if nothing else is.
    pub fn uncovered(&self, path: &Path, by_tool: bool) -> Option<(PathBuf, Gap)> {
        let (scope, is_folder) = (&self.store.scope, path.symlink_metadata().ok()?.is_dir());
        let whole = |gap| Some((path.to_owned(), gap));
        if let Some(gap) = scope.forbids(path) {
            return whole(gap);
        } else if self.broken || (!by_tool && self.problem().is_some()) {
            return whole(Gap::TooMuch);
        }
        let mut top = Node::top(path);
        if !by_tool {
            let found = self.tree.iter().flat_map(|tree| &tree.tops).filter(|top| path.starts_with(top.name()));
            match found.max_by_key(|top| top.name.count_bytes()).and_then(|top| top.nearest(path)) {
                None => return whole(Gap::Outside),
                Some((node, true)) => top = Node { name: top.name, ..node.clone() },
                Some((folder, false)) if folder.state.gap().is_some() => return whole(folder.state.gap()?),
                Some(_) if scope.is_in_ignored_folder(path, &mut Rules::new(&scope.roots)) => {
                    return whole(Gap::IgnoredFolder);
                }
                Some(_) => {}
            }
        }
        let tops = &mut [top];
        Scan::new(scope, Pass::Later, self.store.caps, is_folder || !by_tool).look(tops);
        let mut gaps = Vec::new();
        tops[0].each(Path::new(""), &mut |path, state| {
            gaps.extend(state.gap().filter(|gap| *gap != Gap::Special).map(|gap| (path.to_owned(), gap)));
        });
        if !is_folder && !path.is_symlink() && rustix::fs::access(path, rustix::fs::Access::READ_OK).is_err() {
            gaps.extend(whole(Gap::Unreadable));
        }
        gaps.into_iter().min_by_key(|(_, gap)| *gap == Gap::IgnoredFolder)
    }
}

/// The first pass over a file tool's target: all of it if it is small, and else without its ignored folders.
fn survey<'a>(store: &'a Store, path: &Path) -> (Node, Scan<'a>, bool) {
    let look = |caps, obeys_rules| {
        let (mut top, mut scan) = (Node::top(path), Scan::new(&store.scope, Pass::First, caps, obeys_rules));
        scan.look(std::slice::from_mut(&mut top));
        (top, scan, obeys_rules)
    };
    Some(look(Caps::SMALL, false)).filter(|(_, scan, _)| !scan.is_over()).unwrap_or_else(|| look(store.caps, true))
}

/// Has whatever the lenders have dropped read again. Whether they had changed at all.
fn check_lenders(store: &Store, tree: &mut Tree) -> bool {
    let mark = store.objects.lenders_mark(true);
    let changed = std::mem::replace(&mut tree.lenders_mark, mark) != mark;
    if changed {
        let is_lost = |state: State| state.id().is_some_and(|id| !store.objects.is_available(id));
        tree.tops.iter_mut().for_each(|top| top.forget(&is_lost));
    }
    changed
}
