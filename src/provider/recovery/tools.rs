//! The tools that a call written as text may name, and the types of their arguments.

use super::json;
use crate::protocol::ToolSpec;
use crate::text;
use serde_json::Value;
use std::sync::Arc;

#[derive(Default)]
pub struct Tools(pub Arc<[ToolSpec]>);

impl Tools {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|tool| tool.name.as_str())
    }

    /// The declared name, from one such as `functions.read_file:0`.
    pub fn name(&self, written: &str) -> Result<String, String> {
        let bare = written.trim().trim_start_matches("functions.");
        let bare =
            bare.rsplit_once(':').filter(|(_, index)| index.parse::<u32>().is_ok()).map_or(bare, |(name, _)| name);
        self.names().find(|name| *name == bare).map(str::to_owned).ok_or_else(|| {
            let names: Vec<_> = self.names().collect();
            format!("there is no tool \"{}\". The tools are {}", text::clip(bare, 80), names.join(", "))
        })
    }

    /// An argument written as plain text, as the type that the tool declares. Where it declares none, the value
    /// stays text unless the model marked it as JSON.
    pub fn value(&self, tool: &str, key: &str, written: &str, is_marked_json: bool) -> Value {
        let schema = self.0.iter().find(|spec| spec.name == tool).map(|spec| &spec.parameters["properties"][key]);
        let kind = schema.map_or(&Value::Null, |schema| &schema["type"]);
        let may_be_text = kind == "string" || kind.as_array().is_some_and(|kinds| kinds.contains(&"string".into()));
        if !is_marked_json && (may_be_text || kind.is_null()) {
            return written.into();
        }
        let read = serde_json::from_str(written).ok().or_else(|| json::whole(written));
        read.or_else(|| written.trim().to_lowercase().parse::<bool>().ok().map(Value::Bool))
            .unwrap_or_else(|| written.into())
    }
}
