//! The user's files: where they are, how they are read, and how they are changed without loss.

pub mod edit;
pub mod paths;
mod seen;
pub mod snapshot;
mod text_file;
pub mod walk;

pub use seen::Seen;
pub use text_file::{MAX_FILE_BYTES, MAX_IMAGE_BYTES, TextFile, read_image};

use crate::error::{Cannot, Result};
use crate::store;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct Workspace {
    /// Where relative paths start.
    pub cwd: PathBuf,
    /// The top of the repository that holds `cwd`, or else `cwd`.
    pub root: PathBuf,
    pub home: PathBuf,
    pub is_repository: bool,
}

impl Workspace {
    pub fn new(cwd: &Path, home: &Path) -> Result<Self> {
        let cwd = cwd.canonicalize().cannot("open", cwd)?;
        let home = home.canonicalize().unwrap_or_else(|_| home.into());
        // A repository of dot-files in home does not make one project of everything below it.
        let mut candidates = cwd.ancestors().take_while(|folder| *folder == cwd || !home.starts_with(folder));
        let root = candidates.find(|folder| folder.join(".git").symlink_metadata().is_ok()).map(Path::to_path_buf);
        Ok(Self { is_repository: root.is_some(), root: root.unwrap_or_else(|| cwd.clone()), cwd, home })
    }

    /// A relative, absolute or `~/` path made absolute, links and all.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| self.cwd.join(path), |rest| self.home.join(rest))
    }

    /// Where a path really leads.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        store::real_path(&self.absolute(&path)).cannot("follow", path)
    }

    /// For a path in the settings, which starts at the root wherever telex was started.
    pub fn resolve_from_root(&self, path: &str) -> Result<PathBuf> {
        self.resolve(if Path::new(path).starts_with("~") { path.into() } else { self.root.join(path) })
    }

    /// The same as [`Self::resolve`], except that a last part which is a link stands for itself.
    pub fn resolve_entry(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let absolute = self.absolute(&path);
        match absolute.parent().zip(absolute.file_name()) {
            Some((folder, name)) => Ok(self.resolve(folder)?.join(name)),
            None => self.resolve(path),
        }
    }

    /// The shortest way to write a path that [`Self::absolute`] reads back.
    pub fn show(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.cwd), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if inside.as_os_str().is_empty() => ".".into(),
            (Ok(inside), _) if inside.starts_with("~") => format!("./{}", inside.display()),
            (Ok(inside), _) => inside.to_string_lossy().into_owned(),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.to_string_lossy().into_owned(),
        }
    }
}
