//! Running the outside programs that a window must satisfy, such as the command that names the cloud account.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::session::{Session, interrupted};
use crate::finding::{Result, error, without_escapes};
use crate::graph::Stack;
use crate::tf::Supervised;

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Whether it succeeded, and what it wrote to each stream. Neither they nor the input get a name on the disk.
pub async fn capture(session: &Session<'_>, mut command: Command, input: &[u8]) -> Result<(bool, String, Vec<String>)> {
    let scratch = session.own.scratch()?;
    let file = || tempfile::tempfile_in(scratch.path());
    let (mut stdin, mut stdout, mut stderr) = (file()?, file()?, file()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(Stdio::from(stdin));
    let child = match Supervised::spawn(command, stdout.try_clone()?, stderr.try_clone()?) {
        Ok(child) => child,
        Err(error) => return Ok((false, String::new(), vec![error.to_string()])),
    };
    let ending = child.wait(&session.interrupt, Some(TIME_LIMIT), |_| {}).await?;
    if ending.interrupted {
        return Err(interrupted());
    }
    let [printed, said] = [&mut stdout, &mut stderr].map(|file| {
        let mut bytes = Vec::new();
        let read = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
        read.map(|_| without_escapes(&String::from_utf8_lossy(&bytes)))
    });
    let said = session.mask(&said?).lines().map(String::from).collect();
    Ok((ending.status.success() && !ending.timed_out, printed?, said))
}

/// What the stack's `identity` command prints, with the credentials that its engine gets.
pub async fn identity(session: &Session<'_>, stack: &Stack, prefix: &[String], script: &str) -> Result<String> {
    let mut words = prefix.iter().map(String::as_str).chain(["sh", "-ec", script]);
    let mut command = Command::new(words.next().unwrap_or("sh"));
    command.args(words).envs(&stack.settings.env).current_dir(session.project.root.join(&stack.dir));
    let (passed, printed, said) = capture(session, command, &[]).await?;
    let identity = session.mask(&printed.split_whitespace().collect::<Vec<_>>().join(" "));
    if !passed || identity.is_empty() {
        let finding = error!(NoAccess, "the `identity` command of {stack} names no account");
        let hint = "Sign in. The command must print the account and exit with 0.";
        return Err(finding.stack(&stack.id).evidence(said).hint(hint).into());
    }
    Ok(identity)
}
