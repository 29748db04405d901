//! Reading and editing JSON files that people write, comments and all.

use super::{Entry, Origin, Settings, table};
use crate::error::{Error, Result};
use crate::{store, text};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Value;
use std::path::Path;

pub const STARTER: &str = r#"// telex's settings. `telex config show` lists them all.
{
  // "model": "work/qwen3-coder",
  // "providers": { "work": { "baseUrl": "http://127.0.0.1:8080/v1", "apiKey": "..." } },
}
"#;

fn syntax() -> ParseOptions {
    ParseOptions { allow_missing_commas: false, allow_non_finite_numbers: false, ..ParseOptions::default() }
}

/// A file's text, for pointing at places in it. Errors never quote it, as it may hold keys.
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    fn place(&self, offset: usize) -> String {
        let before = text::head(self.text, offset);
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        format!("{}, line {}, column {column}", self.path.display(), before.matches('\n').count() + 1)
    }

    pub fn error(&self, offset: usize, problem: &str) -> Error {
        Error::usage(format!("{}: {problem}.", self.place(offset)))
    }

    pub fn syntax_error(&self, error: &jsonc_parser::errors::ParseError) -> Error {
        let (offset, problem) = (error.range().start, error.kind().to_string());
        let lower = problem.to_lowercase();
        let fix = if self.text.get(offset..).is_some_and(|rest| rest.starts_with(['“', '”', '‘', '’'])) {
            "Replace the curly quotes with straight ones (\")."
        } else if lower.contains("expected comma") && !lower.contains("unexpected") {
            "Add the missing comma."
        } else if lower.contains("unterminated") {
            "Close the quote, bracket or comment that opens there."
        } else if lower.contains("escape") {
            "Write a backslash as \\\\."
        } else {
            "Write each entry as \"name\": value, with text in double quotes and commas in between."
        };
        self.error(offset, &problem).hint(fix)
    }

    /// An error at the first place where `word` stands in quotes.
    pub fn error_at(&self, word: &str, problem: &str) -> Error {
        self.error(self.text.find(&Value::from(word).to_string()).unwrap_or_default(), problem)
    }

    /// The file as a `T`, or `None` for one with nothing but comments.
    pub fn typed<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>> {
        let shaped = |_| {
            jsonc_parser::parse_to_serde_value(self.text, &syntax())
                .map_err(|e| self.error(e.range().start, &e.kind().to_string()))
        };
        self.object()?.map(shaped).transpose()
    }

    /// The top-level object, or `None` for a file with nothing but comments.
    pub fn object(&self) -> Result<Option<ast::Object<'a>>> {
        let parsed = jsonc_parser::parse_to_ast(self.text, &CollectOptions::default(), &syntax());
        match parsed.map_err(|e| self.syntax_error(&e))?.value {
            None => Ok(None),
            Some(ast::Value::Object(object)) => Ok(Some(object)),
            Some(other) => {
                Err(self.error(other.start(), "expected an object").hint("Put the content between { and }."))
            }
        }
    }
}

pub(super) fn read(path: &Path, origin: Origin, warnings: &mut Vec<String>) -> Result<Vec<Entry>> {
    let Some(text) = store::read_text(path).map_err(|e| Error::usage(e.message))? else { return Ok(Vec::new()) };
    entries(&Source { path, text: &text }, origin, warnings)
}

fn entries(source: &Source<'_>, origin: Origin, warnings: &mut Vec<String>) -> Result<Vec<Entry>> {
    let mut reader = Reader { source, origin, entries: Vec::new(), warnings };
    if let Some(object) = source.object()? {
        reader.object(object, &[])?;
    }
    Ok(reader.entries)
}

struct Reader<'a> {
    source: &'a Source<'a>,
    origin: Origin,
    entries: Vec<Entry>,
    warnings: &'a mut Vec<String>,
}

