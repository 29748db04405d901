//! The interactive front end.
//!
//! The main thread owns the terminal. Turns and commands run on a second thread, and reach it
//! only through the mailbox. A [`Console`] is what differs between the rich and the plain mode.

mod ask;
mod clipboard;
mod completion;
mod desk;
mod draft;
mod history;
mod mailbox;
mod notify;
mod paste;
mod plain;
mod rich;
mod session;
mod terminal;

use crate::app::App;
use crate::commands::Input;
use crate::error::{Cannot, Result};
use crate::process::Signals;
use crate::protocol::{Choice, Ui};
use desk::Desk;
use mailbox::Mailbox;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use tokio::runtime::Runtime;

/// Why a console stopped waiting.
#[derive(Debug, Clone, PartialEq)]
enum Action {
    /// The draft was sent, and is on the screen. With `queue`, it is for after the turn.
    Submit {
        queue: bool,
    },
    /// A key that stands for this command. The draft stays.
    Command(&'static str),
    /// A command that was typed beside the draft, which stays.
    Line(String),
    Escape,
    CtrlC,
    CtrlD,
    Suspend,
    /// A question or a result is in the mailbox.
    Mail,
}

impl Action {
    const NEXT_MODE: Self = Self::Command("/mode next");
    const PICK_MODEL: Self = Self::Command("/model");

    /// What Ctrl and a letter do. Those that also edit text do so unless the line is empty.
    fn for_control(letter: char) -> Option<Self> {
        Some(match letter {
            'c' => Self::CtrlC,
            'd' => Self::CtrlD,
            'z' => Self::Suspend,
            'k' => Self::Command("/help"),
            't' => Self::Command("/reasoning"),
            'o' => Self::Command("/show"),
            'g' => Self::Command("/edit"),
            _ => return None,
        })
    }

    fn needs_empty_line(&self) -> bool {
        matches!(self, Self::CtrlD | Self::Command("/help"))
    }
}

/// A line typed in answer to a question.
struct Typed {
    text: String,
    /// Some of it did not come key by key.
    pasted: bool,
}

trait Console {
    /// Prints what arrives, and lets the user work on the draft. No prompt is left drawn.
    fn wait(&mut self) -> io::Result<Action>;

    /// Moves whatever was typed before now into the draft, so that it cannot answer a question.
    fn set_typing_aside(&mut self) -> io::Result<()>;

    /// `None` if the user closed the question.
    fn read_answer(&mut self, prompt: &str, initial: &str, secret: bool) -> io::Result<Option<Typed>>;

    fn pick(&mut self, title: &str, options: &[Choice]) -> io::Result<Option<usize>>;
}

/// Runs `first`, and then a chat if `stays`. Returns the exit code.
pub fn run(
    runtime: Runtime,
    assemble: impl FnOnce(Ui) -> Result<Arc<App>>,
    first: Option<Input>,
    stays: bool,
) -> Result<u8> {
    let mailbox = Arc::new(Mailbox::new().cannot("create", "a pipe")?);
    let desk = Arc::new(Desk::new(assemble(Ui(mailbox.clone()))?, mailbox, runtime.handle().clone()));
    let signals = {
        let _inside = runtime.enter();
        Signals::new()?
    };
    let (watcher, modes, report_panic) = (desk.clone(), desk.modes.clone(), std::panic::take_hook());
    std::thread::spawn(move || {
        let signal = runtime.block_on(watch(&watcher, signals));
        // The main thread may be deep in a line editor, so the process ends from here.
        runtime.block_on(watcher.shut_down());
        // It may have been just about to switch to raw mode.
        std::thread::sleep(std::time::Duration::from_millis(30));
        watcher.modes.restore();
        std::process::exit(128 + i32::from(signal));
    });
    std::panic::set_hook(Box::new(move |panic| {
        // A panic on another thread only fails its own task.
        if std::thread::current().name() == Some("main") {
            modes.restore();
        }
        report_panic(panic);
    }));
    let code = session::Session::new(desk.clone()).run(first, stays);
    desk.runtime.block_on(desk.shut_down());
    // A terminal that cannot be read has hung up.
    Ok(code.unwrap_or(128 + libc::SIGHUP as u8))
}

/// Returns the first signal that is not just the Ctrl+C key.
async fn watch(desk: &Desk, mut signals: Signals) -> u8 {
    loop {
        match tokio::select! { signal = signals.next() => signal, () = terminal::hang_up() => libc::SIGHUP as u8 } {
            signal if i32::from(signal) != libc::SIGINT => return signal,
            _ if desk.expects_interrupt.swap(false, SeqCst) => {}
            _ if desk.look().plain => desk.mailbox.press_ctrl_c(),
            signal => return signal,
        }
    }
}
