//! The loop: ask the model, run what it calls, repeat.

use super::ask::Chain;
use super::repetition::Repetition;
use super::{Run, dispatch};
use crate::error::{Error, Kind, Result};
use crate::protocol::{Attachment, Event, Message, Prompt, ToolResult};
use crate::text;
use std::sync::Arc;
use std::time::Instant;

impl Run {
    /// Answers `prompt`. However this ends, the chat is left valid to continue.
    pub async fn turn(self: Arc<Self>, mut prompt: Prompt) -> Result<()> {
        self.vet(&mut prompt).await?;
        let began = Instant::now();
        self.ui.emit(Event::TurnStart);
        self.begin(prompt);
        let result = self.steps().await;
        self.finish_undo().await;
        self.conversation.set_doing(None);
        self.ui.emit(Event::TurnEnd { usage: self.tally.lock().total(), elapsed: began.elapsed() });
        let unsaved = self.conversation.chat.lock().unsaved();
        result.and(
            unsaved
                .map_or(Ok(()), |error| Err(error.hint("The chat is kept in memory, and saved as soon as it can be."))),
        )
    }

    async fn steps(self: &Arc<Self>) -> Result<()> {
        let (mut chain, mut repetition, mut stop_blocks) = (Chain::new(self), Repetition::default(), 0);
        for _ in 0..self.limits.steps {
            self.read_inbox().await;
            let reply = self.ask_model(&mut chain).await?;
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
                return finished(self.refused.load(std::sync::atomic::Ordering::Relaxed));
            }
            let results = dispatch::run_calls(self, &reply.tool_calls).await;
            if self.cancel.is_cancelled() {
                return Err(Error::interrupted());
            }
            repetition.check(&reply.tool_calls, results)?;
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
