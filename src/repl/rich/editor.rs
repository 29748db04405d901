//! The reedline prompt. One is built for each wait, around a draft that lives on the desk.

use super::indicator::Indicator;
use super::keys::{self, Key};
use crate::config::table;
use crate::render::status::Status;
use crate::render::{Look, safe};
use crate::repl::desk::Desk;
use crate::repl::draft::rows_below;
use crate::repl::{Action, completion, terminal};
use crossterm::event::{Event, KeyCode, KeyModifiers};
use nu_ansi_term::Style;
use parking_lot::Mutex;
use reedline::{
    ColumnarMenu, Completer, CompletionResult, EditCommand, EditMode, Emacs, EventStatus, ExternalOutput,
    FileBackedHistory, Highlighter, History, HistoryItem, MenuBuilder, Osc133Markers, PromptEditMode, PromptViMode,
    Reedline, ReedlineEvent, ReedlineMenu, ReedlineRawEvent, RepaintSignal, Signal, Span, StatusLine, StyledText,
    Suggestion, Vi,
};
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

const MENU: &str = "completions";
/// What the editor may draw below a draft, however little room there is.
const MENU_ROWS: usize = 4;
const SUGGESTION_ROWS: usize = 6;
const BUSY_POLL: Duration = Duration::from_millis(33);
/// An idle prompt has no reason to wake.
const IDLE_POLL: Duration = Duration::from_secs(24 * 3600);
/// A question waits until the user has stopped typing for this long.
const QUIET_FOR_QUESTION: Duration = Duration::from_millis(900);
const QUIET_FOR_RESULT: Duration = Duration::from_millis(150);
/// A line of the reply that has stalled this long is shown unfinished.
const STALLED: Duration = Duration::from_millis(700);

/// What the editor's callbacks share during one wait.
struct State {
    /// What the key that ended the wait stands for.
    action: Option<Action>,
    /// The editor drops the events that it has read behind a key that ends the wait. These are they.
    behind: Option<Vec<Event>>,
    last_key: Instant,
    /// The last character typed, while the draft on the desk is not up to date.
    typed: Option<char>,
    menu_is_open: bool,
    unfinished_line: (String, Instant),
    live: Option<String>,
    /// The terminal's size as the editor knows it.
    size: (usize, usize),
    /// The draft before the cursor as last painted. Empty when that is not known.
    painted: String,
    /// The draft fills the pane, or nearly. The editor then paints over everything on the screen.
    is_tall: bool,
}

#[derive(Clone)]
struct Hooks {
    desk: Arc<Desk>,
    state: Arc<Mutex<State>>,
    is_searching: Arc<AtomicBool>,
}

pub fn edit_draft(desk: &Arc<Desk>, unread: &mut VecDeque<Event>) -> io::Result<Action> {
    let now = Instant::now();
    let state = State {
        action: None,
        behind: None,
        last_key: now,
        typed: None,
        menu_is_open: false,
        unfinished_line: (String::new(), now),
        live: None,
        size: terminal::size(),
        painted: String::new(),
        is_tall: false,
    };
    let hooks = Hooks { desk: desk.clone(), state: Arc::new(Mutex::new(state)), is_searching: Arc::default() };
    let mut editor = build(&hooks);
    let signal = editor.read_line(&Indicator {
        label: None,
        style: desk.look().theme.accent,
        is_searching: &hooks.is_searching,
    })?;
    let mut state = hooks.state.lock();
    unread.extend(state.behind.take().into_iter().flatten());
    desk.transcript.lock().out.insert_str(0, &state.unfinished_line.0);
    match signal {
        Signal::Success(line) => {
            desk.draft.lock().set(&line, usize::MAX);
            Ok(Action::Submit { queue: state.action == Some(Action::Submit { queue: true }) })
        }
        Signal::CtrlD => Ok(Action::CtrlD),
        other => {
            erase(&desk.draft.lock().before_cursor);
            desk.draft.lock().set(editor.current_buffer_contents(), editor.current_insertion_point());
            Ok(state.action.take().filter(|_| matches!(other, Signal::HostCommand(_))).unwrap_or(Action::Mail))
        }
    }
}

