//! The interactive loop: what each action and each result leads to.

use super::desk::Desk;
use super::mailbox::Control;
use super::{Action, Console, ask, clipboard, plain::Plain, rich::Rich, terminal};
use crate::agent::Waiting;
use crate::app::mentions;
use crate::commands::{self, Flow, Input};
use crate::error::{Cannot, Error, Kind, Result};
use crate::protocol::{Answer, Event, Level, Message, Prompt, Question, Report};
use crate::session::UnsentFile;
use crate::{store, text};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// After a turn this long, the user may have looked away.
const LONG_TURN: Duration = Duration::from_secs(3);
/// Most commands finish within this, so what is typed after one is not taken for steering.
const COMMAND_GRACE: Duration = Duration::from_millis(50);

pub struct Session {
    desk: Arc<Desk>,
    console: Box<dyn Console>,
    /// When the running turn or shell command began. `None` for a slash command.
    began: Option<Instant>,
    exit: Option<u8>,
}

fn console_for(desk: &Arc<Desk>) -> Box<dyn Console> {
    if desk.look().plain { Box::new(Plain::new(desk.clone())) } else { Box::new(Rich::new(desk.clone())) }
}

impl Session {
    pub fn new(desk: Arc<Desk>) -> Self {
        Self { console: console_for(&desk), desk, began: None, exit: None }
    }

    pub fn run(mut self, first: Option<Input>, stays: bool) -> io::Result<u8> {
        let app = self.desk.app.clone();
        if stays && app.launch.flags.resume.is_some() {
            self.resume(first.is_none())?;
        }
        if stays && app.setup().providers.is_blank() {
            self.start(Input::Typed("/config init".into()), false);
        }
        match first {
            Some(Input::Typed(line)) if stays => {
                app.inbox.waiting.lock().insert(0, Waiting { prompt: Prompt::new(line), steers: false })
            }
            Some(input) => {
                if let Input::Message(prompt) = &input {
                    self.desk.flush();
                    self.desk.transcript.lock().input(&prompt.text);
                }
                self.start(input, false);
            }
            None => {}
        }
        let code = loop {
            self.read_mail(stays)?;
            if let Some(code) = self.exit {
                break code;
            }
            self.desk.halt_if_closing();
            if self.start_next() {
                continue;
            }
            self.desk.save_unsent();
            let action = self.console.wait()?;
            self.act(action);
        };
        self.desk.flush();
        let conversation = app.conversation();
        let chat = conversation.chat.lock();
        if stays && chat.path().is_some() {
            terminal::write(&format!("To continue this chat: telex --resume {}\n", chat.id));
        }
        Ok(code)
    }

    /// Brings back the plan, the draft and the queue, and offers to finish what was cut short.
    fn resume(&mut self, may_offer: bool) -> io::Result<()> {
        let (desk, conversation) = (&self.desk, self.desk.app.conversation());
        let (plan, count, unfinished) = {
            let chat = conversation.chat.lock();
            let unfinished = chat.state().messages.last().is_some_and(|message| match &**message {
                Message::User(prompt) => !prompt.text.is_empty(),
                Message::Assistant(reply) => reply.interrupted,
                Message::Tool(_) => true,
            });
            (chat.state().plan.clone(), chat.state().messages.len(), unfinished)
        };
        desk.notice(
            Level::Info,
            format!("Continuing a chat of {}. /last repeats the last reply.", text::count(count, "message")),
        );
        if !plan.is_empty() {
            desk.transcript.lock().event(Event::Plan(plan));
        }
        let unsent = desk.with_unsent_file(UnsentFile::recover).unwrap_or_default();
        desk.draft.lock().add(&unsent.draft);
        for line in &unsent.queue {
            desk.notice(Level::Info, format!("Still in the queue: {line}"));
        }
        let mut lines = unsent.queue;
        if may_offer && (unfinished || !lines.is_empty()) {
            let question =
                if unfinished { "The last turn did not finish. Carry on?" } else { "Carry on with the queue?" };
            let agreed = ask::ask(desk, &mut *self.console, Question::Confirm(question.into()))? == Answer::Yes;
            desk.app.inbox.is_held.store(!agreed, SeqCst);
            if unfinished && agreed {
                lines.insert(0, "Carry on from where you stopped.".into());
            }
        }
        desk.app
            .inbox
            .waiting
            .lock()
            .extend(lines.into_iter().map(|line| Waiting { prompt: Prompt::new(line), steers: false }));
        Ok(())
    }

