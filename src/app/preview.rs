//! `telex preview`: a script stands in for the model, and everything else is real.

use super::App;
use crate::error::{Cannot, Result};
use crate::gate::Mode;
use crate::protocol::Message;
use crate::provider::{Provider, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROMPT: &str = "The test of total.sh fails. Find out why, and fix it.";

const FILES: &[(&str, &str)] = &[
    (
        "total.sh",
        "# Prints the sum of its arguments.\ntotal=0\nfor price in \"$@\"; do\n  total=$((price))\ndone\necho \"$total\"\n",
    ),
    (
        "test.sh",
        "got=$(sh total.sh 3 4 5)\nif [ \"$got\" != 12 ]; then\n  echo \"FAIL: expected 12, got $got\"\n  exit 1\nfi\necho \"ok: 3 + 4 + 5 = $got\"\n",
    ),
];

/// A scratch project with a bug in it.
pub fn project() -> Result<TempDir> {
    let folder = TempDir::with_prefix("telex-preview-").cannot("create a folder in", std::env::temp_dir())?;
    for (name, content) in FILES {
        std::fs::write(folder.path().join(name), content).cannot("write", name)?;
    }
    Ok(folder)
}

pub fn install(app: &App) -> Result<()> {
    let provider = Provider::custom("preview", "script:");
    let mut model = app.setup().providers.with(&provider, "scripted-stand-in")?;
    model.script = Some(script);
    app.set_model(model);
    // The script's only commands are the ones below, and there may be nobody to ask.
    app.gate.set_mode(Mode::Yolo);
    app.ui.info("Preview: the replies come from a scripted stand-in, not from a model. The tools are real, and work in a scratch folder.");
    Ok(())
}

fn plan(current: usize) -> (&'static str, Value) {
    let step = |(index, text): (usize, &str)| {
        let status = ["done", "in_progress", "pending"][(index.cmp(&current) as isize + 1) as usize];
        json!({"text": text, "status": status})
    };
    let steps: Vec<_> = ["Find the cause", "Fix it and run the test"].into_iter().enumerate().map(step).collect();
    ("set_plan", json!({"steps": steps}))
}

fn script(request: &Request<'_>) -> Vec<String> {
    let test = || ("run_command", json!({"command": "sh test.sh"}));
    let read = |path: &str| ("read_file", json!({"path": path}));
    let fix = json!({"path": "total.sh", "old_string": "$((price))", "new_string": "$((total + price))"});
    let passed = request
        .messages
        .iter()
        .any(|message| matches!(&**message, Message::Tool(result) if result.text.starts_with("ok:")));
    let (text, calls) = match request
        .messages
        .iter()
        .filter(|message| matches!(***message, Message::Assistant(_)))
        .count()
    {
        0 => (
            "I'll read the script and its test, then run the test.",
            vec![plan(0), read("total.sh"), read("test.sh"), test()],
        ),
        1 => ("The loop overwrites `total`, so only the last price counts.", vec![("edit_file", fix), test()]),
        2 if passed => ("", vec![plan(2)]),
        _ if passed => (
            "**Fixed.** `total.sh` now adds each price to the total, and the test passes.\n\nThat was a script. Run `telex` to work with a real model.",
            vec![],
        ),
        _ => ("The test still fails: one of the tools above did not work here.", vec![]),
    };
    let call = |(index, (name, arguments)): (usize, (&str, Value))| json!({"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]});
    let deltas =
        text.split_inclusive(' ').map(|word| json!({"content": word})).chain(calls.into_iter().enumerate().map(call));
    deltas.map(|delta| json!({"choices": [{"delta": delta}]}).to_string()).collect()
}
