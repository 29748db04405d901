//! Text from a model, a tool or a file, made harmless for a terminal.

use std::borrow::Cow;
use unicode_width::UnicodeWidthChar;

/// Acts on a terminal, or reorders the text around it, in place of being shown.
pub fn is_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Drops each control character. What an escape sequence leaves behind is inert, and this works
/// on a stream however it is split.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.contains(is_control) { text.replace(is_control, "").into() } else { text.into() }
}

/// A program's output as it would have looked: without colour sequences, and with only the last
/// state of a line that was redrawn.
pub fn output(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let stripped = dialoguer::console::strip_ansi_codes(text);
    let last_state =
        |line: &str| inert(line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default()).into_owned();
    stripped.split('\n').map(last_state).collect::<Vec<_>>().join("\n").into()
}

/// Spells out everything that would not be seen, for text that the user is asked to approve.
pub fn visible(text: &str) -> Cow<'_, str> {
    let is_hidden = |c: char| {
        is_control(c)
            || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{ad}' | '\u{e0000}'..='\u{e007f}')
    };
    if !text.contains(is_hidden) {
        return text.into();
    }
    let spell = |c: char| match c {
        _ if !is_hidden(c) => c.to_string(),
        '\r' => "\\r".into(),
        '\0'..='\x7f' => format!("\\x{:02x}", c as u32),
        _ => c.escape_unicode().to_string(),
    };
    text.chars().map(spell).collect::<String>().into()
}

/// One line of at most `width` cells, ending in `mark` if anything was left out.
pub fn fit(text: &str, width: usize, mark: &str) -> String {
    let (mut fitted, mut used, mut last_fit) = (String::new(), 0, 0);
    for c in text.chars().map(|c| if c == '\t' { ' ' } else { c }) {
        used += c.width().unwrap_or(0);
        if used > width || c == '\n' {
            fitted.truncate(last_fit);
            return fitted + mark;
        }
        fitted.push(c);
        if used + mark.chars().count() <= width {
            last_fit = fitted.len();
        }
    }
    fitted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fault_45_controls_are_neutralised_or_shown() {
        let hostile = "rm -rf x\r\x1b[2Kls\u{202e}\u{9b}";
        assert_eq!(inert(hostile), "rm -rf x[2Kls");
        assert_eq!(visible(hostile), "rm -rf x\\r\\x1b[2Kls\\u{202e}\\u{9b}");
        assert_eq!(output("\x1b[31mred\x1b[0m\r\n10%\r100%\n"), "red\n100%\n");
    }

    #[test]
    fn fitting_counts_cells() {
        assert_eq!(fit("日本語です", 7, "…"), "日本語…");
        assert_eq!(fit("abc", 3, "…"), "abc");
        assert_eq!(fit("ab\ncd", 9, "..."), "ab...");
    }
}
