//! What the parts of telex say to each other: messages, events and questions.

mod event;
mod message;
mod question;

pub use event::*;
pub use message::*;
pub use question::*;
