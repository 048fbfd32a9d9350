//! Following a `run` step's command. What it prints is masked line by line, and goes to its log and to the screen.

use std::collections::VecDeque;
use std::io::Write;
use std::time::Duration;

use camino::Utf8Path;

use super::progress::{Progress, Work};
use super::session::Session;
use crate::files;
use crate::tf::{Activity, Detached, Notes, plain_text};

/// A line that is cut could hold part of a secret, which masking would not know. So a longer one is left out whole.
const LONGEST_LINE: usize = 1 << 20;
const QUOTED_LINES: usize = 40;

#[derive(Default)]
struct Lines {
    unfinished: Vec<u8>,
    is_skipping: bool,
}

impl Lines {
    /// The text of the lines that these bytes complete. A progress bar ends its lines with a carriage return.
    fn take(&mut self, mut bytes: &[u8]) -> String {
        let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        if self.is_skipping {
            let end = bytes.iter().position(is_end);
            (self.is_skipping, bytes) = (end.is_none(), &bytes[end.unwrap_or(bytes.len())..]);
        }
        let (whole, rest) = bytes.split_at(bytes.iter().rposition(is_end).map_or(0, |at| at + 1));
        let done = if whole.is_empty() { Vec::new() } else { [&std::mem::take(&mut self.unfinished), whole].concat() };
        self.unfinished.extend(rest);
        if self.unfinished.len() > LONGEST_LINE {
            (self.unfinished, self.is_skipping) = (b"(a line of over 1 MiB is left out)".into(), true);
        }
        plain_text(&done)
    }
}

/// Gives how it ended, and its last lines. `mask` may know more secrets than the session does.
pub async fn follow_command(
    session: &Session<'_>,
    (command, work): (Detached, Work),
    time_left: Option<Duration>,
    log: &Utf8Path,
    mask: &dyn Fn(&str) -> String,
) -> (Notes, Vec<String>) {
    // The log is written afresh from the command's own file. The command must be followed even if that fails.
    let mut log = files::append_private(log).and_then(|file| file.set_len(0).map(|()| file)).ok();
    let (mut lines, mut last) = (Lines::default(), VecDeque::new());
    let mut pass_on = |bytes: &[u8]| {
        let text = Some(lines.take(bytes)).filter(|text| !text.is_empty()).map(|text| mask(&text)).unwrap_or_default();
        let mut shown = String::new();
        for line in text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()) {
            shown.extend([line, "\n"]);
            last.push_back(line.to_owned());
            last.drain(..last.len().saturating_sub(QUOTED_LINES));
        }
        if !shown.is_empty() {
            log = log.take().and_then(|mut file| file.write_all(shown.as_bytes()).ok().map(|()| file));
            session.notify(Progress::CommandOutput(&shown));
        }
    };
    let follow = async |report: &mut dyn FnMut(Activity)| {
        let tick = |bytes: &[u8], is_stopping: bool| {
            pass_on(bytes);
            report(if is_stopping { Activity::Stopping } else { Activity::Tick });
        };
        command.follow(&session.interrupt, time_left, tick).await
    };
    let notes = session.watched("command", work, follow).await;
    pass_on(b"\n");
    (notes, last.into())
}

#[cfg(test)]
mod tests {
    use super::{LONGEST_LINE, Lines};

    #[test]
    fn a_line_is_passed_on_only_when_it_is_whole() {
        let mut lines = Lines::default();
        let taken = ["one\ntw", "", "o", "\nthree"].map(|part| lines.take(part.as_bytes()));
        assert_eq!(taken, ["one\n", "", "", "two\n"]);
        assert_eq!(lines.take(&vec![b'x'; LONGEST_LINE]) + &lines.take(b"xx"), "");
        assert_eq!(lines.take(b"x\nfour\n"), "(a line of over 1 MiB is left out)\nfour\n");
    }
}
