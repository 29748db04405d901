use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::process::{Capture, Progress};
use crate::protocol::Event;
use crate::text;
use crate::workspace::Workspace;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use std::pin::pin;
use std::time::Duration;
use tokio::time::sleep;

pub const TOOL: Tool = Tool {
    name: "run_command",
    aliases: &["Bash", "shell"],
    verb: "run",
    description: "Run a bash command in the current folder. It has no terminal or input. Start a server with & and its output sent to a file.",
    arguments: r#"{"command":{"type":"string"},"timeout":{"type":"integer","description":"Seconds"}}"#,
    required: &["command"],
    direct: true,
    parse: Tool::parser::<Command>,
};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);
/// Past this, the output is taken to be endless.
const MAX_BYTES: u64 = 1 << 30;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Command {
    #[serde(alias = "cmd")]
    command: String,
    timeout: Option<f64>,
}

impl Action for Command {
    fn subject(&self) -> String {
        self.command.clone()
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        if self.command.trim().is_empty() {
            return Err(Error::failure("The command is empty."));
        }
        Ok(vec![Effect::Execute(self.command.clone())])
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
        let mut running = run.conversation.shell()?.run(&self.command, &run.workspace.cwd);
        let (mut capture, mut shown) = (Capture::default(), 0);
        let (mut deadline, mut tick) = (pin!(sleep(limit)), pin!(sleep(PROGRESS_EVERY)));
        let (summary, note, failed) = loop {
            tokio::select! {
                biased;
                () = run.cancel.cancelled() => break ("cancelled".into(), "Cancelled by the user while it ran.".into(), true),
                () = &mut deadline => break ("timed out".into(), timed_out(limit), true),
                () = &mut tick, if capture.bytes > shown => {
                    shown = capture.bytes;
                    run.ui.emit(Event::ToolProgress(capture.latest()));
                    tick.set(sleep(PROGRESS_EVERY));
                }
                progress = running.next() => match progress? {
                    Progress::Output(_) if capture.bytes > MAX_BYTES => {
                        break ("stopped".into(), "Stopped after 1 GB of output.".into(), true);
                    }
                    Progress::Output(chunk) => capture.push(&chunk, &|| run.conversation.temp_file(".log")),
                    Progress::Exited { code, survivors } => break exited(code, survivors, &capture),
                },
            }
        };
        let output = capture.text();
        let output = match (output.trim_end(), note.as_str()) {
            ("", "") => "(No output.)".into(),
            (output, "") => output.into(),
            (output, note) => format!("{output}\n[{note}]").trim_start_matches('\n').to_owned(),
        };
        Ok(Output { failed, ..Output::new(output, summary) })
    }
}

fn timed_out(limit: Duration) -> String {
    format!(
        "Timed out after {} s and was stopped. Give it a longer timeout, or run it in the background: command >log 2>&1 &",
        limit.as_secs_f64()
    )
}

fn exited(code: i32, survivors: bool, capture: &Capture) -> (String, String, bool) {
    let mut note = if code == 0 { String::new() } else { format!("Exit code {code}. ") };
    if survivors {
        note += "It left processes running in the background. They end with this chat, and their further output is dropped.";
    }
    let summary = match (code, capture.lines()) {
        (0, 0) => "no output".into(),
        (0, lines) => text::count(lines, "line"),
        _ => format!("exit {code}"),
    };
    (summary + if survivors { ", still running in the background" } else { "" }, note.trim_end().into(), code != 0)
}
