//! The log that `-v` asks for, on stderr.
//!
//! It knows no secrets, and could not know those of a state that has not been read yet. So an event never holds a value:
//! only tforch's own words, names and paths.

use std::io;

use indicatif::MultiProgress;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::page::inert;
use super::{Live, OutputStyle};

/// `verbosity` is how often `-v` was given.
pub fn start_log(verbosity: u8, style: OutputStyle, live: &Live) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let writer = LogWriter { style, board: live.board.clone() };
    let lines = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(move || writer.clone());
    // An HTTP client's events may quote its requests.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // It fails only if the log has been started already.
    let _ = tracing::subscriber::set_global_default(lines.finish().with(ours));
}

/// Takes one event at a time, and shows it as one line above the moving ones.
#[derive(Clone)]
struct LogWriter {
    style: OutputStyle,
    board: Option<MultiProgress>,
}

impl io::Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let print = || self.style.write(&(inert(String::from_utf8_lossy(event).trim_end()) + "\n"));
        self.board.as_ref().map_or_else(print, |board| board.suspend(print));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
