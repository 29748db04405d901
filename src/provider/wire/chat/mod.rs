//! The Chat Completions wire.

mod decode;
mod encode;
mod options;

use super::{Decoder, Outgoing};
use crate::provider::failure::Failure;
use crate::provider::{Assembly, Model, Request};

pub fn encode(model: &Model, request: &Request<'_>) -> Outgoing {
    Outgoing { path: "/chat/completions".into(), body: encode::encode(model, request), ..Outgoing::default() }
}

pub struct Reader;

impl Decoder for Reader {
    fn event(&mut self, data: &str, out: &mut Assembly) -> Result<(), Failure> {
        decode::decode(data, out)
    }
}
