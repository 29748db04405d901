//! Other ways to name a model: a profile, and a route that matches a prompt.

use super::{Model, Providers};
use crate::config::{Settings, table};
use crate::error::{Error, Result};
use crate::text;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

/// A model with its options, under a name.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    pub model: String,
    pub thinking: Option<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub context_tokens: Option<u64>,
}

impl Profile {
    pub fn all(settings: &Settings) -> Vec<(String, Self)> {
        settings.group("profiles")
    }

    pub fn find(settings: &Settings, name: &str) -> Result<Self> {
        let mut all = Self::all(settings);
        match all.iter().position(|(own, profile)| own == name && !profile.model.is_empty()) {
            Some(index) => Ok(all.swap_remove(index).1),
            None => Err(Error::usage(format!("There is no profile \"{name}\".")).hint(
                match text::nearest(name, all.iter().map(|(own, _)| own.as_str())) {
                    Some(meant) if meant != name => format!("Did you mean \"{meant}\"?"),
                    _ => "`telex profile list` lists them, and `telex profile save NAME` makes one.".into(),
                },
            )),
        }
    }
}

impl Providers {
    /// Resolves `profile:NAME`, or else a model's name.
    pub fn choose(&self, reference: &str, settings: &Settings, current: Option<&str>) -> Result<Model> {
        let Some(name) = reference.trim().strip_prefix("profile:") else { return self.model(reference, current) };
        let profile = Profile::find(settings, name.trim())?;
        let mut model = self.model(&profile.model, current)?;
        let options = &mut model.options;
        options.thinking = profile.thinking.or(options.thinking.take());
        options.temperature = profile.temperature.or(options.temperature);
        options.max_tokens = profile.max_tokens.or(options.max_tokens);
        options.window = profile.context_tokens.or(options.window);
        Ok(model)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// A keyword, or `/regex/`.
    #[serde(rename = "match", alias = "pattern", alias = "keyword")]
    pub pattern: String,
    /// A model, or `profile:NAME`.
    pub model: String,
    #[serde(default = "switched_on")]
    pub enabled: bool,
}

fn switched_on() -> bool {
    true
}

impl Route {
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let read = |(index, value)| {
            let invalid = |error: serde_json::Error| {
                Error::usage(format!("Route {} in the settings is not valid: {error}.", index + 1))
            };
            let route: Self = serde_json::from_value(value)
                .map_err(|error| invalid(error).hint(r#"Write it like {"match": "review", "model": "work/big"}."#))?;
            route.regex().map(|_| route)
        };
        settings.get(table::ROUTES).into_iter().enumerate().map(read).collect()
    }

    /// `None` for a keyword.
    pub fn regex(&self) -> Result<Option<Regex>> {
        let pattern = self.pattern.trim();
        let inner = pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/').or(rest.strip_suffix("/i")));
        let invalid = |problem: &str| {
            Error::usage(format!("The route \"{pattern}\" {problem}."))
                .hint("Use a keyword, or a regular expression between slashes.")
        };
        match inner {
            _ if inner.unwrap_or(pattern).is_empty() => Err(invalid("is empty")),
            None => Ok(None),
            Some(inner) => RegexBuilder::new(inner)
                .case_insensitive(true)
                .build()
                .map(Some)
                .map_err(|_| invalid("is not a valid regular expression")),
        }
    }

    /// A keyword has to start a word, so that "test" is found in "tests" and not in "latest".
    pub fn matches(&self, prompt: &str) -> bool {
        let starts_a_word = || {
            let (prompt, keyword) = (prompt.to_lowercase(), self.pattern.trim().to_lowercase());
            prompt
                .match_indices(&keyword)
                .any(|(at, _)| !text::head(&prompt, at).ends_with(|c: char| c.is_ascii_alphanumeric()))
        };
        self.enabled && self.regex().ok().flatten().map_or_else(starts_a_word, |regex| regex.is_match(prompt))
    }
}
