//! Code in a few of the theme's styles, a line at a time.

use super::ink::Ink;
use crate::render::Theme;
use crate::text::between;
use nu_ansi_term::Style;
use std::sync::LazyLock;
use syntect::parsing::{BasicScopeStackOp, ParseState, Scope, ScopeStack, SyntaxSet};

/// Grammars can take more than linear time in a line's length.
const MAX_LINE: usize = 500;

type Role = fn(&Theme) -> Style;

/// The first prefix that matches a scope decides. Any other scope looks like the one around it.
const ROLES: [(&str, Role); 13] = [
    ("comment", |theme| theme.dim),
    ("string.unquoted", |_| Style::new()),
    ("string", |theme| theme.literal),
    ("constant", |theme| theme.literal),
    ("keyword.operator", |_| Style::new()),
    ("keyword", |theme| theme.accent),
    ("storage", |theme| theme.accent),
    ("entity.name", |theme| theme.code),
    ("markup.heading", |theme| theme.accent),
    ("markup.inserted", |theme| theme.good),
    ("markup.deleted", |theme| theme.bad),
    ("meta.diff", |theme| theme.dim),
    ("meta.interpolation", |_| Style::new()),
];

struct Grammars {
    syntaxes: SyntaxSet,
    roles: Vec<(Scope, Role)>,
}

static GRAMMARS: LazyLock<Grammars> = LazyLock::new(|| Grammars {
    syntaxes: two_face::syntax::extra_newlines(),
    roles: ROLES.iter().filter_map(|(name, role)| Some((Scope::new(name).ok()?, *role))).collect(),
});

pub struct Highlighter {
    parser: ParseState,
    scopes: ScopeStack,
    /// One for each of `scopes`.
    styles: Vec<Style>,
}

// SAFETY: the parser's only raw pointers are to match results on the heap, which it owns alone and
// which are tied to no thread.
unsafe impl Send for Highlighter {}

impl Highlighter {
    /// `info` is what follows the fence, as in "rust,ignore" or "python title=a.py".
    pub fn new(info: &str) -> Option<Self> {
        let language = info.split([' ', '\t', ',', ':', '{']).next()?.to_ascii_lowercase();
        let token = match language.as_str() {
            "" | "text" | "txt" | "plain" | "plaintext" | "output" | "console" => return None,
            "shell" => "sh",
            "golang" => "go",
            "csharp" => "cs",
            "jsx" => "tsx",
            "jsonc" | "json5" => "json",
            token => token,
        };
        let parser = ParseState::new(GRAMMARS.syntaxes.find_syntax_by_token(token)?);
        Some(Self { parser, scopes: ScopeStack::new(), styles: Vec::new() })
    }

    pub fn draw(&mut self, line: &str, theme: &Theme, ink: &mut Ink) {
        let parsed =
            (line.len() <= MAX_LINE).then(|| self.parser.parse_line(&[line, "\n"].concat(), &GRAMMARS.syntaxes));
        let Some(Ok(changes)) = parsed else { return ink.put(line, Style::new()) };
        let current = |styles: &[Style]| styles.last().copied().unwrap_or_default();
        let mut done = 0;
        for (at, change) in changes {
            if at > done {
                ink.put(between(line, done, at), current(&self.styles));
                done = at;
            }
            // A faulty grammar costs only colour.
            let _ = self.scopes.apply_with_hook(&change, |step, _| match step {
                BasicScopeStackOp::Push(scope) => {
                    let role = GRAMMARS.roles.iter().find(|(prefix, _)| prefix.is_prefix_of(scope));
                    self.styles.push(role.map_or(current(&self.styles), |(_, role)| role(theme)));
                }
                BasicScopeStackOp::Pop => drop(self.styles.pop()),
            });
        }
        ink.put(between(line, done, line.len()), current(&self.styles));
    }
}
