//! What a helper is told to give up. Only Linux can do so from the inside.

use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
pub struct Restrictions {
    /// With Landlock, no other file can be opened.
    pub grants: Vec<Grant>,
    pub network: bool,
    /// The helper has a network, processes and IPC of its own.
    pub namespaces: bool,
    pub landlock: Landlock,
}

#[derive(Serialize, Deserialize)]
pub struct Grant {
    pub path: OsString,
    pub writable: bool,
    pub except: Vec<OsString>,
}

impl Grant {
    pub fn read(path: impl AsRef<Path>, except: &[PathBuf]) -> Self {
        let path = path.as_ref();
        let except = except.iter().filter(|exception| exception.starts_with(path)).map(OsString::from).collect();
        Self { path: path.into(), writable: false, except }
    }

    pub fn write(path: impl AsRef<Path>, except: &[PathBuf]) -> Self {
        Self { writable: true, ..Self::read(path, except) }
    }
}

/// A version of Landlock's ABI. 0 is none.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Landlock(pub i32);

impl Landlock {
    pub fn of_kernel() -> Self {
        #[cfg(target_os = "linux")]
        return Self(super::restrict::landlock_version());
        #[cfg(not(target_os = "linux"))]
        Self(0)
    }

    /// Earlier versions let any file be truncated.
    pub fn limits_files(self) -> bool {
        self.0 >= 3
    }

    /// Signals and abstract sockets stay inside.
    pub fn scopes_processes(self) -> bool {
        self.0 >= 6
    }

    /// Sockets that were made outside can be refused, wherever they lie.
    pub fn limits_sockets(self) -> bool {
        self.0 >= 9
    }
}
