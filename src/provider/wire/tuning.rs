//! The user's thinking level and temperature, in the terms that one model takes.

use crate::provider::Model;
use crate::provider::catalogue::Facts;

/// Each level, and its budget in tokens.
const LEVELS: [(&str, u64); 8] = [
    ("none", 0),
    ("off", 0),
    ("minimal", 1024),
    ("low", 4096),
    ("medium", 8192),
    ("high", 16_384),
    ("xhigh", 24_576),
    ("max", 48_000),
];

pub struct Thinking {
    /// The nearest effort that the model takes, if it takes efforts.
    pub effort: Option<String>,
    /// 0 is off.
    pub budget: u64,
}

fn budget(level: &str) -> Option<u64> {
    LEVELS.iter().find(|(name, _)| *name == level).map(|(_, budget)| *budget)
}

/// `None` leaves it to the provider.
pub fn thinking(model: &Model, facts: &Facts) -> Option<Thinking> {
    let wanted = budget(model.options.thinking.as_deref()?).filter(|_| facts.reasons != Some(false))?;
    let offered = facts.efforts.iter().filter_map(|effort| Some((effort, budget(effort)?)));
    let usable = offered.filter(|(_, budget)| *budget > 0 || wanted == 0);
    let effort = usable.min_by_key(|(_, budget)| budget.abs_diff(wanted)).map(|(effort, _)| effort.clone());
    Some(Thinking { effort, budget: wanted })
}

pub fn temperature(model: &Model, facts: &Facts) -> Option<f64> {
    model.options.temperature.filter(|_| facts.takes_temperature != Some(false))
}
