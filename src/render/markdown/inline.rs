//! Emphasis, code and links within a piece of prose.

use super::ink::over;
use super::page::{Page, is_unspaced};
use crate::render::safe;
use crate::text::{between, head};
use nu_ansi_term::Style;
use pulldown_cmark::{Event, Options, Parser, Tag};
use std::ops::Range;

/// To the parser these two are spaces in mid-line, so no piece can look like a list or a
/// definition. Both are controls, so the text has none of its own.
const EDGE: &str = "\u{2029}";
const LINE_BREAK: &str = "\u{2028}";

/// Stricter than CommonMark, which takes the stars out of `2*3*4` and `src/*.rs or lib/*.rs`.
pub fn opens_emphasis(before: char, mark: char, length: usize, after: char) -> bool {
    let is_glob = before == '/' && after == '/';
    let is_lone_operator = length == 1 && ("/.$=".contains(before) || (mark == '*' && "./,;)".contains(after)));
    !(after.is_whitespace() || ends_operand(before) || is_glob || is_lone_operator || (mark == '~' && length != 2))
}

fn ends_operand(c: char) -> bool {
    (c.is_alphanumeric() && !is_unspaced(c)) || c == ')' || c == ']'
}

/// Whether the span that the parser found at `range`, between marks of `length`, was meant as one.
fn is_emphasis(source: &str, range: &Range<usize>, length: usize) -> bool {
    let inner = between(source, range.start + length, range.end - length);
    let (mark, after) = (char_at(source, range.start), char_at(source, range.end));
    let is_dunder = mark == '_' && length == 2 && inner.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let is_glob = inner.ends_with('/') && (length == 1 || inner.starts_with('/'));
    let is_product = length == 1 && (after.is_ascii_alphanumeric() || after == '(');
    !(is_dunder || is_glob || is_product)
        && opens_emphasis(char_before(source, range.start), mark, length, char_at(inner, 0))
}

fn char_at(text: &str, at: usize) -> char {
    between(text, at, text.len()).chars().next().unwrap_or(' ')
}

fn char_before(text: &str, at: usize) -> char {
    head(text, at).chars().next_back().unwrap_or(' ')
}

/// Entities can spell controls, so what the parser returns is cleaned again.
fn shown(text: &str) -> String {
    safe::inert(&text.replace(LINE_BREAK, "\n")).into_owned()
}

/// What a span still has to write at its end.
enum Closing {
    Marks(String),
    /// The span's text starts at `start` in all the text so far.
    Address {
        address: String,
        title: String,
        start: usize,
    },
}

pub fn write(piece: &str, base: Style, page: &mut Page) {
    if !piece.bytes().any(|byte| matches!(byte, b'*' | b'_' | b'~' | b'`' | b'[' | b'<' | b'&' | b'\\')) {
        return page.write(piece, base);
    }
    let source = [EDGE, &piece.replace('\n', LINE_BREAK), EDGE].concat();
    let theme = page.look.theme;
    let (mut style, mut open, mut written) = (base, Vec::new(), String::new());
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        match event {
            Event::Text(text) | Event::InlineHtml(text) => {
                let text = shown(&text);
                page.write(&text, style);
                written += &text;
            }
            Event::Code(code) => {
                let code = shown(&code);
                page.write_unbroken(&code, over(style, theme.code));
                written += &code;
            }
            Event::Start(tag) => {
                let (added, closing) = start(tag, &source, range, written.len(), style, page);
                open.push((style, closing));
                style = over(style, added);
            }
            Event::End(_) => {
                let Some((outer, closing)) = open.pop() else { continue };
                style = outer;
                match closing {
                    Closing::Marks(marks) => page.write(&marks, style),
                    Closing::Address { address, title, start } => {
                        write_address(written.split_at(start).1, &address, &title, over(style, theme.dim), page);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Writes what comes before a span's text, and gives the style that the span adds.
fn start(
    tag: Tag,
    source: &str,
    range: Range<usize>,
    written: usize,
    style: Style,
    page: &mut Page,
) -> (Style, Closing) {
    let (theme, span) = (page.look.theme, between(source, range.start, range.end));
    let is_image = matches!(tag, Tag::Image { .. });
    let marked = |length, added| match is_emphasis(source, &range, length) {
        true => ("", added, ""),
        false => (head(span, length), Style::new(), head(span, length)),
    };
    let (opening, added, closing) = match tag {
        Tag::Emphasis => marked(1, theme.emphasis),
        Tag::Strong => marked(2, theme.strong),
        Tag::Strikethrough => match marked(if span.starts_with("~~") { 2 } else { 1 }, theme.struck) {
            // Without a sign of some kind, struck text would read as if it still held.
            ("", ..) if page.look.plain => ("(struck out: ", Style::new(), ")"),
            ("", ..) if theme.struck.is_plain() => ("~~", Style::new(), "~~"),
            marks => marks,
        },
        // As in `handlers[kind](event)` and `vec![1](x)`.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }
            if ends_operand(char_before(source, range.start))
                && !dest_url.contains('/')
                && let Some(text_end) = span.rfind("](") =>
        {
            (if is_image { "![" } else { "[" }, Style::new(), span.split_at(text_end).1)
        }
        Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. } => {
            page.write(if is_image { "image: " } else { "" }, over(style, theme.dim));
            let closing = Closing::Address { address: shown(&dest_url), title: shown(&title), start: written };
            return (over(theme.code, theme.underline), closing);
        }
        _ => ("", Style::new(), ""),
    };
    page.write(opening, style);
    (added, Closing::Marks(shown(closing)))
}

fn write_address(text: &str, address: &str, title: &str, style: Style, page: &mut Page) {
    if !address.is_empty() && text != address.strip_prefix("mailto:").unwrap_or(address) && text != address {
        page.write(if text.is_empty() { "(" } else { " (" }, style);
        page.write_unbroken(address, style);
        page.write(")", style);
    }
    if !title.is_empty() {
        page.write(&format!(" \"{title}\""), style);
    }
}
