//! Writing a request.

use crate::provider::catalogue::Facts;
use crate::provider::wire::history::{self, Block, Dialect, Turn};
use crate::provider::wire::tuning::{self, Thinking};
use crate::provider::wire::{NO_SIGNATURE, Outgoing, path_segment, without_blanks};
use crate::provider::{Model, Request};
use serde_json::{Value, json};

/// The most that every model with a budget takes.
const LARGEST_BUDGET: u64 = 24_576;
/// Pro models cannot stop thinking.
const SMALLEST_PRO_BUDGET: u64 = 128;

pub fn encode(model: &Model, request: &Request<'_>) -> Outgoing {
    let (facts, head) = (model.facts(), request.head);
    let turns = history::turns(model, request, &Dialect { state: super::STATE, nests_images: false });
    let declarations = head.tools.iter().map(
        |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}),
    );
    let functions = (!head.tools.is_empty()).then(|| json!({"functionDeclarations": Value::from_iter(declarations)}));
    let search = model.options.searches_web.then(|| json!({"googleSearch": {}}));
    let instructions = Some(&head.instructions).filter(|text| !history::is_blank(text));
    let body = json!({
        "generationConfig": without_blanks(json!({
            "temperature": tuning::temperature(model, &facts),
            "maxOutputTokens": model.options.max_tokens,
            "thinkingConfig": thinking(model, &facts),
        })),
        "tools": Value::from_iter(functions.into_iter().chain(search)),
        "systemInstruction": instructions.map(|text| json!({"parts": [{"text": text}]})),
    });
    let contents = turns.iter().flat_map(|turn| {
        // Results need a turn to themselves.
        let parts = parts(model, turn).into_iter();
        let (results, rest): (Vec<_>, Vec<_>) = parts.partition(|part| part.get("functionResponse").is_some());
        let groups = [results, rest].into_iter().filter(|parts| !parts.is_empty());
        groups.map(|parts| json!({"role": if turn.is_user { "user" } else { "model" }, "parts": parts}))
    });
    let id = path_segment(model.id.trim_start_matches("models/"));
    let path = format!("/models/{id}:streamGenerateContent?alt=sse");
    Outgoing::with_history(path, without_blanks(body), "contents", contents)
}

fn thinking(model: &Model, facts: &Facts) -> Value {
    match tuning::thinking(model, facts) {
        None if facts.reasons == Some(true) => json!({"includeThoughts": true}),
        None => Value::Null,
        Some(Thinking { effort: Some(effort), budget }) if effort != "none" => {
            json!({"includeThoughts": budget > 0, "thinkingLevel": effort})
        }
        Some(Thinking { budget, .. }) => {
            let least = if model.id.contains("-pro") { SMALLEST_PRO_BUDGET } else { 0 };
            json!({"includeThoughts": budget > 0, "thinkingBudget": budget.clamp(least, LARGEST_BUDGET)})
        }
    }
}

fn parts(model: &Model, turn: &Turn<'_>) -> Vec<Value> {
    let is_old = model.id.contains("gemini-2");
    let takes_ids = !is_old && model.provider.row.name != "vertex";
    let (mut parts, mut signature, mut needs_signature) = (Vec::new(), None, !is_old);
    let on_empty_text = |signature| json!({"text": "", "thoughtSignature": signature});
    for block in &turn.blocks {
        let mut part = match block {
            // A signature is kept just before the part that it came on.
            Block::Kept(next) => {
                parts.extend(signature.replace((*next).clone()).map(on_empty_text));
                continue;
            }
            Block::Text(text) => json!({"text": text}),
            Block::Image(image) => json!({"inlineData": {"mimeType": image.mime, "data": image.base64}}),
            Block::Call { id, name, arguments } => {
                if std::mem::take(&mut needs_signature) {
                    signature.get_or_insert(json!(NO_SIGNATURE));
                }
                let mut call = without_blanks(json!({"id": takes_ids.then_some(id), "name": name}));
                call["args"] = json!(arguments);
                json!({"functionCall": call})
            }
            Block::Result { id, name, text, failed, .. } => {
                let response = if *failed { json!({"error": text}) } else { json!({"output": text}) };
                let result = json!({"id": takes_ids.then_some(id), "name": name, "response": response});
                json!({"functionResponse": without_blanks(result)})
            }
        };
        if let Some(signature) = signature.take() {
            part["thoughtSignature"] = signature;
        }
        parts.push(part);
    }
    parts.extend(signature.map(on_empty_text));
    parts
}
