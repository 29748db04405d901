//! Tables: a grid where it fits, and "heading: value" lines where it does not.

use super::ink::{Ink, visible_width};
use super::page::Page;
use super::spans::Spans;
use crate::render::Look;
use nu_ansi_term::Style;
use termimad::{Alignment, Spacing, TblFit};

/// A longer table is printed in parts, so that the screen does not stand still.
const MAX_HELD_ROWS: usize = 200;
const SEPARATOR_WIDTH: usize = 3;
/// Text that is wrapped more tightly than this is easier to read as records.
const MIN_WRAPPED_WIDTH: usize = 10;
/// The narrowest column that termimad knows.
const FITTER_MIN_WIDTH: usize = 3;

pub struct Table {
    header: Vec<String>,
    alignments: Vec<Alignment>,
    rows: Vec<Vec<String>>,
    is_begun: bool,
}

pub fn is_delimiter(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.chars().all(|c| "|-: \t".contains(c))
}

impl Table {
    pub fn new(header: &str, delimiter: &str) -> Self {
        let alignment = |cell: &String| match (cell.starts_with(':'), cell.ends_with(':')) {
            (true, true) => Alignment::Center,
            (false, true) => Alignment::Right,
            _ => Alignment::Left,
        };
        let alignments = cells(delimiter).iter().map(alignment).collect();
        Self { header: cells(header), alignments, rows: Vec::new(), is_begun: false }
    }

    pub fn add_row(&mut self, line: &str, page: &mut Page) {
        self.rows.push(cells(line));
        if page.look.plain || self.rows.len() == MAX_HELD_ROWS {
            self.flush(page);
        }
    }

    pub fn flush(&mut self, page: &mut Page) {
        if self.is_begun && self.rows.is_empty() {
            return;
        }
        if self.is_begun {
            page.blank_line();
        }
        match (!page.look.plain).then(|| self.column_widths(page)).flatten() {
            Some(widths) => self.draw_grid(&widths, page),
            None => self.write_records(page),
        }
        self.rows.clear();
        self.is_begun = true;
    }

