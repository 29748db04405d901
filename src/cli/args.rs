//! The command line, declared once.

use crate::app::Flags;
use crate::commands;
use crate::config::{Entry, Origin, table};
use crate::error::Result;
use crate::provider::Overrides;
use crate::tools::Filter;
use clap::{CommandFactory, Parser};

/// A coding agent for the terminal. It reads, edits and runs code with any model.
#[derive(Debug, Parser)]
#[command(
    name = "telex",
    version,
    args_override_self = true,
    override_usage = "telex [OPTIONS] [TEXT]...\n       telex [OPTIONS] <COMMAND> [ARGUMENTS]..."
)]
pub struct Args {
    /// The first message
    #[arg(allow_negative_numbers = true)]
    pub text: Vec<String>,

    /// Plain text, for screen readers and simple terminals
    #[arg(long)]
    plain: bool,

    /// With logout: remove settings and chats too
    #[arg(long, hide = true)]
    pub all: bool,

    /// Print the answer and exit. Implied when stdin is not a terminal
    #[arg(short, long, help_heading = "Print mode")]
    pub print: bool,
    /// Write events as JSON, one a line
    #[arg(long, help_heading = "Print mode")]
    pub json: bool,
    /// Write all text as it arrives
    #[arg(long, help_heading = "Print mode")]
    pub stream: bool,
    /// Leave only warnings and errors on stderr
    #[arg(short, long, help_heading = "Print mode")]
    pub quiet: bool,
    /// Do not read piped input
    #[arg(long, help_heading = "Print mode")]
    pub no_stdin: bool,
    /// Agree to a slash command's own confirmation, never a tool's
    #[arg(short, long, help_heading = "Print mode")]
    pub yes: bool,

    /// Continue this project's newest chat
    #[arg(short, long = "continue", help_heading = "Chats")]
    continue_newest: bool,
    /// Continue the chat with this id
    #[arg(short, long, value_name = "ID", num_args = 0..=1, default_missing_value = "", conflicts_with = "continue_newest", help_heading = "Chats")]
    resume: Option<String>,
    /// Store nothing
    #[arg(long, help_heading = "Chats")]
    no_session: bool,

    /// provider/model, or a model of the current provider
    #[arg(short, long, help_heading = "Model")]
    model: Option<String>,
    /// A saved model with its options
    #[arg(long, value_name = "NAME", conflicts_with = "model", help_heading = "Model")]
    profile: Option<String>,
    /// The provider to use
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    provider: Option<String>,
    /// An endpoint's address, up to /chat/completions
    #[arg(long, value_name = "URL", help_heading = "Model")]
    base_url: Option<String>,
    /// The key for this run. Other users can see it in the process list; prefer TELEX_API_KEY
    #[arg(long, value_name = "KEY", help_heading = "Model")]
    api_key: Option<String>,
    /// Reasoning effort: off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", help_heading = "Model")]
    thinking: Option<String>,
    /// Sampling temperature
    #[arg(long, value_name = "T", help_heading = "Model")]
    temperature: Option<String>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", help_heading = "Model")]
    max_tokens: Option<String>,
    /// Replace the built-in instructions
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Model")]
    system_prompt: Option<String>,
    /// Add to the instructions
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Model")]
    append_system_prompt: Option<String>,

    /// What runs unasked: default, normal, plan or yolo
    #[arg(long, help_heading = "Permissions and limits")]
    mode: Option<String>,
    /// Run everything without asking
    #[arg(long, conflicts_with = "mode", help_heading = "Permissions and limits")]
    yolo: bool,
    /// Run what matches this rule unasked, such as 'run_command(cargo test *)'
    #[arg(long, value_name = "RULE", help_heading = "Permissions and limits")]
    allow: Vec<String>,
    /// Treat this folder as part of the workspace
    #[arg(long, value_name = "DIR", help_heading = "Permissions and limits")]
    add_dir: Vec<std::path::PathBuf>,
    /// Trust this project's own settings, for this run
    #[arg(long, help_heading = "Permissions and limits")]
    trust: bool,
    /// Offer only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Permissions and limits")]
    tools: Option<Vec<String>>,
    /// Offer every tool but these
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Permissions and limits")]
    exclude_tools: Vec<String>,
    /// Offer no tools
    #[arg(long, conflicts_with = "tools", help_heading = "Permissions and limits")]
    no_tools: bool,
    /// The most model requests in one turn
    #[arg(long, value_name = "N", help_heading = "Permissions and limits")]
    max_steps: Option<String>,
    /// Stop once this run has cost this many dollars
    #[arg(long, value_name = "USD", help_heading = "Permissions and limits")]
    max_cost: Option<String>,
}

impl Args {
    /// The parser, with the commands of the table in its help.
    pub fn parser() -> clap::Command {
        let rows = commands::all().filter(|command| command.from_shell).map(|command| (command.name, command.help));
        let rows = rows.chain([("preview", "Watch telex fix a bug, with no key or network")]);
        Self::command()
            .after_help(rows.fold("Commands:".to_owned(), |text, (name, help)| format!("{text}\n  {name:<10}{help}")))
    }

    pub fn wants_print(&self) -> bool {
        self.print || self.json || self.stream
    }

    pub fn flags(&self) -> Result<Flags> {
        let profile = self.profile.as_ref().map(|name| format!("profile:{name}"));
        let settings = [
            ("--model", table::MODEL.name, self.model.as_deref().or(profile.as_deref())),
            ("--thinking", table::THINKING.name, self.thinking.as_deref()),
            ("--temperature", table::TEMPERATURE.name, self.temperature.as_deref()),
            ("--max-tokens", table::MAX_TOKENS.name, self.max_tokens.as_deref()),
            ("--system-prompt", table::SYSTEM_PROMPT.name, self.system_prompt.as_deref()),
            ("--mode", table::MODE.name, self.mode.as_deref().or(self.yolo.then_some("yolo"))),
            ("--plain", table::PLAIN.name, self.plain.then_some("true")),
            ("--max-cost", table::MAX_COST.name, self.max_cost.as_deref().map(|amount| amount.trim_start_matches('$'))),
            ("--max-steps", table::MAX_STEPS.name, self.max_steps.as_deref()),
        ];
        let given =
            settings.into_iter().filter_map(|(flag, key, text)| Some(Entry::parse(key, text?, Origin::Flag, flag)));
        Ok(Flags {
            settings: given
                .chain(
                    [Entry::parse(
                        table::ALLOW.name,
                        &serde_json::json!(self.allow).to_string(),
                        Origin::Flag,
                        "--allow",
                    )]
                    .into_iter()
                    .filter(|_| !self.allow.is_empty()),
                )
                .collect::<Result<_>>()?,
            provider: Overrides {
                provider: self.provider.clone(),
                base_url: self.base_url.clone(),
                api_key: self.api_key.clone(),
            },
            tools: Filter {
                only: self.tools.clone().or(self.no_tools.then(Vec::new)),
                except: self.exclude_tools.clone(),
            },
            append_system_prompt: self.append_system_prompt.clone(),
            add_dirs: self.add_dir.clone(),
            trust: self.trust,
            no_session: self.no_session,
            resume: self.resume.clone().or(self.continue_newest.then(String::new)),
        })
    }
}
