//! The Chat Completions wire.

mod decode;
mod encode;

pub(super) use decode::decode;
pub(super) use encode::encode;
