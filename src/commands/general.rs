//! Help, status, and starting and leaving.

use super::{Command, Flow, GROUPS, all, find};
use crate::app::App;
use crate::config::credentials;
use crate::error::Result;
use crate::gate::Mode;
use crate::protocol::{Choice, Report};
use crate::render::activity;
use crate::text::{count, dollars, short_number};

const KEYS: &[(&str, &str)] = &[
    ("Enter", "Send. During a turn, steer it at its next step"),
    ("Ctrl+J, Shift+Enter, \\ then Enter", "New line"),
    ("Alt+Enter", "During a turn, queue for after it (/queue add)"),
    ("Esc", "Interrupt (/stop), or close a question"),
    ("Ctrl+C", "Clear the line, or else interrupt. Twice on an empty line, exit"),
    ("Ctrl+D", "Exit"),
    ("Tab", "Complete a command, its arguments or an @path"),
    ("Up, Down, Ctrl+R", "Earlier input"),
    ("Ctrl+K", "On an empty line, find a command (/help)"),
    ("Alt+M", "Pick a model (/model)"),
    ("Shift+Tab", "Next mode, never yolo (/mode next)"),
    ("Ctrl+T", "Show the reasoning (/reasoning)"),
    ("Ctrl+O", "Show the last tool output in full (/show)"),
    ("Ctrl+G", "Edit the draft in your editor (/edit)"),
];

fn names(command: &Command) -> String {
    command.names().map(|name| format!("/{name}")).collect::<Vec<_>>().join(", ")
}

pub async fn help(app: &App, topic: &str) -> Result<Flow> {
    match topic {
        "" if app.ui.0.is_attended() => {
            let commands = all().skip(1).map(|command| (format!("/{}", command.name), command.help));
            let lists = [
                ("/help keys".into(), "List the keys"),
                ("/help all".into(), "List the commands, with their other names"),
            ];
            let mut choices: Vec<_> = commands.chain(lists).map(|(line, help)| Choice::new(line, help)).collect();
            let picked = app.ui.pick("Commands", choices.clone()).await?;
            return Ok(Flow::Send(choices.swap_remove(picked).label));
        }
        "" | "all" => {
            for (group, commands) in GROUPS {
                let mut rows: Vec<_> =
                    commands.iter().map(|command| (names(command), command.help.to_owned())).collect();
                rows.extend(
                    (*group == "General")
                        .then(|| ("!COMMAND".into(), "Run a shell command, and show it to the model".into())),
                );
                app.ui.report(Report::Rows((*group).into(), rows));
            }
        }
        "keys" => app.ui.report(Report::Rows(
            "Keys".into(),
            KEYS.iter().map(|(key, does)| ((*key).into(), (*does).into())).collect(),
        )),
        name => {
            let command = find(name.trim_start_matches('/'))?;
            app.ui.say(format!("{}\n{}.", command.usage(), command.help));
        }
    }
    Ok(Flow::Continue)
}

pub async fn status(app: &App, _: &str) -> Result<Flow> {
    let conversation = app.conversation();
    let sandbox =
        if app.gate.mode() == Mode::Yolo { "none in yolo mode".into() } else { conversation.shells.describe().await };
    report_chat(app, sandbox);
    super::usage::report_account(app).await;
    Ok(Flow::Continue)
}

fn report_chat(app: &App, sandbox: String) {
    let conversation = app.conversation();
    let chat = conversation.chat.lock();
    let (state, mut rows) = (chat.state(), Vec::new());
    match app.model() {
        Ok(model) => {
            let key = model
                .provider
                .key
                .as_ref()
                .map(|key| format!("{}, from {}", credentials::mask(&key.value), key.source));
            let assumed = if model.options.window.or(model.facts().window).is_none() {
                " (assumed; set contextTokens)"
            } else {
                ""
            };
            rows.extend([
                (
                    "model",
                    model.name()
                        + &model
                            .options
                            .thinking
                            .as_ref()
                            .map(|effort| format!(" (thinking: {effort})"))
                            .unwrap_or_default(),
                ),
                ("address", model.provider.address()),
                (
                    "key",
                    key.unwrap_or(
                        if model.provider.uses_default_credentials() { "default credentials" } else { "none" }.into(),
                    ),
                ),
                (
                    "context",
                    format!(
                        "{} of {} tokens{assumed}",
                        short_number(state.context_tokens),
                        short_number(model.window())
                    ),
                ),
            ]);
        }
        Err(error) => rows.push(("model", error.message)),
    }
    let [input, cached, output] = [state.usage.input, state.usage.cached, state.usage.output].map(short_number);
    let stored = chat.path().map_or("not stored".into(), |path| app.workspace().show(path));
    rows.extend([
        ("used", format!("{input} tokens in ({cached} cached), {output} out")),
        ("mode", app.gate.mode().name().into()),
        ("sandbox", sandbox),
        ("undo", conversation.checkpoints.describe()),
        ("folder", app.workspace().cwd.display().to_string()),
        ("chat", format!("{} ({stored})", chat.id)),
    ]);
    rows.extend(
        state.usage.cost.map(|cost| {
            ("cost", dollars(cost) + if state.has_unpriced { ", and requests of unknown cost" } else { "" })
        }),
    );
    rows.extend(
        conversation
            .doing()
            .map(|(what, since)| ("now", format!("{what}, for {}", activity::duration(since.elapsed())))),
    );
    rows.extend(
        Some(app.inbox.waiting.lock().len())
            .filter(|waiting| *waiting > 0)
            .map(|waiting| ("queue", count(waiting, "message"))),
    );
    app.ui.report(Report::Rows(String::new(), rows.into_iter().map(|(name, value)| (name.into(), value)).collect()));
    if !state.plan.is_empty() {
        app.ui.report(Report::Plan(state.plan.clone()));
    }
}

pub async fn new_chat(app: &App, _: &str) -> Result<Flow> {
    app.new_chat().await;
    app.ui.say("Started a new chat.");
    Ok(Flow::Continue)
}

pub async fn exit(_: &App, _: &str) -> Result<Flow> {
    Ok(Flow::Exit)
}
