//! Signing in to a provider, and out again.

use super::Flow;
use crate::app::App;
use crate::config::credentials::{self, Login};
use crate::config::{self, Dirs, table};
use crate::error::{Cannot, Error, Result};
use crate::protocol::Choice;
use crate::provider::auth::{chatgpt, copilot, openrouter};
use crate::provider::failure::Class;
use crate::provider::rows::{self, SignIn};
use crate::provider::{ApiKey, Provider};
use crate::{http, text};
use serde_json::{Value, json};
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;

const MAX_KEY_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Flag,
    Key,
    Browser,
    /// What another program keeps on this machine.
    Borrowed,
}

/// What the user has given, not yet saved.
#[derive(Default)]
pub(super) struct Given {
    /// `None` where telex has nothing to keep.
    pub login: Option<Login>,
    pub has_new_address: bool,
    /// The provider itself has just handed it out.
    is_proven: bool,
}

impl Given {
    pub fn typed(provider: &Provider) -> Self {
        let login = provider.key.as_ref().map(|key| Login::new(&key.value, &provider.base_url));
        Self { login, has_new_address: true, is_proven: false }
    }
}

pub async fn login(app: &App, name: &str) -> Result<Flow> {
    let setup = app.setup();
    let name = match (name, &app.launch.flags.provider.provider) {
        ("", Some(flagged)) if !app.ui.0.is_attended() => flagged,
        ("", _) => choose_hosted(app).await?,
        // What follows the name may well be a key, so it is not repeated.
        _ if name.contains(char::is_whitespace) => {
            return Err(Error::usage("/login takes only a provider's name.").hint("It asks for the key, unseen."));
        }
        _ => name,
    };
    let mut provider = setup.providers.get(name)?.clone();
    let given = obtain(app, &mut provider).await?;
    if !given.is_proven {
        check(app, &provider).await?;
    }
    save(app, &provider, given)?;
    app.reload()?;
    let setup = app.setup();
    let current = app.model().ok().filter(|model| model.provider.name == name).map(|model| model.id);
    let Ok(model) = setup.providers.with(setup.providers.get(name)?, &current.unwrap_or_default()) else {
        app.ui.say(format!("Signed in to {name}. Choose a model with /model."));
        return Ok(Flow::Continue);
    };
    let becomes_default = setup.settings.origin(table::MODEL).is_none();
    app.ui.say(format!("Signed in to {name}. The model is now {}.", model.name()));
    if becomes_default {
        set(app, &["model"], |_| model.name().into())?;
        app.reload()?;
    }
    super::model::carry_on_with(app, model);
    Ok(Flow::Continue)
}

pub(super) async fn choose_hosted(app: &App) -> Result<&'static str> {
    let rows: Vec<_> = rows::ROWS.iter().filter(|row| row.needs_key()).collect();
    Ok(rows[app.ui.pick("Which provider", rows.iter().map(|row| Choice::new(row.title, row.name)).collect()).await?]
        .name)
}

/// Asks for whatever `provider` needs, and gives it that for a check.
pub(super) async fn obtain(app: &App, provider: &mut Provider) -> Result<Given> {
    let (ui, setup) = (&app.ui, app.setup());
    let (services, flags) = (&setup.providers.services, &app.launch.flags.provider);
    let is_flagged = flags.base_url.as_ref() == Some(&provider.base_url);
    let has_new_address = is_flagged || provider.base_url.is_empty() || provider.name == rows::CUSTOM.name;
    if provider.base_url.is_empty() {
        provider.base_url = ask_address(app, provider).await?;
    }
    let method = choose_method(app, provider).await?;
    let login = match (method, provider.row.sign_in) {
        (Method::Borrowed, _) => None,
        (Method::Flag, _) => flags.api_key.as_ref().map(|key| Login::new(key.trim(), &provider.base_url)),
        (Method::Key, _) => Some(Login::new(&ask_key(app, provider).await?, &provider.base_url)),
        (Method::Browser, SignIn::ChatGpt) => Some(chatgpt::sign_in(services, provider, ui).await?),
        (Method::Browser, SignIn::Copilot) => Some(copilot::sign_in(services, provider, ui).await?),
        (Method::Browser, _) => Some(openrouter::sign_in(services, provider, ui).await?),
    };
    if let Some(login) = &login {
        if login.api_key.is_empty() || login.api_key.len() > MAX_KEY_BYTES {
            return Err(Error::usage("That key is empty, or longer than the limit of 16 kB.").hint(key_hint(provider)));
        }
        // Tokens that an earlier key bought say nothing about this one.
        provider.live = Default::default();
    }
    provider.key = login.as_ref().map(|login| ApiKey { value: login.api_key.clone(), source: "what you gave".into() });
    // GitHub signs in accounts that have no Copilot, too.
    let is_proven = method == Method::Browser && provider.row.sign_in != SignIn::Copilot;
    Ok(Given { login, has_new_address, is_proven })
}

