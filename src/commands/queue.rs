//! Commands about input: what waits, stopping, and other ways to write a message.

use super::{Flow, misuse};
use crate::agent::Waiting;
use crate::app::App;
use crate::error::{Error, Result};
use crate::protocol::{Prompt, Report};
use crate::text;

pub async fn run(app: &App, arguments: &str) -> Result<Flow> {
    let mut queue = app.inbox.waiting.lock();
    let mut withdraw = |number: &str| {
        let number =
            if number.is_empty() { queue.len() } else { number.parse().map_err(|_| misuse("queue", arguments))? };
        if !(1..=queue.len()).contains(&number) {
            return Err(Error::usage("There is no such message in the queue.")
                .hint("/queue lists what waits. It may just have been sent."));
        }
        Ok(queue.remove(number - 1).prompt.text)
    };
    match text::first_word(arguments) {
        ("edit", number) => return withdraw(number).map(Flow::Draft),
        ("rm" | "remove" | "withdraw", number) if number != "all" => {
            app.ui.say(format!("Withdrew: {}", withdraw(number)?))
        }
        ("clear" | "rm", _) => {
            app.ui.say(format!("Withdrew {}.", text::count(std::mem::take(&mut *queue).len(), "message")))
        }
        ("" | "list" | "run", "") if queue.is_empty() => app.ui.say("Nothing is waiting."),
        ("run", "") => return Ok(Flow::RunQueue),
        ("" | "list", "") => {
            let row = |(index, waiting): (usize, &Waiting)| {
                (
                    format!("{} {}", index + 1, if waiting.steers { "at the next step" } else { "after the turn" }),
                    waiting.prompt.text.clone(),
                )
            };
            app.ui.report(Report::Rows(String::new(), queue.iter().enumerate().map(row).collect()));
        }
        ("add", "") => return Err(misuse("queue", arguments)),
        (word, rest) => {
            queue.push(Waiting { prompt: Prompt::new(if word == "add" { rest } else { arguments }), steers: false });
            app.ui.info("Queued. /queue lists what waits.");
        }
    }
    Ok(Flow::Continue)
}

pub async fn stop(app: &App, _: &str) -> Result<Flow> {
    if app.conversation().doing().is_none() {
        app.ui.say("No turn is running.");
    }
    app.interrupt();
    Ok(Flow::Continue)
}

pub async fn edit(_: &App, text: &str) -> Result<Flow> {
    Ok(Flow::Edit(text.into()))
}

pub async fn paste(_: &App, _: &str) -> Result<Flow> {
    Ok(Flow::PasteImage)
}
