//! Tests of the `tforch` binary, against real engines and real backends on loopback.

#[macro_use]
mod support;

mod aws;
mod bad_input;
mod baseline;
mod check;
mod checklist;
mod diagrams;
mod docs;
mod examples;
mod field_cases;
mod formats;
mod gates;
mod graph;
mod hidden_readers;
mod locks;
mod plan_window;
mod random;
mod recovery;
mod rehearsal;
mod s3;
mod scanning;
mod scripts;
mod secrets;
mod settings;
mod states;
mod steps;
mod way_back;
mod writers;
