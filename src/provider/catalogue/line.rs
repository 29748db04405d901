//! One model as a line. After its group and id come: window, most output, abilities, efforts, price and wire.
//!
//! An ability is a letter: a capital for yes, small for no, and absent when not known. A price is
//! `input,output,cache read,cache write`, followed by `;tokens:price` for each tier.

use super::{Facts, Price, Tier};
use serde_json::Value;

const MAX_ID_BYTES: usize = 300;

/// `None` for an id that no provider would use, and that could break the table.
pub fn write(group: &str, id: &str, facts: &Facts) -> Option<String> {
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        return None;
    }
    let answers = [facts.sees_images, facts.reasons, facts.takes_temperature, facts.deprecated.then_some(true)];
    let letter = |(answer, yes): (Option<bool>, char)| Some(if answer? { yes } else { yes.to_ascii_lowercase() });
    let abilities: String = answers.into_iter().zip("IRTD".chars()).filter_map(letter).collect();
    let efforts = facts.efforts.iter().filter(|effort| effort.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let efforts = efforts.map(String::as_str).collect::<Vec<_>>().join(",");
    let price = blank_or(facts.price.as_ref().map(write_price));
    let wire = blank_or(facts.wire.map(|wire| format!("{wire:?}").to_lowercase()));
    let (window, output) = (blank_or(facts.window), blank_or(facts.max_output));
    Some(format!("{group}\t{id}\t{window}\t{output}\t{abilities}\t{efforts}\t{price}\t{wire}."))
}

fn blank_or(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn write_price(price: &Price) -> String {
    let rates = [Some(price.input), Some(price.output), price.cache_read, price.cache_write].map(blank_or).join(",");
    let tiers = price.tiers.iter().map(|tier| format!(";{}:{}", tier.above, write_price(&tier.price)));
    rates.trim_end_matches(',').to_owned() + &tiers.collect::<String>()
}

pub fn read(fields: &str) -> Facts {
    // The full stop keeps empty last fields from editors that trim lines.
    let mut fields = fields.trim_end_matches('.').split('\t');
    let [window, output, abilities, efforts, price, wire] = [(); 6].map(|()| fields.next().unwrap_or_default());
    let has =
        |yes: char| abilities.chars().find(|letter| letter.eq_ignore_ascii_case(&yes)).map(|letter| letter == yes);
    Facts {
        window: window.parse().ok(),
        max_output: output.parse().ok(),
        price: read_price(price),
        sees_images: has('I'),
        reasons: has('R'),
        efforts: efforts.split_terminator(',').map(str::to_owned).collect(),
        takes_temperature: has('T'),
        wire: Some(wire)
            .filter(|wire| !wire.is_empty())
            .and_then(|wire| serde_json::from_value(Value::from(wire)).ok()),
        deprecated: has('D').is_some(),
    }
}

fn read_price(text: &str) -> Option<Price> {
    let mut parts = text.split(';');
    let mut rates = parts.next()?.split(',');
    let [input, output, cache_read, cache_write] = [(); 4].map(|()| rates.next()?.parse().ok());
    let tier = |part: &str| {
        let (above, price) = part.split_once(':')?;
        Some(Tier { above: above.parse().ok()?, price: read_price(price)? })
    };
    Some(Price { input: input?, output: output?, cache_read, cache_write, tiers: parts.filter_map(tier).collect() })
}
