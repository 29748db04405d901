//! Everything that lasts as long as one chat: its log, what the model has seen, its shells and snapshots.

use super::{Checkpoints, Run};
use crate::gate::sandbox::Shells;
use crate::protocol::{Attachment, Head, Message};
use crate::session::{Chat, Record};
use crate::workspace::Seen;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Instant;

pub struct Conversation {
    pub chat: Mutex<Chat>,
    pub seen: Mutex<Seen>,
    pub shells: Shells,
    pub checkpoints: Checkpoints,
    doing: Mutex<Option<(String, Instant)>>,
}

impl Conversation {
    pub fn new(chat: Chat, shells: Shells, checkpoints: Checkpoints) -> Self {
        let seen = Mutex::new(Seen::from_messages(&chat.state().messages));
        Self { chat: Mutex::new(chat), seen, shells, checkpoints, doing: Mutex::default() }
    }

    pub fn add(&self, message: Message) {
        self.seen.lock().note(&message);
        self.chat.lock().add(message);
    }

    /// What the running turn is busy with, and since when.
    pub fn doing(&self) -> Option<(String, Instant)> {
        self.doing.lock().clone()
    }

    pub(super) fn set_doing(&self, what: Option<String>) {
        *self.doing.lock() = what.map(|what| (what, Instant::now()));
    }

    pub(super) fn request(&self) -> (Arc<Head>, Vec<Arc<Message>>) {
        let chat = self.chat.lock();
        (chat.state().head.clone().unwrap_or_default(), chat.state().messages.clone())
    }

    /// Starts an exchange, with the run's model and the head of its requests. A chat keeps its
    /// instructions, so that the provider's cache holds; new ones come back as a note to append.
    pub(super) fn settle_head(&self, run: &Run) -> Option<Attachment> {
        let _no_restore = self.checkpoints.await_restore();
        let mut chat = self.chat.lock();
        chat.record(Record::Turn);
        let (name, thinking) = (run.model.name(), run.model.options.thinking.clone());
        if chat.state().model.as_ref() != Some(&name) || chat.state().thinking != thinking {
            chat.record(Record::Model { name, thinking });
        }
        let (stored, tools) = (chat.state().head.clone(), run.tools.specs());
        let Some(head) =
            stored.filter(|head| head.tools.iter().map(|tool| &tool.name).eq(tools.iter().map(|tool| &tool.name)))
        else {
            chat.record(Record::Head(Arc::new(Head { instructions: run.instructions.clone(), tools })));
            return None;
        };
        let appended = chat.state().messages.iter().rev().find_map(|message| match &**message {
            Message::User(prompt) => prompt.attachments.iter().find(|attachment| attachment.kind == "instructions"),
            _ => None,
        });
        let in_force = appended.map_or(&head.instructions, |attachment| &attachment.text);
        (*in_force != run.instructions)
            .then(|| Attachment::new("instructions", "these replace the earlier ones", &run.instructions))
    }

    /// Ends every process that the chat started, and removes its temporary files.
    pub async fn close(&self) {
        self.shells.close().await;
        self.checkpoints.close();
    }
}
