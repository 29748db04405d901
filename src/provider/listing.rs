//! Asking an endpoint what it serves, and whether it takes a key.

use super::failure::{Class, Failure};
use super::{Assembly, Model, Provider, Providers, Request};
use crate::http;
use crate::protocol::{Head, Message, Prompt, Ui};
use reqwest::Method;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const MAX_LISTING_BYTES: usize = 16 << 20;

impl Providers {
    /// The ids under `/models`.
    pub async fn list_models(&self, provider: &Provider) -> Result<Vec<String>, Failure> {
        let request = provider.request(&self.http, Method::GET, "/models")?;
        let response = super::stream::send(request.timeout(Duration::from_secs(15))).await?;
        let body = http::read_body(response, MAX_LISTING_BYTES).await?;
        let listing: Value = serde_json::from_slice(&body).map_err(|_| Failure::new(Class::NotAnApi, ""))?;
        let models = listing.get("data").unwrap_or(&listing).as_array().into_iter().flatten();
        Ok(models.filter_map(|model| Some(model["id"].as_str()?.to_owned())).collect())
    }
}

impl Model {
    /// Proves address, key and model together, with the smallest request that can.
    pub async fn check(&self) -> Result<(), Failure> {
        let mut probe = self.clone();
        probe.options.max_tokens = Some(16);
        let messages = [Arc::new(Message::User(Prompt::new("Say OK.")))];
        let request = Request { head: &Head::default(), messages: &messages };
        probe.attempt(&request, &mut Assembly::new(self.name(), Ui::silent())).await
    }
}
