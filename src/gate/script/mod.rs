//! What a bash command would run and touch, as far as that can be told without running it.

mod words;

use crate::config::Env;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use tree_sitter::{Node, Parser};

const MAX_DEPTH: usize = 100;
const MAX_INNER_COMMANDS: usize = 50;
/// How many passes through loops are read, in all.
const MAX_PASSES: usize = 64;
/// How many words of a wrapper's are tried as the start of its command.
const MAX_STARTS: usize = 8;
/// Programs that run the rest of their arguments as a command.
const WRAPPERS: &[&str] = &[
    "sudo", "doas", "env", "command", "builtin", "exec", "nice", "ionice", "nohup", "timeout", "time", "stdbuf",
    "setsid", "xargs", "watch", "busybox", "coproc",
];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh"];

#[derive(Debug, Clone, Default)]
pub struct Word {
    /// Without quotes, and with the best guess for each expansion.
    pub text: String,
    /// The text is a guess, or a pattern for file names.
    pub is_inexact: bool,
    /// There is not even a guess.
    pub is_unknown: bool,
    pub is_glob: bool,
}

/// One simple command.
#[derive(Debug, Clone)]
pub struct Part {
    /// Any `NAME=value` before it, as written.
    pub assignments: Vec<String>,
    pub words: Vec<Word>,
    /// `None` after a `cd` to an unknown place.
    pub cwd: Option<PathBuf>,
    /// It was found inside another part, as the `rm` of `sudo rm`. It restricts, but needs no allowing.
    pub is_inner: bool,
}

#[derive(Debug, Clone)]
pub struct Redirect {
    pub target: Word,
    pub cwd: Option<PathBuf>,
    pub writes: bool,
    pub truncates: bool,
}

#[derive(Debug, Default)]
pub struct Script {
    pub parts: Vec<Part>,
    pub redirects: Vec<Redirect>,
    /// The text of each here-document.
    pub documents: Vec<String>,
    /// The pieces that may run more than `parts` shows. No rule with a pattern allows a script that has any.
    pub unclear: Vec<String>,
    /// It runs code that is not in its text, so it may run anything.
    pub is_opaque: bool,
    source: String,
}

impl Script {
    pub fn is_unclear(&self) -> bool {
        self.is_opaque || !self.unclear.is_empty()
    }

    /// Whether what was not understood could be a command that matches `pattern`.
    pub fn could_hide(&self, pattern: &str) -> bool {
        let is_break = |c: char| !c.is_alphanumeric() && !"-_.*".contains(c);
        let holds = |text: &str, wanted: &str| {
            let plain = text.replace("\\\n", "").replace(['\\', '"', '\''], "");
            plain.split(is_break).any(|word| {
                super::rules::wildcard(wanted, word) || super::rules::wildcard(wanted, word.trim_start_matches('-'))
            })
        };
        let mut wanted = pattern.split(is_break).filter(|word| !word.is_empty());
        let Some(program) = wanted.clone().next() else { return self.is_unclear() };
        // Arithmetic can run what was put in a variable elsewhere in the script.
        self.is_opaque
            || self.unclear.iter().any(|piece| holds(piece, program))
            || (self.is_unclear() && wanted.all(|word| holds(&self.source, word)))
    }
}

impl Word {
    /// The path that it names, links and all.
    pub fn path(&self, cwd: Option<&Path>) -> Option<PathBuf> {
        let base = if self.text.starts_with('/') { Some(Path::new("/")) } else { cwd };
        base.filter(|_| !self.is_unknown && !self.text.is_empty()).map(|base| base.join(&self.text))
    }

    fn unknown(text: &str) -> Self {
        Self { text: text.into(), is_inexact: true, is_unknown: true, is_glob: false }
    }

    fn push(&mut self, other: Self) {
        self.text += &other.text;
        self.is_inexact |= other.is_inexact;
        self.is_unknown |= other.is_unknown;
        self.is_glob |= other.is_glob;
    }
}

