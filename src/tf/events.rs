//! The engine's `-json` event stream, read from its file while it is still being written.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{EngineError, LockHolder, plain_text};

const LONGEST_LINE: u64 = 16 << 20;
const MOST_PLAIN_LINES: usize = 1000;
const LONGEST_PLAIN_LINE: usize = 8000;
const MOST_ERRORS: usize = 2000;
const COPY_HEADING: &str = "{\"type\":\"tforch_copy\",\"version\":1}\n";

/// What a running engine is doing.
#[derive(Clone, Debug)]
pub enum Activity {
    /// Time has passed.
    Tick,
    /// It has been interrupted, and is finishing what it began.
    Stopping,
    WaitingForLock,
    /// Another tforch command has an engine at work in the same folder.
    WaitingForFolder,
    Refreshing {
        address: String,
    },
    Began {
        address: String,
        action: String,
    },
    Ended {
        address: String,
        action: String,
        seconds: u64,
        failed: bool,
    },
}

/// What the stream has said so far.
#[derive(Debug, Default)]
pub struct EngineLog {
    pub(super) errors: Vec<Diagnostic>,
    /// The last lines that were not events: a crash, or a wrapper's own words.
    plain_lines: VecDeque<String>,
    /// How many errors and plain lines did not fit.
    errors_left_out: usize,
    lines_left_out: usize,
    pub completed: Vec<Completed>,
    pub in_flight: BTreeSet<String>,
    /// Every object that the engine set about, whatever came of it.
    pub begun: BTreeSet<String>,
    /// The engine said that the apply is complete.
    pub applied: bool,
    /// The published outputs after the apply. Sensitive ones are left out.
    pub outputs: BTreeMap<String, Json>,
    /// It was uploaded by another runner, and may lack the last events.
    pub is_copy: bool,
    /// A plan has been summed up.
    pub(super) planned: bool,
    /// The plan holds a change, drift or a new output.
    pub(super) has_news: bool,
    /// The engine was given `-target` or `-exclude`. Only this warning tells so on every engine.
    pub(super) is_targeted: bool,
}

#[derive(Debug)]
pub struct Completed {
    pub address: String,
    pub action: String,
    pub id: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    severity: String,
    pub summary: String,
    pub detail: String,
    address: Option<String>,
    range: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    hook: Json,
    diagnostic: Diagnostic,
    changes: Json,
    outputs: BTreeMap<String, Json>,
}

impl Diagnostic {
    pub(super) fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// The file as the engine names it, and the line.
    pub fn place(&self) -> Option<(&str, u32)> {
        Some((self.range["filename"].as_str()?, self.range["start"]["line"].as_u64()? as u32))
    }

    /// The part of that file at which it points.
    pub fn bytes(&self) -> Option<std::ops::Range<usize>> {
        let offset = |end: &str| self.range[end]["byte"].as_u64().map(|offset| offset as usize);
        Some(offset("start")?..offset("end")?)
    }

    /// The source snippet is left out, since it quotes code and values.
    pub(super) fn lines(&self) -> Vec<String> {
        let place = self.range["filename"].as_str().map(|file| format!(" ({file}:{})", self.range["start"]["line"]));
        let subject = self.address.as_ref().map(|address| format!("{address}: "));
        let heading = format!("{}{}{}", subject.unwrap_or_default(), self.summary, place.unwrap_or_default());
        let detail = self.detail.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("  {line}"));
        // It may quote what a provisioner printed.
        [heading].into_iter().chain(detail).map(|line| plain_text(line.as_bytes())).collect()
    }
}

impl Completed {
    /// Whether these attributes are surely another object's. An engine writes "(sensitive value)" for an id that is one.
    pub fn is_other_than(&self, attributes: &Json) -> bool {
        let reported = self.id.as_deref().filter(|id| !id.is_empty() && !id.starts_with('('));
        reported.zip(attributes["id"].as_str()).is_some_and(|(reported, recorded)| reported != recorded)
    }
}

