//! A chat as it scrolls by: events go in, and text that is printed once comes out.

use super::activity::{self, Verbosity};
use super::markdown::Markdown;
use super::{Look, safe};
use crate::protocol::{Approval, Change, Event, Level, Report, ToolEnd, ToolStart};
use std::time::{Duration, Instant};

/// Shorter waits would only flicker.
const NOTICEABLE: Duration = Duration::from_millis(400);
const LIVE_TAIL_LINES: usize = 3;

/// A blank line separates blocks of different kinds.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    /// What the user typed, which a command's output follows directly.
    Input,
    Prose,
    Activity,
    Report,
}

struct Call {
    start: ToolStart,
    header_shown: bool,
    diff_shown: bool,
}

#[derive(Default)]
struct Thought {
    text: String,
    /// How much of it has been printed. `None` unless the user asked to see it.
    shown: Option<usize>,
}

pub struct Transcript {
    pub look: Look,
    pub verbosity: Verbosity,
    /// Ready to print.
    pub out: String,
    last: Block,
    prose: Option<Markdown>,
    thought: Option<Thought>,
    /// Reasoning time that has not been reported yet.
    thought_for: Option<Duration>,
    calls: Vec<Call>,
    reads: Vec<(ToolStart, ToolEnd)>,
    progress: String,
    /// What is being waited for, and since when.
    waiting: Option<(String, Instant)>,
    last_change: Option<(String, Change)>,
}

impl Transcript {
    pub fn new(look: Look, verbosity: Verbosity) -> Self {
        Self {
            look,
            verbosity,
            out: String::new(),
            last: Block::Input,
            prose: None,
            thought: None,
            thought_for: None,
            calls: Vec::new(),
            reads: Vec::new(),
            progress: String::new(),
            waiting: None,
            last_change: None,
        }
    }

    pub fn set_width(&mut self, width: usize) {
        if !self.look.plain && self.look.width != width {
            self.look.width = width;
            self.prose.iter_mut().for_each(|prose| prose.set_width(width));
        }
    }

    /// Ends the line that a reply has open, so that something can be drawn below it.
    pub fn break_line(&mut self) {
        self.prose.iter_mut().for_each(|prose| prose.break_line(&mut self.out));
    }

    /// The line editor has left what the user typed on the screen.
    pub fn saw_input(&mut self) {
        self.last = Block::Input;
    }

    /// Whether output has come since the user last typed, so that a new prompt needs a blank line before it.
    pub fn take_gap(&mut self) -> bool {
        std::mem::replace(&mut self.last, Block::Input) != Block::Input
    }

    /// The work is over, however it ended: nothing is held back or awaited any more.
    pub fn settle(&mut self) {
        self.end_message();
        self.flush_reads();
        self.calls.clear();
        self.waiting = None;
    }

    /// Prints a message that the line editor did not leave on the screen.
    pub fn input(&mut self, text: &str) {
        self.flush_reads();
        self.break_line();
        let mark = if self.look.plain { "you:".into() } else { self.look.theme.accent.paint("›").to_string() };
        if self.take_gap() && !self.look.plain {
            self.out.push('\n');
        }
        self.out += &format!("{mark} {}\n", safe::inert(text).replace('\n', "\n  "));
    }

    pub fn approval(&mut self, approval: &Approval) {
        self.flush_reads();
        let call = self.calls.last_mut();
        let needs_header =
            call.as_ref().is_none_or(|call| !call.header_shown || call.start.subject != approval.subject);
        if let Some(call) = call {
            (call.header_shown, call.diff_shown) = (true, approval.change.is_some());
        }
        if needs_header {
            self.print(Block::Activity, &activity::tool_header(&approval.verb, &approval.subject, &self.look));
        }
        self.print(Block::Activity, &activity::approval(approval, &self.look));
    }

    /// The time that a question took is not the tool's.
    pub fn restart_timer(&mut self) {
        self.waiting.iter_mut().for_each(|(_, since)| *since = Instant::now());
    }

