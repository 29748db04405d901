//! Cuts streaming prose wherever no span is open, so that each piece is parsed once and alone.

use super::inline::{self, opens_emphasis};
use super::page::{Page, is_unspaced};
use nu_ansi_term::Style;

/// A span that is still open after this many bytes is taken for a stray mark.
const MAX_SPAN: usize = 1024;
/// Text without spaces is parsed in pieces of this size, which keeps the parser's time linear.
const MAX_PIECE: usize = 4096;

#[derive(Default)]
pub struct Spans {
    held: String,
    open: Open,
}

#[derive(Default)]
struct Open {
    /// A run of one mark, whose meaning depends on the character after it.
    run: Option<Run>,
    /// The length of the run of backticks that would end the code.
    code: Option<usize>,
    /// Unclosed `*`, `_` and `~`.
    emphasis: [usize; 3],
    brackets: usize,
    /// Those around a link's address.
    parentheses: usize,
    is_escaped: bool,
}

struct Run {
    before: char,
    mark: char,
    length: usize,
}

impl Spans {
    pub fn push(&mut self, text: &str, style: Style, page: &mut Page) {
        for c in text.chars() {
            self.open.see(self.held.chars().next_back().unwrap_or(' '), c);
            let is_boundary = matches!(c, ' ' | '\t' | '\n') || is_unspaced(c);
            if is_boundary && (self.open.is_nothing() || self.held.len() > MAX_SPAN) {
                self.flush(style, page);
                page.write_char(c, style);
            } else {
                self.held.push(c);
                if self.held.len() > MAX_PIECE {
                    self.flush(style, page);
                }
            }
        }
    }

    pub fn flush(&mut self, style: Style, page: &mut Page) {
        inline::write(&self.held, style, page);
        self.held.clear();
        self.open = Open::default();
    }
}

impl Open {
    fn is_nothing(&self) -> bool {
        self.code.is_none() && self.emphasis == [0; 3] && self.brackets == 0 && self.parentheses == 0
    }

    fn see(&mut self, before: char, c: char) {
        if let Some(run) = self.run.take_if(|run| run.mark != c) {
            self.end_run(run, c);
        }
        if std::mem::take(&mut self.is_escaped) {
            return;
        }
        match c {
            _ if self.code.is_some() && c != '`' => {}
            '`' | '*' | '_' | '~' => self.run.get_or_insert(Run { before, mark: c, length: 0 }).length += 1,
            '\\' => self.is_escaped = true,
            '[' => self.brackets += 1,
            ']' => self.brackets = self.brackets.saturating_sub(1),
            '(' if before == ']' || self.parentheses > 0 => self.parentheses += 1,
            ')' => self.parentheses = self.parentheses.saturating_sub(1),
            _ => {}
        }
    }

    fn end_run(&mut self, Run { before, mark, length }: Run, after: char) {
        let Some(kind) = "*_~".find(mark) else {
            self.code = self.code.map_or(Some(length), |open| (open != length).then_some(open));
            return;
        };
        let starts_word = after.is_ascii_alphanumeric() && (mark == '_' || !before.is_alphanumeric());
        let open = &mut self.emphasis[kind];
        if *open > 0 && !before.is_whitespace() && !starts_word {
            *open = open.saturating_sub(length);
        } else if opens_emphasis(before, mark, length, after) {
            *open += length;
        }
    }
}
