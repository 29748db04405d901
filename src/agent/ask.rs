//! One step's request: to the first model of the chain that answers, with what it can see.

use super::{Run, Waiting};
use crate::config::table;
use crate::error::{Error, Kind, Result};
use crate::protocol::{Attachment, Event, Message, Prompt, Reply};
use crate::provider::failure::{Class, Failure};
use crate::provider::{Assembly, Model, Request, Steering};
use futures_util::future::BoxFuture;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// How often in a row the model is told that its tool call was not valid.
const BAD_CALL_RETRIES: usize = 2;

/// The model that a turn is on, and those that it can still move down to.
pub(super) struct Chain {
    model: Model,
    fallbacks: VecDeque<String>,
    /// How many messages, from the first, go without their reasoning state.
    stateless: usize,
}

impl Chain {
    pub fn new(run: &Run) -> Self {
        Self {
            model: run.routed.clone().unwrap_or_else(|| run.model.clone()),
            fallbacks: run.settings.get(table::FALLBACK_MODELS).into(),
            stateless: 0,
        }
    }

    /// The next fallback that is set up and is not the model in use.
    fn next(&mut self, run: &Run) -> Option<Model> {
        std::iter::from_fn(|| self.fallbacks.pop_front()).find_map(|name| {
            let model = run.providers.choose(&name, &run.settings, Some(&run.model.provider.name));
            let model = model
                .map_err(|error| run.ui.warn(format!("The fallback {name} is passed over. {}", error.message)))
                .ok()?;
            (model.name() != self.model.name()).then_some(model)
        })
    }
}

/// Another model may well answer where this one did not.
fn is_outage(failure: &Failure) -> bool {
    use Class::*;
    matches!(failure.class, RateLimited | Server | Unreachable | OutOfCredit | Broken | Empty | SlowStart | Stalled)
}

/// Signed reasoning is tied to an account, and for some models to everything before it in the request.
fn rejects_reasoning(failure: &Failure) -> bool {
    let detail = failure.detail.to_lowercase();
    failure.class == Class::BadRequest
        && ["signature", "encrypted", "`thinking`", "thinking block"].iter().any(|sign| detail.contains(sign))
}

impl Run {
    pub(super) async fn ask_model(&self, chain: &mut Chain) -> Result<Reply> {
        let (mut bad_calls, mut is_last) = (0, chain.fallbacks.is_empty());
        loop {
            self.check_budget()?;
            let (failure, partial) = match self.request(chain, is_last).await? {
                Ok(reply) => return Ok(reply),
                Err(failed) => *failed,
            };
            let error = failure.explain(&chain.model.provider, &chain.model.id);
            let next_step = if failure.class == Class::BadCall && bad_calls < BAD_CALL_RETRIES {
                bad_calls += 1;
                self.conversation.add(Message::Assistant(Reply {
                    state: Default::default(),
                    tool_calls: Vec::new(),
                    ..partial
                }));
                let note = Attachment::note(format!(
                    "Your tool call was not run: {}. Send it again, correctly.",
                    failure.detail.trim_end_matches('.')
                ));
                self.conversation.add(Message::User(Prompt { attachments: vec![note], ..Prompt::default() }));
                "It has been told, and tries again.".to_owned()
            } else if failure.rejects_images() && self.replace_rejected_images(&chain.model).await {
                "Trying again without the image.".into()
            } else if chain.stateless == 0 && rejects_reasoning(&failure) {
                chain.stateless = self.conversation.chat.lock().state().messages.len();
                "Trying again without the earlier reasoning.".into()
            } else if is_last || !is_outage(&failure) {
                return Err(error);
            } else if let Some(next) = chain.next(self) {
                (chain.model, is_last) = (next, chain.fallbacks.is_empty());
                format!("Moving on to {}.", chain.model.name())
            } else {
                is_last = true;
                "Trying again.".into()
            };
            self.ui.emit(Event::Retry(format!("{} {next_step}", error.message)));
        }
    }

