//! A change to a file, readable without colour.

use super::{Look, safe};
use crate::protocol::Change;
use crate::text::count;
use similar::{ChangeTag, TextDiff};
use std::time::Duration;

pub struct Diff {
    /// "2 lines added, 1 removed".
    pub summary: String,
    pub lines: Vec<String>,
}

pub fn diff(change: &Change, look: &Look) -> Diff {
    let (old, new) = (change.old.as_deref().unwrap_or_default(), change.new.as_deref().unwrap_or_default());
    let (old, new): (Vec<_>, Vec<_>) = (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let diff = TextDiff::configure().timeout(Duration::from_millis(300)).diff_slices(&old, &new);
    let (theme, digits) = (&look.theme, old.len().max(new.len()).to_string().len());
    let (mut added, mut removed, mut lines) = (0, 0, Vec::new());
    for group in diff.grouped_ops(if look.plain { 0 } else { 2 }) {
        if !lines.is_empty() && !look.plain {
            lines.push(theme.dim.paint(format!("{:>digits$}", "⋮")).to_string());
        }
        for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let number = line.new_index().or(line.old_index()).unwrap_or_default() + 1;
            let (sign, word, style) = match line.tag() {
                ChangeTag::Insert => ('+', "added", theme.good),
                ChangeTag::Delete => ('-', "removed", theme.bad),
                ChangeTag::Equal => (' ', "kept", theme.dim),
            };
            added += usize::from(sign == '+');
            removed += usize::from(sign == '-');
            let text = safe::visible(line.value().trim_end_matches('\n')).replace('\t', "    ");
            lines.push(match look.plain {
                true => format!("{word} {number}: {text}"),
                false => format!(
                    "{} {}",
                    theme.dim.paint(format!("{number:>digits$}")),
                    style.paint(format!("{sign} {text}"))
                ),
            });
        }
    }
    let summary = match (&change.old, &change.new) {
        (None, _) => format!("new file, {} added", count(added, "line")),
        (_, None) => format!("file deleted, {} removed", count(removed, "line")),
        _ => format!("{} added, {removed} removed", count(added, "line")),
    };
    Diff { summary, lines }
}
