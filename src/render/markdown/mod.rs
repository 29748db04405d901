//! Markdown, rendered as it streams into text that is only ever appended.
//!
//! pulldown-cmark needs its whole input, so `blocks` follows the structure line by line, and
//! `spans` cuts prose into the smallest pieces that can be parsed alone. `inline` parses those, and
//! `page` wraps the words. No stage can tell where a delta ended, so every split looks the same.

mod blocks;
mod highlight;
mod ink;
mod inline;
mod line;
mod page;
mod printer;
mod spans;
mod table;
#[cfg(test)]
mod tests;

use super::{Look, safe};
use blocks::{Blocks, Event};
use printer::Printer;

pub struct Markdown {
    blocks: Blocks,
    printer: Printer,
}

impl Markdown {
    pub fn new(look: &Look) -> Self {
        Self { blocks: Blocks::new(look.plain), printer: Printer::new(look) }
    }

    /// Applies to what has not been printed yet.
    pub fn set_width(&mut self, width: usize) {
        self.printer.page.look.width = width;
    }

    /// Appends what `delta` settles. A style may stay open in mid-line, but never past a line's end.
    pub fn push(&mut self, delta: &str, out: &mut String) {
        self.blocks.push(&safe::inert(delta), &mut |event| self.printer.print(event));
        self.printer.page.take(out);
    }

    /// Ends the line on the screen, if one is begun. Its paragraph goes on below.
    pub fn break_line(&mut self, out: &mut String) {
        if !self.printer.page.look.plain {
            self.printer.page.end_line();
            self.printer.page.take(out);
        }
    }

    pub fn finish(mut self, out: &mut String) {
        self.blocks.finish(&mut |event| self.printer.print(event));
        self.printer.page.take(out);
    }
}

pub fn render(text: &str, look: &Look) -> String {
    let (mut markdown, mut out) = (Markdown::new(look), String::new());
    markdown.push(text, &mut out);
    markdown.finish(&mut out);
    out
}

/// The contents of each code block as it is shown, so without controls that would act when pasted.
pub fn code_blocks(text: &str) -> Vec<String> {
    let mut found = Vec::<String>::new();
    let mut collect = |event: Event| match (event, found.last_mut()) {
        (Event::CodeStart { .. }, _) => found.push(String::new()),
        (Event::CodeLine(line), Some(code)) => code.extend([line, "\n"]),
        _ => {}
    };
    let mut blocks = Blocks::new(true);
    blocks.push(&safe::inert(text), &mut collect);
    blocks.finish(&mut collect);
    found
}
