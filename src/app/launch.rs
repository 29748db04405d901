//! From flags and files to what they say.

use crate::agent::{Checkpoints, Conversation};
use crate::config::trust::{self, Trust};
use crate::config::{self, Dirs, Entry, Env, Key, Project, Settings, Source, credentials, table};
use crate::error::{Error, Result};
use crate::gate::hooks::{Caller, Hooks};
use crate::gate::rules::{self, Rule, Rules};
use crate::gate::sandbox::{self, Shells};
use crate::gate::steering::Steering;
use crate::gate::{Gate, Places, Policy};
use crate::http::Http;
use crate::provider::choice::Route;
use crate::provider::ledger::Ledger;
use crate::provider::{Model, Overrides, Providers, Services, rows};
use crate::session::{Chat, Sessions};
use crate::tools::{self, Filter};
use crate::workspace::Workspace;
use crate::{store, text};
use serde_json::Value;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// What the command line asked for.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub settings: Vec<Entry>,
    pub provider: Overrides,
    pub tools: Filter,
    pub append_system_prompt: Option<String>,
    pub add_dirs: Vec<PathBuf>,
    pub trust: bool,
    pub no_session: bool,
    /// The id of a chat to continue. An empty one means this project's newest.
    pub resume: Option<String>,
}

/// What is known before any file is read.
pub struct Launch {
    pub env: Env,
    pub dirs: Dirs,
    pub workspace: Arc<Workspace>,
    pub places: Arc<Places>,
    pub flags: Flags,
    pub http: Arc<Http>,
    pub ledger: Arc<Ledger>,
    /// What `--trust` trusted: the project's files as they were at the start.
    trusted_for_this_run: Option<String>,
    hooks_started: Arc<AtomicBool>,
}

/// What the settings files and stored logins say. It is replaced whole when they change.
pub struct Setup {
    pub settings: Settings,
    pub providers: Providers,
    pub policy: Policy,
    pub routes: Vec<Route>,
    /// What was passed over, for the user to hear once.
    pub warnings: Vec<String>,
}

impl Setup {
    /// The model that a new chat starts with.
    pub fn starting_model(&self) -> Result<Model> {
        let Some(profile) = self.providers.chosen_profile() else {
            return self.providers.starting_model();
        };
        let mut model = self.providers.choose(profile, &self.settings, None)?;
        let (settings, options) = (&self.settings, &mut model.options);
        let flagged = |origin| origin == Some(config::Origin::Flag);
        if flagged(settings.origin(table::THINKING)) {
            options.thinking = settings.get(table::THINKING);
        }
        if flagged(settings.origin(table::TEMPERATURE)) {
            options.temperature = settings.get(table::TEMPERATURE);
        }
        if flagged(settings.origin(table::MAX_TOKENS)) {
            options.max_tokens = settings.get(table::MAX_TOKENS);
        }
        Ok(model)
    }
}

impl Launch {
    pub fn new(env: Env, cwd: &Path, flags: Flags) -> Result<Self> {
        let dirs = Dirs::new(&env)?;
        let workspace = Arc::new(Workspace::new(cwd, &dirs.home)?);
        let add = |folder: &PathBuf| {
            let found = workspace.resolve(folder).ok().filter(|real| real.is_dir());
            found.ok_or_else(|| Error::usage(format!("--add-dir names {}, which is not a folder.", folder.display())))
        };
        let added = flags.add_dirs.iter().map(add).collect::<Result<Vec<_>>>()?;
        let places = Arc::new(Places::new(&workspace, &added, &dirs, &env));
        let ledger = Arc::new(Ledger::new((!flags.no_session).then(|| dirs.data.join("usage"))));
        let trusted_for_this_run = flags.trust.then(|| trust::fingerprint(&workspace.root));
        Ok(Self {
            env,
            dirs,
            workspace,
            places,
            flags,
            http: Arc::default(),
            ledger,
            trusted_for_this_run,
            hooks_started: Arc::default(),
        })
    }

    pub fn trust(&self) -> Result<Trust> {
        match &self.trusted_for_this_run {
            Some(trusted) if *trusted == trust::fingerprint(&self.workspace.root) => Ok(Trust::Given),
            _ => trust::check(&self.dirs, &self.workspace.root),
        }
    }

    pub fn load(&self) -> Result<Setup> {
        self.load_on(None)
    }

