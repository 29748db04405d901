//! `@file`, `@file#L7-9`, `@folder` and `@image.png` in a message.

use crate::error::{Cannot, Error, Result};
use crate::protocol::{Attachment, Prompt, Ui};
use crate::text;
use crate::workspace::{TextFile, Workspace, paths, read_image};
use std::collections::HashSet;
use std::path::Path;

const MAX_CHARACTERS: usize = 60_000;
const MAX_CHILDREN: usize = 500;
/// How many ways of ending a word are tried. The bound keeps the cost linear.
const MAX_READINGS: usize = 12;

/// Adds what the text mentions to the prompt. The text itself stays as typed.
pub fn attach(prompt: &mut Prompt, workspace: &Workspace, ui: &Ui, may_read: &dyn Fn(&Path) -> bool) {
    let mut words = HashSet::new();
    let mentions: Vec<_> = prose_lines(&prompt.text)
        .flat_map(words_after_at)
        .filter(|word| words.insert(*word))
        .filter_map(|word| word.mention(workspace))
        .collect();
    let (mut tried, mut attached) = (HashSet::new(), Vec::new());
    for mention in mentions {
        let outcome = match workspace.resolve(&mention.name) {
            Ok(path) if !tried.insert((path.clone(), mention.lines)) => continue,
            Ok(path) if !may_read(&path) => Err(Error::failure(format!("Piped text may not attach {}.", mention.name))),
            path => path.and_then(|path| mention.add_to(prompt, &path, ui)),
        };
        match outcome {
            Ok(extent) => attached.push(format!("{} ({extent})", mention.name)),
            // The error's hint is for a model that called a tool.
            Err(Error { message, .. }) => {
                let notice = format!("{message} It was not attached.");
                ui.warn(&notice);
                prompt.attachments.push(Attachment::note(notice));
            }
        }
    }
    if !attached.is_empty() {
        ui.info(format!("Attached {}.", attached.join(", ")));
    }
}

/// The lines outside code fences.
fn prose_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut open: Option<&str> = None;
    text.lines().filter(move |line| {
        let line = line.trim();
        let rest = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
        let fence = text::head(line, line.len() - rest.len());
        match open {
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => open = None,
            Some(_) => {}
            None if fence.len() >= 3 && !rest.contains('`') => open = Some(fence),
            None => return true,
        }
        false
    })
}

/// What follows an `@`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word<'a> {
    quoted: Option<&'a str>,
    /// Up to the next space or mention, with whatever punctuation the sentence put there.
    bare: &'a str,
}

fn words_after_at(line: &str) -> impl Iterator<Item = Word<'_>> {
    let opens_mention = move |at: usize| {
        let joins = |c: char| is_spaced_letter(c) || "/\\_-+@".contains(c);
        line.as_bytes()[at] == b'@' && !text::head(line, at).ends_with(joins)
    };
    let mut position = 0;
    std::iter::from_fn(move || {
        position = (position..line.len()).find(|at| opens_mention(*at))? + 1;
        let quoted = line.get(position..)?.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
        position += quoted.map_or(0, |name| name.len() + 2);
        let rest = line.get(position..)?;
        let end = rest.char_indices().find(|(at, c)| c.is_whitespace() || opens_mention(position + at));
        Some(Word { quoted, bare: end.map_or(rest, |(at, _)| text::head(rest, at)) })
    })
}

/// A letter or digit of a script that puts spaces between words. Thai, Chinese and Japanese do
/// not, and Korean joins its particles on.
fn is_spaced_letter(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..)
}

impl Word<'_> {
    /// The longest reading that names something which exists.
    fn mention(self, workspace: &Workspace) -> Option<Mention> {
        let existing = |name: &str, lines| {
            // A lone "@." or "@/" is punctuation. "@./" is a folder.
            let is_name = name != "/" && !name.trim_matches(['.', '~']).is_empty();
            (is_name && workspace.absolute(name).symlink_metadata().is_ok())
                .then(|| Mention { name: name.into(), lines })
        };
        let named = |reading: &str| {
            existing(reading, None)
                .or_else(|| split_range(reading).and_then(|(name, lines)| existing(name, Some(lines))))
        };
        let mut readings = readings(self.bare).into_iter().rev();
        match self.quoted {
            None => readings.find_map(named),
            Some(name) => match readings.filter_map(split_range).find(|(before, _)| before.is_empty()) {
                Some((_, lines)) => existing(name, Some(lines)),
                None => named(name),
            },
        }
    }
}

