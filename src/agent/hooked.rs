//! The points in a turn at which the user's hooks and steering rules have their say.

use super::{Conversation, Run, Tool};
use crate::error::{Error, Kind, Result};
use crate::gate::hooks::{Caller, Decision, Hook, Outcome};
use crate::gate::steering::Action;
use crate::gate::{Case, Gate, Mode};
use crate::protocol::{Attachment, Message, Prompt, Ui};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// How often in one turn a Stop hook may send the model back to work.
const MAX_STOP_BLOCKS: usize = 5;

/// Calls `hooks` with the fields that every event has, added to its own.
async fn call(
    hooks: &[&Hook],
    fields: impl FnOnce() -> Value,
    conversation: &Conversation,
    gate: &Gate,
    caller: &Caller,
    ui: &Ui,
) -> Outcome {
    let Some(first) = hooks.first() else { return Outcome::default() };
    let mut input = fields();
    {
        let chat = conversation.chat.lock();
        (input["session_id"], input["transcript_path"]) =
            (json!(chat.id), json!(chat.path().map(|path| path.to_string_lossy())));
    }
    (input["hook_event_name"], input["cwd"]) = (json!(first.event), json!(caller.cwd.to_string_lossy()));
    input["permission_mode"] = json!(gate.mode().name());
    caller.call(hooks, input, ui).await
}

impl Conversation {
    /// The newest prompt for which `pick` gives something.
    pub(super) fn find_in_prompts<T>(&self, pick: impl Fn(&Prompt) -> Option<T>) -> Option<T> {
        let chat = self.chat.lock();
        chat.state()
            .messages
            .iter()
            .rev()
            .find_map(|message| if let Message::User(prompt) = &**message { pick(prompt) } else { None })
    }

    /// Only a chat whose start the hooks heard of has an end.
    pub async fn end_session(&self, gate: &Gate, caller: &Caller, ui: &Ui) {
        if caller.has_started.swap(false, SeqCst) {
            call(&gate.policy().hooks.select("SessionEnd", &[]), || json!({"reason": "other"}), self, gate, caller, ui)
                .await;
        }
    }
}

impl Run {
    async fn hooks(&self, hooks: &[&Hook], fields: impl FnOnce() -> Value) -> Outcome {
        if hooks.is_empty() {
            return Outcome::default();
        }
        let outcome = self
            .cancel
            .run_until_cancelled(call(hooks, fields, &self.conversation, &self.gate, &self.hook_caller, &self.ui))
            .await;
        outcome.unwrap_or_else(|| Outcome {
            decision: Decision::Block("The user interrupted it.".into()),
            ..Outcome::default()
        })
    }

    pub(super) async fn tool_hooks(
        &self,
        event: &str,
        tool: &Tool,
        case: &Case,
        fields: impl FnOnce() -> Value,
    ) -> Outcome {
        let policy = self.gate.policy();
        let mut hooks = policy.hooks.select(event, &[&[tool.name], tool.aliases].concat());
        hooks.retain(|hook| hook.condition.as_ref().is_none_or(|rule| case.matches(rule)));
        self.hooks(&hooks, fields).await
    }

    pub(super) async fn notify_hooks(&self, fields: Value) {
        if self.ui.0.is_attended() {
            self.hooks(&self.gate.policy().hooks.select("Notification", &["permission_prompt"]), || fields).await;
        }
    }

    /// Lets steering rules and hooks refuse a prompt or add to it, and tells the model of plan mode.
    pub(super) async fn vet(&self, prompt: &mut Prompt) -> Result<()> {
        let (policy, blocked) = (self.gate.policy(), |text: String| Error::new(Kind::Refused, text.trim_end()));
        if let Some(rule) = policy.steering.for_prompt(&prompt.text) {
            match rule.action {
                Action::Block | Action::Stop => {
                    return Err(blocked(format!(
                        "The steering rule \"{}\" stopped this message. {}",
                        rule.id,
                        rule.text()
                    )));
                }
                Action::Inject => prompt.attachments.push(Attachment::note(rule.text())),
                Action::Noop => {}
            }
            self.ui.info(format!("The steering rule \"{}\" matched.", rule.id));
        }
        let mut context = Vec::new();
        if !self.hook_caller.has_started.swap(true, SeqCst) {
            let source = if self.conversation.chat.lock().state().messages.is_empty() { "startup" } else { "resume" };
            context =
                self.hooks(&policy.hooks.select("SessionStart", &[source]), || json!({"source": source})).await.context;
        }
        let outcome =
            self.hooks(&policy.hooks.select("UserPromptSubmit", &[]), || json!({"prompt": prompt.text})).await;
        match outcome.decision {
            _ if self.cancel.is_cancelled() && !policy.hooks.0.is_empty() => return Err(Error::interrupted()),
            Decision::Block(reason) => return Err(blocked(format!("A hook stopped this message: {reason}"))),
            _ => context.extend(outcome.context),
        }
        prompt.attachments.extend(
            context.iter().map(|text| Attachment::new("hook", "", self.gate.redact(text))).chain(self.plan_note()),
        );
        Ok(())
    }

    fn plan_note(&self) -> Option<Attachment> {
        const ON: &str =
            "Plan mode is on: you can only read and search. When you have a plan, present it with the plan_mode tool.";
        let said_on = self
            .conversation
            .find_in_prompts(|prompt| Some(prompt.attachments.iter().find(|note| note.kind == "mode")?.text == ON));
        match (self.gate.mode() == Mode::Plan, said_on == Some(true)) {
            (true, _) => Some(Attachment::new("mode", "", ON)),
            (false, true) => Some(Attachment::new("mode", "", "Plan mode is off.")),
            (false, false) => None,
        }
    }

    /// Whether a Stop hook has sent the model back to work. `blocks` counts how often one has.
    pub(super) async fn is_sent_back(self: &Arc<Self>, answer: &str, blocks: &mut usize) -> bool {
        let policy = self.gate.policy();
        let hooks = policy.hooks.select("Stop", &[]);
        if hooks.is_empty() {
            return false;
        }
        let fields = || json!({"stop_hook_active": *blocks > 0, "last_assistant_message": answer});
        let Decision::Block(reason) = self.as_change(self.hooks(&hooks, fields)).await.decision else {
            return false;
        };
        *blocks += 1;
        if self.cancel.is_cancelled() {
            return false;
        } else if *blocks > MAX_STOP_BLOCKS {
            self.ui
                .warn(format!("A Stop hook still objects after {MAX_STOP_BLOCKS} rounds, so the turn ends: {reason}"));
            return false;
        }
        let reason = self.gate.redact(&reason);
        self.ui.info(format!("A Stop hook sent the model back to work: {reason}"));
        self.conversation
            .add(Message::User(Prompt { attachments: vec![Attachment::new("hook", "", reason)], ..Prompt::default() }));
        true
    }
}
