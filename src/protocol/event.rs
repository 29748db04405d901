//! The one stream of events that every front end reads.

use super::{Answer, Question, Reply, Step, Usage};
use crate::error::Error;
use futures_util::future::BoxFuture;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Clone)]
pub enum Event {
    TurnStart,
    /// A waiting message has been handed to the model in mid-turn.
    Steered(String),
    Text(String),
    Reasoning(String),
    /// The model has begun to write a call to this tool.
    Composing(String),
    /// The request failed and is sent again. Whatever it had streamed is void.
    Retry(String),
    MessageEnd(Reply),
    ToolStart(ToolStart),
    /// The latest lines of a running command.
    ToolProgress(String),
    ToolEnd(ToolEnd),
    Plan(Vec<Step>),
    Notice(Level, String),
    /// What a slash command has to show.
    Report(Report),
    TurnEnd {
        usage: Usage,
        elapsed: Duration,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Debug, Clone, Default)]
pub struct ToolStart {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// "read", "edit", "run".
    pub verb: String,
    /// The path or command.
    pub subject: String,
    pub only_reads: bool,
    /// The user ran it with `!`.
    pub by_user: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ToolEnd {
    pub id: String,
    pub name: String,
    /// What the model is told.
    pub output: String,
    /// The same in a few words.
    pub summary: String,
    pub failed: bool,
    pub change: Option<Change>,
    pub printed: Option<Printed>,
    pub elapsed: Duration,
}

/// What a command printed: perhaps only both ends of it, and how many lines there were in all.
#[derive(Debug, Clone, Default)]
pub struct Printed {
    pub text: String,
    pub lines: usize,
}

/// A file's text before and after. `None` means that it did not, or does not, exist.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Report {
    Text(String),
    Markdown(String),
    Plan(Vec<Step>),
    Diff(Change),
    /// The last reasoning that is in the chat. A front end may have newer.
    Reasoning(String),
    /// A call's whole result.
    Output {
        call_id: String,
        title: String,
        text: String,
    },
    /// Amounts to compare, under a heading.
    Bars(String, Vec<Bar>),
    /// A sample of each theme.
    Themes,
    /// Names and their values, under a heading that may be empty.
    Rows(String, Vec<(String, String)>),
}

#[derive(Debug, Clone)]
pub struct Bar {
    pub label: String,
    /// From 0 to 1.
    pub share: f64,
    /// The same in words.
    pub text: String,
}

pub trait Frontend: Send + Sync {
    fn emit(&self, event: Event);

    /// Whether a person is there to answer questions.
    fn is_attended(&self) -> bool {
        false
    }

    fn ask(&self, _: Question) -> BoxFuture<'_, Answer> {
        Box::pin(async { Answer::Absent })
    }
}

struct Silent;

impl Frontend for Silent {
    fn emit(&self, _: Event) {}
}

/// The handle through which everything below a front end talks to the user.
#[derive(Clone)]
pub struct Ui(pub Arc<dyn Frontend>);

impl Ui {
    /// For requests that the user need not see.
    pub fn silent() -> Self {
        Self(Arc::new(Silent))
    }

    pub fn emit(&self, event: Event) {
        self.0.emit(event);
    }

    pub async fn ask(&self, question: Question) -> Answer {
        self.0.ask(question).await
    }

    pub fn info(&self, text: impl Into<String>) {
        self.emit(Event::Notice(Level::Info, text.into()));
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Notice(Level::Warning, text.into()));
    }

    pub fn error(&self, error: &Error) {
        self.emit(Event::Notice(Level::Error, error.to_string()));
    }

    pub fn say(&self, text: impl Into<String>) {
        self.report(Report::Text(text.into()));
    }

    pub fn report(&self, report: Report) {
        self.emit(Event::Report(report));
    }
}
