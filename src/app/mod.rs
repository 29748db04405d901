//! Assembly: from flags and files to something that can take a turn.

pub mod mentions;
pub mod preview;

use crate::agent::{Conversation, Inbox, Limits, Run, Toolbox, prompt};
use crate::config::{Dirs, Entry, Env, Origin, Project, Settings, credentials, table};
use crate::error::Result;
use crate::gate::{Gate, Mode};
use crate::http::Http;
use crate::protocol::{Prompt, Ui};
use crate::provider::{Model, Overrides, Providers, rows};
use crate::session::{Chat, Record, Sessions, UnsentFile};
use crate::tools::Filter;
use crate::workspace::Workspace;
use parking_lot::Mutex;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// What the command line asked for.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub settings: Vec<Entry>,
    pub provider: Overrides,
    pub tools: Filter,
    pub append_system_prompt: Option<String>,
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
    pub flags: Flags,
    pub http: Arc<Http>,
}

/// What the settings files and stored logins say. It is replaced whole when they change.
pub struct Setup {
    pub settings: Settings,
    pub providers: Providers,
}

impl Launch {
    pub fn new(env: Env, cwd: &Path, flags: Flags) -> Result<Self> {
        let dirs = Dirs::new(&env)?;
        let workspace = Arc::new(Workspace::new(cwd, &dirs.home)?);
        Ok(Self { env, dirs, workspace, flags, http: Arc::default() })
    }

    pub fn load(&self) -> Result<Setup> {
        let env = self.env.clone().with_file(&self.dirs.config.join(".env"))?;
        let project = Project { root: &self.workspace.root, trusted: &|| Ok(self.flags.trust) };
        let settings = Settings::load(&self.dirs, &project, &env, &self.flags.settings)?;
        let logins = credentials::load(&self.dirs)?;
        let providers = Providers::new(&settings, &logins, &env, &self.flags.provider, self.http.clone())?;
        Ok(Setup { settings, providers })
    }

    pub fn sessions(&self) -> Sessions {
        Sessions::new(&self.dirs, &self.workspace.root)
    }

    fn new_chat(&self) -> Chat {
        Chat::new((!self.flags.no_session).then(|| self.sessions().folder), &self.workspace.cwd)
    }

    /// Commands get neither a provider's usual variable nor any other that holds one of the keys.
    fn conversation(&self, chat: Chat, setup: &Setup) -> Arc<Conversation> {
        let usual = |name: &str| name == "TELEX_API_KEY" || rows::ROWS.iter().any(|row| row.variables.contains(&name));
        let keys: Vec<_> = setup.providers.keys().filter(|key| key.len() >= 8).collect();
        let withheld = self.env.iter().filter(|(name, value)| usual(name) || keys.contains(value));
        Arc::new(Conversation::new(chat, withheld.map(|(name, _)| name.to_owned()).collect()))
    }
}

pub struct App {
    pub launch: Launch,
    pub ui: Ui,
    pub gate: Arc<Gate>,
    pub inbox: Arc<Inbox>,
    tools: Arc<Toolbox>,
    setup: Mutex<Arc<Setup>>,
    /// Most commands work without a model, so the reason for having none waits until one is needed.
    model: Mutex<Result<Model>>,
    conversation: Mutex<Arc<Conversation>>,
    cancel: Mutex<CancellationToken>,
}

