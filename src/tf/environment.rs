//! The variables that an engine gets.

use std::collections::BTreeMap;
use std::process::Command;

use crate::config::steers_the_engine;

/// Those that would change what a plan means without showing in it.
pub fn ignored_variables(environment: &BTreeMap<String, String>) -> impl Iterator<Item = &String> {
    environment.keys().filter(|name| steers_the_engine(name))
}

/// Gives a command the environment that tforch has `inherited` with a stack's `own` on top, less what is ignored.
pub(super) fn pass_environment(
    command: &mut Command,
    inherited: &BTreeMap<String, String>,
    own: &BTreeMap<String, String>,
) {
    command.envs(own);
    for name in ignored_variables(inherited).chain(ignored_variables(own)) {
        command.env_remove(name);
    }
    // Without a file of its own, a debug log would bury the engine's errors.
    if own.get("TF_LOG_PATH").or(inherited.get("TF_LOG_PATH")).is_none_or(String::is_empty) {
        command.env_remove("TF_LOG").env_remove("TF_LOG_CORE").env_remove("TF_LOG_PROVIDER");
    }
    command.env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0").env("CHECKPOINT_DISABLE", "1");
}
