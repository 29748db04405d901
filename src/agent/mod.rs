//! The agent: one loop, and everything that a turn needs.

mod admit;
mod ask;
pub mod checkpoints;
mod conversation;
mod dispatch;
mod execute;
mod hooked;
mod inbox;
pub mod prompt;
mod repetition;
mod run;
mod spending;
mod stand_ins;
mod tool;

pub use checkpoints::Checkpoints;
pub use conversation::Conversation;
pub use inbox::{Inbox, Waiting};
pub use tool::{Action, Context, Output, Tool, Toolbox, USE_TOOL};

use crate::config::Settings;
use crate::gate::Gate;
use crate::gate::hooks::Caller;
use crate::protocol::Ui;
use crate::provider::{Model, Providers};
use crate::workspace::Workspace;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// One turn of one conversation. [`Run::turn`] is the only agent loop.
pub struct Run {
    /// The chat's model.
    pub model: Model,
    /// The one that a route chose for this turn.
    pub routed: Option<Model>,
    pub instructions: String,
    pub tools: Arc<Toolbox>,
    pub conversation: Arc<Conversation>,
    pub workspace: Arc<Workspace>,
    pub gate: Arc<Gate>,
    pub hook_caller: Caller,
    pub limits: Limits,
    pub inbox: Arc<Inbox>,
    pub ui: Ui,
    pub cancel: CancellationToken,
    pub settings: Settings,
    pub providers: Providers,
    /// How many calls needed approval with nobody there to give it.
    pub refused: AtomicUsize,
    pub declared_tools: std::sync::OnceLock<Arc<[crate::protocol::ToolSpec]>>,
    pub tally: parking_lot::Mutex<spending::Tally>,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub steps: u64,
    pub command_timeout: Duration,
}
