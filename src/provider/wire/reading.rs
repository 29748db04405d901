//! What the decoders share.

use crate::protocol::Usage;
use crate::provider::Assembly;
use crate::provider::failure::{Class, Failure};
use serde::Deserialize;
use serde_json::Value;

const MAX_SOURCES: usize = 30;

pub fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data).map_err(|error| Failure::new(Class::Broken, format!("an event was not valid ({error})")))
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn filtered(reason: &str) -> Failure {
    Failure::new(Class::Broken, format!("the provider's content filter stopped it ({reason})")).last()
}

/// From fields that count fresh input, cache reads, cache writes and output apart.
pub fn itemised_usage(usage: &Value, fields: [&str; 4]) -> Usage {
    let [fresh, cached, cache_write, output] = fields.map(|field| usage[field].as_u64().unwrap_or(0));
    Usage { input: fresh.saturating_add(cached).saturating_add(cache_write), cached, cache_write, output, cost: None }
}

pub fn add_call(out: &mut Assembly, index: Option<u64>, id: &Value, name: &Value, arguments: String) {
    out.begin_call(index, &string(name));
    if let Some(call) = out.calls.last_mut() {
        (call.id, call.name, call.arguments) = (string(id), string(name), arguments);
    }
}

/// A fragment for a block that is not a call, such as a search that the provider runs, is dropped.
pub fn add_arguments(out: &mut Assembly, index: Option<u64>, fragment: &Value) {
    if let Some(call) = out.calls.iter_mut().rfind(|call| call.index == index) {
        call.arguments += fragment.as_str().unwrap_or_default();
    }
}

/// The pages that a provider's own search drew on, which arrive apart from the text.
#[derive(Default)]
pub struct Sources(Vec<String>);

impl Sources {
    pub fn add(&mut self, title: &Value, url: &Value) {
        let Some(url) = url.as_str() else { return };
        let line = format!("- [{}]({url})", title.as_str().unwrap_or(url));
        if self.0.len() < MAX_SOURCES && !self.0.contains(&line) {
            self.0.push(line);
        }
    }

    pub fn append_to(&mut self, out: &mut Assembly) {
        if !self.0.is_empty() {
            out.text(format!("\n\nSources:\n{}", std::mem::take(&mut self.0).join("\n")));
        }
    }
}