impl App {
    pub fn new(launch: Launch, setup: Setup, ui: Ui) -> Result<Arc<Self>> {
        let (flags, mut model) = (&launch.flags, setup.providers.starting_model());
        let mut warnings = setup.settings.warnings.clone();
        let chat = match flags.resume.as_deref() {
            None => launch.new_chat(),
            // The first message was still being typed when the connection dropped.
            Some("")
                if launch.sessions().newest().is_err()
                    && ui.0.is_attended()
                    && !UnsentFile::orphans(&launch.sessions().folder).is_empty() =>
            {
                launch.new_chat()
            }
            Some(id) => {
                let path = if id.is_empty() { launch.sessions().newest() } else { launch.sessions().find(id) }?;
                let (chat, notice) = Chat::open(&path, !flags.no_session)?;
                warnings.extend(notice);
                chat
            }
        };
        let flags_chose_model = setup.settings.origin(table::MODEL) == Some(Origin::Flag)
            || flags.provider.provider.is_some()
            || flags.provider.base_url.is_some();
        if let Some((name, id)) =
            chat.state().model.as_deref().and_then(|model| model.split_once('/')).filter(|_| !flags_chose_model)
        {
            match setup.providers.get(name).and_then(|provider| setup.providers.with(provider, id)) {
                Ok(earlier) => model = Ok(earlier),
                Err(_) => warnings.push(format!(
                    "This chat's model, {name}/{id}, is not set up here, so the current one takes over."
                )),
            }
        }
        let app = Self {
            gate: Arc::new(Gate::new(Mode::parse(&setup.settings.get(table::MODE)).unwrap_or(Mode::Default))),
            inbox: Arc::default(),
            tools: Arc::new(flags.tools.toolbox()?),
            model: Mutex::new(model),
            conversation: Mutex::new(launch.conversation(chat, &setup)),
            setup: Mutex::new(Arc::new(setup)),
            cancel: Mutex::default(),
            launch,
            ui,
        };
        warnings.into_iter().for_each(|warning| app.ui.warn(warning));
        Ok(Arc::new(app))
    }

    pub fn workspace(&self) -> &Workspace {
        &self.launch.workspace
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.setup.lock().clone()
    }

    pub fn model(&self) -> Result<Model> {
        self.model.lock().clone()
    }

    pub fn conversation(&self) -> Arc<Conversation> {
        self.conversation.lock().clone()
    }

    pub fn set_model(&self, model: Model) {
        let conversation = self.conversation();
        let mut chat = conversation.chat.lock();
        if !chat.state().messages.is_empty() {
            chat.record(Record::Model { name: model.name() });
        }
        *self.model.lock() = Ok(model);
    }

    /// Reads the settings again. The chat keeps its model, with any new address, key or options.
    pub fn reload(&self) -> Result<()> {
        let setup = self.launch.load()?;
        let mut model = self.model.lock();
        *model = match &*model {
            Ok(old) => {
                setup.providers.get(&old.provider.name).and_then(|provider| setup.providers.with(provider, &old.id))
            }
            Err(_) => setup.providers.starting_model(),
        };
        *self.setup.lock() = Arc::new(setup);
        Ok(())
    }

    pub async fn new_chat(&self) {
        let fresh = self.launch.conversation(self.launch.new_chat(), &self.setup());
        let old = std::mem::replace(&mut *self.conversation.lock(), fresh);
        old.close().await;
    }

    /// Cancelled by the next [`Self::interrupt`].
    pub fn cancellation(&self) -> CancellationToken {
        self.cancel.lock().clone()
    }

    pub fn interrupt(&self) {
        std::mem::take(&mut *self.cancel.lock()).cancel();
    }

    pub async fn turn(&self, prompt: Prompt, cancel: CancellationToken) -> Result<()> {
        let (setup, flags) = (self.setup(), &self.launch.flags);
        let replacement = setup.settings.get(table::SYSTEM_PROMPT);
        let run = Run {
            model: self.model()?,
            instructions: prompt::instructions(
                self.workspace(),
                replacement.as_deref(),
                flags.append_system_prompt.as_deref(),
            ),
            tools: self.tools.clone(),
            conversation: self.conversation(),
            workspace: self.launch.workspace.clone(),
            gate: self.gate.clone(),
            limits: Limits {
                steps: setup.settings.get(table::MAX_STEPS),
                command_timeout: Duration::from_secs_f64(setup.settings.get(table::COMMAND_TIMEOUT)),
            },
            inbox: self.inbox.clone(),
            ui: self.ui.clone(),
            cancel,
        };
        Arc::new(run).turn(prompt).await
    }
}
