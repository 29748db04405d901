//! The console for screen readers and simple terminals: whole lines, each printed once.
//!
//! The terminal itself edits the line during a turn and at a question, and always where it is
//! dumb. Otherwise the idle prompt is rustyline's.

mod editor;

use super::desk::Desk;
use super::terminal::{self, Mode};
use super::{Action, Console, Typed};
use crate::protocol::{Choice, Level};
use crate::render::safe;
use crate::render::status::Status;
use crate::{rank, text};
use std::io;
use std::sync::Arc;
use std::time::Duration;

const PROMPT: &str = "you: ";
const MENU_LINES: usize = 40;
/// Lines that come this close together were pasted.
const PASTE_GAP: Duration = Duration::from_millis(8);
/// A question waits until the user has stopped typing for this long.
const QUIET: Duration = Duration::from_millis(900);
const FRAME: Duration = Duration::from_millis(25);

pub struct Plain {
    desk: Arc<Desk>,
    is_dumb: bool,
    /// The status as last announced.
    status: String,
    /// The draft as last announced.
    announced_draft: String,
}

/// What the terminal handed over.
enum Line {
    Text {
        text: String,
        pasted: bool,
    },
    /// A key that starts with Esc, and the text typed before it.
    Key(String, Option<Action>),
    End,
}

