//! Print mode: one prompt in, the answer or a stream of events out.

mod json;
mod stdin;

pub use stdin::piped_input;

use crate::app::App;
use crate::error::{Kind, Result};
use crate::protocol::{Answer, Event, Frontend, Level, Question, Report, ToolEnd};
use crate::render::activity::{self, Verbosity};
use crate::render::markdown::Markdown;
use crate::render::{Look, safe};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use std::io::{self, Write};
use tokio_util::sync::CancellationToken;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub json: bool,
    pub stream: bool,
    pub quiet: bool,
    pub yes: bool,
}

pub struct Printer {
    options: Options,
    /// Cancelled when nobody reads stdout any more.
    pub closed: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The latest reply without tool calls. It is the answer unless another follows.
    answer: String,
    line_is_open: bool,
    /// How Markdown looks, if stdout is a terminal.
    look: Option<Look>,
    rendering: Option<Markdown>,
    write_error: Option<io::Error>,
    /// Events wait here until the `session` event has gone first.
    early: Option<Vec<u8>>,
}

impl Printer {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            closed: CancellationToken::new(),
            state: Mutex::new(State { early: options.json.then(Vec::new), ..State::default() }),
        }
    }

    pub fn begin(&self, app: &App) {
        let mut state = self.state.lock();
        if let Ok(size) = rustix::termios::tcgetwinsize(io::stdout()) {
            let width = if size.ws_col == 0 { 80 } else { size.ws_col.into() };
            state.look = Some(Look::new(&app.setup().settings, &app.launch.env, width));
        }
        if let Some(early) = state.early.take() {
            let opening = json::opening(&app.conversation().chat.lock().id, &app.workspace().cwd);
            self.write(&mut state, &[opening.as_bytes(), &early].concat());
        }
    }

    /// Reports how the run ended, and returns the exit code.
    pub fn end(&self, result: Result<()>, signal: Option<u8>) -> u8 {
        let mut state = self.state.lock();
        let error = match state.write_error.take() {
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
            Some(error) => Some(crate::error::Error::io("write", "the output", &error)),
            None => result.err(),
        };
        let code = signal.map(|n| 128 + n).or(error.as_ref().map(|error| error.kind as u8)).unwrap_or(0);
        if self.options.json {
            let early = state.early.take().unwrap_or_default();
            self.write(&mut state, &[&early, json::closing(code, error.as_ref()).as_bytes()].concat());
        }
        if let Some(error) = error {
            let level = if error.kind == Kind::Interrupted { Level::Info } else { Level::Error };
            aside(&activity::notice(level, &error.to_string(), &Look::plain()));
        }
        code
    }

    fn write(&self, state: &mut State, bytes: &[u8]) {
        if let Some(early) = &mut state.early {
            return early.extend_from_slice(bytes);
        }
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            state.write_error.get_or_insert(error);
            self.closed.cancel();
        }
    }

    /// A pipe gets the Markdown exactly as the model wrote it.
    fn text(&self, state: &mut State, text: &str) {
        let Some(look) = state.look else {
            state.line_is_open = !text.ends_with('\n');
            return self.write(state, text.as_bytes());
        };
        let mut rendered = String::new();
        state.rendering.get_or_insert_with(|| Markdown::new(&look)).push(text, &mut rendered);
        self.write(state, rendered.as_bytes());
    }

    fn end_line(&self, state: &mut State) {
        if let Some(rendering) = state.rendering.take() {
            let mut rest = String::new();
            rendering.finish(&mut rest);
            self.write(state, rest.as_bytes());
        } else if state.line_is_open {
            self.text(state, "\n");
        }
    }

    fn narrate(&self, text: &str) {
        if !self.options.quiet {
            aside(text);
        }
    }

    fn show(&self, state: &mut State, event: Event) {
        let look = Look::plain();
        match event {
            Event::Text(delta) if self.options.stream => self.text(state, &delta),
            Event::MessageEnd(_) if self.options.stream => self.end_line(state),
            Event::MessageEnd(reply) => {
                let (earlier, text) = (std::mem::take(&mut state.answer), reply.text.trim_end());
                let narration = if reply.tool_calls.is_empty() { "" } else { text };
                for said in [earlier.as_str(), narration].into_iter().filter(|said| !said.is_empty()) {
                    self.narrate(&format!("telex: {}\n", safe::inert(said.trim_start())));
                }
                state.answer = if reply.tool_calls.is_empty() { text.into() } else { String::new() };
            }
            Event::TurnEnd { .. } => {
                let answer = std::mem::take(&mut state.answer);
                if !answer.is_empty() {
                    self.text(state, &(answer + "\n"));
                }
                self.end_line(state);
            }
            Event::Retry(text) => {
                self.end_line(state);
                aside(&activity::notice(Level::Warning, &text, &look));
            }
            Event::ToolStart(start) => self.narrate(&activity::tool_header(&start.verb, &start.subject, &look)),
            Event::ToolEnd(end) => {
                let end = ToolEnd { printed: None, ..end };
                self.narrate(&activity::tool_result(&end, true, Verbosity::Quiet, &look));
            }
            Event::Plan(steps) => self.narrate(&activity::plan(&steps, &look)),
            Event::Notice(Level::Info, text) => self.narrate(&activity::notice(Level::Info, &text, &look)),
            Event::Notice(level, text) => aside(&activity::notice(level, &text, &look)),
            Event::Report(Report::Markdown(text)) => {
                self.text(state, &text);
                self.end_line(state);
            }
            Event::Report(report) => {
                self.write(state, activity::report(&report, &state.look.unwrap_or(look)).as_bytes())
            }
            Event::TurnStart
            | Event::Composing(_)
            | Event::Steered(_)
            | Event::Text(_)
            | Event::Reasoning(_)
            | Event::ToolProgress(_) => {}
        }
    }

    /// A reader that has gone is otherwise noticed only when the answer is written, and paid for.
    fn notice_closed_output(&self, state: &mut State) {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        if poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::ERR) {
            state.write_error.get_or_insert(io::ErrorKind::BrokenPipe.into());
            self.closed.cancel();
        }
    }
}

/// Everything that is not the answer. With stderr closed, there is nowhere left to complain.
fn aside(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

impl Frontend for Printer {
    fn emit(&self, event: Event) {
        let mut state = self.state.lock();
        if matches!(event, Event::ToolEnd(_)) {
            self.notice_closed_output(&mut state);
        }
        if !self.options.json {
            self.show(&mut state, event);
        } else if let Some(line) = json::line(&event) {
            self.write(&mut state, line.as_bytes());
        }
    }

    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        if let Question::Approve(approval) = &question {
            let how = approval.flags.as_ref().map_or("run telex at a terminal".into(), |flags| format!("add {flags}"));
            let text =
                format!("Refused to {} {}. {} To allow it, {how}.", approval.verb, approval.subject, approval.reason);
            let text = safe::visible(&text).into_owned();
            if self.options.json {
                aside(&activity::notice(Level::Warning, &text, &Look::plain()));
            }
            self.emit(Event::Notice(Level::Warning, text));
        }
        let agreed = self.options.yes && matches!(question, Question::Confirm(_));
        Box::pin(async move { if agreed { Answer::Yes } else { Answer::Absent } })
    }
}
