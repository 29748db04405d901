//! Modes, rules, trust and hooks.

use super::{Flow, first, misuse};
use crate::app::{App, edit_rules};
use crate::config::trust::{self, Trust};
use crate::config::{Origin, table};
use crate::error::{Error, Result};
use crate::gate::Mode;
use crate::protocol::{Choice, Report};
use crate::text;

const LISTS: [(&str, table::Key<Vec<String>>); 3] =
    [("deny", table::DENY), ("ask", table::ASK), ("allow", table::ALLOW)];

pub fn modes(_: &App, before: &[&str]) -> Vec<Choice> {
    Mode::ALL.iter().filter(|_| before.is_empty()).map(|mode| Choice::new(mode.name(), mode.meaning())).collect()
}

fn switch(app: &App, mode: Mode) -> Result<Flow> {
    app.gate.set_mode(mode);
    app.ui.say(format!("Mode: {}. {}.", mode.name(), mode.meaning()));
    Ok(Flow::Continue)
}

pub async fn mode(app: &App, arguments: &str) -> Result<Flow> {
    let mode = match (arguments, app.gate.mode()) {
        ("", _) if app.ui.0.is_attended() => Mode::ALL[app.ui.pick("Mode", modes(app, &[])).await?],
        ("", current) => current,
        // One key press never reaches yolo.
        ("next", Mode::Default) => Mode::Normal,
        ("next", Mode::Normal) => Mode::Plan,
        ("next", _) => Mode::Default,
        (name, _) => Mode::parse(name).ok_or_else(|| misuse("mode", name))?,
    };
    switch(app, mode)
}

pub async fn auto(app: &App, arguments: &str) -> Result<Flow> {
    match (arguments, app.gate.mode()) {
        ("off", _) | ("", Mode::Default) => switch(app, Mode::Normal),
        ("on" | "", _) => switch(app, Mode::Default),
        _ => Err(misuse("auto", arguments)),
    }
}

pub async fn plan(app: &App, arguments: &str) -> Result<Flow> {
    match (arguments, app.gate.mode()) {
        ("off", _) | ("", Mode::Plan) => switch(app, app.gate.leave_plan()),
        ("on" | "", _) => switch(app, Mode::Plan),
        (request, _) => switch(app, Mode::Plan).map(|_| Flow::Send(request.into())),
    }
}

pub fn permission_words(_: &App, before: &[&str]) -> Vec<Choice> {
    first(before, &["allow", "ask", "deny", "rm"])
}

pub async fn permissions(app: &App, arguments: &str) -> Result<Flow> {
    // "Always" may have saved rules since the settings were last read.
    app.reload()?;
    let (setup, file) = (app.setup(), app.launch.dirs.settings_file());
    let rules: Vec<_> = LISTS
        .iter()
        .flat_map(|(list, key)| setup.settings.listed(*key).map(move |(rule, origin)| (*list, key.name, rule, origin)))
        .collect();
    let (action, rule) = text::first_word(arguments);
    let rule = rule.strip_prefix('\'').and_then(|rule| rule.strip_suffix('\'')).unwrap_or(rule);
    match (action, LISTS.iter().find(|(list, _)| *list == action)) {
        ("" | "list", _) if rules.is_empty() => {
            app.ui.say("There are no rules. Add one like this: /permissions allow run_command(cargo test *)")
        }
        ("" | "list", _) => {
            let rows = rules.iter().enumerate().map(|(index, (list, _, rule, origin))| {
                (format!("{} {list}", index + 1), format!("{rule} ({})", origin.name()))
            });
            app.ui.report(Report::Rows(String::new(), rows.collect()));
        }
        ("rm" | "remove", _) => {
            let found =
                rules.iter().enumerate().find(|(index, (_, _, own, _))| own == rule || rule == (index + 1).to_string());
            let (_, (list, key, rule, origin)) = found.ok_or_else(|| {
                Error::usage("There is no such rule.").hint("/permissions lists them with their numbers.")
            })?;
            if *origin != Origin::User {
                return Err(Error::usage(format!("That rule is not in your own settings ({}).", origin.name()))
                    .hint("Remove it there."));
            }
            edit_rules(&file, key, |list| list.retain(|own| own != rule))?;
            app.ui.say(format!("Removed {list} {rule}."));
        }
        (_, Some((list, key))) if !rule.is_empty() => {
            let rule = app.launch.rule(rule)?.text;
            edit_rules(&file, key.name, |list| list.push(rule.clone()))?;
            app.ui.say(format!("Added {list} {rule}."));
        }
        _ => return Err(misuse("permissions", arguments)),
    }
    app.reload().map(|()| Flow::Continue)
}

pub async fn trust(app: &App, arguments: &str) -> Result<Flow> {
    let (dirs, root) = (&app.launch.dirs, &app.workspace().root);
    match arguments {
        "" | "on" => {
            let (fingerprint, files) = (trust::fingerprint(root), trust::files(root));
            let is_new = trust::check(dirs, root)? != Trust::Given;
            let names: Vec<_> = files.iter().map(|path| app.workspace().show(path)).collect();
            if app.ui.0.is_attended() && is_new && !files.is_empty() {
                for (path, name) in files.iter().zip(&names) {
                    let content = crate::store::read_text(path).ok().flatten().unwrap_or_default();
                    app.ui.say(format!(
                        "{name}:\n{}",
                        crate::render::safe::visible(&text::clip(&content.trim_end().replace("\r\n", "\n"), 4000))
                    ));
                }
                app.ui.confirm("These can run programs as you, outside the sandbox. Trust them?").await?;
            }
            trust::set(dirs, root, Some(fingerprint))?;
            let files =
                if names.is_empty() { "it has no settings or hooks of its own yet".into() } else { names.join(", ") };
            app.ui.say(format!("This project is trusted until its files change: {files}."));
        }
        "off" => {
            trust::set(dirs, root, None)?;
            app.ui.say("This project is no longer trusted.");
        }
        _ => return Err(misuse("trust", arguments)),
    }
    app.reload().map(|()| Flow::Continue)
}

pub async fn hooks(app: &App, _: &str) -> Result<Flow> {
    let policy = app.gate.policy();
    let hooks: Vec<_> = policy.hooks.0.iter().map(|hook| (hook.event.clone(), hook.summary.clone())).collect();
    let steering: Vec<_> = policy.steering.0.iter().map(|rule| (rule.id.clone(), rule.summary())).collect();
    for (heading, rows, file) in [("Hooks", hooks, "hooks.json"), ("Steering rules", steering, "steering.json")] {
        match rows.is_empty() {
            true => app.ui.say(format!(
                "{heading}: none. They go in {}, or in a trusted project's .telex/{file}.",
                app.workspace().show(&app.launch.dirs.config.join(file))
            )),
            false => app.ui.report(Report::Rows(heading.into(), rows)),
        }
    }
    Ok(Flow::Continue)
}
