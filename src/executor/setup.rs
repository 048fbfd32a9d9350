//! From a stack's settings to the way in which its engine is run, and the check that both mean the same state.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use super::Workbench;
use crate::finding::{Code, Finding, Result, join};
use crate::graph::{Stack, missing_lock_setting};
use crate::hcl::Value;
use crate::tf::{Engine, Setup, Workdir, ignored_variables};
use crate::{config, files};

impl Workbench<'_> {
    pub fn engine(&self, stack: &Stack) -> Result<Rc<Engine>> {
        let choice = self.project.engine_choice(stack);
        let known = self.engines.borrow().get(&choice).cloned();
        let engine = known.map_or_else(|| self.project.engine(&choice).map(Rc::new), Ok)?;
        self.engines.borrow_mut().insert(choice, engine.clone());
        Ok(engine)
    }

    /// The names and versions of these stacks' engines. It fails if one of them is missing.
    pub fn engines_of(&self, stacks: &[&str]) -> Result<String> {
        let names = stacks.iter().map(|id| Ok(self.engine(self.project.stack(id))?.to_string()));
        Ok(join(names.collect::<Result<BTreeSet<_>>>()?))
    }

    pub(super) fn setup(&self, stack: &Stack) -> Result<Setup> {
        let (root, inherited, settings) = (&self.project.root, &self.project.options.environment, &stack.settings);
        let users_cache = inherited
            .get("TF_PLUGIN_CACHE_DIR")
            .map(PathBuf::from)
            .filter(|cache| cache.is_absolute() && cache.is_dir());
        let cache = || users_cache.map_or_else(|| self.own.folder("providers"), Ok);
        let mut command_prefix = settings.command_prefix.clone();
        if let Some(program) = command_prefix.first_mut().filter(|program| program.contains('/')) {
            *program = root.join(&*program).to_string_lossy().into();
        }
        // A rule's `vars` serve many stacks, and an engine complains of each that a stack does not declare.
        let declared = settings.vars.iter().filter(|(name, _)| stack.variables.contains_key(name.as_str()));
        Ok(Setup {
            engine: self.engine(stack)?,
            own: self.own.clone(),
            command_prefix,
            inherited: inherited.clone(),
            environment: settings.env.clone(),
            interrupt: self.interrupt.clone(),
            workspace: settings.workspace.clone(),
            has_default_workspace: !stack.runs_remotely(),
            is_cloud: &*stack.backend.kind == "cloud",
            backend_files: settings.backend_files.iter().map(|file| root.join(file)).collect(),
            backend_values: settings.backend.clone(),
            var_files: settings.var_files.iter().map(|file| root.join(file)).collect(),
            vars: declared.map(|(name, value)| (name.clone(), value.clone())).collect(),
            needs_variables_early: stack.needs_variables_early,
            provider_cache: stack.needs_providers.then(cache).transpose()?,
            lock_file_keep: Some(self.home.join(format!("{}.lock.hcl", files::safe_name(&stack.dir)))),
            users_folder: Some(self.project.home.join(&stack.dir)),
            local_state: stack
                .location
                .local_path()
                .map(|path| root.join(path))
                .map(|path| path.canonicalize().unwrap_or(path)),
            keeps_plans_sealed: self.project.encrypts(stack),
            names_default_state_file: stack.backend.names_default_state_file,
            local_backend_block: stack
                .backend
                .written
                .clone()
                .filter(|_| &*stack.backend.kind == "local" && stack.backend.place.is_some()),
        })
    }

    /// Says where the engine does not get what the stack's settings and lock file would suggest.
    pub(super) fn remark_on_setup(&self, workdir: &Workdir, stack: &Stack) {
        let is_obeyed = |name: &&String| *name == "TF_WORKSPACE";
        let ignored: Vec<_> = ignored_variables(&stack.settings.env).filter(|name| !is_obeyed(name)).collect();
        if !ignored.is_empty() {
            let message = format!("{} in the `env` of {} is not passed on to the engine", join(ignored), stack.id);
            let hint =
                "It would change a plan unseen. Take it out; a rule has `var_files`, `vars` and `backend_files`.";
            self.remark(
                Finding::warning(Code::IgnoredSetting, message).stack(&stack.id).file(config::FILE_NAME).hint(hint),
            );
        }
        let unpinned = workdir.unpinned_providers();
        if !unpinned.is_empty() {
            let message = format!("{} is run with {}, which its lock file does not pin", stack.id, join(unpinned));
            let hint = format!("Run `{} init` there, and commit .terraform.lock.hcl.", self.keyword(stack));
            self.remark(Finding::note(Code::NoLockFile, message).stack(&stack.id).hint(hint));
        }
    }

    /// What the backend that `init` set up lacks in order to lock, whichever way its settings came.
    pub fn missing_lock_setting(&self, workdir: &Workdir, stack: &Stack) -> Option<&'static str> {
        let (kind, settings) = workdir.backend_in_use()?;
        let has = |name: &str| match name.strip_prefix('$') {
            Some(variable) => {
                stack.settings.env.contains_key(variable) || self.project.options.environment.contains_key(variable)
            }
            None => !(settings[name].is_null() || settings[name] == false || settings[name] == ""),
        };
        missing_lock_setting(&kind, &Value::from_json(&settings), has)
    }

    /// The graph, and so the window's scope, holds only if `init` arrived where the scan did.
    pub(super) fn check_backend(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        let (kind, settings) = workdir.backend_in_use().unwrap_or(("local".into(), serde_json::Value::Null));
        let workspace = stack.settings.workspace.as_deref().map_or(Value::Null, Value::text);
        let in_use = stack.locate(&self.project.root, &Value::text(&kind), &Value::from_json(&settings), &workspace);
        if in_use.may_be(&stack.location, &[]) {
            return Ok(());
        }
        let message = format!(
            "the code and settings of {} name the state {}, but `init` set up {in_use}",
            stack.id, stack.location
        );
        let hint = "Something else configures the backend, such as a wrapper or a generated file. Put the same settings into tforch.yaml.";
        let finding = Finding::error(Code::BackendMismatch, message).stack(&stack.id).hint(hint);
        Err(stack.backend.place.iter().fold(finding, Finding::at).into())
    }
}
