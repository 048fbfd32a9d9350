//! The real engines of one command, and the folder in which each stack's is at work.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;

use super::backend::{check_backend, remark_on_setup};
use super::calls::init_in;
use super::engine_pins::init_earlier_code;
use super::failures::{explain, refuse_stray_state};
use super::progress::{Observer, Work};
use super::session::Session;
use super::units::{refuse_state_in_cache, unit_setup};
use crate::files;
use crate::finding::{Result, join, note};
use crate::graph::{Stack, StackGraph};
use crate::ids::StackId;
use crate::project::Project;
use crate::tf::{Engine, Setup, Terragrunt, UnitSetup, Workdir, ignored_variables};

/// The engine that is asked for, and the folder that settles its version.
type EngineKey = (Option<String>, Utf8PathBuf);

pub struct Engines<'a> {
    pub session: Session<'a>,
    /// The stacks whose states were opened, or tried, only for their secrets.
    pub(super) consulted: RefCell<HashSet<StackId>>,
    programs: RefCell<HashMap<EngineKey, Rc<Engine>>>,
    terragrunts: RefCell<HashMap<Utf8PathBuf, Rc<Terragrunt>>>,
    openings: RefCell<HashMap<StackId, Rc<tokio::sync::Mutex<()>>>>,
    pub(super) workdirs: RefCell<HashMap<StackId, Rc<Workdir>>>,
    /// Holds the data folders. A window's own outlasts the run, so that a saved plan finds its modules again.
    home: Utf8PathBuf,
    _scratch: Option<Utf8TempDir>,
}

impl<'a> Engines<'a> {
    pub fn new(
        project: &'a Project,
        runbook: Option<&'a str>,
        home: Option<Utf8PathBuf>,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let session = Session::new(project, runbook, observer)?;
        let ignored = join(ignored_variables(&project.options.environment));
        if !ignored.is_empty() {
            session.remark(note!(
                IgnoredSetting,
                "{ignored} is not passed on to the engine, so that each plan is the one that the code describes"
            ));
        }
        let scratch = home.is_none().then(|| session.own.scratch()).transpose()?;
        let home = home.or_else(|| Some(scratch.as_ref()?.path().into())).unwrap_or_default();
        let (consulted, programs, terragrunts, openings, workdirs) = Default::default();
        Ok(Self { session, consulted, programs, terragrunts, openings, workdirs, home, _scratch: scratch })
    }

    pub(super) fn program(&self, stack: &Stack) -> Result<Rc<Engine>> {
        let choice = self.session.project.engine_choice(stack);
        let known = self.programs.borrow().get(&choice).cloned();
        let engine = known.map_or_else(|| self.session.project.engine(&choice).map(Rc::new), Ok)?;
        self.programs.borrow_mut().insert(choice, engine.clone());
        Ok(engine)
    }

    /// `graph` has the stack, and its files are below `root`.
    pub(super) fn unit(&self, graph: &StackGraph, root: &Utf8Path, stack: &Stack) -> Result<Option<Rc<UnitSetup>>> {
        if stack.unit.is_none() {
            return Ok(None);
        }
        let (project, (_, dir)) = (self.session.project, self.session.project.engine_choice(stack));
        let known = self.terragrunts.borrow().get(&dir).cloned();
        let terragrunt =
            known.map_or_else(|| Terragrunt::select(&project.options.environment, &dir).map(Rc::new), Ok)?;
        self.terragrunts.borrow_mut().insert(dir, terragrunt.clone());
        Ok(Some(unit_setup(terragrunt, graph, root, stack)?.into()))
    }

    /// A workdir for the code in `dir`, which Terragrunt has prepared if that is a unit.
    pub(super) async fn open(
        &self,
        stack: &Stack,
        dir: Utf8PathBuf,
        private: Utf8PathBuf,
        setup: Setup,
    ) -> Result<Workdir> {
        let (session, mut workdir) = (&self.session, Workdir::new(dir, private, setup)?);
        if workdir.unit().is_some() {
            let entered = session.watched(&stack.id, Work::Init, async |report| workdir.enter_unit(report).await).await;
            entered.map_err(|error| explain(session, stack, &workdir, &Work::Init, error))?;
        }
        Ok(workdir)
    }

    pub(super) fn setup(&self, stack: &Stack) -> Result<Setup> {
        let project = self.session.project;
        Ok(Setup { unit: self.unit(&project.graph, &project.root, stack)?, ..self.engine_setup(stack)? })
    }

