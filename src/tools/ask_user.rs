use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::protocol::{Answer, Choice, Question, Ui};
use crate::workspace::Workspace;
use futures_util::future::BoxFuture;
use serde::Deserialize;

pub const TOOL: Tool = Tool {
    name: "ask_user",
    aliases: &["AskUserQuestion"],
    verb: "ask",
    description: "Ask the user something that only they can decide. With options, they pick one or write their own answer.",
    arguments: r#"{"question":{"type":"string"},"options":{"type":"array","items":{"type":"string"}}}"#,
    required: &["question"],
    direct: false,
    parse: Tool::parser::<Ask>,
};

#[derive(Deserialize)]
struct Ask {
    question: String,
    #[serde(default)]
    options: Vec<String>,
}

impl Ask {
    async fn answer(&self, ui: &Ui) -> Answer {
        if !self.options.is_empty() {
            let options =
                self.options.iter().map(String::as_str).chain(["Something else"]).map(|label| Choice::new(label, ""));
            match ui.ask(Question::Pick { title: self.question.clone(), options: options.collect() }).await {
                Answer::Choice(index) if index < self.options.len() => {
                    return Answer::Text(self.options[index].clone());
                }
                Answer::Choice(_) => {}
                other => return other,
            }
        }
        ui.ask(Question::Text { prompt: self.question.clone(), initial: String::new(), secret: false }).await
    }
}

impl Action for Ask {
    fn subject(&self) -> String {
        self.question.clone()
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        Ok(Vec::new())
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        Box::pin(async move {
            match cx.run.cancel.run_until_cancelled(self.answer(&cx.run.ui)).await {
                Some(Answer::Text(answer)) if !answer.trim().is_empty() => {
                    Ok(Output::new(format!("The user answered: {answer}"), ""))
                }
                Some(Answer::Absent) => {
                    Err(Error::failure("Nobody is there to answer.").hint("Make a sensible choice, and say which."))
                }
                _ => Err(Error::failure("The user did not answer.")),
            }
        })
    }
}
