//! Known secret values, and keeping them out of what the model is told.

use crate::config::Env;
use crate::error::{Error, Result};
use crate::store;
use crate::workspace::Workspace;
use parking_lot::Mutex;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

const MARK: &str = "[redacted:";
/// Anything shorter would be found in ordinary text.
const SHORTEST: usize = 8;
const SECRET_WORDS: &[&str] = &[
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
    "DSN",
    "SALT",
];
/// Values that projects use while developing, and that their code is full of.
const PLACEHOLDERS: &[&str] =
    &["password", "postgres", "changeme", "localhost", "development", "production", "required", "disabled", "optional"];

pub struct Secrets {
    env: Env,
    /// Where the project's `.env` files are looked for.
    folders: Vec<PathBuf>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The name of each value. One stays known after its file has changed.
    values: Arc<BTreeMap<String, String>>,
    /// When each folder and `.env` file had last changed, and its size, when it was read.
    stamps: HashMap<PathBuf, Option<(SystemTime, u64)>>,
    files: Vec<PathBuf>,
    has_environment: bool,
}

pub struct Redactor {
    values: Arc<BTreeMap<String, String>>,
    /// The text of the files that the user agreed to show.
    shown: Vec<String>,
}

fn has_secret_name(name: &str) -> bool {
    let upper = name.to_uppercase();
    let is_about_one = ["_FILE", "_PATH", "_DIR", "_SOCK", "_URL", "_NAME", "_TYPE", "_METHOD"]
        .iter()
        .any(|ending| upper.ends_with(ending));
    let has_word = upper.split('_').any(|word| SECRET_WORDS.contains(&word))
        || upper.ends_with("PASSWORD")
        || upper.ends_with("TOKEN");
    has_word && !is_about_one && upper != "PWD" && !upper.starts_with("GIT_CONFIG_KEY")
}

impl Known {
    fn add(&mut self, name: &str, value: &str) {
        if value.len() >= SHORTEST && !PLACEHOLDERS.contains(&value) && !self.values.contains_key(value) {
            Arc::make_mut(&mut self.values).insert(value.into(), name.into());
        }
    }

    /// In a `.env` file, every value counts unless it is plainly a setting.
    fn add_variable(&mut self, name: &str, value: &str, is_from_file: bool) {
        let url = reqwest::Url::parse(value).ok().filter(|url| url.has_host());
        let is_path = value.starts_with(['/', '~']) && std::path::Path::new(value).exists();
        let is_setting = is_path
            || value.starts_with("./")
            || value.chars().all(|c| c.is_ascii_digit() || ".:".contains(c))
            || url
                .as_ref()
                .is_some_and(|url| url.password().is_none() && url.path().len() < 16 && url.query().is_none());
        if (has_secret_name(name) && !is_path) || (is_from_file && !is_setting) {
            self.add(name, value);
        }
        self.add(name, url.as_ref().and_then(reqwest::Url::password).unwrap_or_default());
    }

    fn has_changed(&mut self, path: &std::path::Path) -> bool {
        let stamp = path.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())));
        self.stamps.insert(path.into(), stamp) != Some(stamp)
    }

    fn read_env_file(&mut self, path: &std::path::Path) {
        let text = store::read_text(path).ok().flatten().unwrap_or_default();
        let parsed = dotenvy::from_read_iter(text.as_bytes()).flatten();
        // Other programs read these files more loosely, so each line counts as written too.
        let written =
            text.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(|line| line.split_once('='));
        let written = written.map(|(name, value)| {
            (name.split_whitespace().last().unwrap_or_default().into(), value.trim().trim_matches(['"', '\'']).into())
        });
        for (name, value) in parsed.chain(written) {
            // A key of several lines is rarely shown in one piece.
            value.lines().for_each(|line| self.add_variable(&name, line.trim(), true));
        }
    }
}

impl Secrets {
    pub fn new(workspace: &Workspace, env: &Env) -> Self {
        let folders = workspace
            .cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(&workspace.root))
            .map(PathBuf::from)
            .collect();
        Self { env: env.clone(), folders, known: Mutex::default() }
    }

    pub fn add_keys<'a>(&self, keys: impl Iterator<Item = &'a str>) {
        let mut known = self.known.lock();
        keys.for_each(|key| known.add("provider-key", key));
    }

    fn values(&self) -> Arc<BTreeMap<String, String>> {
        let mut known = self.known.lock();
        if !std::mem::replace(&mut known.has_environment, true) {
            self.env.iter().for_each(|(name, value)| known.add_variable(name, value, false));
        }
        for folder in &self.folders {
            if known.has_changed(folder) {
                let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
                known.files.retain(|file| file.parent() != Some(folder));
                known.files.extend(
                    entries
                        .filter(|entry| super::places::is_env_file(&entry.file_name().to_string_lossy()))
                        .map(|entry| entry.path()),
                );
            }
        }
        for file in known.files.clone() {
            if known.has_changed(&file) {
                known.read_env_file(&file);
            }
        }
        known.values.clone()
    }

    /// `shown` are the files that the user agreed to show: their values stay.
    pub fn redactor(&self, shown: &[PathBuf]) -> Redactor {
        Redactor {
            values: self.values(),
            shown: shown.iter().filter_map(|path| store::read_text(path).ok()?).collect(),
        }
    }

    /// Fails if `text` has more redaction marks than the `old` text that it replaces.
    pub fn require_no_mark(&self, text: &str, old: &str) -> Result<()> {
        if !text.contains(MARK) {
            return Ok(());
        }
        match self
            .values()
            .values()
            .map(|name| format!("{MARK}{name}]"))
            .find(|mark| text.matches(mark).count() > old.matches(mark).count())
        {
            None => Ok(()),
            Some(mark) => Err(Error::failure(format!(
                "Refused: {mark} stands for a secret that you were not shown, and must not take its place."
            ))
            .hint("Use edit_file on the text around it, or ask the user to make this change.")),
        }
    }
}

impl Redactor {
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_hidden = |value: &str| text.contains(value) && !self.shown.iter().any(|file| file.contains(value));
        let mut found: Vec<_> = self.values.iter().filter(|(value, _)| is_hidden(value)).collect();
        // One value may hold another.
        found.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        found.into_iter().fold(text.into(), |text, (value, name)| text.replace(value, &format!("{MARK}{name}]")).into())
    }

    /// Says whether anything was hidden.
    pub fn apply_in_place(&self, text: &mut String) -> bool {
        let Cow::Owned(redacted) = self.apply(text) else { return false };
        *text = redacted;
        true
    }
}
