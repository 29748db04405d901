//! Everything that lasts as long as one chat: its log, what the model has seen, its shell.

use super::Run;
use crate::error::Result;
use crate::process::{self, Shell};
use crate::protocol::{Attachment, Head, Message};
use crate::session::{Chat, Record};
use crate::workspace::Seen;
use parking_lot::Mutex;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use tempfile::TempDir;

pub struct Conversation {
    pub chat: Mutex<Chat>,
    pub seen: Mutex<Seen>,
    /// The variables that commands do not get.
    withheld: Vec<String>,
    shell: Mutex<Option<Arc<Shell>>>,
    temp: Mutex<Option<TempDir>>,
    doing: Mutex<Option<(String, Instant)>>,
}

impl Conversation {
    pub fn new(chat: Chat, withheld: Vec<String>) -> Self {
        let seen = Mutex::new(Seen::from_messages(&chat.state().messages));
        Self {
            chat: Mutex::new(chat),
            seen,
            withheld,
            shell: Mutex::default(),
            temp: Mutex::default(),
            doing: Mutex::default(),
        }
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

    /// Records the run's model and the head of its requests. A chat keeps its instructions, so
    /// that the provider's cache holds; new ones come back as a note to append.
    pub(super) fn settle_head(&self, run: &Run) -> Option<Attachment> {
        let mut chat = self.chat.lock();
        if chat.state().model != Some(run.model.name()) {
            chat.record(Record::Model { name: run.model.name() });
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

    pub fn shell(&self) -> Result<Arc<Shell>> {
        let mut shell = self.shell.lock();
        if let Some(running) = shell.as_ref().filter(|running| running.is_alive()) {
            return Ok(running.clone());
        }
        let mut command = tokio::process::Command::new(process::own_program());
        command.arg(process::runner::ARGUMENT);
        for variable in &self.withheld {
            command.env_remove(variable);
        }
        Ok(shell.insert(Arc::new(Shell::start(command)?)).clone())
    }

    /// A new file that only the user can read, and that goes when the chat is closed.
    pub fn temp_file(&self, suffix: &str) -> Option<(File, PathBuf)> {
        let mut temp = self.temp.lock();
        if temp.is_none() {
            *temp = tempfile::Builder::new()
                .prefix("telex-")
                .permissions(std::fs::Permissions::from_mode(0o700))
                .tempdir()
                .ok();
        }
        tempfile::Builder::new().prefix("").suffix(suffix).tempfile_in(temp.as_ref()?).ok()?.keep().ok()
    }

    /// Ends every process that the chat started, and removes its temporary files.
    pub async fn close(&self) {
        let shell = self.shell.lock().take();
        if let Some(shell) = shell {
            shell.close().await;
        }
        self.temp.lock().take();
    }
}
