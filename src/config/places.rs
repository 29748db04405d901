//! The environment as a value, and the folders that follow from it.

use crate::error::{Cannot, Error, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default)]
pub struct Env(BTreeMap<String, String>);

impl Env {
    pub fn capture() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// A blank variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The terminal takes no escape sequences, and hands over input a line at a time.
    pub fn is_dumb_terminal(&self) -> bool {
        matches!(self.get("TERM"), None | Some("dumb" | "emacs" | "cons25" | "unknown"))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.trim()))
    }

    /// Adds the variables of a `.env` file, below those already set.
    pub fn with_file(mut self, path: &Path) -> Result<Self> {
        let text = crate::store::read_text(path).map_err(|e| Error::usage(e.message))?.unwrap_or_default();
        for item in dotenvy::from_read_iter(text.as_bytes()) {
            let (name, value) = item.map_err(|error| {
                // The library's message quotes the line, which may hold a key.
                let broken = if let dotenvy::Error::LineParse(broken, _) = &error { broken.trim() } else { "" };
                let start = broken.lines().next().unwrap_or_default();
                let line = text.lines().position(|line| line.contains(start)).unwrap_or_default() + 1;
                Error::usage(format!("{}, line {line}: this is not NAME=value.", path.display()))
                    .hint("Put quotes around a value that has spaces, and start comments with #.")
            })?;
            if self.get(&name).is_none() {
                self.0.insert(name, value);
            }
        }
        Ok(self)
    }
}

impl<T: Into<String>> FromIterator<(T, T)> for Env {
    fn from_iter<I: IntoIterator<Item = (T, T)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

#[derive(Debug, Clone)]
pub struct Dirs {
    pub home: PathBuf,
    /// What the user writes.
    pub config: PathBuf,
    /// What telex writes, for the user's eyes only.
    pub data: PathBuf,
}

impl Dirs {
    pub fn new(env: &Env) -> Result<Self> {
        let home = env
            .get("HOME")
            .map(PathBuf::from)
            .or_else(std::env::home_dir)
            .ok_or_else(|| Error::usage("Cannot find your home folder.").hint("Set HOME."))?;
        if let Some(both) = env.get("TELEX_HOME") {
            let both = std::path::absolute(both).cannot("find", both)?;
            return Ok(Self { home, config: both.clone(), data: both });
        }
        let under = |variable: &str, default: &str| {
            let chosen = env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            chosen.unwrap_or_else(|| home.join(default)).join("telex")
        };
        Ok(Self { config: under("XDG_CONFIG_HOME", ".config"), data: under("XDG_DATA_HOME", ".local/share"), home })
    }

    pub fn settings_file(&self) -> PathBuf {
        self.config.join("config.json")
    }

    /// A project's own folder below `group` in the data folder.
    pub fn for_project(&self, group: &str, root: &Path) -> PathBuf {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|c| c.is_alphanumeric() || *c == '-').take(32).collect();
        let hash = xxhash_rust::xxh3::xxh3_64(root.as_os_str().as_encoded_bytes());
        self.data.join(group).join(format!("{name}-{hash:016x}"))
    }
}
