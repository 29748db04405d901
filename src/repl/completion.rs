//! What can follow the text before the cursor: a command, its arguments, or an `@path`.

use super::desk::Desk;
use crate::protocol::Choice;
use crate::{commands, rank};

const LIMIT: usize = 50;

#[derive(Default)]
pub struct Completions {
    /// The offset of the text that a choice replaces.
    pub start: usize,
    pub choices: Vec<Choice>,
}

/// Whether more is typed straight after this choice, as after a folder.
pub fn is_partial(choice: &Choice) -> bool {
    choice.label.ends_with('/')
}

pub fn complete(desk: &Desk, before: &str) -> Completions {
    let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let open_quote = before
        .rsplit_once("@\"")
        .filter(|(_, name)| !name.contains(['"', '\n']))
        .map(|(_, name)| (name, name.len() + 2));
    if let Some((typed, length)) = open_quote.or(word.strip_prefix('@').map(|name| (name, word.len()))) {
        let mention = |path: String| match (path.contains(char::is_whitespace), path.ends_with('/')) {
            (false, _) => format!("@{path}"),
            (true, true) => format!("@\"{path}"),
            (true, false) => format!("@\"{path}\""),
        };
        let choices =
            desk.paths.complete(typed, LIMIT).into_iter().map(|path| Choice::new(mention(path), "")).collect();
        return Completions { start: before.len() - length, choices };
    }
    let Some((name, _)) = commands::split(before).filter(|_| !before.contains('\n')) else {
        return Completions::default();
    };
    let choices = if word.len() == before.len() {
        // An alias is offered only when it is what the user is typing.
        let names = |command: &'static commands::Command| {
            let typed = command.names().find(|own| own.starts_with(name) && word != "/");
            Choice::new(format!("/{}", typed.unwrap_or(command.name)), command.help)
        };
        commands::all().map(names).collect()
    } else {
        let earlier: Vec<_> = before.strip_suffix(word).unwrap_or(before).split_whitespace().skip(1).collect();
        commands::find(name).map(|command| (command.complete)(&desk.app, &earlier)).unwrap_or_default()
    };
    let ranked = rank::best(
        word.trim_start_matches('/'),
        choices.iter().map(|choice| choice.label.trim_start_matches('/')),
        LIMIT,
    );
    Completions {
        start: before.len() - word.len(),
        choices: ranked.into_iter().map(|index| choices[index].clone()).collect(),
    }
}
