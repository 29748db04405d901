//! Changing what runs unasked.

use super::{Flow, misuse};
use crate::app::App;
use crate::error::Result;
use crate::gate::Mode;
use crate::protocol::Choice;

pub fn complete(_: &App, before: &[&str]) -> Vec<Choice> {
    Mode::ALL.iter().filter(|_| before.is_empty()).map(|mode| Choice::new(mode.name(), mode.meaning())).collect()
}

pub async fn run(app: &App, arguments: &str) -> Result<Flow> {
    let mode = match (arguments, app.gate.mode()) {
        ("", _) if app.ui.0.is_attended() => Mode::ALL[app.ui.pick("Mode", complete(app, &[])).await?],
        ("", current) => current,
        // One key press never reaches yolo.
        ("next", Mode::Default) => Mode::Normal,
        ("next", Mode::Normal) => Mode::Plan,
        ("next", _) => Mode::Default,
        (name, _) => Mode::parse(name).ok_or_else(|| misuse("mode", name))?,
    };
    app.gate.set_mode(mode);
    app.ui.say(format!("Mode: {}. {}.", mode.name(), mode.meaning()));
    Ok(Flow::Continue)
}