    pub fn event(&mut self, event: Event) {
        let look = self.look;
        match event {
            Event::TurnStart => self.wait_for("waiting for the model"),
            Event::Text(delta) => self.text(&delta),
            Event::Reasoning(delta) => self.reasoning(&delta),
            Event::Composing(tool) => {
                self.end_message();
                self.wait_for(&format!("writing a call to {}", safe::inert(&tool)));
            }
            Event::MessageEnd(_) => self.end_message(),
            Event::Retry(text) => {
                self.end_message();
                self.aside(Block::Report, &activity::notice(Level::Warning, &text, &look));
                self.wait_for("waiting to try again");
            }
            Event::Steered(text) => {
                let text = safe::fit(&text, look.width.saturating_sub(22), "...");
                self.aside(
                    Block::Activity,
                    &activity::notice(Level::Info, &format!("The model now has: {text}"), &look),
                );
            }
            Event::ToolStart(start) => self.tool_start(start),
            Event::ToolProgress(latest) => self.progress = latest,
            Event::ToolEnd(end) => self.tool_end(end),
            Event::Plan(steps) => self.aside(Block::Activity, &activity::plan(&steps, &look)),
            Event::Notice(level, text) => self.aside(Block::Report, &activity::notice(level, &text, &look)),
            Event::Report(report) => self.report(&report),
            Event::TurnEnd { usage, elapsed } => {
                self.settle();
                if self.verbosity > Verbosity::Quiet && (usage.input > 0 || elapsed.as_secs() > 0) {
                    self.print(Block::Report, &activity::turn_summary(&usage, elapsed, &look));
                }
            }
        }
    }

    /// Rows that say what is happening now. They are drawn below the transcript and never kept.
    pub fn live(&self) -> Vec<String> {
        let Some((what, since)) = self.waiting.as_ref().filter(|_| self.prose.is_none()) else { return Vec::new() };
        let row = |text: &str| {
            format!("  {}", self.look.theme.dim.paint(safe::fit(text, self.look.width.saturating_sub(3), "…")))
        };
        let reads = self
            .reads
            .iter()
            .map(|(start, _)| start)
            .chain(self.calls.iter().filter(|call| !call.header_shown).map(|call| &call.start));
        let reads: Vec<_> = reads
            .filter(|start| start.only_reads)
            .map(|start| format!("{} {}", start.verb, safe::visible(&start.subject)))
            .collect();
        let mut rows = Vec::from_iter((!reads.is_empty()).then(|| row(&reads.join(", "))));
        rows.extend(activity::tail(
            &self.progress,
            if self.verbosity > Verbosity::Quiet { LIVE_TAIL_LINES } else { 0 },
            &self.look,
        ));
        if since.elapsed() > NOTICEABLE || !rows.is_empty() {
            let key = if self.thought.is_some() { "Ctrl+T shows it" } else { "Esc interrupts" };
            rows.push(row(&format!("{what} · {} · {key}", activity::duration(since.elapsed()))));
        }
        rows
    }

    fn wait_for(&mut self, what: &str) {
        self.waiting = Some((what.into(), Instant::now()));
    }

    fn print(&mut self, block: Block, text: &str) {
        let follows_command = self.last == Block::Input && block == Block::Report;
        if block != self.last && !follows_command && !self.look.plain {
            self.out.push('\n');
        }
        self.out += text;
        self.last = block;
    }

    /// Prints something between two lines of whatever is going on.
    fn aside(&mut self, block: Block, text: &str) {
        self.break_line();
        self.flush_reads();
        self.print(block, text);
    }

    fn text(&mut self, delta: &str) {
        if self.prose.is_none() {
            if delta.trim().is_empty() {
                return;
            }
            self.end_message();
            self.flush_reads();
        }
        let mut text = String::new();
        self.prose.get_or_insert_with(|| Markdown::new(&self.look)).push(delta, &mut text);
        self.prose_lines(&text);
    }

    /// The speaker is named whenever a reply begins, or goes on after something else.
    fn prose_lines(&mut self, text: &str) {
        let label = if self.look.plain && self.last != Block::Prose { "telex: " } else { "" };
        let text = if label.is_empty() { text } else { text.trim_start_matches('\n') };
        if !text.is_empty() {
            self.print(Block::Prose, label);
            self.out += text;
        }
    }

