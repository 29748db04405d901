//! Permission rules: a tool's name, with an optional pattern for its path or command.

use super::Effect;
use super::sandbox::Reach;
use crate::error::{Error, Result};
use crate::text;
use crate::workspace::Workspace;
use globset::{GlobBuilder, GlobMatcher};
use std::path::{Path, PathBuf};

pub const READ: &str = "read_file";
pub const EDIT: &str = "edit_file";
const WRITE: &str = "write_file";
pub const DELETE: &str = "delete_path";
pub const RUN: &str = "run_command";
/// Stand for a command that leaves the sandbox, which a rule for `run_command` never allows.
pub const ESCALATIONS: [&str; 2] = ["escalate_network", "escalate_host"];
const PATH_TOOLS: [&str; 6] = [READ, "search_files", "list_files", EDIT, WRITE, DELETE];
const GLOB_MARKS: [char; 4] = ['*', '?', '[', '{'];

/// The name that rules know a command of this reach by.
pub fn command_tool(reach: Reach) -> &'static str {
    match reach {
        Reach::Sandbox => RUN,
        Reach::Network => ESCALATIONS[0],
        Reach::Host => ESCALATIONS[1],
    }
}

#[derive(Clone, Default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

impl Rules {
    pub fn restrictions(&self) -> impl Iterator<Item = &Rule> {
        self.deny.iter().chain(&self.ask)
    }

    pub fn restricts_reading(&self, path: &Path) -> bool {
        self.restrictions()
            .any(|rule| rule.tool == READ && matches!(&rule.pattern, Pattern::Path(paths) if paths.restricts(path)))
    }
}

#[derive(Clone)]
pub struct Rule {
    /// As the user wrote it.
    pub text: String,
    /// May hold `*`.
    pub tool: String,
    pattern: Pattern,
}

#[derive(Clone)]
enum Pattern {
    Any,
    Words(String),
    Path(PathPattern),
}

#[derive(Clone)]
struct PathPattern {
    /// The real path of the part before the first wildcard.
    base: PathBuf,
    /// For what follows `base`.
    rest: Option<GlobMatcher>,
    /// A name with no folder, which restricts wherever it is.
    is_bare: bool,
}

/// `*` stands for any text, and nothing else is special.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

impl PathPattern {
    fn new(pattern: &str, workspace: &Workspace) -> Result<Self, String> {
        let is_bare = !pattern.contains('/') && ![".", "..", "~"].contains(&pattern);
        let pattern = pattern.strip_suffix("**").filter(|folder| folder.ends_with('/')).unwrap_or(pattern);
        let literal = text::head(
            pattern,
            pattern
                .find(GLOB_MARKS)
                .map_or(pattern.len(), |mark| text::head(pattern, mark).rfind('/').map_or(0, |slash| slash + 1)),
        );
        let (base, rest) = if is_bare {
            ("", format!("**/{pattern}"))
        } else {
            (literal, pattern.split_at(literal.len()).1.trim_end_matches('/').into())
        };

        let glob =
            |rest: &String| GlobBuilder::new(rest).literal_separator(true).build().map(|glob| glob.compile_matcher());
        Ok(Self {
            base: workspace.resolve_from_root(base).map_err(|error| error.message)?,
            rest: Some(&rest)
                .filter(|rest| !rest.is_empty())
                .map(glob)
                .transpose()
                .map_err(|error| error.kind().to_string())?,
            is_bare,
        })
    }

    /// A pattern that matches a folder matches all that is in it.
    fn matches_below(&self, inside: &Path) -> bool {
        self.rest
            .as_ref()
            .is_none_or(|glob| inside.ancestors().any(|part| !part.as_os_str().is_empty() && glob.is_match(part)))
    }

    fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|inside| self.matches_below(inside))
    }

    fn restricts(&self, path: &Path) -> bool {
        self.matches(path) || (self.is_bare && !path.starts_with(&self.base) && self.matches_below(path))
    }
}

