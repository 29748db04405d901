//! What is refused in every mode.

use super::Places;
use super::script::{Part, Script, Word};
use crate::store;
use globset::{GlobBuilder, GlobSet};
use regex::Regex;
use std::path::{Path, PathBuf};

const MAX_EXPANSIONS: usize = 2000;

/// Why deleting this real path, with all that is in it, is never done.
pub fn protected(path: &Path, places: &Places) -> Option<String> {
    let what = match path {
        _ if path.parent().is_none() => "the whole file system",
        _ if places.home.starts_with(path) => "the home folder",
        _ if places.roots.iter().any(|root| root.starts_with(path)) => "the workspace",
        _ if places
            .roots
            .iter()
            .any(|root| ["", "objects", "refs"].iter().any(|part| root.join(".git").join(part) == path)) =>
        {
            "the repository's history"
        }
        _ => return None,
    };
    Some(format!("That would delete {what}, which telex never does."))
}

/// The files that a word names, as the shell would expand it. A last part that is a link stands for itself.
pub fn expand(word: &Word, cwd: Option<&Path>) -> Vec<PathBuf> {
    let Some(pattern) = word.path(cwd) else { return Vec::new() };
    let mut paths = vec![PathBuf::new()];
    for part in pattern.iter() {
        let name = part.to_string_lossy();
        let glob = (word.is_glob && name.contains(['*', '?', '[', '{']))
            .then(|| GlobBuilder::new(&name).build().ok())
            .flatten();
        let Some(glob) = glob.map(|glob| glob.compile_matcher()) else {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let entries = paths.iter().flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
        let shown = |entry: &std::fs::DirEntry| {
            name.starts_with(['.', '{']) || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        paths = entries
            .filter(|entry| shown(entry) && glob.is_match(entry.file_name()))
            .take(MAX_EXPANSIONS)
            .map(|entry| entry.path())
            .collect();
    }
    let follows = word.text.ends_with('/') || word.text.ends_with("/.");
    let real = |path: PathBuf| match path.parent().zip(path.file_name()).filter(|_| !follows) {
        Some((folder, name)) => store::real_path(folder).ok().map(|folder| folder.join(name)),
        None => store::real_path(&path).ok(),
    };
    paths.into_iter().filter_map(real).collect()
}

pub fn operands(words: &[Word]) -> impl Iterator<Item = &Word> {
    words.iter().filter(|word| !word.text.starts_with('-'))
}

pub fn has_flag(part: &Part, letters: &[char], long: &str) -> bool {
    has_flag_among(part.arguments().iter().map(|word| word.text.as_str()), letters, long)
}

fn has_flag_among<'a>(mut words: impl Iterator<Item = &'a str>, letters: &[char], long: &str) -> bool {
    let is_it = |text: &str| {
        if text.starts_with("--") {
            text.len() > 2 && long.starts_with(text)
        } else {
            text.starts_with('-') && text.contains(letters)
        }
    };
    words.any(is_it)
}

/// What a part deletes with all that is in it.
pub fn deletions(part: &Part) -> Vec<Word> {
    let arguments = part.arguments();
    match part.name() {
        "rm" | "unlink" | "shred" => operands(arguments).cloned().collect(),
        "find" => Find::deleting(part).map_or(Vec::new(), Find::whole_targets),
        _ => Vec::new(),
    }
}

/// A `find` that deletes what it finds.
pub struct Find<'a> {
    pub starts: Vec<Word>,
    /// Up to the action.
    tests: Vec<&'a str>,
    is_recursive: bool,
}

impl<'a> Find<'a> {
    pub fn deleting(part: &'a Part) -> Option<Self> {
        let arguments = (part.name() == "find").then(|| part.arguments())?;
        let mut words = arguments.iter().skip_while(|word| matches!(word.text.as_str(), "-H" | "-L" | "-P")).peekable();
        let mut starts: Vec<_> =
            std::iter::from_fn(|| words.next_if(|word| !word.text.starts_with(['-', '(', '!']))).cloned().collect();
        if starts.is_empty() {
            starts.push(Word { text: ".".into(), ..Word::default() });
        }
        let mut tests: Vec<_> = words.map(|word| word.text.as_str()).collect();
        let action = tests.split_off(tests.iter().position(|word| *word == "-delete" || word.starts_with("-exec"))?);
        let removes = action.iter().any(|word| word.rsplit('/').next() == Some("rm")) && action.contains(&"{}");
        let is_recursive = removes && has_flag_among(action.iter().copied(), &['r', 'R'], "--recursive");
        // A command that runs first is a test too.
        tests.extend(action.iter().skip(1).filter(|word| **word == "-delete" || word.starts_with("-exec")));
        (removes || action.contains(&"-delete")).then_some(Self { starts, tests, is_recursive })
    }

