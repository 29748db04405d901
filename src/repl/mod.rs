//! The interactive front end.

use crate::app::App;
use crate::commands::{self, Flow, Input, wizard};
use crate::error::{Cannot, Result};
use crate::process::Signals;
use crate::protocol::{Answer, Event, Frontend, Level, Question, Ui};
use crate::render::{Look, Theme, activity, safe};
use futures_util::future::BoxFuture;
use reedline::{DefaultPrompt, DefaultPromptSegment, FileBackedHistory, Reedline, Signal};
use std::io::{self, Write};
use std::sync::Arc;
use tokio::runtime::Runtime;

struct Terminal(Look);

fn write(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
}

impl Frontend for Terminal {
    fn emit(&self, event: Event) {
        write(&match event {
            Event::Text(delta) => safe::inert(&delta).into_owned(),
            Event::MessageEnd(reply) if !reply.text.is_empty() => "\n".into(),
            Event::ToolStart(start) => activity::tool_start(&start),
            Event::ToolEnd(end) => activity::tool_end(&end),
            Event::Plan(steps) => activity::plan(&steps),
            Event::Retry(text) => activity::notice(Level::Warning, &text, &self.0),
            Event::Notice(level, text) => activity::notice(level, &text, &self.0),
            Event::Report(report) => activity::report(&report, &self.0),
            _ => return,
        });
    }

    fn is_attended(&self) -> bool {
        true
    }

    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        let typed = |prompt: &str| dialoguer::Input::<String>::new().with_prompt(safe::visible(prompt));
        let agreed = |prompt: &str| {
            let answer = typed(&format!("{prompt} (yes or no)")).interact()?;
            Ok(if matches!(answer.trim(), "y" | "yes") { Answer::Yes } else { Answer::No })
        };
        let answer = match question {
            Question::Approve(approval) => {
                write(&activity::approval(&approval, &self.0));
                agreed("Allow it?")
            }
            Question::Confirm(text) => agreed(&text),
            Question::Pick { title, options } => {
                let labels = options.iter().map(|option| safe::inert(&option.label));
                let picked = dialoguer::FuzzySelect::new()
                    .with_prompt(safe::inert(&title))
                    .items(labels)
                    .default(0)
                    .interact_opt();
                picked.map(|index| index.map_or(Answer::No, Answer::Choice))
            }
            Question::Text { prompt, secret: true, .. } => {
                dialoguer::Password::new().with_prompt(prompt).allow_empty_password(true).interact().map(Answer::Text)
            }
            Question::Text { prompt, initial, .. } => {
                typed(&prompt).with_initial_text(initial).interact_text().map(Answer::Text)
            }
        };
        Box::pin(async { answer.unwrap_or(Answer::No) })
    }
}

pub fn run(
    runtime: Runtime,
    assemble: impl FnOnce(Ui) -> Result<Arc<App>>,
    mut first: Option<Input>,
    stays: bool,
) -> Result<u8> {
    let app = assemble(Ui(Arc::new(Terminal(Look { plain: false, theme: Theme::coloured(), width: 80 }))))?;
    let history = FileBackedHistory::with_file(1000, app.launch.dirs.data.join("history")).unwrap_or_default();
    let mut editor = Reedline::create().with_history(Box::new(history));
    runtime.block_on(async {
        let mut signals = Signals::new()?;
        if stays && app.setup().providers.is_blank() {
            wizard::run(&app).await?;
        }
        loop {
            let model = app.model().map_or("no model".into(), |model| model.name());
            let prompt = DefaultPrompt::new(DefaultPromptSegment::Basic(model), DefaultPromptSegment::Empty);
            let input = match first.take() {
                Some(input) => input,
                None if !stays => break,
                None => match editor.read_line(&prompt).cannot("read", "the terminal")? {
                    Signal::Success(line) if !line.trim().is_empty() => Input::Typed(line),
                    Signal::CtrlD => break,
                    _ => continue,
                },
            };
            let mut work = std::pin::pin!(commands::submit(&app, input));
            let result = loop {
                tokio::select! {
                    result = &mut work => break result,
                    _ = signals.next() => app.interrupt(),
                }
            };
            match result {
                Ok(Flow::Exit) => break,
                Ok(Flow::Continue) => {}
                Err(error) if !stays => return Err(error),
                Err(error) => app.ui.error(&error),
            }
        }
        app.conversation().close().await;
        Ok(0)
    })
}
