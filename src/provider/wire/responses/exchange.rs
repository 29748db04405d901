//! One request on the WebSocket: its response, and a successor for each direction that the user gives meanwhile.

use super::connection::{Connection, Memory};
use super::decode::{self, Reader, message_text, text};
use super::{ITEMS, encode, is_codex};
use crate::protocol::{Prompt, Reply};
use crate::provider::assembly::{Assembly, Stage};
use crate::provider::failure::{Class, Failure};
use crate::provider::wire::{history, reading};
use crate::provider::{Model, Request, Steering};
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

/// Errors that a new connection and the whole history put right.
const STALE: [&str; 2] = ["previous_response_not_found", "websocket_connection_limit_reached"];

pub enum Outcome {
    Answered,
    /// The connection may still hold a direction, so it must not be used again.
    AnsweredAndSpent,
    /// Nothing began: the connection had died, or forgotten the chat.
    Stale(Failure),
    Failed(Failure),
}

pub struct Exchange<'a> {
    connection: &'a mut Connection,
    model: &'a Model,
    request: &'a Request<'a>,
    out: &'a mut Assembly,
    reader: Reader,
    deadline: Instant,
    /// The wait for the user's next direction. They go one at a time.
    listening: Option<BoxFuture<'a, Prompt>>,
    /// Sent, and neither applied nor refused yet.
    in_flight: Option<Prompt>,
    has_delivered: bool,
}

/// However an exchange ends, by an interrupt too, a direction of unknown fate goes back to the user.
impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if let Some((steering, direction)) = self.take_direction() {
            steering.hand_back(direction);
        }
    }
}

fn output(reply: &Reply) -> &[Value] {
    reply.state.get(ITEMS).map_or(&[], reading::items)
}

impl<'a> Exchange<'a> {
    pub async fn run(
        connection: &'a mut Connection,
        model: &'a Model,
        request: &'a Request<'a>,
        out: &'a mut Assembly,
    ) -> Outcome {
        let mut exchange = Self {
            connection,
            model,
            request,
            out,
            reader: Reader::default(),
            deadline: Instant::now() + model.options.first_token,
            listening: None,
            in_flight: None,
            has_delivered: false,
        };
        let outcome = exchange.converse().await.unwrap_or_else(|failure| exchange.after(failure));
        // The request lacks the direction that has joined the chat since, so it must not be tried again.
        match outcome {
            _ if !exchange.has_delivered => outcome,
            Outcome::Stale(failure) | Outcome::Failed(failure) => Outcome::Failed(failure.last()),
            _ if exchange.is_empty() => Outcome::Failed(Failure::new(Class::Empty, "").last()),
            _ => outcome,
        }
    }

    fn after(&self, failure: Failure) -> Outcome {
        if self.out.stage == Stage::Closed && !self.reader.was_steered {
            // The reply is whole. Only the word on a direction is missing.
            Outcome::AnsweredAndSpent
        } else if failure.class == Class::Broken && !self.has_started() {
            Outcome::Stale(failure)
        } else {
            Outcome::Failed(failure)
        }
    }

    /// Judged by the items too, since the assembly holds back text that may be a call.
    fn is_empty(&self) -> bool {
        let reply = &self.out.reply;
        let mut messages = output(reply).iter().filter(|item| item["type"] == "message");
        let has_text = !history::is_blank(&reply.text) || messages.any(|item| !history::is_blank(&message_text(item)));
        !has_text && self.out.calls.is_empty() && !reply.cut_off
    }

    fn has_started(&self) -> bool {
        self.connection.memory.response_id.is_some() || self.out.has_begun()
    }

    async fn converse(&mut self) -> Result<Outcome, Failure> {
        self.create().await?;
        while self.out.stage < Stage::Closed || self.in_flight.is_some() {
            let may_steer = self.out.stage < Stage::Closed;
            let event = tokio::select! {
                event = timeout_at(self.deadline, self.connection.receive()) => event,
                Some(direction) = OptionFuture::from(self.listening.as_mut()), if may_steer => {
                    self.steer(direction).await?;
                    continue;
                }
            };
            let (event, size) = event.map_err(|_| self.too_slow())??;
            if let Some(outcome) = self.handle(event, size)? {
                return Ok(outcome);
            }
        }
        self.remember_output();
        Ok(Outcome::Answered)
    }

