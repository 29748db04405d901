//! What the start of one line says: which quotes and items it is in, and what kind of line it is.
//!
//! Indentation is read more leniently than in CommonMark, because models get it wrong.

/// Deeper markers are text, which bounds the work for a line.
const MAX_DEPTH: usize = 24;
const CODE_INDENT: usize = 4;

#[derive(Clone, Copy)]
pub enum Container {
    Quote,
    /// A line that is indented by `least` is inside, and the item's text starts at `width`.
    Item {
        least: usize,
        width: usize,
    },
}

#[derive(Clone, Copy)]
pub enum Marker<'a> {
    Quote,
    /// `number` includes its dot, and `done` is the state of a task's box.
    Item {
        number: Option<&'a str>,
        done: Option<bool>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind<'a> {
    Blank,
    Rule,
    Heading { level: usize, text: &'a str },
    Fence { fence: &'a str, info: &'a str },
    Text,
}

/// Whether `c` shows that the markers at the start of a line are over.
pub fn ends_markers(previous: Option<char>, c: char) -> bool {
    match c {
        ' ' => previous.is_some_and(|previous| previous.is_ascii_digit()),
        'x' | 'X' => previous != Some('['),
        _ => !c.is_ascii_digit() && !"\t>-+*_=#.)`~|:[]".contains(c),
    }
}

pub struct Line<'a> {
    /// What follows the markers that were read, from its first visible character.
    pub rest: &'a str,
    /// Where `rest` starts.
    pub column: usize,
    /// Where the text of the innermost container starts.
    margin: usize,
    /// What follows the last quote mark, and its column.
    unquoted: (&'a str, usize),
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut line = Self { rest: text, column: 0, margin: 0, unquoted: (text, 0) };
        line.advance(0);
        line
    }

    fn advance(&mut self, marker_length: usize) {
        (self.rest, self.column) = skip_space(self.rest.split_at(marker_length).1, self.column + marker_length, None);
    }

    fn indent(&self) -> usize {
        self.column - self.margin
    }

    fn enter_quote(&mut self) -> bool {
        let Some(quoted) = self.rest.strip_prefix('>') else { return false };
        self.unquoted = (quoted, self.column + 1);
        self.advance(1);
        self.margin = self.column.min(self.unquoted.1 + 1);
        true
    }

    /// How many of the open containers go on. Fenced code stays in its item however it is indented.
    pub fn continues(&mut self, containers: &[Container], is_fenced: bool) -> usize {
        let enters = |container: &&Container| match **container {
            Container::Quote => self.enter_quote(),
            Container::Item { least, width } => {
                let is_inside = is_fenced || self.rest.is_empty() || self.indent() >= least;
                self.margin += if is_inside { self.indent().min(width) } else { 0 };
                is_inside
            }
        };
        containers.iter().take_while(enters).count()
    }

    /// Reads the marker of a new container inside `depth` others.
    pub fn open(&mut self, depth: usize) -> Option<(Container, Marker<'a>)> {
        if depth >= MAX_DEPTH || is_rule(self.rest) {
            return None;
        }
        if self.enter_quote() {
            return Some((Container::Quote, Marker::Quote));
        }
        let digits = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (marker, text) = self.rest.split_at_checked(digits + 1)?;
        let signs: &[char] = if digits == 0 { &['-', '+', '*'] } else { &['.', ')'] };
        if digits > 9 || !marker.ends_with(signs) || !starts_apart(text) {
            return None;
        }
        let (offset, marker_end) = (self.indent(), self.column + marker.len());
        self.advance(marker.len());
        let width = offset + marker.len() + (self.column - marker_end).clamp(1, CODE_INDENT);
        let done = match self.rest.split_at_checked(3) {
            Some((task @ ("[ ]" | "[x]" | "[X]"), text)) if starts_apart(text) => Some(task != "[ ]"),
            _ => None,
        };
        self.advance(if done.is_some() { 3 } else { 0 });
        self.margin = self.column;
        let number = (digits > 0).then_some(marker);
        Some((Container::Item { least: offset + 2, width }, Marker::Item { number, done }))
    }

    pub fn kind(&self) -> Kind<'a> {
        let Some(first) = self.rest.chars().next() else { return Kind::Blank };
        let (run, after) = self.rest.split_at(self.rest.len() - self.rest.trim_start_matches(first).len());
        let text = after.trim_start_matches([' ', '\t']);
        match first {
            _ if is_rule(self.rest) => Kind::Rule,
            '#' if run.len() <= 6 && starts_apart(after) && !text.is_empty() => {
                Kind::Heading { level: run.len(), text }
            }
            '`' if text.contains('`') => Kind::Text,
            '`' | '~' if run.len() >= 3 => Kind::Fence { fence: run, info: text.trim_end() },
            _ => Kind::Text,
        }
    }

    pub fn closes(&self, opening: &str, column: usize) -> bool {
        self.column < column + CODE_INDENT
            && matches!(self.kind(), Kind::Fence { fence, info: "" } if fence.starts_with(opening))
    }

    /// The line as indented code, if it is indented enough.
    pub fn indented_code(&self) -> Option<&'a str> {
        (self.indent() >= CODE_INDENT && !self.rest.is_empty()).then(|| self.code_from(self.margin + CODE_INDENT))
    }

    /// The line without its indentation up to `column`. A tab that reaches further is the code's own.
    pub fn code_from(&self, column: usize) -> &'a str {
        skip_space(self.unquoted.0, self.unquoted.1, Some(column)).0
    }
}

fn skip_space(mut text: &str, mut column: usize, limit: Option<usize>) -> (&str, usize) {
    while let Some(rest) = text.strip_prefix([' ', '\t']) {
        let next = if text.starts_with(' ') { column + 1 } else { (column + 1).next_multiple_of(4) };
        if limit.is_some_and(|limit| next > limit) {
            break;
        }
        (text, column) = (rest, next);
    }
    (text, column)
}

fn starts_apart(text: &str) -> bool {
    text.is_empty() || text.starts_with([' ', '\t'])
}

/// A heading's underline counts too, since the heading is on the screen by then.
fn is_rule(text: &str) -> bool {
    let Some(mark @ ('-' | '*' | '_' | '=')) = text.chars().next() else { return false };
    text.chars().all(|c| c == mark || c == ' ' || c == '\t') && text.matches(mark).count() >= 3
}
