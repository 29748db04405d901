//! Which projects may run things of their own. Trust is for the files as they were when it was given.

use super::Dirs;
use crate::error::{Error, Result};
use crate::store;
use ring::digest::{Context, SHA256};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const FILES: &[&str] = &[".telex/config.json", ".telex/hooks.json", ".telex/steering.json", ".mcp.json"];
const FOLDERS: &[&str] = &[".telex/hooks", ".telex/extensions"];
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Given,
    /// It was given, and the files have changed since.
    Outdated,
    None,
}

/// The project's files that trust is about.
pub fn files(root: &Path) -> Vec<PathBuf> {
    let below = |folder: &&str| {
        ignore::WalkBuilder::new(root.join(folder)).standard_filters(false).sort_by_file_name(Ord::cmp).build()
    };
    let scripts = FOLDERS.iter().flat_map(below).flatten().map(ignore::DirEntry::into_path);
    FILES.iter().map(|name| root.join(name)).chain(scripts).filter(|path| path.is_file()).collect()
}

pub fn fingerprint(root: &Path) -> String {
    let mut hash = Context::new(&SHA256);
    for path in files(root) {
        for part in [path.as_os_str().as_encoded_bytes(), &store::read(&path, MAX_FILE_BYTES).unwrap_or_default()] {
            hash.update(&(part.len() as u64).to_be_bytes());
            hash.update(part);
        }
    }
    hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn file(dirs: &Dirs) -> PathBuf {
    dirs.data.join("trust.json")
}

/// Each trusted root's fingerprint.
fn parse(text: Option<String>, path: &Path) -> Result<BTreeMap<String, String>> {
    serde_json::from_str(text.as_deref().unwrap_or("{}")).map_err(|_| {
        Error::usage(format!("{} is damaged.", path.display()))
            .hint("Delete it, and trust your projects again with /trust.")
    })
}

pub fn check(dirs: &Dirs, root: &Path) -> Result<Trust> {
    Ok(match parse(store::read_text(&file(dirs))?, &file(dirs))?.get(&*root.to_string_lossy()) {
        Some(trusted) if *trusted == fingerprint(root) => Trust::Given,
        Some(_) => Trust::Outdated,
        None => Trust::None,
    })
}

/// Trusts the files that had this fingerprint, or with `None` withdraws trust.
pub fn set(dirs: &Dirs, root: &Path, fingerprint: Option<String>) -> Result<()> {
    store::update(&file(dirs), |text| {
        let (mut roots, root) = (parse(text, &file(dirs))?, root.to_string_lossy().into_owned());
        match fingerprint {
            Some(fingerprint) => roots.insert(root, fingerprint),
            None => roots.remove(&root),
        };
        Ok(format!("{:#}\n", serde_json::json!(roots)))
    })
}
