//! Chats: an append-only log, and the state that follows from it.

mod find;
mod log;
mod unsent;

pub use find::Sessions;
pub use log::{FORMAT_VERSION, Record};
pub use unsent::{Unsent, UnsentFile};

use crate::error::{Error, Result};
use crate::protocol::{Head, Message, Step, ToolCall, ToolResult, Usage};
use log::Log;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Chat {
    pub id: String,
    /// `None` for a chat that is not stored.
    log: Option<Log>,
    state: State,
}

/// A pure function of the records on the path to the log's last entry.
#[derive(Default)]
pub struct State {
    pub head: Option<Arc<Head>>,
    /// Always valid to send: each call has its result, and each result its call.
    pub messages: Vec<Arc<Message>>,
    pub plan: Vec<Step>,
    pub model: Option<String>,
    pub usage: Usage,
    /// The size of the last request and its reply.
    pub context_tokens: u64,
    unanswered: Vec<ToolCall>,
}

pub const CANCELLED: &str = "Cancelled: telex was interrupted before this call finished, so it may have run in part.";

impl State {
    fn apply(&mut self, record: Record) {
        match record {
            Record::Head(head) => self.head = Some(head),
            Record::Plan { steps } => self.plan = steps,
            Record::Model { name } => self.model = Some(name),
            Record::Message(message) => self.add(message),
            Record::Unknown => {}
        }
    }

    fn add(&mut self, message: Arc<Message>) {
        match &*message {
            Message::Tool(result) => match self.unanswered.iter().position(|call| call.id == result.call_id) {
                Some(index) => drop(self.unanswered.remove(index)),
                None => return,
            },
            Message::User(_) => self.cancel_unanswered(),
            Message::Assistant(reply) => {
                self.cancel_unanswered();
                if let Some(usage) = reply.usage {
                    self.usage += usage;
                    self.context_tokens = usage.input.saturating_add(usage.output);
                }
                if reply.text.trim().is_empty() && reply.tool_calls.is_empty() {
                    return;
                }
                self.unanswered = reply.tool_calls.clone();
            }
        }
        self.messages.push(message);
    }

    fn cancel_unanswered(&mut self) {
        let results = self.unanswered.drain(..).map(|call| Message::Tool(ToolResult::failure(&call, CANCELLED)));
        self.messages.extend(results.map(Arc::new));
    }
}

impl Chat {
    /// Nothing is written until the first record. Without a `folder`, nothing ever is.
    pub fn new(folder: Option<PathBuf>, cwd: &Path) -> Self {
        let id: String = std::iter::repeat_with(|| fastrand::digit(36)).take(10).collect();
        let log = folder.map(|folder| Log::new(folder.join(format!("{id}.jsonl")), &id, cwd));
        Self { id, log, state: State::default() }
    }

    /// Opens a stored chat, with a notice for anything that had to be passed over.
    pub fn open(path: &Path, keep_writing: bool) -> Result<(Self, Option<String>)> {
        let loaded = Log::open(path, keep_writing)?;
        let mut state = State::default();
        loaded.records.into_iter().for_each(|record| state.apply(record));
        state.cancel_unanswered();
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let notice = (loaded.damaged > 0).then(|| {
            format!("Passed over {} in {}.", crate::text::count(loaded.damaged, "damaged line"), path.display())
        });
        Ok((Self { id, log: keep_writing.then_some(loaded.log), state }, notice))
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Where the chat is stored, once it is.
    pub fn path(&self) -> Option<&Path> {
        self.log.as_ref().and_then(Log::written_path)
    }

    /// The record takes effect even if it cannot be written; writing is tried again with the next.
    pub fn record(&mut self, record: Record) {
        if let Some(log) = &mut self.log {
            log.append(&record);
        }
        self.state.apply(record);
    }

    pub fn add(&mut self, message: Message) {
        self.record(Record::Message(Arc::new(message)));
    }

    /// Why the file is behind the chat, if it is.
    pub fn unsaved(&self) -> Option<Error> {
        self.log.as_ref()?.error.clone()
    }
}
