use crate::agent::{Action, Context, Output, Tool};
use crate::error::Result;
use crate::gate::{Effect, Mode};
use crate::workspace::Workspace;
use futures_util::future::{BoxFuture, ready};
use serde::Deserialize;

pub const TOOL: Tool = Tool {
    name: "plan_mode",
    aliases: &["ExitPlanMode", "EnterPlanMode"],
    verb: "propose",
    description: "With no plan, enter read-only plan mode; with one, ask the user to approve it and leave that mode. Use it before large or risky work.",
    arguments: r#"{"plan":{"type":"string"}}"#,
    required: &[],
    direct: false,
    parse: Tool::parser::<PlanMode>,
};

#[derive(Deserialize)]
struct PlanMode {
    #[serde(default)]
    plan: String,
}

impl Action for PlanMode {
    fn subject(&self) -> String {
        if self.plan.trim().is_empty() { "plan mode".into() } else { format!("this plan:\n{}", self.plan.trim()) }
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        Ok(Vec::from_iter((!self.plan.trim().is_empty()).then_some(Effect::LeavePlan)))
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        let gate = &cx.run.gate;
        let (text, mode) = match (cx.effects.is_empty(), gate.mode()) {
            (true, _) => {
                gate.set_mode(Mode::Plan);
                ("Plan mode is on. Read and search, and then call this again with your plan.", Mode::Plan)
            }
            (false, Mode::Plan) => {
                ("The user approved the plan, and plan mode is off. Carry it out.", gate.leave_plan())
            }
            (false, mode) => ("Plan mode was not on, so nobody was asked. Carry the plan out.", mode),
        };
        Box::pin(ready(Ok(Output::new(text, format!("the mode is {}", mode.name())))))
    }
}
