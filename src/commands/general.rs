//! Help, status, and starting and leaving.

use super::{Command, Flow, GROUPS};
use crate::app::App;
use crate::config::credentials;
use crate::error::Result;
use crate::protocol::{Event, Report};
use crate::text::short_number;

pub async fn help(app: &App, _: &str) -> Result<Flow> {
    let row = |command: &Command| {
        let aliases: String = command.aliases.iter().map(|alias| format!(", /{alias}")).collect();
        (format!("/{}{aliases}", command.name), command.help.to_owned())
    };
    for (group, commands) in GROUPS {
        app.ui.report(Report::Rows((*group).into(), commands.iter().map(row).collect()));
    }
    Ok(Flow::Continue)
}

pub async fn status(app: &App, _: &str) -> Result<Flow> {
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
            let assumed = if model.options.window.is_none() { " (assumed; set contextTokens)" } else { "" };
            rows.extend([
                ("model", model.name()),
                ("address", model.provider.address()),
                ("key", key.unwrap_or("none".into())),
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
        ("folder", app.workspace().cwd.display().to_string()),
        ("chat", format!("{} ({stored})", chat.id)),
    ]);
    app.ui.report(Report::Rows(String::new(), rows.into_iter().map(|(name, value)| (name.into(), value)).collect()));
    if !state.plan.is_empty() {
        app.ui.emit(Event::Plan(state.plan.clone()));
    }
    Ok(Flow::Continue)
}

pub async fn new_chat(app: &App, _: &str) -> Result<Flow> {
    app.new_chat().await;
    app.ui.say("Started a new chat.");
    Ok(Flow::Continue)
}

pub async fn exit(_: &App, _: &str) -> Result<Flow> {
    Ok(Flow::Exit)
}
