//! Piped input, read to its end however slowly it comes.

use crate::error::{Cannot, Error, Result};
use crate::text;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::{self, Read};

const MAX_BYTES: usize = 16 << 20;
const SILENCE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// `None` for input that is empty or blank.
pub fn piped_input() -> Result<Option<String>> {
    let (mut stdin, mut bytes, mut chunk, mut explained) = (io::stdin().lock(), Vec::new(), vec![0; 1 << 16], false);
    loop {
        let patience = (!explained).then_some(&SILENCE);
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience) == Ok(0) {
            explained = true;
            super::aside("note: Waiting for the end of standard input. If none is coming, use --no-stdin.\n");
            continue;
        }
        match stdin.read(&mut chunk).cannot("read", "standard input")? {
            0 => break,
            length => bytes.extend_from_slice(&chunk[..length]),
        }
        if bytes.len() > MAX_BYTES {
            return Err(Error::usage("The piped input is larger than the limit of 16 MB.")
                .hint("Save it to a file, and name the file in the prompt."));
        }
    }
    if text::is_binary(&bytes) {
        return Err(Error::usage("The piped input is binary, not text.")
            .hint("Save it to a file, and name the file in the prompt."));
    }
    Ok(Some(text::decode(&bytes).replace("\r\n", "\n")).filter(|text| !text.trim().is_empty()))
}
