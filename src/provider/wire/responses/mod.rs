//! The OpenAI Responses wire, over HTTP or a WebSocket.

mod connection;
mod decode;
mod encode;
mod exchange;
mod replay;
mod socket;

pub use decode::Reader;
pub use encode::encode;
pub use socket::{Socket, over_socket};

use crate::provider::Model;

const PATH: &str = "/responses";
/// The field of `Reply::state` that holds the reply's output items.
const ITEMS: &str = "output_items";

fn is_codex(model: &Model) -> bool {
    model.provider.row.name == "codex"
}
