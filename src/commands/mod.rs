//! Slash commands. They emit events and ask questions, and never print.

mod config;
mod general;
mod model;
pub mod wizard;

pub use config::without_settings;

use crate::app::App;
use crate::error::{Error, Result};
use crate::protocol::Prompt;
use crate::text;
use futures_util::future::BoxFuture;
use std::sync::Arc;

/// What the front end does next.
#[derive(Debug, PartialEq)]
pub enum Flow {
    Continue,
    Exit,
}

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub arguments: &'static str,
    pub help: &'static str,
    /// Also `telex <name>`.
    pub from_shell: bool,
    run: for<'a> fn(&'a App, &'a str) -> BoxFuture<'a, Result<Flow>>,
}

macro_rules! command {
    ($name:literal, $arguments:literal, $help:literal, $run:path $(, $field:ident = $value:expr)*) => {
        Command {
            $($field: $value,)*
            ..Command { name: $name, aliases: &[], arguments: $arguments, help: $help, from_shell: false, run: |app, rest| Box::pin($run(app, rest)) }
        }
    };
}

#[rustfmt::skip]
#[allow(clippy::needless_update)]
pub const GROUPS: &[(&str, &[Command])] = &[
    ("General", &[
        command!("help", "", "List the commands", general::help),
        command!("status", "", "Show the model, mode, chat and plan", general::status),
        command!("config", "[show|set KEY VALUE|unset KEY|set-model MODEL|init]", "Show or change settings", config::run, aliases = &["settings"], from_shell = true),
        command!("exit", "", "Leave telex", general::exit, aliases = &["quit"]),
    ]),
    ("Models", &[
        command!("model", "[MODEL]", "Switch this chat's model", model::switch, aliases = &["models", "provider"]),
    ]),
    ("Chats", &[
        command!("new", "", "Start a new chat", general::new_chat, aliases = &["clear"]),
    ]),
];

pub fn all() -> impl Iterator<Item = &'static Command> + Clone {
    GROUPS.iter().flat_map(|(_, commands)| *commands)
}

impl Command {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }

    pub fn usage(&self) -> String {
        format!("/{} {}", self.name, self.arguments).trim_end().into()
    }
}

pub fn find(name: &str) -> Result<&'static Command> {
    all().find(|command| command.names().any(|own| own.eq_ignore_ascii_case(name))).ok_or_else(|| {
        Error::usage(format!("There is no command /{name}.")).hint(
            match text::nearest(name, all().flat_map(Command::names)) {
                Some(meant) => format!("Did you mean /{meant}?"),
                None => "/help lists them. To send this to the model, put a space or a word before it.".into(),
            },
        )
    })
}

/// A line's command name and arguments. A path such as `/etc/hosts` is not a command.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = text::first_word(line);
    let name = word.strip_prefix('/').filter(|_| line.starts_with('/'))?;
    (!name.contains(['/', '.', '*'])).then_some((if name.is_empty() { "help" } else { name }, rest))
}

/// Something that the user sent.
pub enum Input {
    /// A command, or else a message.
    Typed(String),
    /// Never a command.
    Message(Prompt),
}

/// The future is bound to the next interrupt from the moment of this call, not from its first poll.
pub fn submit(app: &Arc<App>, input: Input) -> impl Future<Output = Result<Flow>> + Send + use<> {
    let (app, cancel) = (app.clone(), app.cancellation());
    async move {
        let prompt = match input {
            Input::Message(prompt) => prompt,
            Input::Typed(line) => match split(&line) {
                Some((name, rest)) => {
                    let finished = cancel.run_until_cancelled((find(name)?.run)(&app, rest)).await;
                    return finished.unwrap_or_else(|| Err(Error::interrupted()));
                }
                None => Prompt::new(line),
            },
        };
        app.turn(prompt, cancel).await.map(|()| Flow::Continue)
    }
}
