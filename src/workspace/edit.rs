//! Finding the text that an edit means, and saying what is there when it misses.

use super::TextFile;
use super::text_file::Splice;
use crate::error::{Error, Result};
use crate::text;
use similar::{DiffTag, TextDiff};
use std::collections::HashMap;
use std::time::Duration;

pub struct Edited {
    pub file: TextFile,
    pub replacements: usize,
    pub reindented: bool,
}

/// Replaces `old` with `new`, whatever line endings either has.
pub fn replace(file: &TextFile, old: &str, new: &str, all: bool) -> Result<Edited> {
    let (old, new) = (normalise(old), normalise(new));
    if old.is_empty() && !file.text.is_empty() {
        return Err(Error::failure("old_string is empty.").hint("Quote the text to replace, or the line to add after."));
    } else if old == new {
        return Err(Error::failure("old_string and new_string are the same, so there is nothing to do."));
    }
    let starts: Vec<_> = memchr::memmem::find_iter(file.text.as_bytes(), &old).collect();
    let overlaps =
        |start: usize| memchr::memmem::find(file.text.as_bytes().get(start + 1..).unwrap_or_default(), old.as_bytes());
    let (splices, reindented) = match starts.as_slice() {
        [] => (vec![by_indentation(&file.text, &old, &new).ok_or_else(|| miss(&file.text, &old))?], true),
        [first, ..] if !all && !old.is_empty() && overlaps(*first).is_some() => {
            return Err(ambiguous(&file.text, &starts));
        }
        _ => {
            (starts.iter().map(|&start| Splice { range: start..start + old.len(), text: new.clone() }).collect(), false)
        }
    };
    let replacements = splices.len();
    let narrowed: Vec<_> = splices.iter().flat_map(|splice| narrow(&file.text, splice)).collect();
    Ok(Edited { file: file.splice(&narrowed)?, replacements, reindented })
}

/// Gives the file new content in its own encoding. Lines that stay keep their bytes.
pub fn rewrite(file: &TextFile, content: &str) -> Result<TextFile> {
    // Content that brings its own CRLF to a file with none means it.
    let has_crlf = file.bytes.contains(&b'\r');
    let text = if has_crlf { normalise(content) } else { content.trim_start_matches('\u{feff}').into() };
    file.splice(&narrow(&file.text, &Splice { range: 0..file.text.len(), text }))
}

fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The parts of a splice that really differ, so that context quoted around a change is not rewritten.
fn narrow(text: &str, splice: &Splice) -> Vec<Splice> {
    let old = text::between(text, splice.range.start, splice.range.end);
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), splice.text.split_inclusive('\n').collect());
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let (mut splices, mut offset) = (Vec::new(), splice.range.start);
    for op in diff.ops() {
        let (old, new) = (old[op.old_range()].concat(), new[op.new_range()].concat());
        if op.tag() != DiffTag::Equal {
            let same = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
            let before: usize = old.chars().zip(new.chars()).map_while(same).sum();
            let (old_rest, new_rest) = (old.split_at(before).1, new.split_at(before).1);
            let after: usize = old_rest.chars().rev().zip(new_rest.chars().rev()).map_while(same).sum();
            let text = text::head(new_rest, new_rest.len() - after).into();
            splices.push(Splice { range: offset + before..offset + old.len() - after, text });
        }
        offset += old.len();
    }
    splices
}

fn indent_of(line: &str) -> &str {
    text::head(line, line.len() - line.trim_start_matches([' ', '\t']).len())
}

fn columns(line: &str, tab: isize) -> isize {
    indent_of(line).chars().map(|c| if c == '\t' { tab } else { 1 }).sum()
}

