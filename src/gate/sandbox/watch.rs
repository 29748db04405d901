//! Catches changes to the control paths that a sandbox cannot lock. Nothing is ever deleted to put one back.

use super::layout::{Layout, is_real, is_within};
use crate::{store, text};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const LARGEST_COPY: u64 = 1 << 20;
const MOST_NOTES: usize = 8;
const SET_ASIDE: &str = ".set-aside";

/// What in a repository makes git run code, and what holds its history.
const GIT_CODE: &[&str] = &["config", "config.worktree", "commondir", "hooks", "info"];
const GIT_HISTORY: &[&str] = &["HEAD", "refs", "packed-refs", "reftable"];
/// The settings that `git init` writes, and who the author is.
const INERT_SETTINGS: &[&str] = &[
    "repositoryformatversion",
    "filemode",
    "bare",
    "logallrefupdates",
    "ignorecase",
    "precomposeunicode",
    "symlinks",
    "objectformat",
    "refstorage",
    "name",
    "email",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Response {
    PutBack,
    /// Something that the user approved ran meanwhile, and may have made the change.
    Report,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Decides what runs outside the sandbox.
    Code,
    /// A change may be the user's own commit, so it is only reported.
    History,
    /// git's folder, of which only some entries matter.
    Repository,
    /// `modules` or `worktrees`, or a folder in them.
    Repositories,
}

#[derive(Clone, PartialEq)]
enum Content {
    Folder,
    File(Arc<[u8]>, u32),
    Link(PathBuf),
    /// Too large to copy, or not a plain file.
    Unread(Stamp),
}

type Stamp = (u64, u64, i64, i64);

struct Entry {
    role: Role,
    stamp: Stamp,
    content: Content,
}

type Entries = BTreeMap<PathBuf, Entry>;

/// For each control path that is not locked, what is in it.
#[derive(Default)]
pub struct Watch(BTreeMap<PathBuf, Entries>);

impl Watch {
    /// Takes things as they are now to be right.
    pub fn record(&mut self, layout: &Layout, exposed: impl Fn(&Path) -> bool) {
        let known = std::mem::take(&mut self.0);
        for control in layout.controls.iter().filter(|control| exposed(control)) {
            self.0.insert(control.clone(), scan(layout, control, known.get(control)));
        }
    }

    pub fn check(&mut self, layout: &Layout, exposed: impl Fn(&Path) -> bool, response: Response) -> Vec<String> {
        let mut notes = Vec::new();
        for control in &layout.controls {
            let before = self.0.get(control);
            if before.is_none() && !exposed(control) {
                continue;
            }
            let mut now = scan(layout, control, before);
            let found = match before {
                Some(before) => settle(before, &now, response),
                None => vec![format!(
                    "{} was replaced while confined processes ran, which unlocked it. Check it.",
                    control.display()
                )],
            };
            if !found.is_empty() {
                now = scan(layout, control, Some(&now));
            }
            notes.extend(found);
            self.0.insert(control.clone(), now);
        }
        if notes.len() > MOST_NOTES {
            let more = notes.split_off(MOST_NOTES).len();
            notes.push(format!("And {} to control paths.", text::count(more, "more change")));
        }
        notes
    }
}

fn scan(layout: &Layout, control: &Path, known: Option<&Entries>) -> Entries {
    let role = if is_within(control, &layout.repositories) { Role::Repository } else { Role::Code };
    let (mut entries, mut pending) = (Entries::new(), vec![(control.to_owned(), role)]);
    while let Some((path, role)) = pending.pop() {
        let Ok(data) = path.symlink_metadata() else { continue };
        let stamp = (data.ino(), data.size(), data.ctime(), data.ctime_nsec());
        let same = known.and_then(|known| known.get(&path)).filter(|entry| entry.stamp == stamp && is_settled(&data));
        let content = same.map_or_else(|| read(&path, &data, stamp), |entry| entry.content.clone());
        let role = match role {
            Role::Repository | Role::Repositories if !data.is_dir() => Role::Code,
            Role::Repositories if ["HEAD", "objects"].iter().any(|name| path.join(name).exists()) => Role::Repository,
            role => role,
        };
        if role == Role::Repository {
            let parts =
                [(GIT_CODE, Role::Code), (GIT_HISTORY, Role::History), (&["modules", "worktrees"], Role::Repositories)];
            pending.extend(parts.iter().flat_map(|(names, role)| names.iter().map(|name| (path.join(name), *role))));
        } else if data.is_dir() {
            pending.extend(crate::store::children(&path).map(|child| (child, role)));
        }
        entries.insert(path, Entry { role, stamp, content });
    }
    entries
}

/// Clocks of file systems tick coarsely, so the stamp of a file that was just written may hide another write.
fn is_settled(data: &Metadata) -> bool {
    std::time::UNIX_EPOCH.elapsed().is_ok_and(|now| now.as_secs() as i64 > data.ctime() + 1)
}

fn read(path: &Path, data: &Metadata, stamp: Stamp) -> Content {
    let content = match data.file_type() {
        // git would still find a hook in a folder that cannot be listed.
        kind if kind.is_dir() => fs::read_dir(path).map(|_| Content::Folder),
        kind if kind.is_symlink() => fs::read_link(path).map(Content::Link),
        _ => store::read(path, LARGEST_COPY).map(|bytes| Content::File(bytes.into(), data.mode() & 0o777)),
    };
    content.unwrap_or(Content::Unread(stamp))
}

/// Whether a new entry in a repository is one that makes git run nothing, as all that `git init` writes is.
fn is_inert(path: &Path, content: &Content) -> bool {
    let is_plain = |line: &str| match line.split_once('=') {
        Some((key, _)) => INERT_SETTINGS.contains(&key.trim()),
        None => ["", "[core]", "[user]", "[extensions]"].contains(&line.trim()),
    };
    match content {
        Content::Folder => true,
        Content::File(bytes, _) if path.ends_with("config") => String::from_utf8_lossy(bytes).lines().all(is_plain),
        Content::File(bytes, _) if path.ends_with("commondir") => {
            **bytes == *b"../..\n" && path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("worktrees"))
        }
        Content::File(..) => path.ends_with("info/exclude") || path.extension().is_some_and(|end| end == "sample"),
        _ => false,
    }
}

