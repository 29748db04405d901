//! Running commands through a helper process that outlives neither telex nor lets them do so.
//!
//! The helper ([`runner`]) is telex itself, started at a chat's first command. When its input
//! closes, however telex ended, it ends everything that it started.

mod capture;
mod frame;
#[cfg(target_os = "linux")]
mod restrict;
mod restrictions;
pub mod runner;
mod signals;
#[cfg(target_os = "linux")]
mod syscalls;

pub use capture::Capture;
#[cfg(target_os = "linux")]
pub use restrict::hide_arguments;
pub use restrictions::{Grant, Landlock, Restrictions};
pub use signals::Signals;

use crate::error::{Error, Result, describe};
use frame::{Exit, Frame, Kind, Start};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

/// How long a helper gets to start, and then to answer or to end.
const START_LIMIT: Duration = Duration::from_secs(10);
const REPLY_LIMIT: Duration = Duration::from_secs(2);

/// Tools that would wait for a person are told that there is none.
const UNATTENDED: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
];

/// The path that starts this very program, even after its file has been replaced.
pub fn own_program() -> PathBuf {
    let live = Path::new("/proc/self/exe");
    if live.exists() { live.into() } else { std::env::current_exe().unwrap_or_else(|_| "telex".into()) }
}

type Listeners = Arc<Mutex<Option<HashMap<u32, mpsc::Sender<Frame>>>>>;

/// A running helper.
pub struct Shell {
    requests: mpsc::UnboundedSender<Frame>,
    /// `None` once the helper has gone.
    listeners: Listeners,
    next_id: AtomicU32,
    child: Mutex<Option<Child>>,
}

pub enum Progress {
    Output(Vec<u8>),
    /// `code` is 128 + n for signal n. `survivors` counts what it left running.
    Exited {
        code: i32,
        survivors: bool,
    },
}

/// A running command. Dropping it before it has exited ends its whole process group.
pub struct Running {
    id: u32,
    frames: mpsc::Receiver<Frame>,
    requests: mpsc::UnboundedSender<Frame>,
    exited: bool,
}

impl Shell {
    /// Starts the helper and waits until it is ready, or says why it is not.
    /// `command` must end up running [`runner::serve`].
    pub async fn start(command: Command, restrictions: Option<Restrictions>) -> Result<Self, String> {
        let shell = Self::spawn(command).map_err(|error| describe(&error))?;
        let reply = shell.ask(Kind::Prepare, &restrictions, START_LIMIT).await;
        if reply.as_ref().is_some_and(Vec::is_empty) {
            return Ok(shell);
        }
        let mut child = shell.child.lock().take().expect("not closed yet");
        let _ = child.start_kill();
        let mut complaint = reply.unwrap_or_default();
        if let Some(errors) = child.stderr.take().filter(|_| complaint.is_empty()) {
            let _ = timeout(REPLY_LIMIT, errors.take(1024).read_to_end(&mut complaint)).await;
        }
        let complaint = String::from_utf8_lossy(&complaint);
        Err(complaint.trim().lines().next().unwrap_or("it did not start").trim_end_matches('.').into())
    }

    fn spawn(mut command: Command) -> std::io::Result<Self> {
        command.envs(UNATTENDED.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, it survives a signal to ours long enough to clean up.
        let mut child = command.process_group(0).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both were piped");
        let (requests, mut outbox) = mpsc::unbounded_channel::<Frame>();
        tokio::spawn(async move {
            while let Some(frame) = outbox.recv().await.filter(|frame| frame.kind != Kind::Close) {
                let _ = input.write_all(&frame.encode()).await;
            }
        });
        let listeners = Listeners::new(Mutex::new(Some(HashMap::new())));
        tokio::spawn(deliver(BufReader::with_capacity(1 << 16, output), listeners.clone()));
        Ok(Self { requests, listeners, next_id: AtomicU32::new(0), child: Mutex::new(Some(child)) })
    }

    pub fn is_alive(&self) -> bool {
        self.listeners.lock().is_some()
    }

    /// Whether it is certain that no command has left a process running.
    pub async fn is_idle(&self) -> bool {
        self.ask(Kind::Idle, &(), REPLY_LIMIT).await.is_some_and(|reply| reply == b"true")
    }

    async fn ask(&self, kind: Kind, question: &impl serde::Serialize, limit: Duration) -> Option<Vec<u8>> {
        let (_, mut replies) = self.request(kind, question);
        Some(timeout(limit, replies.recv()).await.ok()??.payload)
    }

    fn request(&self, kind: Kind, body: &impl serde::Serialize) -> (u32, mpsc::Receiver<Frame>) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, frames) = mpsc::channel(16);
        if let Some(listeners) = &mut *self.listeners.lock() {
            listeners.insert(id, sender);
        }
        let _ = self.requests.send(Frame::json(id, kind, body));
        (id, frames)
    }

    pub fn run(&self, command: &str, cwd: &Path) -> Running {
        let (id, frames) = self.request(Kind::Start, &Start { command: command.into(), cwd: cwd.into() });
        Running { id, frames, requests: self.requests.clone(), exited: false }
    }

    /// Ends the helper, and waits until everything that it started is gone.
    pub async fn close(&self) {
        let _ = self.requests.send(Frame::empty(0, Kind::Close));
        let child = self.child.lock().take();
        if let Some(mut child) = child {
            let _ = timeout(REPLY_LIMIT, child.wait()).await;
        }
    }
}

async fn deliver(mut output: impl tokio::io::AsyncRead + Unpin, listeners: Listeners) {
    while let Ok(frame) = Frame::read(&mut output).await {
        let listener = listeners.lock().as_mut().and_then(|listeners| match frame.kind {
            Kind::Output => listeners.get(&frame.id).cloned(),
            _ => listeners.remove(&frame.id),
        });
        if let Some(listener) = listener {
            let _ = listener.send(frame).await;
        }
    }
    *listeners.lock() = None;
}

impl Running {
    pub async fn next(&mut self) -> Result<Progress> {
        let lost = || Error::failure("The shell ended unexpectedly.").hint("The next command starts a new one.");
        let frame = self.frames.recv().await.ok_or_else(lost)?;
        if frame.kind == Kind::Output {
            return Ok(Progress::Output(frame.payload));
        }
        self.exited = true;
        let Exit { code, survivors } = serde_json::from_slice(&frame.payload).map_err(|_| lost())?;
        Ok(Progress::Exited { code, survivors })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.exited {
            let _ = self.requests.send(Frame::empty(self.id, Kind::Kill));
        }
    }
}