    fn read_mail(&mut self, stays: bool) -> io::Result<()> {
        loop {
            terminal::write(&self.desk.take_output());
            let Some(control) = self.desk.mailbox.take_control() else { return Ok(()) };
            let was_plain = self.desk.look().plain;
            self.desk.follow_settings();
            if self.desk.look().plain != was_plain {
                self.console = console_for(&self.desk);
                self.desk.notice(Level::Info, if was_plain { "Plain mode is off." } else { "Plain mode is on." });
            }
            match control {
                Control::Ask(_, reply) if reply.is_closed() => {}
                Control::Ask(question, reply) => drop(reply.send(ask::ask(&self.desk, &mut *self.console, question)?)),
                Control::Done { result, aside } => {
                    let failure = result.as_ref().err().map(|error| error.kind as u8);
                    if !aside {
                        self.end_work(failure.is_some());
                        self.exit = self.exit.or((!stays).then_some(failure.unwrap_or(0)));
                    }
                    if let Err(error) = result.and_then(|flow| self.follow(flow)) {
                        let level = if error.kind == Kind::Interrupted { Level::Info } else { Level::Error };
                        self.desk.notice(level, error.to_string());
                    }
                    let held = self.desk.app.inbox.waiting.lock().len();
                    if !aside && failure.is_some() && held > 0 {
                        let what = text::count(held, "message");
                        self.desk.notice(
                            Level::Info,
                            format!("{what} in the queue. Enter sends what waits, and /queue lists it."),
                        );
                    }
                }
            }
        }
    }

    fn end_work(&mut self, failed: bool) {
        let desk = &self.desk;
        desk.busy.store(false, SeqCst);
        desk.app.inbox.waiting.lock().iter_mut().for_each(|waiting| waiting.steers = false);
        desk.app.inbox.is_held.fetch_or(failed, SeqCst);
        if let Some(began) = self.began.take() {
            desk.transcript.lock().settle();
            desk.paths.mark_stale();
            if began.elapsed() >= LONG_TURN {
                ask::alert(desk, if failed { "telex has stopped" } else { "telex has finished" });
            }
        }
    }

    fn follow(&mut self, flow: Flow) -> Result<()> {
        let (desk, env) = (self.desk.clone(), &self.desk.app.launch.env);
        match flow {
            Flow::Continue => {}
            Flow::Exit => self.exit = Some(0),
            Flow::Send(line) => self.send(line, false),
            Flow::Draft(text) => desk.draft.lock().add(&text),
            Flow::RunQueue => desk.app.inbox.is_held.store(false, SeqCst),
            Flow::Edit(text) => {
                desk.draft.lock().add(&text);
                desk.flush();
                edit_draft(&desk)?;
            }
            Flow::Copy(text) => {
                let copied = clipboard::copy(&text, env)?;
                terminal::write(&copied.sequence);
                desk.transcript.lock().event(Event::Report(Report::Text(copied.message)));
            }
            Flow::PasteImage => {
                let image = clipboard::image(env)?;
                let (mut file, path) = temp_file(&desk, ".png")?;
                file.write_all(&image).cannot("write", &path)?;
                desk.draft.lock().add(&format!("@\"{}\" ", path.display()));
                desk.notice(Level::Info, "The image is in your draft. Add a message, and send it.");
            }
        }
        Ok(())
    }

    fn act(&mut self, action: Action) {
        let desk = self.desk.clone();
        let was_armed = action != Action::Mail && desk.exit_is_armed.swap(false, SeqCst);
        let has_draft = !desk.draft.lock().is_empty();
        match action {
            Action::Mail => {}
            Action::Submit { queue } => {
                let line = desk.draft.lock().take().trim_end().to_owned();
                desk.history.lock().add(&line);
                desk.transcript.lock().saw_input();
                self.send(line, queue);
            }
            Action::Command(line) => self.send(line.into(), false),
            Action::Line(line) => self.send(line, false),
            // What was cleared by mistake is one Up away.
            Action::CtrlC if has_draft => desk.history.lock().add(&desk.draft.lock().take()),
            Action::Escape | Action::CtrlC if desk.is_busy() => desk.app.interrupt(),
            Action::Escape => {}
            Action::CtrlC if !was_armed => {
                desk.exit_is_armed.store(true, SeqCst);
                if desk.look().plain {
                    desk.notice(Level::Info, "Press Ctrl+C again to exit.");
                }
            }
            Action::CtrlC | Action::CtrlD => self.exit = Some(0),
            Action::Suspend => desk.suspend(),
        }
    }

