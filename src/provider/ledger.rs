//! What every request used and cost: one line each, in a file a month that all instances add to.

use super::Model;
use crate::error::{Cannot, Result};
use crate::protocol::{Reply, Usage};
use crate::store;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;

#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    /// Seconds since 1970.
    pub time: i64,
    /// `provider/model`.
    pub model: String,
    /// Empty for a request on the side.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub chat: String,
    /// Its cost is missing where the price is not known.
    pub usage: Usage,
}

#[derive(Default)]
pub struct Ledger {
    /// `None` if nothing is to be stored.
    folder: Option<PathBuf>,
    /// The dollars that this process has spent, as far as they are known.
    spent: Mutex<f64>,
}

fn month_file(time: Timestamp) -> String {
    format!("{}.jsonl", time.strftime("%Y-%m"))
}

impl Ledger {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn spent(&self) -> f64 {
        *self.spent.lock()
    }

    fn add(&self, line: &Line) -> Result<()> {
        *self.spent.lock() += line.usage.cost.unwrap_or_default();
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(month_file(Timestamp::now()))) else {
            return Ok(());
        };
        // One write, so that instances never interleave. It starts a line, so that a torn one costs only itself.
        let text = format!("\n{}", serde_json::json!(line));
        store::open_private(&path).and_then(|mut file| file.write_all(text.as_bytes())).cannot("record usage in", &path)
    }

    /// Every line that can be read, or only those of this month in UTC.
    pub fn lines(&self, only_this_month: bool) -> impl Iterator<Item = Line> + use<> {
        let files = self.folder.iter().flat_map(fs::read_dir).flatten().flatten();
        let this_month = month_file(Timestamp::now());
        let files: Vec<_> = files
            .filter(|entry| !only_this_month || entry.file_name() == *this_month)
            .map(|entry| entry.path())
            .collect();
        let lines = files
            .into_iter()
            .flat_map(File::open)
            .flat_map(|file| BufReader::new(file).split(b'\n').map_while(std::io::Result::ok));
        lines.filter_map(|line| serde_json::from_slice(&line).ok())
    }
}

impl Model {
    /// Prices a reply on this model, unless its provider has, and enters it in the ledger.
    pub fn bill(&self, reply: &mut Reply, chat: &str) -> Result<()> {
        if let Some(usage) = &mut reply.usage {
            usage.cost = usage.cost.or_else(|| Some(self.facts().price?.of(usage)));
        }
        let usage = reply.usage.unwrap_or_default();
        self.services.ledger.add(&Line {
            time: Timestamp::now().as_second(),
            model: self.name(),
            chat: chat.into(),
            usage,
        })
    }
}
