//! Chats: an append-only log, and the state that follows from it.

mod find;
mod log;
mod unsent;

pub use find::Sessions;
pub use log::{FORMAT_VERSION, Record};
pub use unsent::{Unsent, UnsentFile};

use crate::error::{Error, Result};
use crate::protocol::{Head, Message, Step, ToolCall, ToolResult, Usage};
use log::{Entry, Log};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Chat {
    pub id: String,
    /// `None` for a chat that is not stored.
    log: Option<Log>,
    entries: Vec<Entry>,
    last_id: u64,
    state: State,
}

/// A pure function of the log: of the path to its last entry, except that `model` and `usage` outlast an undo.
#[derive(Default)]
pub struct State {
    pub head: Option<Arc<Head>>,
    /// Always valid to send: each call has its result, and each result its call.
    pub messages: Vec<Arc<Message>>,
    pub plan: Vec<Step>,
    pub model: Option<String>,
    /// The reasoning effort that goes with `model`.
    pub thinking: Option<String>,
    pub usage: Usage,
    /// The cost in `usage` leaves out a request whose price is not known.
    pub has_unpriced: bool,
    /// By model and image.
    pub image_texts: std::collections::HashMap<(String, String), String>,
    /// In milliseconds since 1970.
    pub last_reply_time: i64,
    /// The head has changed since the last reply.
    pub head_is_new: bool,
    /// The size of the last request and its reply.
    pub context_tokens: u64,
    pub exchanges: Vec<Exchange>,
    /// Set by an undo or a restore, until the next turn.
    pub redo: Option<Redo>,
    unanswered: Vec<ToolCall>,
}

/// A prompt and all that followed from it.
#[derive(Debug, Clone, Default)]
pub struct Exchange {
    /// The entry before it.
    pub parent: u64,
    /// The start of what the user typed.
    pub prompt: Option<String>,
    /// Its turn's, and those of any restores after it.
    pub checkpoints: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Redo {
    /// The entry to return to.
    pub leaf: u64,
    pub checkpoint: Option<String>,
}

pub const CANCELLED: &str = "Cancelled: telex was interrupted before this call finished, so it may have run in part.";

impl State {
    fn of(entries: &[Entry]) -> Self {
        let mut state = Self::default();
        entries.iter().for_each(|entry| state.account(&entry.record));
        log::path_to_leaf(entries).into_iter().for_each(|entry| state.apply(entry));
        state.cancel_unanswered();
        state
    }

    /// What counts whether or not it is on the path.
    fn account(&mut self, record: &Record) {
        match record {
            Record::Model { name, thinking } => (self.model, self.thinking) = (Some(name.clone()), thinking.clone()),
            Record::Message(message) if let Message::Assistant(reply) = &**message => {
                reply.usage.into_iter().for_each(|usage| self.spend(usage));
            }
            Record::Aside { usage, .. } => self.spend(*usage),
            Record::ImageText { model, image, text } => {
                drop(self.image_texts.insert((model.clone(), image.clone()), text.clone()))
            }
            _ => {}
        }
    }

    fn spend(&mut self, usage: Usage) {
        self.usage += usage;
        self.has_unpriced |= usage.cost.is_none();
    }

    fn apply(&mut self, entry: &Entry) {
        let checkpoints = self.exchanges.last_mut().map(|exchange| &mut exchange.checkpoints);
        match entry.record.clone() {
            Record::Head(head) => (self.head, self.head_is_new) = (Some(head), true),
            Record::Plan { steps } => self.plan = steps,
            Record::Message(message) => {
                if let Message::Assistant(_) = *message {
                    (self.last_reply_time, self.head_is_new) = (entry.time, false);
                }
                self.add(message);
            }
            Record::Turn => {
                self.exchanges.push(Exchange { parent: entry.parent, ..Exchange::default() });
                self.redo = None;
            }
            Record::Checkpoint { name } => checkpoints.into_iter().for_each(|all| all.push(name.clone())),
            Record::Unchanged => drop(checkpoints.and_then(Vec::pop)),
            Record::Undo { from, checkpoint } => self.redo = Some(Redo { leaf: from, checkpoint }),
            Record::Restore { checkpoint } => {
                checkpoints.into_iter().for_each(|all| all.push(checkpoint.clone()));
                self.redo = Some(Redo { leaf: entry.parent, checkpoint: Some(checkpoint) });
            }
            Record::Model { .. } | Record::Aside { .. } | Record::ImageText { .. } | Record::Redo | Record::Unknown => {
            }
        }
    }

    fn add(&mut self, message: Arc<Message>) {
        match &*message {
            Message::Tool(result) => match self.unanswered.iter().position(|call| call.id == result.call_id) {
                Some(index) => drop(self.unanswered.remove(index)),
                None => return,
            },
            Message::User(prompt) => {
                self.cancel_unanswered();
                if let Some(exchange) = self.exchanges.last_mut() {
                    exchange.prompt.get_or_insert_with(|| crate::text::clip(prompt.text.trim(), 60).into());
                }
            }
            Message::Assistant(reply) => {
                self.cancel_unanswered();
                if let Some(usage) = reply.usage {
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
        Self { id, log, entries: Vec::new(), last_id: 0, state: State::default() }
    }

    /// Opens a stored chat, with a notice for anything that had to be passed over.
    pub fn open(path: &Path, keep_writing: bool) -> Result<(Self, Option<String>)> {
        let loaded = Log::open(path, keep_writing)?;
        let (state, entries) = (State::of(&loaded.entries), loaded.entries);
        let last_id = entries.iter().map(|entry| entry.id).max().unwrap_or(0);
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let notice = (loaded.damaged > 0).then(|| {
            format!("Passed over {} in {}.", crate::text::count(loaded.damaged, "damaged line"), path.display())
        });
        Ok((Self { id, log: keep_writing.then_some(loaded.log), entries, last_id, state }, notice))
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Where the chat is stored, once it is.
    pub fn path(&self) -> Option<&Path> {
        self.log.as_ref().and_then(Log::written_path)
    }

    /// The id of the last entry.
    pub fn leaf(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.id)
    }

    /// The record takes effect even if it cannot be written; writing is tried again with the next.
    pub fn record(&mut self, record: Record) {
        self.record_after(self.leaf(), record);
    }

    /// Carries on from any earlier entry. Those that followed it stay in the log.
    pub fn record_after(&mut self, parent: u64, record: Record) {
        self.last_id += 1;
        let (entry, moves) = (Entry { id: self.last_id, parent, time: log::now(), record }, parent != self.leaf());
        if let Some(log) = &mut self.log {
            log.append(&entry);
        }
        self.state.account(&entry.record);
        self.state.apply(&entry);
        self.entries.push(entry);
        if moves {
            self.state = State::of(&self.entries);
        }
    }

    pub fn add(&mut self, message: Message) {
        self.record(Record::Message(Arc::new(message)));
    }

    /// Why the file is behind the chat, if it is.
    pub fn unsaved(&self) -> Option<Error> {
        self.log.as_ref()?.error.clone()
    }
}
