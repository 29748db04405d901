//! When to try a request again.

use super::failure::{Class, Failure};
use std::time::{Duration, Instant};

/// No attempt starts later than this after the first failure, unless the provider asks for longer.
const PATIENCE: Duration = Duration::from_secs(12);
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(15 * 60);
const FIRST_DELAY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Retries {
    made: u32,
    first_failure: Option<Instant>,
}

impl Retries {
    pub fn next_delay(&mut self, failure: &Failure) -> Option<Duration> {
        let allowed = match failure.class {
            _ if failure.is_final => 0,
            Class::RateLimited | Class::Server | Class::Broken => 4,
            Class::Unreachable | Class::Empty => 2,
            _ => 0,
        };
        let spent = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let backoff = (FIRST_DELAY * 2u32.pow(self.made)).mul_f64(1.0 + fastrand::f64() / 4.0);
        self.made += 1;
        match failure.retry_after {
            _ if self.made > allowed => None,
            // A long wait is honoured once; several short ones must still fit.
            Some(asked) if asked > PATIENCE => (asked <= LONGEST_ASKED_WAIT && spent < PATIENCE).then_some(asked),
            asked => Some(asked.unwrap_or(backoff)).filter(|delay| spent + *delay <= PATIENCE),
        }
    }
}
