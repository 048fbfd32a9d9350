//! Getting messages to one command or webhook, in their order and each within a time limit.

use std::cell::RefCell;
use std::error::Error;
use std::io::{Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::message::Message;
use crate::config::NotifyEvent;
use crate::tf::{Supervised, contents, plain_text};

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub enum Target {
    Command {
        script: String,
        folder: Utf8PathBuf,
    },
    /// The URL is a secret, so no error may quote it.
    Webhook {
        variable: String,
        url: Option<String>,
    },
}

pub struct Missed {
    pub event: NotifyEvent,
    pub how: String,
    /// What a command printed, not yet masked.
    pub output: String,
}

pub struct Queue {
    messages: mpsc::UnboundedSender<Arc<Message>>,
    /// For each message in turn, why it was missed, if it was.
    results: mpsc::UnboundedReceiver<Result<(), (String, String)>>,
    events: RefCell<Vec<NotifyEvent>>,
    worker: tokio::task::JoinHandle<()>,
}

impl Queue {
    pub fn open(target: Target) -> Self {
        let (messages, mut inbox) = mpsc::unbounded_channel::<Arc<Message>>();
        let (report, results) = mpsc::unbounded_channel();
        let worker = tokio::spawn(async move {
            let mut is_slow = false;
            while let Some(message) = inbox.recv().await {
                // The newest message matters most, and must not wait behind a row of others that time out.
                let result = if is_slow && !inbox.is_empty() {
                    Err(("it was passed over, since the one before took too long".into(), String::new()))
                } else {
                    let result = tokio::time::timeout(TIME_LIMIT, target.deliver(&message)).await;
                    is_slow = result.is_err();
                    result.unwrap_or_else(|_| Err(too_slow()))
                };
                let _ = report.send(result);
            }
        });
        Self { messages, results, events: RefCell::default(), worker }
    }

    pub fn push(&self, message: Arc<Message>) {
        self.events.borrow_mut().push(message.event);
        // A worker that is gone reports nothing, which counts as missed.
        let _ = self.messages.send(message);
    }

    pub async fn close(mut self, deadline: Instant) -> Vec<Missed> {
        let mut missed = Vec::new();
        for event in self.events.take() {
            let result = tokio::time::timeout_at(deadline, self.results.recv()).await.ok().flatten();
            missed.extend(result.unwrap_or_else(|| Err(too_slow())).err().map(|(how, output)| Missed {
                event,
                how,
                output,
            }));
        }
        self.worker.abort();
        let _ = self.worker.await;
        missed
    }
}

fn too_slow() -> (String, String) {
    ("there was no answer in time".into(), String::new())
}

impl Target {
    async fn deliver(&self, message: &Message) -> Result<(), (String, String)> {
        match self {
            Self::Command { script, folder } => {
                let ran = run(script, folder, &message.for_command()).await;
                ran.unwrap_or_else(|error| Err((error.to_string(), String::new())))
            }
            Self::Webhook { variable, url } => match url.as_deref().map(str::trim).filter(|url| !url.is_empty()) {
                Some(url) => post(url, message.for_webhook()).await,
                None => Err("it is not set".into()),
            }
            .map_err(|why| (format!("the webhook in ${variable}: {why}"), String::new())),
        }
    }
}

async fn run(script: &str, folder: &Utf8PathBuf, input: &str) -> std::io::Result<Result<(), (String, String)>> {
    let (mut stdin, output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script]).current_dir(folder).stdin(stdin);
    let status = Supervised::spawn(shell, output.try_clone()?, output.try_clone()?)?.wait_or_kill().await?;
    let how = status
        .code()
        .map_or(format!("the command ended with {status}"), |code| format!("the command exited with {code}"));
    Ok(if status.success() { Ok(()) } else { Err((how, plain_text(&contents(&output)?))) })
}

async fn post(url: &str, body: String) -> Result<(), String> {
    // Setting up TLS reads the system's certificates, which must not hold up the one thread that the window has.
    let build = || reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build();
    let client = tokio::task::spawn_blocking(build).await.map_err(|it| it.to_string())?.map_err(|it| it.to_string())?;
    match client.post(url).header("content-type", "application/json").body(body).send().await {
        Ok(answer) if answer.status().is_success() => Ok(()),
        Ok(answer) => Err(format!("the server answered {}", answer.status())),
        Err(error) if error.is_builder() => Err("it does not hold an http or https URL".into()),
        // The causes' own words may name the host.
        Err(error) => {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            let kind =
                causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()).last().map(std::io::Error::kind);
            Err(format!("the request failed{}", kind.map(|kind| format!(" ({kind})")).unwrap_or_default()))
        }
    }
}
