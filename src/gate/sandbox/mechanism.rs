//! The ways to confine a helper, and what each of them enforces.

use super::layout::{Layout, is_real};
use super::{Policy, bubblewrap, landlock, seatbelt};
use crate::error::describe;
use crate::process::{self, Landlock, Restrictions, Shell};
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tokio::process::Command;

pub enum Mechanism {
    Bubblewrap(PathBuf, Landlock),
    Landlock(Landlock),
    Seatbelt,
}

/// Which file a path named when a helper started. Mounts and Landlock's rules stay with the file, not the name.
struct Bound {
    path: PathBuf,
    file: Option<(u64, u64, Option<SystemTime>)>,
}

impl Bound {
    fn new(path: &Path) -> Self {
        // The time of birth tells a file from a later one with the same number.
        let file = path.symlink_metadata().ok().map(|data| (data.dev(), data.ino(), data.created().ok()));
        Self { path: path.into(), file }
    }

    fn holds(&self) -> bool {
        Self::new(&self.path).file == self.file
    }
}

/// A confined helper, and what it was confined by.
pub struct Helper {
    pub shell: Shell,
    controls: Vec<Bound>,
    /// The control paths that it could not write when it started.
    protected: Vec<PathBuf>,
    masks: Vec<Bound>,
    /// Folders of which Landlock allows only the entries that they had, and when those last changed.
    listed: Vec<(PathBuf, Option<SystemTime>)>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}

impl Helper {
    pub fn protects(&self, control: &Path) -> bool {
        self.protected.iter().any(|path| path == control)
            && self.controls.iter().filter(|bound| bound.path == control).all(Bound::holds)
    }

    pub fn exposes_a_secret(&self) -> bool {
        self.masks.iter().any(|mask| !mask.holds() && mask.path.exists())
    }

    /// Whether a new one would protect more, or could read more of home.
    pub fn is_outdated(&self) -> bool {
        !self.controls.iter().all(Bound::holds) || self.listed.iter().any(|(folder, time)| modified(folder) != *time)
    }
}

/// `command` is telex, or something that ends in running it.
pub async fn start_shell(
    mut command: Command,
    policy: &Policy,
    restrictions: Option<Restrictions>,
) -> Result<Shell, String> {
    command.arg(process::runner::ARGUMENT);
    policy.withheld.iter().for_each(|variable| _ = command.env_remove(variable));
    Shell::start(command, restrictions).await
}

impl Mechanism {
    /// The best first. An error says why one is not worth trying.
    pub fn candidates(policy: &Policy) -> Vec<Result<Self, String>> {
        if cfg!(target_os = "macos") {
            return vec![Ok(Self::Seatbelt)];
        }
        let kernel = Landlock::of_kernel();
        let bubblewrap = bubblewrap::find(policy).map(|program| Self::Bubblewrap(program, kernel));
        let landlock = kernel.limits_files().then_some(Self::Landlock(kernel));
        vec![
            bubblewrap.ok_or_else(|| "bubblewrap: no bwrap in PATH outside the workspace".into()),
            landlock.ok_or_else(|| "Landlock: it is off, or the kernel is older than 6.2".into()),
        ]
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(..) => "bubblewrap",
            Self::Landlock(_) => "Landlock",
            Self::Seatbelt => "Seatbelt",
        }
    }

    /// What it leaves open, or closes too tightly.
    pub fn limits(&self) -> Vec<&'static str> {
        let mut limits = Vec::new();
        if let Self::Landlock(kernel) = self {
            limits.push(".git and .telex are checked after each command, not locked");
            limits.push("file modes and /dev/shm are not protected");
            limits.extend((!kernel.scopes_processes()).then_some("other processes can be signalled"));
        }
        if let Self::Landlock(kernel) | Self::Bubblewrap(_, kernel) = self {
            limits.extend((!kernel.limits_sockets()).then_some("no Unix sockets but pairs"));
        }
        limits
    }

    pub async fn start(&self, policy: &Policy, layout: &Layout, network: bool) -> Result<Helper, String> {
        let failed = |error: std::io::Error| describe(&error);
        let bind = |paths: &[PathBuf]| paths.iter().map(|path| Bound::new(path)).collect::<Vec<_>>();
        let folders = layout.secrets.iter().flat_map(|secret| secret.ancestors().skip(1));
        let folders: BTreeSet<_> = folders.filter(|folder| folder.starts_with(&layout.home)).collect();
        let mut listed: Vec<_> = folders.into_iter().map(|folder| (folder.into(), modified(folder))).collect();
        let (mut controls, mut masks) = (Vec::new(), Vec::new());
        let (mut command, restrictions, protected) = match self {
            Self::Bubblewrap(program, kernel) => {
                (controls, masks) = (bind(&layout.controls), bind(&bubblewrap::only_masked(layout, *kernel)));
                let mounted = layout.controls.iter().filter(|path| is_real(path)).cloned().collect();
                let command = bubblewrap::command(program, layout, network).map_err(failed)?;
                (command, Some(bubblewrap::restrictions(layout, network, *kernel)), mounted)
            }
            Self::Landlock(kernel) => {
                #[cfg(target_os = "linux")]
                process::hide_arguments().map_err(failed)?;
                let restrictions = landlock::restrictions(layout, network, *kernel);
                (Command::new(process::own_program()), Some(restrictions), landlock::protected_controls(layout))
            }
            Self::Seatbelt => {
                listed.clear();
                let mut command = Command::new(seatbelt::PROGRAM);
                command.args(seatbelt::arguments(layout, network, &process::own_program()));
                (command, None, layout.controls.clone())
            }
        };
        // In the workspace, a relative LD_LIBRARY_PATH would load a command's files before the sandbox is up.
        command.envs(layout.variables()).current_dir("/");
        let shell = start_shell(command, policy, restrictions).await?;
        Ok(Helper { shell, controls, protected, masks, listed })
    }
}