impl Reader<'_> {
    fn object(&mut self, object: ast::Object<'_>, parent: &[String]) -> Result<()> {
        for property in object.properties {
            let path = [parent, &[property.name.as_str().to_owned()]].concat();
            let (key, at_key, at_value) = (path.join("."), property.name.start(), property.value.start());
            match (table::row(&path), property.value) {
                (_, ast::Value::NullKeyword(_)) => {}
                (Some(_), _) if self.entries.iter().any(|entry| entry.path == path) => {
                    return Err(self
                        .source
                        .error(at_key, &format!("\"{key}\" is set twice"))
                        .hint("Keep one of the two."));
                }
                (Some(setting), value) => {
                    let value = match Value::from(value) {
                        // "0.2" and "true" in quotes can only mean one thing.
                        Value::String(text) if !matches!(setting.kind, table::Kind::Text | table::Kind::List) => {
                            setting.kind.parse(&text)
                        }
                        other => setting.kind.accepts(&other).then_some(other),
                    };
                    let value = value.ok_or_else(|| {
                        let error = self.source.error(at_value, &format!("\"{key}\" cannot have this value"));
                        error.hint(format!("Make it {}.", setting.kind.expectation()))
                    })?;
                    self.entries.push(Entry { setting, path, value, origin: self.origin });
                }
                (None, _) if table::children(&path).is_empty() => self.unknown(&path, at_key)?,
                (None, ast::Value::Object(inner)) => self.object(inner, &path)?,
                (None, _) => {
                    let names = table::children(&path).join(", ").replace('*', "a name for each");
                    let error = self.source.error(at_value, &format!("\"{key}\" must be an object"));
                    return Err(error.hint(format!("Write {{ ... }} with these keys: {names}.")));
                }
            }
        }
        Ok(())
    }

    /// A slip could switch a safeguard off, so it is an error. Any other key may be a later version's.
    fn unknown(&mut self, path: &[String], offset: usize) -> Result<()> {
        let key = path.join(".");
        let problem = format!("there is no setting \"{key}\"");
        if key.contains('.') && table::find(&key).is_ok() {
            return Err(self.source.error(offset, &problem).hint("In the file, write each dot as a nested { ... }."));
        } else if let Some(meant) = table::suggestion(path) {
            return Err(self.source.error(offset, &problem).hint(format!("Did you mean \"{meant}\"?")));
        } else if !key.starts_with(['$', '_', '/']) {
            self.warnings.push(format!("{}: {problem}, so it has no effect.", self.source.place(offset)));
        }
        Ok(())
    }
}

/// Sets or removes one value, leaving every other byte. `change` gets the value that is there.
pub fn edit(file: &Path, path: &[String], change: impl FnOnce(Option<Value>) -> Result<Option<Value>>) -> Result<()> {
    store::update(file, |text| edited(&Source { path: file, text: &text.unwrap_or_default() }, path, change))
}

/// Sets one value, but only if the file then loads and passes `check`.
pub fn set(file: &Path, entry: &Entry, check: impl FnOnce(&Settings) -> Result<()>) -> Result<()> {
    store::update(file, |text| {
        let before = Source { path: file, text: &text.unwrap_or_default() };
        let text = edited(&before, &entry.path, |_| Ok(Some(entry.value.clone())))?;
        let loaded = entries(&Source { path: file, text: &text }, entry.origin, &mut Vec::new());
        loaded.and_then(|entries| check(&Settings { entries, ..Settings::default() })).map_err(|mut error| {
            error.message += " Nothing was changed.";
            error
        })?;
        Ok(text)
    })
}

fn edited(
    source: &Source<'_>,
    path: &[String],
    change: impl FnOnce(Option<Value>) -> Result<Option<Value>>,
) -> Result<String> {
    let whole = source.object()?.map_or(Value::Null, |object| ast::Value::Object(object).into());
    let old = path.iter().try_fold(&whole, |value, name| value.get(name)).cloned();
    let root = CstRootNode::parse(source.text, &syntax()).map_err(|e| source.syntax_error(&e))?;
    put(&root.object_value_or_set(), path, change(old)?);
    Ok(root.to_string())
}

fn put(object: &CstObject, path: &[String], value: Option<Value>) {
    let [name, rest @ ..] = path else { return };
    match (object.get(name), value) {
        (None, None) => {}
        (_, value) if !rest.is_empty() => put(&object.object_value_or_set(name), rest, value),
        (Some(property), Some(value)) => property.set_value(input(value)),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => drop(object.append(name, input(value))),
    }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(name, value)| (name, input(value))).collect())
        }
    }
}
