//! The ways in which families of models write a call, and one reader for them all.

use super::tools::Tools;
use super::{Call, json};
use serde_json::{Map, Value};

/// Harmony's address of a call, with which a reply may begin.
pub const RECIPIENT: &str = "to=functions.";
const HEADERS: [&str; 2] = ["<|start|>", "<|channel|>"];
const MESSAGE: &str = "<|message|>";

/// What goes round calls. One with no closer ends with its call.
const WRAPPERS: &[(&str, &str)] = &[
    ("<tool_call>", "</tool_call>"),
    ("<tool_calls>", "</tool_calls>"),
    ("<function_calls>", "</function_calls>"),
    ("<minimax:tool_call>", "</minimax:tool_call>"),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
    ("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"),
    ("<｜DSML｜tool_calls>", "</｜DSML｜tool_calls>"),
    ("<｜DSML｜function_calls>", "</｜DSML｜function_calls>"),
    ("<｜DSML｜ calls>", "</｜DSML｜ calls>"),
    ("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    ("<|tool_call_begin|>", "<|tool_call_end|>"),
    ("<|open|>tools<|sep|>", "<|close|>tools<|sep|>"),
    ("<|python_tag|>", ""),
    ("[TOOL_CALLS]", ""),
];
/// Between a name and its JSON.
const SEPARATORS: [&str; 3] = ["[ARGS]", "<｜tool▁sep｜>", "<|tool_call_argument_begin|>"];
const STOP_TOKENS: [&str; 5] = ["<|call|>", "<|eom_id|>", "<|eot_id|>", "<|im_end|>", "</s>"];
const NAME_KEYS: [&str; 2] = ["name", "tool"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "input"];

/// A call written as XML-like elements. Each pair opens and closes one.
struct Elements {
    call: (&'static str, &'static str),
    argument: (&'static str, &'static str),
    tag_end: &'static str,
}

const ELEMENTS: &[Elements] = &[
    Elements { call: ("<function=", "</function>"), argument: ("<parameter=", "</parameter>"), tag_end: ">" },
    Elements { call: ("<invoke name=", "</invoke>"), argument: ("<parameter name=", "</parameter>"), tag_end: ">" },
    Elements {
        call: ("<｜DSML｜invoke name=", "</｜DSML｜invoke>"),
        argument: ("<｜DSML｜parameter name=", "</｜DSML｜parameter>"),
        tag_end: ">",
    },
    Elements {
        call: ("<｜DSML｜ invoke name=", "</｜DSML｜ invoke>"),
        argument: ("<｜DSML｜ parameter name=", "</｜DSML｜ parameter>"),
        tag_end: ">",
    },
    Elements {
        call: ("<|open|>call tool=", "<|close|>call<|sep|>"),
        argument: ("<|open|>argument key=", "<|close|>argument<|sep|>"),
        tag_end: "<|sep|>",
    },
];
/// GLM's, where the call is a bare name inside a wrapper.
const KEYED: Elements =
    Elements { call: ("", "</tool_call>"), argument: ("<arg_key>", "</arg_value>"), tag_end: "<arg_value>" };

pub enum Opening {
    None,
    Undecided,
    Call,
    /// A harmony header that text follows.
    Channel {
        length: usize,
        is_analysis: bool,
    },
}

fn markers() -> impl Iterator<Item = &'static str> {
    WRAPPERS.iter().map(|wrapper| wrapper.0).chain(ELEMENTS.iter().map(|form| form.call.0)).chain(HEADERS)
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.:".contains(c)
}

