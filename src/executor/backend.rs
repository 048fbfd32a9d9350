//! What `init` has set up, against what the stack's code and settings say.

use super::session::Session;
use crate::config;
use crate::finding::{Code, Finding, Result, join, note, warning};
use crate::graph::{Stack, missing_lock_setting};
use crate::hcl::Value;
use crate::tf::{Workdir, ignored_variables};

/// Says where the engine does not get what the stack's settings and lock file would suggest.
pub fn remark_on_setup(session: &Session<'_>, workdir: &Workdir, stack: &Stack) {
    let is_obeyed = |name: &&String| *name == "TF_WORKSPACE";
    let ignored: Vec<_> = ignored_variables(&stack.settings.env).filter(|name| !is_obeyed(name)).collect();
    if !ignored.is_empty() {
        let finding =
            warning!(IgnoredSetting, "{} in the `env` of {stack} is not passed on to the engine", join(ignored));
        let hint = "It would change a plan unseen. Take it out; a rule has `var_files`, `vars` and `backend_files`.";
        session.remark(finding.stack(&stack.id).file(config::FILE_NAME).hint(hint));
    }
    let unpinned = workdir.unpinned_providers();
    if !unpinned.is_empty() {
        let finding = note!(NoLockFile, "{stack} is run with {}, which its lock file does not pin", join(unpinned));
        let hint = format!("Run `{} init` there, and commit .terraform.lock.hcl.", workdir.engine().keyword());
        session.remark(finding.stack(&stack.id).hint(hint));
    }
}

/// What the backend that `init` set up lacks in order to lock, whichever way its settings came.
pub fn lock_setting_to_add(session: &Session<'_>, workdir: &Workdir, stack: &Stack) -> Option<&'static str> {
    let (kind, settings) = workdir.backend_in_use()?;
    let has = |name: &str| match name.strip_prefix('$') {
        Some(variable) => {
            stack.settings.env.contains_key(variable) || session.project.options.environment.contains_key(variable)
        }
        None => !(settings[name].is_null() || settings[name] == false || settings[name] == ""),
    };
    missing_lock_setting(&kind, &Value::from_json(&settings), has)
}

/// The graph, and so the window's scope, holds only if `init` arrived where the scan did.
pub fn check_backend(session: &Session<'_>, workdir: &Workdir, stack: &Stack) -> Result<()> {
    let (kind, settings) = workdir.backend_in_use().unwrap_or(("local".into(), serde_json::Value::Null));
    let workspace = stack.settings.workspace.as_deref().map_or(Value::Null, Value::text);
    let in_use = stack.locate(&session.project.root, &Value::text(&kind), &Value::from_json(&settings), &workspace);
    if in_use.may_be(&stack.location, &[]) {
        return Ok(());
    }
    let message =
        format!("the code and settings of {stack} name the state {}, but `init` set up {in_use}", stack.location);
    let hint = "Something else configures the backend, such as a wrapper or a generated file. Put the same settings into tforch.yaml.";
    let finding = Finding::error(Code::BackendMismatch, message).stack(&stack.id).hint(hint);
    Err(finding.at(&stack.backend.place).into())
}
