//! The loop: ask the model, run what it calls, repeat.

use super::repetition::Repetition;
use super::{Run, dispatch};
use crate::error::{Error, Kind, Result};
use crate::protocol::{Attachment, Event, Message, Prompt, Reply, ToolResult, Usage};
use crate::provider::{Assembly, Request};
use crate::text;
use std::sync::Arc;
use std::time::Instant;

impl Run {
    /// Answers `prompt`. However this ends, the chat is left valid to continue.
    pub async fn turn(self: Arc<Self>, mut prompt: Prompt) -> Result<()> {
        self.vet(&mut prompt).await?;
        let (began, mut usage) = (Instant::now(), Usage::default());
        self.ui.emit(Event::TurnStart);
        self.begin(prompt);
        let result = self.steps(&mut usage).await;
        self.finish_undo().await;
        self.conversation.set_doing(None);
        self.ui.emit(Event::TurnEnd { usage, elapsed: began.elapsed() });
        let unsaved = self.conversation.chat.lock().unsaved();
        result.and(
            unsaved
                .map_or(Ok(()), |error| Err(error.hint("The chat is kept in memory, and saved as soon as it can be."))),
        )
    }

    async fn steps(self: &Arc<Self>, usage: &mut Usage) -> Result<()> {
        let (mut repetition, mut refused, mut stop_blocks) = (Repetition::default(), 0, 0);
        for _ in 0..self.limits.steps {
            self.read_inbox().await;
            let reply = self.ask_model().await?;
            *usage += reply.usage.unwrap_or_default();
            if reply.cut_off {
                for call in &reply.tool_calls {
                    let text = "Not run: your reply hit the output limit, so this call may be incomplete.";
                    self.conversation.add(Message::Tool(ToolResult::failure(call, text)));
                }
                return Err(Error::limit("The reply reached the model's output limit.")
                    .hint("Ask it to go on, or raise maxTokens."));
            }
            if reply.tool_calls.is_empty() {
                if self.inbox.has_steering() || self.is_sent_back(&reply.text, &mut stop_blocks).await {
                    continue;
                }
                return finished(refused);
            }
            let batch = dispatch::run_calls(self, &reply.tool_calls).await;
            refused += batch.refused;
            if self.cancel.is_cancelled() {
                return Err(Error::interrupted());
            }
            repetition.check(&reply.tool_calls, batch.fingerprint)?;
        }
        Err(Error::limit(format!("Stopped at the limit of {}.", text::count(self.limits.steps as usize, "step")))
            .hint("Ask it to go on, or raise --max-steps."))
    }

    async fn read_inbox(&self) {
        for mut prompt in self.inbox.take_steering() {
            if let Err(refusal) = self.vet(&mut prompt).await {
                self.ui.error(&refusal);
                continue;
            }
            self.ui.emit(Event::Steered(prompt.text.clone()));
            self.conversation.add(Message::User(prompt));
        }
    }

    /// Records the prompt, with whatever the model has to learn since its last turn.
    fn begin(&self, mut prompt: Prompt) {
        prompt.attachments.extend(self.conversation.settle_head(self));
        let mut seen = self.conversation.seen.lock();
        prompt.attachments.iter().flat_map(|file| &file.view).for_each(|view| seen.add(view));
        let changed: Vec<_> = seen.newly_changed().into_iter().map(|path| self.workspace.show(path)).collect();
        drop(seen);
        if !changed.is_empty() {
            let note = format!("These files have changed since you saw them: {}", changed.join(", "));
            prompt.attachments.push(Attachment::note(note));
        }
        self.conversation.add(Message::User(prompt));
    }

    async fn ask_model(&self) -> Result<Reply> {
        self.conversation.set_doing(Some(format!("waiting for {}", self.model.name())));
        let (head, messages) = self.conversation.request();
        let (request, mut assembly) =
            (Request { head: &head, messages: &messages }, Assembly::new(self.model.name(), self.ui.clone()));
        let result = match self.cancel.run_until_cancelled(self.model.complete(&request, &mut assembly, &self.ui)).await
        {
            Some(result) => result.map_err(|failure| failure.explain(&self.model.provider, &self.model.id)),
            None => Err(Error::interrupted()),
        };
        // What the user has already read of an interrupted reply stays in the chat.
        let partial = Reply { state: Default::default(), interrupted: true, ..assembly.reply };
        let kept = match &result {
            Ok(reply) => Some(reply),
            Err(error) => Some(&partial).filter(|_| error.kind == Kind::Interrupted && !partial.text.is_empty()),
        };
        if let Some(reply) = kept {
            self.conversation.add(Message::Assistant(reply.clone()));
            self.ui.emit(Event::MessageEnd(reply.clone()));
        }
        result
    }
}

fn finished(refused: usize) -> Result<()> {
    match refused {
        0 => Ok(()),
        n => Err(Error::new(
            Kind::Refused,
            format!("Finished, but {} needed approval and did not run.", text::count(n, "action")),
        )),
    }
}