/// What `ahead` is the start of. More text never changes an answer other than `Undecided`.
pub fn opening(ahead: &str, is_end: bool, is_at_margin: bool, tools: &Tools) -> Opening {
    if HEADERS.iter().any(|header| ahead.starts_with(header)) {
        return match ahead.split_once(MESSAGE) {
            Some((header, _)) if header.contains('\n') => Opening::None,
            Some((header, _)) if header.contains("to=") => Opening::Call,
            Some((header, _)) => {
                Opening::Channel { length: header.len() + MESSAGE.len(), is_analysis: header.contains("analysis") }
            }
            None if ahead.contains('\n') => Opening::None,
            None => Opening::Undecided,
        };
    } else if let Some(inside) = markers().find_map(|marker| ahead.strip_prefix(marker)) {
        // A sentence about the marker goes on in words.
        let after_name = inside.trim_start().trim_start_matches(is_name).trim_start_matches(' ');
        return match after_name.chars().next() {
            None if is_end => Opening::Call,
            None => Opening::Undecided,
            Some('{' | '[' | '<' | '(' | '>' | '"' | '\'' | '\n' | '\r') => Opening::Call,
            Some(_) => Opening::None,
        };
    } else if markers().any(|marker| marker.starts_with(ahead)) {
        return Opening::Undecided;
    }
    if is_at_margin && !ahead.starts_with('<') { json_opening(ahead, tools) } else { Opening::None }
}

/// In the middle of a sentence, only a tag that ends its line, above the body of a call, opens one.
pub fn opening_in_sentence(ahead: &str) -> Opening {
    let Some(inside) = WRAPPERS.iter().find_map(|(open, _)| ahead.strip_prefix(open)) else {
        let may_grow = WRAPPERS.iter().any(|(open, _)| open.starts_with(ahead));
        return if may_grow { Opening::Undecided } else { Opening::None };
    };
    match inside.trim_start().chars().next() {
        None => Opening::Undecided,
        Some('{' | '[' | '<') if inside.trim_start_matches([' ', '\t', '\r']).starts_with('\n') => Opening::Call,
        Some(_) => Opening::None,
    }
}

/// JSON with no marker is held only while it reads like the start of a call to a declared tool.
fn json_opening(ahead: &str, tools: &Tools) -> Opening {
    let mut rest =
        ahead.strip_prefix('[').unwrap_or(ahead).chars().filter(|c| !c.is_whitespace() && !"\"'".contains(*c));
    let mut is_undecided = false;
    let mut begins = |rest: &mut dyn Iterator<Item = char>, expected: &[&str]| {
        expected.iter().flat_map(|part| part.chars()).all(|wanted| {
            let next = rest.next();
            is_undecided |= next.is_none();
            next == Some(wanted)
        })
    };
    let is_call = begins(&mut rest, &["{"])
        && (["type:function,", "function:{", "tool_calls:["].iter().any(|start| begins(&mut rest.clone(), &[start]))
            || NAME_KEYS.iter().any(|key| {
                let mut rest = rest.clone();
                begins(&mut rest, &[key, ":"]) && tools.names().any(|name| begins(&mut rest.clone(), &[name, ","]))
            }));
    match (is_call, is_undecided) {
        (true, _) => Opening::Call,
        (_, true) => Opening::Undecided,
        _ => Opening::None,
    }
}

/// Lengths are in bytes.
pub enum Block {
    Calls(usize, Vec<Call>),
    /// What to tell the model.
    Faulty(String),
    Prose(usize),
}

/// Reads the block that `text` starts with. `text` runs to the end of the reply.
pub fn block(text: &str, tools: &Tools) -> Block {
    let (first, mut calls) = match single_block(text, tools) {
        Block::Calls(length, calls) if is_bare(text) => (length, calls),
        other => return other,
    };
    // Bare JSON that prose follows is an example.
    let mut rest = text.split_at(first).1.trim_start();
    while !rest.is_empty() {
        match starts_call(rest, tools).then(|| single_block(rest, tools)) {
            Some(Block::Calls(length, more)) => {
                calls.extend(more);
                rest = rest.split_at(length).1.trim_start();
            }
            Some(faulty @ Block::Faulty(_)) => return faulty,
            _ => return Block::Prose(first),
        }
    }
    Block::Calls(text.len(), calls)
}

fn is_bare(text: &str) -> bool {
    !text.starts_with(RECIPIENT) && !markers().any(|marker| text.starts_with(marker))
}

fn starts_call(text: &str, tools: &Tools) -> bool {
    matches!(opening(text, true, true, tools), Opening::Call)
}

