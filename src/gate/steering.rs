//! `steering.json`: rules that block, stop or add to a prompt, or refuse a tool.

use crate::config::Source;
use crate::error::Result;
use serde::Deserialize;

#[derive(Default)]
pub struct Steering(pub Vec<Rule>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    enabled: Option<bool>,
    #[serde(default)]
    rules: Vec<Rule>,
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default)]
    pub id: String,
    #[serde(rename = "match")]
    when: When,
    pub action: Action,
    message: Option<String>,
    inject: Option<String>,
    enabled: Option<bool>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

/// Every condition that is given has to hold.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct When {
    keyword: Option<String>,
    intent: Option<Intent>,
    tool: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Block,
    Stop,
    Inject,
    Noop,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Intent {
    Worktree,
    Testing,
    Pr,
    Web,
    Unknown,
}

/// Whole words, so that "print" is not about a PR.
const INTENT_WORDS: &[(Intent, &[&str])] = &[
    (Intent::Worktree, &["worktree", "worktrees", "work tree"]),
    (Intent::Testing, &["test", "tests", "testing", "pytest", "jest", "vitest", "specs"]),
    (Intent::Pr, &["pr", "prs", "pull request", "pull requests", "merge request"]),
    (Intent::Web, &["web", "website", "browse", "online", "internet", "url", "http", "https"]),
];

impl When {
    fn holds_for(&self, prompt: &str) -> bool {
        let prompt = prompt.to_lowercase();
        let has_intent = |intent| {
            let words = format!(
                " {} ",
                prompt
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .collect::<Vec<_>>()
                    .join(" ")
            );
            let mut found =
                INTENT_WORDS.iter().filter(|(_, signs)| signs.iter().any(|sign| words.contains(&format!(" {sign} "))));
            if intent == Intent::Unknown { found.next().is_none() } else { found.any(|(own, _)| *own == intent) }
        };
        self.keyword.as_ref().is_none_or(|keyword| prompt.contains(&keyword.trim().to_lowercase()))
            && self.intent.is_none_or(has_intent)
    }
}

impl Rule {
    pub fn text(&self) -> &str {
        let (first, second) =
            if self.action == Action::Inject { (&self.inject, &self.message) } else { (&self.message, &self.inject) };
        first.as_ref().or(second.as_ref()).map_or("", String::as_str)
    }

    pub fn summary(&self) -> String {
        let When { keyword, intent, tool } = &self.when;
        let intent = intent.map(|intent| format!("intent {intent:?}").to_lowercase());
        let conditions = [
            keyword.as_ref().map(|word| format!("keyword \"{word}\"")),
            intent,
            tool.as_ref().map(|tool| format!("tool {tool}")),
        ];
        let action = format!("{:?}", self.action).to_lowercase();
        format!("{action} on {}. {}", conditions.into_iter().flatten().collect::<Vec<_>>().join(" and "), self.text())
            .trim_end()
            .into()
    }
}

impl Steering {
    pub fn add(&mut self, source: &Source<'_>) -> Result<()> {
        let Some(file) = source.typed::<File>()?.filter(|file| file.enabled != Some(false)) else { return Ok(()) };
        for (index, mut rule) in file.rules.into_iter().enumerate().filter(|(_, rule)| rule.enabled != Some(false)) {
            if rule.id.is_empty() {
                rule.id = format!("rule {}", index + 1);
            }
            let When { keyword, intent, tool } = &rule.when;
            let problem =
                if keyword.as_ref().is_none_or(|word| word.trim().is_empty()) && intent.is_none() && tool.is_none() {
                    "has nothing to match; give it a keyword, an intent or a tool"
                } else if rule.action == Action::Inject && rule.text().is_empty() && tool.is_none() {
                    "has no \"inject\" text"
                } else {
                    self.0.push(rule);
                    continue;
                };
            return Err(source.error_at(&rule.id, &format!("the rule \"{}\" {problem}", rule.id)));
        }
        Ok(())
    }

    /// The first rule that matches wins.
    pub fn for_prompt(&self, prompt: &str) -> Option<&Rule> {
        self.0.iter().find(|rule| rule.when.tool.is_none() && rule.when.holds_for(prompt))
    }

    /// The rule that refuses a call, whatever its action. `prompt` is the turn's.
    pub fn for_tool(&self, answers_to: impl Fn(&str) -> bool, prompt: impl Fn() -> String) -> Option<&Rule> {
        self.0.iter().find(|rule| {
            rule.when.tool.as_ref().is_some_and(|tool| answers_to(tool.trim())) && rule.when.holds_for(&prompt())
        })
    }
}
