//! Styled text, with an escape sequence only where the style changes.

use nu_ansi_term::Style;
use std::fmt::Write;
use unicode_width::UnicodeWidthStr;

#[derive(Default)]
pub struct Ink {
    text: String,
    /// How much of `text` is whole lines.
    whole: usize,
    style: Style,
}

impl Ink {
    pub fn put(&mut self, text: &str, style: Style) {
        let shows_on_space = |style: Style| style.is_underline || style.is_strikethrough;
        if style != self.style && (shows_on_space(style) || shows_on_space(self.style) || !text.trim().is_empty()) {
            self.switch(style);
        }
        self.text.push_str(text);
    }

    pub fn pad(&mut self, spaces: usize, style: Style) {
        (0..spaces).for_each(|_| self.put(" ", style));
    }

    fn switch(&mut self, style: Style) {
        let _ = write!(self.text, "{}", self.style.infix(style));
        self.style = style;
    }

    pub fn trim_end(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
    }

    /// Closes the style, since lines may be printed one by one with a prompt in between.
    pub fn end_line(&mut self) {
        if !self.style.is_plain() {
            self.switch(Style::new());
        }
        self.text.push('\n');
        self.whole = self.text.len();
    }

    pub fn take(&mut self, whole_lines_only: bool, out: &mut String) {
        let end = if whole_lines_only { self.whole } else { self.text.len() };
        out.push_str(self.text.drain(..end).as_str());
        self.whole = 0;
    }
}

/// `top`, with whatever it leaves unsaid taken from `base`.
pub fn over(base: Style, top: Style) -> Style {
    Style {
        foreground: top.foreground.or(base.foreground),
        is_bold: base.is_bold || top.is_bold,
        is_dimmed: base.is_dimmed || top.is_dimmed,
        is_italic: base.is_italic || top.is_italic,
        is_underline: base.is_underline || top.is_underline,
        is_strikethrough: base.is_strikethrough || top.is_strikethrough,
        ..base
    }
}

/// The cells that a line of our own output takes.
pub fn visible_width(line: &str) -> usize {
    let mut parts = line.split('\x1b');
    let first = parts.next().unwrap_or_default().width();
    first + parts.filter_map(|part| part.split_once('m')).map(|(_, text)| text.width()).sum::<usize>()
}
