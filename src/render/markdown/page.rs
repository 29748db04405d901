//! Words laid out in lines, inside the margins of quotes and list items.

use super::ink::Ink;
use super::line::Marker;
use crate::render::Look;
use crate::text::between;
use nu_ansi_term::Style;
use std::mem;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

struct Margin {
    /// An item's marker, until its first line is begun.
    marker: Option<String>,
    /// A quote's, for every line.
    bar: Option<&'static str>,
    width: usize,
}

pub struct Page {
    pub look: Look,
    ink: Ink,
    margins: Vec<Margin>,
    /// A blank line that is owed if anything follows, and how many margins it lies in.
    gap: Option<usize>,
    is_empty: bool,
    /// None until the line is begun.
    column: Option<usize>,
    /// Held until the next word shows whether the line goes on.
    spaces: (usize, Style),
    word: String,
    /// Where each style in `word` ends.
    word_styles: Vec<(usize, Style)>,
}

impl Page {
    pub fn new(look: Look) -> Self {
        Self {
            look,
            ink: Ink::default(),
            margins: Vec::new(),
            gap: None,
            is_empty: true,
            column: None,
            spaces: (0, Style::new()),
            word: String::new(),
            word_styles: Vec::new(),
        }
    }

    pub fn take(&mut self, out: &mut String) {
        self.ink.take(self.look.plain, out);
    }

    pub fn open(&mut self, marker: Marker) {
        let plain = self.look.plain;
        let Marker::Item { number, done } = marker else {
            let bar = if plain { "quote: " } else { "│ " };
            return self.margins.push(Margin { marker: None, bar: Some(bar), width: bar.width() });
        };
        let task = done.map_or("", |done| match (plain, done) {
            (true, true) => "done: ",
            (true, false) => "to do: ",
            (false, true) => "[x] ",
            (false, false) => "[ ] ",
        });
        let sign = number.unwrap_or(if plain { "-" } else { "•" });
        let width = sign.width() + 1 + if plain { 0 } else { task.len() };
        self.margins.push(Margin { marker: Some(format!("{sign} {task}")), bar: None, width });
    }

    pub fn close(&mut self) {
        self.show_markers();
        self.margins.pop();
        self.gap = self.gap.map(|depth| depth.min(self.margins.len()));
    }

    pub fn blank_line(&mut self) {
        if !self.is_empty {
            self.gap = self.gap.or(Some(self.margins.len()));
        }
    }

    /// Text that may be wrapped between words.
    pub fn write(&mut self, text: &str, style: Style) {
        text.chars().for_each(|c| self.write_char(c, style));
    }

    pub fn write_char(&mut self, c: char, style: Style) {
        if c == ' ' || c == '\t' {
            self.place_word();
            self.spaces = (self.spaces.0 + 1, style);
            return;
        }
        if self.word.chars().next_back().is_some_and(|previous| breaks_between(previous, c)) {
            self.place_word();
        }
        self.extend_word(c, style);
    }

    /// Text that we never wrap, so that it can be copied.
    pub fn write_unbroken(&mut self, text: &str, style: Style) {
        text.chars().for_each(|c| self.extend_word(c, style));
    }

    fn extend_word(&mut self, c: char, style: Style) {
        if c == '\n' {
            return self.end_text();
        }
        self.word.push(if c == '\t' { ' ' } else { c });
        match self.word_styles.last_mut() {
            Some((end, last)) if *last == style => *end = self.word.len(),
            _ => self.word_styles.push((self.word.len(), style)),
        }
    }

    fn place_word(&mut self) {
        if self.word.is_empty() {
            return;
        }
        let width = if self.word.is_ascii() { self.word.len() } else { self.word.width() };
        let (spaces, style) = mem::take(&mut self.spaces);
        let column = match self.column {
            Some(column) if self.look.plain || column + spaces + width <= self.look.width => {
                self.ink.pad(spaces, style);
                column + spaces
            }
            _ => self.begin_line(),
        };
        let mut start = 0;
        for (end, style) in self.word_styles.drain(..) {
            self.ink.put(between(&self.word, start, end), style);
            start = end;
        }
        self.word.clear();
        self.column = Some(column + width);
    }

    /// Ends the line after the word that is being held.
    pub fn end_text(&mut self) {
        self.place_word();
        self.end_line();
    }

    /// Ends the line before the word that is being held.
    pub fn end_line(&mut self) {
        if self.column.take().is_some() {
            self.ink.end_line();
        }
    }

    /// The cells that are left between the margins and the edge.
    pub fn room(&self) -> usize {
        self.look.width.saturating_sub(self.margins.iter().map(|margin| margin.width).sum())
    }

    /// A line that `draw` lays out itself, inside the margins.
    pub fn draw_line(&mut self, draw: impl FnOnce(&mut Ink)) {
        self.begin_line();
        draw(&mut self.ink);
        self.ink.trim_end();
        self.end_line();
    }

    /// A line with no margin and nothing changed.
    pub fn draw_verbatim(&mut self, draw: impl FnOnce(&mut Ink)) {
        self.show_markers();
        self.make_way();
        draw(&mut self.ink);
        self.ink.end_line();
    }

    /// Gives a line to the marker of an item that has no text of its own.
    fn show_markers(&mut self) {
        if self.margins.last().is_some_and(|margin| margin.marker.is_some()) {
            self.draw_line(|_| {});
        }
    }

    fn make_way(&mut self) {
        self.end_line();
        self.is_empty = false;
        if let Some(depth) = self.gap.take() {
            self.draw_margins(if self.look.plain { 0 } else { depth }, false);
            self.ink.trim_end();
            self.ink.end_line();
        }
    }

    fn begin_line(&mut self) -> usize {
        self.make_way();
        let column = self.draw_margins(self.margins.len(), true);
        *self.column.insert(column)
    }

    fn draw_margins(&mut self, depth: usize, with_markers: bool) -> usize {
        let (theme, mut column) = (&self.look.theme, 0);
        let mut remaining: usize = self.margins.iter().map(|margin| margin.width).sum();
        for margin in self.margins.iter_mut().take(depth) {
            // Outer margins give way when they would take most of a narrow pane.
            let fits = self.look.plain || remaining <= self.look.width / 2;
            remaining -= margin.width;
            match (margin.marker.take_if(|_| with_markers), margin.bar) {
                (Some(marker), _) => self.ink.put(&marker, theme.accent),
                _ if !fits => continue,
                (_, Some(bar)) => self.ink.put(bar, theme.dim),
                _ => self.ink.pad(margin.width, Style::new()),
            }
            column += margin.width;
        }
        column
    }
}

/// Chinese and Japanese, which put no spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}' | '\u{20000}'..='\u{3ffff}')
}

/// Punctuation stays with the text that it opens or closes, and an accent with its letter.
fn breaks_between(previous: char, next: char) -> bool {
    (is_unspaced(previous) || is_unspaced(next))
        && next.width() != Some(0)
        && !"、。，．！？：；）」』】〉》ー々,.!?:;)]".contains(next)
        && !"（「『【〈《([".contains(previous)
}
