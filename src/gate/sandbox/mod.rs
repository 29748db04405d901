//! Where a chat's commands run: in a sandbox if there is one, and on the host when they are let out.

mod bubblewrap;
mod confined;
mod diagnosis;
mod landlock;
mod layout;
mod mechanism;
mod seatbelt;
mod watch;

use super::Places;
use crate::config::Env;
use crate::error::{Error, Result};
use crate::process::{self, Running, Shell};
use crate::protocol::Ui;
use confined::Confined;
use parking_lot::Mutex;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;
use watch::Response;

const HOW_TO_GET_ONE: &str = "Install bubblewrap and allow user namespaces, or use Linux 6.2 or later with Landlock";

/// The `sandbox` settings, and what the sandbox has to know of its surroundings.
#[derive(Debug, Clone)]
pub struct Policy {
    /// `auto`, `workspace-write`, `read-only` or `off`.
    pub mode: String,
    pub network: bool,
    /// Real paths.
    pub writable: Vec<PathBuf>,
    pub places: Arc<Places>,
    pub env: Env,
    /// The variables that no command gets.
    pub withheld: Vec<String>,
}

/// How far a command may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    #[serde(alias = "none", alias = "")]
    Sandbox,
    /// The sandbox, with the network open.
    Network,
    Host,
}

impl Policy {
    fn confines_like(&self, other: &Self) -> bool {
        (&self.mode, self.network, &self.writable, &self.withheld, &self.places.roots)
            == (&other.mode, other.network, &other.writable, &other.withheld, &other.places.roots)
    }
}

/// A command that was started, for [`Shells::finish`].
pub struct Started {
    command: String,
    /// How far it really reaches, whatever was asked for.
    reach: Reach,
}

pub struct Shells {
    policy: Mutex<Policy>,
    state: tokio::sync::Mutex<State>,
    temp: Mutex<Option<TempDir>>,
}

#[derive(Default)]
struct State {
    /// What the rest was started with.
    policy: Option<Policy>,
    host: Option<Shell>,
    /// Once it has been tried: the sandbox, or why there is none.
    sandbox: Option<Result<Confined, String>>,
    /// The last command's, for what is found only when the chat closes.
    ui: Option<Ui>,
    /// What the user has been told and the model has not.
    untold: Vec<String>,
}

impl State {
    fn report(&mut self, notes: Vec<String>) {
        self.ui.iter().for_each(|ui| notes.iter().for_each(|note| ui.warn(note)));
        self.untold.extend(notes);
    }

    async fn check(&mut self, response: Response) {
        if let Some(Ok(sandbox)) = &mut self.sandbox {
            let notes = sandbox.check(response).await;
            self.report(notes);
        }
    }

    async fn close_host(&mut self) {
        if let Some(host) = self.host.take() {
            host.close().await;
        }
    }

    async fn close_sandbox(&mut self) {
        if let Some(Ok(sandbox)) = self.sandbox.take() {
            self.report(sandbox.close().await);
        }
    }
}

impl Shells {
    /// Does no work.
    pub fn new(policy: Policy) -> Self {
        Self { policy: Mutex::new(policy), state: Default::default(), temp: Mutex::default() }
    }

    /// The settings were read again. Running shells are replaced only if the policy differs.
    pub fn configure(&self, policy: Policy) {
        *self.policy.lock() = policy;
    }

