//! One journal: a file of JSON lines, and for a shared one an object for each line, taken by a conditional write.
//!
//! The store is the authority. The file is then this checkout's copy, and holds what an outage kept from being sent.

use std::io::{ErrorKind, Write};

use serde::Deserialize;

use super::event::{ApplyOutcome, Event, Record, VERSION};
use super::location::JournalLocation;
use super::state::WindowState;
use crate::files;
use crate::finding::{Code, Failure, Finding, Place, Result};

pub struct Journal {
    shelf: JournalLocation,
    /// The whole records. What lies beyond them in the file was torn by a crash or a full disk.
    lines: Vec<Vec<u8>>,
    history: WindowState,
    /// How many of the lines the store has.
    sent: usize,
    /// The file's records whose numbers another runner has taken.
    late: Vec<u8>,
    is_cut_off: bool,
    /// The path that the next record gives for the runbook, if that is new.
    runbook: Option<String>,
}

fn lines_of(bytes: &[u8]) -> Vec<Vec<u8>> {
    const START: &[u8] = b"{\"version\":";
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    // A file system may fill a torn write with zeros. A file that holds anything else is damaged, and not empty.
    let written = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let is_journal = written.starts_with(START) || START.starts_with(written);
    lines.filter(|line| line.ends_with(b"\n") || !is_journal).map(Vec::from).collect()
}

fn lines_in_file(shelf: &JournalLocation) -> Result<Vec<Vec<u8>>> {
    match fs_err::read(shelf.file()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => Ok(lines_of(&read?)),
    }
}

impl Journal {
    /// The lines of a journal that cannot be read as a whole, as far as they can be had.
    pub(super) fn remains(shelf: &JournalLocation) -> Result<Vec<Vec<u8>>> {
        shelf.bucket.as_ref().map_or_else(|| Ok(lines_in_file(shelf).unwrap_or_default()), |it| shelf.records(it))
    }

    /// Reads a journal, to look at it. One that does not exist is empty.
    pub fn read(shelf: &JournalLocation) -> Result<Self> {
        let (mut lines, mut sent, mut late) = (lines_in_file(shelf)?, 0, Vec::new());
        if let Some(bucket) = &shelf.bucket {
            if std::fs::read_to_string(shelf.label()).is_ok_and(|key| key != shelf.key) {
                lines.clear();
            }
            let stored = shelf.records(bucket)?;
            sent = stored.len();
            let shared = lines.iter().zip(&stored).take_while(|(ours, theirs)| ours == theirs).count();
            if shared < sent {
                (late, lines) = (lines[shared..].concat(), stored);
            } else if sent > 0
                && lines.len() > sent
                && let Some((line, _)) = replay(&lines).err().filter(|(line, _)| *line > sent)
            {
                // Only this checkout's copy is damaged.
                late = lines.split_off(line - 1).concat();
            }
        }
        let history = replay(&lines).map_err(|(line, problem)| {
            Finding::error(Code::InvalidJournal, format!("the window's journal cannot be replayed: {problem}"))
                .at(&Place::new(&shelf.address().into(), line as u32))
                .hint(shelf.remedy())
        })?;
        if let Some(bucket) = &shelf.bucket {
            let mut broken =
                history.applies().filter(|it| it.outcome != Some(ApplyOutcome::Finished) && !it.is_owners());
            broken.try_for_each(|apply| shelf.fetch_events(bucket, &apply.log))?;
        }
        Ok(Self { shelf: shelf.clone(), lines, history, sent, late, is_cut_off: false, runbook: None })
    }

    /// Reads a journal, to add to it. The caller must hold the window's lock, and its lease.
    pub fn resume(shelf: &JournalLocation) -> Result<Self> {
        let mut journal = Self::read(shelf)?;
        let Some(bucket) = &shelf.bucket else {
            if shelf.label().exists() && !journal.history.is_closed() {
                let finding = Finding::error(
                    Code::InvalidConfig,
                    "this window's journal is shared, and tforch.yaml names no store",
                );
                return Err(finding
                    .hint("Put `journal` back. This checkout's copy may be behind the other runners.")
                    .into());
            }
            return Ok(journal);
        };
        if !journal.late.is_empty() {
            shelf.set_aside(bucket, &journal.late)?;
        }
        files::write_whole(&shelf.file(), &journal.lines.concat(), 0o600)?;
        files::write_whole(&shelf.label(), shelf.key.as_bytes(), 0o600)?;
        journal.send()?;
        Ok(journal)
    }

    /// Has the records from here on belong to the runbook at this path.
    pub fn belong_to(&mut self, runbook: &str) {
        self.runbook = Some(runbook.into());
    }

