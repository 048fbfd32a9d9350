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
mod drift;
mod early_variables;
mod examples;
mod field_cases;
mod formats;
mod gates;
mod generated;
mod graph;
mod hidden_readers;
mod locks;
mod ordinary_files;
mod owners;
mod plan_window;
mod random;
mod recovery;
mod rehearsal;
mod report;
mod reuse;
mod review;
mod s3;
mod scanning;
mod scripts;
mod secrets;
mod settings;
mod shared;
mod states;
mod steps;
mod way_back;
mod workflows;
mod writers;