    /// The state, with nothing left in it from an earlier policy.
    async fn state(&self) -> tokio::sync::MutexGuard<'_, State> {
        let mut state = self.state.lock().await;
        if !state.policy.as_ref().is_some_and(|old| old.confines_like(&self.policy.lock())) {
            let policy = self.policy.lock().clone();
            state.close_sandbox().await;
            if state.policy.as_ref().is_some_and(|old| old.withheld != policy.withheld) {
                state.close_host().await;
            }
            state.policy = Some(policy);
        }
        state
    }

    async fn sandbox<'a>(&self, state: &'a mut State) -> Result<Option<&'a mut Confined>> {
        let Some(policy) = state.policy.as_ref().filter(|policy| policy.mode != "off") else { return Ok(None) };
        if state.sandbox.is_none() {
            state.sandbox = Some(match self.temp_folder() {
                Some(temp) => Confined::start(policy, &temp).await,
                None => Err("cannot make a folder in TMPDIR".into()),
            });
        }
        match state.sandbox.as_mut().expect("just tried") {
            Ok(sandbox) => Ok(Some(sandbox)),
            Err(_) if policy.mode == "auto" => Ok(None),
            Err(reason) => {
                Err(Error::failure(format!("sandbox.mode is {}, but no sandbox works here ({reason}).", policy.mode))
                    .hint(format!("{HOW_TO_GET_ONE}. With sandbox.mode set to auto, commands ask instead.")))
            }
        }
    }

    /// Whether commands will really be confined, starting the sandbox if need be.
    /// An error means that the user demanded a sandbox and there is none, so nothing may run in its place.
    pub async fn confines(&self) -> Result<bool> {
        Ok(self.sandbox(&mut *self.state().await).await?.is_some())
    }

    /// Whether a command with this reach is unable to write to `.git`.
    pub async fn locks_git(&self, reach: Reach) -> bool {
        reach != Reach::Host && matches!(&self.state().await.sandbox, Some(Ok(sandbox)) if sandbox.locks_git())
    }

    /// Without a sandbox, every reach is the host. However the command ends, [`Self::finish`] must follow.
    pub async fn run(&self, command: &str, cwd: &Path, reach: Reach, ui: &Ui) -> Result<(Running, Started)> {
        let state = &mut *self.state().await;
        state.ui = Some(ui.clone());
        state.check(Response::PutBack).await;
        let started = |reach| Started { command: command.into(), reach };
        let network = reach == Reach::Network || state.policy.as_ref().is_some_and(|policy| policy.network);
        if reach != Reach::Host
            && let Some(sandbox) = self.sandbox(state).await?
        {
            let mut notes = Vec::new();
            let running = sandbox.run(command, cwd, network, &mut notes).await;
            state.report(notes);
            return Ok((running?, started(if network { Reach::Network } else { Reach::Sandbox })));
        }
        if !state.host.as_ref().is_some_and(Shell::is_alive) {
            let (telex, policy) = (tokio::process::Command::new(process::own_program()), self.policy.lock().clone());
            let host = mechanism::start_shell(telex, &policy, None).await;
            state.host = Some(host.map_err(|reason| Error::failure(format!("Cannot start a shell: {reason}.")))?);
        }
        Ok((state.host.as_ref().expect("just started").run(command, cwd), started(Reach::Host)))
    }

    /// Checks the control paths after a command, and returns what the model should know of the sandbox.
    /// `code` is `None` if the command did not get to exit.
    pub async fn finish(&self, started: Started, code: Option<i32>, output: &str) -> Vec<String> {
        let (mut state, Started { command, reach }) = (self.state.lock().await, started);
        state.check(if reach == Reach::Host { Response::Report } else { Response::PutBack }).await;
        let code = code.filter(|_| reach != Reach::Host);
        let cause = code.and_then(|code| diagnosis::explain(&command, output, code, reach == Reach::Network));
        cause.map(String::from).into_iter().chain(state.untold.drain(..)).collect()
    }

    /// Runs telex's own approved change to a control path, so that it is not taken for a background process's.
    pub async fn while_approved<T>(&self, change: impl Future<Output = T>) -> T {
        self.state.lock().await.check(Response::PutBack).await;
        let result = change.await;
        if let Some(Ok(sandbox)) = &mut self.state.lock().await.sandbox {
            sandbox.accept_changes();
        }
        result
    }

    /// What is really enforced, in one line for `/status`.
    pub async fn describe(&self) -> String {
        let state = &mut *self.state().await;
        let otherwise = if self.sandbox(state).await.is_ok() { "commands ask" } else { "commands are refused" };
        match &state.sandbox {
            Some(Ok(sandbox)) => sandbox.describe(),
            Some(Err(reason)) => format!("none, so {otherwise} ({reason}). {HOW_TO_GET_ONE}"),
            None => format!("none, so {otherwise} (sandbox.mode is off)"),
        }
    }

    fn temp_folder(&self) -> Option<PathBuf> {
        let mut temp = self.temp.lock();
        if temp.is_none() {
            let private = std::fs::Permissions::from_mode(0o700);
            let parent = std::env::temp_dir().canonicalize().ok()?;
            *temp = tempfile::Builder::new().prefix("telex-").permissions(private).tempdir_in(parent).ok();
        }
        Some(temp.as_ref()?.path().into())
    }

    /// A new file that only the user can read, and that goes when the chat is closed.
    /// Confined commands can read it at the same path.
    pub fn temp_file(&self, suffix: &str) -> Option<(File, PathBuf)> {
        tempfile::Builder::new().prefix("").suffix(suffix).tempfile_in(self.temp_folder()?).ok()?.keep().ok()
    }

    /// Ends every process that the chat started, and removes its temporary files.
    pub async fn close(&self) {
        let mut state = self.state.lock().await;
        state.close_sandbox().await;
        state.close_host().await;
        *state = State::default();
        self.temp.lock().take();
    }
}
