//! The one gate that every tool call passes.
//!
//! [`Gate::screen`] refuses what may never run. What is left goes to the hooks, and then to
//! [`Gate::judge`], which lets a call run unasked only if it is both confined and undoable, or
//! the user has said so.

mod case;
mod guards;
pub mod hooks;
mod loss;
mod mode;
mod places;
pub mod rules;
pub mod sandbox;
mod script;
mod secrets;
pub mod steering;
mod touches;

pub use case::{Case, Facts, Verdict};
pub use mode::Mode;
pub use places::{CONTROL_NAMES, Places};
pub use secrets::Secrets;

use crate::config::Env;
use crate::error::Result;
use crate::workspace::Workspace;
use hooks::Hooks;
use parking_lot::Mutex;
use rules::{Rule, Rules};
use sandbox::Reach;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use steering::Steering;

/// What a call would do, declared before it runs. Paths are real ones.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Read(PathBuf),
    Write(PathBuf),
    Delete(PathBuf),
    Execute(String, Reach),
    /// A request to this host, with its port if that is not the usual one.
    Network(String),
    /// Ending plan mode.
    LeavePlan,
}

impl Effect {
    pub fn changes_files(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Delete(_) | Self::Execute(..))
    }
}

/// Why undo could not bring something back.
#[derive(Debug, Clone, PartialEq)]
pub enum Uncovered {
    IgnoredFolder,
    /// In words that follow "because", such as "big.bin is larger than 10 MB".
    Other(String),
}

/// What the user's files say may run. It is replaced whole when they change.
#[derive(Clone, Default)]
pub struct Policy {
    pub rules: Rules,
    pub hooks: Arc<Hooks>,
    pub steering: Arc<Steering>,
    pub commit_guard: bool,
}

/// Stores the rules that the user answered "always" to.
pub type SaveRules = Box<dyn Fn(&[String]) -> Result<()> + Send + Sync>;

pub struct Gate {
    pub places: Arc<Places>,
    pub secrets: Secrets,
    workspace: Arc<Workspace>,
    env: Env,
    /// The mode, and the one that plan mode ends in.
    modes: Mutex<(Mode, Mode)>,
    policy: Mutex<Arc<Policy>>,
    save_rules: SaveRules,
}

impl Gate {
    pub fn new(workspace: Arc<Workspace>, places: Arc<Places>, env: Env, save_rules: SaveRules) -> Self {
        let (modes, secrets) = (Mutex::new((Mode::Default, Mode::Default)), Secrets::new(&workspace, &env));
        Self { places, secrets, workspace, env, modes, policy: Mutex::default(), save_rules }
    }

    pub fn mode(&self) -> Mode {
        self.modes.lock().0
    }

    pub fn set_mode(&self, mode: Mode) {
        let mut modes = self.modes.lock();
        // Only the user, by name, ever switches yolo on.
        *modes = (mode, if matches!(mode, Mode::Default | Mode::Normal) { mode } else { modes.1 });
    }

    pub fn leave_plan(&self) -> Mode {
        let mut modes = self.modes.lock();
        modes.0 = if modes.0 == Mode::Plan { modes.1 } else { modes.0 };
        modes.0
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.lock().clone()
    }

    pub fn set_policy(&self, policy: Policy) {
        *self.policy.lock() = Arc::new(policy);
    }

    /// Allows what these rules, which [`Self::judge`] offered, match. They hold even if they cannot be stored.
    pub fn allow_always(&self, rules: &[String]) -> Result<()> {
        let parsed =
            rules.iter().map(|rule| Rule::parse(rule, &self.workspace, &|_| None)).collect::<Result<Vec<_>>>()?;
        Arc::make_mut(&mut self.policy.lock()).rules.allow.extend(parsed);
        (self.save_rules)(rules)
    }

    /// A test for the files that a search may look into without asking.
    pub fn may_read(&self) -> impl Fn(&Path) -> bool + Sync + use<> {
        let (places, policy) = (self.places.clone(), self.policy());
        move |path| !places.is_secret(path) && !policy.rules.restricts_reading(path)
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.redactor(&[]).apply(text).into_owned()
    }
}

#[cfg(test)]
mod tests;
