//! The user's own `preflight` and `verify` commands.

use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use super::progress::{Progress, Work};
use super::session::{Session, interrupted};
use crate::files;
use crate::finding::Result;
use crate::spec::Command;
use crate::tf::{Activity, Supervised, plain_text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const QUOTED_BYTES: u64 = 256 << 10;

/// How the last attempt failed.
pub struct CommandFailure {
    pub how: String,
    output: String,
}

/// Runs a command through `sh` until it passes or its retries are spent. `prepare` sets its folder and environment.
pub async fn run_command(
    session: &Session<'_>,
    subject: &str,
    command: &Command,
    prepare: impl Fn(&mut std::process::Command) -> std::io::Result<()>,
) -> Result<Option<CommandFailure>> {
    let (limit, attempts) =
        (command.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0), command.retries.saturating_add(1));
    let shown = session.mask(&command.run);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let mut shell = std::process::Command::new("sh");
        // With -e, a failing line of a longer script fails the whole.
        shell.args(["-ec", &command.run]).stdin(std::process::Stdio::null());
        prepare(&mut shell)?;
        let scratch = session.own.scratch()?;
        let log = scratch.path().join("output");
        let output = files::append_private(&log)?.into_file();
        let child = Supervised::spawn(shell, output.try_clone()?, output)?;
        let work = Work::Command { command: shown.clone(), attempt, attempts };
        let waited = async |report: &mut dyn FnMut(Activity)| {
            child.wait(&session.interrupt, Some(limit), |_| report(Activity::Tick)).await
        };
        let ending = session.watched(subject, work, waited).await?;
        if ending.interrupted {
            return Err(interrupted());
        }
        if ending.status.success() && !ending.timed_out {
            session.notify(Progress::CommandPassed { command: &shown });
            return Ok(None);
        }
        if attempt == attempts {
            let how = match (ending.timed_out, ending.status.code()) {
                (true, _) => format!("did not end within {}", humantime::format_duration(limit)),
                (_, Some(code)) => format!("exited with {code}"),
                (_, None) => format!("ended with {}", ending.status),
            };
            let tries = if attempts > 1 { format!(", on the last of {attempts} attempts") } else { String::new() };
            return Ok(Some(CommandFailure { how: format!("`{shown}` {how}{tries}"), output: end_of(&log)? }));
        }
        let pause = command.interval.map_or(DEFAULT_INTERVAL, |period| period.0);
        if session.is_interrupted_within(pause).await {
            return Err(interrupted());
        }
    }
}

/// What a failed command printed.
pub fn quote_output(session: &Session<'_>, failure: &CommandFailure) -> Vec<String> {
    let masked = session.mask(&failure.output);
    masked.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect()
}

fn end_of(log: &camino::Utf8Path) -> std::io::Result<String> {
    let (mut file, mut bytes) = (fs_err::File::open(log)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(QUOTED_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    let text = plain_text(&bytes);
    if start == 0 {
        return Ok(text);
    }
    // A line that is cut could hold the end of a secret, which masking would not know.
    let whole = text.split_once('\n').map_or("", |(_, whole)| whole);
    Ok(format!("(what came before the last {} KiB is left out)\n{whole}", QUOTED_BYTES >> 10))
}
