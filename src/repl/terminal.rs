//! The terminal's modes, and putting them back.

use crate::config::Env;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use std::io;
use std::time::Duration;

const PASTE_ON: &str = "\x1b[?2004h";
const PASTE_OFF: &str = "\x1b[?2004l";
/// Tells Shift+Enter from Enter. Key releases are never asked for.
const DISTINCT_KEYS_ON: &str = "\x1b[>1u";
const DISTINCT_KEYS_OFF: &str = "\x1b[<u";
const SHOW_CURSOR: &str = "\x1b[0m\x1b[?25h";

/// A terminal that has gone is noticed when it is next read.
pub fn write(text: &str) {
    let mut rest = text.as_bytes();
    while let Ok(written @ 1..) =
        rustix::io::retry_on_intr(|| if rest.is_empty() { Ok(0) } else { rustix::io::write(io::stdout(), rest) })
    {
        rest = &rest[written..];
    }
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

pub fn has_input(within: Duration) -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Timespec::try_from(within).ok().as_ref())
        .is_ok_and(|ready| ready > 0)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// As telex found it.
    Original,
    /// Key by key, with no echo and with pastes marked. It holds between two runs of the line
    /// editor as well, so that what is typed then is not echoed or altered.
    Keys,
    /// Key by key, to take a line that the terminal still holds.
    BareKeys { marks: bool },
    /// Key by key for a picker, which hides the cursor.
    Picker,
    /// The terminal's own line editing. With `escape`, Esc also hands the line over, and pastes are marked.
    Lines { echo: bool, escape: bool },
}

impl Mode {
    fn marks_pastes(self) -> bool {
        matches!(self, Self::Keys | Self::Picker | Self::BareKeys { marks: true } | Self::Lines { escape: true, .. })
    }
}

pub struct Modes {
    original: Option<Termios>,
    knows_distinct_keys: bool,
    /// The last mode that was set, and whether the terminal has since been given back for good.
    current: Mutex<(Mode, bool)>,
}

impl Modes {
    pub fn new(env: &Env) -> Self {
        let terminal =
            format!("{} {}", env.get("TERM").unwrap_or_default(), env.get("TERM_PROGRAM").unwrap_or_default())
                .to_lowercase();
        Self {
            original: termios::tcgetattr(io::stdin()).ok(),
            // Asking the terminal would cost a round trip at every start.
            knows_distinct_keys: ["kitty", "ghostty", "foot", "alacritty", "wezterm", "iterm"]
                .iter()
                .any(|name| terminal.contains(name)),
            current: Mutex::new((Mode::Original, false)),
        }
    }

    pub fn set(&self, mode: Mode) {
        if let (current, false) = &mut *self.current.lock() {
            self.apply(std::mem::replace(current, mode), mode);
        }
    }

    /// rustyline and shells switch the marks off behind them.
    pub fn renew_paste_marks(&self) {
        if matches!(*self.current.lock(), (mode, false) if mode.marks_pastes()) {
            write(PASTE_ON);
        }
    }

    /// Whatever a line editor or picker was in the middle of.
    pub fn restore(&self) {
        let (last, is_given_back) = &mut *self.current.lock();
        // The key mode is a stack, so it is left only once.
        self.apply(
            if std::mem::replace(is_given_back, true) && *last == Mode::Keys { Mode::Picker } else { *last },
            Mode::Original,
        );
    }

    fn apply(&self, old: Mode, new: Mode) {
        let distinct = |sequence| if self.knows_distinct_keys { sequence } else { "" };
        if old == Mode::Picker {
            write(SHOW_CURSOR);
        }
        if old.marks_pastes() != new.marks_pastes() {
            write(if new.marks_pastes() { PASTE_ON } else { PASTE_OFF });
        }
        match (old, new) {
            (Mode::Keys, Mode::Keys) => {}
            (_, Mode::Keys) => write(distinct(DISTINCT_KEYS_ON)),
            (Mode::Keys, _) => write(&[distinct(DISTINCT_KEYS_OFF), SHOW_CURSOR].concat()),
            _ => {}
        }
        let Some(mut settings) = self.original.clone() else { return };
        match new {
            Mode::Original => {}
            Mode::Keys | Mode::BareKeys { .. } | Mode::Picker => {
                settings.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
                settings.input_modes -= InputModes::ICRNL;
                settings.special_codes[SpecialCodeIndex::VMIN] = 1;
                settings.special_codes[SpecialCodeIndex::VTIME] = 0;
            }
            Mode::Lines { echo, escape } => {
                // Ctrl+C must not throw away a half-typed line.
                settings.local_modes |= LocalModes::NOFLSH;
                if !echo {
                    settings.local_modes -= LocalModes::ECHO;
                }
                if escape {
                    settings.special_codes[SpecialCodeIndex::VEOL] = 0x1b;
                }
            }
        }
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &settings);
    }

    /// Lends the terminal, as telex found it, to another program or to the shell.
    pub fn lend<T>(&self, borrower: impl FnOnce() -> T) -> T {
        let before = self.current.lock().0;
        self.set(Mode::Original);
        let result = borrower();
        self.set(before);
        result
    }
}

/// Ends when the terminal has gone. The signal for that may be ignored, or go only to a parent.
pub async fn hang_up() {
    use tokio::io::{Interest, unix::AsyncFd};
    // SAFETY: standard input stays open for the life of the process.
    match unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::ERROR) } {
        Ok(terminal) => drop(terminal.ready(Interest::ERROR).await),
        Err(_) => std::future::pending().await,
    }
}

/// Leaves signals to the other thread, for a reader that gives up at any signal.
pub fn undisturbed<T>(read: impl FnOnce() -> T) -> T {
    // SAFETY: the set is initialised before it is used, and only this thread's mask changes.
    let mask = |how| unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        for signal in [libc::SIGWINCH, libc::SIGCHLD, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
            libc::sigaddset(&mut signals, signal);
        }
        libc::pthread_sigmask(how, &signals, std::ptr::null_mut());
    };
    mask(libc::SIG_BLOCK);
    let result = read();
    mask(libc::SIG_UNBLOCK);
    result
}
