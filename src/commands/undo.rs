//! Undo, redo, and looking at what changed.

use super::{Flow, misuse};
use crate::app::App;
use crate::error::{Error, Result};
use crate::protocol::{self, Choice, Event, Report};
use crate::session::{Exchange, Record};
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::snapshot::{Change, Kept, Plan, Restored, State, Store};
use std::path::Path;

/// Of each kind, before a question. `/changes` lists all.
const MAX_LISTED: usize = 200;
const MAX_DIFF_BYTES: usize = 2 << 20;
const UNWATCHED: &str = "Commands ran with no snapshot, so what they changed is not known and stays as it is.";

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::failure(format!("That failed: {error}.")))?
}

/// Reads what these checkpoints did. With none, the store is not even opened.
async fn read<T: Default + Send + 'static>(
    app: &App,
    names: Vec<String>,
    work: impl FnOnce(&Store, &[String]) -> Result<T> + Send + 'static,
) -> Result<T> {
    let conversation = app.conversation();
    blocking(move || if names.is_empty() { Ok(T::default()) } else { work(&conversation.checkpoints.open()?, &names) })
        .await
}

fn exchanges(app: &App) -> Vec<Exchange> {
    app.conversation().chat.lock().state().exchanges.clone()
}

fn checkpoints_of(exchanges: &[Exchange]) -> Vec<String> {
    exchanges.iter().flat_map(|exchange| exchange.checkpoints.clone()).collect()
}

fn title(exchange: &Exchange) -> String {
    let words: Vec<_> = exchange.prompt.iter().flat_map(|prompt| prompt.split_whitespace()).collect();
    if words.is_empty() { "(no text)".into() } else { words.join(" ") }
}

fn no_arguments(name: &str, arguments: &str) -> Result<()> {
    if arguments.is_empty() { Ok(()) } else { Err(misuse(name, arguments)) }
}

/// A name may hold a line break, which must not pass for another entry of a list.
fn name(workspace: &Workspace, path: &Path) -> String {
    workspace.show(path).replace('\n', "\\n")
}

fn shown(workspace: &Workspace, change: &Change) -> String {
    let is_folder = if change.after == State::Absent { change.before } else { change.after }.is_folder();
    name(workspace, &change.path) + if is_folder { "/" } else { "" }
}

fn list(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MAX_LISTED);
    lines.take(MAX_LISTED).chain((more > 0).then(|| format!("and {more} more"))).collect()
}

fn describe_plan(workspace: &Workspace, plan: &Plan) -> String {
    let step = |step: &Change| {
        let verb = if step.after == State::Absent { "delete" } else { "restore" };
        format!("{verb} {}", shown(workspace, step))
    };
    let kept = plan.kept.iter().map(|(path, kept)| {
        let why = match kept {
            Kept::SavedSince => "it was changed outside this chat's calls, and stays as it is",
            Kept::SavedBetween => "it goes back only to what was saved between this chat's changes",
            Kept::HoldsOthers => "the folder holds other files",
            Kept::FolderReplaced => "its folder has been replaced by a link or a file",
            Kept::Uncovered(gap) => return format!("not covered: {} {}", name(workspace, path), gap.reason()),
        };
        format!("keep {}: {why}", name(workspace, path))
    });
    [list(plan.steps.iter().map(step)), list(kept)].concat().join("\n")
}

fn describe_result(workspace: &Workspace, done: &str, restored: &Restored) -> Result<String> {
    let overtaken =
        restored.overtaken.iter().map(|path| format!("kept {}: it changed just now", name(workspace, path)));
    let mut lines = list(overtaken);
    if restored.failed.is_empty() {
        let files = match restored.count {
            0 => "No file was changed.".into(),
            count => format!("Put back {}.", text::count(count, "path")),
        };
        lines.push(format!("{done}{files}"));
        return Ok(lines.join("\n"));
    }
    lines.insert(0, format!("{done}{} could not be put back:", text::count(restored.failed.len(), "path")));
    lines.extend(list(restored.failed.iter().map(|(path, why)| format!("{}: {why}", name(workspace, path)))));
    Err(Error::failure(lines.join("\n")).hint("Once that is fixed, reverse this with /redo or /undo and try again."))
}