/// The one run of whole lines that differs from `old` only in white space at their ends, with
/// `new` indented the file's way.
fn by_indentation(text: &str, old: &str, new: &str) -> Option<Splice> {
    let (lines, wanted): (Vec<_>, Vec<_>) = (text.split_inclusive('\n').collect(), old.lines().collect());
    let alike = |window: &&[&str]| window.iter().zip(&wanted).all(|(line, wanted)| line.trim() == wanted.trim());
    let mut places = lines.windows(wanted.len()).enumerate().filter(|(_, window)| alike(window));
    let (first, found) = places.next().filter(|_| places.next().is_none() && !old.trim().is_empty())?;
    let pairs: Vec<_> = found.iter().zip(&wanted).filter(|(line, _)| !line.trim().is_empty()).collect();
    // The tab width and shift that explain every line; the smallest shift is the likeliest.
    let explain = |tab: isize| {
        let mut shifts = pairs.iter().map(|(line, wanted)| columns(line, tab) - columns(wanted, tab));
        let shift = shifts.next()?;
        shifts.all(|other| other == shift).then_some((tab, shift))
    };
    let (tab, shift) = [4, 2, 8, 3].into_iter().filter_map(explain).min_by_key(|(_, shift)| shift.abs())?;
    let sample = found.iter().chain(&lines).find(|line| !indent_of(line).is_empty() && !line.trim().is_empty());
    let uses_tabs = sample.is_some_and(|line| line.starts_with('\t'));
    let indent = |line: &str| match pairs.iter().find(|(_, wanted)| indent_of(wanted) == indent_of(line)) {
        Some((known, _)) => indent_of(known).to_owned(),
        None => {
            let (width, tab) = ((columns(line, tab) + shift).max(0) as usize, tab as usize);
            if uses_tabs { "\t".repeat(width / tab) + &" ".repeat(width % tab) } else { " ".repeat(width) }
        }
    };
    let reindent = |line: &str| {
        if line.trim().is_empty() { line.into() } else { indent(line) + line.trim_start_matches([' ', '\t']) }
    };
    let start: usize = lines[..first].iter().map(|line| line.len()).sum();
    let span = found.concat();
    let length = if old.ends_with('\n') { span.len() } else { span.strip_suffix('\n').unwrap_or(&span).len() };
    Some(Splice { range: start..start + length, text: new.split_inclusive('\n').map(reindent).collect() })
}

fn ambiguous(text: &str, starts: &[usize]) -> Error {
    let line_of = |start: &usize| (text::head(text, *start).matches('\n').count() + 1).to_string();
    let lines: Vec<_> = starts.iter().take(10).map(line_of).collect();
    Error::failure(format!("old_string matches {} places, from line {}.", starts.len().max(2), lines.join(", ")))
        .hint("Quote more of the surrounding lines, or set replace_all.")
}

fn miss(text: &str, old: &str) -> Error {
    let error = Error::failure("old_string is not in the file.");
    let lines: Vec<_> = text.lines().collect();
    let Some(first) = nearest_line(&lines, old) else { return error.hint("Read the file, and copy the text exactly.") };
    let shown = lines.iter().enumerate().skip(first.saturating_sub(2)).take(old.lines().count().min(30) + 4);
    let shown: String = shown.map(|(index, line)| format!("\n{}|{}", index + 1, text::clip(line, 300))).collect();
    error.hint(format!("The nearest lines are these. Copy from them exactly, without the numbers:{shown}"))
}

/// Where `old` would start if it were here: by its lines that do match, or else by its longest line.
fn nearest_line(lines: &[&str], old: &str) -> Option<usize> {
    let wanted: HashMap<_, _> = old.lines().map(str::trim).enumerate().map(|(index, line)| (line, index)).collect();
    let mut votes = HashMap::<usize, usize>::new();
    for (index, line) in lines.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| line.len() > 4) {
        if let Some(offset) = wanted.get(line) {
            *votes.entry(index.saturating_sub(*offset)).or_default() += line.len();
        }
    }
    let by_votes = votes.into_iter().max_by_key(|(start, weight)| (*weight, std::cmp::Reverse(*start)));
    by_votes.map(|(start, _)| start).or_else(|| {
        let (offset, longest) = old.lines().map(str::trim).enumerate().max_by_key(|(_, line)| line.len())?;
        let likeness = |line: &&str| strsim::sorensen_dice(text::head(line.trim(), 200), text::head(longest, 200));
        let scores = lines.iter().take(50_000).map(likeness).enumerate().rev();
        let (index, _) = scores.filter(|(_, score)| *score > 0.2).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(index.saturating_sub(offset))
    })
}

#[cfg(test)]
mod tests;