    /// All but what Terragrunt needs.
    pub(super) fn engine_setup(&self, stack: &Stack) -> Result<Setup> {
        let (root, inherited, settings) =
            (&self.session.project.root, &self.session.project.options.environment, &stack.settings);
        let users_cache =
            inherited.get("TF_PLUGIN_CACHE_DIR").map(Utf8PathBuf::from).filter(|it| it.is_absolute() && it.is_dir());
        let cache = || users_cache.map_or_else(|| self.session.own.folder("providers"), Ok);
        let mut command_prefix = settings.command_prefix.clone();
        if let Some(program) = command_prefix.first_mut().filter(|program| program.contains('/')) {
            *program = root.join(&*program).into();
        }
        // A rule's `vars` serve many stacks, and an engine complains of each that a stack does not declare.
        let declared = settings.vars.iter().filter(|(name, _)| stack.variables.contains_key(name.as_str()));
        let local_state = stack.location.local_path().map(|path| root.join(path));
        let is_local = &*stack.backend.kind == "local" && stack.backend.place.is_some() && stack.unit.is_none();
        Ok(Setup {
            engine: self.program(stack)?,
            own: self.session.own.clone(),
            command_prefix,
            inherited: inherited.clone(),
            environment: settings.env.clone(),
            interrupt: self.session.interrupt.clone(),
            workspace: settings.workspace.clone(),
            has_default_workspace: !stack.runs_remotely(),
            is_cloud: &*stack.backend.kind == "cloud",
            backend_files: settings.backend_files.iter().map(|file| root.join(file)).collect(),
            backend_values: settings.backend.clone(),
            var_files: settings.var_files.iter().map(|file| root.join(file)).collect(),
            vars: declared.map(|(name, value)| (name.clone(), value.clone())).collect(),
            needs_variables_early: stack.needs_variables_early,
            provider_cache: (stack.needs_providers || stack.unit.is_some()).then(cache).transpose()?,
            lock_file_keep: Some(self.home.join(format!("{}.lock.hcl", files::safe_name(&stack.dir)))),
            users_folder: Some(self.session.project.home.join(&stack.dir)),
            local_state: local_state.map(|path| path.canonicalize_utf8().unwrap_or(path)),
            keeps_plans_sealed: self.session.project.encrypts(stack),
            names_default_state_file: stack.backend.names_default_state_file,
            unit: None,
            local_backend_block: stack.backend.written.clone().filter(|_| is_local),
        })
    }

    /// The stack's folder in the working tree, initialised.
    pub async fn workdir(&self, stack: &Stack) -> Result<Rc<Workdir>> {
        // Two tasks must not have Terragrunt download into one folder at once.
        let turn = self.openings.borrow_mut().entry(stack.id.clone()).or_default().clone();
        let _turn = if stack.unit.is_some() { Some(turn.lock().await) } else { None };
        let known = self.workdirs.borrow().get(&stack.id).cloned();
        let is_new = known.is_none();
        let workdir = match known {
            Some(workdir) => workdir,
            None => {
                refuse_stray_state(self.session.project, stack)?;
                let private = self.home.join(files::safe_name(&stack.id));
                let dir = self.session.project.root.join(&stack.dir);
                let workdir = Rc::new(self.open(stack, dir, private, self.setup(stack)?).await?);
                self.workdirs.borrow_mut().insert(stack.id.clone(), workdir.clone());
                workdir
            }
        };
        if !workdir.is_initialised() {
            self.init_checked(&workdir, stack).await.inspect_err(|_| workdir.distrust())?;
        }
        if is_new {
            remark_on_setup(&self.session, &workdir, stack);
        }
        Ok(workdir)
    }

    /// Whether a private tree could take over the `init` of the stack's folder in the working tree.
    pub(super) fn inherits_init(&self, workdir: &Workdir, stack: &Stack) -> Result<bool> {
        Ok(self.workdirs.borrow().get(&stack.id).map_or(Ok(false), |original| workdir.inherit_init(original))?)
    }

    pub(super) async fn init_checked(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        self.init_unchecked(workdir, stack).await?;
        refuse_state_in_cache(stack, workdir)?;
        check_backend(&self.session, workdir, stack)
    }

    pub(super) async fn init_unchecked(&self, workdir: &Workdir, stack: &Stack) -> Result<()> {
        match self.session.project.path_prefix() {
            Some(_) => init_earlier_code(&self.session, workdir, stack).await,
            None => init_in(&self.session, workdir, stack).await,
        }
    }
}
