//! Choosing a model, and how hard it thinks.

use super::{Flow, first, misuse};
use crate::app::App;
use crate::config::{self, table};
use crate::error::{Error, Result};
use crate::protocol::{Choice, Report, Ui};
use crate::provider::catalogue::{self, menu};
use crate::provider::{Model, Provider, Providers};
use crate::{rank, text};
use futures_util::future::join_all;

const ANOTHER: &str = "Another model";
const LEVELS: [&str; 8] = ["default", "off", "minimal", "low", "medium", "high", "xhigh", "max"];

pub async fn switch(app: &App, arguments: &str) -> Result<Flow> {
    match text::first_word(arguments) {
        ("", _) if app.ui.0.is_attended() => pick(app).await?,
        ("" | "list", wanted) => list(app, wanted).await?,
        ("fav", "") => toggle_favourite(app, &app.model()?.name())?,
        ("fav", reference) => toggle_favourite(app, reference)?,
        ("refresh", file) => refresh(app, file).await?,
        // Only a listed id may hold a space.
        (_, extra) if !extra.is_empty() && !is_listed(&resolve(app, arguments)?) => {
            return Err(misuse("model", arguments));
        }
        _ => adopt(app, resolve(app, arguments)?),
    }
    Ok(Flow::Continue)
}

fn resolve(app: &App, reference: &str) -> Result<Model> {
    let current = app.model().ok().map(|model| model.provider.name);
    app.setup().providers.model(reference, current.as_deref())
}

pub(super) fn is_listed(model: &Model) -> bool {
    model.provider.models.contains(&model.id) || catalogue::ids(&model.services, &model.provider).contains(&model.id)
}

pub(super) fn adopt(app: &App, model: Model) {
    app.ui.say(format!("The model is now {}.", model.name()));
    carry_on_with(app, model);
}

/// The effort belongs to the chat, so it stays.
pub(super) fn carry_on_with(app: &App, mut model: Model) {
    if let Ok(old) = app.model() {
        menu::note_use(&model.services, &old.name());
        model.options.thinking = old.options.thinking;
    }
    menu::note_use(&model.services, &model.name());
    app.set_model(model);
}

fn choices(app: &App) -> Vec<Choice> {
    let (setup, current) = (app.setup(), app.model().ok().map(|model| model.name()));
    menu::choices(&setup.providers, &setup.settings.get(table::FAVORITE_MODELS), current.as_deref())
}

/// Asks the providers whose listings are stale, and warns of those that do not answer.
async fn update_listings(providers: Providers, ui: Ui) {
    let stale = providers.with_stale_listings();
    let listings = join_all(stale.iter().map(|provider| providers.list_models(provider))).await;
    for (provider, failure) in stale.iter().zip(listings).filter_map(|(provider, ids)| Some((provider, ids.err()?))) {
        ui.warn(format!("The list of {} is not up to date. {}", provider.name, failure.explain(provider, "").message));
    }
}

async fn pick(app: &App) -> Result<()> {
    let providers = app.setup().providers.clone();
    let has_models = |p: &Provider| !p.models.is_empty() || !catalogue::ids(&providers.services, p).is_empty();
    if providers.ready().any(has_models) {
        tokio::spawn(update_listings(providers, Ui::silent()));
    } else if providers.ready().next().is_none() {
        return app.model().map(drop);
    } else {
        update_listings(providers, app.ui.clone()).await;
    }
    loop {
        let models = choices(app);
        let actions = [Choice::new(ANOTHER, "type its id"), Choice::new("Favourites", "add or remove one")];
        let index = app.ui.pick("Model", shortened(&models).into_iter().chain(actions).collect()).await?;
        let reference = match models.get(index) {
            Some(choice) => choice.label.clone(),
            None if index == models.len() => app.ui.text("The model, as provider/id", "", false).await?,
            None => {
                let index = app.ui.pick("Add or remove a favourite", shortened(&models)).await?;
                toggle_favourite(app, &models[index].label)?;
                continue;
            }
        };
        return resolve(app, &reference).map(|model| adopt(app, model));
    }
}

/// Without the provider's name, where all have the same.
fn shortened(models: &[Choice]) -> Vec<Choice> {
    let provider = models.first().and_then(|choice| choice.label.split_inclusive('/').next()).unwrap_or_default();
    let shorten = |choice: &Choice| Some(Choice::new(choice.label.strip_prefix(provider)?, &choice.detail));
    models.iter().map(shorten).collect::<Option<_>>().unwrap_or_else(|| models.to_vec())
}

