//! Pickers, with dialoguer, and typed answers, with the line editor.
//!
//! dialoguer's own text input cannot tell a paste from typing, and has no way out but Enter.

use super::indicator::Indicator;
use super::keys::{self, Key};
use crate::protocol::Choice;
use crate::render::{Theme, safe};
use crate::repl::desk::Desk;
use crate::repl::terminal::{self, Mode};
use crate::repl::{Action, Typed, paste};
use crossterm::event::{self, Event};
use dialoguer::FuzzySelect;
use nu_ansi_term::Style;
use parking_lot::Mutex;
use reedline::{
    EditCommand, EditMode, Emacs, Highlighter, PromptEditMode, Reedline, ReedlineEvent, ReedlineRawEvent, Signal,
    StyledText,
};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fmt, io};
use unicode_width::UnicodeWidthStr;

const PICKER_ROWS: usize = 12;
/// What the picker takes for typing when a paste begins: it drops the rest of the mark.
const START_MARK_TAIL: &str = "0~";
const REST_OF_PASTE: Duration = Duration::from_millis(20);

pub fn pick(desk: &Desk, title: &str, options: &[Choice]) -> io::Result<Option<usize>> {
    let ((width, height), theme) = (terminal::size(), desk.look().theme);
    let column =
        options.iter().map(|option| option.label.width()).filter(|cells| *cells < width / 2).max().unwrap_or_default();
    // The picker erases its rows by count, so none may wrap. It measures them in bytes.
    let row = |option: &Choice| {
        let padding = " ".repeat(column.saturating_sub(option.label.width()));
        let text = safe::inert(format!("{}{padding}  {}", option.label, option.detail).trim_end()).into_owned();
        crate::text::head(&safe::fit(&text, width.saturating_sub(3), "..."), width.saturating_sub(1)).to_owned()
    };
    terminal::write(&format!("{}\n", theme.strong.paint(title)));
    desk.modes.set(Mode::Picker);
    desk.expects_interrupt.store(true, SeqCst);
    let rows = PICKER_ROWS.min(height.saturating_sub(3)).max(1);
    let (look, mut search) = (PickerTheme { theme, after_paste: Cell::default() }, String::new());
    let picked = terminal::undisturbed(|| {
        loop {
            let picked = FuzzySelect::with_theme(&look)
                .items(options.iter().map(row))
                .with_initial_text(&search)
                .default(0)
                .max_length(rows)
                .report(false)
                .interact_opt();
            match look.after_paste.take() {
                Some(text) => search = text,
                None => break picked,
            }
        }
    });
    desk.halt_if_closing();
    desk.modes.set(Mode::Keys);
    match picked {
        // Ctrl+C also raised a signal, which clears the flag.
        Err(dialoguer::Error::IO(error)) if error.kind() == io::ErrorKind::Interrupted => Ok(None),
        other => {
            desk.expects_interrupt.store(false, SeqCst);
            let picked = other.map_err(io::Error::from)?;
            terminal::write(
                &picked
                    .map(|index| format!("  {}\n", theme.accent.paint(safe::inert(&options[index].label))))
                    .unwrap_or_default(),
            );
            Ok(picked)
        }
    }
}

struct PickerTheme {
    theme: Theme,
    /// The search with a paste added, which the picker is to open again with.
    after_paste: Cell<Option<String>>,
}

impl dialoguer::theme::Theme for PickerTheme {
    fn format_fuzzy_select_prompt(&self, f: &mut dyn fmt::Write, _: &str, typed: &str, cursor: usize) -> fmt::Result {
        // This runs after every key, so a paste is taken here before a line end in it can pick.
        let (before, after) = typed.split_at(cursor);
        if let Some(before) = before.strip_suffix(START_MARK_TAIL).filter(|_| terminal::has_input(REST_OF_PASTE)) {
            let pasted = paste::read_on(paste::START, Duration::ZERO, Duration::ZERO).map_err(|_| fmt::Error)?;
            let words = paste::text(&pasted).split_whitespace().collect::<Vec<_>>().join(" ");
            self.after_paste.set(Some(format!("{before}{words}{after}")));
            return Err(fmt::Error);
        }
        let room = terminal::size().0.saturating_sub(3);
        match typed {
            "" => write!(
                f,
                "  {}",
                self.theme.dim.paint(safe::fit("Type to search · Enter picks · Esc closes", room, ""))
            ),
            typed => write!(f, "  {}", safe::fit(&safe::inert(typed), room, "…")),
        }
    }

