//! The console for screen readers and simple terminals: whole lines, each printed once.
//!
//! The terminal itself edits the line during a turn and at a question, and always where it is
//! dumb. Otherwise the idle prompt is rustyline's.

mod editor;

use super::desk::Desk;
use super::terminal::{self, Mode};
use super::{Action, Console, Typed, paste};
use crate::protocol::{Choice, Level};
use crate::render::safe;
use crate::render::status::Status;
use crate::{commands, rank, text};
use std::io;
use std::sync::Arc;
use std::time::Duration;

const PROMPT: &str = "you: ";
const MENU_LINES: usize = 40;
/// Lines that come this close together were pasted.
const PASTE_GAP: Duration = Duration::from_millis(8);
/// A question waits until the user has stopped typing for this long.
const QUIET: Duration = Duration::from_millis(900);
/// The lengths of a line that the terminal has cut at its limit, with or without a paste's mark.
const CUT_LINE_BYTES: [usize; 2] = [4090, 4095];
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
    /// A paste, or a line that was cut. It waits for Enter.
    Held(String),
    /// A key that starts with Esc, and the text typed before it.
    Key(String, Option<Action>),
    End,
}

fn read_input() -> io::Result<String> {
    Ok(String::from_utf8_lossy(&paste::read_input()?).into_owned())
}

fn is_command(line: &str) -> bool {
    commands::split(line).is_some_and(|(name, _)| commands::find(name).is_ok())
}

