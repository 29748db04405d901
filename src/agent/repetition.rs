//! Noticing a model that goes round in circles.

use crate::error::{Error, Result};
use crate::protocol::ToolCall;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The same calls with the same results are a loop sooner than calls whose results differ,
/// which may be a wait for something.
const SAME_RESULTS: usize = 4;
const SAME_CALLS: usize = 10;
const LONGEST_CYCLE: usize = 4;

#[derive(Default)]
pub struct Repetition {
    calls: Vec<u64>,
    outcomes: Vec<u64>,
}

fn ends_in_cycle(steps: &[u64], times: usize) -> bool {
    (1..=LONGEST_CYCLE).any(|length| {
        let last = steps.len().checked_sub(length * times).map(|start| &steps[start..]);
        last.is_some_and(|last| last[length..] == last[..last.len() - length])
    })
}

impl Repetition {
    pub fn check(&mut self, calls: &[ToolCall], results: u64) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        calls.iter().for_each(|call| (&call.name, call.arguments.to_string()).hash(&mut hasher));
        self.calls.push(hasher.finish());
        self.outcomes.push(hasher.finish() ^ results);
        if ends_in_cycle(&self.outcomes, SAME_RESULTS) || ends_in_cycle(&self.calls, SAME_CALLS) {
            return Err(Error::limit("Stopped a loop: the model kept repeating the same tool calls.")
                .hint("Tell it what to try instead, or switch model."));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::ends_in_cycle;

    #[test]
    fn cycles_are_loops_and_progress_is_not() {
        assert!(ends_in_cycle(&[9, 1, 1, 1, 1], 4));
        assert!(ends_in_cycle(&[1, 2, 1, 2, 1, 2, 1, 2], 4));
        assert!(!ends_in_cycle(&[1, 1, 1], 4));
        assert!(!ends_in_cycle(&[2, 1, 3, 1, 4, 1, 5, 1], 4), "the same test after different edits");
    }
}
