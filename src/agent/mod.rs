//! The agent: one loop, and everything that a turn needs.

mod admit;
pub mod checkpoints;
mod conversation;
mod dispatch;
mod execute;
mod hooked;
mod inbox;
pub mod prompt;
mod repetition;
mod run;
mod tool;

pub use checkpoints::Checkpoints;
pub use conversation::Conversation;
pub use inbox::{Inbox, Waiting};
pub use tool::{Action, Context, Output, Tool, Toolbox, USE_TOOL};

use crate::gate::Gate;
use crate::gate::hooks::Caller;
use crate::protocol::Ui;
use crate::provider::Model;
use crate::workspace::Workspace;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// One turn of one conversation. [`Run::turn`] is the only agent loop.
pub struct Run {
    pub model: Model,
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
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub steps: u64,
    pub command_timeout: Duration,
}
