//! Keeps the code of features apart from the code that starts telex.
//!
//! The kernel maps a program 64 KB at a time. Left mixed, a start touches most of the file, which
//! costs megabytes of memory and a page fault for each piece.

use std::env;
use std::io::{self, Write};

fn main() -> io::Result<()> {
    let variable = |name| env::var(name).unwrap_or_default();
    let script = format!("{}/src/link/layout.ld", variable("CARGO_MANIFEST_DIR"));
    // Not every linker reads such a script, so it is given only to the usual ones.
    let has_own_linker = !variable("RUSTC_LINKER").is_empty()
        || ["fuse-ld", "ld-path", "linker"].iter().any(|flag| variable("CARGO_ENCODED_RUSTFLAGS").contains(flag));
    writeln!(io::stdout(), "cargo::rerun-if-changed={script}")?;
    if variable("CARGO_CFG_TARGET_OS") == "linux" && variable("PROFILE") == "release" && !has_own_linker {
        writeln!(io::stdout(), "cargo::rustc-link-arg-bins=-T{script}")?;
    }
    Ok(())
}
