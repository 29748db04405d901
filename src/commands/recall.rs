//! Seeing again, in full, what the chat already holds.

use super::{Flow, misuse};
use crate::app::App;
use crate::error::{Error, Result};
use crate::protocol::{Message, Reply, Report};
use crate::render::markdown;
use crate::text;

fn newest_reply<T>(app: &App, pick: impl Fn(&Reply) -> Option<T>) -> Option<T> {
    let conversation = app.conversation();
    let chat = conversation.chat.lock();
    chat.state()
        .messages
        .iter()
        .rev()
        .find_map(|message| if let Message::Assistant(reply) = &**message { pick(reply) } else { None })
}

/// The last reply, or the code block that `arguments` name, and whether it is code.
fn reply_or_code(app: &App, command: &str, arguments: &str) -> Result<(String, bool)> {
    let reply = newest_reply(app, |reply| (!reply.text.trim().is_empty()).then(|| reply.text.trim().to_owned()));
    let reply = reply.ok_or_else(|| Error::usage("There is no reply yet."))?;
    let number = match text::first_word(arguments) {
        ("", _) => return Ok((reply, false)),
        ("code", "") => "1",
        ("code", number) | (number, "") => number,
        _ => "",
    };
    let (number, blocks) =
        (number.parse::<usize>().map_err(|_| misuse(command, arguments))?, markdown::code_blocks(&reply));
    let block = blocks.get(number.wrapping_sub(1));
    let block = block
        .ok_or_else(|| Error::usage(format!("The last reply has {}.", text::count(blocks.len(), "code block"))))?;
    // A closing newline would run a command as soon as it was pasted.
    Ok((block.trim_end_matches('\n').into(), true))
}

pub async fn last(app: &App, arguments: &str) -> Result<Flow> {
    let (text, is_code) = reply_or_code(app, "last", arguments)?;
    app.ui.report(if is_code { Report::Text(text) } else { Report::Markdown(text) });
    Ok(Flow::Continue)
}

pub async fn copy(app: &App, arguments: &str) -> Result<Flow> {
    Ok(Flow::Copy(reply_or_code(app, "copy", arguments)?.0))
}

pub async fn reasoning(app: &App, _: &str) -> Result<Flow> {
    let text = newest_reply(app, |reply| (!reply.reasoning.trim().is_empty()).then(|| reply.reasoning.clone()));
    app.ui.report(Report::Reasoning(text.unwrap_or_default()));
    Ok(Flow::Continue)
}

pub async fn show(app: &App, arguments: &str) -> Result<Flow> {
    let back =
        if arguments.is_empty() { 1 } else { arguments.parse::<usize>().map_err(|_| misuse("show", arguments))? };
    let messages = app.conversation().chat.lock().state().messages.clone();
    let calls = messages.iter().rev().flat_map(|message| {
        if let Message::Assistant(reply) = &**message { &reply.tool_calls[..] } else { &[] }.iter().rev()
    });
    let outputs = calls.filter(|call| call.name != "set_plan").filter_map(|call| {
        messages.iter().rev().find_map(|message| match &**message {
            Message::Tool(result) if result.call_id == call.id => Some((call, result)),
            _ => None,
        })
    });
    let Some((call, result)) = outputs.clone().nth(back.max(1) - 1) else {
        return Err(Error::usage(format!("This chat has {}.", text::count(outputs.count(), "tool output"))));
    };
    let subject = ["command", "pattern", "path", "name"]
        .iter()
        .find_map(|field| call.arguments[field].as_str())
        .unwrap_or_default();
    app.ui.report(Report::Output {
        call_id: call.id.clone(),
        title: format!("{} {subject}", call.name),
        text: result.text.clone(),
    });
    Ok(Flow::Continue)
}