fn single_block(text: &str, tools: &Tools) -> Block {
    let mut reader = Reader { rest: text, tools, calls: Vec::new() };
    let is_bare = is_bare(text);
    let read = if is_bare { reader.json_calls(true) } else { reader.block() };
    let length = |rest: &str| text.len() - rest.len();
    let problem = match read {
        Ok(()) => {
            STOP_TOKENS.iter().for_each(|token| _ = reader.eat(token));
            return match stands_alone(reader.rest) {
                true => Block::Calls(length(reader.rest), reader.calls),
                false => Block::Prose(length(reader.rest)),
            };
        }
        Err(problem) => problem,
    };
    let is_prose = |after: &&str| stands_alone(after) && after.trim_start().starts_with(char::is_alphabetic);
    if is_bare && let Some(after) = json::after(text).filter(is_prose) {
        return Block::Prose(length(after));
    }
    let pairs = WRAPPERS.iter().copied().chain(ELEMENTS.iter().map(|form| form.call));
    let closer = pairs.filter(|(open, close)| text.starts_with(open) && !close.is_empty()).map(|pair| pair.1).next();
    match closer.and_then(|closer| text.split_once(closer)) {
        Some((_, after)) if !stands_alone(after) => Block::Prose(length(after)),
        None if !is_bare && is_about_a_tag(text) => Block::Prose(1),
        // Sound JSON of another shape, or broken JSON that never got as far as arguments, is an answer.
        _ if is_bare && (length(reader.rest) > 0 || !ARGUMENT_KEYS.iter().any(|key| text.contains(key))) => {
            Block::Prose(length(reader.rest).max(1))
        }
        _ => Block::Faulty(problem),
    }
}

/// Whether the first tag is followed by words, as in a sentence that explains it.
fn is_about_a_tag(text: &str) -> bool {
    let line = text.lines().next().filter(|line| !line.contains('{'));
    line.and_then(|line| line.split_once('>')?.1.strip_prefix(' '))
        .is_some_and(|words| words.starts_with(char::is_alphabetic))
}

/// Whether the rest of the line is blank, or another call.
fn stands_alone(after: &str) -> bool {
    let after = after.trim_start_matches([' ', '\t', '\r']);
    after.is_empty() || after.starts_with(['\n', '{']) || markers().any(|marker| after.starts_with(marker))
}

struct Reader<'a> {
    rest: &'a str,
    tools: &'a Tools,
    calls: Vec<Call>,
}

type Read<T = ()> = Result<T, String>;

