//! Every setting, declared once: validation, `config`, variables and the reference page read this.

use crate::error::{Error, Result};
use crate::text;
use serde_json::Value;
use std::marker::PhantomData;

#[derive(Debug)]
pub struct Setting {
    /// Dotted. `*` stands for a name of the user's choosing.
    pub key: &'static str,
    pub kind: Kind,
    /// As JSON; empty for none.
    pub default: &'static str,
    pub help: &'static str,
    pub variable: Option<&'static str>,
    /// A project's file may set it only once the project is trusted.
    pub needs_trust: bool,
}

/// A setting's name together with the type that it is read as.
pub struct Key<T> {
    pub name: &'static str,
    pub(super) default: &'static str,
    read_as: PhantomData<T>,
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Switch,
    Text,
    Secret,
    Url,
    List,
    /// A list of objects, which whoever reads it checks further.
    Objects,
    /// A whole number, at least 1.
    Count,
    Number(f64, f64),
    OneOf(&'static [&'static str]),
}

macro_rules! settings {
    ($($($name:ident: $type:ty =)? $key:literal, $kind:expr, $default:literal, $help:literal $(, $field:ident = $value:expr)*;)*) => {
        $(settings!(@key $($name: $type,)? $key, $default);)*
        #[allow(clippy::needless_update)]
        pub const SETTINGS: &[Setting] = &[$(Setting {
            $($field: $value,)*
            ..Setting { key: $key, kind: $kind, default: $default, help: $help, variable: None, needs_trust: false }
        }),*];
    };
    (@key $name:ident: $type:ty, $key:literal, $default:literal) => {
        pub const $name: Key<$type> = Key { name: $key, default: $default, read_as: PhantomData };
    };
    (@key $key:literal, $default:literal) => {};
}

use Kind::*;

pub const WIRES: Kind = OneOf(&["chat", "responses", "anthropic", "gemini", "bedrock"]);
pub const THEMES: &[&str] = &["ember", "ocean", "matrix", "rose", "violet", "mono"];
pub const EFFORTS: Kind = OneOf(&["off", "minimal", "low", "medium", "high", "xhigh", "max"]);
const SECONDS: Kind = Number(0.001, 86_400.0);

