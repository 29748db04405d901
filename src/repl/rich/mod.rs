//! The console for terminals that can move the cursor.
//!
//! While a turn runs and the draft is empty there is no prompt: text is appended as it comes.
//! The first key opens the line editor, and from then on whole lines are printed above it.

mod editor;
mod indicator;
mod keys;
mod questions;

use super::desk::Desk;
use super::terminal::{self, Mode};
use super::{Action, Console, Typed};
use crate::protocol::Choice;
use crossterm::event::{self, Event};
use keys::Key;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// Text is written at most this often, so that a fast stream makes few writes.
const FRAME: Duration = Duration::from_millis(25);
/// How often the timer in the live rows is looked at.
const TIMER_TICK: Duration = Duration::from_millis(250);
/// OSC 133: output begins, and output has ended.
const MARK_OUTPUT: &str = "\x1b]133;C\x07";
const MARK_END: &str = "\x1b]133;D\x07";

pub struct Rich {
    desk: Arc<Desk>,
    /// Events that were read from the terminal and not used yet.
    unread: VecDeque<Event>,
    /// The rows drawn below the cursor. Drawn that way, one erase removes them, whatever a resize did.
    live: Vec<String>,
}

impl Rich {
    pub fn new(desk: Arc<Desk>) -> Self {
        desk.modes.set(Mode::Keys);
        Self { desk, unread: VecDeque::new(), live: Vec::new() }
    }

    fn next_event(&mut self) -> io::Result<Option<Event>> {
        if let Some(event) = self.unread.pop_front() {
            return Ok(Some(event));
        }
        // The library tells Ctrl+J from Enter only while it has set raw mode itself.
        crossterm::terminal::enable_raw_mode()?;
        let event = event::poll(Duration::ZERO).and_then(|ready| ready.then(event::read).transpose());
        crossterm::terminal::disable_raw_mode().and(event)
    }

    /// Applies the keys that were typed while no editor was open. Some ask for the editor.
    fn read_keys(&mut self, wants_editor: &mut bool) -> io::Result<Option<Action>> {
        while let Some(event) = self.next_event()? {
            let mut draft = self.desk.draft.lock();
            match keys::classify(&event) {
                Key::Submit { .. } if draft.before_cursor.ends_with('\\') => {
                    draft.before_cursor.pop();
                    draft.before_cursor.push('\n');
                }
                Key::Submit { queue } => return Ok(Some(Action::Submit { queue })),
                Key::Action(action) => return Ok(Some(action)),
                Key::Other => *wants_editor = true,
                key => key.apply(&mut draft),
            }
        }
        Ok(None)
    }

    fn draw(&mut self, output: &str, live: Vec<String>) {
        if output.is_empty() && live == self.live {
            return;
        }
        let mut frame = format!("{}{output}", if self.live.is_empty() { "" } else { "\x1b[J" });
        match live.len() {
            0 => {}
            1 => frame += &format!("{}\r", live[0]),
            rows => frame += &format!("{}\r\x1b[{}A", live.join("\n"), rows - 1),
        }
        self.live = live;
        terminal::write(&frame);
    }

    /// Streams with no prompt. `None` when it is the editor's turn.
    fn watch(&mut self) -> io::Result<Option<Action>> {
        let (desk, mut wants_editor, mut has_keys) = (self.desk.clone(), false, true);
        loop {
            if has_keys && let Some(action) = self.read_keys(&mut wants_editor)? {
                return Ok(Some(action));
            }
            let output = desk.take_output();
            let mut live = desk.transcript.lock().live();
            live.drain(..live.len().saturating_sub(terminal::size().1.saturating_sub(1).max(1)));
            self.draw(&output, live);
            let is_typing = wants_editor || !desk.draft.lock().is_empty();
            if is_typing || !desk.is_busy() {
                return Ok(None);
            } else if desk.mailbox.control_is_next() {
                return Ok(Some(Action::Mail));
            }
            has_keys = if output.is_empty() {
                desk.mailbox.wait(true, Some(TIMER_TICK))?
            } else {
                desk.mailbox.pause(FRAME)?
            };
        }
    }
}

impl Console for Rich {
    fn wait(&mut self) -> io::Result<Action> {
        let desk = self.desk.clone();
        let action = self.watch()?;
        self.draw("", Vec::new());
        let action = match action {
            Some(action @ Action::Submit { .. }) => {
                let text = desk.draft.lock().text();
                if !text.is_empty() {
                    desk.transcript.lock().input(&text);
                }
                action
            }
            Some(action) => action,
            None => {
                desk.flush();
                if !desk.is_busy() && desk.transcript.lock().take_gap() {
                    terminal::write(&format!("{MARK_END}\n"));
                }
                editor::edit_draft(&desk, &mut self.unread)?
            }
        };
        if matches!(action, Action::Submit { .. }) && !desk.is_busy() {
            terminal::write(MARK_OUTPUT);
        }
        Ok(action)
    }

    fn set_typing_aside(&mut self) -> io::Result<()> {
        while let Some(event) = self.next_event()? {
            match keys::classify(&event) {
                Key::Submit { .. } if self.desk.draft.lock().is_empty() => {}
                Key::Submit { .. } => Key::Newline.apply(&mut self.desk.draft.lock()),
                Key::Action(Action::Escape | Action::CtrlC) => self.desk.app.interrupt(),
                key => key.apply(&mut self.desk.draft.lock()),
            }
        }
        Ok(())
    }

    fn read_answer(&mut self, prompt: &str, initial: &str, secret: bool) -> io::Result<Option<Typed>> {
        questions::read_answer(&self.desk, prompt, initial, secret)
    }

    fn pick(&mut self, title: &str, options: &[Choice]) -> io::Result<Option<usize>> {
        questions::pick(&self.desk, title, options)
    }
}
