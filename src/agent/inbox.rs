//! What the user has sent while a turn was running.

use crate::protocol::Prompt;
use parking_lot::Mutex;

#[derive(Debug, Clone)]
pub struct Waiting {
    pub prompt: Prompt,
    /// It joins the running turn at its next step. Otherwise it waits for the turn's end.
    pub steers: bool,
}

#[derive(Default)]
pub struct Inbox(pub Mutex<Vec<Waiting>>);

impl Inbox {
    pub fn has_steering(&self) -> bool {
        self.0.lock().iter().any(|waiting| waiting.steers)
    }

    pub fn take_steering(&self) -> Vec<Prompt> {
        self.0.lock().extract_if(.., |waiting| waiting.steers).map(|waiting| waiting.prompt).collect()
    }
}
