//! What is known of each model: from its provider's own listing, then from models.dev.

mod import;
mod line;
pub mod menu;
mod price;
pub(super) mod saved;
mod table;

pub use import::{Refreshed, refresh};
pub use price::{Price, Tier};

use super::wire::Wire;
use super::{Provider, Services, local};
pub use saved::Memory;
use saved::Shelf;
use table::Table;

const BUILT_IN: Table<'static> = Table(include_str!("models.tsv"));

/// The providers whose ids other hosts use too.
const MAKERS: [&str; 10] =
    ["anthropic", "openai", "gemini", "deepseek", "xai", "mistral", "moonshot", "zai", "qwen", "xiaomi"];

/// `None` is not known.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub price: Option<Price>,
    pub sees_images: Option<bool>,
    pub reasons: Option<bool>,
    /// The efforts that it takes. Empty for a model that takes a budget of tokens instead, or is not known.
    pub efforts: Vec<String>,
    pub takes_temperature: Option<bool>,
    /// Where it differs from its provider's.
    pub wire: Option<Wire>,
    /// Its provider is withdrawing it.
    pub deprecated: bool,
}

impl Facts {
    fn or(self, other: Self) -> Self {
        // A listing may leave out the tiers of a price that is otherwise the same.
        let price = match (self.price, other.price) {
            (Some(own), Some(other)) if (own.input, own.output) == (other.input, other.output) => Some(Price {
                cache_read: own.cache_read.or(other.cache_read),
                cache_write: own.cache_write.or(other.cache_write),
                ..other
            }),
            (own, other) => own.or(other),
        };
        Self {
            window: self.window.or(other.window),
            max_output: self.max_output.or(other.max_output),
            price,
            sees_images: self.sees_images.or(other.sees_images),
            reasons: self.reasons.or(other.reasons),
            efforts: if self.efforts.is_empty() { other.efforts } else { self.efforts },
            takes_temperature: self.takes_temperature.or(other.takes_temperature),
            wire: self.wire.or(other.wire),
            deprecated: self.deprecated || other.deprecated,
        }
    }
}

/// Cheap enough to call at start-up and at every key of the prompt.
pub fn facts(services: &Services, provider: &Provider, id: &str) -> Facts {
    let text = saved::text(services);
    let saved = Table(&text);
    let live = |shelf: Shelf| saved.facts(&shelf.of(provider), id).unwrap_or_default();
    let own = live(Shelf::Probed).or(live(Shelf::Listed));
    if local::runs_here(provider, id) {
        // The window is whatever the server was started with, so none is borrowed.
        return Facts { price: Some(Price::default()), ..own };
    }
    let table = newer(saved);
    own.or(table.facts(provider.row.name, id).or_else(|| borrowed(table, id)).unwrap_or_default())
}

/// What holds for a well-known model wherever it is served, which its price does not.
fn borrowed(table: Table<'_>, id: &str) -> Option<Facts> {
    let name = id.rsplit('/').next()?.to_lowercase();
    let facts = MAKERS.iter().find_map(|maker| table.facts(maker, &name)).or_else(|| table.facts("openrouter", id))?;
    Some(Facts { price: None, wire: None, deprecated: false, ..facts })
}

fn newer(saved: Table<'_>) -> Table<'_> {
    if saved.date() >= BUILT_IN.date() { saved } else { BUILT_IN }
}

/// The models that a provider listed when it was last asked, or else those of the catalogue.
pub fn ids(services: &Services, provider: &Provider) -> Vec<String> {
    let text = saved::text(services);
    let saved = Table(&text);
    let listed: Vec<_> = saved.models(&Shelf::Listed.of(provider)).map(|(id, _)| id.to_owned()).collect();
    if !listed.is_empty() {
        return listed;
    }
    let current = newer(saved).models(provider.row.name).filter(|(_, fields)| !line::read(fields).deprecated);
    current.map(|(id, _)| id.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::rows::ROWS;

    #[test]
    fn every_built_in_line_is_found_and_written_back_the_same() {
        assert!(BUILT_IN.0.lines().count() > 1000 && BUILT_IN.0.lines().is_sorted());
        for text in BUILT_IN.0.lines().skip(1) {
            let mut fields = text.split('\t');
            let (provider, id) = (fields.next().unwrap(), fields.next().unwrap());
            assert_eq!(line::write(provider, id, &BUILT_IN.facts(provider, id).unwrap()).unwrap(), text);
        }
        assert_eq!([("", ""), ("openai", "gpt"), ("zz", "z")].map(|(p, id)| BUILT_IN.facts(p, id)), [None, None, None]);
    }

    #[test]
    fn every_default_model_is_known() {
        for row in ROWS.iter().filter(|row| !row.default_model.is_empty()) {
            assert!(BUILT_IN.facts(row.name, row.default_model).is_some(), "{}/{}", row.name, row.default_model);
        }
    }

    #[test]
    fn a_well_known_id_lends_all_but_its_price() {
        let facts = borrowed(BUILT_IN, "team/Claude-Sonnet-5-5").unwrap();
        assert_eq!((facts.window, facts.sees_images, facts.price), (Some(1_000_000), Some(true), None));
    }
}
