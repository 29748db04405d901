//! Profiles, the fallback chain and routes. Each is edited by arguments, or by picker without them.

use super::{Flow, first, misuse, model};
use crate::app::App;
use crate::config::{self, Origin, table};
use crate::error::{Error, Result};
use crate::protocol::{Choice, Report};
use crate::provider::choice::{Profile, Route};
use crate::provider::{Model, rows};
use crate::text;
use serde_json::{Value, json};

fn save(app: &App, path: &[&str], value: Value) -> Result<()> {
    let path: Vec<_> = path.iter().map(|part| (*part).to_owned()).collect();
    let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    config::edit(&app.launch.dirs.settings_file(), &path, |_| Ok((!is_empty).then_some(value)))
}

fn resolve(app: &App, reference: &str) -> Result<Model> {
    let (setup, current) = (app.setup(), app.model().ok().map(|model| model.provider.name));
    setup.providers.choose(reference, &setup.settings, current.as_deref())
}

/// A reference that means the same whichever provider is current.
fn lasting(app: &App, reference: &str) -> Result<String> {
    let (model, setup) = (resolve(app, reference)?, app.setup());
    // A provider with no key is read as part of the current one's id, which would leave the turn where it is.
    if let Some((prefix, id)) = reference.split_once('/')
        && let Ok(named) = setup.providers.get(prefix)
        && model.id == reference
        && model.provider.row.name != "openrouter"
        && !model::is_listed(&model)
    {
        setup.providers.with(named, id)?;
    }
    Ok(if reference.starts_with("profile:") { reference.into() } else { model.name() })
}

async fn pick_reference(app: &App) -> Result<String> {
    let profiles = Profile::all(&app.setup().settings).into_iter().map(|(name, _)| format!("profile:{name}"));
    let names: Vec<_> = profiles
        .chain(model::complete(app, &[]).into_iter().map(|choice| choice.label).filter(|label| label.contains('/')))
        .collect();
    lasting(app, &model::choose(&app.ui, &names, "").await?)
}

/// The place of item `number` in a list of `length`.
fn place(command: &str, number: &str, length: usize) -> Result<usize> {
    let index = number.parse::<usize>().ok().and_then(|n| n.checked_sub(1)).filter(|index| *index < length);
    index.ok_or_else(|| {
        Error::usage(format!("There is no number {number} in the list."))
            .hint(format!("/{command} list shows the numbers."))
    })
}

fn show_list(app: &App, items: Vec<String>, if_empty: &str) {
    match items.is_empty() {
        true => app.ui.say(if_empty),
        false => app.ui.report(Report::Rows(String::new(), (1..).map(|n: usize| n.to_string()).zip(items).collect())),
    }
}

/// Writing the user's list would have no effect, and would copy the project's into it.
fn require_own<T>(app: &App, key: table::Key<T>) -> Result<()> {
    match app.setup().settings.origin(key) {
        Some(origin) if origin > Origin::User => {
            Err(Error::usage(format!("{} is set by {}.", key.name, origin.name())).hint("Change it there."))
        }
        _ => Ok(()),
    }
}

pub fn profile_words(app: &App, before: &[&str]) -> Vec<Choice> {
    match before {
        ["use" | "remove"] => Profile::all(&app.setup().settings)
            .into_iter()
            .map(|(name, profile)| Choice::new(name, profile.model))
            .collect(),
        _ => first(before, &["use", "save", "list", "remove"]),
    }
}

pub async fn profile(app: &App, arguments: &str) -> Result<Flow> {
    let (setup, profiles) = (app.setup(), profile_words(app, &["use"]));
    let name = match text::first_word(arguments) {
        ("" | "list", "") if profiles.is_empty() => {
            app.ui.say("There are no profiles. /profile save NAME keeps the current model and its options as one.");
            return Ok(Flow::Continue);
        }
        ("" | "use", "") if app.ui.0.is_attended() => {
            profiles[app.ui.pick("Profile", profiles.clone()).await?].label.clone()
        }
        ("" | "list", "") => {
            app.ui.report(Report::Rows(
                String::new(),
                profiles.into_iter().map(|choice| (choice.label, choice.detail)).collect(),
            ));
            return Ok(Flow::Continue);
        }
        ("save" | "remove" | "rm" | "use", "") => {
            return Err(Error::usage("Name the profile.").hint(format!("For example: /profile {arguments} work")));
        }
        ("save", name) => return save_profile(app, name),
        ("remove" | "rm", name) => {
            let Profile { model, .. } = Profile::find(&setup.settings, name)?;
            // A default that names the profile would be left pointing at nothing.
            let replace = |old: Option<Value>| {
                Ok(old.map(|old| if old == format!("profile:{name}") { model.into() } else { old }))
            };
            config::edit(&app.launch.dirs.settings_file(), &table::split(table::MODEL.name), replace)?;
            save(app, &["profiles", name], Value::Null)?;
            app.ui.say(format!("Removed the profile {name}."));
            return app.reload().map(|()| Flow::Continue);
        }
        ("use", name) | (name, "") => name.into(),
        _ => return Err(misuse("profile", arguments)),
    };
    let model = resolve(app, &format!("profile:{name}"))?;
    // The name is what is saved, so that the user's own options are still there when they leave the profile.
    save(app, &[table::MODEL.name], format!("profile:{name}").into())?;
    app.reload()?;
    app.ui.say(format!("Using the profile {name}: {}. New chats start with it too.", model.name()));
    app.set_model(model);
    Ok(Flow::Continue)
}

