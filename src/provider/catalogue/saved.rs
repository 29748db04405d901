//! The one file that holds a refreshed catalogue and what servers have said of themselves.

use super::table::{self, Table};
use super::{Facts, line};
use crate::error::Result;
use crate::provider::{Provider, Services};
use crate::store;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;

/// The file's text, as it was last read or written.
#[derive(Default)]
pub struct Memory(Mutex<Option<Arc<str>>>);

/// What one address has said. Catalogue groups are plain names, and these start with a sign.
#[derive(Clone, Copy)]
pub enum Shelf {
    /// Its `/models`. The note is the time of asking.
    Listed,
    /// Ollama's own API. The note is the window that the server gives a model unasked, or 0.
    Probed,
}

impl Shelf {
    pub(super) fn of(self, provider: &Provider) -> String {
        let sign = match self {
            Self::Listed => '@',
            Self::Probed => '+',
        };
        // An address can hold a key.
        format!("{sign}{:x}", xxhash_rust::xxh3::xxh3_64(provider.base_url.trim_end_matches('/').as_bytes()))
    }

    pub fn note(self, services: &Services, provider: &Provider) -> Option<u64> {
        Table(&text(services)).note(&self.of(provider))?.parse().ok()
    }

    pub fn facts(self, services: &Services, provider: &Provider, id: &str) -> Option<Facts> {
        Table(&text(services)).facts(&self.of(provider), id)
    }

    /// A listing replaces the one before it; a probe adds to the others.
    pub fn put(self, services: &Services, provider: &Provider, note: u64, models: &[(String, Facts)]) {
        let group = self.of(provider);
        let mut lines: Vec<_> = models.iter().filter_map(|(id, facts)| line::write(&group, id, facts)).collect();
        lines.push(table::note(&group, note));
        let is_replaced =
            |id: &str| matches!(self, Self::Listed) || id.is_empty() || models.iter().any(|(new, _)| new == id);
        // With a folder that cannot be written, this process still remembers.
        let _ = change(services, &lines, |old, id| old == group && is_replaced(id));
    }
}

pub(super) fn folder(services: &Services) -> PathBuf {
    services.dirs.data.join("models")
}

fn path(services: &Services) -> PathBuf {
    folder(services).join("known.tsv")
}

pub(super) fn text(services: &Services) -> Arc<str> {
    let read = || store::read_text(&path(services)).ok().flatten().unwrap_or_default().into();
    services.known.0.lock().get_or_insert_with(read).clone()
}

/// Puts `lines` in place of those whose group and id `is_replaced` picks, keeping what other instances wrote.
pub(super) fn change(services: &Services, lines: &[String], is_replaced: impl Fn(&str, &str) -> bool) -> Result<()> {
    let merge = |old: &str| {
        let is_kept = |line: &&str| {
            let mut fields = line.split('\t');
            fields.next().zip(fields.next()).is_some_and(|(group, id)| !is_replaced(group, id))
        };
        let mut all: Vec<_> = old.lines().filter(is_kept).chain(lines.iter().map(String::as_str)).collect();
        all.sort_unstable();
        all.dedup();
        let new = all.join("\n") + "\n";
        *services.known.0.lock() = Some(new.as_str().into());
        new
    };
    let written = store::update(&path(services), |old| Ok(merge(&old.unwrap_or_default())));
    written.inspect_err(|_| drop(merge(&text(services))))
}
