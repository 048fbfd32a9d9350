//! The user's commands that only look, and so may be repeated: `preflight`, `verify` and a `wait`.

use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use jiff::Timestamp;

use super::progress::{Progress, Work};
use super::session::{Session, interrupted};
use crate::files;
use crate::finding::Result;
use crate::spec::{Command, DEFAULT_CHECK_TIMEOUT, Poll};
use crate::tf::{Activity, Ending, Supervised, plain_text};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(200);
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
        (command.timeout.map_or(DEFAULT_CHECK_TIMEOUT, |period| period.0), command.retries.saturating_add(1));
    let shown = session.mask(&command.run);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let work = Work::Command { command: shown.clone(), attempt, attempts };
        let tried = async |report: &mut dyn FnMut(_)| try_once(session, &command.run, limit, &prepare, report).await;
        let (ending, output) = session.watched(subject, work, tried).await?;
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
            return Ok(Some(CommandFailure { how: format!("`{shown}` {how}{tries}"), output }));
        }
        let pause = command.interval.map_or(DEFAULT_INTERVAL, |period| period.0);
        if session.is_interrupted_within(pause).await {
            return Err(interrupted());
        }
    }
}

/// How it ended, and the end of what it printed.
async fn try_once(
    session: &Session<'_>,
    script: &str,
    limit: Duration,
    prepare: &impl Fn(&mut std::process::Command) -> std::io::Result<()>,
    report: &mut dyn FnMut(Activity),
) -> Result<(Ending, String)> {
    let mut shell = std::process::Command::new("sh");
    // With -e, a failing line of a longer script fails the whole.
    shell.args(["-ec", script]).stdin(std::process::Stdio::null());
    prepare(&mut shell)?;
    let scratch = session.own.scratch()?;
    let log = scratch.path().join("output");
    let output = files::append_private(&log)?.into_file();
    let child = Supervised::spawn(shell, output.try_clone()?, output)?;
    let ending = child.wait(&session.interrupt, Some(limit), |_| report(Activity::Tick)).await?;
    if ending.interrupted { Err(interrupted()) } else { Ok((ending, end_of(&log)?)) }
}

/// As `run_command`, until it passes or its time is up.
pub async fn poll_command(
    session: &Session<'_>,
    poll: &Poll,
    prepare: impl Fn(&mut std::process::Command) -> std::io::Result<()>,
) -> Result<Option<CommandFailure>> {
    let (shown, until) = (session.mask(poll.run.trim()), Timestamp::now() + poll.limit());
    let pause = poll.interval.map_or(DEFAULT_INTERVAL, |period| period.0);
    let attempts = async |report: &mut dyn FnMut(Activity)| {
        let mut said = String::new();
        loop {
            // The last attempt, at the very end, has time to answer too.
            let (ending, output) = try_once(session, &poll.run, time_to(until).max(pause), &prepare, report).await?;
            if ending.status.success() && !ending.timed_out {
                session.notify(Progress::CommandPassed { command: &shown });
                return Ok(None);
            }
            if !ending.timed_out || said.is_empty() {
                said = output;
            }
            if time_to(until).is_zero() {
                let how = format!("`{shown}` did not pass within {}", humantime::format_duration(poll.limit()));
                return Ok(Some(CommandFailure { how, output: said }));
            }
            sleep_until(session, until.min(Timestamp::now() + pause), report).await?;
        }
    };
    session.watched("wait", Work::Wait { command: Some(shown.clone()), until }, attempts).await
}

pub async fn wait_until(session: &Session<'_>, until: Timestamp) -> Result<()> {
    let sleep = async |report: &mut dyn FnMut(Activity)| sleep_until(session, until, report).await;
    session.watched("wait", Work::Wait { command: None, until }, sleep).await
}

/// It goes by the clock, which also runs while the machine sleeps.
async fn sleep_until(session: &Session<'_>, until: Timestamp, report: &mut dyn FnMut(Activity)) -> Result<()> {
    while !time_to(until).is_zero() {
        if session.is_interrupted_within(time_to(until).min(TICK)).await {
            return Err(interrupted());
        }
        report(Activity::Tick);
    }
    Ok(())
}

fn time_to(until: Timestamp) -> Duration {
    until.duration_since(Timestamp::now()).try_into().unwrap_or_default()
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