fn save_profile(app: &App, name: &str) -> Result<Flow> {
    if !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return Err(Error::usage("A profile's name has only letters, digits, - and _."));
    }
    let (Model { provider, id, options, .. }, setup) = (app.model()?, app.setup());
    let mut provider_name = provider.name.clone();
    let is_stored =
        setup.settings.in_force().iter().any(|entry| {
            entry.path.first().is_some_and(|group| group == "providers") && entry.value == *provider.base_url
        });
    // An address from a variable or a flag would be gone by the next run.
    if provider.name == rows::CUSTOM.name && !is_stored {
        provider_name = if setup.providers.get(name).is_ok() { format!("{name}-custom") } else { name.into() };
        let wire = format!("{:?}", provider.wire).to_lowercase();
        save(app, &["providers", &provider_name], json!({"wire": wire, "baseUrl": provider.base_url}))?;
        if let Some(key) = &provider.key {
            save(app, &["providers", &provider_name, "apiKey"], key.value.clone().into())?;
            app.ui.info(format!("Its address and key are now in config.json, as the provider {provider_name}."));
        }
    }
    let model = format!("{provider_name}/{id}");
    let profile = Profile {
        model: model.clone(),
        thinking: options.thinking,
        temperature: options.temperature,
        max_tokens: options.max_tokens,
        context_tokens: options.window,
    };
    let mut fields = json!(profile);
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    save(app, &["profiles", name], fields)?;
    app.ui.say(format!("Saved the profile {name}: {model}."));
    app.reload().map(|()| Flow::Continue)
}

pub async fn fallback(app: &App, arguments: &str) -> Result<Flow> {
    let mut chain = app.setup().settings.get(table::FALLBACK_MODELS);
    let mut arguments = arguments.to_owned();
    if arguments.is_empty() && app.ui.0.is_attended() {
        let removals = chain.iter().map(|name| Choice::new(format!("Remove {name}"), ""));
        arguments = match app
            .ui
            .pick(
                "Fallback models, in order",
                [Choice::new("Add one at the end", "")].into_iter().chain(removals).collect(),
            )
            .await?
        {
            0 => format!("add {}", pick_reference(app).await?),
            number => format!("rm {number}"),
        };
    }
    let before = chain.clone();
    let references = |list: &str| {
        list.split([' ', ','])
            .filter(|name| !name.is_empty())
            .map(|name| lasting(app, name))
            .collect::<Result<Vec<_>>>()
    };
    match text::first_word(&arguments) {
        ("" | "list", "") => {}
        ("add" | "set" | "rm" | "remove", "") => return Err(misuse("fallback", &arguments)),
        ("add", list) => chain.extend(references(list)?.into_iter().filter(|name| !before.contains(name))),
        ("rm" | "remove", item) => drop(chain.remove(
            before.iter().position(|name| name == item).map_or_else(|| place("fallback", item, before.len()), Ok)?,
        )),
        ("clear" | "off", "") => chain.clear(),
        ("set", list) => chain = references(list)?,
        _ => chain = references(&arguments)?,
    }
    if chain != before {
        require_own(app, table::FALLBACK_MODELS)?;
        save(app, &[table::FALLBACK_MODELS.name], json!(chain))?;
        app.reload()?;
    }
    show_list(app, chain, "There are no fallback models. /fallback add MODEL adds one.");
    Ok(Flow::Continue)
}

fn describe(route: &Route) -> String {
    format!("{} goes to {}{}", route.pattern, route.model, if route.enabled { "" } else { " (off)" })
}

async fn route_menu(app: &App, routes: &[Route]) -> Result<String> {
    let listed = routes.iter().map(|route| Choice::new(describe(route), ""));
    let number = app
        .ui
        .pick("Routes; the first that matches wins", [Choice::new("Add one", "")].into_iter().chain(listed).collect())
        .await?;
    let Some(route) = number.checked_sub(1).map(|index| &routes[index]) else {
        let pattern = app.ui.text("A keyword, or a /regular expression/", "", false).await?;
        return Ok(format!("add {pattern} {}", pick_reference(app).await?));
    };
    let switch = if route.enabled { "off" } else { "on" };
    let action = app
        .ui
        .pick(&describe(route), vec![Choice::new(format!("Switch it {switch}"), ""), Choice::new("Remove it", "")])
        .await?;
    Ok(format!("{} {number}", [switch, "rm"][action]))
}

pub async fn route(app: &App, arguments: &str) -> Result<Flow> {
    let mut routes = app.setup().routes.clone();
    let arguments =
        if arguments.is_empty() && app.ui.0.is_attended() { route_menu(app, &routes).await? } else { arguments.into() };
    let (action, rest) = text::first_word(&arguments);
    let chosen = place("route", rest, routes.len());
    match (action, rest.rsplit_once(char::is_whitespace)) {
        ("" | "list", _) => {}
        ("add", Some((pattern, reference))) => {
            let route = Route {
                pattern: pattern.trim().trim_matches('"').into(),
                model: lasting(app, reference)?,
                enabled: true,
            };
            route.regex()?;
            routes.push(route);
        }
        ("on" | "off", None) => routes[chosen?].enabled = action == "on",
        ("rm" | "remove", None) => drop(routes.remove(chosen?)),
        ("clear", _) => routes.clear(),
        _ => return Err(misuse("route", &arguments)),
    }
    if !matches!(action, "" | "list") {
        require_own(app, table::ROUTES)?;
        save(app, &[table::ROUTES.name], json!(routes))?;
        app.reload()?;
    }
    show_list(app, routes.iter().map(describe).collect(), "There are no routes. /route add KEYWORD MODEL adds one.");
    Ok(Flow::Continue)
}
