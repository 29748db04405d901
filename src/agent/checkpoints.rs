//! Snapshots around a turn's changes, named in the chat's log, and restoring files and chat together.

use super::{Conversation, Run};
use crate::error::{Cannot, Error, Result};
use crate::gate::sandbox::{Reach, Shells};
use crate::gate::{Effect, Places, Uncovered};
use crate::session::Record;
use crate::text;
use crate::workspace::Seen;
use crate::workspace::snapshot::{Call, Gap, HEARTBEAT, Plan, Recording, Restored, Scope, Store};
use parking_lot::{Mutex, MutexGuard};
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use tempfile::TempDir;
use tokio::task::JoinHandle;

const GAPS_NAMED: usize = 3;

/// One chat's snapshots.
pub struct Checkpoints {
    folder: Option<PathBuf>,
    temporary: Mutex<Option<TempDir>>,
    places: Arc<Places>,
    limit: u64,
    /// From the first call of a turn that would change something, to the turn's end.
    turn: Mutex<Option<Turn>>,
    /// Why the last snapshot failed. The user has been told.
    problem: Mutex<Option<String>>,
    /// Held while a restore runs. True once the chat is closed.
    restoring: Mutex<bool>,
}

struct Turn {
    recording: Result<Recording, String>,
    is_in_log: bool,
    heartbeat: Option<Heartbeat>,
}

/// Touches the journal until dropped, so that after a crash its time tells how long the call ran.
struct Heartbeat(JoinHandle<()>);

impl Heartbeat {
    fn start(journal: Arc<File>) -> Self {
        Self(tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                let _ = journal.set_modified(SystemTime::now());
            }
        }))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Checkpoints {
    /// Does no work. `store` is this project's folder in the data folder, or `None` if nothing may
    /// be stored for longer than this run. `limit` is `checkpointLimit`.
    pub fn new(store: Option<PathBuf>, places: Arc<Places>, limit: u64) -> Self {
        let (temporary, turn, problem, restoring) = Default::default();
        Self { folder: store, temporary, places, limit, turn, problem, restoring }
    }

    fn scope(&self) -> Scope {
        let places = &self.places;
        let mut roots = places.roots.clone();
        roots.sort();
        roots.dedup();
        Scope { roots, home: places.home.clone(), private: vec![places.data()] }
    }

    /// Blocks, since it first finishes any checkpoint that a crash left open.
    pub fn open(&self) -> Result<Store> {
        if let Some(folder) = &self.folder {
            return Store::open(folder, self.scope());
        }
        let mut temporary = self.temporary.lock();
        let folder = match &mut *temporary {
            Some(folder) => folder,
            empty => {
                let made =
                    tempfile::Builder::new().prefix("telex-undo-").permissions(Permissions::from_mode(0o700)).tempdir();
                empty.insert(made.cannot("keep snapshots in", std::env::temp_dir())?)
            }
        };
        Store::open(folder.path(), self.scope())
    }

    /// Why deleting or overwriting what is now at this real path could not be undone, if so.
    /// For a folder, that is true of anything in it. `by_tool` if a file tool does it, and not a command.
    pub fn uncovered(&self, path: &Path, by_tool: bool) -> Option<Uncovered> {
        path.symlink_metadata().ok()?;
        let turn = self.turn.lock();
        let recording = turn.as_ref().and_then(|turn| turn.recording.as_ref().ok());
        let Some(recording) = recording.filter(|recording| by_tool || recording.problem().is_none()) else {
            return Some(Uncovered::Other("there is no snapshot of the workspace".into()));
        };
        Some(match recording.uncovered(path, by_tool)? {
            (_, Gap::IgnoredFolder) => Uncovered::IgnoredFolder,
            (path, gap) => Uncovered::Other(self.explain(&path, gap)),
        })
    }

    fn explain(&self, path: &Path, gap: Gap) -> String {
        let inside = path.strip_prefix(&self.places.roots[0]).ok().filter(|rest| !rest.as_os_str().is_empty());
        format!("{} {}", inside.unwrap_or(path).display(), gap.reason())
    }

    /// Whether undo works here, in one line for `/status`.
    pub fn describe(&self) -> String {
        match (self.scope().refusal().or_else(|| self.problem.lock().clone()), &self.folder) {
            (Some(problem), _) => format!("only for edits by file tools. {problem}"),
            (None, Some(_)) => format!("on, for the last {}", text::count(self.limit as usize, "turn")),
            (None, None) => "on, until telex exits".into(),
        }
    }

    /// A restore carries on when its command is interrupted, and nothing may overtake it.
    pub(super) fn await_restore(&self) -> MutexGuard<'_, bool> {
        self.restoring.lock()
    }

    pub fn close(&self) {
        *self.await_restore() = true;
        self.temporary.lock().take();
    }
}

impl Conversation {
    /// Carries out `plan`, and then adds the entry that `entry` makes of the restore's own checkpoint: a
    /// parent and a record. It blocks, and does nothing if the chat has moved on from `leaf`.
    pub fn restore(
        &self,
        plan: &Plan,
        leaf: u64,
        entry: impl FnOnce(Option<String>) -> Option<(u64, Record)>,
    ) -> Result<Restored> {
        let is_closed = self.checkpoints.await_restore();
        if *is_closed || self.chat.lock().leaf() != leaf {
            return Err(Error::failure("The chat has moved on meanwhile, so nothing was changed."));
        }
        let restored =
            if plan.steps.is_empty() { Restored::default() } else { self.checkpoints.open()?.restore(plan)? };
        if let Some((parent, record)) = entry(restored.checkpoint.clone()) {
            let mut chat = self.chat.lock();
            chat.record_after(parent, record);
            let seen = Seen::from_messages(&chat.state().messages);
            drop(chat);
            *self.seen.lock() = seen;
        }
        Ok(restored)
    }
}

