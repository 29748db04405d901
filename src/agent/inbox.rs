//! What the user has sent while a turn was running.

use crate::protocol::Prompt;
use parking_lot::Mutex;
use std::sync::atomic::AtomicBool;
use tokio::sync::Notify;

#[derive(Debug, Clone)]
pub struct Waiting {
    pub prompt: Prompt,
    /// It joins the running turn at its next step. Otherwise it waits for the turn's end.
    pub steers: bool,
}

#[derive(Default)]
pub struct Inbox {
    pub waiting: Mutex<Vec<Waiting>>,
    /// After an interrupt or a failure, what waits is not sent until the user says so.
    pub is_held: AtomicBool,
    arrived: Notify,
}

impl Inbox {
    pub fn push(&self, waiting: Waiting) {
        self.waiting.lock().push(waiting);
        self.arrived.notify_one();
    }

    pub fn has_steering(&self) -> bool {
        self.waiting.lock().iter().any(|waiting| waiting.steers)
    }

    pub fn take_steering(&self) -> Vec<Prompt> {
        self.waiting.lock().extract_if(.., |waiting| waiting.steers).map(|waiting| waiting.prompt).collect()
    }

    /// A copy of the first message that steers, once there is one.
    pub(super) async fn await_steering(&self) -> Prompt {
        loop {
            let first = self.waiting.lock().iter().find(|waiting| waiting.steers).map(|waiting| waiting.prompt.clone());
            match first {
                Some(prompt) => return prompt,
                None => self.arrived.notified().await,
            }
        }
    }

    /// Says whether it was still there.
    pub(super) fn take_direction(&self, text: &str) -> bool {
        self.waiting.lock().extract_if(.., |waiting| waiting.steers && waiting.prompt.text == text).next().is_some()
    }
}
