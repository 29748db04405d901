//! Putting a question to the user. None times out, and only a typed word agrees.

use super::desk::Desk;
use super::{Console, Typed, notify, terminal};
use crate::config::table;
use crate::protocol::{Answer, Level, Question};
use crate::render::safe;
use std::io;

pub fn alert(desk: &Desk, text: &str) {
    if desk.app.setup().settings.get(table::NOTIFY) {
        terminal::write(&notify::alert(text, &desk.app.launch.env, desk.look().plain));
    }
}

pub fn ask(desk: &Desk, console: &mut dyn Console, question: Question) -> io::Result<Answer> {
    // A question from a command that the user has just run needs no announcing.
    let interrupts_a_turn = desk.app.conversation().doing().is_some();
    if interrupts_a_turn || !matches!(question, Question::Pick { .. } | Question::Text { .. }) {
        console.set_typing_aside()?;
    }
    if let Question::Approve(approval) = &question {
        desk.transcript.lock().approval(approval);
    }
    desk.flush();
    if interrupts_a_turn {
        alert(desk, "telex needs an answer");
    }
    let answer = match question {
        Question::Approve(approval) => agree(desk, console, "Allow it?", Some(!approval.rules.is_empty()))?,
        Question::Confirm(text) => agree(desk, console, &format!("{} (yes or no)", safe::visible(&text)), None)?,
        Question::Pick { title, options } => {
            console.pick(&safe::inert(&title), &options)?.map_or(Answer::No, Answer::Choice)
        }
        Question::Text { prompt, initial, secret } => {
            let prompt = format!("{}{}", safe::inert(&prompt), if prompt.ends_with('?') { "" } else { ":" });
            console.read_answer(&prompt, &initial, secret)?.map_or(Answer::No, |typed| Answer::Text(typed.text))
        }
    };
    desk.transcript.lock().restart_timer();
    Ok(answer)
}

/// `approval` is `None` for a plain yes or no, and otherwise says whether "always" is on offer.
fn agree(desk: &Desk, console: &mut dyn Console, prompt: &str, approval: Option<bool>) -> io::Result<Answer> {
    loop {
        let Some(Typed { text, pasted }) = console.read_answer(prompt, "", false)? else { return Ok(Answer::No) };
        let word = text.trim().trim_end_matches(['.', '!']).to_lowercase();
        let was_typing = !desk.draft.lock().is_empty();
        let reminder = match word.as_str() {
            "n" | "no" => return Ok(Answer::No),
            "" => "Type yes or no, and then Enter.",
            "y" | "yes" | "a" | "always" if pasted => "A paste cannot agree. Type the answer.",
            // One letter may be the end of a word that was being typed when the question came.
            "y" | "a" if was_typing => "Type the whole word, as you were writing a message.",
            "y" | "yes" => return Ok(Answer::Yes),
            "a" | "always" if approval == Some(true) => return Ok(Answer::Always),
            "a" | "always" => "There is no rule to save for this. Type yes or no.",
            _ if text.trim() == "/stop" => {
                desk.app.interrupt();
                return Ok(Answer::No);
            }
            _ if approval.is_some() && !text.starts_with('/') => return Ok(Answer::Text(text.trim().into())),
            _ => {
                desk.draft.lock().add(&text);
                "That is now in your draft. Type yes or no first."
            }
        };
        desk.notice(Level::Info, reminder);
        desk.flush();
    }
}