impl EngineLog {
    pub fn created(&self) -> impl Iterator<Item = &Completed> {
        self.completed.iter().filter(|done| done.action == "create")
    }

    /// What an engine that has ended wrote to its log. A log that is gone says nothing.
    pub fn read(log: &Path) -> Self {
        Follower::open(log).map(|follower| follower.finish(&mut |_| {})).unwrap_or_default()
    }

    /// The events that another machine needs, as a log that `read` takes. Of an error it has the summary alone.
    pub fn copy(&self, mask_address: impl Fn(&str) -> String, mask: impl Fn(&str) -> String) -> Vec<u8> {
        let event = |kind: &str, address: &str, action: &str, id: Option<&str>| {
            let hook = json!({"resource": {"addr": mask_address(address)}, "action": action, "id_key": "id", "id_value": id.map(&mask)});
            json!({"type": kind, "hook": hook})
        };
        let ended =
            self.begun.iter().flat_map(|it| ["apply_start", "apply_errored"].map(|kind| event(kind, it, "", None)));
        let done = self.completed.iter().map(|it| event("apply_complete", &it.address, &it.action, it.id.as_deref()));
        let in_flight = self.in_flight.iter().map(|it| event("apply_start", it, "", None));
        let errors = self.errors.iter().map(|it| {
            // A provider's summary may quote a value that no state or plan has shown yet.
            let summary = mask(plain_text(it.summary.as_bytes()).split([':', '"', '(']).next().unwrap_or_default());
            json!({"type": "diagnostic", "diagnostic": {"severity": "error", "summary": summary}})
        });
        let summary = self.applied.then(|| json!({"type": "change_summary", "changes": {"operation": "apply"}}));
        let events = ended.chain(done).chain(in_flight).chain(errors).chain(summary).map(|event| format!("{event}\n"));
        [COPY_HEADING.to_owned()].into_iter().chain(events).collect::<String>().into()
    }

    pub fn is_copy_at(log: &Path) -> bool {
        let mut start = [0; COPY_HEADING.len()];
        File::open(log).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == COPY_HEADING.as_bytes()
    }

    /// It differs whenever `copy` would.
    pub fn extent(&self) -> [usize; 5] {
        [self.begun.len(), self.completed.len(), self.in_flight.len(), self.errors.len(), self.applied.into()]
    }

