//! Drives the real executable against a scripted server, in a scratch home with a cleared environment.
//!
//! A test named `fault_NN_...` guards against a fault that users of other agents have met.

mod approvals;
mod catalogue;
mod chats;
mod costs;
mod crossing;
mod docs;
mod files;
mod gate;
mod hooks;
mod layers;
mod local;
mod mentions;
mod network;
mod plain;
mod print_mode;
mod providers;
mod real_model;
mod recordings;
mod recovery;
mod responses;
mod sandbox;
mod settings;
mod shell;
mod sign_in;
mod support;
mod switching;
mod terminal;
mod typing;
mod undo;
mod web;
mod wires;
