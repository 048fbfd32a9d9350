//! One journal: a file of JSON lines, and for a shared one an object for each line, taken by a conditional write.
//!
//! The store is the authority. The file is then this checkout's copy, and holds what an outage kept from being sent.

use std::cell::{Cell, RefCell};
use std::io::{ErrorKind, Write};
use std::rc::Rc;

use super::event::{Event, Record};
use super::location::JournalLocation;
use super::state::{WindowState, replay};
use super::values::withhold_values;
use crate::files;
use crate::finding::{Code, Failure, Place, Result, error};

pub struct Journal {
    location: JournalLocation,
    /// The whole records. What lies beyond them in the file was torn by a crash or a full disk.
    lines: RefCell<Vec<Vec<u8>>>,
    state: RefCell<Rc<WindowState>>,
    /// How many of the lines the store has.
    sent: Cell<usize>,
    /// The file's records whose numbers another runner has taken.
    late: Vec<u8>,
    is_cut_off: Cell<bool>,
    /// The path that the next record gives for the runbook, if that is new.
    runbook: Option<String>,
    /// Its records may hold the values of plans.
    pub keeps_values: Cell<bool>,
}

fn lines_of(bytes: &[u8]) -> Vec<Vec<u8>> {
    const START: &[u8] = b"{\"version\":";
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    // A file system may fill a torn write with zeros. A file that holds anything else is damaged, and not empty.
    let written = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let is_journal = written.starts_with(START) || START.starts_with(written);
    lines.filter(|line| line.ends_with(b"\n") || !is_journal).map(Vec::from).collect()
}

fn lines_in_file(location: &JournalLocation) -> Result<Vec<Vec<u8>>> {
    match fs_err::read(location.file()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => Ok(lines_of(&read?)),
    }
}

impl Journal {
    /// The lines of a journal that cannot be read as a whole, as far as they can be had.
    pub(super) async fn remains(location: &JournalLocation) -> Result<Vec<Vec<u8>>> {
        match &location.bucket {
            Some(bucket) => location.records(bucket).await,
            None => Ok(lines_in_file(location).unwrap_or_default()),
        }
    }

    /// Reads a journal, to look at it. One that does not exist is empty.
    pub async fn read(location: &JournalLocation) -> Result<Self> {
        let (mut lines, mut sent, mut late) = (lines_in_file(location)?, 0, Vec::new());
        if let Some(bucket) = &location.bucket {
            if std::fs::read_to_string(location.label()).is_ok_and(|key| key != location.key) {
                lines.clear();
            }
            let stored = location.records(bucket).await?;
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
        let window_state = replay(&lines).map_err(|(line, problem)| {
            error!(InvalidJournal, "the window's journal cannot be replayed: {problem}")
                .at(&Place::new(&location.address().into(), line as u32))
                .hint(location.remedy())
        })?;
        if let Some(bucket) = &location.bucket {
            for apply in window_state.applies().filter(|it| !it.has_finished() && !it.is_owners()) {
                location.fetch_events(bucket, &apply.log).await?;
            }
        }
        let (lines, state, sent) = (lines.into(), Rc::new(window_state).into(), sent.into());
        let (is_cut_off, runbook, keeps_values) = Default::default();
        Ok(Self { location: location.clone(), lines, state, sent, late, is_cut_off, runbook, keeps_values })
    }

    /// Reads a journal, to add to it. The caller must hold the window's lock, and its lease.
    pub async fn resume(location: &JournalLocation) -> Result<Self> {
        let journal = Self::read(location).await?;
        let Some(bucket) = &location.bucket else {
            if location.label().exists() && !journal.state().is_closed() {
                let finding = error!(InvalidConfig, "this window's journal is shared, and tforch.yaml names no store");
                let hint = "Put `journal` back. This checkout's copy may be behind the other runners.";
                return Err(finding.hint(hint).into());
            }
            return Ok(journal);
        };
        if !journal.late.is_empty() {
            location.set_aside(bucket, &journal.late).await?;
        }
        files::write_whole(location.file(), &journal.lines.borrow().concat(), 0o600)?;
        files::write_whole(location.label(), location.key.as_bytes(), 0o600)?;
        journal.send().await?;
        Ok(journal)
    }

    /// Has the records from here on belong to the runbook at this path.
    pub fn belong_to(&mut self, runbook: &str) {
        self.runbook = Some(runbook.into());
    }

    /// The state as it is now. A record that is added later does not show in it.
    pub fn state(&self) -> Rc<WindowState> {
        self.state.borrow().clone()
    }

    pub fn records(&self) -> Vec<Record> {
        self.lines.borrow().iter().filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// Appends a record. If it does not reach the store, it is not kept either.
    pub async fn append(&self, event: Event) -> Result<()> {
        self.send().await?;
        self.write(event)?;
        self.send().await.inspect_err(|_| self.take_back())
    }

    /// Appends a record of something that has happened. In an outage it waits in the file, to be sent later.
    pub async fn keep(&self, event: Event) -> Result<()> {
        self.write(event)?;
        match if self.is_cut_off.get() { Ok(()) } else { self.send().await } {
            Err(failure) if failure.has(Code::JournalUnreachable) => Ok(()),
            sent => sent,
        }
    }

    /// Sends the records that the store does not have yet.
    pub async fn send(&self) -> Result<()> {
        let Some(bucket) = &self.location.bucket else { return Ok(()) };
        while let Some(line) = { self.lines.borrow().get(self.sent.get()).cloned() } {
            let was_free = self.location.send(bucket, self.sent.get() + 1, &line).await;
            self.is_cut_off.set(was_free.is_err());
            if !was_free? {
                let late = self.lines.borrow()[self.sent.get()..].concat();
                self.location.set_aside(bucket, &late).await?;
                return Err(overtaken());
            }
            self.sent.update(|sent| sent + 1);
        }
        Ok(())
    }

    fn write(&self, mut event: Event) -> Result<()> {
        let at = jiff::Timestamp::now();
        if !self.keeps_values.get() {
            withhold_values(&mut event, &self.location, at)?;
        }
        let runbook = self.runbook.clone().filter(|path| self.state().runbook.as_ref() != Some(path));
        let (version, number) = (event.version(), self.state().records + 1);
        let record = Record { version, number, at, runbook, event };
        let mut line = serde_json::to_vec(&record)?;
        line.push(b'\n');
        let refused = |problem| error!(InvalidJournal, "a record was refused: {problem}").into();
        let advanced = Rc::make_mut(&mut self.state.borrow_mut()).advance(record);
        let written = advanced.map_err(refused).and_then(|()| Ok(self.sync(&line)?));
        self.lines.borrow_mut().push(line);
        written.inspect_err(|_| self.take_back())
    }

    fn sync(&self, line: &[u8]) -> std::io::Result<()> {
        let path = self.location.file();
        let mut file = files::append_private(&path)?;
        file.set_len(self.lines.borrow().iter().map(|line| line.len() as u64).sum())?;
        file.write_all(line)?;
        file.sync_data()?;
        path.ancestors().skip(1).take(if self.lines.borrow().is_empty() { 3 } else { 0 }).try_for_each(files::sync_dir)
    }

    fn take_back(&self) {
        self.lines.borrow_mut().pop();
        self.state.replace(replay(&self.lines.borrow()).unwrap_or_default().into());
        // If the line stays in the file, it is a record that was made after all.
        let _ = self.sync(b"");
    }
}

fn overtaken() -> Failure {
    error!(WindowBusy, "another runner has taken the window over, because this one's lease had run out")
        .hint("This runner's last records are kept beside the journal, in a file named late-*. Look at the window's status.")
        .into()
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
