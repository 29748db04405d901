//! Getting the attention of a user who is looking elsewhere.

use super::clipboard::{is_remote, through_tmux};
use crate::config::Env;
use crate::render::safe;
use crate::text;

const TITLE: &str = "telex";
const MAX_CHARACTERS: usize = 200;

/// Returns what to write to the terminal, and tells the desktop if the terminal will not.
pub fn alert(text: &str, env: &Env, plain: bool) -> String {
    let Alert { sequence, desktop_body } = Alert::new(text, env, plain);
    if let Some(body) = desktop_body {
        // A slow or missing notification service must not hold up the prompt.
        let show = move || drop(notify_rust::Notification::new().appname(TITLE).summary(TITLE).body(&body).show());
        let _ = std::thread::Builder::new().name("notify".into()).spawn(show);
    }
    sequence
}

struct Alert {
    sequence: String,
    desktop_body: Option<String>,
}

impl Alert {
    fn new(text: &str, env: &Env, plain: bool) -> Self {
        let line = safe::inert(text).split_whitespace().collect::<Vec<_>>().join(" ");
        let line = text::clip(&line, MAX_CHARACTERS);
        let (terminal, in_tmux) = (Terminal::of(env), env.get("TMUX").is_some());
        let takes_sequences = !plain && !env.is_dumb_terminal();
        // A semicolon would start another field. The title also keeps OSC 9 from reading a number as a command.
        let field = line.replace(';', ",");
        let osc = if terminal.prefers_777 {
            format!("\x1b]777;notify;{TITLE};{field}\x07")
        } else {
            format!("\x1b]9;{TITLE}: {field}\x07")
        };
        let sequence = match (takes_sequences, in_tmux) {
            (false, _) => "\x07".into(),
            (true, false) => format!("\x07{osc}"),
            (true, true) => format!("\x07{}", through_tmux(&osc)),
        };
        // tmux passes nothing through unless it is set to.
        let terminal_shows_it = takes_sequences && terminal.shows_notifications && !in_tmux;
        let has_display = cfg!(target_os = "macos") || env.get("DISPLAY").or(env.get("WAYLAND_DISPLAY")).is_some();
        let desktop_body = (has_display && !is_remote(env) && !terminal_shows_it).then(|| without_markup(&line));
        Self { sequence, desktop_body }
    }
}

struct Terminal {
    prefers_777: bool,
    shows_notifications: bool,
}

impl Terminal {
    fn of(env: &Env) -> Self {
        let names = ["TERM", "TERM_PROGRAM", "LC_TERMINAL"].map(|name| env.get(name).unwrap_or_default());
        let names = names.join(" ").to_lowercase();
        let is_any = |known: &[&str]| known.iter().any(|name| names.contains(name));
        Self {
            prefers_777: is_any(&["foot", "rxvt"]) || env.get("VTE_VERSION").or(env.get("KONSOLE_VERSION")).is_some(),
            // VTE, Konsole and rxvt show them only in some builds.
            shows_notifications: is_any(&["iterm", "wezterm", "ghostty", "kitty", "foot"]),
        }
    }
}

/// Notification services other than macOS's read the body as markup.
fn without_markup(text: &str) -> String {
    if cfg!(target_os = "macos") {
        return text.into();
    }
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

// These stop at `Alert`, because `alert` would reach the real desktop.
#[cfg(test)]
mod tests {
    use super::*;

    fn planned(text: &str, variables: &[(&str, &str)], plain: bool) -> Alert {
        Alert::new(text, &[("TERM", "xterm")].iter().chain(variables).copied().collect(), plain)
    }

    #[test]
    fn each_terminal_gets_a_bell_and_at_most_one_sequence() {
        let sequence = |variables: &[_], plain| planned("Done", variables, plain).sequence;
        assert_eq!(sequence(&[], false), "\x07\x1b]9;telex: Done\x07");
        assert_eq!(sequence(&[("TERM", "foot")], false), "\x07\x1b]777;notify;telex;Done\x07");
        assert_eq!(sequence(&[("TMUX", "1")], false), "\x07\x1bPtmux;\x1b\x1b]9;telex: Done\x07\x1b\\");
        assert_eq!([sequence(&[], true), sequence(&[("TERM", "dumb")], false)], ["\x07"; 2]);
    }

    #[test]
    fn the_text_cannot_end_or_alter_the_sequence() {
        let alert = planned("4;1\x07\x1b\\\u{9c}\x18\r\nnext", &[], false);
        assert_eq!(alert.sequence, "\x07\x1b]9;telex: 4,1\\ next\x07");
        assert!(planned(&"long ".repeat(1000), &[], false).sequence.len() < 250);
    }

    #[test]
    #[cfg(not(target_os = "macos"))]
    fn a_local_desktop_is_told_unless_the_terminal_tells_it() {
        let body = |variables: &[_], plain| planned("<b> & c", variables, plain).desktop_body;
        let (display, kitty) = (("DISPLAY", "fake"), ("TERM", "xterm-kitty"));
        assert_eq!(body(&[display], false).unwrap(), "&lt;b&gt; &amp; c");
        assert!(body(&[display, kitty], true).is_some() && body(&[display, kitty, ("TMUX", "1")], false).is_some());
        for variables in [&[][..], &[display, kitty], &[display, ("SSH_TTY", "fake")]] {
            assert_eq!(body(variables, false), None);
        }
    }
}