async fn ask_address(app: &App, provider: &Provider) -> Result<String> {
    if !app.ui.0.is_attended() {
        return Err(provider.no_address());
    }
    let is_azure = provider.row.name == "azure";
    let typed =
        app.ui.text(if is_azure { "The resource's name, or its address" } else { "Address" }, "", false).await?;
    let address = rows::azure_address(&typed).filter(|_| is_azure).unwrap_or(typed);
    http::parse_url(&address).map(|_| address)
}

/// Without a terminal, the first that needs no question.
async fn choose_method(app: &App, provider: &Provider) -> Result<Method> {
    let is_attended = app.ui.0.is_attended();
    let codex_file = chatgpt::codex_file(&app.setup().providers.services);
    let key = |label| (Method::Key, Choice::new(label, "typed or pasted, unseen"));
    let browser = (Method::Browser, Choice::new("Sign in with a browser", "on this machine or another"));
    let borrowed = |label, detail| (Method::Borrowed, Choice::new(label, detail));
    let mut methods = match provider.row.sign_in {
        SignIn::Key => vec![key("A key")],
        SignIn::OpenRouter => vec![key("A key"), browser],
        SignIn::Copilot => vec![browser, key("A GitHub token")],
        SignIn::ChatGpt if is_attended && !codex_file.exists() => vec![browser],
        SignIn::ChatGpt => vec![borrowed("The Codex CLI's sign-in", "read, and never changed"), browser],
        SignIn::Aws => vec![borrowed("AWS default credentials", "variables or a profile"), key("A Bedrock API key")],
        SignIn::Google => vec![borrowed("Google default credentials", "a file or gcloud"), key("An express key")],
    };
    // In a chat, the flag's key may be another provider's, so it is offered and not assumed.
    if app.launch.flags.provider.api_key.is_some() {
        methods.insert(0, (Method::Flag, Choice::new("The key from --api-key", "")));
    }
    let (methods, choices): (Vec<_>, Vec<_>) = methods.into_iter().unzip();
    Ok(methods[if is_attended && methods.len() > 1 { app.ui.pick("How", choices).await? } else { 0 }])
}

fn key_hint(provider: &Provider) -> String {
    format!("Pipe the key into `telex login {}`, add --api-key, or type it at a terminal.", provider.name)
}

async fn ask_key(app: &App, provider: &Provider) -> Result<String> {
    if app.ui.0.is_attended() {
        return app.ui.text("Key", "", true).await;
    } else if io::stdin().is_terminal() {
        return Err(Error::usage("No key was given.").hint(key_hint(provider)));
    }
    app.ui.info("Reading the key from standard input.");
    let first_line = tokio::task::spawn_blocking(|| {
        let mut line = Vec::new();
        io::stdin().lock().take(2 * MAX_KEY_BYTES as u64).read_until(b'\n', &mut line).map(|_| line)
    });
    let line = first_line.await.map_err(|_| Error::interrupted())?.cannot("read", "standard input")?;
    Ok(text::decode(&line).trim().into())
}