    fn end_message(&mut self) {
        if let Some(prose) = self.prose.take() {
            let mut text = String::new();
            prose.finish(&mut text);
            self.prose_lines(&text);
        }
        self.show_thought(true);
        if self.thought.take().is_some() {
            let took = self.waiting.as_ref().map(|(_, since)| since.elapsed()).unwrap_or_default();
            self.thought_for = Some(self.thought_for.unwrap_or_default() + took);
            self.wait_for("waiting for the model");
        }
    }

    fn reasoning(&mut self, delta: &str) {
        if self.thought.is_none() {
            self.end_message();
            self.wait_for("thinking");
            if self.look.plain {
                self.aside(Block::Activity, "thinking\n");
            }
        }
        let shown = (self.verbosity == Verbosity::Verbose).then_some(0);
        self.thought.get_or_insert(Thought { text: String::new(), shown }).text += delta;
        if delta.contains('\n') {
            self.show_thought(false);
        }
    }

    /// Prints the reasoning's whole lines, or with `all` the unfinished one too.
    fn show_thought(&mut self, all: bool) {
        let Some(Thought { text, shown: Some(shown) }) = &mut self.thought else { return };
        let unseen = text.split_at(*shown).1;
        let lines = if all { unseen } else { unseen.rsplit_once('\n').map_or("", |(lines, _)| lines) };
        *shown += lines.len();
        if !lines.trim().is_empty() {
            let lines = activity::reasoning(lines, &self.look);
            self.aside(Block::Activity, &lines);
        }
    }

    /// Reads and the thinking between them are held back, so that a run of them takes one line each.
    fn flush_reads(&mut self) {
        if let Some(time) = self.thought_for.take().filter(|_| !self.look.plain) {
            let line =
                format!("thought for {} · Ctrl+T shows it", activity::duration(time.max(Duration::from_secs(1))));
            self.print(Block::Activity, &format!("{}\n", self.look.theme.dim.paint(line)));
        }
        let reads = std::mem::take(&mut self.reads);
        if !reads.is_empty() {
            self.print(Block::Activity, &activity::folded(&reads, &self.look));
        }
    }

    fn tool_start(&mut self, start: ToolStart) {
        // A plan and a question show themselves.
        let header_shown = !start.only_reads && !matches!(start.verb.as_str(), "plan" | "ask");
        if header_shown {
            self.aside(Block::Activity, &activity::tool_header(&start.verb, &start.subject, &self.look));
        }
        self.wait_for(if start.only_reads { "reading" } else { "running" });
        self.calls.push(Call { start, header_shown, diff_shown: false });
    }

    fn tool_end(&mut self, end: ToolEnd) {
        self.progress.clear();
        let Some(index) = self.calls.iter().position(|call| call.start.id == end.id) else { return };
        let Call { start, header_shown, diff_shown } = self.calls.remove(index);
        if start.only_reads && !header_shown && !end.failed && self.verbosity < Verbosity::Verbose {
            self.reads.push((start, ToolEnd { output: String::new(), ..end }));
        } else if header_shown || end.failed || start.only_reads {
            let header = if header_shown {
                String::new()
            } else {
                activity::tool_header(&start.verb, &start.subject, &self.look)
            };
            // What the user ran themselves, they want to see.
            let verbosity = if start.by_user { Verbosity::Verbose } else { self.verbosity };
            self.aside(Block::Activity, &(header + &activity::tool_result(&end, diff_shown, verbosity, &self.look)));
            self.last_change = end.change.map(|change| (end.id, change)).or(self.last_change.take());
        }
        if self.calls.is_empty() {
            self.wait_for("waiting for the model");
            // With no live rows, a long run of reads would be silence.
            if self.look.plain {
                self.flush_reads();
            }
        }
    }

    fn report(&mut self, report: &Report) {
        let text = match (report, &mut self.thought, &self.last_change) {
            (Report::Reasoning(_), Some(thought), _) => {
                thought.shown.get_or_insert(0);
                return self.show_thought(true);
            }
            // With no colours to show, the menu that follows says it all.
            (Report::Themes, ..) if self.look.plain => return,
            (Report::Output { call_id, .. }, _, Some((id, change))) if id == call_id => {
                activity::whole_diff(change, &self.look)
            }
            _ => activity::report(report, &self.look),
        };
        self.aside(Block::Report, &text);
    }
}
