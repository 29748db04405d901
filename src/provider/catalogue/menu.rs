//! The list that the picker shows, made without asking any provider.

use super::{Facts, facts, ids, saved};
use crate::protocol::Choice;
use crate::provider::{Providers, Services};
use crate::{store, text};
use std::collections::HashSet;
use std::path::PathBuf;

const MAX_RECENT: usize = 8;

/// Favourites, then the current and recent models, then the rest. Each label is `provider/model`.
pub fn choices(providers: &Providers, favourites: &[String], current: Option<&str>) -> Vec<Choice> {
    let services = &providers.services;
    let recent = store::read_text(&recent_file(services)).ok().flatten().unwrap_or_default();
    let is_ready = |name: &&str| providers.ready().any(|p| name.split('/').next() == Some(&p.name));
    let mut names: Vec<_> = favourites.iter().map(|name| (name.clone(), "favourite")).collect();
    names.extend(current.map(|name| (name.to_owned(), "current")));
    names.extend(recent.lines().filter(is_ready).map(|name| (name.to_owned(), "recent")));
    for provider in providers.ready() {
        let mut known = ids(services, provider);
        known.sort_by_key(|id| id != provider.row.default_model);
        names.extend(provider.models.iter().chain(&known).map(|id| (format!("{}/{id}", provider.name), "")));
    }
    let mut seen = HashSet::new();
    names.retain(|(name, _)| seen.insert(name.clone()));
    let choice = |(name, mark): (String, &str)| {
        let known = name.split_once('/').and_then(|(name, id)| Some(facts(services, providers.get(name).ok()?, id)));
        Choice::new(name, describe(mark, &known.unwrap_or_default()))
    };
    names.into_iter().map(choice).collect()
}

fn describe(mark: &str, facts: &Facts) -> String {
    let dollars = |rate: f64| (rate * 1000.0).round() / 1000.0;
    let price = facts.price.as_ref().map(|price| match price.input + price.output {
        0.0 => "no charge".into(),
        _ => format!("${} in, ${} out", dollars(price.input), dollars(price.output)),
    });
    let window = facts.window.map(|tokens| format!("{} window", text::short_number(tokens)));
    let mark = (!mark.is_empty()).then(|| mark.to_owned());
    [mark, window, price].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn recent_file(services: &Services) -> PathBuf {
    saved::folder(services).join("recent")
}

pub fn note_use(services: &Services, name: &str) {
    // The order of a list is not worth failing a switch for.
    let _ = store::update(&recent_file(services), |old| {
        let others = old.iter().flat_map(|text| text.lines()).filter(|other| *other != name);
        Ok([name].into_iter().chain(others).take(MAX_RECENT).collect::<Vec<_>>().join("\n"))
    });
}