impl<'a> Reader<'a> {
    /// Takes `token` if nothing but blank space comes before it.
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token).filter(|_| !token.is_empty());
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn until(&mut self, end: &str) -> Read<&'a str> {
        let (before, after) = self.rest.split_once(end).ok_or("a tag in it never ends")?;
        self.rest = after;
        Ok(before)
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_name(c)).unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    fn block(&mut self) -> Read {
        match WRAPPERS.iter().find(|(open, _)| self.eat(open)) {
            Some((_, "")) => {
                self.call()?;
                while self.eat(";") && !self.rest.trim_start().is_empty() {
                    self.call()?;
                }
            }
            // A server may keep the last closer back, as a stop token.
            Some((_, close)) => {
                while !self.eat(close) && !self.rest.trim_start().is_empty() {
                    if !WRAPPERS.iter().any(|(open, close)| self.eat(open) || self.eat(close)) {
                        self.call()?;
                    }
                }
            }
            None if self.rest.starts_with(RECIPIENT) || HEADERS.iter().any(|header| self.rest.starts_with(header)) => {
                self.until("to=")?;
                let name = self.word();
                self.until(MESSAGE)?;
                self.json_arguments(self.tools.name(name)?)?;
            }
            None => {
                self.call()?;
                // Qwen sometimes leaves out the opener alone.
                self.eat(WRAPPERS[0].1);
            }
        }
        if self.calls.is_empty() { Err("it names no tool".into()) } else { Ok(()) }
    }

    fn call(&mut self) -> Read {
        if let Some(form) = ELEMENTS.iter().find(|form| self.eat(form.call.0)) {
            let name = self.tools.name(tag_name(self.until(form.tag_end)?))?;
            let is_json = self.rest.trim_start().starts_with('{');
            if is_json { self.json_arguments(name) } else { self.element_arguments(name, form) }?;
            let is_closed = self.eat(form.call.1) || (is_json && self.rest.trim_start().is_empty());
            return if is_closed { Ok(()) } else { Err("its closing tag is missing".into()) };
        } else if self.rest.trim_start().starts_with(['{', '[']) {
            return self.json_calls(false);
        }
        let name = match self.word() {
            "" => return Err("it does not start with a tool's name".into()),
            word => self.tools.name(word)?,
        };
        if self.eat("[CALL_ID]") {
            self.word();
        }
        if SEPARATORS.iter().any(|separator| self.eat(separator)) || !self.rest.trim_start().starts_with('<') {
            return self.json_arguments(name);
        }
        self.element_arguments(name, &KEYED)?;
        if self.rest.trim_start().starts_with(KEYED.call.1) { Ok(()) } else { Err("its closing tag is missing".into()) }
    }

    fn json(&mut self) -> Read<Value> {
        let (value, rest) = json::leading(self.rest.trim_start())?;
        self.rest = rest;
        Ok(value)
    }

    fn json_arguments(&mut self, name: String) -> Read {
        let arguments = self.json()?;
        self.add(name, arguments)
    }

    fn add(&mut self, name: String, arguments: Value) -> Read {
        let arguments = json::object(arguments).ok_or("its arguments are not a JSON object")?;
        self.calls.push(Call { name, arguments });
        Ok(())
    }

    /// With no marker round it, only the exact shape of a call is one: a tool's definition is not.
    fn json_calls(&mut self, is_bare: bool) -> Read {
        let value = self.json()?;
        let value = value.get("tool_calls").unwrap_or(&value);
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let item = item.get("function").filter(|inner| inner.is_object()).unwrap_or(item);
            let name = NAME_KEYS.iter().find_map(|key| item[key].as_str()).ok_or("its JSON has no \"name\"")?;
            let name = self.tools.name(name)?;
            let arguments = ARGUMENT_KEYS.iter().find_map(|key| item.get(key));
            let is_known =
                |key: &str| NAME_KEYS.iter().chain(&ARGUMENT_KEYS).chain(&["id", "type"]).any(|own| *own == key);
            let has_more = item.as_object().is_some_and(|fields| !fields.keys().all(|key| is_known(key)));
            if (is_bare && (has_more || arguments.is_none())) || (has_more && arguments.is_none()) {
                return Err("its arguments must be an object under \"arguments\"".into());
            }
            self.add(name, arguments.cloned().unwrap_or_default())?;
        }
        if self.calls.is_empty() { Err("it names no tool".into()) } else { Ok(()) }
    }

    fn element_arguments(&mut self, name: String, form: &Elements) -> Read {
        let (mut arguments, (open, close)) = (Map::new(), form.argument);
        while self.eat(open) {
            let (tag, text) = (self.until(form.tag_end)?, self.rest);
            // Values are not escaped, so a closer counts only where the call goes on after it.
            let mut splits =
                text.match_indices(close).map(|(at, _)| (text.split_at(at).0, text.split_at(at + close.len()).1));
            let goes_on = |after: &str| [open, form.call.1].iter().any(|next| after.trim_start().starts_with(next));
            let (value, after) = splits.find(|(_, after)| goes_on(after)).ok_or("a closing tag is missing")?;
            self.rest = after;
            // Qwen puts each value on lines of its own.
            let unwrapped =
                value.strip_prefix('\n').and_then(|value| value.strip_suffix('\n').or(value.is_empty().then_some("")));
            let value = unwrapped.filter(|_| open == ELEMENTS[0].argument.0).unwrap_or(value);
            let is_json =
                tag.contains("string=\"false\"") || (tag.contains(" type=") && !tag.contains("type=\"string\""));
            let key = tag_name(tag);
            arguments.insert(key.into(), self.tools.value(&name, key, value, is_json));
        }
        self.add(name, arguments.into())
    }
}

/// The name that a tag's text starts with, quoted or not.
fn tag_name(tag: &str) -> &str {
    tag.trim_start().trim_start_matches(['"', '\'']).split(['"', '\'', '<']).next().unwrap_or_default().trim()
}