    fn send(&mut self, line: String, queue: bool) {
        let (desk, command) = (self.desk.clone(), commands::split(&line).map(|(name, _)| commands::find(name)));
        if command.is_none() {
            desk.app.inbox.is_held.store(false, SeqCst);
        }
        let is_message = command.is_none() && !line.starts_with('!');
        match command {
            _ if line.is_empty() => {}
            _ if !desk.is_busy() => self.start(Input::Typed(line), false),
            Some(command)
                if !queue && command.as_ref().is_ok_and(|command| command.during_turn) || command.is_err() =>
            {
                self.start(Input::Typed(line), true)
            }
            _ => {
                let (mut prompt, steers) = (Prompt::new(line), is_message && !queue && self.began.is_some());
                if steers {
                    mentions::attach(&mut prompt, desk.app.workspace(), &desk.app.ui, &|_| true);
                }
                desk.app.inbox.push(Waiting { prompt, steers });
                desk.notice(
                    Level::Info,
                    if steers { "The model gets this at its next step." } else { "Queued for after this turn." },
                );
            }
        }
    }

    fn start_next(&mut self) -> bool {
        let mut queue = self.desk.app.inbox.waiting.lock();
        if self.desk.is_busy() || self.desk.app.inbox.is_held.load(SeqCst) || queue.is_empty() {
            return false;
        }
        let line = queue.remove(0).prompt.text;
        drop(queue);
        self.desk.transcript.lock().input(&line);
        self.start(Input::Typed(line), false);
        true
    }

    fn start(&mut self, input: Input, aside: bool) {
        let is_command = matches!(&input, Input::Typed(line) if commands::split(line).is_some());
        let (desk, work) = (self.desk.clone(), commands::submit(&self.desk.app, input));
        if !aside {
            desk.busy.store(true, SeqCst);
            self.began = (!is_command).then(Instant::now);
        }
        let turn_lock = desk.work.clone().try_lock_owned().ok().filter(|_| !aside);
        let task = desk.runtime.spawn(work);
        self.desk.runtime.spawn(async move {
            let result = task
                .await
                .unwrap_or_else(|_| Err(Error::failure("That crashed, which is a bug in telex. The chat is safe.")));
            drop(turn_lock);
            desk.mailbox.post(Control::Done { result, aside });
        });
        let began = Instant::now();
        while is_command && !self.desk.mailbox.control_is_next() && began.elapsed() < COMMAND_GRACE {
            let _ = self.desk.mailbox.wait(false, Some(COMMAND_GRACE));
            terminal::write(&self.desk.take_output());
        }
    }
}

fn temp_file(desk: &Desk, suffix: &str) -> Result<(std::fs::File, std::path::PathBuf)> {
    desk.app
        .conversation()
        .shells
        .temp_file(suffix)
        .ok_or_else(|| Error::failure("Cannot create a temporary file.").hint("Check TMPDIR."))
}

/// If the editor fails, the draft is as it was.
fn edit_draft(desk: &Desk) -> Result<()> {
    let env = &desk.app.launch.env;
    let editor = env.get("VISUAL").or(env.get("EDITOR")).unwrap_or(if env.is_dumb_terminal() { "ed" } else { "vi" });
    let (mut file, path) = temp_file(desk, ".md")?;
    file.write_all(desk.draft.lock().expanded().as_bytes()).cannot("write", &path)?;
    // The setting may hold arguments, so a shell reads it. The path is never part of that text.
    let mut command = std::process::Command::new("sh");
    command.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(&path);
    desk.expects_interrupt.store(true, SeqCst);
    let status = desk.modes.lend(|| command.status());
    desk.expects_interrupt.store(false, SeqCst);
    if !status.cannot("start", editor)?.success() {
        return Err(Error::failure(format!("The editor ({editor}) failed, so the draft is unchanged."))
            .hint("VISUAL or EDITOR chooses the editor."));
    }
    let text = store::read_text(&path)?.unwrap_or_default().replace("\r\n", "\n");
    desk.draft.lock().set(text.trim_end(), usize::MAX);
    Ok(())
}