    pub fn history(&self) -> &WindowState {
        &self.history
    }

    pub fn into_history(self) -> WindowState {
        self.history
    }

    pub fn records(&self) -> Vec<Record> {
        self.lines.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// Appends a record. If it does not reach the store, it is not kept either.
    pub fn append(&mut self, event: Event) -> Result<()> {
        self.send()?;
        self.write(event)?;
        self.send().inspect_err(|_| self.take_back())
    }

    /// Appends a record of something that has happened. In an outage it waits in the file, to be sent later.
    pub fn keep(&mut self, event: Event) -> Result<()> {
        self.write(event)?;
        match if self.is_cut_off { Ok(()) } else { self.send() } {
            Err(failure) if failure.has(Code::JournalUnreachable) => Ok(()),
            sent => sent,
        }
    }

    /// Sends the records that the store does not have yet.
    pub fn send(&mut self) -> Result<()> {
        let Some(bucket) = &self.shelf.bucket else { return Ok(()) };
        while let Some(line) = self.lines.get(self.sent) {
            let was_free = self.shelf.send(bucket, self.sent + 1, line);
            self.is_cut_off = was_free.is_err();
            if !was_free? {
                self.shelf.set_aside(bucket, &self.lines[self.sent..].concat())?;
                return Err(overtaken());
            }
            self.sent += 1;
        }
        Ok(())
    }

    fn write(&mut self, event: Event) -> Result<()> {
        let runbook = self.runbook.clone().filter(|path| self.history.runbook.as_ref() != Some(path));
        let record =
            Record { version: VERSION, number: self.history.records + 1, at: jiff::Timestamp::now(), runbook, event };
        let mut line = serde_json::to_vec(&record).map_err(anyhow::Error::from)?;
        line.push(b'\n');
        let refused = |problem| Finding::error(Code::InvalidJournal, format!("a record was refused: {problem}")).into();
        let written = self.history.advance(record).map_err(refused).and_then(|()| Ok(self.sync(&line)?));
        self.lines.push(line);
        written.inspect_err(|_| self.take_back())
    }

    fn sync(&self, line: &[u8]) -> std::io::Result<()> {
        let path = self.shelf.file();
        let mut file = files::append_private(&path)?;
        file.set_len(self.lines.iter().map(|line| line.len() as u64).sum())?;
        file.write_all(line)?;
        file.sync_data()?;
        path.ancestors().skip(1).take(if self.lines.is_empty() { 3 } else { 0 }).try_for_each(files::sync_dir)
    }

    fn take_back(&mut self) {
        self.lines.pop();
        self.history = replay(&self.lines).unwrap_or_default();
        // If the line stays in the file, it is a record that was made after all.
        let _ = self.sync(b"");
    }
}

fn overtaken() -> Failure {
    Finding::error(Code::WindowBusy, "another runner has taken the window over, because this one's lease had run out")
        .hint("This runner's last records are kept beside the journal, in a file named late-*. Look at the window's status.")
        .into()
}

/// The history, or the line that is wrong and why.
pub(super) fn replay(lines: &[Vec<u8>]) -> Result<WindowState, (usize, String)> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut history = WindowState::default();
    for (index, line) in lines.iter().enumerate() {
        let record = match serde_json::from_slice::<Versioned>(line) {
            Ok(Versioned { version }) if version > VERSION => {
                Err(format!("it has version {version}, from a newer tforch"))
            }
            _ => serde_json::from_slice::<Record>(line).map_err(|error| error.to_string()),
        };
        record.and_then(|record| history.advance(record)).map_err(|problem| (index + 1, problem))?;
    }
    Ok(history)
}

#[cfg(test)]
mod tests {
    use super::{lines_of, replay};

    #[test]
    fn a_journal_that_is_cut_at_any_byte_replays_its_whole_records() {
        let whole = include_bytes!("../../tests/fixtures/v1/own/windows/every-key/journal.jsonl");
        let mut cuts: Vec<_> = (0..=whole.len()).map(|length| lines_of(&whole[..length])).collect();
        cuts.dedup();
        let replayed: Vec<_> = cuts.iter().map(|lines| replay(lines).unwrap().records).collect();
        assert_eq!(replayed, (0..=whole.iter().filter(|byte| **byte == b'\n').count()).collect::<Vec<_>>());
    }

    #[test]
    fn a_file_of_other_text_is_not_an_empty_journal() {
        assert!(replay(&lines_of(b"junk")).is_err());
        assert!(lines_of(b"{\"ver\0\0\0").is_empty());
    }
}