/// Removes a prompt whose cursor stands after `before_cursor`.
fn erase(before_cursor: &str) {
    let (width, height) = terminal::size();
    let up = rows_below(before_cursor, width).min(height - 1);
    terminal::write(&if up == 0 { "\r\x1b[J".into() } else { format!("\r\x1b[{up}A\x1b[J") });
}

fn build(hooks: &Hooks) -> Reedline {
    let (desk, theme) = (&hooks.desk, hooks.desk.look().theme);
    let mut history = FileBackedHistory::default();
    for line in &desk.history.lock().entries {
        let _ = history.save(HistoryItem::from_command_line(line));
    }
    let selected = theme.accent.reverse();
    let menu = ColumnarMenu::default().with_name(MENU).with_columns(1).with_marker("› ").with_text_style(Style::new());
    let menu = menu.with_match_text_style(Style::new()).with_description_text_style(theme.dim);
    let menu = menu.with_selected_text_style(selected).with_selected_match_text_style(selected);
    let is_vi = desk.app.setup().settings.get(table::EDIT_MODE) == "vi";
    let inner: Box<dyn EditMode> = if is_vi { Box::<Vi>::default() } else { Box::<Emacs>::default() };
    let stop = Arc::new(AtomicBool::new(false));
    let mut editor = Reedline::create()
        .with_history(Box::new(history))
        .with_edit_mode(Box::new(Keys { hooks: hooks.clone(), inner }))
        .with_highlighter(Box::new(hooks.clone()))
        .with_status_line(Box::new(hooks.clone()))
        .with_completer(Box::new(hooks.clone()))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
        .with_quick_completions(true)
        .with_semantic_markers((!desk.is_busy()).then(Osc133Markers::boxed))
        .with_break_signal(stop.clone())
        .with_poll_interval(if desk.is_busy() { BUSY_POLL } else { IDLE_POLL });
    let (text, cursor) = {
        let draft = desk.draft.lock();
        (draft.text(), draft.before_cursor.len())
    };
    editor.run_edit_commands(&[
        EditCommand::InsertString(text),
        EditCommand::MoveToPosition { position: cursor, select: false },
    ]);
    let repaint = editor.repaint_signal();
    editor.with_external_printer(Printer { hooks: hooks.clone(), stop, repaint })
}

/// telex's own keys, in front of the emacs or vi ones.
struct Keys {
    hooks: Hooks,
    inner: Box<dyn EditMode>,
}