    fn all_rows(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.header).chain(&self.rows)
    }

    /// The width that each column needs when its cells are wrapped at `width`.
    fn measure(&self, columns: usize, width: usize, look: Look) -> Vec<usize> {
        let mut widths = vec![1; columns];
        for (column, cell) in self.all_rows().flat_map(|row| row.iter().enumerate()) {
            let lines = wrap_cell(cell, Style::new(), Look { width, ..look });
            widths[column] = lines.lines().map(visible_width).fold(widths[column], usize::max);
        }
        widths
    }

    /// None if the grid would have to cut a word.
    fn column_widths(&self, page: &Page) -> Option<Vec<usize>> {
        let columns = self.all_rows().map(Vec::len).max()?;
        let room = page.room().checked_sub(SEPARATOR_WIDTH * (columns - 1))?;
        let natural = self.measure(columns, usize::MAX, page.look);
        if natural.iter().sum::<usize>() <= room {
            return Some(natural);
        }
        // termimad would crush the widest column, so it shares out only what is left above a floor.
        let floors = self.measure(columns, MIN_WRAPPED_WIDTH.max(room / columns * 2 / 3), page.look);
        let spare = room.checked_sub(floors.iter().sum())?;
        let borders = columns + 1;
        let mut fitter = TblFit::new(columns, spare + columns * FITTER_MIN_WIDTH + borders).ok()?;
        for (column, (natural, floor)) in natural.iter().zip(&floors).enumerate() {
            fitter.see_cell(column, natural.saturating_sub(*floor) + FITTER_MIN_WIDTH);
        }
        Some(
            fitter.fit().col_widths.iter().zip(floors).map(|(share, floor)| floor + share - FITTER_MIN_WIDTH).collect(),
        )
    }

    fn draw_grid(&self, widths: &[usize], page: &mut Page) {
        let theme = page.look.theme;
        self.draw_row(&self.header, widths, theme.strong, page);
        let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
        page.draw_line(|ink| ink.put(&rule, theme.dim));
        self.rows.iter().for_each(|row| self.draw_row(row, widths, Style::new(), page));
    }

    fn draw_row(&self, row: &[String], widths: &[usize], style: Style, page: &mut Page) {
        let look = page.look;
        let wrap = |(cell, &width): (&String, _)| wrap_cell(cell, style, Look { width, ..look });
        let wrapped: Vec<_> = row.iter().zip(widths).map(wrap).collect();
        let mut cells: Vec<_> = wrapped.iter().map(|cell| cell.lines()).collect();
        let height = cells.iter().map(|lines| lines.clone().count()).max().unwrap_or(0);
        let mut draw = |ink: &mut Ink| {
            for (column, &width) in widths.iter().enumerate() {
                let line = cells.get_mut(column).and_then(Iterator::next).unwrap_or_default();
                let alignment = self.alignments.get(column).copied().unwrap_or(Alignment::Left);
                let (left, right) = Spacing::completions(alignment, visible_width(line), width);
                ink.put(if column > 0 { " │ " } else { "" }, look.theme.dim);
                ink.pad(left, Style::new());
                ink.put(line, Style::new());
                ink.pad(right, Style::new());
            }
        };
        (0..height).for_each(|_| page.draw_line(&mut draw));
    }

    fn write_records(&self, page: &mut Page) {
        let strong = page.look.theme.strong;
        for (index, row) in self.rows.iter().enumerate() {
            if index > 0 {
                page.blank_line();
            }
            // The first record names every heading, so that short rows lose none.
            let is_first = index == 0 && !self.is_begun;
            for column in 0..row.len().max(if is_first { self.header.len() } else { 0 }) {
                if let Some(heading) = self.header.get(column).filter(|heading| !heading.is_empty()) {
                    write_cell(heading, strong, page);
                    page.write(": ", strong);
                }
                write_cell(row.get(column).map_or("", String::as_str), Style::new(), page);
                page.end_text();
            }
        }
        for heading in self.header.iter().filter(|_| self.rows.is_empty()) {
            write_cell(heading, strong, page);
            page.end_text();
        }
    }
}

fn write_cell(cell: &str, style: Style, page: &mut Page) {
    let mut spans = Spans::default();
    spans.push(cell, style, page);
    spans.flush(style, page);
}

fn wrap_cell(cell: &str, style: Style, look: Look) -> String {
    let (mut page, mut lines) = (Page::new(look), String::new());
    write_cell(cell, style, &mut page);
    page.end_text();
    page.take(&mut lines);
    lines
}

/// Never empty. pulldown-cmark's own tables would split at a pipe in code, then drop the excess cells.
fn cells(line: &str) -> Vec<String> {
    let line = line.trim();
    let line = line.strip_prefix('|').unwrap_or(line);
    let last_tick = line.rfind('`').unwrap_or(0);
    let (mut cells, mut cell, mut in_code, mut at) = (Vec::new(), String::new(), false, 0);
    while let Some((rest, c)) = line.get(at..).and_then(|rest| Some((rest, rest.chars().next()?))) {
        let line_break = ["<br>", "<br/>", "<br />"].into_iter().find(|tag| !in_code && rest.starts_with(tag));
        let mut length = c.len_utf8();
        match (c, line_break) {
            (_, Some(tag)) => {
                cell.push('\n');
                length = tag.len();
            }
            ('\\', _) if rest.starts_with("\\|") => {
                cell.push('|');
                length = 2;
            }
            ('|', _) if !in_code => cells.push(std::mem::take(&mut cell).trim().to_owned()),
            ('`', _) => {
                length = rest.len() - rest.trim_start_matches('`').len();
                cell.push_str(rest.split_at(length).0);
                in_code = !in_code && at + length <= last_tick;
            }
            _ => cell.push(c),
        }
        at += length;
    }
    if !cell.is_empty() || cells.is_empty() {
        cells.push(cell.trim().to_owned());
    }
    cells
}
