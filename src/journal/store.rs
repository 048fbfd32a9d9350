//! The journal as a file of JSON lines in the window's folder.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::event::{Record, VERSION};
use super::{Event, History};
use crate::files;
use crate::finding::{Code, Finding, Place, Result};

const FILE_NAME: &str = "journal.jsonl";

pub struct Journal {
    path: PathBuf,
    /// The length of the whole records. What lies beyond was torn by a crash or a full disk.
    length: u64,
    history: History,
}

impl Journal {
    /// Reads the journal in a window's folder. One that does not exist is empty.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let bytes = match fs_err::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let (history, length) = replay(&bytes).map_err(|(line, problem)| {
            Finding::error(Code::InvalidJournal, format!("the window's journal cannot be replayed: {problem}"))
                .at(&Place::new(&path.to_string_lossy().into(), line as u32))
                .hint(
                    "Use the tforch that wrote it, or restore the file. To start afresh, give the runbook a new name.",
                )
        })?;
        Ok(Self { path, length: length as u64, history })
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// The records that were replayed.
    pub fn records(&self) -> Result<Vec<Record>> {
        let bytes = if self.length == 0 { Vec::new() } else { fs_err::read(&self.path)? };
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').take(self.history.records);
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Appends a record and syncs it. The caller must hold the window's lock.
    pub fn append(&mut self, event: Event) -> Result<()> {
        let record = Record { version: VERSION, number: self.history.records + 1, at: jiff::Timestamp::now(), event };
        let mut line = serde_json::to_vec(&record).map_err(anyhow::Error::from)?;
        line.push(b'\n');
        let mut next = self.history.clone();
        next.advance(record)
            .map_err(|problem| Finding::error(Code::InvalidJournal, format!("a record was refused: {problem}")))?;
        let mut file = files::append_private(&self.path)?;
        file.set_len(self.length)?;
        file.write_all(&line)?;
        file.sync_data()?;
        if self.length == 0 {
            self.path.ancestors().skip(1).take(3).try_for_each(files::sync_dir)?;
        }
        self.length += line.len() as u64;
        self.history = next;
        Ok(())
    }
}

/// The history and the length of the whole records, or the line that is wrong and why.
fn replay(bytes: &[u8]) -> Result<(History, usize), (usize, String)> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let (mut history, mut length) = (History::default(), 0);
    for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")).enumerate() {
        let record = match serde_json::from_slice::<Versioned>(line) {
            Ok(Versioned { version }) if version > VERSION => {
                Err(format!("it has version {version}, from a newer tforch"))
            }
            _ => serde_json::from_slice::<Record>(line).map_err(|error| error.to_string()),
        };
        record.and_then(|record| history.advance(record)).map_err(|problem| (index + 1, problem))?;
        length += line.len();
    }
    Ok((history, length))
}

#[cfg(test)]
mod tests {
    use super::replay;

    #[test]
    fn a_journal_that_is_cut_at_any_byte_replays_its_whole_records() {
        let whole = include_bytes!("../../tests/fixtures/v1/own/windows/every-key/journal.jsonl");
        for cut in (0..=whole.len()).map(|length| &whole[..length]) {
            let (history, length) = replay(cut).unwrap();
            assert_eq!(history.records, cut.iter().filter(|byte| **byte == b'\n').count());
            assert!(!cut[length..].contains(&b'\n'));
        }
    }
}