settings! {
    MODEL: Option<String> = "model", Text, "", "The model, as provider/model or profile:NAME", variable = Some("TELEX_MODEL");
    "providers.*.wire", WIRES, r#""chat""#, "The protocol that the provider speaks", needs_trust = true;
    "providers.*.baseUrl", Url, "", "Its address, up to /chat/completions, /responses, /messages, /models or /model", needs_trust = true;
    "providers.*.apiKey", Secret, "", "Its key", needs_trust = true;
    "providers.*.models", List, "", "Its models; the first is its default", needs_trust = true;
    "providers.*.websocket", Switch, "false", "Use the Responses WebSocket, through which Enter steers in mid-reply", needs_trust = true;
    "profiles.*.model", Text, "", "A profile's model", needs_trust = true;
    "profiles.*.thinking", EFFORTS, "", "Its reasoning effort", needs_trust = true;
    "profiles.*.temperature", Number(0.0, 2.0), "", "Its temperature", needs_trust = true;
    "profiles.*.maxTokens", Count, "", "Its most tokens in one reply", needs_trust = true;
    "profiles.*.contextTokens", Count, "", "Its window", needs_trust = true;
    FAVORITE_MODELS: Vec<String> = "favoriteModels", List, "", "The models at the top of the picker";
    FALLBACK_MODELS: Vec<String> = "fallbackModels", List, "", "Models or profile:NAME to try, in order, when the model is down", needs_trust = true;
    ROUTES: Vec<Value> = "routes", Objects, "", "Rules that choose a model for a turn", needs_trust = true;
    VISION_MODEL: Option<String> = "visionModel", Text, "", "Describes images for a model that cannot see", needs_trust = true;
    SEARCH_MODEL: Option<String> = "searchModel", Text, "", "Answers web_search with its provider's own search", needs_trust = true;
    SEARCH_PROVIDER: String = "webSearch.provider", OneOf(&["duckduckgo", "brave", "tavily", "searxng"]), r#""duckduckgo""#, "The search engine", needs_trust = true;
    SEARCH_KEY: Option<String> = "webSearch.apiKey", Secret, "", "Its key", needs_trust = true;
    SEARCH_URL: Option<String> = "webSearch.baseUrl", Url, "", "Its address, where that is not the usual one", needs_trust = true;
    CATALOGUE_URL: String = "catalogueUrl", Url, r#""https://models.dev/api.json""#, "Where /model refresh gets the catalogue", needs_trust = true;
    SPEND_LIMIT: Option<f64> = "spendLimitUsd", Number(0.0, 1e9), "", "Warn once when a chat has cost this many dollars";
    MAX_COST: Option<f64> = "maxCostUsd", Number(0.0, 1e9), "", "Stop when a run of telex has cost this many dollars", needs_trust = true;
    TEMPERATURE: Option<f64> = "temperature", Number(0.0, 2.0), "", "Sampling temperature";
    MAX_TOKENS: Option<u64> = "maxTokens", Count, "", "The most tokens in one reply";
    THINKING: Option<String> = "thinking", EFFORTS, "", "Reasoning effort";
    CONTEXT_TOKENS: Option<u64> = "contextTokens", Count, "", "The size of the model's window";
    SYSTEM_PROMPT: Option<String> = "systemPrompt", Text, "", "Replaces the built-in instructions";
    MAX_STEPS: u64 = "maxSteps", Count, "200", "The most model requests in one turn";
    FIRST_TOKEN_TIMEOUT: f64 = "timeouts.firstToken", SECONDS, "1800", "Seconds to wait for a reply to begin";
    IDLE_TIMEOUT: f64 = "timeouts.idle", SECONDS, "600", "Seconds of silence allowed within a reply";
    COMMAND_TIMEOUT: f64 = "timeouts.command", SECONDS, "120", "Seconds that a command may run, unless the model asks for more";
    THEME: String = "theme", OneOf(THEMES), r#""ember""#, "Colours";
    PLAIN: bool = "plain", Switch, "false", "Plain text, for screen readers and simple terminals", variable = Some("TELEX_PLAIN");
    EDIT_MODE: String = "editMode", OneOf(&["emacs", "vi"]), r#""emacs""#, "The keys that edit the prompt";
    VERBOSITY: String = "verbosity", OneOf(&["quiet", "normal", "verbose"]), r#""normal""#, "How much of the tools' work is shown";
    NOTIFY: bool = "notify", Switch, "true", "Ring and notify after a long turn, and when a question waits";
    MODE: String = "mode", OneOf(&["default", "normal", "plan", "yolo", "auto-accept"]), r#""default""#, "What runs unasked", needs_trust = true;
    ALLOW: Vec<String> = "permissions.allow", List, "", "Rules for what runs unasked", needs_trust = true;
    ASK: Vec<String> = "permissions.ask", List, "", "Rules for what always asks", needs_trust = true;
    DENY: Vec<String> = "permissions.deny", List, "", "Rules for what never runs", needs_trust = true;
    SANDBOX_MODE: String = "sandbox.mode", OneOf(&["auto", "workspace-write", "read-only", "off"]), r#""auto""#, "How commands are confined", needs_trust = true;
    SANDBOX_NETWORK: bool = "sandbox.network", Switch, "false", "Let confined commands use the network", needs_trust = true;
    SANDBOX_WRITABLE: Vec<String> = "sandbox.writablePaths", List, "", "Further folders that confined commands may write to", needs_trust = true;
    COMMIT_GUARD: bool = "commitGuard", Switch, "false", "Refuse commit messages of several lines, and attribution lines", needs_trust = true;
    CHECKPOINT_LIMIT: u64 = "checkpointLimit", Count, "300", "How many turns' snapshots a project keeps", needs_trust = true;
}

impl Kind {
    pub fn accepts(self, value: &Value) -> bool {
        match self {
            Switch => value.is_boolean(),
            Text | Secret => value.is_string(),
            Url => value.as_str().is_some_and(|url| crate::http::parse_url(url).is_ok()),
            List => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
            Objects => value.as_array().is_some_and(|items| items.iter().all(Value::is_object)),
            Count => value.as_u64().is_some_and(|n| n > 0),
            Number(min, max) => value.as_f64().is_some_and(|n| (min..=max).contains(&n)),
            OneOf(words) => value.as_str().is_some_and(|word| words.contains(&word)),
        }
    }

