//! `hooks.json`: the user's own commands and addresses, called at points in a turn. The file has
//! Claude Code's shape, so that hooks written for it work here.

mod call;

pub use call::{Caller, Decision, Outcome};

use super::rules::Rule;
use crate::config::Source;
use crate::error::Result;
use crate::text;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

pub const EVENTS: &[&str] = &[
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Notification",
    "Stop",
];
/// Events of other agents that nothing in telex raises.
const UNRAISED: &[&str] = &["PreCompact", "PostCompact", "SubagentStart", "SubagentStop"];
const USUAL_TIMEOUT: f64 = 60.0;

#[derive(Default)]
pub struct Hooks(pub Vec<Hook>);

pub struct Hook {
    pub event: String,
    /// For a tool's name, or for how a chat began.
    matcher: Option<Regex>,
    /// The call has to match this too.
    pub condition: Option<Rule>,
    handler: Handler,
    timeout: Duration,
    /// Nothing waits for it, so it cannot decide anything.
    is_async: bool,
    pub summary: String,
}

#[derive(Clone)]
enum Handler {
    Command(String),
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
    /// Only adds its text to the context.
    Text(String),
}

#[derive(Deserialize)]
struct File {
    hooks: Option<BTreeMap<String, Vec<Group>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    #[serde(default)]
    matcher: String,
    hooks: Vec<Entry>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    r#type: Option<String>,
    command: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    prompt: Option<String>,
    r#if: Option<String>,
    timeout: Option<f64>,
    #[serde(default)]
    r#async: bool,
}

impl Entry {
    fn handler(&self) -> Result<Handler, String> {
        let needs = |field: &Option<String>, name: &str| {
            field.clone().filter(|text| !text.trim().is_empty()).ok_or(format!("a hook has no \"{name}\""))
        };
        match self.r#type.as_deref().unwrap_or(if self.url.is_some() { "http" } else { "command" }) {
            "command" => needs(&self.command, "command").map(Handler::Command),
            "prompt" | "agent" => needs(&self.prompt, "prompt").map(Handler::Text),
            "http" => {
                let url = needs(&self.url, "url")?;
                crate::http::parse_url(&url).map_err(|_| "a hook's url does not start with http:// or https://")?;
                Ok(Handler::Http { url, headers: self.headers.clone() })
            }
            other => Err(format!("a hook's type must be command, http or prompt, not \"{other}\"")),
        }
    }
}

impl Hooks {
    /// Adds a file's hooks, and returns warnings about those that will never run.
    pub fn add(&mut self, source: &Source<'_>, parse_rule: &dyn Fn(&str) -> Result<Rule>) -> Result<Vec<String>> {
        // The events may stand at the top, without "hooks" around them.
        let events = match source.typed::<File>()? {
            Some(File { hooks: Some(events) }) => events,
            Some(_) => source.typed()?.unwrap_or_default(),
            None => return Ok(Vec::new()),
        };
        let mut warnings = Vec::new();
        for (event, groups) in events {
            if !EVENTS.contains(&event.as_str()) {
                let error = source.error_at(&event, &format!("telex has no event \"{event}\""));
                match text::nearest(&event, EVENTS.iter().chain(UNRAISED).copied()).filter(|meant| *meant != event) {
                    Some(meant) => return Err(error.hint(format!("Did you mean \"{meant}\"?"))),
                    None => warnings.push(format!("{} Its hooks will not run.", error.message)),
                }
                continue;
            }
            for Group { matcher: pattern, hooks, .. } in groups {
                let matcher = Some(pattern.trim()).filter(|pattern| !matches!(*pattern, "" | "*"));
                let matcher = matcher
                    .map(|pattern| RegexBuilder::new(&format!("^(?:{pattern})$")).case_insensitive(true).build())
                    .transpose();
                let matcher = matcher.map_err(|_| {
                    source
                        .error_at(&pattern, "this matcher is not a regular expression")
                        .hint("Write it like Edit|Write or mcp__.*.")
                })?;
                for entry in hooks {
                    let handler = entry.handler().map_err(|problem| source.error_at(&event, &problem))?;
                    let timeout = Duration::try_from_secs_f64(entry.timeout.unwrap_or(USUAL_TIMEOUT))
                        .ok()
                        .filter(|time| !time.is_zero());
                    let what = match &handler {
                        Handler::Command(text) | Handler::Text(text) => text.clone(),
                        Handler::Http { url, .. } => crate::http::public_url(url),
                    };
                    self.0.push(Hook {
                        event: event.clone(),
                        matcher: matcher.clone(),
                        condition: entry
                            .r#if
                            .as_deref()
                            .map(parse_rule)
                            .transpose()
                            .map_err(|error| source.error_at("if", error.message.trim_end_matches('.')))?,
                        timeout: timeout.ok_or_else(|| {
                            source.error_at("timeout", "a timeout must be a number of seconds above 0")
                        })?,
                        is_async: entry.r#async,
                        summary: if pattern.is_empty() { what } else { format!("{what} (for {pattern})") },
                        handler,
                    });
                }
            }
        }
        Ok(warnings)
    }

    /// The hooks of `event` whose matcher accepts any of `names`.
    pub fn select<'a>(&'a self, event: &str, names: &[&str]) -> Vec<&'a Hook> {
        let matches = |hook: &Hook| {
            names.is_empty()
                || hook.matcher.as_ref().is_none_or(|matcher| names.iter().any(|name| matcher.is_match(name)))
        };
        self.0.iter().filter(|hook| hook.event == event && matches(hook)).collect()
    }
}

/// Hooks written for Claude Code look for `file_path`.
pub fn tool_input(arguments: &Value, real_path: Option<&std::path::Path>) -> Value {
    let mut input = arguments.clone();
    if let (Some(fields), Some(path)) = (input.as_object_mut(), real_path) {
        fields.insert("file_path".into(), path.to_string_lossy().into());
    }
    input
}
