//! Turning events into strings. Nothing here touches a terminal.

pub mod activity;
pub mod diff;
pub mod safe;
mod theme;

pub use theme::{Look, Theme};