impl EditMode for Keys {
    fn parse_event(&mut self, raw: ReedlineRawEvent) -> ReedlineEvent {
        use ReedlineEvent as Do;
        let (event, desk, mut state) = (Event::from(raw), &self.hooks.desk, self.hooks.state.lock());
        state.behind.iter_mut().for_each(|behind| behind.push(event.clone()));
        let (key, mut draft) = (keys::classify(&event), desk.draft.lock());
        let (last_char, is_empty) =
            (state.typed.or(draft.before_cursor.chars().last()), state.typed.is_none() && draft.is_empty());
        if let Event::Resize(..) = event {
            state.size = terminal::size();
            state.painted.clear();
        } else if !matches!(key, Key::Nothing) {
            state.last_key = Instant::now();
            desk.exit_is_armed.fetch_and(matches!(key, Key::Action(Action::CtrlC)), SeqCst);
        }
        state.typed =
            if let Key::Char(c) = key { Some(c) } else { matches!(key, Key::Paste(_) | Key::Newline).then_some('\n') };
        state.menu_is_open &= !matches!(key, Key::Char(' ') | Key::Backspace | Key::Submit { .. } | Key::Action(_));
        let leaves_vi_insert = self.inner.edit_mode() == PromptEditMode::Vi(PromptViMode::Insert);
        let mut end_with = |action| {
            if state.behind.is_none() {
                (state.action, state.behind) = (Some(action), Some(Vec::new()));
            }
            Do::ExecuteHostCommand(String::new())
        };
        match key {
            Key::Paste(text) => Do::Edit(vec![EditCommand::InsertString(draft.paste(text))]),
            Key::Newline => Do::Edit(vec![EditCommand::InsertNewline]),
            Key::Submit { .. } if last_char == Some('\\') => {
                Do::Edit(vec![EditCommand::Backspace, EditCommand::InsertNewline])
            }
            Key::Submit { queue } => {
                end_with(Action::Submit { queue });
                Do::Enter
            }
            Key::Action(Action::Escape) if desk.is_busy() && !leaves_vi_insert => {
                Do::UntilFound(vec![Do::Esc, end_with(Action::Escape)])
            }
            // Esc leaves a history search first, which no other key but Enter can.
            Key::Action(action) if action != Action::Escape && (is_empty || !action.needs_empty_line()) => {
                Do::Multiple(vec![Do::Esc, end_with(action)])
            }
            _ => match event.as_key_event().map(|key| (key.code, key.modifiers)) {
                Some((KeyCode::Tab, KeyModifiers::NONE)) => {
                    state.menu_is_open = true;
                    Do::UntilFound(vec![Do::Menu(MENU.into()), Do::MenuNext])
                }
                _ => ReedlineRawEvent::try_from(event).map_or(Do::None, |raw| self.inner.parse_event(raw)),
            },
        }
    }

    fn edit_mode(&self) -> PromptEditMode {
        self.inner.edit_mode()
    }

    fn handle_mode_specific_event(&mut self, event: ReedlineEvent) -> EventStatus {
        self.inner.handle_mode_specific_event(event)
    }
}

/// Called at every paint, which is how the desk learns what the draft is.
impl Highlighter for Hooks {
    fn highlight(&self, line: &str, cursor: usize) -> StyledText {
        self.desk.draft.lock().set(line, cursor);
        self.desk.save_unsent();
        let ((width, height), mut state) = (terminal::size(), self.state.lock());
        let is_tall = rows_below(line, width) >= height.saturating_sub(MENU_ROWS + 1).max(height / 2).max(1);
        if is_tall && !state.is_tall {
            // What is above the prompt goes into the scrollback first.
            erase(&state.painted);
            terminal::write(&format!("{}\x1b[H", "\n".repeat(height - 1)));
        }
        (state.typed, state.is_tall, state.painted) = (None, is_tall, crate::text::head(line, cursor).into());
        StyledText { buffer: vec![(Style::new(), line.into())] }
    }
}

impl Completer for Hooks {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let found = completion::complete(&self.desk, crate::text::head(line, cursor));
        let suggestion = |choice: crate::protocol::Choice| Suggestion {
            append_whitespace: !completion::is_partial(&choice),
            description: Some(choice.detail).filter(|detail| !detail.is_empty()),
            value: choice.label,
            span: Span::new(found.start, cursor),
            ..Suggestion::default()
        };
        CompletionResult::fresh(found.choices.into_iter().map(suggestion).collect::<Vec<_>>())
    }
}

