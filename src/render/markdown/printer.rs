//! How each kind of block looks, rich or plain.

use super::blocks::Event;
use super::highlight::Highlighter;
use super::ink::over;
use super::page::Page;
use super::spans::Spans;
use super::table::Table;
use crate::render::{Look, Theme};
use nu_ansi_term::Style;

const MAX_RULE_WIDTH: usize = 60;

pub struct Printer {
    pub page: Page,
    spans: Spans,
    prose_style: Style,
    highlighter: Option<Highlighter>,
    code_blocks: usize,
    table: Option<Table>,
}

impl Printer {
    pub fn new(look: &Look) -> Self {
        let theme = if look.plain { Theme::default() } else { look.theme };
        Self {
            page: Page::new(Look { theme, ..*look }),
            spans: Spans::default(),
            prose_style: Style::new(),
            highlighter: None,
            code_blocks: 0,
            table: None,
        }
    }

    pub fn print(&mut self, event: Event) {
        let page = &mut self.page;
        let Look { plain, theme, .. } = page.look;
        match event {
            Event::Open(marker) => page.open(marker),
            Event::Close => page.close(),
            Event::Blank => page.blank_line(),
            Event::Rule if plain => page.blank_line(),
            Event::Rule => {
                let rule = "─".repeat(page.room().clamp(3, MAX_RULE_WIDTH));
                page.draw_line(|ink| ink.put(&rule, theme.dim));
            }
            Event::Heading(1) => self.prose_style = over(over(theme.strong, theme.accent), theme.underline),
            Event::Heading(2) => self.prose_style = over(theme.strong, theme.accent),
            Event::Heading(_) => self.prose_style = theme.strong,
            Event::Prose(text) => self.spans.push(text, self.prose_style, page),
            Event::ProseEnd => {
                self.spans.flush(std::mem::take(&mut self.prose_style), page);
                page.end_text();
            }
            Event::CodeStart { fence, info } => {
                self.code_blocks += 1;
                self.highlighter = (theme != Theme::default()).then(|| Highlighter::new(info)).flatten();
                let label = match (plain, info) {
                    (false, _) => format!("{fence}{info}"),
                    (true, "") => format!("code block {}:", self.code_blocks),
                    (true, _) => format!("code block {}, {info}:", self.code_blocks),
                };
                page.draw_verbatim(|ink| ink.put(&label, theme.dim));
            }
            Event::CodeLine(line) => page.draw_verbatim(|ink| match &mut self.highlighter {
                Some(highlighter) => highlighter.draw(line, &theme, ink),
                None => ink.put(line, Style::new()),
            }),
            Event::CodeEnd { fence } => {
                let label = if plain { format!("end of code block {}", self.code_blocks) } else { fence.into() };
                page.draw_verbatim(|ink| ink.put(&label, theme.dim));
            }
            Event::TableStart { header, delimiter } => self.table = Some(Table::new(header, delimiter)),
            Event::TableRow(line) => self.table.iter_mut().for_each(|table| table.add_row(line, page)),
            Event::TableEnd => self.table.take().into_iter().for_each(|mut table| table.flush(page)),
        }
    }
}