    fn format_fuzzy_select_prompt_item(
        &self,
        f: &mut dyn fmt::Write,
        text: &str,
        is_active: bool,
        _: bool,
        _: &fuzzy_matcher::skim::SkimMatcherV2,
        _: &str,
    ) -> fmt::Result {
        if is_active {
            write!(f, "{}", self.theme.accent.bold().paint(format!("› {text}")))
        } else {
            write!(f, "  {text}")
        }
    }
}

pub fn read_answer(desk: &Desk, prompt: &str, initial: &str, secret: bool) -> io::Result<Option<Typed>> {
    let pasted = Arc::new(AtomicBool::new(false));
    let action = Arc::new(Mutex::new(None));
    let keys = AnswerKeys { inner: Emacs::default(), pasted: pasted.clone(), action: action.clone() };
    let mut editor = Reedline::create().with_edit_mode(Box::new(keys)).with_highlighter(Box::new(Mask(secret)));
    editor.run_edit_commands(&[EditCommand::InsertString(initial.into())]);
    let label = Some(format!("{} ", desk.look().theme.strong.paint(prompt)));
    let indicator = Indicator { label, style: Style::new(), is_searching: &false.into() };
    let mut text = loop {
        desk.halt_if_closing();
        match editor.read_line(&indicator)? {
            Signal::Success(text) => break text,
            Signal::HostCommand(_) => {}
            _ => return Ok(None),
        }
        let (line, action) = (editor.current_buffer_contents(), action.lock().take());
        match action {
            Some(Action::Suspend) => desk.suspend(),
            Some(Action::CtrlC) if !line.is_empty() => {
                editor.run_edit_commands(&[EditCommand::Clear]);
                pasted.store(false, SeqCst);
            }
            _ => {
                if !secret && line != initial {
                    desk.draft.lock().add(line);
                }
                terminal::write("\n\x1b[J");
                return Ok(None);
            }
        }
    };
    // Where the terminal does not mark pastes, more text straight after Enter gives one away.
    let mut rest = crate::repl::draft::Draft::default();
    while event::poll(Duration::from_millis(5))? {
        match keys::classify(&event::read()?) {
            Key::Submit { .. } => Key::Newline.apply(&mut rest),
            key => key.apply(&mut rest),
        }
    }
    let rest = rest.take();
    if !rest.trim().is_empty() {
        text = format!("{text}\n{rest}");
    }
    Ok(Some(Typed { text, pasted: pasted.load(SeqCst) }))
}

struct AnswerKeys {
    inner: Emacs,
    pasted: Arc<AtomicBool>,
    /// What the key that ended the wait stands for.
    action: Arc<Mutex<Option<Action>>>,
}

impl EditMode for AnswerKeys {
    fn parse_event(&mut self, raw: ReedlineRawEvent) -> ReedlineEvent {
        let event = Event::from(raw);
        match keys::classify(&event) {
            Key::Action(action @ (Action::Escape | Action::CtrlC | Action::Suspend)) => {
                self.action.lock().get_or_insert(action);
                return ReedlineEvent::ExecuteHostCommand(String::new());
            }
            Key::Paste(_) => self.pasted.store(true, SeqCst),
            _ => {}
        }
        ReedlineRawEvent::try_from(event).map_or(ReedlineEvent::None, |raw| self.inner.parse_event(raw))
    }

    fn edit_mode(&self) -> PromptEditMode {
        self.inner.edit_mode()
    }
}

/// Shows a secret as stars.
struct Mask(bool);

impl Highlighter for Mask {
    fn highlight(&self, line: &str, _: usize) -> StyledText {
        StyledText { buffer: vec![(Style::new(), if self.0 { "*".repeat(line.len()) } else { line.into() })] }
    }
}