    /// With the provider that the run started on, if that is already settled.
    pub(super) fn load_on(&self, provider: Option<&str>) -> Result<Setup> {
        let env = self.env.clone().with_file(&self.dirs.config.join(".env"))?;
        // Most projects have nothing that needs trust, and then it is never looked up.
        let trust = LazyCell::new(|| self.trust());
        let trusted = || Ok((*trust).clone()? == Trust::Given);
        let settings = Settings::load(
            &self.dirs,
            &Project { root: &self.workspace.root, trusted: &trusted },
            &env,
            &self.flags.settings,
        )?;
        let (mut warnings, mut held) = (settings.warnings.clone(), settings.held_back.clone());
        let (mut hooks, mut steering) = (Hooks::default(), Steering::default());
        let own = Some(self.workspace.root.join(".telex")).filter(|folder| *folder != self.dirs.config);
        for (folder, name) in [Some(&self.dirs.config), own.as_ref()]
            .into_iter()
            .flatten()
            .flat_map(|folder| [(folder, "hooks.json"), (folder, "steering.json")])
        {
            let path = folder.join(name);
            let Some(text) = store::read_text(&path).map_err(|error| Error::usage(error.message))? else { continue };
            let source = Source { path: &path, text: &text };
            if *folder != self.dirs.config && !trusted()? {
                held.push(format!(".telex/{name}"));
            } else if name == "hooks.json" {
                warnings.extend(hooks.add(&source, &|rule| self.rule(rule))?);
            } else {
                steering.add(&source)?;
            }
        }
        if !held.is_empty() {
            let why = if (*trust).clone()? == Trust::Outdated {
                "has changed since you trusted it"
            } else {
                "is not trusted"
            };
            warnings.push(format!(
                "This project {why}, so these have no effect: {}. Review them with /trust, or add --trust.",
                held.join(", ")
            ));
        }
        let policy = Policy {
            rules: self.rules(&settings)?,
            hooks: Arc::new(hooks),
            steering: Arc::new(steering),
            commit_guard: settings.get(table::COMMIT_GUARD),
        };
        let services = Arc::new(Services {
            known: Default::default(),
            http: self.http.clone(),
            dirs: self.dirs.clone(),
            ledger: self.ledger.clone(),
            env,
        });
        let logins = credentials::load(&self.dirs)?;
        let providers = Providers::for_run(&settings, &logins, &self.flags.provider, provider, services)?;
        Ok(Setup { routes: Route::all(&settings)?, settings, providers, policy, warnings })
    }

    pub fn rules(&self, settings: &Settings) -> Result<Rules> {
        let parse =
            |key: Key<Vec<String>>| settings.listed(key).map(|(rule, _)| self.rule(&rule)).collect::<Result<Vec<_>>>();
        Ok(Rules { allow: parse(table::ALLOW)?, ask: parse(table::ASK)?, deny: parse(table::DENY)? })
    }

    /// A slip in a tool's name would switch the rule off, so it is an error. Other unknown names may be a server's.
    pub fn rule(&self, text: &str) -> Result<Rule> {
        let rule = Rule::parse(text, &self.workspace, &|name| {
            tools::ALL.iter().find(|tool| tool.answers_to(name)).map(|tool| tool.name)
        })?;
        let names = tools::ALL
            .iter()
            .flat_map(|tool| [tool.name].into_iter().chain(tool.aliases.iter().copied()))
            .chain(rules::ESCALATIONS);
        match text::nearest(&rule.tool, names).filter(|meant| *meant != rule.tool && !rule.tool.contains('*')) {
            Some(meant) => {
                Err(Error::usage(format!("The rule \"{text}\" names no tool.")).hint(format!("Did you mean {meant}?")))
            }
            None => Ok(rule),
        }
    }

    pub(super) fn gate(&self) -> Gate {
        let file = self.dirs.settings_file();
        let save =
            move |rules: &[String]| edit_rules(&file, table::ALLOW.name, |list| list.extend(rules.iter().cloned()));
        Gate::new(self.workspace.clone(), self.places.clone(), self.env.clone(), Box::new(save))
    }

    pub fn sessions(&self) -> Sessions {
        Sessions::new(&self.dirs, &self.workspace.root)
    }

    pub(super) fn new_chat(&self) -> Chat {
        Chat::new((!self.flags.no_session).then(|| self.sessions().folder), &self.workspace.cwd)
    }

    pub(super) fn sandbox_policy(&self, setup: &Setup) -> sandbox::Policy {
        let writable = setup.settings.listed(table::SANDBOX_WRITABLE);
        sandbox::Policy {
            mode: setup.settings.get(table::SANDBOX_MODE),
            network: setup.settings.get(table::SANDBOX_NETWORK),
            writable: writable.filter_map(|(path, _)| self.workspace.resolve_from_root(&path).ok()).collect(),
            places: self.places.clone(),
            env: self.env.clone(),
            withheld: self.withheld(&setup.providers),
        }
    }

    pub(super) fn hook_caller(&self, setup: &Setup) -> Caller {
        let Workspace { cwd, root, .. } = &*self.workspace;
        Caller {
            cwd: cwd.clone(),
            root: root.clone(),
            withheld: self.withheld(&setup.providers),
            http: self.http.clone(),
            has_started: self.hooks_started.clone(),
        }
    }

    /// Commands get neither a provider's usual variable nor any other that holds one of the keys.
    fn withheld(&self, providers: &Providers) -> Vec<String> {
        let usual = |name: &str| name == "TELEX_API_KEY" || rows::ROWS.iter().any(|row| row.variables.contains(&name));
        let keys: Vec<_> = providers.keys().filter(|key| key.len() >= 8).collect();
        self.env
            .iter()
            .filter(|(name, value)| usual(name) || keys.contains(value))
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    pub(super) fn conversation(&self, chat: Chat, setup: &Setup) -> Arc<Conversation> {
        let store = (!self.flags.no_session).then(|| self.dirs.for_project("checkpoints", &self.workspace.root));
        let checkpoints = Checkpoints::new(store, self.places.clone(), setup.settings.get(table::CHECKPOINT_LIMIT));
        Arc::new(Conversation::new(chat, Shells::new(self.sandbox_policy(setup)), checkpoints))
    }
}

/// Changes one of the lists under `permissions` in a settings file.
pub fn edit_rules(file: &Path, key: &str, change: impl FnOnce(&mut Vec<String>)) -> Result<()> {
    config::edit(file, &table::split(key), |old| {
        let old: Vec<String> = old.and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default();
        let (mut list, mut seen) = (old, std::collections::HashSet::new());
        change(&mut list);
        list.retain(|rule| seen.insert(rule.clone()));
        Ok((!list.is_empty()).then(|| Value::from(list)))
    })
}