/// Shows what reversing these checkpoints would do, asks, and does it. `entry` is as for `Conversation::restore`.
async fn reverse(
    app: &App,
    names: Vec<String>,
    question: &str,
    done: &'static str,
    entry: impl FnOnce(Option<String>) -> Option<(u64, Record)> + Send + 'static,
) -> Result<Flow> {
    let conversation = app.conversation();
    let leaf = conversation.chat.lock().leaf();
    let (plan, unwatched) = read(app, names, |store, names| {
        let history = store.history(names)?;
        Ok((store.plan(&history)?, history.unwatched))
    })
    .await?;
    if !plan.steps.is_empty() || !plan.kept.is_empty() {
        app.ui.say(describe_plan(app.workspace(), &plan));
    }
    if unwatched {
        app.ui.warn(UNWATCHED);
    }
    app.ui.confirm(question).await?;
    let (ui, workspace) = (app.ui.clone(), app.launch.workspace.clone());
    // All of it runs to its end, even if an interrupt drops this future.
    let restore = blocking(move || {
        let steps = || conversation.chat.lock().state().plan.clone();
        let (steps_before, restored) = (steps(), conversation.restore(&plan, leaf, entry)?);
        if steps() != steps_before {
            ui.emit(Event::Plan(steps()));
        }
        ui.say(describe_result(&workspace, done, &restored)?);
        conversation.chat.lock().unsaved().map_or(Ok(Flow::Continue), Err)
    });
    app.conversation().shells.while_approved(restore).await
}

pub async fn undo(app: &App, arguments: &str) -> Result<Flow> {
    no_arguments("undo", arguments)?;
    let last = exchanges(app).pop().ok_or_else(|| Error::usage("There is nothing to undo."))?;
    let (from, question) = (app.conversation().chat.lock().leaf(), format!("Undo \"{}\"?", title(&last)));
    let entry = move |checkpoint| Some((last.parent, Record::Undo { from, checkpoint }));
    reverse(app, last.checkpoints, &question, "Took back the exchange. ", entry).await
}

pub async fn redo(app: &App, arguments: &str) -> Result<Flow> {
    no_arguments("redo", arguments)?;
    let redo = app.conversation().chat.lock().state().redo.clone();
    let redo = redo.ok_or_else(|| {
        Error::usage("There is nothing to redo.").hint("/redo reverses /undo or /checkpoints, until the next message.")
    })?;
    let entry = move |_| Some((redo.leaf, Record::Redo));
    reverse(app, redo.checkpoint.into_iter().collect(), "Redo what was taken back?", "Redone. ", entry).await
}

pub async fn checkpoints(app: &App, arguments: &str) -> Result<Flow> {
    let all = exchanges(app);
    if all.is_empty() {
        return Err(Error::usage("This chat has no prompt yet, and so no checkpoint."));
    }
    let place = if arguments.is_empty() {
        let choices = browse(app, all.clone()).await?;
        if !app.ui.0.is_attended() {
            let rows = choices.into_iter().zip(1..).map(|(row, n)| format!("{n}. {} ({})", row.label, row.detail));
            let hint = "/checkpoints N puts the files back as they were before prompt N.".into();
            app.ui.say(rows.chain([hint]).collect::<Vec<_>>().join("\n"));
            return Ok(Flow::Continue);
        }
        app.ui.pick("Put the files back as they were before", choices).await?
    } else {
        arguments.parse::<usize>().map_err(|_| misuse("checkpoints", arguments))?.wrapping_sub(1)
    };
    let chosen = all.get(place).ok_or_else(|| {
        Error::usage(format!("This chat has {}.", text::count(all.len(), "prompt"))).hint("/checkpoints lists them.")
    })?;
    let question = format!("Put the files back as they were before \"{}\"?", title(chosen));
    let leaf = app.conversation().chat.lock().leaf();
    let entry = move |checkpoint: Option<String>| Some((leaf, Record::Restore { checkpoint: checkpoint? }));
    reverse(app, checkpoints_of(&all[place..]), &question, "", entry).await
}

async fn browse(app: &App, all: Vec<Exchange>) -> Result<Vec<Choice>> {
    let titles: Vec<_> = all.iter().map(title).collect();
    let details = read(app, checkpoints_of(&all), move |store, _| {
        let detail = |exchange: &Exchange| match store.history(&exchange.checkpoints).map(|history| history.net()) {
            Ok(changes) if changes.is_empty() => None,
            Ok(changes) => Some(format!("{} changed", text::count(changes.len(), "path"))),
            Err(_) => Some("no longer kept".into()),
        };
        Ok(all.iter().map(detail).collect::<Vec<_>>())
    });
    let mut details = details.await?.into_iter();
    Ok(titles
        .into_iter()
        .map(|title| Choice::new(title, details.next().flatten().unwrap_or("no changes".into())))
        .collect())
}

/// Gives `work` what this chat has changed, as far as that is still known.
async fn with_changes<T: Default + Send + 'static>(
    app: &App,
    work: impl FnOnce(&Store, Vec<Change>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let ui = app.ui.clone();
    read(app, checkpoints_of(&exchanges(app)), move |store, names| {
        let kept: Vec<_> = names.iter().filter(|name| store.keeps(name)).cloned().collect();
        if kept.len() < names.len() {
            ui.warn("The oldest changes are left out, because their snapshots are no longer kept.");
        }
        let history = store.history(&kept)?;
        if history.unwatched {
            ui.warn(UNWATCHED);
        }
        work(store, without_implied_folders(history.net()))
    })
    .await
}

