//! `/config` and `telex config`.

use super::{Flow, first, wizard};
use crate::app::{App, Launch};
use crate::config::{self, Entry, Origin, Settings, table};
use crate::error::{Error, Result};
use crate::protocol::{Choice, Report, Ui};
use crate::provider::choice::Route;
use crate::{store, text};

pub async fn run(app: &App, arguments: &str) -> Result<Flow> {
    match text::first_word(arguments) {
        ("", _) if app.ui.0.is_attended() => return menu(app).await,
        ("" | "show" | "list" | "get", key) => show(app, key)?,
        ("init", _) => init(app).await?,
        ("set-model", "") => {
            return Err(Error::usage("Name the model.").hint("For example: telex config set-model work/qwen3-coder"));
        }
        ("set-model", reference) => {
            let current = app.model().ok().map(|model| model.provider.name);
            let model = app.setup().providers.model(reference, current.as_deref());
            // A provider that only this run's flags or variables define means nothing in the file.
            let name = model.as_ref().ok().filter(|model| model.provider.name != "custom").map(|model| model.name());
            set(&app.launch, &app.ui, "model", name.as_deref().unwrap_or(reference))?;
            app.reload()?;
            model.map_or_else(|error| app.ui.warn(error.to_string()), |model| app.set_model(model));
        }
        _ => {
            let key = without_settings(&app.launch, &app.ui, arguments).ok_or_else(|| {
                Error::usage(format!("config has no \"{arguments}\"."))
                    .hint("Use show, set KEY VALUE, unset KEY, set-model MODEL or init.")
            })??;
            app.reload()?;
            let setup = app.setup();
            if key == table::MODE.name {
                app.ui.info("That is the mode that telex starts in. /mode changes it now.");
            }
            if let Some(entry) = setup
                .settings
                .in_force()
                .iter()
                .find(|e| e.path.join(".") == key && e.origin > Origin::User && !e.value.is_array())
            {
                app.ui.warn(format!("Here it is overridden ({}): {key} is {}.", entry.origin.name(), entry.masked()));
            } else if let (true, Ok(model)) = (key == "model", setup.starting_model()) {
                app.set_model(model);
            }
        }
    }
    Ok(Flow::Continue)
}

pub async fn reload(app: &App, _: &str) -> Result<Flow> {
    app.reload()?;
    app.ui.say("Read the settings again.");
    Ok(Flow::Continue)
}

pub async fn theme(app: &App, name: &str) -> Result<Flow> {
    let name = match name {
        "" => {
            app.ui.report(Report::Themes);
            if !app.ui.0.is_attended() {
                return Ok(Flow::Continue);
            }
            table::THEMES[app.ui.pick("Theme", first(&[], table::THEMES)).await?]
        }
        name => name,
    };
    run(app, &format!("set theme {name}")).await
}

/// The values that a setting can have, where they can be listed.
fn listed_values(kind: table::Kind) -> &'static [&'static str] {
    match kind {
        table::Kind::OneOf(words) => words,
        table::Kind::Switch => &["true", "false"],
        _ => &[],
    }
}

pub fn complete(app: &App, before: &[&str]) -> Vec<Choice> {
    let key = |(key, _): (String, String)| Choice::new(&key, table::find(&key).map_or("", |(setting, _)| setting.help));
    match before {
        ["set" | "unset" | "show"] => values(&app.setup().settings).into_iter().map(key).collect(),
        ["set", key] => first(&[], table::find(key).map_or(&[], |(setting, _)| listed_values(setting.kind))),
        ["set-model"] => super::model::complete(app, &[]),
        _ => first(before, &["show", "set", "unset", "set-model", "init"]),
    }
}

