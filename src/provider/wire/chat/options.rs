//! The fields of a request that come before its tools and messages.

use crate::provider::Model;
use crate::provider::catalogue::Facts;
use crate::provider::rows::Quirk;
use crate::provider::wire::tuning::{self, Thinking};
use crate::provider::wire::without_blanks;
use serde_json::{Value, json};

pub fn options(model: &Model) -> Value {
    let (row, facts) = (model.provider.row, model.facts());
    let searches = model.options.searches_web && row.name == "openrouter";
    let mut fields = json!({
        "model": model.id,
        "stream": true,
        "stream_options": (!row.has(Quirk::Strict)).then(|| json!({"include_usage": true})),
        "temperature": tuning::temperature(model, &facts),
        row.cap_field: model.options.max_tokens,
        "plugins": searches.then(|| json!([{"id": "web"}])),
    });
    if let Value::Object(switches) = thinking(model, &facts) {
        switches.into_iter().for_each(|(name, value)| fields[name] = value);
    }
    without_blanks(fields)
}

fn thinking(model: &Model, facts: &Facts) -> Value {
    let Some(Thinking { effort, budget }) = tuning::thinking(model, facts) else { return Value::Null };
    let (row, is_on) = (model.provider.row, budget > 0);
    let asked = if is_on { model.options.thinking.as_deref() } else { Some("none") };
    // Beside a switch, an effort goes only to a model that is known to take one.
    let known_effort = effort.as_deref().filter(|_| is_on);
    let switch = if is_on { "enabled" } else { "disabled" };
    // A provider's plans are rows such as `xiaomi-plan`.
    match row.name.split('-').next().unwrap_or_default() {
        _ if row.has(Quirk::NestedEffort) => json!({"reasoning": {"effort": asked}}),
        "deepseek" | "xiaomi" | "moonshot" => json!({"thinking": {"type": switch}, "reasoning_effort": known_effort}),
        "zai" => json!({"thinking": {"type": switch, "clear_thinking": false}, "reasoning_effort": known_effort}),
        "qwen" => json!({
            "enable_thinking": is_on,
            "reasoning_effort": known_effort,
            "thinking_budget": (is_on && effort.is_none()).then_some(budget),
        }),
        "together" => json!({"reasoning": {"enabled": is_on}, "reasoning_effort": known_effort}),
        "nvidia" | "vllm" | "llamacpp" => json!({
            "chat_template_kwargs": {"enable_thinking": is_on, "thinking": is_on},
            "reasoning_effort": known_effort.or(asked.filter(|_| is_on && row.name != "nvidia")),
        }),
        _ => json!({"reasoning_effort": effort.as_deref().or(asked)}),
    }
}
