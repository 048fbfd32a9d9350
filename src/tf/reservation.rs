//! What an engine needs of its folder, and who has to wait for whom.
//!
//! Most commands use the private data folder, through `TF_DATA_DIR`. A plan or an apply must also see what it would see
//! by hand: downloaded modules in `.terraform`, and no variable that leads a program astray that it starts.

use std::io;
use std::process::Command;
use std::rc::Rc;

use camino::Utf8Path;

use super::child::TICK;
use super::folder::{Hold, Holder, Purpose};
use super::inheritance::configuration_in;
use super::pins::pins_in;
use super::provider_lock::LockText;
use super::workdir::{Report, Result};
use super::{Activity, Reservation, Workdir};

/// Code with one of these words, or a provider with one of those in its name, can run an engine of its own.
const STARTING_CODE: [&str; 2] = ["local-exec", "local_command"];
const STARTING_PROVIDERS: [&str; 9] =
    ["external", "shell", "exec", "script", "command", "cmd", "toolbox", "terra", "tofu"];

/// The folder is ready for one command while this lasts.
pub struct Session {
    hold: Hold,
    reservation: Option<Rc<Reservation>>,
}

impl Session {
    pub(super) fn cover(&self, command: &mut Command) -> io::Result<()> {
        self.reservation.iter().try_for_each(|reservation| reservation.hold.cover(command))?;
        self.hold.cover(command)
    }
}

impl Workdir {
    fn has_downloaded_modules(&self) -> bool {
        let modules = self.data().join("modules");
        self.installed_modules().iter().any(|it| Utf8Path::new(&it.dir).is_absolute() && modules.join(&it.key).exists())
            || modules.is_symlink()
    }

    fn may_start_programs(&self) -> bool {
        let providers = pins_in(&self.provider_lock.in_use().unwrap_or_default()).into_keys();
        let mut names = providers.map(|address| address.rsplit('/').next().unwrap_or_default().to_owned());
        let folders: std::collections::BTreeSet<_> = self.module_folders().into_iter().collect();
        let mut code = folders.iter().flat_map(|folder| configuration_in(folder).unwrap_or_default().into_values());
        names.any(|name| STARTING_PROVIDERS.iter().any(|word| name.contains(word)))
            || code.any(|text| STARTING_CODE.iter().any(|word| String::from_utf8_lossy(&text).contains(word)))
    }

    /// Plans and applies do this themselves. Whoever reads or writes the files that they build holds one around them.
    pub async fn reserve(&self, report: Report<'_>) -> Result<Rc<Reservation>> {
        let held = self.reservation.borrow().upgrade();
        match held {
            Some(reservation) => Ok(reservation),
            // The user's selection is left alone where it can be, since they may be at work in the folder too.
            None => self.reserve_as(self.may_start_programs(), report).await,
        }
    }

    async fn reserve_as(&self, is_selected: bool, report: Report<'_>) -> Result<Rc<Reservation>> {
        let holder = Holder::new(Purpose::Reserve, &self.data(), self.has_downloaded_modules());
        let admits = |others: &[Holder]| {
            others.iter().all(|other| match other.purpose {
                Purpose::Reserve => other.is_our_caller(),
                _ => !(holder.moves_modules && other.data == holder.data),
            })
        };
        let arrange = |_: &[Holder]| {
            let data_dir = self.folder.data_dir();
            if data_dir.is_replaced() && (is_selected || holder.moves_modules) {
                let dir = &self.dir;
                return Err(io::Error::other(format!(
                    "{dir} is in use by the tforch command that started this one; run this one after it"
                )));
            }
            if holder.moves_modules {
                data_dir.move_modules_in(&self.data())?;
            }
            let workspace = self.setup.workspace.as_deref().unwrap_or("default");
            if is_selected {
                data_dir.select(&self.data(), self.selected_remotely().as_deref().unwrap_or(workspace))
            } else {
                Ok(())
            }
        };
        let reservation =
            Rc::new(Reservation { hold: self.enter(&holder, admits, arrange, report).await?, is_selected });
        self.reservation.replace(Rc::downgrade(&reservation));
        Ok(reservation)
    }

    /// The workspace that `init` has selected, where there is no default one.
    fn selected_remotely(&self) -> Option<String> {
        let is_left_to_init = !self.setup.has_default_workspace && self.setup.workspace.is_none();
        std::fs::read_to_string(self.data().join("environment")).ok().filter(|_| is_left_to_init)
    }

