//! Drives the real executable against a scripted server, in a scratch home with a cleared environment.
//!
//! A test named `fault_NN_...` guards against a fault that users of other agents have met.

mod approvals;
mod chats;
mod docs;
mod files;
mod gate;
mod hooks;
mod layers;
mod mentions;
mod network;
mod plain;
mod print_mode;
mod providers;
mod real_model;
mod recordings;
mod sandbox;
mod settings;
mod shell;
mod support;
mod terminal;
mod typing;
mod undo;
