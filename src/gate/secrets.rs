//! Known secret values, and keeping them out of what the model is told.

use super::places::{is_env_file, is_secret_name};
use crate::config::Env;
use crate::error::{Error, Result};
use crate::store;
use crate::workspace::Workspace;
use parking_lot::Mutex;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

const MARK: &str = "[redacted:";
/// Anything shorter would be found in ordinary text.
const SHORTEST: usize = 8;
/// Bounds on the search for secret files below the root.
const MAX_DEPTH: usize = 6;
const MAX_FOLDERS: usize = 2000;
const MAX_FILES: usize = 100;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The last words of the names of settings.
const SETTING_WORDS: &[&str] =
    &["NAME", "HOST", "HOSTNAME", "ENV", "ENVIRONMENT", "USER", "USERNAME", "REGION", "MODE", "LEVEL", "PROVIDER"];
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
    /// From the current folder up to the root. New secret files are noticed in these.
    folders: Vec<PathBuf>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The name of each value. One stays known after its file has changed.
    values: Arc<BTreeMap<String, String>>,
    /// When each folder and secret file had last changed, and its size, when it was read.
    stamps: HashMap<PathBuf, Option<(SystemTime, u64)>>,
    files: Vec<PathBuf>,
    has_environment: bool,
    has_project: bool,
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

/// Whether a value is one that ordinary source holds too, such as the project's name.
fn is_ordinary(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let names_a_setting =
        upper.contains("MODEL") || upper.rsplit('_').next().is_some_and(|last| SETTING_WORDS.contains(&last));
    let is_random = |run: &str| {
        run.len() >= 20 || (run.len() >= 12 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic))
    };
    let is_word =
        value.len() < 16 && value.starts_with(char::is_alphabetic) && value.chars().skip(1).all(char::is_lowercase);
    is_word || (names_a_setting && value.len() < 36 && !value.split(|c: char| !c.is_alphanumeric()).any(is_random))
}

fn secret_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| is_secret_name(&entry.file_name().to_string_lossy().to_ascii_lowercase()))
        .map(|entry| entry.path())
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
        let is_path = value.starts_with(['/', '~']) && Path::new(value).exists();
        let is_setting = is_path
            || is_ordinary(name, value)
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

    fn has_changed(&mut self, path: &Path) -> bool {
        let stamp = path.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())));
        self.stamps.insert(path.into(), stamp) != Some(stamp)
    }

    fn read_file(&mut self, path: &Path) {
        if !path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES) {
            return;
        }
        let text = store::read_text(path).ok().flatten().unwrap_or_default();
        match path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            ".mcp.json" => self.add_json("", &serde_json::from_str(&text).unwrap_or_default(), false),
            name if is_env_file(name) => self.add_env_file(&text),
            _ => self.add_key_file(&text),
        }
    }

    fn add_json(&mut self, name: &str, value: &Value, is_variable: bool) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, value)| self.add_json(key, value, name == "env")),
            Value::Array(items) => {
                let mut flag = "";
                for item in items.iter().filter_map(Value::as_str) {
                    let (name, value) = item.split_once('=').unwrap_or((flag, item));
                    self.add_json(name.trim_start_matches('-'), &value.into(), false);
                    flag = if item.starts_with('-') && !item.contains('=') { item } else { "" };
                }
            }
            Value::String(text) if text.contains("${") => {}
            Value::String(text) if name.eq_ignore_ascii_case("authorization") => {
                self.add(name, text.rsplit(' ').next().unwrap_or_default())
            }
            Value::String(text) => {
                self.add_variable(&name.replace('-', "_"), text, is_variable || (name == "url" && text.contains('?')))
            }
            _ => {}
        }
    }

    /// The lines of each private key, or a file's only word. Certificates are public.
    fn add_key_file(&mut self, text: &str) {
        let mut is_private = text.split_whitespace().count() == 1;
        for line in text.lines().map(str::trim) {
            if line.starts_with("-----") {
                is_private = line.contains("BEGIN") && line.contains("PRIVATE KEY");
            } else if is_private && !line.contains(' ') {
                self.add("private-key", line);
            }
        }
    }

    fn add_env_file(&mut self, text: &str) {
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

    /// Finds, once, the secret files lower down, which a command can show without naming them.
    pub fn learn_project(&self) {
        let mut known = self.known.lock();
        let Some(root) = self.folders.last().filter(|_| !std::mem::replace(&mut known.has_project, true)) else {
            return;
        };
        // Only folders are walked, because the files that matter are usually ignored.
        let walk = ignore::WalkBuilder::new(root)
            .require_git(false)
            .max_depth(Some(MAX_DEPTH))
            .filter_entry(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
            .build();
        let folders =
            walk.flatten().take(MAX_FOLDERS).filter(|entry| !self.folders.iter().any(|own| own == entry.path()));
        known.files.extend(folders.flat_map(|folder| secret_files(folder.path())).take(MAX_FILES));
    }

    fn values(&self) -> Arc<BTreeMap<String, String>> {
        let mut known = self.known.lock();
        if !std::mem::replace(&mut known.has_environment, true) {
            self.env.iter().for_each(|(name, value)| known.add_variable(name, value, false));
        }
        for folder in &self.folders {
            if known.has_changed(folder) {
                known.files.retain(|file| file.parent() != Some(folder));
                known.files.extend(secret_files(folder));
            }
        }
        for file in known.files.clone() {
            if known.has_changed(&file) {
                known.read_file(&file);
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