impl Part {
    /// The program, without its folder.
    pub fn name(&self) -> &str {
        self.words.first().and_then(|word| word.text.rsplit('/').next()).unwrap_or_default()
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// As an allow rule has to match it.
    pub fn as_written(&self) -> String {
        self.assignments
            .iter()
            .chain(self.words.iter().map(|word| &word.text))
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The words that say what it does: no folder before the program, no options before git's command.
    pub fn essence(&self) -> Vec<Word> {
        let mut arguments = self.arguments();
        while let ("git", [option, rest @ ..]) = (self.name(), arguments)
            && option.text.starts_with('-')
        {
            let takes_value = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"].contains(&option.text.as_str());
            arguments = rest.get(usize::from(takes_value)..).unwrap_or_default();
        }
        let program = self.words.first().map(|word| Word { text: self.name().into(), ..word.clone() });
        program.into_iter().chain(arguments.iter().cloned()).collect()
    }
}

pub fn parse(source: &str, cwd: &Path, env: &Env) -> Script {
    let mut reader = Reader {
        script: Script { source: source.into(), ..Script::default() },
        env,
        cwd: Some(cwd.into()),
        variables: HashMap::new(),
        has_hidden_variables: false,
        inner_commands: 0,
        passes: 0,
    };
    reader.read(source, 0);
    reader.script
}

struct Reader<'a> {
    script: Script,
    env: &'a Env,
    cwd: Option<PathBuf>,
    variables: HashMap<String, Word>,
    /// Something has run that may have set any variable.
    has_hidden_variables: bool,
    inner_commands: usize,
    passes: usize,
}

fn source_of<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// What `xargs` with these options makes of `command`.
fn fed(options: &[Word], command: &[Word], feeder: Option<&Part>) -> Vec<Vec<Word>> {
    let with = |input: Word| [command, &[input]].concat();
    let exact = |text: &str| Word { text: text.into(), ..Word::default() };
    let passes_names =
        !options.iter().any(|word| word.text.starts_with("-I")) || command.iter().any(|word| word.text == "{}");
    let known = feeder.filter(|_| passes_names).and_then(|feeder| match feeder.name() {
        "find" => Some([feeder.words.clone(), vec![exact("-exec")], with(exact("{}"))].concat()),
        _ => words::listing(&feeder.as_written()).map(with),
    });
    [with(Word::unknown(""))].into_iter().chain(known).collect()
}

impl Reader<'_> {
    fn read(&mut self, source: &str, depth: usize) {
        let mut parser = Parser::new();
        let tree =
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(source, None));
        // The grammar takes these for spaces between words, and bash does not.
        let splits_a_word =
            source.match_indices("\\\n").any(|(at, _)| !crate::text::head(source, at).ends_with([' ', '\t', '&', '|']));
        let is_unclear = splits_a_word
            || source.contains(['\r', '\x0b', '\x0c'])
            || tree.as_ref().is_none_or(|tree| tree.root_node().has_error());
        self.doubt(is_unclear, source);
        if let Some(tree) = tree {
            self.visit(tree.root_node(), source, depth);
        }
    }

    fn visit(&mut self, node: Node<'_>, source: &str, depth: usize) {
        if depth > MAX_DEPTH {
            self.script.is_opaque = true;
            return;
        }
        let (cwd, text) = (self.cwd.clone(), source_of(node, source));
        match node.kind() {
            "for_statement" => return self.for_loop(node, source, depth),
            "file_redirect" => self.redirect(node, source),
            // The command that reads a document comes before it.
            "redirected_statement" => {
                let documents = children(node).into_iter().filter(|child| child.kind() == "heredoc_redirect");
                documents.for_each(|document| self.document(document, source));
            }
            // Arithmetic evaluates the text in variables, and the grammar misses substitutions inside `${...}`.
            "subscript" | "c_style_for_statement" => {
                let head = node
                    .child_by_field_name("body")
                    .map_or(text, |body| crate::text::head(text, body.start_byte() - node.start_byte()));
                self.doubt(!text.ends_with("[@]") && !text.ends_with("[0]"), head)
            }
            "arithmetic_expansion" => self.doubt(text.contains(|c: char| c.is_alphabetic() || c == '_'), text),
            "compound_statement" => self.doubt(text.starts_with("(("), text),
            "expansion" => {
                self.script.is_opaque |= text.contains("@P");
                self.doubt(text.contains(['`', '(', '!', '=']), text)
            }
            "command_substitution" => self.doubt(text.starts_with('`') && text.contains('\\'), text),
            _ => {}
        }
        children(node).into_iter().for_each(|child| self.visit(child, source, depth + 1));
        match node.kind() {
            "command" => self.command(node, source, depth),
            "variable_assignment" if node.parent().is_none_or(|parent| parent.kind() != "command") => {
                let name = node.child_by_field_name("name").map_or("", |name| source_of(name, source));
                let value = node.child_by_field_name("value").map(|value| self.word(value, source)).unwrap_or_default();
                self.variables.insert(name.into(), value);
                self.script.parts.push(Part {
                    assignments: vec![text.into()],
                    words: Vec::new(),
                    cwd,
                    is_inner: false,
                });
            }
            "declaration_command" | "unset_command" | "test_command" => {
                let words = text.split_whitespace().map(|text| Word { text: text.into(), ..Word::default() }).collect();
                self.script.parts.push(Part { assignments: Vec::new(), words, cwd, is_inner: false });
            }
            "subshell" | "command_substitution" | "process_substitution" | "pipeline" | "function_definition" => {
                self.cwd = cwd
            }
            _ => {}
        }
    }

    fn doubt(&mut self, is_unclear: bool, piece: &str) {
        self.script.unclear.extend(is_unclear.then(|| piece.into()));
    }

    /// Reads the body once for each value that is known, and once for all the others.
    fn for_loop(&mut self, node: Node<'_>, source: &str, depth: usize) {
        let name = node.child_by_field_name("variable").map_or("", |name| source_of(name, source));
        // A loop can set PATH as well as an assignment can.
        self.doubt(name.len() > 1 && !name.contains(char::is_lowercase), name);
        let (body, head): (Vec<_>, Vec<_>) = children(node).into_iter().partition(|child| child.kind() == "do_group");
        head.into_iter().for_each(|child| self.visit(child, source, depth + 1));
        let listed = field(node, "value");
        let words = listed.iter().map(|value| self.word(*value, source)).filter(|word| !word.is_unknown);
        let (globs, mut values): (Vec<_>, Vec<_>) = words.partition(|word| word.is_glob);
        let room = MAX_PASSES.saturating_sub(self.passes);
        let is_complete = values.len().min(room) >= listed.len().max(1);
        let matches = globs.iter().flat_map(|glob| super::guards::expand(glob, self.cwd.as_deref()));
        values.extend(matches.map(|path| Word { text: path.to_string_lossy().into(), ..Word::default() }));
        values.truncate(room);
        self.passes += values.len();
        if !is_complete {
            values.push(Word::unknown(""));
        }
        for value in values {
            self.variables.insert(name.into(), value);
            body.iter().for_each(|child| self.visit(*child, source, depth + 1));
        }
    }

    fn redirect(&mut self, node: Node<'_>, source: &str) {
        let operator =
            node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |operator| operator.kind());
        let Some(&target) = field(node, "destination").first().filter(|target| target.kind() != "process_substitution")
        else {
            return;
        };
        let target = self.word(target, source);
        let is_descriptor = operator.ends_with('&') && target.text.chars().all(|c| c.is_ascii_digit() || c == '-');
        if !is_descriptor && !["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin"].contains(&target.text.as_str())
        {
            let writes = operator.contains('>');
            self.script.redirects.push(Redirect {
                target,
                cwd: self.cwd.clone(),
                writes,
                truncates: writes && !operator.contains(">>"),
            });
        }
    }

    fn document(&mut self, node: Node<'_>, source: &str) {
        let part = |kind| {
            children(node).into_iter().find(|child| child.kind() == kind).map_or("", |child| source_of(child, source))
        };
        let (is_quoted, body) = (part("heredoc_start").contains(['\'', '"', '\\']), part("heredoc_body"));
        // The grammar does not find every substitution in a document.
        self.doubt(!is_quoted && (body.contains('`') || body.contains("$(")), body);
        self.script.documents.push(body.into());
    }

    fn command(&mut self, node: Node<'_>, source: &str, depth: usize) {
        let mut nodes = [field(node, "name"), field(node, "argument")].concat();
        // The grammar files the arguments that follow a redirect under the redirect, which it hangs
        // on a whole list or pipeline that this command ends.
        let mut holders = std::iter::successors(Some(node), |inner| {
            inner
                .parent()
                .filter(|outer| outer.kind() == "redirected_statement" || outer.end_byte() == inner.end_byte())
        });
        let statement = holders.find(|holder| holder.kind() == "redirected_statement");
        for redirect in [Some(node), statement].into_iter().flatten().flat_map(|holder| field(holder, "redirect")) {
            nodes.extend(field(redirect, "destination").into_iter().skip(1).chain(field(redirect, "argument")));
        }
        nodes.retain(|word| word.start_byte() >= node.start_byte());
        let assignments = children(node).into_iter().filter(|child| child.kind() == "variable_assignment");
        let assignments = assignments.map(|assignment| source_of(assignment, source).into()).collect();
        let part = Part {
            assignments,
            words: nodes.into_iter().map(|word| self.word(word, source)).collect(),
            cwd: self.cwd.clone(),
            is_inner: false,
        };
        if matches!(part.name(), "cd" | "pushd" | "popd") {
            self.change_folder(&part, node.next_sibling().is_some_and(|next| matches!(next.kind(), "&&" | "||")));
        }
        let is_piped = node.prev_sibling().is_some_and(|before| before.kind() == "|");
        let feeder = self.script.parts.iter().rfind(|earlier| !earlier.is_inner).filter(|_| is_piped).cloned();
        self.add(part, feeder, depth);
    }

    /// After a `cd` that fails unchecked, the rest runs where it was.
    fn change_folder(&mut self, part: &Part, is_checked: bool) {
        let target = match part.arguments().iter().find(|word| !word.text.starts_with('-')) {
            Some(word) => word.path(part.cwd.as_deref()).filter(|_| !word.is_glob),
            None => self.env.get("HOME").map(PathBuf::from).filter(|_| part.words.len() == 1 && part.name() == "cd"),
        };
        let stays = part.arguments().first().is_some_and(|word| word.text.is_empty() && !word.is_unknown);
        let may_be_made = self
            .script
            .parts
            .iter()
            .any(|earlier| matches!(earlier.name(), "mkdir" | "git" | "tar" | "unzip" | "cp" | "mv"));
        if !stays && target.as_ref().is_none_or(|target| is_checked || may_be_made || target.is_dir()) {
            self.cwd = target;
        }
    }

    /// Adds a part, and the commands that it runs in turn. `feeder` is piped into it.
    fn add(&mut self, part: Part, feeder: Option<Part>, depth: usize) {
        self.script.parts.push(part.clone());
        let (name, arguments) = (part.name(), part.arguments());
        self.has_hidden_variables |=
            matches!(name, "read" | "source" | "." | "eval" | "mapfile" | "readarray" | "getopts" | "printf");
        let inner = |words: &[Word]| Part {
            assignments: Vec::new(),
            words: words.into(),
            cwd: part.cwd.clone(),
            is_inner: true,
        };
        let mut commands = Vec::new();
        if WRAPPERS.contains(&name) {
            // Which options take a value is not known, so a word after an option is tried and then passed over.
            let is_setting = |word: &Word| {
                word.text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.text.contains('=')
            };
            for start in (0..arguments.len()).filter(|start| !is_setting(&arguments[*start])).take(MAX_STARTS) {
                let before = arguments[..start].last().map_or("", |word| word.text.as_str());
                match name {
                    "xargs" if before == "-I" => continue,
                    "xargs" => commands.extend(
                        fed(&arguments[..start], &arguments[start..], feeder.as_ref()).iter().map(|words| inner(words)),
                    ),
                    _ => commands.push(inner(&arguments[start..])),
                }
                // An option such as `-I{}` or `-n1` has its value already.
                if !before.starts_with('-') || !before.ends_with(|c: char| c.is_alphabetic() || c == '-') {
                    break;
                }
            }
        } else if name == "find" {
            let actions =
                arguments.split(|word| word.text.starts_with("-exec") || word.text.starts_with("-ok")).skip(1);
            commands.extend(
                actions.filter_map(|words| words.split(|word| word.text == ";" || word.text == "+").next()).map(inner),
            );
        } else if SHELLS.contains(&name) || matches!(name, "eval" | "trap") {
            self.inner_script(&part, depth);
        }
        for command in commands {
            self.inner_commands += 1;
            if self.inner_commands > MAX_INNER_COMMANDS {
                self.script.is_opaque = true;
                return;
            }
            self.add(command, feeder.clone(), depth + 1);
        }
    }

    fn inner_script(&mut self, part: &Part, depth: usize) {
        let arguments = part.arguments();
        let flag = arguments
            .iter()
            .position(|word| word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains('c'));
        let code: Vec<_> = match (part.name(), flag) {
            ("eval", _) => arguments.iter().collect(),
            ("trap", _) => arguments.iter().take(1).collect(),
            (_, Some(flag)) => arguments[flag..].iter().filter(|word| !word.text.starts_with('-')).take(1).collect(),
            // A script file is a program like any other.
            _ if arguments.iter().any(|word| !word.text.starts_with('-')) => return,
            _ if matches!(arguments, [only] if only.text == "--version" || only.text == "--help") => return,
            _ => Vec::new(),
        };
        self.script.is_opaque |= code.is_empty() || code.iter().any(|word| word.is_inexact);
        let source = match code.as_slice() {
            [] => self.script.documents.last().cloned().unwrap_or_default(),
            words => words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "),
        };
        let cwd = self.cwd.clone();
        self.read(&source, depth + 10);
        self.cwd = cwd;
    }
}
