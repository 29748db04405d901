//! Everything that telex can ask. Front ends decide how a question looks.

use super::{Change, Ui};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub enum Question {
    Approve(Approval),
    /// A command's own "are you sure", which `--yes` answers.
    Confirm(String),
    Pick {
        title: String,
        options: Vec<Choice>,
    },
    Text {
        prompt: String,
        initial: String,
        secret: bool,
    },
}

#[derive(Debug, Clone)]
pub struct Approval {
    pub verb: String,
    pub subject: String,
    /// Why this needs approval, as a sentence.
    pub reason: String,
    pub change: Option<Change>,
    /// The rules that "always" saves. Empty when none would be safe to offer.
    pub rules: Vec<String>,
    /// The flags that would allow it with nobody to ask, if any would.
    pub flags: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Choice {
    pub label: String,
    pub detail: String,
}

impl Choice {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Yes,
    Always,
    /// Also a question that was closed.
    No,
    /// For an approval: no, with words for the model.
    Text(String),
    Choice(usize),
    /// Nobody is there to ask.
    Absent,
}

fn unanswered(answer: &Answer, question: &str, hint: &str) -> Error {
    match answer {
        Answer::Absent => {
            Error::usage(format!("This needs an answer, and there is no terminal: {question}")).hint(hint)
        }
        _ => Error { message: "Cancelled.".into(), ..Error::interrupted() },
    }
}

/// Questions for commands, where no answer ends the command.
impl Ui {
    pub async fn pick(&self, title: &str, options: Vec<Choice>) -> Result<usize> {
        match self.ask(Question::Pick { title: title.into(), options }).await {
            Answer::Choice(index) => Ok(index),
            other => Err(unanswered(&other, title, "Give the choice as an argument, or run telex at a terminal.")),
        }
    }

    pub async fn text(&self, prompt: &str, initial: &str, secret: bool) -> Result<String> {
        match self.ask(Question::Text { prompt: prompt.into(), initial: initial.into(), secret }).await {
            Answer::Text(text) => Ok(text.trim().to_owned()),
            other => Err(unanswered(&other, prompt, "Give it as an argument, or run telex at a terminal.")),
        }
    }

    pub async fn confirm(&self, question: &str) -> Result<()> {
        match self.ask(Question::Confirm(question.into())).await {
            Answer::Yes => Ok(()),
            other => Err(unanswered(&other, question, "Add --yes to agree.")),
        }
    }
}