fn read_input() -> io::Result<String> {
    let mut buffer = [0; 8192];
    let length = rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut buffer))?;
    Ok(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

impl Plain {
    pub fn new(desk: Arc<Desk>) -> Self {
        let plain = Self {
            is_dumb: desk.app.launch.env.is_dumb_terminal(),
            desk,
            status: String::new(),
            announced_draft: String::new(),
        };
        plain.use_lines(true);
        plain
    }

    fn use_lines(&self, echo: bool) {
        self.desk.modes.set(Mode::Lines { echo, escape: !self.is_dumb });
    }

    /// Takes the line that the terminal is still holding, waiting `quiet` for more if there is any.
    fn take_pending(&self, first: Duration, quiet: Duration) -> io::Result<String> {
        self.desk.modes.set(Mode::BareKeys);
        let mut pending = String::new();
        while terminal::has_input(if pending.is_empty() { first } else { quiet }) {
            match read_input()? {
                nothing if nothing.is_empty() => break,
                more => pending += &more,
            }
        }
        self.use_lines(true);
        Ok(pending)
    }

    fn read_line(&self) -> io::Result<Line> {
        let mut text = read_input()?;
        if let Some(before) = text.strip_suffix('\x1b') {
            terminal::write("\n");
            let action = match self.take_pending(Duration::from_millis(20), Duration::ZERO)?.as_str() {
                "" => Some(Action::Escape),
                "\r" | "\n" => Some(Action::Submit { queue: true }),
                "[Z" => Some(Action::NEXT_MODE),
                _ => None,
            };
            return Ok(Line::Key(before.into(), action));
        } else if text.is_empty() {
            return Ok(Line::End);
        }
        let mut pasted = false;
        while !text.starts_with(['/', '!']) && terminal::has_input(PASTE_GAP) {
            match read_input()? {
                nothing if nothing.is_empty() => break,
                more => (text, pasted) = (text + &more, true),
            }
        }
        Ok(Line::Text { text: safe::inert(text.strip_suffix('\n').unwrap_or(&text)).into(), pasted })
    }

    /// Adds what the terminal handed over to the draft, and says what to do, if anything.
    fn absorb(&mut self, line: Line) -> Option<Action> {
        let mut draft = self.desk.draft.lock();
        let action = match line {
            Line::End => Some(Action::CtrlD),
            Line::Key(text, action) => {
                draft.before_cursor += &text;
                action
            }
            // A command is not the rest of a draft that cannot be seen.
            Line::Text { text, .. }
                if text.starts_with('/') && !draft.is_empty() && !draft.before_cursor.ends_with('\n') =>
            {
                Some(Action::Line(text))
            }
            Line::Text { text, .. } => match text.strip_suffix('\\') {
                Some(text) => {
                    draft.before_cursor += &format!("{text}\n");
                    self.announced_draft = draft.text();
                    None
                }
                None => {
                    draft.before_cursor += &text;
                    Some(Action::Submit { queue: false })
                }
            },
        };
        drop(draft);
        self.desk.save_unsent();
        action
    }

    /// The terminal cannot be handed text to edit, so a draft is read out instead.
    fn announce_draft(&mut self) {
        let draft = self.desk.draft.lock().text();
        if std::mem::replace(&mut self.announced_draft, draft.clone()) != draft && !draft.is_empty() {
            terminal::write(&format!(
                "draft: {}\nnote: What you type next is added to it. Enter sends it, and Ctrl+C clears it.\n",
                safe::inert(&draft)
            ));
        }
    }

    fn announce_status(&mut self) {
        let status = Status::of(&self.desk.app).words();
        if std::mem::replace(&mut self.status, status.clone()) != status {
            terminal::write(&status);
        }
    }
}

impl Console for Plain {
    fn wait(&mut self) -> io::Result<Action> {
        let desk = self.desk.clone();
        terminal::write(&desk.take_output());
        if !desk.is_busy() {
            self.announce_status();
            if !self.is_dumb && !terminal::has_input(Duration::ZERO) {
                return editor::edit_draft(&desk, PROMPT);
            }
        }
        self.announce_draft();
        terminal::write(if desk.is_busy() { "" } else { PROMPT });
        loop {
            let output = desk.take_output();
            terminal::write(&output);
            if desk.mailbox.take_ctrl_c() {
                terminal::write("\n");
                return Ok(Action::CtrlC);
            } else if desk.mailbox.control_is_next() {
                return Ok(Action::Mail);
            }
            let has_line = desk.mailbox.wait(true, None)? || (desk.is_busy() && desk.mailbox.pause(FRAME)?);
            if has_line && let Some(action) = self.read_line().map(|line| self.absorb(line))? {
                terminal::write(if action == Action::CtrlD { "\n" } else { "" });
                return Ok(action);
            }
        }
    }

    fn set_typing_aside(&mut self) -> io::Result<()> {
        let pending = self.take_pending(Duration::ZERO, QUIET)?.replace('\r', "\n");
        if pending.contains(['\x03', '\x1b']) {
            self.desk.app.interrupt();
        }
        if !pending.trim().is_empty() {
            self.desk.draft.lock().before_cursor += &safe::inert(&pending);
            terminal::write("\nnote: What you were typing is kept in your draft.\n");
        }
        Ok(())
    }

    fn read_answer(&mut self, prompt: &str, initial: &str, secret: bool) -> io::Result<Option<Typed>> {
        self.use_lines(!secret);
        terminal::write(&format!(
            "{prompt} {}",
            if initial.is_empty() { String::new() } else { format!("(Enter for {}) ", safe::inert(initial)) }
        ));
        let mut typed = String::new();
        let answer = loop {
            if !self.desk.mailbox.wait_for_keys()? {
                if self.desk.mailbox.take_ctrl_c() {
                    break None;
                }
                continue;
            }
            match self.read_line()? {
                Line::Text { text, .. } if text.is_empty() && typed.is_empty() => {
                    break Some(Typed { text: initial.into(), pasted: false });
                }
                Line::Text { text, pasted } => break Some(Typed { text: typed + &text, pasted }),
                Line::End | Line::Key(_, Some(Action::Escape)) => break None,
                Line::Key(text, _) => typed += &text,
            }
            self.use_lines(!secret);
        };
        self.use_lines(true);
        terminal::write(if secret || answer.is_none() { "\n" } else { "" });
        Ok(answer)
    }

    fn pick(&mut self, title: &str, options: &[Choice]) -> io::Result<Option<usize>> {
        let line = |index: &usize| {
            let Choice { label, detail } = &options[*index];
            safe::inert(&format!("{}. {label}{}{detail}\n", index + 1, if detail.is_empty() { "" } else { ": " }))
                .into_owned()
        };
        let mut listed: Vec<_> = (0..options.len()).collect();
        terminal::write(&format!("question: {title}\n"));
        loop {
            terminal::write(&listed.iter().take(MENU_LINES).map(line).collect::<String>());
            if let more @ 1.. = listed.len().saturating_sub(MENU_LINES) {
                terminal::write(&format!("and {}\n", text::count(more, "more choice")));
            }
            let answer = self.read_answer("Type a number, or a word to search for, or Enter to close:", "", false)?;
            let Some(typed) = answer.map(|answer| answer.text.trim().to_owned()).filter(|typed| !typed.is_empty())
            else {
                return Ok(None);
            };
            let by_number = typed
                .trim_end_matches('.')
                .parse::<usize>()
                .ok()
                .and_then(|n| n.checked_sub(1))
                .filter(|index| *index < options.len());
            let by_word =
                |option: &Choice| option.label.to_lowercase().split(' ').next() == Some(&typed.to_lowercase());
            let by_name = options
                .iter()
                .position(by_word)
                .filter(|_| options.iter().filter(|option| by_word(option)).count() == 1);
            if let Some(index) = by_number.or(by_name) {
                return Ok(Some(index));
            }
            let texts: Vec<_> = options.iter().map(|option| format!("{} {}", option.label, option.detail)).collect();
            listed = rank::best(&typed, texts.iter().map(String::as_str), MENU_LINES);
            if listed.is_empty() {
                self.desk.notice(Level::Info, format!("Nothing matches. The numbers go from 1 to {}.", options.len()));
                self.desk.flush();
            }
        }
    }
}
