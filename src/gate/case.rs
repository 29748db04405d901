//! The decision on one call.

use super::rules::{self, Rule};
use super::sandbox::Reach;
use super::script::{self, Part, Script, Word};
use super::{Effect, Gate, Mode, Policy, Uncovered, guards, loss, touches};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Commands that need no allowing beside those that are allowed.
const HARMLESS: &[&str] = &["cd", "true", ":"];
/// A rule for one of these and any arguments would allow anything, or too much.
const OPEN_ENDED: &[&str] = &[
    "sh", "bash", "zsh", "dash", "eval", "exec", "env", "sudo", "doas", "xargs", "find", "timeout", "nohup", "python",
    "python3", "node", "deno", "bun", "perl", "ruby", "awk", "sed", "npx", "uvx", "ssh", "curl", "wget", "rm", "mv",
    "cp", "dd", "chmod", "kill", "source", ".",
];

/// A call that no deny rule, guard or mode refuses.
pub struct Case {
    pub mode: Mode,
    tool: &'static str,
    policy: Arc<Policy>,
    effects: Vec<Effect>,
    command: Option<(Script, Reach)>,
    /// The paths that the call names. For a command, that is a reading of its words.
    touches: Vec<Effect>,
    /// More of them, which count for restrictions alone.
    side_touches: Vec<Effect>,
}

/// What only running things can tell.
pub struct Facts<'a> {
    pub has_sandbox: bool,
    /// Why no snapshot could be taken.
    pub no_undo: Option<String>,
    pub uncovered: &'a dyn Fn(&Path, bool) -> Option<Uncovered>,
    /// A hook vouches for the call, as an allow rule would.
    pub hook_allows: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// `rules` would allow the like of this call. There are none where no rule could.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
}

fn ask(reason: impl Into<String>, rules: Vec<String>) -> Option<Verdict> {
    Some(Verdict::Ask { reason: reason.into(), rules })
}

fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// Whether it only prints its words, or passes on what is piped into it.
fn is_filter(part: &Part, script: &Script) -> bool {
    let names_no_file = || {
        let mut before = "";
        part.arguments().iter().all(|word| {
            let is_count = matches!(std::mem::replace(&mut before, &word.text), "-n" | "-c")
                && matches!(part.name(), "head" | "tail")
                && word.text.parse::<i64>().is_ok();
            !word.is_inexact && (is_count || (word.text.starts_with('-') && !word.text.starts_with("--")))
        })
    };
    match part.words.first().map(|word| word.text.as_str()) {
        Some("echo") => true,
        Some("cat" | "head" | "tail" | "wc") => {
            names_no_file() && script.redirects.iter().all(|redirect| redirect.writes)
        }
        _ => false,
    }
}

impl Case {
    /// Where a command runs once it is allowed.
    pub fn reach(&self) -> Option<Reach> {
        self.command.as_ref().map(|(_, reach)| if self.mode == Mode::Yolo { Reach::Host } else { *reach })
    }

