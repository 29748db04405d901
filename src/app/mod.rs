//! Assembly: from flags and files to something that can take a turn.

mod launch;
pub mod mentions;
pub mod preview;

pub use launch::{Flags, Launch, Setup, edit_rules};

use crate::agent::{Conversation, Inbox, Limits, Run, Toolbox, prompt};
use crate::config::{Origin, table};
use crate::error::Result;
use crate::gate::{Gate, Mode};
use crate::protocol::{Prompt, Ui};
use crate::provider::Model;
use crate::session::{Chat, Record, UnsentFile};
use crate::workspace::Workspace;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// How long the prompt waits for a fresh balance. A later one shows at the next key.
const ACCOUNT_WAIT: Duration = Duration::from_millis(300);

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
    /// The provider whose tokens of this month were last counted, and how many they were.
    monthly: Mutex<Option<(String, u64)>>,
}

impl App {
    pub fn new(launch: Launch, mut setup: Setup, ui: Ui) -> Result<Arc<Self>> {
        let (flags, mut model) = (&launch.flags, setup.starting_model());
        let mut warnings = setup.warnings.clone();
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
            let find =
                |setup: &Setup| setup.providers.get(name).and_then(|provider| setup.providers.with(provider, id));
            let has_loose_key =
                flags.provider.api_key.is_some() || setup.providers.services.env.get("TELEX_API_KEY").is_some();
            // The key is for the chat's provider, unless the chat cannot go on there.
            if has_loose_key && setup.providers.started_on() != Some(name) {
                setup = Some(launch.load_on(Some(name))?).filter(|moved| find(moved).is_ok()).unwrap_or(setup);
                model = setup.starting_model();
            }
            match find(&setup) {
                Ok(earlier) if model.as_ref().is_ok_and(|model| model.name() == earlier.name()) => {}
                Ok(earlier) => model = Ok(earlier),
                Err(_) => warnings.push(format!(
                    "This chat's model, {name}/{id}, is not set up here, so the current one takes over."
                )),
            }
            if let (Ok(model), Some(effort)) = (&mut model, &chat.state().thinking)
                && setup.settings.origin(table::THINKING) != Some(Origin::Flag)
            {
                model.options.thinking = Some(effort.clone());
            }
        }
        let app = Self {
            gate: Arc::new(launch.gate()),
            inbox: Arc::default(),
            tools: Arc::new(flags.tools.toolbox()?),
            model: Mutex::new(model),
            conversation: Mutex::new(launch.conversation(chat, &setup)),
            setup: Mutex::new(Arc::new(setup)),
            cancel: Mutex::default(),
            monthly: Mutex::default(),
            launch,
            ui,
        };
        let setup = app.setup();
        app.arm_gate(&setup);
        app.gate.set_mode(Mode::parse(&setup.settings.get(table::MODE)).unwrap_or(Mode::Default));
        if let (Mode::Yolo, Some(origin @ (Origin::User | Origin::Project))) =
            (app.gate.mode(), setup.settings.origin(table::MODE))
        {
            warnings.push(format!("{} sets yolo mode: everything runs unasked, with no sandbox.", origin.name()));
        }
        warnings.into_iter().for_each(|warning| app.ui.warn(warning));
        Ok(Arc::new(app))
    }

    fn arm_gate(&self, setup: &Setup) {
        self.gate.set_policy(setup.policy.clone());
        self.gate.secrets.add_keys(setup.providers.keys());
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
            chat.record(Record::Model { name: model.name(), thinking: model.options.thinking.clone() });
        }
        *self.model.lock() = Ok(model);
    }

    /// Reads the settings again. The chat keeps its model, with any new address, key or options.
    pub fn reload(&self) -> Result<()> {
        let before = self.setup();
        let (setup, heard) = (self.launch.load_on(before.providers.started_on())?, &before.warnings);
        setup.warnings.iter().filter(|warning| !heard.contains(warning)).for_each(|warning| self.ui.warn(warning));
        let mut model = self.model.lock();
        *model = match &*model {
            Ok(old) => {
                let fresh = |setup: &Setup| {
                    setup.providers.get(&old.provider.name).and_then(|provider| setup.providers.with(provider, &old.id))
                };
                let usual = fresh(&self.setup()).map(|model| model.options).unwrap_or_default();
                fresh(&setup).map(|mut model| {
                    model.options.keep_choices(&old.options, &usual);
                    model
                })
            }
            Err(_) => setup.starting_model(),
        };
        self.arm_gate(&setup);
        self.conversation().shells.configure(self.launch.sandbox_policy(&setup));
        *self.setup.lock() = Arc::new(setup);
        Ok(())
    }

    pub async fn new_chat(&self) {
        self.close_chat().await;
        *self.conversation.lock() = self.launch.conversation(self.launch.new_chat(), &self.setup());
    }

    pub async fn close_chat(&self) {
        let conversation = self.conversation();
        conversation.end_session(&self.gate, &self.launch.hook_caller(&self.setup()), &self.ui).await;
        conversation.close().await;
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
        let model = self.model()?;
        let replacement = setup.settings.get(table::SYSTEM_PROMPT);
        let run = Run {
            routed: self.route(&setup, &prompt.text, &model),
            model: model.clone(),
            instructions: prompt::instructions(
                self.workspace(),
                replacement.as_deref(),
                flags.append_system_prompt.as_deref(),
            ),
            tools: self.tools.clone(),
            conversation: self.conversation(),
            workspace: self.launch.workspace.clone(),
            gate: self.gate.clone(),
            hook_caller: self.launch.hook_caller(&setup),
            limits: Limits {
                steps: setup.settings.get(table::MAX_STEPS),
                command_timeout: Duration::from_secs_f64(setup.settings.get(table::COMMAND_TIMEOUT)),
            },
            inbox: self.inbox.clone(),
            ui: self.ui.clone(),
            cancel,
            settings: setup.settings.clone(),
            providers: setup.providers.clone(),
            refused: 0.into(),
            declared_tools: Default::default(),
            tally: Default::default(),
        };
        let result = Arc::new(run).turn(prompt).await;
        // For the prompt, which print mode does not have.
        if self.ui.0.is_attended() {
            self.count_monthly_tokens();
            let asked = tokio::spawn(async move { model.account().await });
            let _ = tokio::time::timeout(ACCOUNT_WAIT, asked).await;
        }
        result
    }

    fn route(&self, setup: &Setup, prompt: &str, current: &Model) -> Option<Model> {
        let route = setup.routes.iter().find(|route| route.matches(prompt))?;
        let model = setup.providers.choose(&route.model, &setup.settings, Some(&current.provider.name));
        let model = model
            .map_err(|error| self.ui.warn(format!("The route for {} is passed over. {}", route.pattern, error.message)))
            .ok()?;
        self.ui.info(format!("The route for {} sends this turn to {}.", route.pattern, model.name()));
        Some(model)
    }

    /// For a provider that sells tokens by the month and has no way to ask what is left.
    pub fn count_monthly_tokens(&self) {
        let provider =
            self.model().ok().map(|model| model.provider).filter(|provider| provider.row.name.starts_with("xiaomi"));
        *self.monthly.lock() = provider.map(|provider| {
            let lines =
                self.launch.ledger.lines(true).filter(|line| line.model.split('/').next() == Some(&provider.name));
            let tokens =
                lines.map(|line| line.usage.input.saturating_add(line.usage.output)).fold(0, u64::saturating_add);
            (provider.name, tokens)
        });
    }

    pub fn monthly_tokens(&self) -> Option<u64> {
        let (provider, tokens) = self.monthly.lock().clone()?;
        self.model().is_ok_and(|model| model.provider.name == provider).then_some(tokens)
    }
}