/// The starts of a word after which the sentence may go on, shortest first, and then all of it.
fn readings(word: &str) -> Vec<&str> {
    let ends_name = |(at, c): &(usize, char)| {
        let (before, after) = (text::head(word, *at), text::between(word, at + c.len_utf8(), word.len()));
        match c {
            // "@app.route" does not mean the folder "app".
            '.' => !before.ends_with('.') && !after.starts_with(|c| is_spaced_letter(c) || c == '_' || c == '/'),
            _ if c.is_ascii() => ",;:!?)]}>'\"`*|".contains(*c),
            _ if c.is_alphanumeric() => !is_spaced_letter(*c) && before.ends_with(is_spaced_letter),
            _ => true,
        }
    };
    let starts = word.char_indices().filter(ends_name).map(|(at, _)| text::head(word, at));
    starts.take(MAX_READINGS).chain([word]).collect()
}

/// Takes `#L7`, `#L7-9` or `#L7-L9` off the end.
fn split_range(reading: &str) -> Option<(&str, (usize, usize))> {
    let (name, range) = reading.rsplit_once("#L")?;
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some((name, (first.parse().ok()?, last.strip_prefix('L').unwrap_or(last).parse().ok()?)))
}

struct Mention {
    name: String,
    /// The first and the last, counted from 1.
    lines: Option<(usize, usize)>,
}

impl Mention {
    /// Returns how much was attached, in a few words.
    fn add_to(&self, prompt: &mut Prompt, path: &Path, ui: &Ui) -> Result<String> {
        let (attachment, extent) = if path.is_dir() {
            self.listing(path)?
        } else if let Some(image) = read_image(path, &self.name) {
            prompt.images.push(image?);
            return Ok("image".into());
        } else {
            self.excerpt(&TextFile::read(path, &self.name)?, ui)?
        };
        prompt.attachments.push(attachment);
        Ok(extent)
    }

    fn listing(&self, folder: &Path) -> Result<(Attachment, String)> {
        // The walk would pass off a folder that it cannot open as empty.
        folder.read_dir().cannot("list", &self.name)?;
        let mut lines: Vec<_> = paths::children(folder).take(MAX_CHILDREN + 1).collect();
        lines.sort_unstable();
        let mut extent = text::count(lines.len(), "entry");
        if lines.len() > MAX_CHILDREN {
            lines[MAX_CHILDREN] = format!("[Only {MAX_CHILDREN} entries are shown. For others, use list_files.]");
            extent = format!("only {MAX_CHILDREN} of its entries");
        }
        Ok((Attachment::new("folder", &self.name, lines.join("\n")), extent))
    }

    fn excerpt(&self, file: &TextFile, ui: &Ui) -> Result<(Attachment, String)> {
        let (name, total) = (&self.name, file.line_count());
        let wanted = match self.lines {
            None => 0..total,
            Some((0, _)) => return Err(Error::failure(format!("{name} has no line 0: lines count from 1."))),
            Some((first, last)) if last < first => {
                return Err(Error::failure(format!("The range {first}-{last} of {name} runs backwards.")));
            }
            Some((first, _)) if first > total => {
                return Err(Error::failure(format!("{name} has only {}.", text::count(total, "line"))));
            }
            Some((first, last)) => first - 1..last.min(total),
        };
        let (mut shown, mut room, mut end) = (String::new(), MAX_CHARACTERS, wanted.start);
        for line in file.text.split_inclusive('\n').skip(wanted.start).take(wanted.len()) {
            let Some(left) = room.checked_sub(line.chars().count()) else {
                if shown.is_empty() {
                    shown.extend(line.chars().take(room));
                }
                break;
            };
            shown += line;
            (room, end) = (left, end + 1);
        }
        let first = wanted.start + 1;
        let (extent, remedy) = match end - wanted.start {
            count if count == total => (text::count(total, "line"), String::new()),
            0 => (format!("the start of line {first}"), "use search_files, or cut -b through run_command".into()),
            _ => (format!("lines {first}-{end} of {total}"), format!("use read_file with offset {}", end + 1)),
        };
        let gap = if shown.ends_with('\n') { "" } else { "\n" };
        if end < wanted.end {
            let cut = format!("{name} is cut at the limit of {},000 characters, to {extent}.", MAX_CHARACTERS / 1000);
            shown += &format!("{gap}[{cut} For the rest, {remedy}.]");
            ui.warn(format!("{cut} The model can read the rest itself."));
        } else if wanted.len() < total {
            shown += &format!("{gap}[Only {extent}.]");
        }
        Ok((Attachment { view: Some(file.view(wanted.start..end)), ..Attachment::new("file", name, shown) }, extent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_ends_only_at_its_own_kind_and_length() {
        let text = "a\n````md\n```\nb\n~~~~\n````\nc\n```d```\n  ~~~\ne";
        assert_eq!(Vec::from_iter(prose_lines(text)), ["a", "c", "```d```"]);
    }

    proptest::proptest! {
        #[test]
        fn no_byte_is_part_of_two_words(line in "[@\"(,.a日。 ]{0,200}") {
            let lengths = words_after_at(&line).map(|word| word.bare.len() + word.quoted.map_or(0, str::len));
            assert!(lengths.sum::<usize>() <= line.len());
            assert!(readings(&line).len() <= MAX_READINGS + 1);
        }
    }
}