    /// The reply, recorded; or why there is none, and what had arrived of it. Only the last model
    /// of a chain is worth waiting for.
    async fn request(
        &self,
        Chain { model, stateless, .. }: &Chain,
        is_last: bool,
    ) -> Result<Result<Reply, Box<(Failure, Reply)>>> {
        self.conversation.set_doing(Some(format!("waiting for {}", model.name())));
        let (head, mut messages) = self.conversation.request();
        for message in messages.iter_mut().take(*stateless) {
            if let Message::Assistant(reply) = Arc::make_mut(message) {
                reply.state.clear();
            }
        }
        let messages =
            self.cancel.run_until_cancelled(self.as_seen_by(model, messages)).await.ok_or_else(Error::interrupted)?;
        let (chat, steering) = (self.conversation.chat.lock().id.clone(), Directions { run: self, model });
        let request = Request { head: &head, messages: &messages, chat: &chat, steering: Some(&steering) };
        let mut assembly = Assembly::new(model.name(), self.ui.clone())
            .expecting(self.declared_tools.get_or_init(|| self.tools.declared()).clone());
        match self.cancel.run_until_cancelled(model.complete(&request, &mut assembly, &self.ui, is_last)).await {
            Some(Ok(reply)) => {
                self.keep(reply.clone());
                Ok(Ok(reply))
            }
            Some(Err(failure)) => {
                if failure.class == Class::BadCall {
                    self.count(assembly.reply.usage.unwrap_or_default());
                }
                Ok(Err(Box::new((failure, assembly.reply))))
            }
            None => {
                // What the user has already read of an interrupted reply stays in the chat.
                let mut partial = Reply { state: Default::default(), interrupted: true, ..assembly.reply };
                if !partial.text.is_empty() || !partial.reasoning.is_empty() || partial.usage.is_some() {
                    model.bill(&mut partial, &chat).unwrap_or_else(|error| self.ui.warn(error.message));
                }
                if !partial.text.is_empty() {
                    self.keep(partial);
                }
                Err(Error::interrupted())
            }
        }
    }

    fn keep(&self, reply: Reply) {
        let cache_miss = self.explain_cache_miss(&reply);
        self.conversation.add(Message::Assistant(reply.clone()));
        let usage = reply.usage.unwrap_or_default();
        self.ui.emit(Event::MessageEnd(reply));
        cache_miss.into_iter().for_each(|why| self.ui.info(why));
        self.count(usage);
    }
}

/// The inbox, for a provider that takes directions in mid-reply.
struct Directions<'a> {
    run: &'a Run,
    model: &'a Model,
}

impl Steering for Directions<'_> {
    fn next(&self) -> BoxFuture<'_, Prompt> {
        Box::pin(async {
            loop {
                let mut prompt = self.run.inbox.await_steering().await;
                let vetted = self.run.vet(&mut prompt).await;
                // It stays in the inbox until now, in case this future is dropped or the user withdraws it.
                match (self.run.inbox.take_direction(&prompt.text), vetted) {
                    (true, Ok(())) => return prompt,
                    (true, Err(refusal)) if refusal.kind != Kind::Interrupted => self.run.ui.error(&refusal),
                    (true, Err(_)) => self.put_back(prompt),
                    (false, _) => {}
                }
                tokio::task::yield_now().await;
            }
        })
    }

    fn delivered(&self, mut before: Reply, direction: Prompt) {
        let chat = self.run.conversation.chat.lock().id.clone();
        if before.usage.is_some() {
            self.model.bill(&mut before, &chat).unwrap_or_else(|error| self.run.ui.warn(error.message));
        }
        if before.usage.is_some() || !before.text.is_empty() {
            self.run.keep(before);
        }
        self.run.ui.emit(Event::Steered(direction.text.clone()));
        self.run.conversation.add(Message::User(direction));
    }

    fn put_back(&self, prompt: Prompt) {
        self.run.inbox.waiting.lock().insert(0, Waiting { prompt, steers: true });
    }

    fn hand_back(&self, prompt: Prompt) {
        self.run.ui.warn(format!(
            "This may not have reached the model, and now waits in the queue for you to send or withdraw: {}",
            prompt.text
        ));
        self.run.inbox.is_held.store(true, SeqCst);
        self.run.inbox.waiting.lock().insert(0, Waiting { prompt, steers: false });
    }
}
