//! Reading pastes straight from the terminal, for readers that do not know its marks.

use super::terminal;
use crate::render::safe;
use std::io;
use std::time::Duration;

pub const START: &str = "\x1b[200~";
pub const END: &str = "\x1b[201~";
/// A paste whose end mark has not come after this long a silence is over.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn read_input() -> io::Result<Vec<u8>> {
    let mut buffer = [0; 8192];
    let length = rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut buffer))?;
    Ok(buffer[..length].into())
}

/// Adds to `read` what comes within `first`, and on until `quiet` passes outside a marked paste.
pub fn read_on(read: &str, first: Duration, quiet: Duration) -> io::Result<String> {
    let (mut bytes, mut wait, mut is_open) = (read.as_bytes().to_vec(), first, read.ends_with(START));
    while terminal::has_input(if is_open { PATIENCE } else { wait }) {
        let (more, unsearched) = (read_input()?, bytes.len().saturating_sub(START.len()));
        if more.is_empty() {
            break;
        }
        bytes.extend(more);
        let is_mark = |part: &&[u8]| [START.as_bytes(), END.as_bytes()].contains(part);
        let last_mark = bytes[unsearched..].windows(START.len()).rfind(is_mark);
        (is_open, wait) = (last_mark.map_or(is_open, |mark| mark == START.as_bytes()), quiet);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn unmarked(input: &str) -> String {
    input.replace(START, "").replace(END, "")
}

/// Without marks or controls, and with one kind of line end.
pub fn text(input: &str) -> String {
    safe::inert(&unmarked(input).replace("\r\n", "\n").replace('\r', "\n")).into_owned()
}
