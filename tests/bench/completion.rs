//! The time from a key to its completions.

use crate::Row;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};
use telex::workspace::Workspace;
use telex::workspace::paths::PathIndex;

const WORDS: [&str; 10] =
    ["server", "client", "render", "session", "parser", "storage", "network", "Testing", "internal", "resources"];
const LIMIT: usize = 20;
const ROUNDS: usize = 5;
/// Enough for a walk of the tree to end.
const SETTLING: Duration = Duration::from_secs(2);

const QUERIES: [(&str, &str); 7] = [
    ("short", "mainrs"),
    ("long", "packages/server/render/parser/session_storage"),
    ("long and scattered", "pkgsrvrrndrprsrsessionrs"),
    ("no match", "zqxjzqxj"),
    ("common letters", "esreeserrs"),
    ("in every path", "packagesrs"),
    ("folder of 10,000", "flat/item_9999"),
];

pub fn run() -> io::Result<Vec<Row>> {
    let scratch = tempfile::tempdir()?;
    generate(scratch.path())?;
    let workspace = Workspace::new(scratch.path(), scratch.path()).map_err(io::Error::other)?;
    let first_key = |_| type_out(&PathIndex::new(&workspace), "m");
    let mut rows = vec![Row { label: "first key".into(), times: (0..ROUNDS).flat_map(first_key).collect() }];

    let index = PathIndex::new(&workspace);
    let type_all = || QUERIES.iter().flat_map(|(_, query)| type_out(&index, query)).collect();
    rows.push(Row { label: "from the start of indexing".into(), times: type_all() });
    thread::sleep(SETTLING);
    assert_eq!(index.complete("mainrs", LIMIT)[0], "src/main.rs");
    for (kind, query) in QUERIES {
        let times = (0..ROUNDS).flat_map(|_| type_out(&index, query)).collect();
        rows.push(Row { label: format!("{kind}: {query}"), times });
    }
    index.mark_stale();
    rows.push(Row { label: "from the start of indexing again".into(), times: type_all() });
    Ok(rows)
}

fn type_out(index: &PathIndex, query: &str) -> Vec<Duration> {
    let time_key = |length| {
        let began = Instant::now();
        black_box(index.complete(telex::text::head(query, length), LIMIT));
        began.elapsed()
    };
    (1..=query.len()).map(time_key).collect()
}

/// 90,000 files in 1,000 folders, and 10,000 in one.
fn generate(top: &Path) -> io::Result<()> {
    let word = |number: usize| WORDS[number % WORDS.len()];
    for folder in [".git", "src", "flat"] {
        fs::create_dir(top.join(folder))?;
    }
    fs::write(top.join(".gitignore"), "/target\n*.log\nnode_modules/\n**/build/*.o\n")?;
    fs::write(top.join("src/main.rs"), "")?;
    for number in 0..1000 {
        let folder = top.join(format!("packages/{}/{}/{}", word(number / 100), word(number / 10), word(number)));
        fs::create_dir_all(&folder)?;
        (0..90).try_for_each(|file| {
            fs::write(folder.join(format!("{}_{}_{number}.rs", word(file / 10), word(file))), "")
        })?;
    }
    (0..10_000).try_for_each(|number| fs::write(top.join(format!("flat/item_{number}.json")), ""))
}
