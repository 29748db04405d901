use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::gate::sandbox::Reach;
use crate::workspace::Workspace;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use std::time::Duration;

pub const TOOL: Tool = Tool {
    name: "run_command",
    aliases: &["Bash", "shell"],
    verb: "run",
    description: "Run a bash command in the current folder. It has no terminal or input. Start a server with & and its output sent to a file. Use $TMPDIR, not /tmp.",
    arguments: r#"{"command":{"type":"string"},"timeout":{"type":"integer","description":"Seconds"},"escalate":{"type":"string","enum":["network","host"],"description":"If the sandbox blocked it"}}"#,
    required: &["command"],
    direct: true,
    parse: Tool::parser::<Command>,
};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
struct Command {
    #[serde(alias = "cmd")]
    command: String,
    timeout: Option<f64>,
    escalate: Option<Reach>,
}

impl Action for Command {
    fn subject(&self) -> String {
        self.command.clone()
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        if self.command.trim().is_empty() {
            return Err(Error::failure("The command is empty."));
        }
        Ok(vec![Effect::Execute(self.command.clone(), self.escalate.unwrap_or(Reach::Sandbox))])
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        Box::pin(async move { self.execute(&cx).await })
    }
}

impl Command {
    async fn execute(&self, cx: &Context) -> Result<Output> {
        let run = &cx.run;
        let asked =
            self.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).filter(|time| !time.is_zero());
        let limit = asked.map_or(run.limits.command_timeout, |time| time.min(LONGEST_TIMEOUT));
        let running = run.conversation.shells.run(&self.command, &run.workspace.cwd, cx.reach(), &run.ui).await?;
        Ok(run.conversation.follow(running, limit, &run.ui, &run.cancel).await)
    }
}
