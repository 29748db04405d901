//! JSON as models write it. Spelling is repaired; nothing that is missing is ever supplied.

use jsonc_parser::ParseOptions;
use serde_json::Value;
use std::fmt::Write;

const MAX_DEPTH: usize = 100;

/// A call's arguments as an object, or else the text as it came, for the tool to refuse.
pub fn arguments(raw: String, is_cut_off: bool) -> Value {
    let read = match serde_json::from_str(if raw.trim().is_empty() { "{}" } else { &raw }) {
        Ok(value) => Some(value),
        Err(_) if is_cut_off => None,
        Err(_) => whole(&raw),
    };
    read.and_then(object).unwrap_or(Value::String(raw))
}

/// Sees through an object that was encoded twice.
pub fn object(value: Value) -> Option<Value> {
    match value {
        Value::Null => Some(Value::Object(Default::default())),
        Value::String(text) => whole(&text),
        other => Some(other),
    }
    .filter(Value::is_object)
}

/// The object or list that is all of `text`.
pub fn whole(text: &str) -> Option<Value> {
    leading(text.trim()).ok().filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

/// The object or list that `text` starts with, and what follows it.
pub fn leading(text: &str) -> Result<(Value, &str), String> {
    if !text.starts_with(['{', '[']) {
        return Err("its arguments are not a JSON object".into());
    }
    let (respelled, rest) = respell(text)?;
    // A comma that seems to be missing is more often a quote that was not escaped.
    let options = ParseOptions { allow_missing_commas: false, allow_comments: false, ..ParseOptions::default() };
    serde_json::from_str(&respelled)
        .or_else(|_| jsonc_parser::parse_to_serde_value(&respelled, &options))
        .map(|value| (value, rest))
        .map_err(|error| format!("its JSON is not valid ({error})"))
}

/// What follows the brackets that `text` starts with, whatever is in them.
pub fn after(text: &str) -> Option<&str> {
    respell(text).ok().map(|(_, rest)| rest)
}

/// Finds the value's end, and on the way mends what the parser would refuse or misread.
fn respell(text: &str) -> Result<(String, &str), String> {
    let (mut out, mut quote, mut depth) = (String::new(), None, 0);
    // Of the string being read.
    let (mut has_escape, mut has_lone_backslash) = (false, false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(_), '\\') => match chars.clone().next() {
                Some('\'') => out.extend(chars.next()),
                Some(next @ ('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u')) => {
                    has_escape |= next != '"';
                    out.extend([c].into_iter().chain(chars.next()))
                }
                // As in a regular expression's \d.
                _ => {
                    has_lone_backslash = true;
                    out += r"\\";
                }
            },
            // In C:\data\new, nothing says whether \n is a newline.
            (Some(open), _) if c == open && has_escape && has_lone_backslash => {
                return Err(r"a string in its JSON mixes valid and invalid escapes (write each backslash as \\)".into());
            }
            (Some(open), _) if c == open => {
                (quote, has_escape, has_lone_backslash) = (None, false, false);
                out.push('"');
            }
            (Some(_), '"' | ..'\x20') => _ = write!(out, "\\u{:04x}", u32::from(c)),
            (Some(_), _) => out.push(c),
            (None, '"' | '\'') => {
                quote = Some(c);
                out.push('"');
            }
            (None, _) => {
                if matches!(c, ',' | '}' | ']') {
                    respell_python_word(&mut out);
                }
                out.push(c);
                depth = depth + usize::from(matches!(c, '{' | '[')) - usize::from(matches!(c, '}' | ']'));
                if depth == 0 {
                    return Ok((out, chars.as_str()));
                } else if depth > MAX_DEPTH {
                    return Err("its JSON is nested too deeply".into());
                }
            }
        }
    }
    Err(if quote.is_some() { "a string in its JSON never ends" } else { "its JSON lacks a closing bracket" }.into())
}

fn respell_python_word(out: &mut String) {
    for (python, json) in [("True", "true"), ("False", "false"), ("None", "null")] {
        if let Some(before) = out.trim_end().strip_suffix(python) {
            out.truncate(before.len());
            *out += json;
        }
    }
}
