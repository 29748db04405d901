//! Drives the real executable against a scripted server, in a scratch home with a cleared environment.
//!
//! A test named `fault_NN_...` guards against a fault that users of other agents have met.

mod approvals;
mod chats;
mod docs;
mod files;
mod layers;
mod mentions;
mod network;
mod plain;
mod print_mode;
mod providers;
mod real_model;
mod recordings;
mod settings;
mod shell;
mod support;
mod terminal;
mod typing;
