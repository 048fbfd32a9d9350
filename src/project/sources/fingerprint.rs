//! The digests of a stack's inputs, and how the present differs from stored ones.
//!
//! A stored digest is always compared with one of its own kind, plain or keyed. So a fingerprint of the first version,
//! which has only plain ones, still compares as unchanged, and so does a file that has been added to git since.

use std::collections::{BTreeMap, BTreeSet};

use super::private::set_key;
use super::{LOCK_FILE, SETTINGS, Sources, VARIABLE, is_copied, is_loaded_name};
use crate::files::{self, DigestKey, TforchDir, relative};
use crate::graph::{Stack, Usage, is_code_file};
use crate::tf::users_lock_file;

/// The first version has no such entry. It lacks keyed digests, and the files behind links, locals and templates.
pub(super) const VERSION: (&str, &str) = ("$version", "2");

impl Sources<'_> {
    /// Everything that a plan of the stack reads, in a form that is safe in a shared store.
    pub fn fingerprint(&self, stack: &Stack) -> Fingerprint {
        let keyed = self.private_keys(stack).into_iter().map(|key| (self.keyed_digest(stack, &key), key));
        let mut fingerprint = self.plain_digests(stack, self.plain_keys(stack));
        fingerprint.extend(keyed.map(|(digest, key)| (key, digest)));
        with_version(fingerprint)
    }

    /// What an approval covers, which is the same on every runner. `pinned` is the window's fingerprint of the stack: in a
    /// window of the first version, an approval covers what it did then.
    pub fn approval_fingerprint(&self, stack: &Stack, pinned: Option<&Fingerprint>) -> Fingerprint {
        let Some(pinned) = pinned.filter(|pinned| !pinned.is_empty() && is_first_version(pinned)) else {
            return self.plain_digests(stack, self.plain_keys(stack));
        };
        let keys = pinned.keys().cloned().chain(self.configuration(stack));
        let digest = |key: &str| match key {
            SETTINGS => files::digest_of(&stack.settings),
            _ => self.plain_digest(stack, key),
        };
        keys.map(|key| (key.clone(), digest(&key))).collect()
    }

    /// The part of the fingerprint that every checkout of one commit shares.
    pub fn portable_fingerprint(&self, stack: &Stack) -> Fingerprint {
        self.plain_digests(stack, self.portable_keys(stack))
    }

    /// The portable fingerprint, to be stored for `portable_differences`.
    pub fn portable_pin(&self, stack: &Stack) -> Fingerprint {
        with_version(self.portable_fingerprint(stack))
    }

    /// As `differences`, from a portable fingerprint.
    pub fn portable_differences(&self, stack: &Stack, pinned: &Fingerprint) -> Vec<String> {
        let configuration = self.configuration(stack);
        let is_added =
            |key: &String| !pinned.contains_key(key) && (!is_first_version(pinned) || configuration.contains(key));
        let added = self.portable_keys(stack).into_iter().filter(is_added);
        self.changed(stack, pinned, |_, _| true).into_keys().chain(added).collect()
    }

    /// The files and variables that are no longer as `pinned` has them. Secret variables and ignored data files are not
    /// among them: a token may be a new one in each job, and an earlier step may write such a file.
    pub fn differences(&self, stack: &Stack, pinned: &Fingerprint) -> Vec<String> {
        let mut expected = self.configuration(stack);
        let counts = |key: &str, stored: &str| {
            !DigestKey::is_keyed(stored) || expected.contains(key) || (!key.starts_with('$') && is_loaded(key))
        };
        let changed = self.changed(stack, pinned, counts);
        if !is_first_version(pinned) {
            let is_read = |file: &&String| stack.inputs.iter().any(|it| it.usage == Usage::Read && it.covers(file));
            let read = self.among(stack, self.tracked.iter().filter(is_read));
            expected.extend(
                read.into_iter().filter(|file| !self.is_built(file) && !is_in_a_set(pinned, stack, file)).cloned(),
            );
        }
        changed.into_keys().chain(expected.into_iter().filter(|key| !pinned.contains_key(key))).collect()
    }

    /// The inputs that `differences` does not judge, and that are not proven to be as `pinned` has them: they differ, or
    /// were digested with another checkout's key, or not at all. Only a plan can tell whether they matter.
    pub fn unverifiable(&self, stack: &Stack, pinned: &Fingerprint) -> Vec<String> {
        let differs = |(key, stored): &(&String, &String)| {
            DigestKey::is_keyed(stored) && (!self.can_compare(stored) || self.keyed_digest(stack, key) != **stored)
        };
        let mut keys: BTreeSet<_> = pinned.iter().filter(differs).map(|(key, _)| key.clone()).collect();
        let now = self.private_keys(stack).into_iter().chain(self.plain_keys(stack));
        keys.extend(now.filter(|key| !pinned.contains_key(key)));
        let has_unknown_path = stack.inputs.iter().any(|input| input.usage == Usage::Unknown);
        keys.extend(has_unknown_path.then(|| "$a file whose path cannot be worked out".into()));
        // A branch or a range of versions may lead to other code by now.
        keys.extend(stack.has_unscanned_modules.then(|| "$a downloaded module".into()));
        keys.into_iter().collect()
    }

    /// The new digests of the files, other than code, that have changed: one that a provisioner writes, say.
    pub fn rewritten(&self, stack: &Stack, pinned: &Fingerprint) -> Fingerprint {
        let configuration = self.configuration(stack);
        let is_data = |key: &str, stored: &str| {
            !DigestKey::is_keyed(stored) && !key.starts_with('$') && !configuration.contains(key) && !is_loaded(key)
        };
        self.changed(stack, pinned, is_data)
    }

    /// The present digests of the entries that count, can be compared, and differ.
    fn changed(&self, stack: &Stack, pinned: &Fingerprint, counts: impl Fn(&str, &str) -> bool) -> Fingerprint {
        let change = |(key, stored): (&String, &String)| {
            let now = match DigestKey::is_keyed(stored) {
                true => self.can_compare(stored).then(|| self.keyed_digest(stack, key))?,
                false if key == SETTINGS && is_first_version(pinned) => files::digest_of(&stack.settings),
                false => self.plain_digest(stack, key),
            };
            (now != *stored && !self.is_built(key)).then(|| (key.clone(), now))
        };
        pinned.iter().filter(|(key, stored)| *key != VERSION.0 && counts(key, stored)).filter_map(change).collect()
    }

    fn plain_keys(&self, stack: &Stack) -> BTreeSet<String> {
        let is_opened = |file: &&String| {
            let is_code = self.links().aliases(file).iter().any(|alias| is_code_file(relative::name(&alias.path)));
            (is_code || is_copied(stack, file) || stack.inputs.iter().any(|input| input.opened && input.covers(file)))
                && !self.is_product(file)
                && relative::name(file) != LOCK_FILE
                && !self.is_generated(stack, file)
        };
        let files = self.near(stack, &self.untracked).into_iter().filter(is_opened);
        let files = self.among(stack, self.near(stack, &self.tracked).into_iter().chain(files));
        let mut keys: BTreeSet<_> = files.into_iter().filter(|file| !self.is_built(file)).cloned().collect();
        for key in self.configuration(stack) {
            match self.is_private_configuration(stack, &key) {
                true => keys.remove(&key),
                false => keys.insert(key),
            };
        }
        keys
    }

    fn portable_keys(&self, stack: &Stack) -> BTreeSet<String> {
        let is_shared = |key: &String| {
            key == SETTINGS
                || self.tracked.contains(key)
                || is_code_file(relative::name(key))
                || stack.code_files.contains(key.as_str())
        };
        self.plain_keys(stack).into_iter().filter(is_shared).collect()
    }

    fn plain_digests(&self, stack: &Stack, keys: BTreeSet<String>) -> Fingerprint {
        keys.into_iter().map(|key| (key.clone(), self.plain_digest(stack, &key))).collect()
    }

    fn plain_digest(&self, stack: &Stack, key: &str) -> String {
        match key {
            SETTINGS => files::digest_of(&self.without_secrets(&stack.settings)),
            _ => self.file_digest(key),
        }
    }

    /// The value of a variable, or the bytes of a file. A pipe or a device is not opened.
    pub(super) fn content(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.project.root.join(key);
        if key.starts_with(VARIABLE) {
            self.variable(key).map(|value| value.clone().into_bytes())
        } else if relative::name(key) == LOCK_FILE {
            users_lock_file(&TforchDir::at(&self.project.home), path.parent()?)
        } else {
            std::fs::read(Some(path).filter(|path| path.is_file())?).ok()
        }
    }
}

fn with_version(mut fingerprint: Fingerprint) -> Fingerprint {
    fingerprint.insert(VERSION.0.into(), VERSION.1.into());
    fingerprint
}

pub fn is_first_version(fingerprint: &Fingerprint) -> bool {
    !fingerprint.contains_key(VERSION.0)
}

/// Whether the engine loads a file of this kind as code, variables or backend settings.
fn is_loaded(file: &str) -> bool {
    is_loaded_name(relative::name(file)) || file.contains(".tfvars") || file.ends_with(".hcl")
}

/// Whether `pinned` has the file in one keyed digest with others, as it does until the file is added to git.
fn is_in_a_set(pinned: &Fingerprint, stack: &Stack, file: &str) -> bool {
    stack.inputs.iter().any(|input| input.covers(file) && pinned.contains_key(&set_key(input)))
}

/// The digest of each file, and of each variable from the environment, that a stack's plan depends on.
pub type Fingerprint = BTreeMap<String, String>;