/// What `input` comes to. `is_burst` if it was more than one line.
fn line_from(input: &str, is_burst: bool) -> Line {
    let (text, is_marked) = (paste::text(input), input.contains(paste::START));
    let is_cut = input.split(['\n', '\r', '\x1b']).any(|line| CUT_LINE_BYTES.contains(&line.len()));
    if is_cut {
        terminal::write(
            "\nnote: The terminal takes 4,095 bytes in a line, and may have cut this. For more, use /edit or @file.\n",
        );
    }
    // Only an Enter after the paste sends it, and lines that come together never start a shell.
    let is_held = is_cut
        || if is_marked {
            !input.contains(paste::END) || input.ends_with(paste::END)
        } else {
            is_burst && text.starts_with('!')
        };
    match text.strip_suffix('\n') {
        Some(line) if !is_held => Line::Text { text: line.into(), pasted: is_burst || is_marked },
        None if !is_held && !is_burst && !is_marked => Line::Text { text, pasted: false },
        _ => Line::Held(text),
    }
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

    /// Adds to `read` the line that the terminal is still holding, waiting `quiet` for more if there is any.
    fn take_pending(&self, read: &str, first: Duration, quiet: Duration) -> io::Result<String> {
        self.desk.modes.set(Mode::BareKeys { marks: !self.is_dumb });
        let pending = paste::read_on(read, first, quiet);
        self.use_lines(true);
        pending
    }

    fn take_half_line(&self) -> io::Result<String> {
        Ok(paste::text(&self.take_pending("", Duration::ZERO, Duration::ZERO)?))
    }

    fn read_line(&self) -> io::Result<Line> {
        let mut text = read_input()?;
        let first_length = text.len();
        if text.is_empty() {
            return Ok(Line::End);
        } else if is_command(&text) && text.ends_with('\n') {
            return Ok(line_from(&text, false));
        }
        while !text.ends_with('\x1b') && terminal::has_input(PASTE_GAP) {
            match read_input()? {
                nothing if nothing.is_empty() => break,
                more => text += &more,
            }
        }
        let Some(before) = text.strip_suffix('\x1b') else {
            // A paste's last line may have no end.
            let text = self.take_pending(&text, Duration::ZERO, PASTE_GAP)?;
            return Ok(line_from(&text, text.len() > first_length));
        };
        let sequence = self.take_pending("\x1b", Duration::from_millis(20), PASTE_GAP)?;
        terminal::write("\n");
        let action = match sequence.as_str() {
            "\x1b" => Some(Action::Escape),
            "\x1b\r" | "\x1b\n" => Some(Action::Submit { queue: true }),
            "\x1b[Z" => Some(Action::NEXT_MODE),
            marked if marked.contains(paste::START) => return Ok(line_from(&format!("{before}{marked}"), true)),
            _ => None,
        };
        Ok(Line::Key(before.into(), action))
    }

    /// With `keeps`, Esc moves what was typed to the draft.
    fn read_typed(&self, prompt: &str, secret: bool, keeps: bool) -> io::Result<Option<Typed>> {
        self.desk.modes.renew_paste_marks();
        self.use_lines(!secret);
        terminal::write(prompt);
        let (mut typed, mut was_held) = (String::new(), false);
        let answer = loop {
            self.use_lines(!secret);
            let has_keys = self.desk.mailbox.wait_for_keys()?;
            if self.desk.mailbox.take_ctrl_c() {
                if (std::mem::take(&mut typed) + &self.take_half_line()?).is_empty() {
                    break None;
                }
                was_held = false;
                terminal::write(&format!("\n{prompt}"));
                continue;
            } else if !has_keys {
                continue;
            }
            match self.read_line()? {
                Line::Text { text, pasted } => {
                    let text = (typed + &text).trim_end_matches('\n').into();
                    break Some(Typed { text, pasted: pasted || was_held });
                }
                Line::Held(text) => {
                    (typed, was_held) = (typed + &text, true);
                    terminal::write("\nnote: Enter answers with what was pasted, and Ctrl+C clears it.\n");
                }
                Line::End => break None,
                Line::Key(text, Some(Action::Escape)) => {
                    if keeps {
                        self.desk.draft.lock().add(&(typed + &text));
                    }
                    break None;
                }
                Line::Key(text, _) => typed += &text,
            }
        };
        self.use_lines(true);
        terminal::write(if secret || answer.is_none() { "\n" } else { "" });
        Ok(answer)
    }

    /// Adds what the terminal handed over to the draft, and says what to do, if anything.
    fn absorb(&mut self, line: Line) -> Option<Action> {
        let mut draft = self.desk.draft.lock();
        let action = match line {
            Line::End => Some(Action::CtrlD),
            Line::Held(text) => {
                draft.before_cursor += &text;
                terminal::write("\n");
                // The next wait reads the draft out.
                Some(Action::Mail)
            }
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
                let action = editor::edit_draft(&desk, PROMPT);
                desk.modes.renew_paste_marks();
                return action;
            }
        }
        self.announce_draft();
        terminal::write(if desk.is_busy() { "" } else { PROMPT });
        loop {
            let output = desk.take_output();
            terminal::write(&output);
            if desk.mailbox.take_ctrl_c() {
                terminal::write("\n");
                let half_line = self.take_half_line()?;
                desk.draft.lock().before_cursor += &half_line;
                // This may be the only key that interrupts, so it does that and keeps the line.
                return Ok(if desk.is_busy() && !half_line.is_empty() { Action::Escape } else { Action::CtrlC });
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
        let pending = paste::unmarked(&self.take_pending("", Duration::ZERO, QUIET)?);
        if pending.contains(['\x03', '\x1b']) {
            self.desk.app.interrupt();
        }
        if !pending.trim().is_empty() {
            self.desk.draft.lock().before_cursor += &paste::text(&pending);
            terminal::write("\nnote: What you were typing is kept in your draft.\n");
        }
        Ok(())
    }

    fn read_answer(&mut self, prompt: &str, initial: &str, secret: bool) -> io::Result<Option<Typed>> {
        let default = if initial.is_empty() { String::new() } else { format!("(Enter for {}) ", safe::inert(initial)) };
        let answer = self.read_typed(&format!("{prompt} {default}"), secret, !secret)?;
        Ok(answer.map(|typed| if typed.text.is_empty() { Typed { text: initial.into(), ..typed } } else { typed }))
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
            let answer =
                self.read_typed("Type a number, or a word to search for, or Enter to close: ", false, false)?;
            let pasted = answer.as_ref().is_some_and(|answer| answer.pasted);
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
            // A paste only searches.
            if let Some(index) = by_number.or(by_name).filter(|_| !pasted) {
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