impl Rule {
    /// `own_name` gives telex's name for a tool, from that or another agent's.
    pub fn parse(text: &str, workspace: &Workspace, own_name: &dyn Fn(&str) -> Option<&'static str>) -> Result<Self> {
        let invalid = |problem: &str| {
            Error::usage(format!("The rule \"{text}\" is not valid: {problem}."))
                .hint("Write it like run_command(cargo test *) or edit_file(docs/**).")
        };
        let (name, pattern) = match text.trim().split_once('(') {
            Some((name, rest)) => {
                (name.trim(), rest.strip_suffix(')').ok_or_else(|| invalid("it does not end in )"))?.trim())
            }
            None => (text.trim(), "*"),
        };
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-*.".contains(c)) {
            return Err(invalid("it does not start with a tool's name"));
        }
        let tool = own_name(name).unwrap_or(name).to_owned();
        let pattern = match pattern {
            "" => return Err(invalid("its pattern is empty")),
            "*" => Pattern::Any,
            path if PATH_TOOLS.contains(&tool.as_str()) => {
                Pattern::Path(PathPattern::new(path, workspace).map_err(|problem| invalid(&problem))?)
            }
            // Other agents write `git log:*`.
            words => Pattern::Words(words.replace(":*", " *").split_whitespace().collect::<Vec<_>>().join(" ")),
        };
        Ok(Self { text: text.trim().into(), tool, pattern })
    }

    /// Whether it is about every call of `tool`.
    pub fn is_about(&self, tool: &str) -> bool {
        matches!(self.pattern, Pattern::Any) && wildcard(&self.tool, tool)
    }

    /// One that restricts reading a path also restricts changing it, and one about a change
    /// restricts every kind, so that no other tool is a way round.
    pub fn restricts_path(&self, tool: &str, effect: &Effect) -> bool {
        if let Effect::Network(host) = effect {
            return self.matches_host(tool, host);
        }
        let (Pattern::Path(pattern), Effect::Read(path) | Effect::Write(path) | Effect::Delete(path)) =
            (&self.pattern, effect)
        else {
            return false;
        };
        let applies = match (self.tool.as_str(), effect) {
            (READ, _) | (EDIT | WRITE, Effect::Write(_) | Effect::Delete(_)) | (DELETE, Effect::Delete(_)) => true,
            (own, _) => own == tool,
        };
        let holds_a_match = || {
            let mut below = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
            below.any(|entry| pattern.restricts(entry.path()))
        };
        applies
            && (pattern.restricts(path)
                || (matches!(effect, Effect::Delete(_)) && path.is_dir() && !path.is_symlink() && holds_a_match()))
    }

    pub fn allows_path(&self, tool: &str, effect: &Effect) -> bool {
        let (Effect::Read(path) | Effect::Write(path) | Effect::Delete(path)) = effect else { return false };
        let applies = self.tool == tool
            || matches!((self.tool.as_str(), effect), (READ, Effect::Read(_)) | (EDIT | WRITE, Effect::Write(_)));
        self.is_about(tool) || (applies && matches!(&self.pattern, Pattern::Path(pattern) if pattern.matches(path)))
    }

    /// `docs.rs` is that host on any port, and `*.rs` any below `rs`. Other agents write `domain:docs.rs`.
    pub fn matches_host(&self, tool: &str, host: &str) -> bool {
        let Pattern::Words(pattern) = &self.pattern else { return self.is_about(tool) };
        let (pattern, name) = (
            pattern.trim_start_matches("domain:").to_lowercase(),
            host.rsplit_once(':').filter(|_| !host.ends_with(']')),
        );
        wildcard(&self.tool, tool)
            && (wildcard(&pattern, host) || name.is_some_and(|(name, _)| wildcard(&pattern, name)))
    }

    /// Whether the rule itself names something that `is_special`, and does not just happen to cover it.
    pub fn names(&self, is_special: impl Fn(&Path) -> bool) -> bool {
        let Pattern::Path(pattern) = &self.pattern else { return false };
        is_special(&pattern.rest.as_ref().map_or(pattern.base.clone(), |rest| pattern.base.join(rest.glob().glob())))
    }

    /// `cargo test *` also matches `cargo test` alone.
    pub fn matches_command(&self, tool: &str, command: &str) -> bool {
        wildcard(&self.tool, tool)
            && match &self.pattern {
                Pattern::Any => true,
                Pattern::Words(words) => {
                    wildcard(words, command) || words.strip_suffix(" *").is_some_and(|bare| wildcard(bare, command))
                }
                Pattern::Path(_) => false,
            }
    }

    /// Its pattern, unless that is for paths.
    pub fn words(&self) -> Option<&str> {
        if let Pattern::Words(words) = &self.pattern { Some(words) } else { None }
    }

    /// Whether it could match a command of which only the start is known.
    pub fn could_match_command(&self, tool: &str, start: &str) -> bool {
        let Pattern::Words(words) = &self.pattern else { return false };
        let fixed = words.split('*').next().unwrap_or_default();
        wildcard(&self.tool, tool) && (fixed.starts_with(start) || (start.starts_with(fixed) && words.contains('*')))
    }
}

/// A pattern for exactly this path.
pub fn literal_path(path: &Path) -> String {
    globset::escape(&path.to_string_lossy())
}