async fn menu(app: &App) -> Result<Flow> {
    let rows = values(&app.setup().settings);
    let (key, _) =
        &rows[app.ui.pick("Settings", rows.iter().map(|(key, value)| Choice::new(key, value)).collect()).await?];
    let setting = table::find(key)?.0;
    let value = match listed_values(setting.kind) {
        [] => {
            let prompt = format!("{} ({}; - to unset)", setting.help, setting.kind.expectation());
            app.ui.text(&prompt, "", matches!(setting.kind, table::Kind::Secret)).await?
        }
        words => words[app.ui.pick(setting.help, first(&[], words)).await?].into(),
    };
    let arguments = match value.as_str() {
        "" => format!("show {key}"),
        "-" => format!("unset {key}"),
        value => format!("set {key} {value}"),
    };
    Box::pin(run(app, &arguments)).await
}

/// `set` and `unset`, which must work when the settings do not load, so that they can be mended.
/// Returns the key that was changed.
pub fn without_settings(launch: &Launch, ui: &Ui, arguments: &str) -> Option<Result<String>> {
    let (action, rest) = text::first_word(arguments);
    let (key, value) = match text::first_word(rest) {
        (pair, _) if pair.contains('=') => rest.split_once('=')?,
        other => other,
    };
    let done = match action {
        "set" if value.is_empty() => {
            Err(Error::usage("set needs a key and a value.").hint("For example: telex config set temperature 0.2"))
        }
        "set" => set(launch, ui, key, value),
        "unset" => unset(launch, ui, key),
        _ => return None,
    };
    Some(done.map(|()| key.to_owned()))
}

fn set(launch: &Launch, ui: &Ui, key: &str, text: &str) -> Result<()> {
    let entry = Entry::parse(key, text, Origin::User, key)?;
    config::set(&launch.dirs.settings_file(), &entry, |settings| {
        launch.rules(settings).and(Route::all(settings)).map(drop)
    })?;
    ui.say(format!("Set {key} to {}.", entry.masked()));
    Ok(())
}

fn unset(launch: &Launch, ui: &Ui, key: &str) -> Result<()> {
    let mut was_set = true;
    config::edit(&launch.dirs.settings_file(), &table::split(key), |old| {
        was_set = old.is_some();
        if was_set { Ok(None) } else { table::find(key).map(|_| None) }
    })?;
    ui.say(if was_set { format!("Removed {key}.") } else { format!("{key} was not set.") });
    Ok(())
}

/// Each setting's key and its value in words, in the table's order.
fn values(settings: &Settings) -> Vec<(String, String)> {
    let (entries, mut rows) = (settings.in_force(), Vec::new());
    for setting in table::SETTINGS {
        let own = entries.iter().filter(|entry| entry.setting.key == setting.key);
        let own: Vec<_> =
            own.map(|entry| (entry.path.join("."), format!("{} ({})", entry.masked(), entry.origin.name()))).collect();
        if own.is_empty() && !setting.key.contains('*') {
            let default = setting.default.trim_matches('"');
            rows.push((
                setting.key.into(),
                if default.is_empty() { "not set".into() } else { format!("{default} (default)") },
            ));
        }
        rows.extend(own);
    }
    rows
}

fn show(app: &App, key: &str) -> Result<()> {
    let mut rows = values(&app.setup().settings);
    rows.retain(|(name, _)| name.starts_with(key));
    if rows.is_empty() {
        table::find(key)?;
        rows.push((key.into(), "not set".into()));
    }
    app.ui.report(Report::Rows(app.launch.dirs.settings_file().display().to_string(), rows));
    Ok(())
}

/// The wizard, or where nobody can answer it, a file to start from.
async fn init(app: &App) -> Result<()> {
    if app.ui.0.is_attended() {
        return wizard::run(app).await;
    }
    let (path, mut existed) = (app.launch.dirs.settings_file(), false);
    store::update(&path, |text| {
        existed = text.is_some();
        Ok(text.unwrap_or(config::STARTER.into()))
    })?;
    app.ui.say(format!(
        "{} {}. At a terminal, this command asks for a provider.",
        if existed { "Kept" } else { "Wrote" },
        path.display()
    ));
    Ok(())
}
