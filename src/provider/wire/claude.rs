//! What Claude needs on both the Anthropic and the Bedrock wire.

use super::history::{self, Turn};
use super::tuning;
use crate::provider::Model;
use serde_json::{Value, json};

/// For a model whose output limit is not known.
const MODEST_CAP: u64 = 8192;
/// The cap is reserved in the window, so a model's whole limit is too much to ask for.
const USUAL_CAP: u64 = 32_000;
const SMALLEST_BUDGET: u64 = 1024;

pub struct Tuning {
    pub max_tokens: u64,
    pub temperature: Option<f64>,
    pub thinking: Value,
    pub output_config: Value,
}

pub fn is_claude(model: &Model) -> bool {
    model.id.contains("claude")
}

pub fn tuning(model: &Model, turns: &[Turn<'_>]) -> Tuning {
    let facts = model.facts();
    let wanted = tuning::thinking(model, &facts);
    let room_to_think = wanted.as_ref().map_or(0, |thinking| thinking.budget * 4 / 3);
    let default_cap = facts.max_output.map_or(MODEST_CAP, |limit| limit.min(USUAL_CAP.max(room_to_think)));
    let max_tokens = model.options.max_tokens.unwrap_or(default_cap);
    let (mut thinking, mut output_config, mut temperature) = (Value::Null, Value::Null, None);
    // A quarter of the cap is left for the answer.
    let budget = wanted.as_ref().map_or(0, |thinking| thinking.budget.min(max_tokens - max_tokens / 4));
    let id = model.id.replace('.', "-");
    // Opus 4.5 lists efforts but needs a budget. Most models after version 4 cannot stop thinking, so off is their
    // lowest effort.
    let (is_adaptive, can_stop) = (!id.contains("opus-4-5"), id.contains("-4-"));
    match wanted {
        Some(tuning::Thinking { effort: Some(effort), budget })
            if is_adaptive && effort != "none" && (budget > 0 || !can_stop) =>
        {
            thinking = json!({"type": "adaptive", "display": "summarized"});
            output_config = json!({"effort": effort});
        }
        // With a budget, a turn that did not start with signed reasoning is refused. Thinking resumes at the next.
        Some(_) if budget >= SMALLEST_BUDGET && !history::is_in_unsigned_turn(turns) => {
            thinking = json!({"type": "enabled", "budget_tokens": budget});
        }
        wanted => {
            if wanted.is_some_and(|wanted| wanted.budget == 0) {
                thinking = json!({"type": "disabled"});
            }
            temperature = tuning::temperature(model, &facts).map(|temperature| temperature.min(1.0));
        }
    }
    Tuning { max_tokens, temperature, thinking, output_config }
}
