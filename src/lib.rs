//! telex, a coding agent for the terminal. `docs/architecture.md` is the map of this code.

pub mod agent;
pub mod app;
pub mod cli;
pub mod commands;
pub mod config;
pub mod error;
pub mod gate;
pub mod headless;
pub mod http;
pub mod process;
pub mod protocol;
pub mod provider;
pub mod rank;
pub mod render;
pub mod repl;
pub mod session;
pub mod store;
pub mod text;
pub mod tools;
pub mod workspace;
