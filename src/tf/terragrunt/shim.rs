//! tforch in the place of the engine, as Terragrunt calls it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value as Json;

use super::arguments::{added, only, refused};
use super::call::{Call, EngineRun, Instructions, LOCK_FILE, MARKER, Read, Received, SHIM};
use super::outputs::Outputs;
use crate::files;
use crate::tf::documents;

/// The exit code, if this process was started as the shim. An error is for Terragrunt to show.
pub fn run_as_shim() -> Option<io::Result<u8>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let link = Utf8PathBuf::from(words.next()?);
    let call = Call { folder: link.parent().filter(|_| link.file_name() == Some(SHIM))?.into() };
    let run = || {
        let (instructions, dir) = (call.instructions()?, files::canonicalize(".")?);
        Shim { call: &call, instructions, dir }.answer(words.collect())
    };
    Some(run().map(|code| code.try_into().unwrap_or(1)))
}

struct Shim<'a> {
    call: &'a Call,
    instructions: Instructions,
    dir: Utf8PathBuf,
}

fn code_of(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

impl Shim<'_> {
    fn answer(&self, mut arguments: Vec<String>) -> io::Result<i32> {
        if let Some(at) = arguments.iter().position(|it| it == MARKER) {
            arguments.remove(at);
            return self.own_call(&arguments);
        }
        let mut engine = Command::new(&self.instructions.engine);
        engine.args(&arguments);
        // Only hooks get this variable.
        let is_hook = std::env::var_os("TG_CTX_HOOK_NAME").is_some();
        match arguments.first().map(String::as_str) {
            Some("init") if !is_hook => self.init_dependency(engine),
            Some("output") if !is_hook && arguments.iter().any(|it| it == "-json") => self.read_dependency(engine),
            _ => Err(engine.exec()),
        }
    }

    fn data_dir(&self) -> Utf8PathBuf {
        self.instructions.data_dirs.join(files::digest(self.dir.as_str()))
    }

    /// Terragrunt would copy the lock file that this writes into the dependency's folder.
    fn init_dependency(&self, mut engine: Command) -> io::Result<i32> {
        let before = std::fs::read(LOCK_FILE).ok().filter(|_| !self.dir.starts_with(&self.instructions.download_dir));
        let status = engine.env("TF_DATA_DIR", self.data_dir()).status()?;
        match before {
            Some(before) if std::fs::read(LOCK_FILE).is_ok_and(|after| after == before) => {}
            Some(before) => fs_err::write(LOCK_FILE, before)?,
            None => drop(std::fs::remove_file(LOCK_FILE)),
        }
        Ok(code_of(status))
    }

    /// Terragrunt does not say whose outputs it wants. It asks either in a folder that is always that dependency's, or
    /// in a temporary one that has only its backend.
    fn identity(&self) -> String {
        let is_temporary = self.dir.parent() == Some(&self.instructions.download_dir);
        let record = std::fs::read(self.data_dir().join("terraform.tfstate")).ok().filter(|_| is_temporary);
        match record.and_then(|record| serde_json::from_slice::<Json>(&record).ok()) {
            Some(record) => files::digest_of(&[&record["backend"]["type"], &record["backend"]["config"]]),
            None => self.dir.to_string(),
        }
    }

    fn read_dependency(&self, mut engine: Command) -> io::Result<i32> {
        let (identity, Instructions { answers, stand_ins, .. }) = (self.identity(), &self.instructions);
        let (outputs, mut answer) = match answers.get(&identity) {
            Some(outputs) => (outputs.clone(), Outputs::new()),
            None => {
                let done = engine.env("TF_DATA_DIR", self.data_dir()).stderr(Stdio::inherit()).output()?;
                if !done.status.success() {
                    return Ok(code_of(done.status));
                }
                let found =
                    documents(&done.stdout).flatten().filter_map(|it| serde_json::from_slice(it.text).ok()).last();
                (found.ok_or_else(|| io::Error::other("`output -json` printed no outputs"))?, stand_ins.clone())
            }
        };
        answer.extend(outputs.clone());
        self.call.note_read(&Read { identity, outputs })?;
        io::stdout().write_all(&serde_json::to_vec(&answer)?).map(|()| 0)
    }

    fn own_call(&self, arguments: &[String]) -> io::Result<i32> {
        let Instructions { own, run, download_dir, .. } = &self.instructions;
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let (environment, extra): (BTreeMap<_, _>, _) = (variables.collect(), added(arguments, own));
        let takes_lock_file = own[0] == "init" && self.dir.starts_with(download_dir);
        let lock_file = std::fs::read_to_string(LOCK_FILE).ok().filter(|_| takes_lock_file);
        if lock_file.is_some() {
            fs_err::remove_file(LOCK_FILE)?;
        }
        let received = Received { dir: self.dir.clone(), arguments: extra, environment, lock_file, is_accepted: false };
        let checked = self.check(&received);
        self.call.note_received(&Received { is_accepted: checked.is_ok(), ..received })?;
        checked?;
        // For a saved plan Terragrunt drops `-var`, and leaves the word after it. Nothing else bears on such an apply.
        let for_apply = || [&own[..1], &only(&added(arguments, own), &["parallelism"]), &own[1..]].concat();
        run.as_ref()
            .map_or(Ok(0), |run| self.run_engine(run, &if own[0] == "apply" { for_apply() } else { arguments.into() }))
    }

    fn check(&self, received: &Received) -> io::Result<()> {
        let Instructions { own, download_dir, workspace, .. } = &self.instructions;
        let all = received.all_arguments(&own[0]);
        if let Some(flag) = refused(all.iter().map(String::as_str)).filter(|_| own[0] != "init") {
            return Err(io::Error::other(format!(
                "`extra_arguments` gives {flag} to `{}`, which tforch refuses",
                own[0]
            )));
        }
        let selected =
            std::fs::read_to_string(".terraform/environment").ok().filter(|_| self.dir.starts_with(download_dir));
        let selected = received.environment.get("TF_WORKSPACE").cloned().or(selected);
        if selected.is_some_and(|name| !["", workspace.as_deref().unwrap_or("default")].contains(&name.trim())) {
            return Err(io::Error::other(
                "a hook or `env_vars` selects a workspace. Give it as `workspace` in tforch.yaml too",
            ));
        }
        Ok(())
    }

    fn run_engine(&self, run: &EngineRun, arguments: &[String]) -> io::Result<i32> {
        if !is_same_folder(&self.dir, &run.dir) {
            return Err(io::Error::other("the unit's `source` is no longer the one that was initialised"));
        }
        let mut engine = Command::new(&self.instructions.engine);
        for (name, value) in &run.environment {
            match value {
                Some(value) => engine.env(name, value),
                None => engine.env_remove(name),
            };
        }
        if let Some(text) =
            run.lock_file.as_ref().filter(|it| std::fs::read_to_string(LOCK_FILE).ok().as_ref() != Some(it))
        {
            files::write_whole(self.dir.join(LOCK_FILE), text.as_bytes(), 0o644)?;
        }
        let log = files::append_private(&run.log)?.into_file();
        engine.args(arguments).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // From here on no signal that is meant for Terragrunt reaches the engine, and one for the engine spares the shim.
        rustix::process::setsid()?;
        extern "C" fn carry_on(_: libc::c_int) {}
        // SAFETY: the handler does nothing. Unlike an ignored signal, it is not inherited by the engine.
        unsafe { libc::signal(libc::SIGINT, carry_on as *const () as libc::sighandler_t) };
        let code = if self.call.claim_engine()? { code_of(engine.status()?) } else { 130 };
        self.call.note_exit(code).map(|()| code)
    }
}

fn is_same_folder(one: &Utf8Path, other: &Utf8Path) -> bool {
    files::canonicalize(other).is_ok_and(|other| other == one)
}
