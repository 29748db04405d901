//! The Bedrock ConverseStream wire.

mod decode;
mod encode;
mod frames;

pub use decode::Reader;
pub use encode::encode;
pub use frames::events;

/// This wire's entry in a reply's state.
const STATE: &str = "bedrock";
