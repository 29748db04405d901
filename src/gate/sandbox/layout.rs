//! A policy as paths: what commands may write, what they must not, and what they must not see.

use super::Policy;
use crate::store;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The temporary folders that all programs share, and the names of the chat's own stand-ins.
const SHARED_TEMP: [(&str, &str); 2] = [("/tmp", "tmp"), ("/var/tmp", "var-tmp")];

/// Every path here is a real one, but for control paths that are links.
#[derive(Debug, Default)]
pub struct Layout {
    /// The workspace, unless it is read-only, and `writablePaths`.
    pub writable: Vec<PathBuf>,
    /// Readable even if they lie in a shared temporary folder.
    pub shown: Vec<PathBuf>,
    /// The control paths that lie in something writable.
    pub controls: Vec<PathBuf>,
    /// Those of them that are, or would be, git's folders.
    pub repositories: Vec<PathBuf>,
    /// None is inside another.
    pub secrets: Vec<PathBuf>,
    /// Each shared temporary folder, and what stands in for it.
    pub private: Vec<(PathBuf, PathBuf)>,
    /// `TMPDIR`, which has the same path inside and outside.
    pub scratch: PathBuf,
    pub home: PathBuf,
}

pub fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// It exists, and no link leads to it.
pub fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

impl Layout {
    /// `temp` is the chat's folder. Commands write only below its top, where telex's own files are.
    pub fn new(policy: &Policy, temp: &Path) -> io::Result<Self> {
        let places = &policy.places;
        let mut secrets = places.secrets().to_vec();
        secrets.sort();
        secrets.dedup_by(|inner, outer| inner.starts_with(outer));
        let open = |path: &PathBuf| !is_within(path, &secrets);
        let wanted = places.roots.iter().chain(&policy.writable).filter(|path| open(path)).cloned();
        let writable: Vec<_> = wanted.clone().filter(|_| policy.mode != "read-only").collect();
        let mut repositories: Vec<_> = places.roots.iter().flat_map(|root| repositories(root)).collect();
        let shown = wanted.chain([places.home.clone(), temp.into()]).chain(repositories.iter().cloned());
        let mut shown: Vec<_> = shown.filter(|path| open(path) && !is_within(path, &writable)).collect();
        repositories.retain(|path| is_within(path, &writable));
        let controls = places.controls().iter().chain(&repositories).filter(|path| is_within(path, &writable));
        let (mut controls, own_data): (Vec<_>, Vec<_>) = controls.cloned().partition(open);
        controls.sort();
        controls.dedup_by(|inner, outer| inner.starts_with(outer));
        // telex is about to make it anyway, and a command must not get there first.
        for folder in own_data.iter().filter(|folder| !folder.exists()) {
            store::create_private_dir(folder)?;
        }
        let mut private = Vec::new();
        for (shared, name) in SHARED_TEMP {
            store::create_private_dir(&temp.join(name))?;
            let shared = Path::new(shared).canonicalize().ok();
            let shared = shared.filter(|shared| !writable.contains(shared) && !places.roots.contains(shared));
            private.extend(shared.map(|shared| (shared, temp.join(name))));
        }
        // Home may be / or /tmp itself.
        shown.retain(|path| !private.iter().any(|(shared, _)| shared.starts_with(path)));
        let (scratch, home) = (temp.join(SHARED_TEMP[0].1), places.home.clone());
        Ok(Self { writable, shown, controls, repositories, secrets, private, scratch, home })
    }

    pub fn shared_temp(&self) -> Vec<PathBuf> {
        self.private.iter().map(|(shared, _)| shared.clone()).collect()
    }

    /// The writable folders on the way to `path`. Renaming one would carry it out from under its protection.
    pub fn way_to<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().skip(1).filter(|folder| is_within(folder, &self.writable))
    }

    /// Sends what tools would write in home to the chat's folder. Caches that they only read stay where they are.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let caches = [
            ("npm_config_cache", "npm"),
            ("GOCACHE", "go-build"),
            ("UV_CACHE_DIR", "uv"),
            ("PIP_CACHE_DIR", "pip"),
            ("CCACHE_DIR", "ccache"),
        ];
        let temp = ["TMPDIR", "TMP", "TEMP"].map(|name| (name, self.scratch.clone()));
        let switches = [("npm_config_update_notifier", "false"), ("GIT_OPTIONAL_LOCKS", "0")];
        let caches = caches.map(|(name, folder)| (name, self.scratch.join(".cache").join(folder)));
        temp.into_iter().chain(caches).chain(switches.map(|(name, value)| (name, value.into())))
    }
}

/// The `.git` of a root, of its submodules and of the folders at its top, and where each of them leads.
fn repositories(root: &Path) -> Vec<PathBuf> {
    let text = |path: PathBuf| Some(String::from_utf8_lossy(&store::read(&path, 1 << 20).ok()?).into_owned());
    let real = |path: PathBuf| store::real_path(&path).ok();
    let modules = text(root.join(".gitmodules")).unwrap_or_default();
    let modules = modules.lines().filter_map(|line| line.split_once('=').filter(|(key, _)| key.trim() == "path"));
    let modules = modules.filter_map(|(_, path)| real(root.join(path.trim()))).filter(|path| path.starts_with(root));
    let top = fs::read_dir(root).into_iter().flatten().flatten();
    let top = top.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path());
    let nested = top.chain(modules).filter(|folder| folder.join(".git").exists());
    let mut all = Vec::new();
    for folder in nested.chain([root.into()]) {
        let git = folder.join(".git");
        let linked = text(git.clone()).and_then(|text| real(folder.join(text.strip_prefix("gitdir:")?.trim())));
        let common = linked.as_ref().and_then(|linked| real(linked.join(text(linked.join("commondir"))?.trim())));
        let targets = [real(git.clone()), linked, common].into_iter().flatten();
        all.extend(targets.filter(|target| target.join("HEAD").is_file() && !root.starts_with(target)));
        all.push(git);
    }
    all.sort();
    all.dedup();
    all
}
