//! What the session, its console and the line editor's callbacks all work on.

use super::draft::Draft;
use super::history::History;
use super::mailbox::Mailbox;
use super::terminal::{self, Modes};
use crate::app::App;
use crate::config::table;
use crate::protocol::{Event, Level};
use crate::render::activity::Verbosity;
use crate::render::{Look, Transcript};
use crate::session::{Unsent, UnsentFile};
use crate::workspace::paths::PathIndex;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use tokio::runtime::Handle;

pub struct Desk {
    pub app: Arc<App>,
    pub mailbox: Arc<Mailbox>,
    pub runtime: Handle,
    pub modes: Arc<Modes>,
    pub transcript: Mutex<Transcript>,
    pub draft: Mutex<Draft>,
    pub history: Mutex<History>,
    pub paths: PathIndex,
    /// A turn or a command is under way, or its result has not been read yet.
    pub busy: AtomicBool,
    /// The next Ctrl+C on an empty line exits.
    pub exit_is_armed: AtomicBool,
    /// A picker or an editor has the terminal, and there the Ctrl+C key raises a signal.
    pub expects_interrupt: AtomicBool,
    /// Held by the turn that is running.
    pub work: Arc<tokio::sync::Mutex<()>>,
    is_closing: AtomicBool,
    unsent: Mutex<Option<(String, UnsentFile)>>,
}

impl Desk {
    pub fn new(app: Arc<App>, mailbox: Arc<Mailbox>, runtime: Handle) -> Self {
        let launch = &app.launch;
        let desk = Self {
            modes: Arc::new(Modes::new(&launch.env)),
            transcript: Mutex::new(Transcript::new(Look::plain(), Verbosity::Normal)),
            draft: Mutex::default(),
            history: Mutex::new(History::load(launch.dirs.data.join("history.jsonl"), !launch.flags.no_session)),
            paths: PathIndex::new(&launch.workspace),
            busy: false.into(),
            exit_is_armed: false.into(),
            expects_interrupt: false.into(),
            work: Arc::default(),
            is_closing: false.into(),
            unsent: Mutex::default(),
            app,
            mailbox,
            runtime,
        };
        desk.follow_settings();
        desk
    }

    pub fn follow_settings(&self) {
        let (setup, mut transcript) = (self.app.setup(), self.transcript.lock());
        transcript.look = Look::new(&setup.settings, &self.app.launch.env, terminal::size().0);
        transcript.verbosity = Verbosity::named(&setup.settings.get(table::VERBOSITY));
    }

    pub fn look(&self) -> Look {
        self.transcript.lock().look
    }

    pub fn is_busy(&self) -> bool {
        self.busy.load(SeqCst)
    }

    /// Renders the events that have arrived, and hands over the text to print.
    pub fn take_output(&self) -> String {
        let events = self.mailbox.take_events();
        if events.iter().any(|event| matches!(event, Event::Steered(_))) {
            self.save_unsent();
        }
        let mut transcript = self.transcript.lock();
        transcript.set_width(terminal::size().0);
        events.into_iter().for_each(|event| transcript.event(event));
        std::mem::take(&mut transcript.out)
    }

    /// Prints all that has arrived, and leaves the cursor at the start of a line.
    pub fn flush(&self) {
        let output = self.take_output();
        self.transcript.lock().break_line();
        terminal::write(&(output + &self.take_output()));
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.transcript.lock().event(Event::Notice(level, text.into()));
    }

    /// Lends the file that belongs to the current chat, unless nothing is to be stored.
    pub fn with_unsent_file<T>(&self, use_it: impl FnOnce(&mut UnsentFile) -> T) -> Option<T> {
        let (launch, id) = (&self.app.launch, self.app.conversation().chat.lock().id.clone());
        let mut slot = self.unsent.lock();
        if let Some((_, mut earlier)) = slot.take_if(|(chat, _)| *chat != id) {
            earlier.save(Unsent::default());
        }
        let open = || (id.clone(), UnsentFile::new(&launch.sessions().folder, &id));
        (!launch.flags.no_session).then(|| use_it(&mut slot.get_or_insert_with(open).1))
    }

    pub fn save_unsent(&self) {
        let queue = self.app.inbox.waiting.lock().iter().map(|waiting| waiting.prompt.text.clone()).collect();
        let draft = Some(self.draft.lock().expanded()).filter(|draft| History::may_store(draft)).unwrap_or_default();
        self.with_unsent_file(|file| file.save(Unsent { draft, queue }));
    }

    pub fn suspend(&self) {
        _ = self.modes.lend(|| rustix::process::kill_current_process_group(rustix::process::Signal::TSTP));
    }

    /// Never returns once the other thread is ending the process: a new prompt would ask the terminal
    /// where its cursor is, and the shell would get the answer.
    pub fn halt_if_closing(&self) {
        while self.is_closing.load(SeqCst) {
            std::thread::park();
        }
    }

    /// Every exit but a crash comes through here.
    pub async fn shut_down(&self) {
        self.is_closing.store(true, SeqCst);
        self.app.interrupt();
        self.save_unsent();
        // The waits run on the agent's thread, which has the timers.
        let (work, app) = (self.work.clone(), self.app.clone());
        let settled = self.runtime.spawn(async move {
            let _ = tokio::time::timeout(Duration::from_secs(5), work.lock()).await;
            app.close_chat().await;
        });
        let _ = settled.await;
        self.modes.restore();
    }
}
