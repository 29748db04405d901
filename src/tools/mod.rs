//! The built-in tools, one file each.

mod ask_user;
mod delete_path;
mod edit_file;
mod fetch_url;
mod list_files;
mod plan_mode;
mod read_file;
mod run_command;
mod search_files;
mod set_plan;
mod web;
mod web_search;
mod write_file;

use crate::agent::{Tool, Toolbox, USE_TOOL};
use crate::error::{Error, Result};
use crate::text;

pub const ALL: &[Tool] = &[
    read_file::TOOL,
    write_file::TOOL,
    edit_file::TOOL,
    run_command::TOOL,
    search_files::TOOL,
    list_files::TOOL,
    set_plan::TOOL,
    delete_path::TOOL,
    ask_user::TOOL,
    plan_mode::TOOL,
    fetch_url::TOOL,
    web_search::TOOL,
];

/// The most text that one result holds.
const MAX_OUTPUT_BYTES: usize = 50_000;

/// `--tools`, `--exclude-tools` and `--no-tools`.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub only: Option<Vec<String>>,
    pub except: Vec<String>,
}

impl Filter {
    pub fn toolbox(&self) -> Result<Toolbox> {
        let names = || ALL.iter().map(|tool| tool.name);
        let is_known = |name: &str| name.is_empty() || name == USE_TOOL || ALL.iter().any(|tool| tool.answers_to(name));
        if let Some(unknown) = self.only.iter().flatten().chain(&self.except).find(|name| !is_known(name.trim())) {
            return Err(Error::usage(format!("There is no tool \"{unknown}\".")).hint(
                match text::nearest(unknown, names()) {
                    Some(meant) => format!("Did you mean \"{meant}\"?"),
                    None => format!("The tools are {}.", names().collect::<Vec<_>>().join(", ")),
                },
            ));
        }
        let named = |tool: &Tool, names: &[String]| names.iter().any(|name| tool.answers_to(name.trim()));
        // Excluding `use_tool` excludes what it reaches.
        let excluded = |tool: &Tool| {
            named(tool, &self.except) || (!tool.direct && self.except.iter().any(|name| name == USE_TOOL))
        };
        let chosen =
            ALL.iter().filter(|tool| self.only.as_ref().is_none_or(|only| named(tool, only)) && !excluded(tool));
        Ok(Toolbox(chosen.map(|tool| Tool { direct: tool.direct || self.only.is_some(), ..tool.clone() }).collect()))
    }
}
