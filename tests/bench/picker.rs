//! The time to build the model picker's list.

use crate::Row;
use std::hint::black_box;
use std::io;
use std::sync::Arc;
use std::time::Instant;
use telex::config::{Dirs, Env, Project, Settings};
use telex::error::Result;
use telex::provider::catalogue::menu;
use telex::provider::ledger::Ledger;
use telex::provider::{Overrides, Providers, Services, rows};

const ROUNDS: usize = 50;

pub fn run() -> io::Result<Vec<Row>> {
    let scratch = tempfile::tempdir()?;
    let every_key = rows::ROWS.iter().flat_map(|row| row.variables).copied().collect();
    let measure = |keys: Vec<&str>| -> Result<Row> {
        let home = scratch.path().to_string_lossy();
        let env: Env = keys.into_iter().map(|name| (name, "unused")).chain([("HOME", &*home)]).collect();
        let dirs = Dirs::new(&env)?;
        let settings = Settings::load(&dirs, &Project { root: scratch.path(), trusted: &|| Ok(false) }, &env, &[])?;
        let services = Arc::new(Services {
            known: Default::default(),
            http: Arc::default(),
            ledger: Arc::new(Ledger::new(None)),
            dirs,
            env,
        });
        let providers = Providers::new(&settings, &Default::default(), &Overrides::default(), services)?;
        let build = || menu::choices(&providers, &[], None);
        let time = |_| {
            let began = Instant::now();
            black_box(build());
            began.elapsed()
        };
        let times = (0..ROUNDS).map(time).collect();
        Ok(Row { label: format!("{} models", build().len()), times })
    };
    [vec!["OPENROUTER_API_KEY"], every_key].into_iter().map(|keys| measure(keys).map_err(io::Error::other)).collect()
}
