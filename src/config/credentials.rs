//! Stored logins, kept apart from the settings and readable by the user alone.

use super::Dirs;
use crate::error::{Error, Result};
use crate::store;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub api_key: String,
    /// The address that the key was given for. It goes to no other.
    pub base_url: String,
}

pub type Logins = BTreeMap<String, Login>;

fn file(dirs: &Dirs) -> PathBuf {
    dirs.data.join("credentials.json")
}

fn parse(text: Option<String>, path: &Path) -> Result<Logins> {
    serde_json::from_str(text.as_deref().unwrap_or("{}")).map_err(|e| {
        Error::usage(format!(
            "{}, line {}, column {}: the stored logins are damaged.",
            path.display(),
            e.line(),
            e.column()
        ))
        .hint("Mend the file, or delete it and run `telex config init`.")
    })
}

pub fn load(dirs: &Dirs) -> Result<Logins> {
    let path = file(dirs);
    parse(store::read_text(&path)?, &path)
}

pub fn save(dirs: &Dirs, provider: &str, login: Login) -> Result<()> {
    let path = file(dirs);
    store::update(&path, |text| {
        let mut logins = parse(text, &path)?;
        logins.insert(provider.to_owned(), login);
        Ok(format!("{:#}\n", serde_json::json!(logins)))
    })
}

/// Enough of a key to tell it from another, and nothing of a short one.
pub fn mask(key: &str) -> String {
    format!("****{}", if key.len() >= 20 { crate::text::tail(key, 4) } else { "" })
}
