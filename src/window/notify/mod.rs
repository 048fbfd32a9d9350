//! Telling commands and webhooks how a window goes. Each has a queue of its own, so none can hold the window up.

mod delivery;
mod message;

use std::sync::Arc;
use std::time::Duration;

use delivery::{Queue, Target};
use message::Message;

use super::handle::Window;
use super::status::{Liveness, Status, WindowStatus, status_of, waiting_of};
use crate::config::{self, Config, Notify, NotifyEvent};
use crate::executor::{Observer, Progress};
use crate::finding::{Code, Place, count, warning};
use crate::ids::StepId;
use crate::journal::{Halt, Phase, WindowState};
use crate::project::{Project, Secrets};

/// How long a command that has done its work waits for what is still to be sent.
const LAST_WAIT: Duration = Duration::from_secs(15);

pub struct Notifier {
    queues: Vec<(Notify, Place, Queue)>,
}

impl Notifier {
    /// Settings that cannot be read are reported by whatever needs them.
    pub fn of(window: &Window) -> Self {
        let (settings, file) =
            (Config::load(&window.root, ".").unwrap_or_default().notify, Arc::from(config::FILE_NAME));
        let in_settings = settings.iter().map(|entry| (entry, Place::new(&file, entry.line)));
        let in_runbook = window.spec.rules.notify.iter().map(|entry| (entry, window.spec.place(entry.line)));
        let open = |(entry, place): (&crate::yaml::Spanned<Notify>, _)| {
            let target = match (&entry.run, entry.webhook_env.clone().unwrap_or_default()) {
                (Some(script), _) => Target::Command { script: script.clone(), folder: window.root.clone() },
                (None, variable) => {
                    Target::Webhook { url: window.options.environment.get(&variable).cloned(), variable }
                }
            };
            (entry.value.clone(), place, Queue::open(target))
        };
        Self { queues: in_settings.chain(in_runbook).map(open).collect() }
    }

    /// Until its first apply a window opens afresh with each run, which is no news.
    pub fn opened(&self, window: &Window, before: &WindowState, state: &WindowState) {
        if before.pinned().is_none() && !window.spec.is_rollback() {
            self.send(NotifyEvent::Opened, window, None, || status_of(window, state, None, Liveness::Run));
        }
    }

    /// For the same reason, a step with nothing to apply may be taken several times.
    pub fn step_done(&self, window: &Window, before: &WindowState, state: &WindowState, step: &StepId) {
        if !before.is_finished(step) || state.has_begun(step) {
            self.send(NotifyEvent::StepDone, window, Some(step), || status_of(window, state, None, Liveness::Run));
        }
    }

    /// A run that finds the window as it was, waiting or stopped, sends nothing.
    pub fn came_to_rest(&self, window: &Window, before: &WindowState, state: &WindowState) {
        if self.queues.is_empty() || before.is_closed() || before.needs_decision() {
            return;
        }
        let awaited = |state: &WindowState| {
            let waiting = waiting_of(window, state).filter(|it| it.approved_by.is_none());
            let owners = state.turn().filter(|id| state.phase(id) == Phase::LeftToOwner);
            waiting.map(|it| (it.step, it.plan.digest)).or(owners.map(|id| (id.clone(), String::new())))
        };
        let (event, step) = match &state.halt {
            Halt::Complete | Halt::RolledBack | Halt::Abandoned => (NotifyEvent::Closed, None),
            Halt::Stopped { .. }
                if state.records == before.records && !matches!(before.halt, Halt::None | Halt::Paused) =>
            {
                return;
            }
            Halt::Stopped { findings, .. }
                if !state.has_applied() && findings.iter().all(|it| it.code == Code::Interrupted) =>
            {
                return;
            }
            Halt::Stopped { step, .. } => (NotifyEvent::Stopped, step.clone()),
            Halt::Paused
                if let Some((step, _)) = awaited(state).filter(|now| awaited(before).as_ref() != Some(now)) =>
            {
                (NotifyEvent::Waiting, Some(step))
            }
            Halt::Paused | Halt::None => return,
        };
        self.send(event, window, step.as_ref(), || match status_of(window, state, None, Liveness::Idle) {
            status if status.status == Status::Complete && window.spec.is_rollback() => {
                WindowStatus { status: Status::RolledBack, ..status }
            }
            status => status,
        });
    }

    /// For a window that a decision has closed, or whose rollback had no step.
    pub fn closed(&self, window: &Window, state: &WindowState) {
        self.send(NotifyEvent::Closed, window, None, || status_of(window, state, None, Liveness::Idle));
    }

    fn send(&self, event: NotifyEvent, window: &Window, step: Option<&StepId>, status: impl FnOnce() -> WindowStatus) {
        let queues: Vec<_> = self.queues.iter().filter(|(entry, ..)| entry.wants(event)).collect();
        if !queues.is_empty() {
            let message = Arc::new(Message::of(event, window, step, status()));
            queues.into_iter().for_each(|(.., queue)| queue.push(message.clone()));
        }
    }

    /// Waits a little for the last messages, and warns of each target that has missed any.
    pub async fn finish(self, window: &Window, observer: &dyn Observer) {
        let deadline = tokio::time::Instant::now() + LAST_WAIT;
        let closing = self.queues.into_iter().map(async |(_, place, queue)| (place, queue.close(deadline).await));
        let mut closed = futures_util::future::join_all(closing).await;
        closed.retain(|(_, missed)| !missed.is_empty());
        let project = closed.first().and_then(|_| Project::load(&window.root, &window.options, None).ok());
        let secrets = project
            .map(|project| Secrets::known_to(&project).with_webhooks(&window.spec.rules.notify, &window.options));
        for (place, missed) in closed {
            let said = secrets.iter().flat_map(|secrets| missed.last().map(|it| secrets.mask(&it.output)));
            let said: Vec<_> = said.flat_map(|text| Vec::from_iter(text.lines().map(String::from))).collect();
            let finding = warning!(NotifyFailed, "{} could not be delivered", count(missed.len(), "notification"))
                .at(&place)
                .evidence(missed.iter().map(|it| format!("{}: {}", it.event, it.how)))
                .evidence(said)
                .hint("The window is not affected. Tell those who expected to hear of it.");
            observer.notify(Progress::Remark(&finding));
        }
    }
}
