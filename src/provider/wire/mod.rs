//! The five protocols. Each writes a request from the same history, and reads events into the same reply.

mod anthropic;
mod bedrock;
mod chat;
mod claude;
mod gemini;
mod history;
mod reading;
pub(super) mod responses;
mod tuning;

pub(super) use bedrock::events as binary_events;

use super::failure::Failure;
use super::{Assembly, Model, Request};
use serde_json::Value;

/// What Gemini takes in place of a signature, on a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wire {
    #[default]
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Bedrock,
}

/// A request, before it has an address or credentials.
#[derive(Debug, Default)]
pub struct Outgoing {
    /// What follows the base address, already percent-encoded. It may end in a query.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    /// JSON. With none, the request is a GET.
    pub body: Vec<u8>,
}

impl Outgoing {
    /// The history comes last, so that a request starts with the bytes of the one before.
    fn with_history(path: String, mut body: Value, field: &str, history: impl Iterator<Item = Value>) -> Self {
        body[field] = history.collect();
        Self { path, headers: Vec::new(), body: serde_json::to_vec(&body).expect("a body has only string keys") }
    }
}

/// An object without its fields that are null or an empty list or object.
fn without_blanks(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            other => !other.is_null(),
        });
    }
    object
}

/// A model's id as one part of a path. Bedrock's may be an ARN.
fn path_segment(id: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~@".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    id.bytes().map(encode).collect()
}

/// The header that every request on the Anthropic wire needs.
pub(super) fn anthropic_version() -> (&'static str, String) {
    ("anthropic-version", "2023-06-01".into())
}

/// Reads one reply's events, each as the JSON text of its data.
pub trait Decoder: Send {
    fn event(&mut self, data: &str, out: &mut Assembly) -> Result<(), Failure>;
}

impl Wire {
    pub fn encode(self, model: &Model, request: &Request<'_>) -> Outgoing {
        match self {
            Self::Chat => chat::encode(model, request),
            Self::Responses => responses::encode(model, request),
            Self::Anthropic => anthropic::encode(model, request),
            Self::Gemini => gemini::encode(model, request),
            Self::Bedrock => bedrock::encode(model, request),
        }
    }

    pub fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Chat => Box::new(chat::Reader),
            Self::Responses => Box::<responses::Reader>::default(),
            Self::Anthropic => Box::<anthropic::Reader>::default(),
            Self::Gemini => Box::<gemini::Reader>::default(),
            Self::Bedrock => Box::<bedrock::Reader>::default(),
        }
    }
}
