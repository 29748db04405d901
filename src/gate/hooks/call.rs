//! Calling hooks, and reading what they say.

use super::{Handler, Hook};
use crate::http::{self, Http};
use crate::protocol::Ui;
use crate::text;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_CONTEXT_CHARACTERS: usize = 10_000;

#[derive(Debug, Clone, Default, PartialEq, PartialOrd)]
pub enum Decision {
    #[default]
    None,
    Allow,
    Ask,
    Block(String),
}

/// What an event's hooks said. The strictest decision wins.
#[derive(Debug, Default)]
pub struct Outcome {
    pub decision: Decision,
    pub updated_input: Option<Value>,
    /// For the model.
    pub context: Vec<String>,
}

#[derive(Clone)]
pub struct Caller {
    pub cwd: PathBuf,
    pub root: PathBuf,
    /// The variables that hooks do not get.
    pub withheld: Vec<String>,
    pub http: Arc<Http>,
    /// The hooks have heard that the current chat began.
    pub has_started: Arc<AtomicBool>,
}

enum Reply {
    Said(String),
    Blocked(String),
    /// It ran, and failed in a way that by convention blocks nothing.
    Failed(String),
    /// Its answer is not known.
    Lost(String),
}

/// Ends a hook's processes unless it finished by itself.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}

/// Reads to the end, keeping the start.
async fn drain(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let (Some(mut pipe), mut chunk) = (pipe, [0; 4096]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        kept.extend(chunk[..length].iter().take(MAX_REPLY_BYTES - kept.len()));
    }
}

impl Caller {
    /// Calls `hooks` in order, stopping at one that blocks.
    pub async fn call(&self, hooks: &[&Hook], mut input: Value, ui: &Ui) -> Outcome {
        let mut outcome = Outcome::default();
        for hook in hooks {
            let (caller, handler, timeout, body) =
                (self.clone(), hook.handler.clone(), hook.timeout, format!("{input}\n"));
            let reply = async move {
                let late = |_| Reply::Lost(format!("it did not answer within {} s", timeout.as_secs_f64()));
                tokio::time::timeout(timeout, caller.ask(&handler, body)).await.unwrap_or_else(late)
            };
            if hook.is_async {
                tokio::spawn(reply);
                continue;
            }
            let failed = |why: &str| {
                format!(
                    "The {} hook {} failed: {}.",
                    hook.event,
                    text::clip(&hook.summary, 80),
                    text::clip(why.trim().trim_end_matches('.'), 300)
                )
            };
            match reply.await {
                _ if matches!(hook.handler, Handler::Text(_)) => outcome.context.extend(hook.handler.text()),
                Reply::Said(text) => outcome.read(&text, &hook.event, ui),
                Reply::Blocked(why) => outcome.decision = Decision::Block(why),
                // A guard that could not be heard must not let the call through.
                Reply::Lost(why) if hook.event == "PreToolUse" => outcome.decision = Decision::Block(failed(&why)),
                Reply::Failed(why) | Reply::Lost(why) => ui.warn(failed(&why)),
            }
            if let Some(updated) = &outcome.updated_input {
                input["tool_input"] = updated.clone();
            }
            if let Decision::Block(why) = &mut outcome.decision {
                *why = text::clip(
                    if why.trim().is_empty() { "It gave no reason." } else { why.trim() },
                    MAX_CONTEXT_CHARACTERS,
                )
                .into();
                break;
            }
        }
        outcome
    }

    async fn ask(&self, handler: &Handler, body: String) -> Reply {
        let lost = |error: &dyn std::error::Error| Reply::Lost(http::root_cause(error));
        match handler {
            Handler::Text(_) => Reply::Said(String::new()),
            Handler::Command(command) => self.run(command, body).await.unwrap_or_else(|error| lost(&error)),
            Handler::Http { url, headers } => {
                let request = match self.http.request(reqwest::Method::POST, url) {
                    Ok(request) => request.header("content-type", "application/json").body(body),
                    Err(error) => return lost(&error),
                };
                let exchange = async {
                    let response = headers
                        .iter()
                        .fold(request, |request, (name, value)| request.header(name, value))
                        .send()
                        .await?;
                    let (status, body) = (response.status(), http::read_body(response, MAX_REPLY_BYTES).await?);
                    let text = String::from_utf8_lossy(&body).into_owned();
                    reqwest::Result::Ok(if status.is_success() {
                        Reply::Said(text)
                    } else {
                        Reply::Blocked(format!("HTTP {}. {text}", status.as_u16()))
                    })
                };
                exchange.await.unwrap_or_else(|error| lost(&error))
            }
        }
    }

