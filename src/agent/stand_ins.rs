//! Other models that do what the chat's model cannot: see an image, or search the web.

use super::Run;
use crate::config::table;
use crate::error::{Error, Result};
use crate::protocol::{Attachment, Head, Image, Message, Prompt, Ui};
use crate::provider::{Assembly, Model, Request};
use crate::session::Record;
use std::sync::Arc;

const DESCRIBE: &str =
    "Describe this image for a programmer who cannot see it. Copy any text, code or error message in it exactly.";
const SEARCH: &str = "Search the web to answer. Be brief and factual, and give the address of each source.";

fn images(message: &Message) -> &[Image] {
    match message {
        Message::User(prompt) => &prompt.images,
        Message::Tool(result) => &result.images,
        Message::Assistant(_) => &[],
    }
}

fn fingerprint(image: &Image) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(image.base64.as_bytes()))
}

impl Run {
    /// A question outside the chat, whose cost the chat bears.
    async fn ask_aside(&self, model: &Model, instructions: &str, prompt: Prompt) -> Result<String> {
        self.check_budget()?;
        let (head, messages) =
            (Head { instructions: instructions.into(), tools: Vec::new() }, [Arc::new(Message::User(prompt))]);
        let (request, mut assembly) = (Request::aside(&head, &messages), Assembly::new(model.name(), Ui::silent()));
        let reply = self
            .cancel
            .run_until_cancelled(model.complete(&request, &mut assembly, &Ui::silent(), true))
            .await
            .ok_or_else(Error::interrupted)?;
        let reply = reply.map_err(|failure| failure.explain(&model.provider, &model.id))?;
        let usage = reply.usage.unwrap_or_default();
        self.conversation.chat.lock().record(Record::Aside { model: model.name(), usage });
        self.count(usage);
        Ok(reply.text)
    }

    /// Has `searchModel` answer a query with its provider's own search.
    pub async fn search_with(&self, model: &Model, query: &str) -> Result<String> {
        let mut searcher = model.clone();
        searcher.options.searches_web = true;
        let answer = self.ask_aside(&searcher, SEARCH, Prompt::new(query)).await?;
        self.ui.info(format!("{} searched the web for {}.", model.name(), self.model.name()));
        Ok(answer)
    }

    /// Records the words that stand for an image whenever the chat goes to `model`.
    async fn replace_image(&self, image: &Image, model: &Model, problem: &str) {
        let described = async {
            let name = self
                .settings
                .get(table::VISION_MODEL)
                .ok_or_else(|| Error::usage("Set visionModel to have images described."))?;
            let seer = self.providers.choose(&name, &self.settings, Some(&self.model.provider.name))?;
            let text =
                self.ask_aside(&seer, "", Prompt { images: vec![image.clone()], ..Prompt::new(DESCRIBE) }).await?;
            self.ui.info(format!("{} described an image, as {} {problem}.", seer.name(), model.name()));
            Result::<_>::Ok(format!("An image was here. {} describes it:\n{text}", seer.name()))
        };
        let text = match described.await {
            _ if self.cancel.is_cancelled() => return,
            Ok(text) => text,
            Err(error) => {
                self.ui.warn(format!("An image is left out, as {} {problem}. {}", model.name(), error.message));
                "An image was here, which you could not be shown.".into()
            }
        };
        self.conversation.chat.lock().record(Record::ImageText {
            model: model.name(),
            image: fingerprint(image),
            text,
        });
    }

    fn text_for(&self, image: &Image, model: &Model) -> Option<String> {
        let chat = self.conversation.chat.lock();
        let texts = Some(&chat.state().image_texts).filter(|texts| !texts.is_empty())?;
        texts.get(&(model.name(), fingerprint(image))).cloned()
    }

    /// After a provider has refused an image: replaces those that `model` has not accepted before,
    /// or failing that all of them. Says whether there were any.
    pub(super) async fn replace_rejected_images(&self, model: &Model) -> bool {
        let messages = self.conversation.request().1;
        let accepted = messages
            .iter()
            .rposition(|message| matches!(&**message, Message::Assistant(reply) if reply.model == model.name()));
        let still_sent = |start: usize| {
            messages[start..]
                .iter()
                .flat_map(|message| images(message))
                .filter(|image| self.text_for(image, model).is_none())
                .collect::<Vec<_>>()
        };
        let suspects = Some(still_sent(accepted.unwrap_or(0)))
            .filter(|recent| !recent.is_empty())
            .unwrap_or_else(|| still_sent(0));
        for image in &suspects {
            self.replace_image(image, model, "refused it").await;
        }
        !suspects.is_empty()
    }

    /// The messages, with words in place of the images that `model` cannot take. The chat keeps the images.
    pub(super) async fn as_seen_by(&self, model: &Model, mut messages: Vec<Arc<Message>>) -> Vec<Arc<Message>> {
        for message in messages.iter_mut().filter(|message| !images(message).is_empty()) {
            for image in images(message) {
                if model.facts().sees_images == Some(false) && self.text_for(image, model).is_none() {
                    self.replace_image(image, model, "cannot see").await;
                }
            }
            let texts: Vec<_> = images(message).iter().map(|image| self.text_for(image, model)).collect();
            let mut is_kept = texts.iter().map(Option::is_none);
            match texts.iter().any(Option::is_some).then(|| Arc::make_mut(message)) {
                Some(Message::User(prompt)) => {
                    prompt.images.retain(|_| is_kept.next() == Some(true));
                    prompt.attachments.extend(texts.iter().flatten().map(Attachment::note));
                }
                Some(Message::Tool(result)) => {
                    result.images.retain(|_| is_kept.next() == Some(true));
                    texts.iter().flatten().for_each(|text| result.text += &format!("\n{text}"));
                }
                _ => {}
            }
        }
        messages
    }
}