/// Goes through the differences, a folder before what is in it, and says what became of each.
fn settle(before: &Entries, now: &Entries, response: Response) -> Vec<String> {
    let differs = |path: &&PathBuf| before.get(*path).map(|e| &e.content) != now.get(*path).map(|e| &e.content);
    let changed: BTreeSet<_> = before.keys().chain(now.keys()).filter(differs).collect();
    let in_git = now.values().next().is_some_and(|top| top.role == Role::Repository);
    let (mut notes, mut history, mut done, mut created) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for path in changed {
        let (old, new, name) = (before.get(path), now.get(path), path.display());
        let role = old.or(new).expect("it is in one of them").role;
        if is_within(path, &done) {
            continue;
        }
        match (role, old, new) {
            (Role::History, ..) if response == Response::Report || is_within(path, &created) => {}
            (Role::History, ..) => history.push(match old.map(|old| &old.content) {
                Some(Content::File(bytes, _)) if bytes.len() < 100 => {
                    format!("{name} changed in the repository. It was {}.", String::from_utf8_lossy(bytes).trim())
                }
                _ => format!("{name} changed in the repository, and was left so."),
            }),
            (Role::Repository, None, _) if response == Response::PutBack => {
                notes.push(format!("{name} was created, and was kept."));
                created.push(path.clone());
            }
            (_, None, Some(new)) if in_git && is_inert(path, &new.content) => {}
            _ if response == Response::Report => {
                notes.push(format!("{name} changed while confined processes were running. It was left so: check it."));
                done.push(path.clone());
            }
            (Role::Repository | Role::Repositories, Some(_), _) => {
                let aside = new.and_then(|_| set_aside(path).ok());
                let aside = aside.map(|aside| format!(" What took its place is now {}.", aside.display()));
                notes.push(format!("{name} was removed, and cannot be put back.{}", aside.unwrap_or_default()));
                done.push(path.clone());
            }
            _ => {
                notes.push(put_back(path, old, new.is_some()).unwrap_or_else(|error| {
                    let cause = crate::error::describe(&error);
                    format!("{name} is a control path. It was changed, and cannot be put back: {cause}. Check it.")
                }));
                // What was in a restored folder comes back next. Anything else is dealt with as a whole.
                if old.is_none_or(|old| old.content != Content::Folder) {
                    done.push(path.clone());
                }
            }
        }
    }
    notes.extend(history);
    notes
}

fn set_aside(path: &Path) -> io::Result<PathBuf> {
    require_real_parent(path)?;
    let name = |n: u32| {
        let mut name = path.as_os_str().to_owned();
        name.push(if n == 1 { SET_ASIDE.into() } else { format!("{SET_ASIDE}-{n}") });
        PathBuf::from(name)
    };
    let free = (1..).map(name).find(|name| name.symlink_metadata().is_err()).expect("names do not run out");
    fs::rename(path, &free).map(|()| free)
}

/// telex is not confined, and must not follow a command's link out of the workspace.
fn require_real_parent(path: &Path) -> io::Result<()> {
    if path.parent().is_some_and(is_real) { Ok(()) } else { Err(io::Error::other("its folder was moved")) }
}

fn put_back(path: &Path, old: Option<&Entry>, exists: bool) -> io::Result<String> {
    let aside = exists.then(|| set_aside(path)).transpose()?;
    require_real_parent(path)?;
    match old.map(|old| &old.content) {
        None => {}
        Some(Content::Folder) => fs::create_dir(path)?,
        Some(Content::Link(target)) => symlink(target, path)?,
        Some(Content::File(bytes, mode)) => {
            let mut file = OpenOptions::new().write(true).create_new(true).mode(*mode).open(path)?;
            file.write_all(bytes)?;
            file.set_permissions(fs::Permissions::from_mode(*mode))?;
        }
        Some(Content::Unread(_)) => return Err(io::Error::other("there is no copy")),
    }
    let aside = aside.map(|aside| format!(" The new version is {}.", aside.display())).unwrap_or_default();
    Ok(format!("{} is a control path, which confined commands may not change. It was put back.{aside}", path.display()))
}
