//! The best guess at what a word of a command expands to.

use super::{Reader, Word, children, source_of};
use tree_sitter::Node;

/// Removes the backslashes before the characters for which `escapes` holds.
fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && (escapes(*next) || *next == '\n')) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// What a bare `ls` prints, as a pattern.
pub(super) fn listing(command: &str) -> Option<Word> {
    let mut words = command.split_whitespace();
    let lists_here = words.next() == Some("ls")
        && words.all(|word| word == "." || (word.starts_with('-') && !word.starts_with("--")));
    lists_here.then(|| Word { text: "*".into(), is_inexact: true, is_glob: true, is_unknown: false })
}

impl Reader<'_> {
    /// What the few commands print whose output is known.
    fn output(&self, command: &str) -> Option<Word> {
        match command.split_whitespace().filter(|word| *word != "2>/dev/null").collect::<Vec<_>>().as_slice() {
            ["pwd"] => Some(self.variable("PWD")),
            ["git", "rev-parse", "--show-toplevel"] => {
                let top = self.cwd.as_ref()?.ancestors().find(|folder| folder.join(".git").exists())?;
                Some(Word { text: top.to_string_lossy().into(), is_inexact: true, ..Word::default() })
            }
            _ => listing(command),
        }
    }

    /// `${NAME:-default}` and its kin.
    fn defaulted(&self, node: Node<'_>, name: Node<'_>, default: &[Node<'_>], source: &str) -> Option<Word> {
        let mut value = self.variable(source_of(name, source));
        match node.child_by_field_name("operator")?.kind() {
            ":-" | "-" | ":=" | "=" if value.text.is_empty() => {
                default.iter().for_each(|piece| value.push(self.word(*piece, source)))
            }
            ":-" | "-" | ":=" | "=" | ":?" | "?" if !value.text.is_empty() => {}
            _ => return None,
        }
        Some(value)
    }

    fn variable(&self, name: &str) -> Word {
        let is_ordinary = name.starts_with(|c: char| c.is_alphabetic())
            && !name.starts_with("BASH")
            && !["RANDOM", "OLDPWD", "PPID", "UID"].contains(&name);
        let from_env = match name {
            "PWD" => self.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned()),
            // One that was never set is empty, which is how `rm -rf $DIR/*` goes wrong.
            _ => self
                .env
                .get(name)
                .or((is_ordinary && !self.has_hidden_variables && name != "TMPDIR").then_some(""))
                .map(str::to_owned),
        };
        let guess = self.variables.get(name).cloned().or(from_env.map(|text| Word { text, ..Word::default() }));
        guess.map_or(Word::unknown(&format!("${name}")), |guess| Word { is_inexact: true, ..guess })
    }

    pub(super) fn word(&self, node: Node<'_>, source: &str) -> Word {
        let (text, exact) = (source_of(node, source), |text: String| Word { text, ..Word::default() });
        match (node.kind(), children(node).as_slice()) {
            ("command_name" | "concatenation", pieces) => pieces.iter().fold(Word::default(), |mut word, piece| {
                word.push(self.word(*piece, source));
                word
            }),
            ("word" | "number", []) => {
                let is_glob = text.contains(['*', '?', '[', '{']);
                let starts_word = node
                    .parent()
                    .is_none_or(|parent| parent.kind() != "concatenation" || parent.start_byte() == node.start_byte());
                let from_home =
                    text.strip_prefix('~').filter(|rest| starts_word && (rest.is_empty() || rest.starts_with('/')));
                let text =
                    from_home.zip(self.env.get("HOME")).map_or(text.into(), |(rest, home)| format!("{home}{rest}"));
                Word { is_glob, is_inexact: is_glob, ..exact(unescape(&text, |_| true)) }
            }
            ("raw_string", _) => exact(text.trim_matches('\'').into()),
            ("ansi_c_string", _) => {
                let plain = text.trim_start_matches('$').trim_matches('\'').replace("\\n", "\n").replace("\\t", "\t");
                if plain.contains('\\') { Word::unknown(&plain) } else { exact(plain) }
            }
            ("string", pieces) => {
                let literal =
                    |start, end| exact(unescape(source.get(start..end).unwrap_or_default(), |c| "$`\"\\".contains(c)));
                let (mut word, mut done) = (Word::default(), node.start_byte() + 1);
                for piece in pieces.iter().filter(|piece| piece.kind() != "string_content") {
                    word.push(literal(done, piece.start_byte()));
                    word.push(Word { is_glob: false, ..self.word(*piece, source) });
                    done = piece.end_byte();
                }
                word.push(literal(done, node.end_byte().saturating_sub(1)));
                word
            }
            ("simple_expansion" | "expansion", [name])
                if text.trim_matches(['$', '{', '}', ' ', ':', '?']) == source_of(*name, source) =>
            {
                let mut word = exact(if text.starts_with(' ') { " ".into() } else { String::new() });
                word.push(self.variable(source_of(*name, source)));
                word
            }
            ("expansion", [name, rest @ ..]) => {
                self.defaulted(node, *name, rest, source).unwrap_or(Word::unknown(text))
            }
            ("command_substitution", [inner]) => self.output(source_of(*inner, source)).unwrap_or(Word::unknown(text)),
            _ => Word::unknown(text),
        }
    }
}
