//! Lines for everything that is not the model's prose: tools, plans, notices, reports, approvals.

use super::{Look, Theme, diff, markdown, safe};
use crate::config::table::THEMES;
use crate::protocol::{Approval, Bar, Change, Level, Printed, Report, Status, Step, ToolEnd, ToolStart, Usage};
use crate::text::{count, dollars, short_number};
use std::time::Duration;
use unicode_width::UnicodeWidthStr;

const BAR_CELLS: usize = 10;
const DIFF_LINES: usize = 40;
const TAIL_LINES: usize = 3;
const FAILED_TAIL_LINES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

impl Verbosity {
    pub fn named(name: &str) -> Self {
        match name {
            "quiet" => Self::Quiet,
            "verbose" => Self::Verbose,
            _ => Self::Normal,
        }
    }

    fn limit(self, normal: usize) -> usize {
        [0, normal, usize::MAX][self as usize]
    }
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{} s", time.as_secs()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// Short facts on one line.
pub fn joined(parts: impl IntoIterator<Item = String>, look: &Look) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(if look.plain { ", " } else { " · " })
}

/// The command or path, whole and with nothing invisible in it.
pub fn tool_header(verb: &str, subject: &str, look: &Look) -> String {
    let (verb, subject) = (safe::visible(verb), safe::visible(subject));
    let mark = if look.plain { "tool:".into() } else { look.theme.accent.paint("●").to_string() };
    format!("{}\n", format!("{mark} {} {}", look.theme.strong.paint(verb), subject.replace('\n', "\n    ")).trim_end())
}

/// A run of reads on one line.
pub fn folded(reads: &[(ToolStart, ToolEnd)], look: &Look) -> String {
    let group = |group: &[(ToolStart, ToolEnd)]| {
        let item = |(start, end): &(ToolStart, ToolEnd)| {
            let summary = if start.verb == "read" && reads.len() > 1 {
                String::new()
            } else {
                format!(" ({})", safe::inert(&end.summary))
            };
            format!("{}{}", safe::visible(&start.subject).replace('\n', "\\n"), look.theme.dim.paint(summary))
        };
        format!(
            "{} {}",
            look.theme.strong.paint(&group[0].0.verb),
            group.iter().map(item).collect::<Vec<_>>().join(", ")
        )
    };
    let groups: Vec<_> = reads.chunk_by(|a, b| a.0.verb == b.0.verb).map(group).collect();
    let mark = if look.plain { "tool:".into() } else { look.theme.accent.paint("●").to_string() };
    format!("{mark} {}\n", groups.join("; "))
}

/// The last lines of what a command printed, each cut to the width.
pub fn tail(text: &str, lines: usize, look: &Look) -> Vec<String> {
    let text = safe::output(text);
    let mut last: Vec<_> = text.trim_end().lines().rev().take(lines).collect();
    last.reverse();
    let line = |line| match look.plain {
        true => format!("output: {}", safe::fit(line, look.width, "...")),
        false => format!("  {}", look.theme.dim.paint(safe::fit(line, look.width.saturating_sub(3), "…"))),
    };
    last.into_iter().map(line).collect()
}

