//! Slash commands. They emit events and ask questions, and never print.

mod config;
mod general;
mod local;
mod login;
mod model;
mod queue;
mod recall;
mod safety;
mod shell;
mod switching;
mod undo;
mod usage;
pub mod wizard;

pub use config::without_settings;

use crate::app::{App, mentions};
use crate::config::table::THEMES;
use crate::error::{Error, Result};
use crate::protocol::{Choice, Prompt};
use crate::text;
use futures_util::future::BoxFuture;
use std::sync::Arc;

/// What the front end does next. Only an interactive one can do more than continue or exit.
#[derive(Debug, PartialEq)]
pub enum Flow {
    Continue,
    Exit,
    /// As if the user had sent this line.
    Send(String),
    /// Put this text in the draft.
    Draft(String),
    /// Open the draft, with this text added, in the user's editor.
    Edit(String),
    Copy(String),
    PasteImage,
    RunQueue,
}

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub arguments: &'static str,
    pub help: &'static str,
    /// Also `telex <name>`.
    pub from_shell: bool,
    /// It runs at once during a turn. The others wait for the turn's end.
    pub during_turn: bool,
    /// The words that can follow the ones given.
    pub complete: fn(&App, &[&str]) -> Vec<Choice>,
    run: for<'a> fn(&'a App, &'a str) -> BoxFuture<'a, Result<Flow>>,
}

macro_rules! command {
    ($name:literal, $arguments:literal, $help:literal, $run:path $(, $field:ident = $value:expr)*) => {
        Command {
            $($field: $value,)*
            ..Command {
                name: $name, aliases: &[], arguments: $arguments, help: $help, from_shell: false, during_turn: false,
                complete: |_, _| Vec::new(), run: |app, rest| Box::pin($run(app, rest)),
            }
        }
    };
}

#[rustfmt::skip]
#[allow(clippy::needless_update)]
pub const GROUPS: &[(&str, &[Command])] = &[
    ("General", &[
        command!("help", "[all|keys|COMMAND]", "Find a command, or list them all", general::help, during_turn = true, complete = |_, before| first(before, &["all", "keys"])),
        command!("status", "", "Show the model, mode, plan and what is going on", general::status, during_turn = true),
        command!("config", "[show|set KEY VALUE|unset KEY|set-model MODEL|init]", "Show or change settings", config::run, aliases = &["settings"], from_shell = true, complete = config::complete),
        command!("theme", "[NAME]", "Preview the themes and save one", config::theme, complete = |_, before| first(before, THEMES)),
        command!("reload", "", "Read the settings again", config::reload),
        command!("copy", "[code [N]]", "Copy the last reply, or a code block of it", recall::copy, during_turn = true, complete = |_, before| first(before, &["code"])),
        command!("exit", "", "Leave telex", general::exit, aliases = &["quit"], during_turn = true),
    ]),
    ("Input and output", &[
        command!("queue", "[add TEXT|edit N|rm N|clear|run]", "List, add, edit or withdraw waiting messages", queue::run, during_turn = true, complete = |_, before| first(before, &["add", "edit", "rm", "clear", "run"])),
        command!("stop", "", "Interrupt the turn", queue::stop, during_turn = true),
        command!("edit", "[TEXT]", "Write the message in your editor", queue::edit, during_turn = true),
        command!("paste", "", "Attach the image on the clipboard", queue::paste, during_turn = true),
        command!("last", "[code [N]]", "Repeat the last reply, or a code block of it", recall::last, during_turn = true, complete = |_, before| first(before, &["code"])),
        command!("show", "[N]", "Show the last tool output in full, or the Nth from last", recall::show, during_turn = true),
        command!("reasoning", "", "Show the model's reasoning", recall::reasoning, during_turn = true),
    ]),
    ("Models", &[
        command!("model", "[MODEL|list [TEXT]|fav [MODEL]|refresh]", "Pick or switch this chat's model", model::switch, aliases = &["models", "provider"], from_shell = true, complete = model::complete),
        command!("thinking", "[LEVEL]", "Set the reasoning effort", model::thinking, complete = |_, before| first(before, &["off", "minimal", "low", "medium", "high", "xhigh", "max", "default"])),
        command!("login", "[PROVIDER]", "Sign in to a provider", login::login, aliases = &["connect"], from_shell = true, complete = providers),
        command!("logout", "[PROVIDER|--all]", "Remove stored credentials", login::logout, from_shell = true, complete = providers),
        command!("local", "[ADDRESS] [MODEL]", "Find a local server, and switch to it", local::run, aliases = &["ollama"]),
        command!("profile", "[use NAME|save NAME|list|remove NAME]", "Keep a model and its options under a name, or switch to one", switching::profile, from_shell = true, complete = switching::profile_words),
        command!("fallback", "[add MODEL|set MODELS|rm N|list|clear]", "Choose the models that take over when this one is down", switching::fallback, complete = |_, before| first(before, &["add", "set", "rm", "list", "clear"])),
        command!("route", "[add PATTERN MODEL|on N|off N|rm N|list|clear]", "Send prompts that match to another model", switching::route, complete = |_, before| first(before, &["add", "on", "off", "rm", "list", "clear"])),
        command!("usage", "", "Show tokens and costs by model, day and month", usage::usage, from_shell = true, during_turn = true),
    ]),
    ("Chats", &[
        command!("new", "", "Start a new chat", general::new_chat, aliases = &["clear"]),
    ]),
    ("Files", &[
        command!("undo", "", "Take back the last exchange and its changes to files", undo::undo),
        command!("redo", "", "Reverse the last undo", undo::redo),
        command!("checkpoints", "[N]", "Put the files back as they were before a prompt", undo::checkpoints),
        command!("changes", "", "List the files that this chat has changed", undo::changes),
        command!("diff", "[PATH]", "Show this chat's changes to files", undo::diff),
    ]),
    ("Safety", &[
        command!("mode", "[default|normal|plan|yolo|next]", "Choose what runs unasked", safety::mode, during_turn = true, complete = safety::modes),
        command!("auto", "[on|off]", "Switch between default mode and approving everything", safety::auto, during_turn = true),
        command!("plan", "[on|off|REQUEST]", "Switch plan mode, in which the model only reads", safety::plan, during_turn = true),
        command!("permissions", "[allow RULE|ask RULE|deny RULE|rm N]", "List or change the rules", safety::permissions, during_turn = true, complete = safety::permission_words),
        command!("trust", "[off]", "Let this project's own settings and hooks take effect", safety::trust),
        command!("hooks", "", "List the hooks and steering rules", safety::hooks, during_turn = true),
    ]),
];

