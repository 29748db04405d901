//! Finding out which local servers are running.

use super::{OLLAMA, SERVERS, ollama, within};
use crate::error::{Error, Result};
use crate::http;
use crate::provider::failure::{Class, Failure};
use crate::provider::{Provider, Providers, Services, listing, rows};
use futures_util::future::join_all;
use std::time::Duration;

const WAIT: Duration = Duration::from_secs(5);
const OLLAMA_PORT: u16 = 11434;
/// The provider's name for a server of no known kind.
const OTHER: &str = "local";

pub struct Found {
    pub provider: Provider,
    pub models: Vec<String>,
}

/// From an address as people write it, such as `host:8080`, to the one that ends in `/v1`.
pub fn full_address(text: &str) -> Result<String> {
    let has_scheme = text.contains("://");
    let mut url = http::parse_url(&if has_scheme { text.into() } else { format!("http://{text}") })?;
    if !has_scheme && !text.contains(':') {
        let _ = url.set_port(Some(OLLAMA_PORT));
    }
    if url.path() == "/" {
        url.set_path("/v1");
    }
    Ok(url.into())
}

/// The server at `address`, or else those at their providers' addresses. There is at least one.
pub async fn discover(providers: &Providers, address: Option<&str>) -> Result<Vec<Found>> {
    let services = &providers.services;
    let mut places = SERVERS.iter().map(|name| providers.get(name).cloned()).collect::<Result<Vec<_>>>()?;
    if let Some(address) = address {
        let configured = places.into_iter().find(|provider| provider.base_url == address);
        let place = configured.unwrap_or_else(|| Provider::custom(OTHER, address));
        return Ok(vec![examine(services, &place).await.map_err(|failure| failure.explain(&place, ""))?]);
    }
    for place in places.iter_mut().filter(|place| place.name == OLLAMA && place.base_url == place.row.base_url) {
        if let Some(host) = services.env.get("OLLAMA_HOST") {
            (place.base_url, place.key) = (full_address(host)?, None);
        }
    }
    let examined = join_all(places.iter().map(|place| examine(services, place))).await;
    let found: Vec<_> = examined.into_iter().flatten().collect();
    if found.is_empty() {
        let tried: Vec<_> = places.iter().map(|place| format!("{} at {}", place.row.title, place.address())).collect();
        return Err(Error::failure(format!("No local server answered: {}.", tried.join(", ")))
            .hint("Start one, such as with `ollama serve`, or give its address: /local HOST:PORT"));
    }
    Ok(found)
}

async fn examine(services: &Services, place: &Provider) -> Result<Found, Failure> {
    let listed = within(WAIT, Class::Unreachable, listing::fetch(services, place)).await??;
    listed.get("data").ok_or_else(|| Failure::new(Class::NotAnApi, ""))?;
    let name = match listed["data"][0]["owned_by"].as_str() {
        _ if place.name != OTHER => &place.name,
        Some(name @ ("llamacpp" | "vllm")) => name,
        Some("organization_owner") => "lmstudio",
        _ if ollama::answers(services, place).await => OLLAMA,
        _ => OTHER,
    };
    let provider = Provider { name: name.into(), row: rows::find(name).unwrap_or(place.row), ..place.clone() };
    Ok(Found { models: listing::keep(services, &provider, &listed).await, provider })
}
