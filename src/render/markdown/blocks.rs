//! The structure of a document, reported as soon as each line shows it.

use super::line::{Container, Kind, Line, Marker, ends_markers};
use super::table;
use std::mem;

/// A table's headings may be repeated for each row, so they must be of bounded length.
const MAX_HEADER: usize = 2048;

pub enum Event<'a> {
    Open(Marker<'a>),
    Close,
    Blank,
    Rule,
    /// The prose that follows is a heading of this level.
    Heading(usize),
    /// Any part of a paragraph or heading, with "\n" after each line.
    Prose(&'a str),
    ProseEnd,
    CodeStart {
        fence: &'a str,
        info: &'a str,
    },
    CodeLine(&'a str),
    CodeEnd {
        fence: &'a str,
    },
    TableStart {
        header: &'a str,
        delimiter: &'a str,
    },
    TableRow(&'a str),
    TableEnd,
}

type Sink<'s> = dyn FnMut(Event) + 's;

/// The block that the previous line was part of.
#[derive(Default)]
enum Leaf {
    #[default]
    None,
    Paragraph,
    Heading,
    Table,
    /// The fence stands at `column`, and `indent` is taken off the code.
    Fenced {
        fence: String,
        column: usize,
        indent: usize,
    },
    /// Blank lines belong to the code only if more of it follows.
    Indented {
        blanks: usize,
    },
}

#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    Markers,
    AwaitingEnd,
    /// The line is prose from this byte on, and is passed along as it comes.
    Streaming(usize),
}

#[derive(Default)]
pub struct Blocks {
    whole_lines: bool,
    line: String,
    progress: Progress,
    containers: Vec<Container>,
    leaf: Leaf,
    /// The previous line, if a delimiter row would make it a table's header.
    header: Option<String>,
    /// Whether `header` is still to be reported. One without a leading pipe may have streamed out.
    is_header_held: bool,
}

impl Blocks {
    pub fn new(whole_lines: bool) -> Self {
        Self { whole_lines, ..Self::default() }
    }

    pub fn push(&mut self, text: &str, sink: &mut Sink) {
        for (index, part) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line(sink);
            }
            self.extend_line(part, sink);
        }
    }

    pub fn finish(mut self, sink: &mut Sink) {
        if !self.line.is_empty() {
            self.end_line(sink);
        }
        self.close(0, sink);
    }

    fn extend_line(&mut self, mut part: &str, sink: &mut Sink) {
        while let Progress::Markers = self.progress {
            let mut chars = part.chars();
            let Some(c) = chars.next() else { return };
            let is_telling = ends_markers(self.line.chars().next_back(), c);
            self.line.push(c);
            part = chars.as_str();
            if is_telling {
                let line = mem::take(&mut self.line);
                let must_wait = self.whole_lines || matches!(self.leaf, Leaf::Fenced { .. } | Leaf::Table);
                self.progress = if must_wait { Progress::AwaitingEnd } else { self.read(&line, false, sink) };
                self.line = line;
            }
        }
        self.line.push_str(part);
        if let Progress::Streaming(_) = self.progress {
            sink(Event::Prose(part));
        }
    }

    fn end_line(&mut self, sink: &mut Sink) {
        let mut line = mem::take(&mut self.line);
        let progress = match mem::take(&mut self.progress) {
            streaming @ Progress::Streaming(_) => streaming,
            _ => self.read(&line, true, sink),
        };
        if let Progress::Streaming(start) = progress {
            sink(Event::Prose("\n"));
            match self.leaf {
                Leaf::Heading => self.close(self.containers.len(), sink),
                _ => self.header = possible_header(line.split_at(start).1),
            }
        }
        line.clear();
        self.line = line;
    }

    /// Acts on a line or on its start. A start that is not enough to go by changes nothing.
    fn read(&mut self, text: &str, is_whole: bool, sink: &mut Sink) -> Progress {
        let mut line = Line::new(text);
        let kept = line.continues(&self.containers, matches!(self.leaf, Leaf::Fenced { .. }));
        let is_inside = kept == self.containers.len();
        if is_inside && !is_whole && matches!(self.leaf, Leaf::Indented { .. }) && line.indented_code().is_some() {
            return Progress::AwaitingEnd;
        }
        if is_inside && is_whole && self.continue_leaf(&line, sink) {
            return Progress::Markers;
        }
        let mut opened = Vec::new();
        while let Some(container) = line.open(kept + opened.len()) {
            opened.push(container);
        }
        let kind = line.kind();
        let is_bare_text = kind == Kind::Text && opened.is_empty();
        let continues_paragraph = is_bare_text && matches!(self.leaf, Leaf::Paragraph);
        let code = line.indented_code().filter(|_| !matches!(self.leaf, Leaf::Paragraph | Leaf::Table));
        if !is_whole && (code.is_some() || line.rest.starts_with('|') || matches!(kind, Kind::Fence { .. })) {
            return Progress::AwaitingEnd;
        }
        if is_bare_text && is_inside && matches!(self.leaf, Leaf::Table) && line.rest.contains('|') {
            sink(Event::TableRow(line.rest));
            return Progress::Markers;
        }
        // A table that follows a list without a blank line is not part of the last item.
        if continues_paragraph && (is_inside || !line.rest.starts_with('|')) {
            self.release_header(sink);
        } else {
            self.close(kept, sink);
        }
        for (container, marker) in opened {
            self.containers.push(container);
            sink(Event::Open(marker));
        }
        let prose = match (kind, code) {
            (Kind::Fence { fence, info }, _) => {
                self.leaf = Leaf::Fenced { fence: fence.into(), column: line.column, indent: line.column };
                sink(Event::CodeStart { fence, info });
                return Progress::Markers;
            }
            (_, Some(code)) => {
                self.leaf = Leaf::Indented { blanks: 0 };
                sink(Event::CodeStart { fence: "```", info: "" });
                sink(Event::CodeLine(code));
                return Progress::Markers;
            }
            (Kind::Blank | Kind::Rule, _) => {
                match kind {
                    Kind::Rule => sink(Event::Rule),
                    _ if kept == self.containers.len() => sink(Event::Blank),
                    _ => {}
                }
                return Progress::Markers;
            }
            (Kind::Heading { level, text }, _) => {
                self.leaf = Leaf::Heading;
                sink(Event::Heading(level));
                text
            }
            (Kind::Text, _) => {
                self.leaf = Leaf::Paragraph;
                self.header = possible_header(line.rest).filter(|_| is_whole);
                self.is_header_held = self.header.is_some();
                if self.is_header_held {
                    return Progress::Markers;
                }
                line.rest
            }
        };
        sink(Event::Prose(prose));
        Progress::Streaming(text.len() - prose.len())
    }

    /// Takes a whole line that is code or a table's delimiter, whatever else it may look like.
    fn continue_leaf(&mut self, line: &Line, sink: &mut Sink) -> bool {
        match &mut self.leaf {
            Leaf::Fenced { fence, column, .. } if line.closes(fence, *column) => {
                self.close(self.containers.len(), sink)
            }
            Leaf::Fenced { indent, .. } => {
                // Code that starts left of its fence must keep the indentation within it.
                if !line.rest.is_empty() {
                    *indent = line.column.min(*indent);
                }
                sink(Event::CodeLine(line.code_from(*indent)));
            }
            Leaf::Indented { blanks } if line.rest.is_empty() => *blanks += 1,
            Leaf::Indented { blanks } => {
                let Some(code) = line.indented_code() else { return false };
                (0..mem::take(blanks)).for_each(|_| sink(Event::CodeLine("")));
                sink(Event::CodeLine(code));
            }
            _ => {
                let Some(header) = self.header.take_if(|_| table::is_delimiter(line.rest)) else { return false };
                self.close(self.containers.len(), sink);
                self.leaf = Leaf::Table;
                sink(Event::TableStart { header: &header, delimiter: line.rest });
            }
        }
        true
    }

    fn release_header(&mut self, sink: &mut Sink) {
        if let (Some(line), true) = (self.header.take(), mem::take(&mut self.is_header_held)) {
            sink(Event::Prose(&(line + "\n")));
        }
    }

    /// Ends the current block, and all containers but the first `kept`.
    fn close(&mut self, kept: usize, sink: &mut Sink) {
        self.release_header(sink);
        match mem::take(&mut self.leaf) {
            Leaf::None => {}
            Leaf::Paragraph | Leaf::Heading => sink(Event::ProseEnd),
            Leaf::Table => sink(Event::TableEnd),
            Leaf::Fenced { fence, .. } => sink(Event::CodeEnd { fence: &fence }),
            Leaf::Indented { blanks } => {
                sink(Event::CodeEnd { fence: "```" });
                (0..blanks).for_each(|_| sink(Event::Blank));
            }
        }
        self.containers.drain(kept..).for_each(|_| sink(Event::Close));
    }
}

fn possible_header(line: &str) -> Option<String> {
    (line.len() <= MAX_HEADER && line.contains('|')).then(|| line.into())
}
