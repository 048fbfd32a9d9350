//! `windows`: every window by its name. Also finding one by that, and pruning the old ones.

use std::cmp::Reverse;
use std::time::Duration;

use camino::Utf8Path;
use jiff::Timestamp;
use serde::Serialize;

use crate::files;
use crate::finding::{Code, Finding, Result, error, join, nearest, shell_word};
use crate::ids::{StackId, WindowName};
use crate::journal::{JournalLocation, JournalStore, KnownWindow};
use crate::project::Options;
use crate::spec::{ApplyStep, WindowSpec};
use crate::window::{CommandLine, Status, Window, command_words, has_runner, liveness, store_at, with_rollback};
use crate::yaml::Spanned;

#[derive(Serialize)]
pub struct WindowRow {
    pub name: WindowName,
    pub status: Status,
    pub needs_decision: bool,
    /// A check kept it from starting.
    pub refused: bool,
    /// It holds its stacks.
    pub open: bool,
    pub runbook: Option<String>,
    /// For a window that has no runbook.
    pub command: Option<String>,
    pub stacks: Vec<StackId>,
    pub by: Option<String>,
    pub updated: Option<Timestamp>,
}

/// Where the command line finds windows.
pub struct Windows<'a> {
    root: &'a Utf8Path,
    store: JournalStore,
    options: &'a Options,
    /// As in `CommandLine`.
    flags: &'a str,
}

fn is_open(window: &KnownWindow) -> bool {
    let state = window.window_state();
    !state.held_stacks().is_empty() || (state.records > 0 && !state.is_closed() && has_runner(window))
}

impl<'a> Windows<'a> {
    pub fn at(root: &'a Utf8Path, options: &'a Options, flags: &'a str) -> Result<Self> {
        Ok(Self { root, store: store_at(root, options)?, options, flags })
    }

    /// The newest first, and a warning for each journal that cannot be read.
    pub async fn list(&self) -> Result<(Vec<WindowRow>, Vec<Finding>)> {
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        for location in self.store.locations().await? {
            let known = self.store.known(location).await?;
            let (state, window) = (known.window_state(), self.without_runbook(&known));
            findings.extend(known.damage().map(Finding::into_warning));
            if state.records == 0 || known.damage().is_some() {
                continue;
            }
            let status = with_rollback(&window, state, None, liveness(&window, state).await, None).await?;
            rows.push(WindowRow {
                name: known.name(),
                status: status.status,
                needs_decision: status.needs_decision,
                refused: status.status == Status::NotStarted
                    && status.findings.iter().any(|finding| finding.code != Code::Interrupted),
                open: is_open(&known),
                runbook: state.runbook.clone(),
                command: state
                    .everyday
                    .as_ref()
                    .map(|it| format!("tforch {}", command_words(&it.selected.selection, &Default::default()))),
                stacks: window.spec.stack_ids().into_iter().cloned().collect(),
                by: state.runner.clone(),
                updated: state.updated,
            });
        }
        rows.sort_by_key(|row| Reverse(row.updated));
        Ok((rows, findings))
    }

    pub async fn named(&self, name: &str) -> Result<Option<Window>> {
        let known = self.store.known(self.store.location(&name.into())).await?;
        known.damage().map_or(Ok(()), Err)?;
        Ok((known.window_state().records > 0).then(|| self.window(&known, name.into())))
    }

    pub async fn unknown(&self, typed: &str) -> Finding {
        let locations = self.store.locations().await.unwrap_or_default();
        let hint = match nearest(typed, locations.iter().map(|location| location.name.as_str())) {
            Some(meant) => format!("Did you mean {meant}?"),
            None => "`tforch windows` lists the windows.".into(),
        };
        error!(InvalidRunbook, "there is no runbook and no window named {typed}").hint(hint)
    }

    pub async fn the_open_one(&self) -> Result<Window> {
        let windows = self.store.windows().await?;
        match windows.iter().filter(|window| is_open(window)).collect::<Vec<_>>()[..] {
            [only] => Ok(self.window(only, only.name())),
            [] => {
                let newest = self.list().await?.0.into_iter().next();
                let advice = "Nothing waits for you. Name a runbook or a window, which `tforch windows` lists.";
                let hint = match newest {
                    Some(it) => format!("{advice} To see the newest:\ntforch status {}", shell_word(&it.name)),
                    None => format!("{advice} To see which stacks are behind:\ntforch stacks"),
                };
                Err(error!(Usage, "no window is open").hint(hint).into())
            }
            ref several => {
                let hint = format!("Name one of {}.", join(several.iter().map(|window| window.name())));
                Err(error!(Usage, "{} windows are open", several.len()).hint(hint).into())
            }
        }
    }

    /// With its runbook, if that is still where it was last run and still has this name.
    fn window(&self, known: &KnownWindow, name: WindowName) -> Window {
        let with_runbook = known.window_state().runbook.as_ref().and_then(|file| {
            let path = self.root.join(file);
            let typed = files::canonicalize(".").map_or(path.to_string(), |here| files::relative::of(&here, &path));
            let commands = CommandLine { window: shell_word(&typed), flags: self.flags.into(), again: None };
            let window = Window::load(&path, self.options, commands).ok()?;
            (window.spec.name.value == name && window.root == self.root).then_some(window)
        });
        with_runbook.unwrap_or_else(|| self.without_runbook(known))
    }

    /// A window whose runbook is not at hand gets the steps that its journal names, which is enough to look at it.
    fn without_runbook(&self, known: &KnownWindow) -> Window {
        let (state, store) = (known.window_state(), self.store.clone());
        if let Some(everyday) = &state.everyday {
            return Window::everyday(&everyday.selected, self.root, store, self.options, self.flags);
        }
        let steps = state.pinned_steps().map(|step| ApplyStep::new(&step.id, &step.stack).into()).collect();
        let spec = WindowSpec {
            name: Spanned::unplaced(known.name()),
            ..WindowSpec::new(Spanned::unplaced(steps), Vec::new(), None)
        };
        let again = Some(format!("run {}", shell_word(state.runbook.as_deref().unwrap_or("RUNBOOK"))));
        let commands = CommandLine { window: shell_word(&known.name()), flags: self.flags.into(), again };
        Window { location: known.location().clone(), ..Window::of(spec, self.root, store, self.options, commands) }
    }
}

/// Removes the windows of `apply` and `destroy` beyond the newest `keep`, unless one is open or has left something behind.
pub async fn prune(store: &JournalStore, keep: usize) -> Result<()> {
    let time = |location: &JournalLocation| {
        let (verb, time) = location.name.split_once('-')?;
        (matches!(verb, "apply" | "destroy") && time.starts_with(|c: char| c.is_ascii_digit())).then(|| time.to_owned())
    };
    let mut locations = store.locations().await?;
    locations.retain(|location| time(location).is_some());
    locations.sort_by_key(|location| Reverse(time(location)));
    for location in locations.into_iter().skip(keep) {
        let known = store.known(location).await?;
        let state = known.window_state();
        // A command may be rehearsing for a window that has no journal yet.
        let age = known.location().folder.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
        let is_ours =
            state.everyday.is_some() || (state.records == 0 && age.is_none_or(|age| age > Duration::from_hours(24)));
        let has_left = known.journals.iter().any(|(_, it)| !it.untracked.is_empty() || !it.deleted.is_empty());
        if is_ours
            && !has_left
            && state.held_stacks().is_empty()
            && known.damage().is_none()
            && !has_runner(&known)
            && !known.is_at_work()
        {
            store.remove(known.location()).await?;
        }
    }
    Ok(())
}