async fn check(app: &App, provider: &Provider) -> Result<()> {
    let setup = app.setup();
    app.ui.info(format!("Checking at {}.", provider.address()));
    let (id, checked) = match setup.providers.with(provider, "") {
        Ok(model) => (model.id.clone(), model.check().await),
        Err(_) => (String::new(), setup.providers.list_models(provider).await.map(drop)),
    };
    let Err(failure) = checked else { return Ok(()) };
    let error = failure.explain(provider, &id);
    match failure.class {
        // These come only after the credentials have been accepted.
        Class::OutOfCredit | Class::RateLimited | Class::NotFound | Class::BadRequest => app.ui.warn(error.to_string()),
        Class::Setup => return Err(error),
        _ => {
            return Err(error.hint(format!("Nothing was saved. Run `telex login {}` to try again.", provider.name)));
        }
    }
    Ok(())
}

pub(super) fn set(app: &App, path: &[&str], value: impl FnOnce(Option<Value>) -> Value) -> Result<()> {
    let path: Vec<_> = path.iter().map(|name| (*name).to_owned()).collect();
    config::edit(&app.launch.dirs.settings_file(), &path, |old| Ok(Some(value(old))))
}

pub(super) fn save(app: &App, provider: &Provider, given: Given) -> Result<()> {
    let (dirs, name) = (&app.launch.dirs, provider.name.as_str());
    if given.has_new_address {
        set(app, &["providers", name, "baseUrl"], |_| provider.base_url.as_str().into())?;
    } else if given.login.is_none() {
        // Borrowed credentials never choose a provider, so the settings record that the user did.
        set(app, &["providers", name, "models"], |old| old.unwrap_or(json!([])))?;
    }
    match given.login {
        Some(login) => credentials::save(dirs, name, login),
        None => credentials::remove(dirs, Some(name)).map(drop),
    }
}

pub async fn logout(app: &App, argument: &str) -> Result<Flow> {
    let dirs = &app.launch.dirs;
    let name = Some(argument).filter(|name| !matches!(*name, "" | "--all"));
    if name.is_some_and(|name| name.contains(char::is_whitespace)) {
        return Err(Error::usage("/logout takes one provider's name, or --all, or nothing."));
    } else if argument == "--all" {
        app.ui.confirm("Remove every stored login, config.json, and all chats with their checkpoints?").await?;
        app.new_chat().await;
        for path in own_entries(dirs).iter().filter(|path| path.symlink_metadata().is_ok()) {
            if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }
                .cannot("remove", path)?;
        }
        app.ui.say("Removed the stored logins, settings and chats.");
    } else {
        let removed = credentials::remove(dirs, name)?;
        if let (Some(name), true) = (name, removed.is_empty()) {
            app.setup().providers.get(name)?;
        }
        app.ui.say(match removed.as_slice() {
            [] => "There is no stored login to remove.".into(),
            names => format!("Signed out of {}.", names.join(", ")),
        });
    }
    app.reload()?;
    for provider in app.setup().providers.ready().filter(|provider| name.is_none_or(|name| name == provider.name)) {
        if let Some(key) = &provider.key {
            app.ui.say(format!("{} still has a key, from {}.", provider.name, key.source));
        } else if provider.uses_default_credentials() {
            app.ui.say(format!("{} can still use credentials that other programs keep.", provider.name));
        }
    }
    Ok(Flow::Continue)
}

/// Only what telex itself wrote: `TELEX_HOME` may be any folder, with a `checkpoints` of its own.
fn own_entries(dirs: &Dirs) -> Vec<PathBuf> {
    let is_projects = |path: &PathBuf| {
        let hash = path.file_name().and_then(|name| name.to_str()?.rsplit_once('-')).map_or("", |(_, hash)| hash);
        hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let groups = ["sessions", "checkpoints"].into_iter().filter_map(|group| dirs.data.join(group).read_dir().ok());
    let projects = groups.flatten().flatten().map(|entry| entry.path()).filter(is_projects);
    let files = ["credentials.json", "trust.json", "history.jsonl"].map(|name| dirs.data.join(name));
    projects.chain(files).chain([dirs.settings_file()]).collect()
}