    /// For a plan or an apply.
    pub async fn reserved_session(&self, report: Report<'_>) -> Result<Session> {
        let _reservation = self.reserve(report).await?;
        self.session(report).await
    }

    /// For a command of the user's, in which the engine is to work here and anywhere else.
    pub async fn users_session(&self, report: Report<'_>) -> Result<Session> {
        let _reservation = self.reserve_as(true, report).await?;
        self.session(report).await
    }

    pub(super) async fn session(&self, report: Report<'_>) -> Result<Session> {
        let wanted = self.provider_lock.in_use();
        self.session_as(Purpose::Command, &wanted, |found| *found == wanted, report).await
    }

    /// Another process may be applying for an hour. Its lock file will do if it has each version that is to be kept.
    pub(super) async fn init_session(&self, start: &LockText, report: Report<'_>) -> Result<Session> {
        let pins = |text: &LockText| pins_in(text.as_deref().unwrap_or_default());
        let is_usable = |found: &LockText| {
            let found = pins(found);
            pins(start).iter().all(|(address, pin)| found.get(address).is_some_and(|it| it.version == pin.version))
        };
        self.session_as(Purpose::Init, start, is_usable, report).await
    }

    async fn session_as(
        &self,
        purpose: Purpose,
        wanted: &LockText,
        is_usable: impl Fn(&LockText) -> bool,
        report: Report<'_>,
    ) -> Result<Session> {
        let (holder, lock_file) = (Holder::new(purpose, &self.data(), false), self.folder.lock_file());
        let is_alone = |others: &[Holder]| others.iter().all(|other| other.purpose == Purpose::Reserve);
        let admits = |others: &[Holder]| {
            let is_in_the_way = |other: &Holder| {
                let is_ours = other.process == holder.process;
                match other.purpose {
                    Purpose::Reserve => other.moves_modules && other.data == holder.data && !is_ours,
                    Purpose::Init => is_ours || other.data == holder.data,
                    Purpose::Command => is_ours && purpose == Purpose::Init,
                }
            };
            let is_called = others.iter().any(Holder::is_our_caller);
            !others.iter().any(is_in_the_way) && (is_alone(others) || is_called || is_usable(&lock_file.found()))
        };
        let arrange = |others: &[Holder]| {
            if is_alone(others) {
                lock_file.put(wanted)?;
            }
            if purpose == Purpose::Init { lock_file.expect_writes() } else { Ok(()) }
        };
        let hold = self.enter(&holder, admits, arrange, report).await?;
        Ok(Session { hold, reservation: self.reservation.borrow().upgrade() })
    }

    async fn enter(
        &self,
        holder: &Holder,
        admits: impl Fn(&[Holder]) -> bool,
        arrange: impl Fn(&[Holder]) -> io::Result<()>,
        report: Report<'_>,
    ) -> Result<Hold> {
        let mut has_told = false;
        loop {
            let mut is_only_us = false;
            let admits = |others: &[Holder]| {
                is_only_us = !others.is_empty() && others.iter().all(|other| other.process == holder.process);
                admits(others)
            };
            if let Some(hold) = self.folder.enter(holder, admits, &arrange)? {
                return Ok(hold);
            }
            self.check_interrupt().await?;
            report(if is_only_us || has_told { Activity::Tick } else { Activity::WaitingForFolder });
            has_told |= !is_only_us;
            tokio::time::sleep(TICK / 4).await;
        }
    }

    /// Sets a user's command up to run in the folder, where the engine then finds this backend and these providers.
    pub fn prepare(&self, session: &Session, command: &mut Command) -> io::Result<()> {
        if let Some(unit) = &self.unit {
            // It gets what it would by hand, and none of the inputs.
            super::environment::pass_environment(command, &self.setup.inherited, &self.setup.environment);
            command.current_dir(&unit.setup.dir).env("PWD", &unit.setup.dir).env("TFORCH_ENGINE_DIR", &self.dir);
            return session.cover(command);
        }
        self.set_environment(command);
        self.attach_to(session, command)
    }

    /// Readies a command that may run the engine in other folders too.
    pub(super) fn attach_to(&self, session: &Session, command: &mut Command) -> io::Result<()> {
        if session.reservation.as_ref().is_some_and(|reservation| reservation.is_selected) {
            command.env_remove("TF_DATA_DIR");
            // A `cloud` block may leave the name of its workspace to this variable.
            if self.setup.has_default_workspace {
                command.env_remove("TF_WORKSPACE");
            }
        }
        session.cover(command)
    }
}
