//! From settings, variables and flags to a model. A key is only ever paired with its own address.

use super::choice::Profile;
use super::rows::{self, Quirk, Row};
use super::{ApiKey, Model, Options, Provider, Services, Wire};
use crate::config::credentials::{self, Login, Logins};
use crate::config::{Env, Origin, Settings, table};
use crate::error::{Error, Result};
use crate::http;
use crate::text;
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;

/// The flags that choose a provider for this run.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configured {
    base_url: Option<String>,
    api_key: Option<String>,
    models: Vec<String>,
    wire: Option<Wire>,
    websocket: bool,
}

#[derive(Clone)]
pub struct Providers {
    all: Vec<Provider>,
    /// The names under `providers` in the settings.
    configured: Vec<String>,
    /// The provider of a model id that names none.
    default: Option<String>,
    /// The provider that the run started on, to which the flags and a key with no address belong.
    started_on: Option<String>,
    chosen_model: Option<String>,
    /// The `profile:NAME` that chose the model.
    chosen_profile: Option<String>,
    /// Refresh tokens, and keys that another source outranks.
    unused_keys: Vec<String>,
    options: Options,
    pub services: Arc<Services>,
}

fn key(value: &str, source: &str) -> Option<ApiKey> {
    (!value.trim().is_empty()).then(|| ApiKey { value: value.trim().into(), source: source.into() })
}

fn assemble(name: &str, configured: Option<&Configured>, logins: &Logins, env: &Env) -> Provider {
    let row = rows::find(name).unwrap_or(&rows::CUSTOM);
    let base_url = configured.and_then(|c| c.base_url.clone()).unwrap_or_else(|| row.address(env));
    let stored = logins.get(name).filter(|login| login.is_for(&base_url));
    let key = stored
        .and_then(|login| key(&login.api_key, credentials::SOURCE))
        .or_else(|| key(configured?.api_key.as_ref()?, "config.json"))
        .or_else(|| row.variables.iter().find_map(|variable| key(env.get(variable)?, variable)));
    Provider {
        name: name.into(),
        base_url,
        key,
        models: configured.map(|c| c.models.clone()).unwrap_or_default(),
        row,
        wire: configured.and_then(|c| c.wire).unwrap_or(row.wire),
        websocket: configured.is_some_and(|c| c.websocket),
        live: Arc::default(),
    }
}

impl Providers {
    pub fn new(settings: &Settings, logins: &Logins, flags: &Overrides, services: Arc<Services>) -> Result<Self> {
        Self::for_run(settings, logins, flags, None, services)
    }

    /// `started_on` is for a run whose provider is not the one that the settings now choose.
    pub fn for_run(
        settings: &Settings,
        logins: &Logins,
        flags: &Overrides,
        started_on: Option<&str>,
        services: Arc<Services>,
    ) -> Result<Self> {
        let env = &services.env;
        let configured: Vec<(String, Configured)> = settings.group("providers");
        let own = configured.iter().map(|(name, fields)| assemble(name, Some(fields), logins, env));
        let unmentioned = |row: &&Row| configured.iter().all(|(name, _)| name != row.name);
        let built_in = rows::ROWS.iter().filter(unmentioned).map(|row| assemble(row.name, None, logins, env));
        let mut providers = Self {
            all: own.chain(built_in).collect(),
            configured: configured.iter().map(|(name, _)| name.clone()).collect(),
            default: None,
            started_on: started_on.map(Into::into),
            chosen_profile: None,
            unused_keys: (configured.iter().filter_map(|(_, fields)| fields.api_key.clone()))
                .chain(logins.values().flat_map(Login::secrets))
                .chain(rows::ROWS.iter().flat_map(|row| row.variables).filter_map(|name| Some(env.get(name)?.into())))
                .collect(),
            chosen_model: settings.get(table::MODEL).filter(|model| !model.trim().is_empty()),
            options: Options {
                temperature: settings.get(table::TEMPERATURE),
                max_tokens: settings.get(table::MAX_TOKENS),
                thinking: settings.get(table::THINKING),
                window: settings.get(table::CONTEXT_TOKENS),
                searches_web: false,
                first_token: Duration::from_secs_f64(settings.get(table::FIRST_TOKEN_TIMEOUT)),
                idle: Duration::from_secs_f64(settings.get(table::IDLE_TIMEOUT)),
            },
            services: services.clone(),
        };
        providers.choose_model(settings, flags)?;
        providers.choose_default(env, flags)?;
        Ok(providers)
    }

