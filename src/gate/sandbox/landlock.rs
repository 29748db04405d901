//! Landlock alone, for where namespaces are not to be had.

use super::layout::{Layout, is_real, is_within};
use crate::process::{Grant, Landlock, Restrictions};
use std::path::{Path, PathBuf};

/// Not the user's terminals, and for root not the disks.
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const SHARED_MEMORY: &str = "/dev/shm";

/// A folder that holds a secret gets no rights as a whole, so it can be left out of the writable ones for free.
pub fn protected_controls(layout: &Layout) -> Vec<PathBuf> {
    let holds_secret = |control: &&PathBuf| layout.secrets.iter().any(|secret| secret.starts_with(control));
    layout.controls.iter().filter(holds_secret).cloned().collect()
}

pub fn restrictions(layout: &Layout, network: bool, landlock: Landlock) -> Restrictions {
    let unseen = [&layout.secrets[..], &layout.shared_temp(), &["/dev".into()]].concat();
    let unwritten = [&layout.secrets[..], &protected_controls(layout)].concat();
    let mut grants = vec![Grant::read("/", &unseen), Grant::write(&layout.scratch, &[])];
    grants.extend(layout.shown.iter().chain(&layout.writable).map(|path| Grant::read(path, &layout.secrets)));
    grants.extend(layout.writable.iter().map(|path| Grant::write(path, &unwritten)));
    grants.extend(DEVICES.iter().map(|device| Grant::write(device, &[])));
    // Semaphores, and so Python's multiprocessing, work nowhere else.
    if !layout.shown.iter().chain(&layout.secrets).any(|path| is_within(path, &[SHARED_MEMORY.into()])) {
        grants.push(Grant::write(SHARED_MEMORY, &[]));
    }
    // An earlier command may have put a link on the way to one of them.
    grants.retain(|grant| is_real(Path::new(&grant.path)));
    Restrictions { grants, network, namespaces: false, landlock }
}
