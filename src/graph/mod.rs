//! Stacks, where their states are, and who reads which output of whom.

mod renames;
mod stack_match;

pub use renames::{FormerIds, rename_stacks, renamed_stacks};
pub use stack_match::StackMatch;

pub use crate::scan::{
    Confidence, Edge, Flows, Guard, Habit, HabitKind, Input, Kind, Location, Outline, Output, REFERENCE_TYPES, Read,
    Readers, Reference, Repetition, Source, Stack, StackGraph, Target, TypeChange, Usage, is_code_file, is_credential,
    is_credential_in, is_data_source, is_data_store, is_identifying, key_setting, looks_generated,
    missing_lock_setting, secrets_in_urls, without_version, written_credentials,
};
