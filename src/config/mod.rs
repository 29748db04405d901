//! Settings: one table, filled from the user's file, the project's, the environment and flags.

pub mod credentials;
mod file;
mod places;
pub mod table;
pub mod trust;

pub use file::{STARTER, Source, edit, set};
pub use places::{Dirs, Env};
pub use table::{Key, Setting};

use crate::error::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::path::Path;

/// Where a value came from. Later ones win.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    User,
    Project,
    Environment,
    Flag,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "config.json",
            Self::Project => ".telex/config.json",
            Self::Environment => "environment",
            Self::Flag => "flag",
        }
    }
}

/// One checked value. `path` is its row's key with any `*` filled in.
#[derive(Debug, Clone)]
pub struct Entry {
    pub setting: &'static Setting,
    pub path: Vec<String>,
    pub value: Value,
    pub origin: Origin,
}

impl Entry {
    /// Reads a value typed on a command line. `source` names the flag or variable in errors.
    pub fn parse(key: &str, text: &str, origin: Origin, source: &str) -> Result<Self> {
        let (setting, path) = table::find(key)?;
        let value = setting
            .kind
            .parse(text)
            .ok_or_else(|| Error::usage(format!("{source} must be {}, not \"{text}\".", setting.kind.expectation())))?;
        Ok(Self { setting, path, value, origin })
    }

    /// The value as it may be shown.
    pub fn masked(&self) -> String {
        match (self.setting.kind, &self.value) {
            (table::Kind::Secret, Value::String(key)) => credentials::mask(key),
            (table::Kind::Url, Value::String(url)) => crate::http::public_url(url),
            (_, Value::String(text)) => text.clone(),
            (_, other) => other.to_string(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    entries: Vec<Entry>,
    /// What was passed over, for the user to hear once.
    pub warnings: Vec<String>,
    /// The project's settings that wait for trust.
    pub held_back: Vec<String>,
}

/// A project's folder, and whether its settings may do more than adjust tastes.
pub struct Project<'a> {
    pub root: &'a Path,
    pub trusted: &'a dyn Fn() -> Result<bool>,
}

impl Settings {
    pub fn load(dirs: &Dirs, project: &Project<'_>, env: &Env, flags: &[Entry]) -> Result<Self> {
        let mut settings = Self::default();
        settings.entries = file::read(&dirs.settings_file(), Origin::User, &mut settings.warnings)?;
        settings.overlay(project, dirs)?;
        for setting in table::SETTINGS {
            if let Some(name) = setting.variable
                && let Some(text) = env.get(name)
            {
                settings.entries.push(Entry::parse(setting.key, text, Origin::Environment, name)?);
            }
        }
        settings.entries.extend_from_slice(flags);
        Ok(settings)
    }

    fn overlay(&mut self, project: &Project<'_>, dirs: &Dirs) -> Result<()> {
        let path = project.root.join(".telex/config.json");
        if path == dirs.settings_file() {
            return Ok(());
        }
        let mut entries = file::read(&path, Origin::Project, &mut self.warnings)?;
        if entries.iter().any(|entry| entry.setting.needs_trust) && !(project.trusted)()? {
            let held = entries.extract_if(.., |entry| entry.setting.needs_trust);
            self.held_back = held.map(|entry| entry.path.join(".")).collect();
        }
        self.entries.extend(entries);
        Ok(())
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.setting.key == key)
    }

    /// The value that was set, or else the table's default.
    pub fn get<T: DeserializeOwned + Default>(&self, key: Key<T>) -> T {
        let value = match self.entry(key.name) {
            Some(entry) => T::deserialize(&entry.value).ok(),
            None => serde_json::from_str(key.default).ok(),
        };
        value.unwrap_or_default()
    }

    /// The items of a list in every layer: a project or a flag adds to the user's.
    pub fn listed(&self, key: Key<Vec<String>>) -> impl Iterator<Item = (String, Origin)> {
        let layers = self.entries.iter().filter(move |entry| entry.setting.key == key.name);
        layers.flat_map(|entry| {
            entry
                .value
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|item| Some((item.as_str()?.to_owned(), entry.origin)))
        })
    }

    /// Everything set under `group.*.`, by name, as in `providers.work.baseUrl`.
    pub fn group<T: DeserializeOwned>(&self, group: &str) -> Vec<(String, T)> {
        let mut members = Map::new();
        for entry in &self.entries {
            if let [first, name, field] = entry.path.as_slice()
                && first == group
            {
                members.entry(name).or_insert(Value::Null)[field] = entry.value.clone();
            }
        }
        members.into_iter().filter_map(|(name, fields)| Some((name, T::deserialize(fields).ok()?))).collect()
    }

    /// The entries that are in force, in the table's order.
    pub fn in_force(&self) -> Vec<&Entry> {
        let wins =
            |(index, entry): &(usize, &Entry)| !self.entries[index + 1..].iter().any(|later| later.path == entry.path);
        let mut entries: Vec<_> = self.entries.iter().enumerate().filter(wins).map(|(_, entry)| entry).collect();
        entries.sort_by_key(|entry| table::SETTINGS.iter().position(|row| row.key == entry.setting.key));
        entries
    }

    pub fn origin<T>(&self, key: Key<T>) -> Option<Origin> {
        self.entry(key.name).map(|entry| entry.origin)
    }
}
