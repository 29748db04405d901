//! `!command`: the user's own command. It passes no gate, and the model sees it with the next message.

use super::Flow;
use crate::app::App;
use crate::error::{Error, Result};
use crate::gate::sandbox::Reach;
use crate::protocol::{Attachment, Event, Message, Prompt, ToolStart};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

/// The user is there to interrupt it.
const NO_LIMIT: Duration = Duration::from_secs(7 * 24 * 3600);

pub async fn run(app: &App, command: &str, cancel: &CancellationToken) -> Result<Flow> {
    if command.is_empty() {
        return Err(Error::usage("There is no command after the !.").hint("For example: !git status"));
    }
    let (conversation, began) = (app.conversation(), Instant::now());
    let running = conversation.shells.run(command, &app.workspace().cwd, Reach::Host, &app.ui).await?;
    app.ui.emit(Event::ToolStart(ToolStart {
        verb: "run".into(),
        subject: command.into(),
        by_user: true,
        ..ToolStart::default()
    }));
    let output = conversation.follow(running, NO_LIMIT, &app.ui, cancel).await;
    let attachments = vec![Attachment::new("user-command", command, &output.text)];
    conversation.add(Message::User(Prompt { attachments, ..Prompt::default() }));
    app.ui.emit(Event::ToolEnd(output.into_end("", "run_command", began.elapsed())));
    Ok(Flow::Continue)
}
