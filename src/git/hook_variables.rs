//! The variables with which git points a hook at its own repository.

use std::process::Command;

/// Those of `git rev-parse --local-env-vars` that are about one repository, and those that a hook on a server gets.
/// `GIT_CONFIG_COUNT` and `GIT_CONFIG_PARAMETERS` stay, as they do when git enters a submodule: CI passes credentials
/// for modules in them.
const HOOK_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Makes any git that the command runs find its repository by its folder. Otherwise the clone of a module, say, would
/// write to the index of the commit that is being made.
pub fn remove_hook_variables(command: &mut Command) -> &mut Command {
    HOOK_VARIABLES.iter().fold(command, |command, name| command.env_remove(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_variable_that_git_calls_local_is_removed_except_its_settings() {
        let listed = std::process::Command::new("git").args(["rev-parse", "--local-env-vars"]).output().unwrap();
        let listed = String::from_utf8(listed.stdout).unwrap();
        let kept: Vec<_> = listed.lines().filter(|name| !super::HOOK_VARIABLES.contains(name)).collect();
        assert_eq!(kept, ["GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"]);
    }
}
