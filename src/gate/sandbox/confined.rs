//! A working sandbox: its helpers, and the watch on what they cannot protect.

use super::Policy;
use super::layout::Layout;
use super::mechanism::{Helper, Mechanism};
use super::watch::{Response, Watch};
use crate::error::{Error, Result, describe};
use crate::process::Running;
use std::path::Path;

pub struct Confined {
    policy: Policy,
    layout: Layout,
    mechanism: Mechanism,
    /// Without the network and with it.
    helpers: [Option<Helper>; 2],
    watch: Watch,
    /// A confined process may have run since the last check. If none did, a change is the user's.
    active: bool,
}

fn exposed_by(helpers: &[Option<Helper>]) -> impl Fn(&Path) -> bool {
    |control| helpers.iter().flatten().any(|helper| !helper.protects(control))
}

impl Confined {
    /// Starting is the probe. An error says why nothing works.
    pub async fn start(policy: &Policy, temp: &Path) -> Result<Self, String> {
        let layout =
            Layout::new(policy, temp).map_err(|error| format!("cannot make its folders: {}", describe(&error)))?;
        let mut reasons = Vec::new();
        for candidate in Mechanism::candidates(policy) {
            match candidate {
                Ok(mechanism) => match mechanism.start(policy, &layout, policy.network).await {
                    Ok(helper) => {
                        let (policy, watch, mut helpers) = (policy.clone(), Watch::default(), [None, None]);
                        helpers[usize::from(policy.network)] = Some(helper);
                        return Ok(Self { policy, layout, mechanism, helpers, watch, active: false });
                    }
                    Err(reason) => reasons.push(format!("{}: {reason}", mechanism.name())),
                },
                Err(reason) => reasons.push(reason),
            }
        }
        Err(reasons.join("; "))
    }

    pub fn describe(&self) -> String {
        let writes = match (self.layout.writable.len(), self.policy.writable.len()) {
            (0, _) => "read-only",
            (_, 0) => "writes only in the workspace",
            _ => "writes only in the workspace and writablePaths",
        };
        let network = if self.policy.network { "network open" } else { "no network" };
        let enforced = format!("{}: {writes}, {network}, no host sockets or credentials", self.mechanism.name());
        self.mechanism.limits().iter().fold(enforced, |line, limit| line + "; " + limit)
    }

    pub fn locks_git(&self) -> bool {
        !matches!(self.mechanism, Mechanism::Landlock(_))
    }

    /// What the user and the model must hear goes to `notes`.
    pub async fn run(&mut self, command: &str, cwd: &Path, network: bool, notes: &mut Vec<String>) -> Result<Running> {
        let slot = &mut self.helpers[usize::from(network)];
        if let Some(helper) = slot {
            let must_go = !helper.shell.is_alive() || helper.exposes_a_secret();
            if must_go || helper.is_outdated() {
                let idle = helper.shell.is_idle().await;
                if !idle && must_go && helper.shell.is_alive() {
                    notes.push(
                        "The sandbox restarted to hide a new credential file, which ended its background processes."
                            .into(),
                    );
                }
                if idle || must_go {
                    helper.shell.close().await;
                    *slot = None;
                }
            }
        }
        if slot.is_none() {
            let started = self.mechanism.start(&self.policy, &self.layout, network).await;
            *slot = Some(started.map_err(|reason| Error::failure(format!("Cannot start the sandbox: {reason}.")))?);
        }
        self.accept_changes();
        self.active = true;
        Ok(self.helpers[usize::from(network)].as_ref().expect("just started").shell.run(command, cwd))
    }

    pub fn accept_changes(&mut self) {
        self.watch.record(&self.layout, exposed_by(&self.helpers));
    }

    /// Deals with what has changed in the control paths since the last look, and says what that was.
    pub async fn check(&mut self, response: Response) -> Vec<String> {
        if !self.active {
            return Vec::new();
        }
        // Asked first: a process that ends after the look may have written after it too.
        let mut active = false;
        for helper in self.helpers.iter().flatten() {
            active |= !helper.shell.is_idle().await;
        }
        self.active = active;
        self.watch.check(&self.layout, exposed_by(&self.helpers), response)
    }

    pub async fn close(mut self) -> Vec<String> {
        for helper in self.helpers.iter().flatten() {
            helper.shell.close().await;
        }
        self.check(Response::PutBack).await
    }
}