    fn take(&mut self, line: &[u8]) -> Option<Activity> {
        let parsed = serde_json::from_slice::<Event>(line).or_else(|_| serde_json::from_str(&plain_text(line)));
        let Some(event) = parsed.ok().filter(|event| !event.kind.is_empty()) else {
            let text = plain_text(line);
            if !text.trim().is_empty() {
                if self.plain_lines.len() == MOST_PLAIN_LINES {
                    self.plain_lines.pop_front();
                    self.lines_left_out += 1;
                }
                // A line that is cut could end in part of a secret, which masking would not know.
                self.plain_lines.push_back(match text.trim_end() {
                    line if line.len() <= LONGEST_PLAIN_LINE => line.into(),
                    line => format!("(a line of {} bytes is left out)", line.len()),
                });
            }
            return None;
        };
        let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
        let (address, action) = (text(&event.hook["resource"]["addr"]), text(&event.hook["action"]));
        match event.kind.as_str() {
            "state_lock_acquire" => return Some(Activity::WaitingForLock),
            "refresh_start" => return Some(Activity::Refreshing { address }),
            "apply_start" if action == "read" => return Some(Activity::Refreshing { address }),
            "apply_start" => {
                self.in_flight.insert(address.clone());
                self.begun.insert(address.clone());
                return Some(Activity::Began { address, action });
            }
            "apply_complete" | "apply_errored" if action != "read" => {
                let failed = event.kind == "apply_errored";
                self.in_flight.remove(&address);
                if !failed {
                    let id = event.hook["id_value"].as_str().filter(|_| event.hook["id_key"] == "id").map(String::from);
                    self.completed.push(Completed { address: address.clone(), action: action.clone(), id });
                }
                let seconds = event.hook["elapsed_seconds"].as_f64().unwrap_or_default() as u64;
                return Some(Activity::Ended { address, action, seconds, failed });
            }
            "diagnostic" if event.diagnostic.is_error() => {
                // The last ones say whether the state was saved.
                if self.errors.len() == MOST_ERRORS {
                    self.errors.remove(MOST_ERRORS / 2);
                    self.errors_left_out += 1;
                }
                self.errors.push(event.diagnostic)
            }
            "diagnostic" => self.is_targeted |= event.diagnostic.summary == "Resource targeting is in effect",
            "tforch_copy" => self.is_copy = true,
            "planned_change" | "resource_drift" => self.has_news = true,
            "outputs" if !self.applied => self.has_news |= event.outputs.values().any(|it| it["action"] != "noop"),
            "change_summary" if event.changes["operation"] == "plan" => self.planned = true,
            "change_summary" => self.applied = true,
            "outputs" => {
                let value = |(name, mut output): (String, Json)| Some((name, output.get_mut("value")?.take()));
                self.outputs = event.outputs.into_iter().filter_map(value).collect();
            }
            _ => {}
        }
        None
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn says(&self, summary: &str) -> bool {
        self.errors.iter().any(|error| error.summary.contains(summary))
    }

    pub fn error(&self) -> EngineError {
        if let Some(locked) = self.errors.iter().find(|error| error.summary.contains("Error acquiring the state lock"))
        {
            return LockHolder::from_error(&locked.detail)
                .map_or_else(|| EngineError::Failed(locked.lines()), |holder| EngineError::Locked(holder.into()));
        }
        EngineError::Failed(self.complaints())
    }

    pub fn complaints(&self) -> Vec<String> {
        let gap = |count: usize, what: &str| (count > 0).then(|| format!("({count} {what} are left out)"));
        if self.has_errors() {
            self.errors.iter().flat_map(Diagnostic::lines).chain(gap(self.errors_left_out, "further errors")).collect()
        } else {
            gap(self.lines_left_out, "earlier lines").into_iter().chain(self.plain_lines.iter().cloned()).collect()
        }
    }
}

pub(super) struct Follower {
    reader: BufReader<File>,
    line: Vec<u8>,
    pub transcript: EngineLog,
}

impl Follower {
    pub fn open(log: &Path) -> io::Result<Self> {
        Ok(Self {
            reader: BufReader::new(fs_err::File::open(log)?.into_file()),
            line: Vec::new(),
            transcript: EngineLog::default(),
        })
    }

    /// Reads the lines that are complete by now.
    pub fn catch_up(&mut self, report: &mut dyn FnMut(Activity)) {
        while self.reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line).is_ok_and(|read| read > 0) {
            if self.line.ends_with(b"\n") {
                self.transcript.take(&self.line).into_iter().for_each(&mut *report);
                self.line.clear();
            } else if self.line.len() as u64 >= LONGEST_LINE {
                self.line.clear();
            }
        }
    }

    pub fn tick(&mut self, stopping: bool, report: &mut dyn FnMut(Activity)) {
        self.catch_up(report);
        report(if stopping { Activity::Stopping } else { Activity::Tick });
    }

    pub fn finish(mut self, report: &mut dyn FnMut(Activity)) -> EngineLog {
        self.catch_up(report);
        self.transcript.take(&self.line);
        self.transcript
    }
}

#[cfg(test)]
mod tests {
    use super::EngineLog;

    #[test]
    fn uploaded_events_of_version_1_are_read_and_written_alike() {
        let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-shared/events.jsonl");
        let said = EngineLog::read(sample.as_ref());
        assert!(said.is_copy && said.in_flight.contains("terraform_data.slow"));
        assert_eq!(said.created().map(|done| done.id.as_deref()).collect::<Vec<_>>(), [Some("4f0c")]);
        assert_eq!(said.copy(str::to_owned, str::to_owned), std::fs::read(sample).unwrap());
    }
}
