//! A stack's inputs as the record of its last apply keeps them: with no digest of a secret, and under names that stay
//! the same when its folder is renamed.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::fingerprint::{Fingerprint, VERSION};
use super::private::{ABSENT, FILES_AT};
use super::{LOCK_FILE, SETTINGS, Sources, VARIABLE, is_loaded_name};
use crate::config::{self, Settings};
use crate::files::{self, DigestKey, relative};
use crate::graph::{Stack, is_code_file};
use crate::ids::CommitId;

/// In place of the digest of a file that git does not hold, and that may therefore be a secret.
const PRIVATE: &str = "private";
const MOST_COMMITS_TRIED: usize = 10;
const OWN_FOLDER: &str = "./";

#[derive(Default)]
pub struct RecordedInputs {
    pub shared: Fingerprint,
    /// The keyed digests of the files that `shared` only names. They stay in the checkout.
    pub private: Fingerprint,
}

impl RecordedInputs {
    pub fn of(stack: &Stack, fingerprint: &Fingerprint) -> Self {
        let mut inputs = Self::default();
        for (key, digest) in fingerprint.iter().filter(|(key, _)| *key != VERSION.0) {
            let (kind, path) = key.strip_prefix(FILES_AT).map_or(("", key.as_str()), |path| (FILES_AT, path));
            let name = match !path.starts_with('$') && relative::is_within(path, &stack.dir) {
                true => format!("{kind}{OWN_FOLDER}{}", relative::between(&stack.dir, path)),
                false => key.clone(),
            };
            if !DigestKey::is_keyed(digest) {
                inputs.shared.insert(name, digest.clone());
            } else if !path.starts_with('$') {
                inputs.shared.insert(name.clone(), PRIVATE.into());
                inputs.private.insert(name, digest.clone());
            }
        }
        inputs
    }
}

/// One entry of `RecordedInputs`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum StackInput {
    /// Its path from the root.
    File(String),
    /// Files that git does not hold, at a path or a pattern from the root.
    Files(String),
    #[display("TF_VAR_{_0}")]
    Variable(String),
    #[display("its settings in tforch.yaml")]
    Settings,
}

impl StackInput {
    pub fn named(stack: &Stack, name: &str) -> Self {
        let path = |it: &str| it.strip_prefix(OWN_FOLDER).map_or(it.into(), |it| relative::join(&stack.dir, it));
        match name {
            SETTINGS => Self::Settings,
            _ if let Some(variable) = name.strip_prefix(VARIABLE) => Self::Variable(variable.into()),
            _ if let Some(files) = name.strip_prefix(FILES_AT) => Self::Files(path(files)),
            _ => Self::File(path(name)),
        }
    }

    /// Whether it gives variables their values.
    pub fn is_variable_file(&self, stack: &Stack) -> bool {
        let Self::File(file) = self else { return false };
        let name = relative::name(file);
        stack.var_files.iter().any(|loaded| **loaded == **file) || (is_loaded_name(name) && !is_code_file(name))
    }
}

impl Sources<'_> {
    pub fn recorded_inputs(&self, stack: &Stack) -> RecordedInputs {
        RecordedInputs::of(stack, &self.fingerprint(stack))
    }

    /// Whether a file differs from its recorded digest only because git gives this checkout other line endings.
    pub fn has_other_line_endings(&self, input: &StackInput, commit: &str, digest: &str) -> bool {
        let StackInput::File(file) = input else { return false };
        let Some(text) = self.content(file).and_then(|bytes| String::from_utf8(bytes).ok()) else { return false };
        let unix = text.replace("\r\n", "\n");
        [unix.replace('\n', "\r\n"), unix].iter().any(|it| files::digest(it.as_bytes()) == digest)
            && self.changed_since(commit).is_some_and(|changed| !changed.contains(file))
    }

    /// The commit that has the files of an apply which was made on top of `since`, before they were committed.
    pub fn later_commit(&self, stack: &Stack, since: &CommitId, recorded: &Fingerprint) -> Option<CommitId> {
        let files = |inputs: &Fingerprint| -> Fingerprint {
            let present = inputs.iter().filter(|(_, digest)| ![PRIVATE, ABSENT].contains(&digest.as_str()));
            let by_path = present.filter_map(|(name, digest)| match StackInput::named(stack, name) {
                StackInput::File(file) if relative::name(&file) != LOCK_FILE => Some((file, digest.clone())),
                _ => None,
            });
            by_path.collect()
        };
        let (repo, then, now) =
            (self.project.repo.as_ref()?, files(recorded), files(&self.recorded_inputs(stack).shared));
        let edited: BTreeSet<_> = then.keys().chain(now.keys()).filter(|it| then.get(*it) != now.get(*it)).collect();
        let has_them = |commit: &CommitId| {
            let is_known = |file: &&String| {
                edited.contains(file) || (!then.contains_key(*file) && !is_loaded_name(relative::name(file)))
            };
            self.changed_since(commit).is_some_and(|changed| self.among(stack, &*changed).iter().all(is_known))
                && edited.iter().all(|file| repo.file_at(commit, file).map(files::digest).as_ref() == then.get(*file))
        };
        let folders = stack.modules.iter().chain([&stack.dir]);
        let elsewhere = then.keys().filter(|file| !folders.clone().any(|folder| relative::is_within(file, folder)));
        repo.touching(since, folders.clone().chain(elsewhere)).into_iter().take(MOST_COMMITS_TRIED).find(has_them)
    }

    /// The files in which the working tree differs from a commit. Nothing, if git does not have that.
    pub fn changed_since(&self, commit: &str) -> Option<Rc<BTreeSet<String>>> {
        let ask = || self.project.repo.as_ref()?.changed_since(commit).ok().map(Rc::new);
        self.changes.borrow_mut().entry(commit.into()).or_insert_with(ask).clone()
    }

    /// Whether the stack's files or settings may be other than they are in a commit.
    pub fn may_differ_from(&self, stack: &Stack, commit: &str) -> bool {
        let Some(changed) = self.changed_since(commit).filter(|_| !stack.is_in_another_repository) else { return true };
        self.is_touched_by(stack, &changed)
    }

    pub fn is_touched_by(&self, stack: &Stack, changed: &BTreeSet<String>) -> bool {
        // Any `init` by hand leaves a lock file, which is nobody's edit.
        let is_edit = |file: &&String| !self.untracked.contains(*file) || relative::name(file) != LOCK_FILE;
        (changed.contains(config::FILE_NAME) && stack.settings != Settings::default())
            || self.among(stack, changed).iter().any(is_edit)
            || !self.perhaps_among(stack, changed).is_empty()
    }
}