    async fn create(&mut self) -> Result<(), Failure> {
        let (mut settings, input) =
            (encode::settings(self.model, self.request), encode::input(self.model, self.request));
        let earlier = std::mem::replace(&mut self.connection.memory, Memory::new(self.model, &input));
        settings.shift_insert(0, "type".into(), "response.create".into());
        if !is_codex(self.model) {
            settings.shift_remove("stream");
        }
        let known = earlier.continued_by(&self.connection.memory).map_or(0, |(id, known)| {
            settings.insert("previous_response_id".into(), id.into());
            known
        });
        self.send(encode::body(&settings, &input[known..])).await
    }

    async fn steer(&mut self, direction: Prompt) -> Result<(), Failure> {
        let (target, input) = (&self.connection.memory.response_id, [encode::user(&direction)]);
        let event = json!({"type": "response.steer", "previous_response_id": target, "input": input});
        (self.listening, self.in_flight) = (None, Some(direction));
        self.send(event.to_string()).await
    }

    async fn send(&mut self, event: String) -> Result<(), Failure> {
        timeout_at(self.deadline, self.connection.send(event)).await.map_err(|_| self.too_slow())?
    }

    fn handle(&mut self, event: Value, size: usize) -> Result<Option<Outcome>, Failure> {
        let code = event["error"]["code"].as_str().unwrap_or(text(&event["code"]));
        match text(&event["type"]) {
            "response.created" => self.created(text(&event["response"]["id"]))?,
            "response.steer.failed" => {
                if code == "steering_not_supported" {
                    self.model.provider.live.socket.stop_steering(&self.model.id);
                }
                self.put_back();
            }
            // The server would hold the direction, unapplied, until the calls have results. Closing the
            // connection discards that copy, and the turn sends its own after the results.
            "response.steer.pending" if self.out.stage == Stage::Closed => {
                self.put_back();
                return Ok(Some(Outcome::AnsweredAndSpent));
            }
            "error" if STALE.contains(&code) => {
                let failure = Failure { class: Class::Broken, ..decode::failure(&event) };
                return Err(failure);
            }
            _ if self.out.stage == Stage::Closed && event["type"] != "error" => {}
            _ => {
                self.reader.read(event, size, self.out)?;
                if self.out.has_begun() {
                    self.deadline = Instant::now() + self.model.options.idle;
                }
            }
        }
        Ok(None)
    }

    fn created(&mut self, id: &str) -> Result<(), Failure> {
        match self.connection.memory.response_id.as_deref() {
            None => {}
            Some(current) if current == id => return Ok(()),
            Some(_) => self.deliver()?,
        }
        self.connection.memory.response_id = Some(id.into());
        let steers = self.model.provider.live.socket.steers(&self.model.id);
        self.listening = self.request.steering.filter(|_| steers).map(|steering| steering.next());
        Ok(())
    }

    /// A successor has begun, which is the only proof that a direction was applied.
    fn deliver(&mut self) -> Result<(), Failure> {
        let unasked = || Failure::new(Class::Broken, "a second response began unasked");
        let (steering, direction) = self.take_direction().ok_or_else(unasked)?;
        self.remember_output();
        self.connection.memory.add(&encode::item(&encode::user(&direction)));
        let finished = self.out.finish(self.request.messages);
        let mut before = finished.unwrap_or_else(|_| self.out.reply.clone());
        // The model has moved on from these, and they will never have results.
        before.tool_calls.clear();
        self.out.restart();
        self.out.reply.model.clone_from(&before.model);
        (self.reader, self.has_delivered) = (Reader::default(), true);
        self.deadline = Instant::now() + self.model.options.first_token;
        steering.delivered(before, direction);
        Ok(())
    }

    fn remember_output(&mut self) {
        for item in output(&self.out.reply) {
            self.connection.memory.add(&encode::item(item));
        }
    }

    /// Nothing listens after this, or the same direction would be sent again at once.
    fn put_back(&mut self) {
        if let Some((steering, direction)) = self.take_direction() {
            steering.put_back(direction);
        }
    }

    fn take_direction(&mut self) -> Option<(&'a dyn Steering, Prompt)> {
        self.request.steering.zip(self.in_flight.take())
    }

    fn too_slow(&self) -> Failure {
        let options = &self.model.options;
        let (class, time) =
            if self.out.has_begun() { (Class::Stalled, options.idle) } else { (Class::SlowStart, options.first_token) };
        Failure::new(class, format!("nothing came for {} s", time.as_secs_f64()))
    }
}
