//! A conversation, in the form in which it is stored and from which every wire is written.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Message {
    User(Prompt),
    Assistant(Reply),
    Tool(ToolResult),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    /// What the user typed. Empty when telex alone is speaking.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// Text that travels with a prompt: a file, piped input, or a note from telex.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub view: Option<FileView>,
}

impl Attachment {
    pub fn new(kind: &str, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), name: name.into(), text: text.into(), view: None }
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self::new("note", "", text)
    }
}

impl Prompt {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The text as the model gets it.
    pub fn content(&self) -> Cow<'_, str> {
        let mut content = Cow::from(&self.text);
        for Attachment { kind, name, text, .. } in &self.attachments {
            let gap = if content.is_empty() { "" } else { "\n\n" };
            let name = if name.is_empty() { String::new() } else { format!(" name={name:?}") };
            let end = if text.ends_with('\n') { "" } else { "\n" };
            *content.to_mut() += &format!("{gap}<{kind}{name}>\n{text}{end}</{kind}>");
        }
        content
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub mime: String,
    pub base64: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reply {
    /// `provider/model`.
    pub model: String,
    pub text: String,
    pub reasoning: String,
    pub tool_calls: Vec<ToolCall>,
    pub usage: Option<Usage>,
    /// The output cap ended the reply.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Signatures and the like, which go back untouched and only to the model that made them.
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub state: serde_json::Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// An object, or the raw text of arguments that were not one.
    pub arguments: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Includes `cached`.
    pub input: u64,
    pub cached: u64,
    /// The part of `input` that was written to a cache, which some providers charge more for.
    #[serde(rename = "cacheWrite", skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    /// Includes reasoning.
    pub output: u64,
    /// In US dollars, as the provider reports it or the catalogue prices it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

fn is_zero(n: &u64) -> bool {
    *n == 0
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.cost = [self.cost, other.cost].into_iter().flatten().reduce(|a, b| a + b);
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<FileView>,
}

impl ToolResult {
    pub fn failure(call: &ToolCall, text: impl Into<String>) -> Self {
        Self { call_id: call.id.clone(), text: text.into(), failed: true, ..Self::default() }
    }
}

/// Which lines of which version of a file a message showed to the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileView {
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    pub hash: String,
    /// Counted from 0, without the end.
    pub lines: (usize, usize),
    pub total: usize,
}

/// A name that is not UTF-8 must not stop a chat from being saved.
pub fn lossy_path<S: serde::Serializer>(path: &std::path::Path, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&path.to_string_lossy())
}

/// The start of every request. It is stored, so that a resumed chat sends the same bytes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub instructions: String,
    pub tools: Vec<ToolSpec>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(alias = "step", alias = "content")]
    pub text: String,
    #[serde(default)]
    pub status: Status,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    #[serde(alias = "todo", alias = "to_do")]
    Pending,
    #[serde(alias = "current", alias = "active", alias = "doing", alias = "in-progress")]
    InProgress,
    #[serde(alias = "completed", alias = "complete")]
    Done,
}
