//! All that a window's journals hold, for its change record.

use super::{Standing, Window};
use crate::files::{OwnDir, relative};
use crate::finding::Result;
use crate::journal::{History, Journal, Record};

pub struct Account {
    pub standing: Standing,
    /// The window's own, then that of its way back.
    pub journals: Vec<(History, Vec<Record>)>,
    /// From the root.
    pub folder: String,
}

impl Window {
    pub fn account(&self) -> Result<Account> {
        let mut journals = Vec::new();
        for folder in [self.folder.clone(), OwnDir::way_back(&self.folder)] {
            let journal = Journal::read(&folder)?;
            journals.push((journal.history().clone(), journal.records()?));
        }
        Ok(Account { standing: self.status()?, journals, folder: relative::of(&self.root, &self.folder) })
    }
}
