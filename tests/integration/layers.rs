//! The import order of `docs/architecture.md`.

use std::path::Path;

/// A module imports only from rows after its own.
const ROWS: &[&[&str]] = &[
    &["main", "lib"],
    &["cli"],
    &["repl", "headless"],
    &["commands"],
    &["render"],
    &["app"],
    &["tools"],
    &["agent"],
    &["gate"],
    &["provider", "session", "workspace"],
    &["config"],
    &["protocol"],
    &["store", "process", "http", "rank"],
    &["text"],
    &["error"],
];

fn row(module: &str) -> usize {
    ROWS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} has no row"))
}

/// The modules that a file names after `crate::`, in braces or not.
fn imports(source: &str) -> Vec<&str> {
    fn name(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(name).filter(|name| !name.is_empty()).collect()
}

#[test]
fn modules_import_only_from_below() {
    assert_eq!(imports("use crate::{text, store::read}; crate::http::get()"), ["text", "store", "http"]);
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&src).flatten().filter(|entry| entry.path().extension().is_some_and(|e| e == "rs"));
    let mut checked = 0;
    for file in files {
        let relative = file.path().strip_prefix(&src).unwrap();
        let module = Path::new(relative.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        for import in imports(&std::fs::read_to_string(file.path()).unwrap()) {
            assert!(import == module || row(import) > row(module), "{} imports {import}", relative.display());
            checked += 1;
        }
    }
    assert!(checked > 100);
}