    async fn run(&self, command: &str, body: String) -> std::io::Result<Reply> {
        let mut shell = tokio::process::Command::new(crate::process::runner::find_shell());
        shell
            .arg("-c")
            .arg(command)
            .current_dir(&self.cwd)
            .env("TELEX_PROJECT_DIR", &self.root)
            .env("CLAUDE_PROJECT_DIR", &self.root);
        self.withheld.iter().for_each(|variable| _ = shell.env_remove(variable));
        let mut child =
            shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let (stdin, stdout, stderr, mut said, mut complaint) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take(), Vec::new(), Vec::new());
        let status = {
            // A hook need not read its input, and what it leaves in the background may hold its output open.
            let feed = async {
                if let Some(mut stdin) = stdin {
                    _ = stdin.write_all(body.as_bytes()).await
                }
            };
            let mut pipes =
                std::pin::pin!(async { tokio::join!(feed, drain(stdout, &mut said), drain(stderr, &mut complaint)) });
            tokio::select! {
                _ = &mut pipes => child.wait().await?,
                status = child.wait() => {
                    let _ = tokio::time::timeout(std::time::Duration::from_millis(50), pipes).await;
                    status?
                }
            }
        };
        group.0 = None;
        let (said, complaint) = (text::decode(&said).into_owned(), text::decode(&complaint).into_owned());
        Ok(match status.code() {
            Some(0) => Reply::Said(said),
            Some(2) => Reply::Blocked(if complaint.trim().is_empty() { said } else { complaint }),
            Some(126 | 127) | None => Reply::Lost(format!("it could not run. {complaint}")),
            Some(code) => Reply::Failed(format!("exit code {code}. {complaint}")),
        })
    }
}

impl Handler {
    fn text(&self) -> Option<String> {
        if let Self::Text(text) = self { Some(text.clone()) } else { None }
    }
}

impl Outcome {
    fn read(&mut self, text: &str, event: &str, ui: &Ui) {
        let Ok(reply @ Value::Object(_)) = serde_json::from_str::<Value>(text) else {
            if matches!(event, "UserPromptSubmit" | "SessionStart") && !text.trim().is_empty() {
                self.context.push(text::clip(text.trim(), MAX_CONTEXT_CHARACTERS).into());
            }
            return;
        };
        let specific = &reply["hookSpecificOutput"];
        let places = [&specific["decision"], specific, &reply];
        let field = |names: &[&str]| {
            places
                .iter()
                .find_map(|place| names.iter().find_map(|name| place.get(name).filter(|value| !value.is_null())))
        };
        let word = |names: &[&str]| field(names).and_then(Value::as_str);
        let reason = word(&["permissionDecisionReason", "reason", "stopReason", "message"]).unwrap_or_default();
        let decision = match word(&["permissionDecision", "behavior", "decision"]) {
            Some("deny" | "block") => Decision::Block(reason.into()),
            _ if reply["continue"] == false && event != "Stop" => Decision::Block(reason.into()),
            Some("ask") => Decision::Ask,
            Some("allow" | "approve") => Decision::Allow,
            _ => Decision::None,
        };
        if !matches!(decision, Decision::Block(_)) {
            word(&["systemMessage", "message"]).into_iter().for_each(|message| ui.info(message));
        }
        if decision > self.decision {
            self.decision = decision;
        }
        self.updated_input =
            field(&["updatedInput"]).filter(|input| input.is_object()).cloned().or(self.updated_input.take());
        self.context
            .extend(word(&["additionalContext"]).map(|context| text::clip(context, MAX_CONTEXT_CHARACTERS).into()));
    }
}
