//! Stored logins, kept apart from the settings and readable by the user alone.

use super::Dirs;
use crate::error::{Cannot, Error, Result};
use crate::store;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How a key's origin is named when it is here.
pub const SOURCE: &str = "the stored login";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub api_key: String,
    /// The address that the key was given for. It goes to no other.
    pub base_url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewal: Option<Renewal>,
}

/// For a key that expires.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Renewal {
    pub refresh_token: String,
    /// Seconds since 1970.
    pub expires_at: i64,
}

impl Login {
    pub fn new(api_key: &str, base_url: &str) -> Self {
        Self { api_key: api_key.into(), base_url: base_url.into(), renewal: None }
    }

    pub fn is_for(&self, address: &str) -> bool {
        same_address(&self.base_url, address)
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.renewal.iter().map(|renewal| renewal.refresh_token.clone()).chain([self.api_key.clone()])
    }
}

pub fn same_address(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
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
        .hint("Mend the file, or delete it and run `telex login`.")
    })
}

pub fn load(dirs: &Dirs) -> Result<Logins> {
    let path = file(dirs);
    parse(store::read_text(&path)?, &path)
}

pub fn change(dirs: &Dirs, change: impl FnOnce(&mut Logins)) -> Result<()> {
    let path = file(dirs);
    store::update(&path, |text| {
        let mut logins = parse(text, &path)?;
        change(&mut logins);
        Ok(format!("{:#}\n", serde_json::json!(logins)))
    })
}

pub fn save(dirs: &Dirs, provider: &str, login: Login) -> Result<()> {
    change(dirs, |logins| drop(logins.insert(provider.to_owned(), login)))
}

/// Removes one provider's login, or every one, and returns their names.
pub fn remove(dirs: &Dirs, provider: Option<&str>) -> Result<Vec<String>> {
    let goes = |name: &String| provider.is_none_or(|provider| provider == name);
    let names: Vec<_> = load(dirs)?.into_keys().filter(goes).collect();
    if !names.is_empty() {
        change(dirs, |logins| logins.retain(|name, _| !goes(name)))?;
    }
    Ok(names)
}

/// Keeps other instances from renewing a token until it is dropped. Waiting for it can be interrupted.
pub async fn lock_for_renewal(dirs: &Dirs) -> Result<File> {
    let path = file(dirs).with_extension("lock");
    let lock = store::open_private(&path).cannot("open", &path)?;
    for _ in 0..2000 {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
            Err(TryLockError::Error(error)) => return Err(Error::io("lock", &path, &error)),
        }
    }
    Err(Error::failure("Another telex has been renewing the sign-in for 40 s.")
        .hint("Resume or end it, and try again."))
}

/// Enough of a key to tell it from another, and nothing of a short one.
pub fn mask(key: &str) -> String {
    format!("****{}", if key.len() >= 20 { crate::text::tail(key, 4) } else { "" })
}
