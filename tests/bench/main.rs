//! `cargo bench` runs every case, and `cargo bench -- NAME` the ones named.

mod completion;
mod picker;
mod snapshot;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

struct Case {
    name: &'static str,
    about: &'static str,
    run: fn() -> io::Result<Vec<Row>>,
}

const CASES: &[Case] = &[
    Case { name: "completion", about: "one key of an @path, among 100,000 files", run: completion::run },
    Case { name: "picker", about: "the list of the model picker", run: picker::run },
    Case { name: "snapshot", about: "the snapshots that undo needs", run: snapshot::run },
];

/// One thing measured, at least once.
struct Row {
    label: String,
    times: Vec<Duration>,
}

fn main() -> io::Result<ExitCode> {
    // Cargo adds `--bench`.
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) = chosen.iter().find(|name| CASES.iter().all(|case| case.name != *name)) {
        let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
        writeln!(io::stderr(), "There is no case {unknown}. The cases are: {}.", names.join(", "))?;
        return Ok(ExitCode::from(2));
    }
    let mut out = io::stdout();
    for case in CASES.iter().filter(|case| chosen.is_empty() || chosen.iter().any(|name| name == case.name)) {
        writeln!(
            out,
            "\n{}: {}\n{:<56}{:>8}{:>11}{:>11}",
            case.name, case.about, "", "samples", "median ms", "worst ms"
        )?;
        for Row { label, mut times } in (case.run)()? {
            times.sort_unstable();
            let [median, worst] = [times.len() / 2, times.len() - 1].map(|index| times[index].as_secs_f64() * 1e3);
            writeln!(out, "{label:<56}{:>8}{median:>11.2}{worst:>11.2}", times.len())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
