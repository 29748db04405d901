//! Lines for everything that is not the model's prose: tools, plans, notices, reports, approvals.

use super::{Look, diff, safe};
use crate::protocol::{Approval, Level, Report, Status, Step, ToolEnd, ToolStart};
use unicode_width::UnicodeWidthStr;

pub fn tool_start(start: &ToolStart) -> String {
    format!("tool: {} {}\n", safe::visible(&start.verb), safe::visible(&start.subject))
}

pub fn tool_end(end: &ToolEnd) -> String {
    match (end.failed, end.summary.as_str()) {
        (false, "") => String::new(),
        (failed, summary) => format!("{}: {}\n", if failed { "failed" } else { "result" }, safe::inert(summary)),
    }
}

pub fn notice(level: Level, text: &str, look: &Look) -> String {
    let (label, style) = match level {
        Level::Info => ("note", look.theme.dim),
        Level::Warning => ("warning", look.theme.warning),
        Level::Error => ("error", look.theme.bad),
    };
    format!("{} {}\n", style.paint(format!("{label}:")), safe::inert(text))
}

pub fn plan(steps: &[Step]) -> String {
    let line = |step: &Step| {
        let label = match step.status {
            Status::Done => "done",
            Status::InProgress => "current",
            Status::Pending => "to do",
        };
        format!("{label}: {}\n", safe::inert(&step.text))
    };
    steps.iter().map(line).collect()
}

pub fn report(report: &Report, look: &Look) -> String {
    match report {
        Report::Text(text) => format!("{}\n", safe::inert(text)),
        Report::Rows(heading, rows) => {
            let width = rows.iter().map(|(name, _)| name.width()).max().unwrap_or_default();
            let heading = (!heading.is_empty()).then(|| format!("{}\n", look.theme.strong.paint(safe::inert(heading))));
            let row = |(name, value): &(String, String)| match look.plain {
                true => format!("{}: {}\n", safe::inert(name), safe::inert(value)),
                false => format!(
                    "  {}{}  {}\n",
                    look.theme.accent.paint(safe::inert(name)),
                    " ".repeat(width - name.width()),
                    safe::inert(value)
                ),
            };
            heading.into_iter().chain(rows.iter().map(row)).collect()
        }
    }
}

/// All that the user is asked to approve, with nothing cut and nothing invisible.
pub fn approval(approval: &Approval, look: &Look) -> String {
    let diff = approval.change.iter().map(|change| diff::diff(change, look));
    let diff: String = diff.map(|diff| format!("{}\n{}\n", diff.summary, diff.lines.join("\n"))).collect();
    format!("{diff}{}\n", safe::visible(&approval.reason))
}
