//! From arguments to a front end, and from its outcome to an exit code.

mod args;

use crate::app::{App, Launch, preview};
use crate::commands::{self, Flow, Input};
use crate::config::Env;
use crate::error::{Cannot, Error, Result};
use crate::headless::{self, Printer};
use crate::process::{Signals, runner};
use crate::protocol::{Attachment, Prompt, Ui};
use crate::repl;
use args::Args;
use clap::FromArgMatches;
use std::io::{self, IsTerminal};
use std::sync::Arc;

/// What the words on the command line ask for.
enum Task {
    Chat(String),
    /// A slash command's line.
    Command(String),
    Preview,
}

impl Task {
    fn new(args: &Args) -> Self {
        let line = args.text.join(" ");
        match args.text.first().filter(|_| !args.print).map(String::as_str) {
            Some("preview") if args.text.len() == 1 => Self::Preview,
            Some(word)
                if commands::all().any(|command| command.from_shell && (command.name == word || word == "models")) =>
            {
                Self::Command(format!("/{line}{}", if args.all { " --all" } else { "" }))
            }
            _ => Self::Chat(line),
        }
    }
}

pub fn main() -> u8 {
    if std::env::args_os().nth(1).is_some_and(|first| first == runner::ARGUMENT) {
        return runner::serve().is_err().into();
    }
    let args = Args::from_arg_matches_mut(&mut Args::parser().get_matches()).unwrap_or_else(|error| error.exit());
    let options = headless::Options { json: args.json, stream: args.stream, quiet: args.quiet, yes: args.yes };
    let printer = Arc::new(Printer::new(options));
    match run(&args, &printer) {
        Ok(code) => code,
        Err(error) => printer.end(Err(error), None),
    }
}

fn run(args: &Args, printer: &Arc<Printer>) -> Result<u8> {
    let (task, mut flags) = (Task::new(args), args.flags()?);
    let scratch = matches!(task, Task::Preview).then(preview::project).transpose()?;
    flags.no_session |= scratch.is_some();
    let cwd = scratch.as_ref().map_or_else(std::env::current_dir, |folder| Ok(folder.path().into()));
    let launch = Launch::new(Env::capture(), &cwd.cannot("open", "the current folder")?, flags)?;
    let setup = match (launch.load(), &task) {
        (Err(error), Task::Command(line)) => {
            let arguments = line.strip_prefix("/config ").unwrap_or_default();
            commands::without_settings(&launch, &Ui(printer.clone()), arguments).unwrap_or(Err(error))?;
            return Ok(printer.end(launch.load().map(drop), None));
        }
        (setup, _) => setup?,
    };
    let is_attended = !args.wants_print() && io::stdin().is_terminal() && io::stdout().is_terminal();
    let (input, stays) = match &task {
        Task::Preview => (Some(Input::Message(Prompt::new(preview::PROMPT))), false),
        Task::Command(line) => (Some(Input::Typed(line.clone())), false),
        Task::Chat(text) if is_attended => ((!text.trim().is_empty()).then(|| Input::Typed(text.clone())), true),
        Task::Chat(text) => (Some(print_input(text, args.no_stdin)?), false),
    };
    let assemble = |ui| {
        let app = App::new(launch, setup, ui)?;
        if scratch.is_some() {
            preview::install(&app)?;
        }
        Ok(app)
    };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start", "the event loop")?;
    match input {
        Some(input) if !is_attended => {
            let code = runtime.block_on(print(assemble(Ui(printer.clone()))?, input, printer));
            // A search that was abandoned may still be running.
            runtime.shutdown_background();
            code
        }
        input => repl::run(runtime, assemble, input, stays),
    }
}

fn print_input(text: &str, no_stdin: bool) -> Result<Input> {
    if commands::split(text).is_some() {
        return Ok(Input::Typed(text.into()));
    }
    let piped = if no_stdin || io::stdin().is_terminal() { None } else { headless::piped_input()? };
    match (text.trim().is_empty(), piped) {
        (true, None) => Err(Error::usage("There is no prompt.")
            .hint("Give one as an argument, as in telex -p \"explain main.rs\", or pipe it in.")),
        (true, Some(piped)) => Ok(Input::Piped(piped.trim_end().into())),
        (false, piped) => {
            let attachments = piped.map(|piped| Attachment::new("stdin", "", piped)).into_iter().collect();
            Ok(Input::Message(Prompt { attachments, ..Prompt::new(text) }))
        }
    }
}

async fn print(app: Arc<App>, input: Input, printer: &Printer) -> Result<u8> {
    let mut signals = Signals::new()?;
    printer.begin(&app);
    let mut work = std::pin::pin!(async {
        match commands::submit(&app, input).await? {
            Flow::Send(line) => commands::submit(&app, Input::Message(Prompt::new(line))).await,
            flow => Ok(flow),
        }
    });
    let (finished, signal) = tokio::select! {
        result = &mut work => (Some(result), None),
        signal = signals.next() => (None, Some(signal)),
        () = printer.closed.cancelled() => (None, None),
    };
    // An interrupted turn still has to give its calls their results.
    app.interrupt();
    let result = match finished {
        Some(result) => result,
        None => work.await,
    };
    app.close_chat().await;
    let result = result.and_then(|flow| match flow {
        Flow::Continue | Flow::Exit => Ok(()),
        _ => Err(Error::usage("That command works only at the prompt.")
            .hint("Run telex without -p. /last prints the last reply.")),
    });
    Ok(printer.end(result, signal))
}
