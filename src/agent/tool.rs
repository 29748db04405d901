//! What a tool is: a row that turns arguments into an action, which declares its effects.

use super::Run;
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::gate::sandbox::Reach;
use crate::protocol::{Change, FileView, Image, Printed, ToolCall, ToolEnd, ToolSpec};
use crate::text;
use crate::workspace::Workspace;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub const USE_TOOL: &str = "use_tool";

/// A call whose arguments have been read.
pub trait Action: Send + Sync {
    /// The path or command, for the user.
    fn subject(&self) -> String;

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>>;

    /// The change that running would make. An error here spares the user a pointless question.
    fn preview(&self, _: &Context) -> Result<Option<Change>> {
        Ok(None)
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>>;
}

pub struct Context {
    pub run: Arc<Run>,
    /// As the gate judged them.
    pub effects: Vec<Effect>,
}

impl Context {
    /// The real path that the gate judged. Tools use it, and never resolve their argument again.
    pub fn target(&self) -> &Path {
        match self.effects.first() {
            Some(Effect::Read(path) | Effect::Write(path) | Effect::Delete(path)) => path,
            _ => &self.run.workspace.cwd,
        }
    }

    /// How far the gate let a command reach.
    pub fn reach(&self) -> Reach {
        if let Some(Effect::Execute(_, reach)) = self.effects.first() { *reach } else { Reach::Sandbox }
    }

    /// Does file work off the event loop.
    pub fn blocking(
        self,
        work: impl FnOnce(&Self) -> Result<Output> + Send + 'static,
    ) -> BoxFuture<'static, Result<Output>> {
        Box::pin(async {
            let finished = tokio::task::spawn_blocking(move || work(&self)).await;
            finished.unwrap_or_else(|_| Err(Error::failure("The tool crashed. This is a bug in telex.")))
        })
    }
}

#[derive(Debug, Default)]
pub struct Output {
    /// For the model.
    pub text: String,
    /// For the user, in a few words.
    pub summary: String,
    pub failed: bool,
    pub images: Vec<Image>,
    pub view: Option<FileView>,
    pub change: Option<Change>,
    pub printed: Option<Printed>,
}

impl Output {
    pub fn new(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { text: text.into(), summary: summary.into(), ..Self::default() }
    }

    pub fn into_end(self, id: &str, name: &str, elapsed: Duration) -> ToolEnd {
        let Self { text: output, summary, failed, change, printed, .. } = self;
        ToolEnd { id: id.into(), name: name.into(), output, summary, failed, change, printed, elapsed }
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self { failed: true, ..Self::new(error.to_string(), error.message) }
    }
}

type Parse = fn(Value) -> serde_json::Result<Box<dyn Action>>;

#[derive(Clone)]
pub struct Tool {
    pub name: &'static str,
    /// What other agents call it.
    pub aliases: &'static [&'static str],
    /// What the user is told that it does.
    pub verb: &'static str,
    pub description: &'static str,
    /// The JSON schema's `properties`.
    pub arguments: &'static str,
    pub required: &'static [&'static str],
    /// In every request. The others are reached through `use_tool`.
    pub direct: bool,
    pub parse: Parse,
}

impl Tool {
    pub fn parser<A: Action + DeserializeOwned + 'static>(arguments: Value) -> serde_json::Result<Box<dyn Action>> {
        Ok(Box::new(serde_json::from_value::<A>(arguments)?))
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|own| own.eq_ignore_ascii_case(name))
    }

    fn spec(&self) -> ToolSpec {
        spec(self.name, self.description.into(), self.arguments, self.required)
    }

    pub(super) fn schema(&self) -> String {
        json!(self.spec()).to_string()
    }

    /// `name(required, optional?)`, and the description's first sentence.
    fn signature(&self) -> String {
        let spec = self.spec();
        let names = spec.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
        let names: Vec<_> = names
            .map(|name| if self.required.contains(&&**name) { name.clone() } else { format!("{name}?") })
            .collect();
        format!("\n{}({}): {}", self.name, names.join(", "), self.description.split(". ").next().unwrap_or_default())
    }

    pub(super) fn action(&self, arguments: &Value) -> Result<Box<dyn Action>> {
        let wrong = |problem: String| {
            Error::failure(format!("Wrong arguments for {}: {problem}.", self.name)).hint(self.schema())
        };
        let Value::Object(fields) = arguments else {
            return Err(wrong(r"they are not a JSON object (in a string, write a backslash as \\)".into()));
        };
        (self.parse)(arguments.clone())
            .or_else(|error| (self.parse)(self.loosen(fields)).map_err(|_| wrong(error.to_string())))
    }

    /// Small models quote numbers, flags and lists, and send null for what they mean to leave out.
    fn loosen(&self, fields: &Map<String, Value>) -> Value {
        let properties = &self.spec().parameters["properties"];
        let unquote = |name: &str, value: &Value| match value {
            Value::String(text) if properties[name]["type"] != "string" => {
                serde_json::from_str(text).unwrap_or_default()
            }
            other => other.clone(),
        };
        fields
            .iter()
            .map(|(name, value)| (name.clone(), unquote(name, value)))
            .filter(|(_, value)| !value.is_null())
            .collect()
    }
}

fn spec(name: &str, description: String, properties: &str, required: &[&str]) -> ToolSpec {
    let properties: Value = serde_json::from_str(properties).expect("a tool's arguments are JSON");
    let mut parameters = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        parameters["required"] = json!(required);
    }
    ToolSpec { name: name.into(), description, parameters }
}

/// The tools of a run.
pub struct Toolbox(pub Vec<Tool>);

impl Toolbox {
    /// Every tool that a call may name, sent directly or not.
    pub(super) fn declared(&self) -> Arc<[ToolSpec]> {
        self.specs().into_iter().chain(self.0.iter().filter(|tool| !tool.direct).map(Tool::spec)).collect()
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        let mut specs: Vec<_> = self.0.iter().filter(|tool| tool.direct).map(Tool::spec).collect();
        let listed: String = self.0.iter().filter(|tool| !tool.direct).map(Tool::signature).collect();
        if !listed.is_empty() {
            let description = format!("Call one of these tools. Without arguments, returns its schema.{listed}");
            specs.push(spec(
                USE_TOOL,
                description,
                r#"{"name":{"type":"string"},"arguments":{"type":"object"}}"#,
                &["name"],
            ));
        }
        specs
    }

    /// The tool that a call means, seen through `use_tool`. No arguments is a request for its schema.
    pub(super) fn resolve(&self, call: &ToolCall) -> Result<(&Tool, Option<Value>)> {
        let (name, arguments) = match call.arguments.get("arguments").filter(|inner| !inner.is_null()) {
            _ if call.name != USE_TOOL => (call.name.as_str(), Some(call.arguments.clone())),
            inner => {
                let unquoted = inner.and_then(Value::as_str).and_then(|text| serde_json::from_str(text).ok());
                (call.arguments["name"].as_str().unwrap_or_default(), unquoted.or(inner.cloned()))
            }
        };
        let tool = self.0.iter().find(|tool| tool.answers_to(name)).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|tool| tool.name).collect();
            let hint = if names.is_empty() {
                "Answer without tools.".into()
            } else {
                format!("The tools are {}.", names.join(", "))
            };
            Error::failure(format!("There is no tool \"{}\".", text::clip(name, 80))).hint(hint)
        })?;
        Ok((tool, arguments))
    }
}
