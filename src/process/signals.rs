//! The signals that ask telex to end.

use crate::error::{Cannot, Result};
use std::future::poll_fn;
use std::task::Poll;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Vec<(u8, Signal)>);

fn is_ignored(number: i32) -> bool {
    // SAFETY: with no new action this only fills in `current`, for which all zeroes are valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

impl Signals {
    pub fn new() -> Result<Self> {
        let listen =
            |number: i32| Ok((number as u8, signal(SignalKind::from_raw(number)).cannot("listen for", "signals")?));
        // Under nohup, a hang-up must stay ignored.
        let wanted = |number: &i32| *number != libc::SIGHUP || !is_ignored(*number);
        [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM]
            .into_iter()
            .filter(wanted)
            .map(listen)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The next signal's number.
    pub async fn next(&mut self) -> u8 {
        poll_fn(|cx| {
            let arrived =
                self.0.iter_mut().find_map(|(number, signal)| signal.poll_recv(cx).is_ready().then_some(*number));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