    /// Sees through a profile, and lets `--provider` outrank a lasting choice of another provider's model.
    fn choose_model(&mut self, settings: &Settings, flags: &Overrides) -> Result<()> {
        if let Some(name) = self.chosen_model.as_deref().and_then(|model| model.strip_prefix("profile:")) {
            let model = Profile::find(settings, name.trim()).ok().map(|profile| profile.model);
            self.chosen_profile = self.chosen_model.clone();
            self.chosen_model = model.or(self.chosen_model.take());
        }
        let (Some(name), Some(model)) = (&flags.provider, &self.chosen_model) else { return Ok(()) };
        let (wanted, origin) = (self.get(name)?, settings.origin(table::MODEL));
        let prefix = model.split('/').next().unwrap_or_default();
        // In TELEX_MODEL, `openai/gpt-oss` may well be a gateway's own id.
        let may_be_own =
            origin == Some(Origin::Environment) && wanted.row.has(Quirk::Gateway) && !self.is_configured(prefix);
        let is_foreign =
            self.all.iter().any(|other| other.name != *name && (other.name == prefix || other.models.contains(model)));
        if is_foreign && !may_be_own && !wanted.models.contains(model) && origin != Some(Origin::Flag) {
            (self.chosen_model, self.chosen_profile) = (None, None);
        }
        Ok(())
    }

    pub fn started_on(&self) -> Option<&str> {
        self.started_on.as_deref()
    }

    pub fn chosen_profile(&self) -> Option<&str> {
        self.chosen_profile.as_deref()
    }

    fn choose_default(&mut self, env: &Env, flags: &Overrides) -> Result<()> {
        let parse_wire = |name: &str| {
            let wire = table::WIRES.parse(name).and_then(|wire| Wire::deserialize(wire).ok());
            wire.ok_or_else(|| {
                Error::usage(format!("TELEX_WIRE must be {}, not \"{name}\".", table::WIRES.expectation()))
            })
        };
        let own_wire = env.get("TELEX_WIRE").map(parse_wire).transpose()?;
        let (own_address, own_key) = (env.get("TELEX_BASE_URL"), env.get("TELEX_API_KEY"));
        let own_key = own_key.and_then(|value| key(value, "TELEX_API_KEY"));
        if let Some(address) = own_address {
            let custom = self.point(rows::CUSTOM.name, address)?;
            custom.key = custom.key.take().or(own_key.clone());
        }
        let has_loose_key = flags.api_key.is_some() || own_key.is_some();
        let prefix = self.chosen_model.as_deref().and_then(|model| model.split('/').next());
        let is_within_reach = |name| self.get(name).is_ok_and(|named| has_loose_key || named.is_usable());
        let is_pointed_at = |name| flags.base_url.is_some() && self.get(name).is_ok();
        let name = match (&flags.provider, prefix) {
            (Some(name), _) => self.get(name)?.name.clone(),
            (_, Some(prefix)) if self.is_configured(prefix) => prefix.into(),
            (_, Some(prefix))
                if self.chosen_profile.is_some() && (is_within_reach(prefix) || is_pointed_at(prefix)) =>
            {
                prefix.into()
            }
            _ if own_address.is_some() => rows::CUSTOM.name.into(),
            _ if flags.base_url.is_some() => self.started_on().unwrap_or(rows::CUSTOM.name).into(),
            // A key given with no address is for the provider that the model names.
            (_, Some(prefix)) if is_within_reach(prefix) => prefix.into(),
            _ => match self.first_ready().or_else(|| self.get(self.started_on().filter(|_| has_loose_key)?).ok()) {
                Some(provider) => provider.name.clone(),
                None => return Ok(()),
            },
        };
        let started_on = self.started_on.get_or_insert_with(|| name.clone()).clone();
        if let Some(address) = &flags.base_url {
            self.point(&started_on, address)?;
        }
        if let Some(provider) = self.all.iter_mut().find(|provider| provider.name == started_on) {
            let from_flag = flags.api_key.as_deref().and_then(|value| key(value, "--api-key"));
            provider.key = from_flag.or(provider.key.take()).or(own_key.filter(|_| own_address.is_none()));
        }
        let custom = self.all.iter_mut().filter(|provider| provider.name == rows::CUSTOM.name);
        custom.for_each(|custom| custom.wire = own_wire.unwrap_or(custom.wire));
        self.default = Some(name);
        Ok(())
    }

    /// Gives a provider another address, to which its key does not follow.
    fn point(&mut self, name: &str, address: &str) -> Result<&mut Provider> {
        http::parse_url(address)?;
        let index = self.all.iter().position(|provider| provider.name == name).unwrap_or_else(|| {
            self.all.push(Provider::custom(name, address));
            self.all.len() - 1
        });
        let provider = &mut self.all[index];
        if !credentials::same_address(address, &provider.base_url) {
            (provider.base_url, provider.key) = (address.into(), None);
            provider.live.session.redirect();
        }
        Ok(provider)
    }

    /// The provider that lists the chosen model, else the first that the user has set up.
    fn first_ready(&self) -> Option<&Provider> {
        let lists_it = |provider: &&Provider| self.chosen_model.as_ref().is_some_and(|id| provider.models.contains(id));
        self.all.iter().find(lists_it).or_else(|| self.ready().next())
    }