    /// The first of `rules` that is about this call, or about any part of it.
    pub(super) fn restricted_by<'r>(&self, rules: &'r [Rule]) -> Option<&'r Rule> {
        rules.iter().find(|rule| {
            let by_command = self.command.as_ref().is_some_and(|(script, reach)| {
                let forms = script.parts.iter().flat_map(|part| [part.as_written(), joined(&part.essence())]);
                forms.into_iter().any(|form| {
                    [rules::RUN, rules::command_tool(*reach)].iter().any(|tool| rule.matches_command(tool, &form))
                })
            });
            by_command
                || rule.is_about(self.tool)
                || self.touches.iter().chain(&self.side_touches).any(|touch| rule.restricts_path(self.tool, touch))
        })
    }

    /// Whether `rule` is about this call.
    pub fn matches(&self, rule: &Rule) -> bool {
        self.restricted_by(std::slice::from_ref(rule)).is_some()
    }

    /// A restriction that the command might turn out to match.
    fn possibly_restricted_by(&self) -> Option<&Rule> {
        let (script, reach) = self.command.as_ref()?;
        let known_start = |part: &Part| {
            let words = part.essence();
            let exact = words.iter().position(|word| word.is_inexact)?;
            Some(words[..exact].iter().map(|word| format!("{} ", word.text)).collect::<String>())
        };
        let starts: Vec<_> = script.parts.iter().filter_map(known_start).collect();
        let could_match = |rule: &&Rule| {
            let is_hidden = rule.words().is_some_and(|pattern| script.could_hide(pattern));
            starts.iter().map(String::as_str).chain(is_hidden.then_some("")).any(|start| {
                [rules::RUN, rules::command_tool(*reach)].iter().any(|tool| rule.could_match_command(tool, start))
            })
        };
        self.policy.rules.restrictions().find(could_match)
    }

    fn allow_rules_for<'a>(&'a self, tool: &'a str, touch: &'a Effect) -> impl Iterator<Item = &'a Rule> {
        self.policy.rules.allow.iter().filter(move |rule| rule.allows_path(tool, touch))
    }

    /// The rules that are missing for a command to run unasked. `None` if no rule could do that.
    fn missing_command_rules(&self, script: &Script, tool: &str, gate: &Gate) -> Option<Vec<String>> {
        let allow = &self.policy.rules.allow;
        if allow.iter().any(|rule| rule.is_about(tool)) {
            return Some(Vec::new());
        } else if script.is_unclear()
            || script.parts.is_empty()
            || script.redirects.iter().any(|redirect| redirect.writes && redirect.target.is_inexact)
        {
            return None;
        }
        let mut missing = Vec::new();
        let is_idle = |part: &Part| part.words.first().is_some_and(|word| HARMLESS.contains(&word.text.as_str()));
        let does_more = script.parts.iter().any(|part| !is_idle(part) && !is_filter(part, script));
        for part in script.parts.iter().filter(|part| !part.is_inner) {
            let is_harmless = part.assignments.is_empty() && (is_idle(part) || (does_more && is_filter(part, script)));
            if part.words.first().is_some_and(|program| program.is_inexact) {
                return None;
            } else if !is_harmless && !allow.iter().any(|rule| rule.matches_command(tool, &part.as_written())) {
                let rule = format!("{tool}({})", suggestion(part)?);
                if !missing.contains(&rule) {
                    missing.push(rule);
                }
            }
        }
        for touch in &self.touches {
            // Where it could have written with a file tool, it may redirect.
            if let Effect::Write(path) = touch
                && (gate.places.is_control(path) || self.allow_rules_for(rules::EDIT, touch).next().is_none())
                && !(self.mode == Mode::Default && gate.places.is_inside(path) && !gate.places.is_control(path))
            {
                return None;
            }
        }
        Some(missing)
    }
}

