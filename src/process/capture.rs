//! A command's output in bounded memory: both ends are kept, and the middle goes to a capped file.

use crate::text;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

const HEAD_BYTES: usize = 10 << 10;
const TAIL_BYTES: usize = 20 << 10;
const SPILL_BYTES: u64 = 32 << 20;

/// Makes the file for output that is too long to keep in memory.
pub type Spill<'a> = &'a (dyn Fn() -> Option<(File, PathBuf)> + Sync);

#[derive(Default)]
pub struct Capture {
    /// All of the output until there is too much, and then its start.
    head: Vec<u8>,
    tail: Vec<u8>,
    spill: Option<(File, PathBuf)>,
    pub bytes: u64,
    newlines: usize,
}

impl Capture {
    pub fn push(&mut self, chunk: &[u8], spill: Spill<'_>) {
        let room = SPILL_BYTES.saturating_sub(self.bytes) as usize;
        self.bytes += chunk.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', chunk).count();
        let saved = if self.tail.is_empty() {
            self.head.extend_from_slice(chunk);
            if self.head.len() <= HEAD_BYTES + TAIL_BYTES {
                return;
            }
            self.spill = spill();
            let saved = self.spill.as_mut().map(|(file, _)| file.write_all(&self.head));
            self.tail = self.head.split_off(HEAD_BYTES);
            saved
        } else {
            self.tail.extend_from_slice(chunk);
            self.spill.as_mut().map(|(file, _)| file.write_all(&chunk[..chunk.len().min(room)]))
        };
        if let Some(Err(_)) = saved {
            self.spill = None;
        }
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    /// The last few lines, for showing while the command runs.
    pub fn latest(&self) -> String {
        let end = if self.tail.is_empty() { &self.head } else { &self.tail };
        String::from_utf8_lossy(&end[end.len().saturating_sub(2048)..]).into_owned()
    }

    pub fn lines(&self) -> usize {
        let last = self.tail.last().or(self.head.last());
        self.newlines + usize::from(last.is_some_and(|byte| *byte != b'\n'))
    }

    pub fn text(&self) -> String {
        let (head, tail) = (String::from_utf8_lossy(&self.head), String::from_utf8_lossy(&self.tail));
        if tail.is_empty() {
            return head.into_owned();
        }
        let head = head.rsplit_once('\n').map_or(&*head, |(whole_lines, _)| whole_lines);
        let tail = tail.split_once('\n').map(|(_, rest)| rest).filter(|rest| !rest.is_empty()).unwrap_or(&tail);
        let lines = self.lines().saturating_sub(head.lines().count() + tail.lines().count());
        let bytes = text::byte_size(self.bytes.saturating_sub((head.len() + tail.len()) as u64));
        let rest = match &self.spill {
            Some((_, path)) if self.bytes <= SPILL_BYTES => format!("All of it is in {}.", path.display()),
            Some((_, path)) => format!("The first {} are in {}.", text::byte_size(SPILL_BYTES), path.display()),
            None => "To see them, run it again through grep or sed.".into(),
        };
        format!("{head}\n[{} ({bytes}) cut here. {rest}]\n{tail}", text::count(lines, "line"))
    }
}
