//! The instructions at the head of every request. Nothing in them changes with time.

use crate::workspace::Workspace;

const DEFAULT: &str = include_str!("instructions.md");

pub fn instructions(workspace: &Workspace, replacement: Option<&str>, addition: Option<&str>) -> String {
    let repository = if workspace.is_repository { "in a git repository" } else { "not in a git repository" };
    let facts = format!(
        "System: {}. Shell: bash. Current folder: {} ({repository}).",
        std::env::consts::OS,
        workspace.cwd.display()
    );
    let parts = [Some(replacement.unwrap_or(DEFAULT)), Some(&facts), addition];
    parts.into_iter().flatten().map(str::trim).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
