use crate::agent::{Action, Context, Output, Tool};
use crate::error::Result;
use crate::gate::Effect;
use crate::protocol::{Event, Status, Step};
use crate::session::Record;
use crate::workspace::Workspace;
use futures_util::future::{BoxFuture, ready};
use serde::Deserialize;

pub const TOOL: Tool = Tool {
    name: "set_plan",
    aliases: &["TodoWrite", "update_plan"],
    verb: "plan",
    description: "Show the user your plan. Send every step each time.",
    arguments: r#"{"steps":{"type":"array","items":{"type":"object","properties":{"text":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","done"]}},"required":["text","status"]}}}"#,
    required: &["steps"],
    direct: true,
    parse: Tool::parser::<Plan>,
};

#[derive(Deserialize)]
struct Plan {
    #[serde(alias = "todos", alias = "plan")]
    steps: Vec<Step>,
}

impl Action for Plan {
    fn subject(&self) -> String {
        let done = self.steps.iter().filter(|step| step.status == Status::Done).count();
        format!("{done} of {} done", self.steps.len())
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        Ok(Vec::new())
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        let mut chat = cx.run.conversation.chat.lock();
        if chat.state().plan != self.steps {
            chat.record(Record::Plan { steps: self.steps.clone() });
            cx.run.ui.emit(Event::Plan(self.steps.clone()));
        }
        Box::pin(ready(Ok(Output::new(format!("Plan set: {}.", self.subject()), ""))))
    }
}
