//! The operator's wish to stop, shared by everything that waits.

use std::sync::LazyLock;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

/// A signal is for the whole process.
static IS_REQUESTED: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);

#[derive(Clone)]
pub struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    /// From here on, SIGINT, SIGTERM and SIGHUP no longer end the process.
    pub fn listen() -> std::io::Result<Self> {
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let mut signals = signal(kind)?;
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    IS_REQUESTED.send_replace(true);
                }
            });
        }
        Ok(Self::if_listening())
    }

    /// For code that also runs in commands which a signal may simply end.
    pub fn if_listening() -> Self {
        Self(IS_REQUESTED.subscribe())
    }

    /// Signals are taken in only while the runtime is idle, so this lets it run first.
    pub async fn is_requested(&self) -> bool {
        tokio::task::yield_now().await;
        *self.0.borrow()
    }

    pub async fn requested(&self) {
        if self.0.clone().wait_for(|requested| *requested).await.is_err() {
            std::future::pending().await
        }
    }
}