async fn list(app: &App, wanted: &str) -> Result<()> {
    update_listings(app.setup().providers.clone(), app.ui.clone()).await;
    let mut models = choices(app);
    if models.is_empty() {
        app.model()?;
    } else if !wanted.is_empty() {
        let best = rank::best(wanted, models.iter().map(|choice| choice.label.as_str()), models.len());
        models = best.into_iter().map(|index| models[index].clone()).collect();
    }
    if models.is_empty() {
        return Err(Error::failure(format!("No listed model matches \"{}\".", text::clip(wanted, 60)))
            .hint("/model ID takes any id, and /login adds a provider."));
    }
    let rows = models.into_iter().map(|choice| (choice.label, choice.detail)).collect();
    app.ui.report(Report::Rows("Models, with prices for a million tokens".into(), rows));
    Ok(())
}

fn toggle_favourite(app: &App, reference: &str) -> Result<()> {
    // A favourite can be removed even when its provider has gone.
    let is_saved = app.setup().settings.get(table::FAVORITE_MODELS).iter().any(|name| name == reference);
    let name = if is_saved { reference.into() } else { resolve(app, reference)?.name() };
    let mut was_one = false;
    config::edit(&app.launch.dirs.settings_file(), &table::split(table::FAVORITE_MODELS.name), |old| {
        let mut names: Vec<String> = old.and_then(|old| serde_json::from_value(old).ok()).unwrap_or_default();
        was_one = names.extract_if(.., |other| *other == name).count() > 0;
        names.extend((!was_one).then(|| name.clone()));
        Ok(Some(names.into()))
    })?;
    app.reload()?;
    app.ui.say(format!("{name} is {} a favourite.", if was_one { "no longer" } else { "now" }));
    Ok(())
}

async fn refresh(app: &App, file: &str) -> Result<()> {
    let (setup, file) = (app.setup(), (!file.is_empty()).then(|| app.workspace().absolute(file)));
    let url = setup.settings.get(table::CATALOGUE_URL);
    let fresh = catalogue::refresh(&setup.providers.services, file.as_deref(), &url).await?;
    app.ui.say(format!("Saved a catalogue of {}, last changed on {}.", text::count(fresh.models, "model"), fresh.date));
    if fresh.is_outdated {
        app.ui.warn("The built-in catalogue is newer, so it stays in use.");
    }
    Ok(())
}

/// The models that are known without asking any provider.
pub fn complete(app: &App, before: &[&str]) -> Vec<Choice> {
    if matches!(before, [] | ["fav"]) { choices(app) } else { Vec::new() }
}

/// One of `ids`, with `preferred` first, or any other that the user types.
pub async fn choose(ui: &Ui, ids: &[String], preferred: &str) -> Result<String> {
    let mut ids: Vec<_> = ids.iter().map(String::as_str).collect();
    ids.sort_by_key(|id| *id != preferred);
    if !ids.is_empty() {
        let options = ids.iter().chain(&[ANOTHER]).map(|id| Choice::new(*id, "")).collect();
        if let Some(id) = ids.get(ui.pick("Model", options).await?) {
            return Ok((*id).into());
        }
    }
    ui.text("The model's id", if ids.is_empty() { preferred } else { "" }, false).await
}

pub async fn thinking(app: &App, level: &str) -> Result<Flow> {
    let mut model = app.model()?;
    let (name, facts) = (model.name(), model.facts());
    let takes = |level: &&str| {
        matches!(*level, "default" | "off") || facts.efforts.is_empty() || facts.efforts.iter().any(|own| own == level)
    };
    let offered: Vec<_> = LEVELS.into_iter().filter(takes).collect();
    let level = match LEVELS.into_iter().find(|known| known.eq_ignore_ascii_case(level)) {
        None if !level.is_empty() => {
            return Err(misuse("thinking", level).hint(format!("Use one of {}.", offered.join(", "))));
        }
        Some(level @ ("default" | "off")) => level,
        _ if facts.reasons == Some(false) => {
            return Err(Error::usage(format!("{name} does not reason.")).hint("Choose one that does with /model."));
        }
        Some(level) => level,
        None if app.ui.0.is_attended() => offered[app.ui.pick("Reasoning effort", first(&[], &offered)).await?],
        None => {
            let now = model.options.thinking.as_deref().unwrap_or("default");
            app.ui.say(format!("The reasoning effort is {now}. {name} takes {}.", offered.join(", ")));
            return Ok(Flow::Continue);
        }
    };
    if !takes(&level) {
        app.ui.warn(format!("{name} is only known to take {}.", facts.efforts.join(", ")));
    }
    model.options.thinking = (level != "default").then(|| level.into());
    app.set_model(model);
    app.ui.say(format!("The reasoning effort is now {level}."));
    Ok(Flow::Continue)
}
