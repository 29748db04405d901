//! What the agent's thread leaves for the terminal's, in order.

use crate::commands::Flow;
use crate::error::Result;
use crate::protocol::{Answer, Event, Frontend, Question};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::time::Duration;
use tokio::sync::oneshot;

/// Mail that needs the terminal to itself.
pub enum Control {
    Ask(Question, oneshot::Sender<Answer>),
    /// `aside` is for a command that ran beside a turn.
    Done {
        result: Result<Flow>,
        aside: bool,
    },
}

enum Mail {
    Event(Event),
    Control(Control),
}

#[derive(Clone, Copy, PartialEq)]
enum Wake {
    AnyMail,
    /// Events can wait for the next frame.
    Control,
    /// A question is open, and all mail waits behind it.
    CtrlC,
}

#[derive(Default)]
struct State {
    mail: VecDeque<Mail>,
    ctrl_c: bool,
    /// The terminal's thread is asleep, and this is what wakes it.
    wakes_on: Option<Wake>,
}

impl State {
    fn has(&self, wake: Wake) -> bool {
        self.ctrl_c
            || match wake {
                Wake::AnyMail => !self.mail.is_empty(),
                Wake::Control => matches!(self.mail.back(), Some(Mail::Control(_))),
                Wake::CtrlC => false,
            }
    }
}

pub struct Mailbox {
    state: Mutex<State>,
    bell: (PipeReader, PipeWriter),
}

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        Ok(Self { state: Mutex::default(), bell: io::pipe()? })
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.wakes_on.is_some_and(|wake| state.has(wake)) {
            state.wakes_on = None;
            let _ = (&self.bell.1).write(&[0]);
        }
    }

    pub fn post(&self, control: Control) {
        self.change(|state| state.mail.push_back(Mail::Control(control)));
    }

    /// In a terminal that reads whole lines, Ctrl+C arrives as a signal.
    pub fn press_ctrl_c(&self) {
        self.change(|state| state.ctrl_c = true);
    }

    pub fn take_ctrl_c(&self) -> bool {
        std::mem::take(&mut self.state.lock().ctrl_c)
    }

    /// The events up to the next control.
    pub fn take_events(&self) -> Vec<Event> {
        let (mut state, mut events) = (self.state.lock(), Vec::new());
        while let Some(Mail::Event(event)) = state.mail.pop_front_if(|mail| matches!(mail, Mail::Event(_))) {
            events.push(event);
        }
        events
    }

    pub fn take_control(&self) -> Option<Control> {
        match self.state.lock().mail.pop_front_if(|mail| matches!(mail, Mail::Control(_)))? {
            Mail::Control(control) => Some(control),
            Mail::Event(_) => None,
        }
    }

    pub fn control_is_next(&self) -> bool {
        matches!(self.state.lock().mail.front(), Some(Mail::Control(_)))
    }

    pub fn question_is_next(&self) -> bool {
        matches!(self.state.lock().mail.front(), Some(Mail::Control(Control::Ask(..))))
    }

    /// Sleeps until there is mail, input if `keys`, or the time is up. Says whether there is input.
    pub fn wait(&self, keys: bool, time: Option<Duration>) -> io::Result<bool> {
        self.sleep(Wake::AnyMail, keys, time)
    }

    /// The same, but lets events gather.
    pub fn pause(&self, time: Duration) -> io::Result<bool> {
        self.sleep(Wake::Control, true, Some(time))
    }

    pub fn wait_for_keys(&self) -> io::Result<bool> {
        self.sleep(Wake::CtrlC, true, None)
    }

    fn sleep(&self, wake: Wake, keys: bool, time: Option<Duration>) -> io::Result<bool> {
        let has_mail = {
            let mut state = self.state.lock();
            state.wakes_on = (!state.has(wake)).then_some(wake);
            state.wakes_on.is_none()
        };
        let time = if has_mail { Some(Duration::ZERO) } else { time };
        let stdin = io::stdin();
        let mut watched = [PollFd::new(&self.bell.0, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
        match poll(&mut watched[..=usize::from(keys)], time.and_then(|time| Timespec::try_from(time).ok()).as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if !has_mail && self.state.lock().wakes_on.take().is_none() {
            (&self.bell.0).read_exact(&mut [0])?;
        }
        Ok(!watched[1].revents().is_empty())
    }
}

impl Frontend for Mailbox {
    fn emit(&self, event: Event) {
        self.change(|state| match (state.mail.back_mut(), event) {
            (Some(Mail::Event(Event::Text(text))), Event::Text(more))
            | (Some(Mail::Event(Event::Reasoning(text))), Event::Reasoning(more)) => *text += &more,
            (Some(Mail::Event(Event::ToolProgress(old))), Event::ToolProgress(new)) => *old = new,
            (_, event) => state.mail.push_back(Mail::Event(event)),
        });
    }

    fn is_attended(&self) -> bool {
        true
    }

    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        let (reply, answer) = oneshot::channel();
        self.post(Control::Ask(question, reply));
        Box::pin(async { answer.await.unwrap_or(Answer::No) })
    }
}