async fn call_of(effects: &[Effect], shells: &Shells) -> Call {
    let mut paths = Vec::new();
    for effect in effects {
        match effect {
            Effect::Execute(command, reach) => return Call::command(command, shells.locks_git(*reach).await),
            Effect::Write(path) | Effect::Delete(path) => paths.push(path.clone()),
            _ => {}
        }
    }
    Call::Paths(paths)
}

impl Run {
    async fn off_the_loop(self: &Arc<Self>, work: impl FnOnce(&Self, &mut Option<Turn>) + Send + 'static) {
        let run = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&run, &mut run.conversation.checkpoints.turn.lock()));
        if let Err(error) = done.await {
            self.ui.warn(format!("A snapshot failed: {error}."));
        }
    }

    /// Tells the user of anything that undo does not cover, unless they know. The result is the problem, if any.
    fn report_gaps(&self) -> Option<String> {
        let checkpoints = &self.conversation.checkpoints;
        let (problem, gaps) = match checkpoints.turn.lock().as_mut().map(|turn| &mut turn.recording) {
            Some(Ok(recording)) => (recording.problem(), std::mem::take(&mut recording.new_gaps)),
            Some(Err(problem)) => (Some(problem.clone()), Vec::new()),
            None => (Some("A snapshot failed.".into()), Vec::new()),
        };
        if !gaps.is_empty() {
            let named: Vec<_> =
                gaps.iter().take(GAPS_NAMED).map(|(path, gap)| checkpoints.explain(path, *gap)).collect();
            let more = if gaps.len() > GAPS_NAMED { "; ..." } else { "." };
            self.ui.warn(format!(
                "Undo does not cover {}: {}{more}",
                text::count(gaps.len(), "path"),
                named.join("; ")
            ));
        }
        if !self.cancel.is_cancelled()
            && std::mem::replace(&mut *checkpoints.problem.lock(), problem.clone()) != problem
            && let Some(problem) = &problem
        {
            self.ui.warn(format!("{problem} Undo does not cover what commands change here."));
        }
        problem
    }

    /// Called before each call that would change something, before the gate decides or the user is asked.
    /// The error says in a sentence why no snapshot can be taken; `default` mode then asks.
    pub(super) async fn prepare_undo(self: &Arc<Self>) -> Result<(), String> {
        if self.conversation.checkpoints.turn.lock().is_none() {
            self.off_the_loop(|run, turn| {
                let store = run.conversation.checkpoints.open().map_err(|error| error.message);
                let recording = store.map(|store| Recording::start(store, &|| run.cancel.is_cancelled()));
                *turn = Some(Turn { recording, is_in_log: false, heartbeat: None });
            })
            .await;
        }
        self.report_gaps().map_or(Ok(()), Err)
    }

    /// Called just before a call that changes something runs, in every mode, even if `prepare_undo` failed.
    pub(super) async fn begin_change(self: &Arc<Self>, effects: &[Effect]) {
        let (call, _) = (call_of(effects, &self.conversation.shells).await, self.prepare_undo().await);
        let is_quick = match &*self.conversation.checkpoints.turn.lock() {
            Some(Turn { recording: Ok(recording), .. }) => recording.is_ready_for(&call),
            _ => return,
        };
        let begin = move |run: &Self, turn: &mut Option<Turn>| {
            let Some(Turn { recording: Ok(recording), is_in_log, heartbeat }) = turn else { return };
            recording.begin(&call);
            let Some(journal) = recording.journal() else { return };
            if !std::mem::replace(is_in_log, true) {
                run.conversation.chat.lock().record(Record::Checkpoint { name: recording.name().into() });
            }
            *heartbeat = Some(Heartbeat::start(journal));
        };
        match is_quick {
            true => begin(self, &mut self.conversation.checkpoints.turn.lock()),
            false => self.off_the_loop(begin).await,
        }
    }

    /// Called as soon as that call has ended.
    pub(super) async fn end_change(self: &Arc<Self>) {
        self.off_the_loop(|_, turn| {
            if let Some(Turn { recording: Ok(recording), heartbeat, .. }) = turn {
                recording.end();
                heartbeat.take();
            }
        })
        .await;
        self.report_gaps();
    }

    /// In a turn that changes files, what `hooks` do to them, such as formatting, is undone with it.
    pub(super) async fn as_change<T>(self: &Arc<Self>, hooks: impl Future<Output = T>) -> T {
        if self.conversation.checkpoints.turn.lock().is_none() {
            return hooks.await;
        }
        self.begin_change(&[Effect::Execute(String::new(), Reach::Host)]).await;
        let outcome = hooks.await;
        self.end_change().await;
        outcome
    }

    /// Called once when the turn has ended, however it did.
    pub(super) async fn finish_undo(self: &Arc<Self>) {
        if self.conversation.checkpoints.turn.lock().is_none() {
            return;
        }
        self.off_the_loop(|run, turn| {
            if let Some(Turn { recording: Ok(recording), is_in_log, .. }) = turn.take()
                && !recording.finish(run.conversation.checkpoints.limit)
                && is_in_log
            {
                run.conversation.chat.lock().record(Record::Unchanged);
            }
        })
        .await;
    }
}
