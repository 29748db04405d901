//! Turning events into strings. Nothing here touches a terminal.

pub mod activity;
pub mod diff;
pub mod markdown;
pub mod safe;
pub mod status;
mod theme;
mod transcript;

pub use theme::Theme;
pub use transcript::Transcript;

use crate::config::{Env, Settings, table};

/// How output should look.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Look {
    /// Words in place of symbols, and whole lines only.
    pub plain: bool,
    /// The default one writes no escape sequence at all.
    pub theme: Theme,
    pub width: usize,
}

impl Look {
    pub fn plain() -> Self {
        Self { plain: true, theme: Theme::default(), width: 200 }
    }

    /// For a terminal that is `width` cells wide.
    pub fn new(settings: &Settings, env: &Env, width: usize) -> Self {
        if settings.get(table::PLAIN) || env.is_dumb_terminal() {
            return Self::plain();
        }
        let theme = if env.get("NO_COLOR").is_some() { "mono".into() } else { settings.get(table::THEME) };
        Self { plain: false, theme: Theme::named(&theme), width }
    }
}