/// What came of a call. `diff_was_shown` if the user has just approved the same change.
pub fn tool_result(end: &ToolEnd, diff_was_shown: bool, verbosity: Verbosity, look: &Look) -> String {
    let (mut summary, mut body, mut hidden) = (safe::inert(&end.summary).into_owned(), Vec::new(), 0);
    if let Some(change) = &end.change {
        let diff::Diff { summary: counts, mut lines } = diff::diff(change, look);
        summary = counts;
        if !diff_was_shown {
            hidden = lines.len().saturating_sub(verbosity.limit(DIFF_LINES));
            lines.truncate(verbosity.limit(DIFF_LINES));
            body = lines.into_iter().map(|line| if look.plain { line } else { format!("  {line}") }).collect();
        }
    } else if let Some(Printed { text, lines }) = &end.printed {
        body = match verbosity {
            Verbosity::Verbose => safe::output(text).lines().map(str::to_owned).collect(),
            _ => tail(text, verbosity.limit(if end.failed { FAILED_TAIL_LINES } else { TAIL_LINES }), look),
        };
        hidden = lines.saturating_sub(body.len());
    }
    if summary.is_empty() {
        return String::new();
    }
    let time = if end.elapsed.as_secs() > 0 { duration(end.elapsed) } else { String::new() };
    let more = if hidden > 0 { format!("{} hidden (/show)", count(hidden, "line")) } else { String::new() };
    let (facts, body) =
        (joined([summary, time, more], look), body.into_iter().map(|line| line + "\n").collect::<String>());
    match (look.plain, end.failed) {
        // A listener hears the outcome first, and can skip the rest.
        (true, failed) => format!("{}: {facts}\n{body}", if failed { "failed" } else { "result" }),
        (false, true) => format!("{body}  {}\n", look.theme.bad.paint(format!("✗ {facts}"))),
        (false, false) => format!("{body}  {} {}\n", look.theme.good.paint("✓"), look.theme.dim.paint(facts)),
    }
}

pub fn whole_diff(change: &Change, look: &Look) -> String {
    let diff::Diff { summary, lines } = diff::diff(change, look);
    let indent = if look.plain { "" } else { "  " };
    let heading = format!("{}: {summary}", safe::visible(&change.path));
    let heading = if look.plain { format!("diff of {heading}") } else { look.theme.dim.paint(heading).to_string() };
    [heading].into_iter().chain(lines).map(|line| format!("{indent}{line}\n")).collect()
}

pub fn notice(level: Level, text: &str, look: &Look) -> String {
    let (text, theme) = (safe::inert(text), &look.theme);
    match level {
        Level::Info if look.plain => format!("note: {text}\n"),
        Level::Info => text.lines().map(|line| format!("{}\n", theme.dim.paint(line))).collect(),
        Level::Warning => format!("{} {text}\n", theme.warning.paint("warning:")),
        Level::Error => format!("{} {text}\n", theme.bad.paint("error:")),
    }
}

/// "1/3", or nothing without a plan.
pub fn progress(steps: &[Step]) -> Option<(usize, usize)> {
    (!steps.is_empty()).then(|| (steps.iter().filter(|step| step.status == Status::Done).count(), steps.len()))
}

pub fn plan(steps: &[Step], look: &Look) -> String {
    let theme = &look.theme;
    let counts = progress(steps).map_or("cleared".into(), |(done, all)| format!("{done} of {all} done"));
    let heading = if look.plain { format!("plan: {counts}\n") } else { tool_header("plan", &counts, look) };
    let line = |step: &Step| {
        let text = safe::inert(&step.text).replace('\n', " ");
        match (step.status, look.plain) {
            (Status::Done, true) => format!("done: {text}\n"),
            (Status::InProgress, true) => format!("current: {text}\n"),
            (Status::Pending, true) => format!("to do: {text}\n"),
            (Status::Done, false) => format!("  {} {}\n", theme.good.paint("✓"), theme.dim.paint(text)),
            (Status::InProgress, false) => format!("  {} {}\n", theme.accent.paint("▸"), theme.strong.paint(text)),
            (Status::Pending, false) => format!("  ○ {text}\n"),
        }
    };
    heading + &steps.iter().map(line).collect::<String>()
}

pub fn turn_summary(usage: &Usage, elapsed: Duration, look: &Look) -> String {
    let cached = if usage.cached > 0 {
        format!(" ({}% cached)", usage.cached.saturating_mul(100) / usage.input.max(1))
    } else {
        String::new()
    };
    let tokens = [format!("{} in{cached}", short_number(usage.input)), format!("{} out", short_number(usage.output))];
    let parts = [duration(elapsed)]
        .into_iter()
        .chain(tokens.into_iter().filter(|_| usage.input > 0))
        .chain(usage.cost.map(dollars).or((usage.input > 0).then(|| "cost unknown".into())));
    format!("{}{}\n", if look.plain { "done: " } else { "" }, look.theme.dim.paint(joined(parts, look)))
}