    /// Reads a value as people type it, with no JSON quoting needed.
    pub fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim();
        let value = match self {
            Switch => match text.to_lowercase().as_str() {
                "true" | "on" | "yes" | "1" => true.into(),
                "false" | "off" | "no" | "0" => false.into(),
                _ => return None,
            },
            Text | Secret | Url => serde_json::from_str::<String>(text).unwrap_or(text.into()).into(),
            OneOf(_) => text.trim_matches('"').to_lowercase().into(),
            List if !text.starts_with('[') => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            Count | Number(..) if text.starts_with('.') => text.parse::<f64>().ok()?.into(),
            List | Objects | Count | Number(..) => serde_json::from_str(text).ok()?,
        };
        self.accepts(&value).then_some(value)
    }

    pub fn expectation(self) -> String {
        match self {
            Switch => "true or false".into(),
            Text | Secret => "text".into(),
            Url => "an address that starts with http:// or https://".into(),
            List => r#"a list like ["a", "b"]"#.into(),
            Objects => "a list of objects".into(),
            Count => "a whole number above 0".into(),
            Number(min, max) => format!("a number from {min} to {max}"),
            OneOf(words) => format!("one of {}", words.join(", ")),
        }
    }
}

impl Setting {
    /// If `path` leads towards this row, the rest of the row's key.
    pub(super) fn after(&self, path: &[String]) -> Option<std::str::Split<'static, char>> {
        let mut parts = self.key.split('.');
        path.iter().all(|name| parts.next().is_some_and(|part| part == "*" || part == name)).then_some(parts)
    }
}

pub(super) fn row(path: &[String]) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.after(path).is_some_and(|mut rest| rest.next().is_none()))
}

/// The names that may follow `path`.
pub(super) fn children(path: &[String]) -> Vec<&'static str> {
    let mut names: Vec<_> = SETTINGS.iter().filter_map(|setting| setting.after(path)?.next()).collect();
    names.dedup();
    names
}

/// The key that an unknown one is most likely a slip for, or the place where it belongs.
pub(super) fn suggestion(path: &[String]) -> Option<String> {
    let known = (0..path.len()).rfind(|&depth| !children(&path[..depth]).is_empty())?;
    if let Some(name) = text::nearest(&path[known], children(&path[..known])) {
        let mut mended = path.to_vec();
        mended[known] = name.into();
        return Some(mended.join("."));
    }
    let last = |setting: &Setting| setting.key.rsplit('.').next().unwrap_or_default();
    let name = text::nearest(path.last()?, SETTINGS.iter().map(last))?;
    SETTINGS.iter().find(|setting| last(setting) == name).map(|setting| setting.key.replace('*', "<name>"))
}

pub fn split(key: &str) -> Vec<String> {
    key.split('.').map(str::to_owned).collect()
}

/// The row for a dotted key, and the key's parts.
pub fn find(key: &str) -> Result<(&'static Setting, Vec<String>)> {
    let path = split(key);
    if let Some(setting) = row(&path) {
        return Ok((setting, path));
    }
    let inside: Vec<_> = SETTINGS.iter().filter(|row| row.after(&path).is_some()).map(|row| row.key).collect();
    let hint = match suggestion(&path) {
        _ if !inside.is_empty() => format!("It is a group. Use one of {}.", inside.join(", ").replace('*', "<name>")),
        Some(meant) => format!("Did you mean \"{meant}\"?"),
        None => "`telex config show` lists them all.".into(),
    };
    Err(Error::usage(format!("There is no setting \"{key}\".")).hint(hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_valid() {
        for setting in SETTINGS.iter().filter(|setting| !setting.default.is_empty()) {
            assert!(setting.kind.accepts(&serde_json::from_str(setting.default).unwrap()), "{}", setting.key);
        }
    }

    #[test]
    fn slips_and_misplaced_keys_get_a_suggestion() {
        for (typed, meant) in [
            ("temprature", "temperature"),
            ("timeout.idle", "timeouts.idle"),
            ("providers.work.base_url", "providers.work.baseUrl"),
            ("apiKey", "providers.<name>.apiKey"),
        ] {
            assert_eq!(suggestion(&split(typed)).as_deref(), Some(meant));
        }
    }
}
