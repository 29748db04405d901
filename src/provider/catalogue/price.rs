//! What a request costs.

use crate::protocol::Usage;

/// US dollars for a million tokens.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub tiers: Vec<Tier>,
}

/// The price of the whole of a request whose input is above a number of tokens.
#[derive(Debug, Clone, PartialEq)]
pub struct Tier {
    pub above: u64,
    pub price: Price,
}

impl Price {
    /// In US dollars.
    pub fn of(&self, usage: &Usage) -> f64 {
        let tier = self.tiers.iter().filter(|tier| usage.input > tier.above).max_by_key(|tier| tier.above);
        let price = tier.map_or(self, |tier| &tier.price);
        let read = usage.cached.min(usage.input);
        let written = usage.cache_write.min(usage.input - read);
        let parts = [
            (usage.input - read - written, price.input),
            (read, price.cache_read.unwrap_or(price.input)),
            (written, price.cache_write.unwrap_or(price.input)),
            (usage.output, price.output),
        ];
        parts.into_iter().map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_token_is_charged_once_at_its_tier() {
        let long = Price { input: 4.0, output: 20.0, ..Price::default() };
        let tiers = vec![Tier { above: 1_000_000, price: long }];
        let price = Price { input: 2.0, output: 10.0, cache_read: Some(0.5), cache_write: Some(3.0), tiers };
        let usage = Usage { input: 1_000_000, cached: 500_000, cache_write: 250_000, output: 100_000, cost: None };
        assert_eq!(price.of(&usage), 0.5 + 0.25 + 0.75 + 1.0);
        assert_eq!(price.of(&Usage { input: 2_000_000, ..usage }), 8.0 + 2.0);
        assert_eq!(price.of(&Usage { input: 0, ..usage }), 1.0);
    }
}
