//! The message being written. It outlives every prompt and question that is drawn meanwhile.

use super::{paste, terminal};
use unicode_width::UnicodeWidthChar;

/// Longer pastes would fill the screen.
const LONG_PASTE_ROWS: usize = 12;
const LONG_PASTE_BYTES: usize = 1000;
const PROMPT_WIDTH: usize = 2;

/// How many rows below the prompt's first the cursor stands after `text`.
pub fn rows_below(text: &str, width: usize) -> usize {
    let (mut rows, mut column) = (0, PROMPT_WIDTH);
    for c in text.chars() {
        let cells = if c == '\t' { 8 - column % 8 } else { c.width().unwrap_or(0) };
        (rows, column) = match c {
            '\n' => (rows + 1, PROMPT_WIDTH),
            _ if column + cells > width => (rows + 1, cells),
            _ => (rows, column + cells),
        };
    }
    rows + usize::from(column >= width)
}

#[derive(Debug, Default)]
pub struct Draft {
    pub before_cursor: String,
    pub after_cursor: String,
    /// What each `[Text #n]` stands for.
    pastes: Vec<String>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.before_cursor.is_empty() && self.after_cursor.is_empty()
    }

    pub fn set(&mut self, text: &str, cursor: usize) {
        let (before, after) = text.split_at(text.floor_char_boundary(cursor));
        (self.before_cursor, self.after_cursor) = (before.into(), after.into());
    }

    /// Adds text that was not typed there, on a line of its own.
    pub fn add(&mut self, text: &str) {
        let gap = if self.is_empty() || text.is_empty() { "" } else { "\n" };
        self.set(&format!("{}{gap}{text}", self.text()), usize::MAX);
    }

    /// What to insert for a paste: the text itself, or a short stand-in.
    pub fn paste(&mut self, text: &str) -> String {
        let (text, width) = (paste::text(text), terminal::size().0);
        if text.len() <= LONG_PASTE_BYTES && rows_below(text.trim_end(), width) < LONG_PASTE_ROWS {
            return text;
        }
        self.pastes.push(text);
        format!("[Text #{}]", self.pastes.len())
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before_cursor, self.after_cursor)
    }

    pub fn expanded(&self) -> String {
        let text = self.text();
        let mut parts = text.split("[Text #");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            let paste = part
                .split_once(']')
                .and_then(|(n, rest)| Some((self.pastes.get(n.parse::<usize>().ok()?.checked_sub(1)?)?, rest)));
            paste.map_or_else(|| format!("{done}[Text #{part}"), |(paste, rest)| format!("{done}{paste}{rest}"))
        })
    }

    /// Empties the draft, and returns it with its pastes filled in.
    pub fn take(&mut self) -> String {
        std::mem::take(self).expanded()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_paste_comes_back_whole_and_other_brackets_stay() {
        let (mut draft, long) = (Draft::default(), "[Text #1] line\r\n".repeat(20));
        let text = format!("see {} and [Text #7]", draft.paste(&long));
        assert_eq!(text, "see [Text #1] and [Text #7]");
        draft.set(&text, 2);
        assert_eq!(draft.take(), format!("see {} and [Text #7]", long.replace('\r', "")));
        assert!(draft.is_empty());
    }
}
