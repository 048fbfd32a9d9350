//! `status` and `report`: what the journal says, with no state opened.

use std::rc::Rc;

use crate::finding::Result;
use crate::journal::{Journal, Record, WindowState};
use crate::project::Project;
use crate::window::{Status, Window, WindowStatus, liveness, lock_warning, name_clash, with_rollback};

pub async fn status(window: &Window) -> Result<WindowStatus> {
    let state = Journal::read(&window.location).await?.state();
    // The owners are in the journal once the window has opened. Before that, they are worth a scan.
    let project = state.pinned().is_none().then(|| Project::load(&window.root, &window.options, None).ok()).flatten();
    let graph = project.as_ref().map(|project| &project.graph);
    let mut status = with_rollback(window, &state, graph, liveness(window, &state).await, None).await?;
    if let Some(clash) = name_clash(window, &state) {
        // No command would take this runbook.
        status.next.clear();
        status.findings.push(clash.into_warning());
    }
    status.findings.extend(lock_warning(window).filter(|_| status.status == Status::Running));
    Ok(status)
}

/// All that a window's journals hold.
pub struct WindowHistory {
    pub status: WindowStatus,
    /// The window's own, then that of its rollback.
    pub journals: [(Rc<WindowState>, Vec<Record>); 2],
    pub address: String,
}

pub async fn report(window: &Window) -> Result<WindowHistory> {
    let read = async |location| Journal::read(&location).await.map(|journal| (journal.state(), journal.records()));
    let own = read(window.location.clone()).await?;
    let rollback = match &own.0.rollback {
        Some(rollback) => read(window.location.rollback(rollback.decision)).await?,
        None => Default::default(),
    };
    Ok(WindowHistory { status: status(window).await?, journals: [own, rollback], address: window.location.address() })
}
