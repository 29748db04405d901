//! The helper process: starts commands, passes their output on, and leaves nothing behind.

use super::Restrictions;
use super::frame::{Exit, Frame, Kind, Start};
use rustix::process::{self as sys, Pid, Signal, WaitOptions};
use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

/// The hidden first argument that makes telex this helper.
pub const ARGUMENT: &str = "--run-commands";

/// How long output is awaited after the shell has exited. A background child may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(50);
/// How long a process gets between being asked to end and being ended.
const GRACE: Duration = Duration::from_millis(200);

pub fn serve() -> io::Result<()> {
    // With no controlling terminal, nothing can prompt for a password.
    detach_from_terminal();
    // Orphans come to us, even those that left their group, so that they can be ended too.
    #[cfg(target_os = "linux")]
    sys::set_child_subreaper(Some(sys::getpid()))?;
    let mut runner = Runner { shell: find_shell(), groups: HashMap::new(), waiting: HashMap::new() };
    let result = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(runner.serve());
    runner.end_everything();
    result
}

fn restrict(restrictions: Option<Restrictions>) -> Result<(), String> {
    match restrictions {
        None => Ok(()),
        #[cfg(target_os = "linux")]
        Some(restrictions) => {
            super::restrict::apply(&restrictions).map_err(|error| format!("cannot restrict: {error}"))
        }
        #[cfg(not(target_os = "linux"))]
        Some(_) => Err("only Linux can restrict a running process".into()),
    }
}

fn detach_from_terminal() {
    // A group's leader cannot start a session, but it can let go of the terminal.
    if sys::setsid().is_err()
        && let Ok(terminal) = std::fs::File::open("/dev/tty")
    {
        // SAFETY: the descriptor is open, and this request takes no argument.
        unsafe { libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(&terminal), libc::TIOCNOTTY as _) };
    }
}

/// Models write bash, whatever the user's own shell is.
pub fn find_shell() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).chain(["/bin".into()]);
    folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file()).unwrap_or("/bin/sh".into())
}

struct Runner {
    shell: PathBuf,
    /// The process groups that still have members, by command.
    groups: HashMap<u32, Pid>,
    waiting: HashMap<Pid, oneshot::Sender<i32>>,
}

impl Runner {
    async fn serve(&mut self) -> io::Result<()> {
        let mut input = BufReader::new(pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?);
        let (sender, mut requests) = mpsc::unbounded_channel();
        tokio::spawn(
            async move { while Frame::read(&mut input).await.is_ok_and(|frame| sender.send(frame).is_ok()) {} },
        );
        let (mut child_ended, mut terminate) = (signal(SignalKind::child())?, signal(SignalKind::terminate())?);
        loop {
            tokio::select! {
                _ = child_ended.recv() => drop(self.reap()),
                _ = terminate.recv() => return Ok(()),
                request = requests.recv() => match request {
                    Some(Frame { id, kind: Kind::Start, payload }) => {
                        if let Err(error) = self.start(id, serde_json::from_slice(&payload)?) {
                            let payload = format!("Cannot run the command: {}.", crate::error::describe(&error)).into();
                            send(&Frame { id, kind: Kind::Output, payload });
                            send(&Frame::json(id, Kind::Exit, &Exit { code: 126, survivors: false }));
                        }
                    }
                    Some(Frame { id, kind: kind @ Kind::Prepare, payload }) => {
                        let failure = restrict(serde_json::from_slice(&payload)?).err();
                        send(&Frame { id, kind, payload: failure.clone().unwrap_or_default().into() });
                        if let Some(failure) = failure {
                            return Err(io::Error::other(failure));
                        }
                    }
                    Some(Frame { id, kind: kind @ Kind::Idle, .. }) => send(&Frame::json(id, kind, &self.is_idle())),
                    Some(Frame { id, .. }) => self.kill(id),
                    None => return Ok(()),
                },
            }
        }
    }

    fn start(&mut self, id: u32, start: Start) -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&self.shell);
        command.arg("-c").arg(&start.command).current_dir(&start.cwd).process_group(0);
        // `reap` waits for it, along with any orphans.
        let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (pid, (exited, exit)) = (Pid::from_child(&child), oneshot::channel());
        self.groups.insert(id, pid);
        self.waiting.insert(pid, exited);
        tokio::spawn(relay(id, pid, pipe::Receiver::from_owned_fd(reader.into())?, exit));
        Ok(())
    }

    fn kill(&self, id: u32) {
        if let Some(&group) = self.groups.get(&id) {
            let _ = sys::kill_process_group(group, Signal::TERM);
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                let _ = sys::kill_process_group(group, Signal::KILL);
            });
        }
    }

    /// Collects the children that have ended, and says whether any are left.
    fn reap(&mut self) -> bool {
        let any_left = loop {
            let (pid, status) = match sys::wait(WaitOptions::NOHANG) {
                Ok(Some(ended)) => ended,
                other => break other.is_ok(),
            };
            if let Some(exited) = self.waiting.remove(&pid) {
                let _ = exited.send(status.exit_status().or(status.terminating_signal().map(|n| 128 + n)).unwrap_or(1));
            }
        };
        // An empty group's number may be given to a stranger.
        self.groups.retain(|_, group| sys::test_kill_process_group(*group).is_ok());
        any_left
    }

    fn is_idle(&mut self) -> bool {
        !self.reap() && self.groups.is_empty()
    }

    fn end_everything(&mut self) {
        let began = Instant::now();
        self.signal_all(Signal::TERM);
        while !self.is_idle() && began.elapsed() < GRACE * 5 {
            if began.elapsed() > GRACE {
                self.signal_all(Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn signal_all(&self, signal: Signal) {
        for group in self.groups.values() {
            let _ = sys::kill_process_group(*group, signal);
        }
        let children = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        for child in children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
            let _ = sys::kill_process(child, signal);
        }
    }
}

async fn relay(id: u32, group: Pid, mut output: pipe::Receiver, mut exit: oneshot::Receiver<i32>) {
    let mut buffer = vec![0; 1 << 16];
    let mut pass_on = async || {
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            send(&Frame { id, kind: Kind::Output, payload: buffer[..length].to_vec() });
        }
    };
    let code = tokio::select! {
        code = &mut exit => code,
        () = pass_on() => exit.await,
    };
    let _ = tokio::time::timeout(DRAIN, pass_on()).await;
    let survivors = sys::test_kill_process_group(group).is_ok();
    send(&Frame::json(id, Kind::Exit, &Exit { code: code.unwrap_or(1), survivors }));
    // A server left running would die of a closed pipe.
    let _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
}

/// If telex has gone, its closed input ends this process a moment later.
fn send(frame: &Frame) {
    let bytes = frame.encode();
    let mut rest = bytes.as_slice();
    while !rest.is_empty() {
        match rustix::io::retry_on_intr(|| rustix::io::write(io::stdout(), rest)) {
            Ok(written) => rest = &rest[written..],
            Err(_) => return,
        }
    }
}