/// Completions for a command's first argument.
fn first(before: &[&str], words: &[&str]) -> Vec<Choice> {
    words.iter().filter(|_| before.is_empty()).map(|word| Choice::new(*word, "")).collect()
}

fn providers(_: &App, before: &[&str]) -> Vec<Choice> {
    crate::provider::rows::ROWS
        .iter()
        .filter(|_| before.is_empty())
        .map(|row| Choice::new(row.name, row.title))
        .collect()
}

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

/// The error for arguments that a command does not take.
fn misuse(name: &str, arguments: &str) -> Error {
    let usage = find(name).map(Command::usage).unwrap_or_default();
    Error::usage(format!("/{name} does not take \"{}\".", text::clip(arguments, 60))).hint(format!("Use {usage}"))
}

/// A line's command name and arguments. A path such as `/etc/hosts` is not a command.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = text::first_word(line);
    let name = word.strip_prefix('/').filter(|_| line.starts_with('/'))?;
    (!name.contains(['/', '.', '*'])).then_some((if name.is_empty() { "help" } else { name }, rest))
}

/// Something that the user sent.
pub enum Input {
    /// A command, a `!` shell command, or else a message.
    Typed(String),
    /// Never a command.
    Message(Prompt),
    /// A message that the user may not have written, so its mentions do not count as consent.
    Piped(String),
}

/// The future is bound to the next interrupt from the moment of this call, not from its first poll.
pub fn submit(app: &Arc<App>, input: Input) -> impl Future<Output = Result<Flow>> + Send + use<> {
    let (app, cancel) = (app.clone(), app.cancellation());
    async move {
        let (is_piped, may_read) = (matches!(input, Input::Piped(_)), app.gate.may_read());
        let mut prompt = match input {
            Input::Piped(text) => Prompt::new(text),
            Input::Message(prompt) => prompt,
            Input::Typed(line) => match (split(&line), line.strip_prefix('!')) {
                (Some((name, rest)), _) => {
                    let finished = cancel.run_until_cancelled((find(name)?.run)(&app, rest)).await;
                    return finished.unwrap_or_else(|| Err(Error::interrupted()));
                }
                (_, Some(command)) => return shell::run(&app, command.trim(), &cancel).await,
                _ => Prompt::new(line),
            },
        };
        mentions::attach(&mut prompt, app.workspace(), &app.ui, &|path| !is_piped || may_read(path));
        app.turn(prompt, cancel).await.map(|()| Flow::Continue)
    }
}