impl Hooks {
    fn hint(&self, line: &str, status: &Status) -> &'static str {
        let desk = &self.desk;
        match (desk.is_busy(), line.chars().next()) {
            _ if desk.exit_is_armed.load(SeqCst) => "Ctrl+C again exits",
            _ if desk.mailbox.question_is_next() => "A question is waiting for you to pause",
            (true, _) => "Enter steers · Alt+Enter queues · Esc interrupts",
            (_, None) if status.waiting > 0 => "Enter sends the queue · /queue lists it",
            (_, None) => "/ commands · @ files · ! shell",
            (_, Some('!')) => "Runs in your shell; the model sees the output",
            _ => "Ctrl+J new line · Ctrl+G editor",
        }
    }

    /// Completions as they are typed. Tab picks from them, so that Enter always sends.
    fn suggestions(&self, before_cursor: &str, look: &Look) -> Vec<String> {
        // An idle editor repaints only for a key or a resize.
        self.desk.paths.on_next_build(|| {
            _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::WINCH)
        });
        let choices = completion::complete(&self.desk, before_cursor).choices;
        let choices = &choices[..choices.len().min(SUGGESTION_ROWS)];
        let column = choices.iter().map(|choice| choice.label.len()).max().unwrap_or_default();
        let row = |choice: &crate::protocol::Choice| {
            let text = safe::inert(format!("{:column$}  {}", choice.label, choice.detail).trim_end()).into_owned();
            format!("  {}", look.theme.dim.paint(safe::fit(&text, look.width.saturating_sub(3), "…")))
        };
        choices.iter().map(row).collect()
    }
}

impl StatusLine for Hooks {
    fn status(&mut self, line: &str, cursor: usize, columns: u16, _: bool) -> String {
        let (look, status) = (Look { width: columns.into(), ..self.desk.look() }, Status::of(&self.desk.app));
        let (menu_is_open, live) = {
            let state = self.state.lock();
            (state.menu_is_open, state.live.clone())
        };
        let mut rows = if menu_is_open { Vec::new() } else { self.suggestions(crate::text::head(line, cursor), &look) };
        let hint = if rows.is_empty() { self.hint(line, &status) } else { "Tab completes" };
        rows.extend(live);
        let (summary, room) = (status.line(&look), look.width.saturating_sub(3));
        let used = dialoguer::console::measure_text_width(&summary) + hint.chars().count();
        rows.push(match room.checked_sub(used) {
            Some(gap @ 1..) => format!("{summary}{}{}", " ".repeat(gap.min(3) + 1), look.theme.dim.paint(hint)),
            _ => format!("{summary}\n  {}", look.theme.dim.paint(safe::fit(hint, room, "…"))),
        });
        rows.join("\n")
    }
}

/// Polled by the editor: prints above the prompt, and ends the wait when mail needs the terminal.
struct Printer {
    hooks: Hooks,
    stop: Arc<AtomicBool>,
    repaint: RepaintSignal,
}

impl ExternalOutput for Printer {
    fn drain(&mut self) -> io::Result<Vec<String>> {
        let (desk, mut state) = (&self.hooks.desk, self.hooks.state.lock());
        state.behind = None;
        if self.hooks.is_searching.load(SeqCst) {
            state.painted.clear();
        }
        let is_held = state.is_tall;
        // Until the editor has heard of a resize, it would draw over rows that have moved.
        if state.size != terminal::size() {
            return Ok(Vec::new());
        }
        let quiet = if desk.mailbox.question_is_next() { QUIET_FOR_QUESTION } else { QUIET_FOR_RESULT };
        if desk.mailbox.control_is_next() && state.last_key.elapsed() > quiet && !self.hooks.is_searching.load(SeqCst) {
            self.stop.store(true, SeqCst);
        }
        let (pending, grew_at) = &mut state.unfinished_line;
        if !pending.is_empty() && grew_at.elapsed() > STALLED {
            desk.transcript.lock().break_line();
        }
        let output = desk.take_output();
        if !output.is_empty() {
            (*pending, *grew_at) = (std::mem::take(pending) + &output, Instant::now());
        }
        let ready = if is_held { 0 } else { pending.rfind('\n').map_or(0, |end| end + 1) };
        let whole: String = pending.drain(..ready).collect();
        let live = desk.transcript.lock().live().pop();
        if state.live != live {
            state.live = live;
            self.repaint.request_repaint();
        }
        // The editor counts rows to find its prompt again, and cannot count a tab.
        Ok(whole.lines().map(|line| line.replace('\t', "    ")).collect())
    }
}
