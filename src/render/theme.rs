//! Colours. Text keeps the terminal's own, and accents are mid-tones, so both light and dark
//! backgrounds work without asking the terminal which it has.

use nu_ansi_term::{Color, Style};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Theme {
    pub accent: Style,
    /// Inline code and links.
    pub code: Style,
    /// Strings and numbers in highlighted code.
    pub literal: Style,
    pub strong: Style,
    pub emphasis: Style,
    pub underline: Style,
    pub struck: Style,
    pub dim: Style,
    pub good: Style,
    pub warning: Style,
    pub bad: Style,
}

/// Accent, code and literal, from the 256 colours: terminals redefine the first 16 at will.
const PALETTES: [(&str, [u8; 3]); 5] = [
    ("ember", [166, 130, 64]),
    ("ocean", [32, 30, 98]),
    ("matrix", [28, 64, 30]),
    ("rose", [168, 132, 66]),
    ("violet", [135, 62, 30]),
];

impl Theme {
    /// An unknown name gives the first theme.
    pub fn named(name: &str) -> Self {
        let none = Style::new();
        let (strong, dim, emphasis, underline) = (none.bold(), none.dimmed(), none.italic(), none.underline());
        let mono = Self { accent: strong, code: strong, strong, emphasis, underline, dim, ..Self::default() };
        if name == "mono" {
            return mono;
        }
        let paint = |colour| Color::Fixed(colour).normal();
        let (_, palette) = PALETTES.iter().find(|(known, _)| *known == name).unwrap_or(&PALETTES[0]);
        let [accent, code, literal] = palette.map(paint);
        let [good, warning, bad] = [28, 100, 160].map(paint);
        Self { accent, code, literal, struck: none.strikethrough(), good, warning, bad, ..mono }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::table::THEMES;

    fn colours(name: &str) -> Vec<Color> {
        let Theme { accent, code, literal, strong, emphasis, underline, struck, dim, good, warning, bad } =
            Theme::named(name);
        let styles = [accent, code, literal, strong, emphasis, underline, struck, dim, good, warning, bad];
        styles.iter().filter_map(|style| style.foreground).collect()
    }

    /// WCAG's relative luminance, for the 6x6x6 cube.
    fn luminance(colour: Color) -> f64 {
        let Color::Fixed(index @ 16..232) = colour else { panic!("{colour:?} is not in the cube") };
        let linear = |step: u8| match step % 6 {
            0 => 0.0,
            step => ((f64::from(55 + 40 * step) / 255.0 + 0.055) / 1.055).powf(2.4),
        };
        let index = index - 16;
        0.2126 * linear(index / 36) + 0.7152 * linear(index / 6) + 0.0722 * linear(index)
    }

    #[test]
    fn every_colour_can_be_read_on_white_and_on_black() {
        for colour in THEMES.iter().flat_map(|name| colours(name)) {
            let light = luminance(colour) + 0.05;
            assert!(1.05 / light >= 3.5 && light / 0.05 >= 3.5, "{colour:?}");
        }
    }

    #[test]
    fn each_name_has_its_own_theme_and_mono_has_no_colour() {
        for (at, name) in THEMES.iter().enumerate() {
            assert!(THEMES[..at].iter().all(|other| Theme::named(other) != Theme::named(name)), "{name}");
        }
        assert_eq!(colours("mono"), []);
        assert_eq!(Theme::named("unknown"), Theme::named(THEMES[0]));
    }
}
