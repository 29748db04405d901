//! The Anthropic Messages wire.

mod decode;
mod encode;

pub use decode::Reader;
pub use encode::encode;

/// This wire's entry in a reply's state.
const STATE: &str = "anthropic";
