//! All that a window's journals hold, for its change record.

use super::Window;
use super::standing::WindowStatus;
use crate::finding::Result;
use crate::journal::{Journal, Record, WindowState};

pub struct Account {
    pub standing: WindowStatus,
    /// The window's own, then that of its way back.
    pub journals: [(WindowState, Vec<Record>); 2],
    pub address: String,
}

impl Window {
    pub fn account(&self) -> Result<Account> {
        let own = Journal::read(&self.shelf)?;
        let back =
            own.history().way_back.as_ref().map(|it| Journal::read(&self.shelf.way_back(it.decision))).transpose()?;
        let parts = |journal: Journal| (journal.history().clone(), journal.records());
        let journals = [parts(own), back.map(parts).unwrap_or_default()];
        Ok(Account { standing: self.status()?, journals, address: self.shelf.address() })
    }
}
