//! Sorted lines of `group TAB id TAB fields`, searched where they lie.

use super::{Facts, line};
use crate::text;

/// The group of the one line that says how recent a catalogue is.
pub const DATE: &str = "#date";

#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a str);

impl<'a> Table<'a> {
    /// What follows `prefix` in each line that starts with it.
    fn after(self, prefix: String) -> impl Iterator<Item = &'a str> {
        let bytes = self.0.as_bytes();
        let (mut low, mut high) = (0, bytes.len());
        while low < high {
            let middle = low.midpoint(high);
            let start = memchr::memrchr(b'\n', &bytes[..middle]).map_or(0, |at| at + 1);
            let end = memchr::memchr(b'\n', &bytes[middle..]).map_or(bytes.len(), |at| middle + at + 1);
            if &bytes[start..end] < prefix.as_bytes() { low = end } else { high = start }
        }
        text::between(self.0, low, bytes.len()).lines().map_while(move |line| line.strip_prefix(&prefix))
    }

    fn fields(self, group: &str, id: &str) -> Option<&'a str> {
        self.after(format!("{group}\t{id}\t")).next()
    }

    pub fn facts(self, group: &str, id: &str) -> Option<Facts> {
        self.fields(group, id).filter(|_| !id.is_empty()).map(line::read)
    }

    /// Each id, and its unread fields.
    pub fn models(self, group: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.after(format!("{group}\t")).filter_map(|rest| rest.split_once('\t')).filter(|(id, _)| !id.is_empty())
    }

    /// The line with no id holds a note on the whole group.
    pub fn note(self, group: &str) -> Option<&'a str> {
        self.fields(group, "")
    }

    pub fn date(self) -> Option<&'a str> {
        self.note(DATE)
    }
}

pub fn note(group: &str, text: impl std::fmt::Display) -> String {
    format!("{group}\t\t{text}")
}
