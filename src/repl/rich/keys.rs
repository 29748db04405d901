//! What a key means to telex, whether or not the line editor is open.

use crate::repl::Action;
use crate::repl::draft::Draft;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

pub enum Key<'a> {
    Char(char),
    Paste(&'a str),
    Backspace,
    Newline,
    Submit {
        queue: bool,
    },
    Action(Action),
    /// One for the line editor.
    Other,
    /// Not a key at all.
    Nothing,
}

pub fn classify(event: &Event) -> Key<'_> {
    let (code, modifiers) = match event {
        Event::Paste(text) => return Key::Paste(text),
        Event::Key(KeyEvent { code, modifiers, kind, .. }) if *kind != KeyEventKind::Release => (*code, *modifiers),
        _ => return Key::Nothing,
    };
    match (code, modifiers) {
        (KeyCode::Enter, KeyModifiers::SHIFT) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => Key::Newline,
        (KeyCode::Enter, _) => Key::Submit { queue: modifiers == KeyModifiers::ALT },
        (KeyCode::Backspace, KeyModifiers::NONE) => Key::Backspace,
        (KeyCode::Char(c), KeyModifiers::NONE | KeyModifiers::SHIFT) => Key::Char(c),
        (KeyCode::Esc, _) => Key::Action(Action::Escape),
        (KeyCode::BackTab, _) => Key::Action(Action::NEXT_MODE),
        (KeyCode::Char('m'), KeyModifiers::ALT) => Key::Action(Action::PICK_MODEL),
        (KeyCode::Char(letter), KeyModifiers::CONTROL) => Action::for_control(letter).map_or(Key::Other, Key::Action),
        _ => Key::Other,
    }
}

impl Key<'_> {
    /// The little editing that is needed before the line editor has opened.
    pub fn apply(self, draft: &mut Draft) {
        match self {
            Self::Char(c) => draft.before_cursor.push(c),
            Self::Newline => draft.before_cursor.push('\n'),
            Self::Backspace => drop(draft.before_cursor.pop()),
            Self::Paste(text) => {
                let inserted = draft.paste(text);
                draft.before_cursor += &inserted;
            }
            _ => {}
        }
    }
}
