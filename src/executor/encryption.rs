//! Encrypting and decrypting a copy of a state with the stack's own keys.
//!
//! `state pull` prints cleartext, and only the engine has the keys. So a private copy of the stack's code is given a
//! local backend, and the engine writes or reads that file.

use std::time::Duration;

use super::calls::{call, pull_in};
use super::interface::{CopyBackend, Executor};
use super::progress::Work;
use crate::files;
use crate::finding::{Code, Finding, Result, error};
use crate::graph::Stack;
use crate::tf::State;

pub async fn encrypt(executor: &dyn Executor, stack: &Stack, state: &State) -> Result<String> {
    let sealed = async {
        let copy = executor.private_copy(stack, CopyBackend::Detached).await?;
        let push = async |report: &mut dyn FnMut(_)| copy.workdir.push(&state.text, Duration::ZERO, report).await;
        call(executor.session(), &copy.workdir, stack, Work::Push, push).await?;
        Ok(fs_err::read_to_string(copy.detached_state(stack))?)
    };
    let hint =
        "Fix what the engine reports. Or accept backups in clear, with `backups: {in_clear: true}` in tforch.yaml.";
    reworded(sealed.await, &format!("an encrypted backup of {stack} cannot be made"), hint)
}

pub async fn decrypt(executor: &dyn Executor, stack: &Stack, encrypted: &str) -> Result<State> {
    let opened = async {
        let copy = executor.private_copy(stack, CopyBackend::Detached).await?;
        let file = copy.detached_state(stack);
        file.parent().into_iter().try_for_each(files::create_private_dir)?;
        files::write_whole(&file, encrypted.as_bytes(), 0o600)?;
        copy.workdir.assume_workspace();
        let state = pull_in(executor.session(), &copy.workdir, stack).await?;
        let is_empty = error!(InvalidState, "that file holds no state of {stack}");
        if state.lineage.is_some() { Ok(state) } else { Err(is_empty.hint("Name another copy.").into()) }
    };
    let hint = "If the key has changed since, give the old method as a `fallback` in the stack's `encryption` block.";
    reworded(opened.await, &format!("the keys of {stack} do not open that state file"), hint)
}

fn reworded<T>(result: Result<T>, message: &str, hint: &str) -> Result<T> {
    result.map_err(|mut failure| {
        for finding in failure.0.iter_mut().filter(|finding| finding.code == Code::NoAccess) {
            *finding = Finding { message: message.into(), ..finding.clone().hint(hint) };
        }
        failure
    })
}
