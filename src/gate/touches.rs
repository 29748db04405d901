//! The files that a command reads and changes, going by its words.

use super::Effect;
use super::guards::{self, expand, has_flag, operands};
use super::script::{Part, Script, Word};
use crate::store;
use std::path::{Path, PathBuf};

/// These show at most that a file is there.
const BLIND: &[&str] = &["ls", "echo", "printf", "test", "[", "[[", "stat", "touch", "chmod", "rm", "cd"];

fn followed(word: &Word, cwd: Option<&Path>) -> Vec<PathBuf> {
    expand(word, cwd).into_iter().filter_map(|path| store::real_path(&path).ok()).collect()
}

/// What a script shows, deletes or redirects to, and then what else it looks at or changes.
pub fn of(script: &Script) -> (Vec<Effect>, Vec<Effect>) {
    let (mut main, mut side) = (Vec::new(), Vec::new());
    for part in &script.parts {
        let cwd = part.cwd.as_deref();
        main.extend(guards::deletions(part).iter().flat_map(|word| expand(word, cwd)).map(Effect::Delete));
        let named = file_operands(part).into_iter().filter(|word| word.text.len() < 1024 && !word.text.contains('\n'));
        let read = named.flat_map(|word| followed(word, cwd)).filter(|path| path.exists()).map(Effect::Read);
        if shows_contents(part) {
            main.extend(read)
        } else {
            side.extend(read)
        }
        side.extend(written(part).into_iter().map(Effect::Write));
        side.extend(moved(part).into_iter().map(Effect::Delete));
    }
    for redirect in &script.redirects {
        let effect = if redirect.writes { Effect::Write } else { Effect::Read };
        main.extend(followed(&redirect.target, redirect.cwd.as_deref()).into_iter().map(effect));
    }
    (main, side)
}

fn shows_contents(part: &Part) -> bool {
    match part.name() {
        "wc" | "du" | "basename" | "dirname" | "realpath" | "readlink" => false,
        "find" => part.arguments().iter().any(|word| word.text.starts_with("-exec") || word.text.starts_with("-ok")),
        "git" => !part.essence().get(1).is_some_and(|word| matches!(word.text.as_str(), "check-ignore" | "ls-files")),
        _ => true,
    }
}

/// The operands, without those that are patterns.
fn file_operands(part: &Part) -> Vec<&Word> {
    if BLIND.contains(&part.name()) {
        return Vec::new();
    }
    let searches = matches!(part.name(), "grep" | "egrep" | "fgrep" | "rg");
    let gives_pattern = |word: &Word| {
        word.text == "-" || word.text == "--" || word.text.starts_with("--file=") || word.text.starts_with("--regexp")
    };
    let mut awaits_pattern =
        searches && !has_flag(part, &['e', 'f'], "--file") && !part.arguments().iter().any(gives_pattern);
    let mut before = "";
    let is_file = |word: &&'_ Word, before: &str, awaits_pattern: &mut bool| match before {
        _ if word.text.starts_with('-') => false,
        "--exclude" | "--exclude-dir" => word.is_glob,
        "-e" | "--regexp" if searches => word.is_glob,
        "--include" | "--glob" | "-g" => true,
        _ => !std::mem::take(awaits_pattern) || word.is_glob,
    };
    let mut files = Vec::new();
    for word in part.arguments() {
        files.extend(Some(word).filter(|word| is_file(word, before, &mut awaits_pattern)));
        before = &word.text;
    }
    files
}

/// The sources of a `cp` or `mv`, and its destination.
fn transfer(part: &Part) -> Option<(Vec<PathBuf>, Word)> {
    let mut words: Vec<_> =
        matches!(part.name(), "cp" | "mv").then(|| operands(part.arguments()).cloned().collect())?;
    let destination = match guards::option_values(part.arguments(), 't', "target-directory").pop() {
        Some(folder) => {
            words.retain(|word| word.text != folder.text);
            folder
        }
        None => words.pop()?,
    };
    Some((words.iter().flat_map(|word| expand(word, part.cwd.as_deref())).collect(), destination))
}

/// What a `mv` takes away.
pub fn moved(part: &Part) -> Vec<PathBuf> {
    (part.name() == "mv").then(|| transfer(part)).flatten().map_or(Vec::new(), |(sources, _)| sources)
}

/// The files that `cp`, `mv`, `tee`, `truncate` or `sed -i` would write.
pub fn written(part: &Part) -> Vec<PathBuf> {
    let cwd = part.cwd.as_deref();
    let named = operands(part.arguments()).flat_map(|word| followed(word, cwd));
    let is_in_place = || {
        has_flag(part, &['i'], "--in-place") || part.arguments().iter().any(|word| word.text.starts_with("--in-place="))
    };
    match (part.name(), transfer(part)) {
        ("tee" | "truncate", _) => named.collect(),
        ("sed", _) if is_in_place() => named.filter(|path| path.is_file()).collect(),
        (_, Some((sources, destination))) => match followed(&destination, cwd).pop() {
            Some(folder) if folder.is_dir() => {
                sources.iter().filter_map(|source| Some(folder.join(source.file_name()?))).collect()
            }
            file => file.into_iter().collect(),
        },
        _ => Vec::new(),
    }
}
