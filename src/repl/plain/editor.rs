//! The rustyline prompt, which echoes one character for one key.

use crate::config::table;
use crate::repl::desk::Desk;
use crate::repl::{Action, completion};
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Context, EditMode, Editor, Event, EventContext,
    EventHandler, KeyCode, KeyEvent, Modifiers, RepeatCount,
};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Clone)]
struct Hooks {
    desk: Arc<Desk>,
    /// What the key that ended the wait stands for.
    action: Arc<Mutex<Option<Action>>>,
    /// A backslash was used to start a new line. It stays on the screen, but not in the draft.
    continued: Arc<AtomicBool>,
}

pub fn edit_draft(desk: &Arc<Desk>, prompt: &str) -> io::Result<Action> {
    let is_vi = desk.app.setup().settings.get(table::EDIT_MODE) == "vi";
    let config = Config::builder().color_mode(ColorMode::Disabled).completion_type(CompletionType::List);
    let config = config.edit_mode(if is_vi { EditMode::Vi } else { EditMode::Emacs }).keyseq_timeout(Some(100)).build();
    let mut editor = Editor::with_history(config, MemHistory::new()).map_err(io::Error::other)?;
    let hooks = Hooks { desk: desk.clone(), action: Arc::default(), continued: Arc::default() };
    editor.set_helper(Some(hooks.clone()));
    editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(hooks.clone())));
    for line in &desk.history.lock().entries {
        let _ = editor.add_history_entry(line);
    }
    let (before, after) = {
        let draft = desk.draft.lock();
        (draft.before_cursor.clone(), draft.after_cursor.clone())
    };
    match editor.readline_with_initial(prompt, (&before, &after)) {
        Ok(line) => {
            hooks.keep(&line, usize::MAX);
            Ok(Action::Submit { queue: false })
        }
        Err(ReadlineError::Interrupted) => Ok(hooks.action.lock().take().unwrap_or(Action::CtrlC)),
        Err(ReadlineError::Eof) => Ok(Action::CtrlD),
        Err(error) => Err(io::Error::other(error)),
    }
}

impl Hooks {
    fn keep(&self, line: &str, cursor: usize) {
        let clean = |text: &str| if self.continued.load(SeqCst) { text.replace("\\\n", "\n") } else { text.into() };
        self.desk.draft.lock().set(&clean(line), clean(crate::text::head(line, cursor)).len());
        self.desk.save_unsent();
    }
}

impl ConditionalEventHandler for Hooks {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext<'_>) -> Option<Cmd> {
        let action = match *event.get(0)? {
            KeyEvent(KeyCode::Char('J'), Modifiers::CTRL) => return Some(Cmd::Newline),
            KeyEvent(KeyCode::Enter, _) if crate::text::head(context.line(), context.pos()).ends_with('\\') => {
                self.continued.store(true, SeqCst);
                return Some(Cmd::Newline);
            }
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => return Some(Cmd::AcceptLine),
            KeyEvent(KeyCode::BackTab, _) => Action::NEXT_MODE,
            KeyEvent(KeyCode::Char('m' | 'M'), Modifiers::ALT) => Action::PICK_MODEL,
            KeyEvent(KeyCode::Char(letter), Modifiers::CTRL) => Action::for_control(letter.to_ascii_lowercase())?,
            _ => return None,
        };
        if action.needs_empty_line() && !context.line().is_empty() {
            return None;
        }
        self.keep(context.line(), context.pos());
        *self.action.lock() = Some(action);
        Some(Cmd::Interrupt)
    }
}

/// Called after every change, which is how the desk learns what the draft is.
impl rustyline::hint::Hinter for Hooks {
    type Hint = String;

    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<String> {
        self.keep(line, cursor);
        None
    }
}

impl rustyline::completion::Completer for Hooks {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let before = crate::text::head(line, cursor);
        let found = completion::complete(&self.desk, before);
        let typed = before.split_at(found.start).1;
        // The editor completes to the choices' common start, which loose matches would spoil.
        let has_prefix_match = found.choices.iter().any(|choice| choice.label.starts_with(typed));
        let choices = found.choices.into_iter().filter(|choice| !has_prefix_match || choice.label.starts_with(typed));
        Ok((
            found.start,
            choices
                .map(|choice| if completion::is_partial(&choice) { choice.label } else { choice.label + " " })
                .collect(),
        ))
    }
}

impl rustyline::highlight::Highlighter for Hooks {}
impl rustyline::validate::Validator for Hooks {}
impl rustyline::Helper for Hooks {}