    /// The providers that have a key or that the user has set up.
    pub fn ready(&self) -> impl Iterator<Item = &Provider> {
        let set_up =
            |p: &Provider| p.key.is_some() || self.is_configured(&p.name) || self.default.as_ref() == Some(&p.name);
        self.all.iter().filter(move |provider| provider.is_usable() && set_up(provider))
    }

    fn is_configured(&self, name: &str) -> bool {
        self.configured.iter().any(|configured| configured == name)
    }

    pub fn get(&self, name: &str) -> Result<&Provider> {
        self.all.iter().find(|provider| provider.name == name).ok_or_else(|| {
            let names: Vec<_> = self.all.iter().map(|provider| provider.name.as_str()).collect();
            Error::usage(format!("There is no provider \"{name}\".")).hint(match text::nearest(name, names.clone()) {
                Some(meant) => format!("Did you mean \"{meant}\"?"),
                None => format!("Use one of {}, or add it under \"providers\" in config.json.", names.join(", ")),
            })
        })
    }

    /// Every key that telex knows, to be kept from commands and transcripts.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.all
            .iter()
            .filter_map(|provider| Some(provider.key.as_ref()?.value.as_str()))
            .chain(self.unused_keys.iter().map(String::as_str))
    }

    /// Whether the user has said anything at all about a model.
    pub fn is_blank(&self) -> bool {
        self.default.is_none() && self.chosen_model.is_none()
    }

    /// The model that a new chat starts with.
    pub fn starting_model(&self) -> Result<Model> {
        let default = self.default.as_deref().map(|name| self.get(name)).transpose()?;
        match (&self.chosen_model, default) {
            // What follows the provider's own name is the id; anything else is an id as it stands.
            (Some(model), Some(provider))
                if provider.row.has(Quirk::Gateway)
                    && !self.is_configured(&provider.name)
                    && *model != provider.name =>
            {
                self.with(provider, model.strip_prefix(&format!("{}/", provider.name)).unwrap_or(model))
            }
            (Some(model), _) => self.model(model, None),
            (None, Some(provider)) => self.with(provider, ""),
            (None, None) => Err(nothing_set_up()),
        }
    }

    /// Resolves `provider/model`, a provider's name, or an id of the current provider.
    pub fn model(&self, reference: &str, current: Option<&str>) -> Result<Model> {
        let reference = reference.trim();
        let current = current.or(self.default.as_deref()).and_then(|name| self.get(name).ok());
        let (prefix, id) = reference.split_once('/').unwrap_or((reference, ""));
        let serves_it = |p: &Provider| p.row.has(Quirk::Gateway) && !id.is_empty() && !self.is_configured(prefix);
        match (self.get(prefix), current) {
            (Ok(named), Some(current)) if !named.is_usable() && serves_it(current) => self.with(current, reference),
            (Ok(named), _) => self.with(named, id),
            (Err(_), Some(current)) => self.with(current, reference),
            (Err(unknown), None) if !id.is_empty() => Err(unknown),
            (Err(_), None) => Err(nothing_set_up()),
        }
    }

    /// A model of `provider`; with an empty `id`, its default one.
    pub fn with(&self, provider: &Provider, id: &str) -> Result<Model> {
        if provider.base_url.is_empty() {
            return Err(provider.no_address());
        } else if !provider.is_usable() {
            return Err(Error::usage(format!("There is no key for {}.", provider.row.title)).hint(format!(
                "Set {}, or run `telex login {}`.",
                provider.row.variables.join(" or "),
                provider.name
            )));
        }
        let listed = provider.models.first().map_or("", String::as_str);
        let id = [id, listed, provider.row.default_model].into_iter().find(|id| !id.is_empty()).ok_or_else(|| {
            Error::usage(format!("No model is chosen for {}.", provider.address()))
                .hint("Name one with --model or TELEX_MODEL, or run `telex config set-model <id>`.")
        })?;
        let (options, services) = (self.options.clone(), self.services.clone());
        Ok(Model { provider: provider.clone(), id: id.into(), options, script: None, services })
    }
}

impl Provider {
    /// At an address of the user's choosing, even a hosted provider may need no key.
    fn is_usable(&self) -> bool {
        let has_moved = !self.row.base_url.is_empty() && self.base_url != self.row.base_url;
        let keyless = !self.row.needs_key() || has_moved || self.uses_default_credentials();
        !self.base_url.is_empty() && (self.key.is_some() || keyless)
    }

    pub fn no_address(&self) -> Error {
        let (name, run) = (&self.name, if self.name == "azure" { "Set AZURE_RESOURCE_NAME, or run" } else { "Run" });
        Error::usage(format!("The provider \"{name}\" has no address."))
            .hint(format!("{run} `telex config set providers.{name}.baseUrl <address>`."))
    }
}

fn nothing_set_up() -> Error {
    Error::usage("No model is set up.").hint(
        "Run `telex` at a terminal to choose one, or set a key such as OPENROUTER_API_KEY, or set \
         TELEX_BASE_URL and TELEX_MODEL. `telex preview` needs no key.",
    )
}