/// A pattern for commands like this one: the program and its subcommand, or else these exact words.
fn suggestion(part: &Part) -> Option<String> {
    let is_subcommand = |word: &&Word| {
        !word.is_inexact
            && word.text.starts_with(char::is_alphabetic)
            && word.text.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let exact = Some(part.as_written())
        .filter(|text| !text.contains(['*', '\n']) && part.words.iter().all(|word| !word.is_inexact));
    let kept = match part
        .arguments()
        .iter()
        .take_while(is_subcommand)
        .map(|word| word.text.as_str())
        .collect::<Vec<_>>()
        .as_slice()
    {
        _ if !part.assignments.is_empty() || OPEN_ENDED.contains(&part.name()) => return exact,
        ["run" | "exec", _, ..] => 3,
        [_, ..] => 2,
        // `git *` would take in `git push`.
        [] if matches!(part.name(), "git" | "gh" | "docker" | "kubectl") => return exact,
        [] => 1,
    };
    Some(format!("{} *", joined(&part.words[..kept])))
}

impl Gate {
    /// Refuses, with the reason, what deny rules, guards and plan mode forbid.
    pub fn screen(&self, tool: &'static str, effects: &[Effect]) -> Result<Case, String> {
        let command = effects.iter().find_map(|effect| match effect {
            Effect::Execute(text, reach) => Some((script::parse(text, &self.workspace.cwd, &self.env), *reach)),
            _ => None,
        });
        if command.is_some() {
            self.secrets.learn_project();
        }
        let (touches, side_touches) =
            command.as_ref().map_or((effects.to_vec(), Vec::new()), |(script, _)| touches::of(script));
        let case = Case {
            mode: self.mode(),
            tool,
            policy: self.policy(),
            effects: effects.into(),
            command,
            touches,
            side_touches,
        };
        if let Some(rule) = case.restricted_by(&case.policy.rules.deny) {
            return Err(format!("The rule {} denies this.", rule.text));
        }
        let guarded = match (&case.command, effects) {
            (Some((script, _)), _) => guards::deletion(script, &self.places)
                .or_else(|| case.policy.commit_guard.then(|| guards::commit(script))?),
            (_, [Effect::Delete(path)]) => guards::protected(path, &self.places),
            _ => None,
        };
        let in_plan = case.mode == Mode::Plan && effects.iter().any(Effect::changes_files);
        let in_plan =
            in_plan.then(|| "Plan mode allows reading only. Present your plan with the plan_mode tool.".into());
        guarded.or(in_plan).map_or(Ok(case), Err)
    }

    /// The secret files that a call would show.
    pub fn secrets_read(&self, case: &Case) -> Vec<PathBuf> {
        let read =
            case.touches.iter().filter_map(|touch| if let Effect::Read(path) = touch { Some(path) } else { None });
        read.filter(|path| self.places.is_secret(path)).cloned().collect()
    }

    /// Whether an allow rule names this secret, so that it need be neither asked about nor redacted.
    pub fn secret_is_allowed(&self, case: &Case, path: &Path) -> bool {
        case.allow_rules_for(rules::READ, &Effect::Read(path.into()))
            .any(|rule| rule.names(|named| self.places.is_secret(named)))
    }

    pub fn judge(&self, case: &Case, facts: &Facts<'_>) -> Verdict {
        let by_rule = case
            .restricted_by(&case.policy.rules.ask)
            .and_then(|rule| ask(format!("The rule {} asks for this.", rule.text), Vec::new()));
        let in_doubt = || {
            ask(
                format!("telex cannot tell whether this matches the rule {}.", case.possibly_restricted_by()?.text),
                Vec::new(),
            )
        };
        let by_mode = || match (case.mode, &case.command) {
            (Mode::Plan, _) if case.effects.contains(&Effect::LeavePlan) => {
                ask("Approving this plan ends plan mode.", Vec::new())
            }
            (Mode::Yolo, _) => None,
            (_, Some((script, reach))) => self
                .judge_secrets(case)
                .or_else(|| self.judge_loss(case, facts))
                .or_else(|| self.judge_command(case, script, *reach, facts)),
            (_, None) => self
                .judge_secrets(case)
                .or_else(|| self.judge_loss(case, facts))
                .or_else(|| case.effects.iter().find_map(|effect| self.judge_change(case, effect, facts))),
        };
        by_rule.or_else(in_doubt).or_else(by_mode).unwrap_or(Verdict::Allow)
    }

    fn judge_secrets(&self, case: &Case) -> Option<Verdict> {
        let path = self.secrets_read(case).into_iter().find(|path| !self.secret_is_allowed(case, path))?;
        let rule = case.command.is_none().then(|| format!("{}({})", rules::READ, rules::literal_path(&path)));
        ask(
            format!("{} may hold secrets, which the model would see.", self.workspace.show(&path)),
            rule.into_iter().collect(),
        )
    }

    /// A deletion or overwrite that undo could not reverse. No rule allows one.
    fn judge_loss(&self, case: &Case, facts: &Facts<'_>) -> Option<Verdict> {
        let mut targets = Vec::new();
        match &case.command {
            None => targets.extend(case.effects.iter().filter(|effect| effect.changes_files()).cloned()),
            Some((script, reach)) => {
                if let Some(reason) = script.parts.iter().find_map(loss::by_git_clean) {
                    return ask(reason, Vec::new());
                }
                targets.extend(loss::targets(script, &self.places));
                targets.extend(case.touches.iter().filter(|touch| matches!(touch, Effect::Delete(_))).cloned());
                // What is outside the workspace, the sandbox protects.
                let is_confined = facts.has_sandbox && *reach != Reach::Host;
                targets.retain(|target| {
                    !is_confined
                        || matches!(target, Effect::Write(path) | Effect::Delete(path) if self.places.is_inside(path))
                });
            }
        }
        targets.iter().find_map(|target| {
            let (Effect::Write(path) | Effect::Delete(path)) = target else { return None };
            let why = match (facts.uncovered)(path, case.command.is_none())? {
                // Builds rewrite their own output all the time.
                Uncovered::IgnoredFolder if matches!(target, Effect::Write(_)) => return None,
                Uncovered::IgnoredFolder if loss::is_only_caches(path, &self.places, facts) => return None,
                Uncovered::IgnoredFolder => "it does not cover ignored folders".into(),
                Uncovered::Other(why) => why,
            };
            ask(
                format!(
                    "Undo could not bring back {}, because {}.",
                    self.workspace.show(path),
                    why.trim_end_matches('.')
                ),
                Vec::new(),
            )
        })
    }

    fn judge_change(&self, case: &Case, effect: &Effect, facts: &Facts<'_>) -> Option<Verdict> {
        let (path, tool) = match effect {
            Effect::Write(path) => (path, rules::EDIT),
            Effect::Delete(path) => (path, rules::DELETE),
            Effect::Network(host)
                if !facts.hook_allows
                    && !case.policy.rules.allow.iter().any(|rule| rule.matches_host(case.tool, host)) =>
            {
                return ask(format!("This sends a request to {host}."), vec![format!("{}({host})", case.tool)]);
            }
            _ => return None,
        };
        let (places, shown) = (&self.places, self.workspace.show(path));
        let rule = vec![format!("{tool}({})", rules::literal_path(path))];
        let is_named = |is_special: &dyn Fn(&Path) -> bool| {
            case.allow_rules_for(case.tool, effect).any(|rule| rule.names(is_special))
        };
        if places.is_control(path) {
            return ask(format!("{shown} controls what telex or git runs."), rule)
                .filter(|_| !is_named(&|named| places.is_control(named)));
        } else if places.is_secret(path) && path.exists() {
            return ask(format!("{shown} may hold secrets."), rule)
                .filter(|_| !is_named(&|named| places.is_secret(named)));
        }
        match (case.mode, &facts.no_undo) {
            _ if facts.hook_allows || case.allow_rules_for(case.tool, effect).next().is_some() => None,
            _ if !places.is_inside(path) => ask(format!("{shown} is outside the workspace."), rule),
            (Mode::Default, None) => None,
            (Mode::Default, Some(why)) => ask(format!("{why} So every change asks."), rule),
            _ => ask("In normal mode, every change asks.", rule),
        }
    }

    fn judge_command(&self, case: &Case, script: &Script, reach: Reach, facts: &Facts<'_>) -> Option<Verdict> {
        let reach = if facts.has_sandbox { reach } else { Reach::Sandbox };
        let reason = match (reach, case.mode, &facts.no_undo) {
            (Reach::Network, ..) => "This command asks to use the network.".into(),
            (Reach::Host, ..) => "This command asks to run outside the sandbox.".into(),
            (_, Mode::Default, _) if !facts.has_sandbox => "There is no sandbox here, so commands ask.".into(),
            (_, Mode::Default, Some(why)) => format!("{why} So every command asks."),
            (_, Mode::Default, None) => return None,
            _ => "In normal mode, every command asks.".to_owned(),
        };
        match case.missing_command_rules(script, rules::command_tool(reach), self) {
            _ if facts.hook_allows && reach == Reach::Sandbox => None,
            Some(missing) if missing.is_empty() => None,
            missing => ask(reason, missing.unwrap_or_default()),
        }
    }
}