/// That a folder came or went with its contents goes without saying. `changes` are in path order.
fn without_implied_folders(changes: Vec<Change>) -> Vec<Change> {
    let is_implied = |place: usize, change: &Change| {
        change.letter() != 'M' && changes.get(place + 1).is_some_and(|next| next.path.starts_with(&change.path))
    };
    changes.iter().enumerate().filter(|(place, change)| !is_implied(*place, change)).map(|(_, it)| it.clone()).collect()
}

pub async fn changes(app: &App, arguments: &str) -> Result<Flow> {
    no_arguments("changes", arguments)?;
    let changes = with_changes(app, |_, changes| Ok(changes)).await?;
    let lines: Vec<_> = changes.iter().map(|it| format!("{} {}", it.letter(), shown(app.workspace(), it))).collect();
    app.ui.say(if lines.is_empty() { "This chat has changed no files.".into() } else { lines.join("\n") });
    Ok(Flow::Continue)
}

pub async fn diff(app: &App, arguments: &str) -> Result<Flow> {
    let workspace = app.launch.workspace.clone();
    let below = if arguments.is_empty() { "/".into() } else { workspace.resolve_entry(arguments)? };
    let reports = with_changes(app, move |store, changes| {
        let chosen = changes.iter().filter(|change| change.path.starts_with(&below));
        Ok(chosen.map(|change| compare(store, change, shown(&workspace, change))).collect::<Result<Vec<_>>>()?.concat())
    });
    let reports = reports.await?;
    if reports.is_empty() {
        app.ui.say(format!("This chat has changed no files{}.", if arguments.is_empty() { "" } else { " there" }));
    }
    for mut report in reports {
        if let Report::Diff(change) = &mut report {
            change.old.iter_mut().chain(&mut change.new).for_each(|text| *text = app.gate.redact(text));
            // Its old values are secrets that telex no longer knows.
            if app.gate.places.is_secret(&app.workspace().absolute(&change.path)) {
                report = Report::Text(format!("{} changed. It may hold secrets, so it is not shown.", change.path));
            } else if change.old == change.new {
                report = Report::Text(format!("M {}: only secret values changed", change.path));
            }
        }
        app.ui.report(report);
    }
    Ok(Flow::Continue)
}

/// A diff where there is text to compare, and words for everything else.
fn compare(store: &Store, change: &Change, path: String) -> Result<Vec<Report>> {
    let words = |words: String| Report::Text(format!("{} {path}: {words}", change.letter()));
    let states = [change.before, change.after];
    let contents = [store.content(&change.path, change.before)?, store.content(&change.path, change.after)?];
    let mut reports = Vec::new();
    match states {
        [State::File { mode: old, .. }, State::File { mode: new, .. }]
        | [State::Folder { mode: old }, State::Folder { mode: new }] => {
            reports.extend((old != new).then(|| words(format!("mode {old:o} became {new:o}"))));
            if contents[0] == contents[1] {
                return Ok(reports);
            }
        }
        _ => {}
    }
    let is_text = |bytes: &Vec<u8>| bytes.len() <= MAX_DIFF_BYTES && !text::is_binary(bytes);
    if states.iter().all(|state| matches!(state, State::Absent | State::File { .. }))
        && contents.iter().flatten().all(is_text)
    {
        let [old, new] = contents.each_ref().map(|bytes| bytes.as_ref().map(|bytes| text::decode(bytes).into_owned()));
        if old.as_deref().unwrap_or_default() != new.as_deref().unwrap_or_default() {
            reports.push(Report::Diff(protocol::Change { path: path.clone(), old, new }));
            return Ok(reports);
        }
    }
    let kinds: Vec<_> =
        states.iter().zip(&contents).filter_map(|(state, bytes)| kind(*state, bytes.as_deref())).collect();
    reports.push(words(kinds.join(" became ")));
    Ok(reports)
}

fn kind(state: State, content: Option<&[u8]>) -> Option<String> {
    let bytes = content.unwrap_or_default();
    Some(match state {
        State::Absent => return None,
        State::File { .. } => {
            let sort = if text::is_binary(bytes) { "binary" } else { "text" };
            format!("a {sort} file of {}", text::byte_size(bytes.len() as u64))
        }
        State::Link(_) => format!("a link to {}", String::from_utf8_lossy(bytes)),
        State::Folder { .. } => "a folder".into(),
        State::Uncovered(gap, _) => format!("something that {}", gap.reason()),
    })
}