pub fn reasoning(text: &str, look: &Look) -> String {
    let lines: String =
        safe::inert(text.trim()).lines().map(|line| format!("{}\n", look.theme.dim.paint(line))).collect();
    format!("{}{lines}", if look.plain { "reasoning: " } else { "" })
}

pub fn report(report: &Report, look: &Look) -> String {
    match report {
        Report::Text(text) => format!("{}\n", safe::inert(text)),
        Report::Markdown(text) => markdown::render(text, look),
        Report::Diff(change) => whole_diff(change, look),
        Report::Plan(steps) => plan(steps, look),
        Report::Reasoning(text) if text.trim().is_empty() => "The model has shown no reasoning.\n".into(),
        Report::Reasoning(text) => reasoning(text, look),
        Report::Output { title, text, .. } => {
            format!("{}{}\n", tool_header("output of", title, look), safe::output(text).trim_end())
        }
        Report::Bars(heading, bars) => {
            let row = |Bar { label, share, text }: &Bar| {
                let filled = (share.clamp(0.0, 1.0) * BAR_CELLS as f64).ceil() as usize;
                let bar = if look.plain {
                    String::new()
                } else {
                    format!("{}{} ", "█".repeat(filled), "░".repeat(BAR_CELLS - filled))
                };
                (label.clone(), bar + text)
            };
            self::report(&Report::Rows(heading.clone(), bars.iter().map(row).collect()), look)
        }
        Report::Themes => THEMES.iter().map(|name| theme_sample(name, look)).collect(),
        Report::Rows(heading, rows) => {
            let heading = (!heading.is_empty()).then(|| format!("{}\n", look.theme.strong.paint(safe::inert(heading))));
            let width = rows
                .iter()
                .map(|(name, _)| name.width())
                .filter(|width| *width < look.width / 2)
                .max()
                .unwrap_or_default();
            let row = |(name, value): &(String, String)| {
                let (padding, name, value) =
                    (" ".repeat(width.saturating_sub(name.width())), safe::inert(name), safe::inert(value));
                if look.plain {
                    format!("{name}: {value}\n")
                } else {
                    format!("  {}{padding}  {value}\n", look.theme.accent.paint(name))
                }
            };
            heading.into_iter().chain(rows.iter().map(row)).collect()
        }
    }
}

fn theme_sample(name: &str, look: &Look) -> String {
    if look.plain {
        return format!("{name}\n");
    }
    let Theme { accent, code, dim, good, bad, .. } = Theme::named(name);
    let samples = [
        accent.paint(format!("● {name:<7}")),
        code.paint("code"),
        good.paint("+ added"),
        bad.paint("- removed"),
        dim.paint("hint"),
    ];
    format!("  {}\n", samples.map(|sample| sample.to_string()).join(" "))
}

/// All that the user is asked to approve, below the call's header: nothing is cut.
pub fn approval(approval: &Approval, look: &Look) -> String {
    let mut text: String = approval.change.iter().map(|change| whole_diff(change, look)).collect();
    let length = match approval.subject.lines().count() {
        0 | 1 => String::new(),
        lines => format!(" It is {lines} lines long."),
    };
    let label = if look.plain { "question: " } else { "" };
    text += &format!("{label}{}\n", look.theme.warning.paint(format!("{}{length}", safe::visible(&approval.reason))));
    let always = match approval.rules.as_slice() {
        [] => String::new(),
        rules => format!(" always (saves {}),", safe::visible(&rules.join(" and "))),
    };
    text + &format!("{}\n", look.theme.dim.paint(format!("Type yes, no,{always} or what to do instead.")))
}
