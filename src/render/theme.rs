//! Colours. Text keeps the terminal's own, and accents are mid-tones, so both light and dark
//! backgrounds work without asking the terminal which it has.

use nu_ansi_term::{Color, Style};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Theme {
    pub accent: Style,
    /// Inline code and links.
    pub code: Style,
    pub strong: Style,
    pub dim: Style,
    pub good: Style,
    pub warning: Style,
    pub bad: Style,
}

impl Theme {
    pub fn coloured() -> Self {
        Self {
            accent: Color::Fixed(166).normal(),
            code: Color::Fixed(136).normal(),
            strong: Style::new().bold(),
            dim: Style::new().dimmed(),
            good: Color::Green.normal(),
            warning: Color::Yellow.normal(),
            bad: Color::Red.normal(),
        }
    }
}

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
}