    fn value(&self, test: &str) -> Option<&'a str> {
        self.tests.windows(2).find(|pair| pair[0] == test).map(|pair| pair[1])
    }

    /// A file that it deletes has one of these names. `None` if it could have any.
    pub fn names(&self) -> Option<GlobSet> {
        let mut names = GlobSet::builder();
        if self.tests.iter().any(|word| ["!", "-not", ","].contains(word)) {
            return None;
        }
        for branch in self.tests.split(|word| ["-o", "-or"].contains(word)) {
            let name = branch.windows(2).find(|pair| ["-name", "-iname"].contains(&pair[0]));
            if name.is_some() || !branch.contains(&"-prune") {
                names.add(GlobBuilder::new(name?[1]).case_insensitive(true).build().ok()?);
            }
        }
        names.build().ok()
    }

    /// Where it starts, if it selects nothing, or else what it selects there by name alone.
    fn whole_targets(self) -> Vec<Word> {
        const KEEP_ALL: &[&str] =
            &["-depth", "-mindepth", "-maxdepth", "-xdev", "-mount", "-print", "-print0", "-prune", "-type"];
        let kind = self.value("-type");
        let selectors: Vec<_> = self
            .tests
            .iter()
            .copied()
            .filter(|word| word.starts_with(['-', '!']) && !KEEP_ALL.contains(word))
            .collect();
        let takes_folders = kind.is_none_or(|kind| kind.contains('d'));
        let takes_every_file = kind.is_some_and(|kind| kind.contains('f')) && self.value("-maxdepth").is_none();
        let takes_the_top = self.value("-mindepth").is_none_or(|depth| depth == "0" || depth == "1");
        match (selectors.as_slice(), self.value("-name")) {
            ([], _) if takes_folders || takes_every_file => self.starts,
            (["-name"], Some(name)) if self.is_recursive && takes_folders && takes_the_top => {
                let named = |start: Word| Word { text: format!("{}/{name}", start.text), is_glob: true, ..start };
                self.starts.into_iter().map(named).collect()
            }
            _ => Vec::new(),
        }
    }
}

pub fn deletion(script: &Script, places: &Places) -> Option<String> {
    let recursive =
        script.parts.iter().filter(|part| part.name() == "find" || has_flag(part, &['r', 'R'], "--recursive"));
    recursive.flat_map(|part| deletions(part).into_iter().map(move |word| (word, part))).find_map(|(word, part)| {
        // Everything in a folder is as good as the folder.
        let folder = word
            .text
            .trim_end_matches('/')
            .strip_suffix('*')
            .map(|rest| rest.trim_end_matches('*'))
            .filter(|rest| word.is_glob && (rest.is_empty() || rest.ends_with('/')));
        let folder = folder
            .filter(|_| !word.text.ends_with('/'))
            .map(|folder| Word { text: format!("{folder}."), ..word.clone() });
        [Some(word), folder]
            .iter()
            .flatten()
            .flat_map(|word| expand(word, part.cwd.as_deref()))
            .find_map(|path| protected(&path, places))
    })
}

/// The values of a part's options, given as `-m x`, `-amx`, `--message x` or `--message=x`.
pub fn option_values(words: &[Word], letter: char, long: &str) -> Vec<Word> {
    let value = |(index, word): (usize, &Word)| {
        let attached = match word.text.strip_prefix("--") {
            Some(name) if name == long => "",
            Some(name) => name.strip_prefix(long)?.strip_prefix('=')?,
            None => {
                word.text
                    .strip_prefix('-')?
                    .split_once(letter)
                    .filter(|(flags, _)| flags.chars().all(char::is_alphabetic))?
                    .1
            }
        };
        // The grammar drops a lone `-` before a here-document.
        let input = || Word { text: "-".into(), ..Word::default() };
        if attached.is_empty() {
            Some(words.get(index + 1).cloned().unwrap_or_else(input))
        } else {
            Some(Word { text: attached.into(), ..word.clone() })
        }
    };
    words.iter().enumerate().filter_map(value).collect()
}

/// `commitGuard`: one line for a commit, and no attribution in a commit or a pull request.
pub fn commit(script: &Script) -> Option<String> {
    script.parts.iter().find_map(|part| {
        let words = part.essence();
        let (is_commit, texts, files) = match words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().as_slice()
        {
            ["git", "commit", ..] => (
                true,
                [option_values(&words, 'm', "message"), option_values(&words, '\0', "trailer")],
                option_values(&words, 'F', "file"),
            ),
            ["gh", "pr", "create" | "edit", ..] => (
                false,
                [option_values(&words, 't', "title"), option_values(&words, 'b', "body")],
                option_values(&words, 'F', "body-file"),
            ),
            _ => return None,
        };
        let document = || script.documents.last().cloned();
        let text = |word: &Word| {
            if word.is_unknown { document().filter(|_| word.text.contains("<<")) } else { Some(word.text.clone()) }
        };
        // A file that this same command writes cannot be read yet.
        let is_rewritten =
            |word: &Word| script.redirects.iter().any(|redirect| redirect.writes && redirect.target.text == word.text);
        let file = |word: &Word| {
            if word.text == "-" || is_rewritten(word) {
                document()
            } else {
                store::read_text(&word.path(part.cwd.as_deref())?).ok()?
            }
        };
        let Some(message) = texts.iter().flatten().map(text).chain(files.iter().map(file)).collect::<Option<Vec<_>>>()
        else {
            return Some("commitGuard cannot tell what the message is. Give it as plain text.".into());
        };
        let message = message.join("\n");
        match () {
            () if has_attribution(&message) => Some("commitGuard allows no attribution lines. Leave them out.".into()),
            () if is_commit && message.trim().contains('\n') => {
                Some("commitGuard allows a commit message of one line only.".into())
            }
            () => None,
        }
    })
}

/// "Files created by init" is no attribution: the words have to open a line, or name a model.
fn has_attribution(message: &str) -> bool {
    let phrase =
        r"((generated|authored|written|created|assisted|powered)[ -](by|with)|with the help of|in collaboration with)";
    let author = r"(an? )?\[?(claude|codex|copilot|chatgpt|gpt|gemini|cursor|telex|ai|llm|anthropic|openai)\b";
    Regex::new(&format!(r"(?im)co-authored-by|^\W*{phrase}\b|{phrase} {author}"))
        .is_ok_and(|pattern| pattern.is_match(message))
}
