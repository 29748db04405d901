//! What a turn costs: its total, the limits, and why a cache missed.

use super::Run;
use crate::config::table;
use crate::error::{Error, Result};
use crate::protocol::{Message, Reply, Usage};
use crate::text::{count, dollars, short_number};

/// A smaller miss costs too little to be worth a line.
const LARGE_MISS: u64 = 2000;
/// Most providers keep a cache for about five minutes.
const CACHE_LIFE_MS: i64 = 5 * 60 * 1000;

#[derive(Default)]
pub struct Tally {
    usage: Usage,
    has_unpriced: bool,
}

impl Tally {
    /// With no cost if any part of it is not known.
    pub(super) fn total(&self) -> Usage {
        Usage { cost: self.usage.cost.filter(|_| !self.has_unpriced), ..self.usage }
    }
}

impl Run {
    /// Adds a request, which the chat has already recorded, to the turn's total.
    pub(super) fn count(&self, usage: Usage) {
        let mut tally = self.tally.lock();
        if usage.cost.is_none() && !tally.has_unpriced && self.settings.get(table::MAX_COST).is_some() {
            self.ui.warn("This request's cost is not known, so it does not count towards the cost limit. --max-steps still holds.");
        }
        tally.usage += usage;
        tally.has_unpriced |= usage.cost.is_none();
        let total = self.conversation.chat.lock().state().usage.cost.unwrap_or_default();
        // Only the request that crosses the line warns, so a chat hears it once, resumed or not.
        let crossed = |limit: &f64| total > *limit && total - usage.cost.unwrap_or_default() <= *limit;
        if let Some(limit) = self.settings.get(table::SPEND_LIMIT).filter(crossed) {
            self.ui.warn(format!(
                "This chat has cost {}, which is over your spendLimitUsd of {}.",
                dollars(total),
                dollars(limit)
            ));
        }
    }

    pub(super) fn check_budget(&self) -> Result<()> {
        let spent = self.model.services.ledger.spent();
        match self.settings.get(table::MAX_COST) {
            Some(limit) if spent >= limit && spent > 0.0 => {
                Err(Error::limit(format!("Stopped at the cost limit: {} spent of {}.", dollars(spent), dollars(limit)))
                    .hint("Raise --max-cost to go on."))
            }
            _ => Ok(()),
        }
    }

    /// For a reply that the chat has not recorded yet.
    pub(super) fn explain_cache_miss(&self, reply: &Reply) -> Option<String> {
        let chat = self.conversation.chat.lock();
        let (state, usage) = (chat.state(), reply.usage?);
        let reusable = state.context_tokens.min(usage.input);
        let missed = reusable.saturating_sub(usage.cached);
        // A provider that has never reported a hit may have no cache at all.
        if state.usage.cached + state.usage.cache_write == 0 || missed < LARGE_MISS || missed * 10 < reusable * 7 {
            return None;
        }
        let earlier = state
            .messages
            .iter()
            .rev()
            .find_map(|message| if let Message::Assistant(earlier) = &**message { Some(earlier) } else { None })?;
        let idle = jiff::Timestamp::now().as_millisecond() - state.last_reply_time;
        let why = match () {
            () if earlier.model != reply.model => format!("the model changed from {}", earlier.model),
            () if state.head_is_new => "the set of tools changed".into(),
            () if idle > CACHE_LIFE_MS => format!("the chat was idle for {}", count(idle as usize / 60_000, "minute")),
            () if earlier.usage.is_some_and(|usage| usage.cached + usage.cache_write == 0) => return None,
            () => "the provider dropped it; nothing in the request changed".into(),
        };
        Some(format!("{} tokens missed the cache, because {why}.", short_number(missed)))
    }
}
