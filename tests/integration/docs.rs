//! The parts of the manual that are written from the tables.

use std::path::Path;
use telex::config::table::SETTINGS;

const MARK: &str = "<!-- generated -->\n";

#[track_caller]
fn ends_with_generated(page: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let fresh = format!("{}{MARK}{generated}", text.split_once(MARK).unwrap().0);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, fresh).unwrap();
    }
    assert!(text == fresh, "docs/{page} is stale: run UPDATE_DOCS=1 cargo test");
}

#[test]
fn the_commands_page_is_current() {
    let mut table = "| Command | Does |\n|---|---|\n".to_owned();
    for command in telex::commands::all() {
        let aliases: String = command.aliases.iter().map(|alias| format!(", `/{alias}`")).collect();
        table += &format!("| `{}`{aliases} | {} |\n", command.usage().replace('|', "\\|"), command.help);
    }
    ends_with_generated("commands.md", &table);
}

#[test]
fn the_settings_page_is_current() {
    let mut table = "| Setting | Value | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    for setting in SETTINGS {
        let variable = setting.variable.map(|name| format!(". Also `{name}`")).unwrap_or_default();
        let (key, trust) = (setting.key.replace('*', "<name>"), if setting.needs_trust { " (trust)" } else { "" });
        let (value, default) = (setting.kind.expectation(), setting.default.trim_matches('"'));
        table += &format!("| `{key}`{trust} | {value} | {default} | {}{variable} |\n", setting.help);
    }
    ends_with_generated("settings.md", &table);
}
