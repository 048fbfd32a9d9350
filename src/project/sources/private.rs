//! The inputs whose plain digests could give a secret away: secret variables, and files that git does not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value as Json;
use walkdir::WalkDir;

use super::links::resolve;
use super::{LOCK_FILE, Sources, VARIABLE};
use crate::config::Settings;
use crate::files::{self, DigestKey, TforchDir, relative};
use crate::graph::{
    Input, Stack, Usage, is_code_file, is_credential, is_credential_in, may_be_secret, secrets_in_urls,
};

/// In place of the digest of a file that is not there.
pub(super) const ABSENT: &str = "absent";

pub(super) const FILES_AT: &str = "$files at ";
const SECRET_SETTINGS: &str = "$secrets in tforch.yaml";
/// Before the path of a lock file, stands for the versions in it. Any `init` may add checksums.
const LOCKED_VERSIONS: &str = "$versions in ";
const MODES: &str = "$modes of the files that it reads";
/// Past this many bytes in one folder, sizes and times stand in for the contents.
const MOST_BYTES_READ: u64 = 64 << 20;

/// Stands for all the files that a path or a pattern names, so that a folder of thousands is one entry.
pub fn set_key(input: &Input) -> String {
    format!("{FILES_AT}{}{}", input.start, input.end.as_ref().map_or(String::new(), |end| format!("*{end}")))
}

impl Sources<'_> {
    pub(super) fn private_keys(&self, stack: &Stack) -> BTreeSet<String> {
        let mut keys = self.configuration(stack);
        keys.retain(|key| self.is_private_configuration(stack, key));
        // An ephemeral value reaches neither the plan nor the state, and the apply is given the one of its own time.
        let secret = stack.variables.iter().filter(|(_, variable)| variable.secret && !variable.ephemeral);
        keys.extend(secret.map(|(name, _)| format!("{VARIABLE}{name}")).filter(|key| self.variable(key).is_some()));
        keys.extend((self.without_secrets(&stack.settings) != stack.settings).then(|| SECRET_SETTINGS.into()));
        let lock_file = relative::join(&stack.dir, LOCK_FILE);
        let is_private = !self.tracked.contains(&lock_file) && self.content(&lock_file).is_some();
        keys.extend(is_private.then(|| format!("{LOCKED_VERSIONS}{lock_file}")));
        let has_private_file = |input: &&Input| self.files_at(stack, input).iter().any(|file| !self.is_in_git(file));
        keys.extend(stack.inputs.iter().filter(|it| it.usage == Usage::Read).filter(has_private_file).map(set_key));
        // An archive records them. They are keyed because another checkout's may differ and mean nothing.
        keys.extend(self.provider_inputs(stack).next().map(|_| MODES.into()));
        keys
    }

    /// The files that providers read, as opposed to functions.
    fn provider_inputs(&self, stack: &Stack) -> impl Iterator<Item = String> {
        let inputs = stack.inputs.iter().filter(|input| input.usage == Usage::Read && !input.opened);
        inputs.flat_map(move |input| self.files_at(stack, input))
    }

    /// One file for each path that the stack reads, and at which git ignores any.
    pub fn ignored_inputs(&self, stack: &Stack) -> Vec<String> {
        let is_ignored =
            |file: &String| self.is_in_checkout(file) && !self.is_in_git(file) && !self.untracked.contains(file);
        let inputs = stack.inputs.iter().filter(|input| input.usage == Usage::Read);
        inputs.filter_map(|input| self.files_at(stack, input).into_iter().find(is_ignored)).collect()
    }

    /// Whether code, a variable file or a variable that the engine loads may hold a secret that git does not.
    pub(super) fn is_private_configuration(&self, stack: &Stack, key: &str) -> bool {
        if key.starts_with('$') {
            let value = self.variable(key).map_or("", String::as_str);
            return key.strip_prefix(VARIABLE).is_some_and(|name| may_be_secret(name, value));
        }
        if self.is_in_git(key) {
            return self.has_uncommitted_secret(stack, key);
        }
        let real = resolve(&self.project.root, key).1;
        let may_hold_secrets = || {
            stack.settings.backend_files.iter().any(|file| file == key)
                || stack.variables.iter().any(|(name, it)| it.secret || is_credential(&name.to_lowercase()))
        };
        let is_ignored = self.is_in_checkout(&real) && !self.untracked.contains(&real);
        match is_code_file(relative::name(key)) {
            true => is_ignored,
            false => !self.untracked.contains(&real) || may_hold_secrets(),
        }
    }

    /// A variable file may be committed with a placeholder, which each user then fills in.
    fn has_uncommitted_secret(&self, stack: &Stack, file: &str) -> bool {
        let is_secret = |word: &str| stack.variables.get(word).is_some_and(|it| it.secret || may_be_secret(word, ""));
        let names_secret =
            |text: String| text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(is_secret);
        !is_code_file(relative::name(file))
            && stack.variables.keys().any(|name| is_secret(name))
            && self.changed_since("HEAD").is_some_and(|changed| changed.contains(file))
            && files::read_text(self.project.root.join(file)).is_ok_and(names_secret)
    }

    fn is_in_git(&self, file: &str) -> bool {
        let real = self.project.root.join(file).canonicalize();
        self.tracked.contains(&real.map_or_else(|_| file.into(), |real| relative::of(&self.project.root, &real)))
    }

    fn is_in_checkout(&self, file: &str) -> bool {
        let path = relative::join(self.project.root.as_str(), file);
        self.project.repo.as_ref().is_some_and(|repo| relative::is_within(&path, repo.top().as_str()))
    }

    /// The settings with each secret value emptied.
    pub(super) fn without_secrets(&self, settings: &Settings) -> Settings {
        // A rule gives its values to many stacks, also to those that do not declare the variable.
        let is_secret_variable = |name: &str| {
            self.project.graph.stacks.values().any(|stack| stack.variables.get(name).is_some_and(|it| it.secret))
        };
        let mut settings = settings.clone();
        for (name, value) in &mut settings.env {
            if name.strip_prefix("TF_VAR_").is_some_and(is_secret_variable)
                || holds_credential(name, &value.as_str().into())
            {
                value.clear();
            }
        }
        let empty = |values: &mut BTreeMap<String, Json>, is_secret: &dyn Fn(&str) -> bool| {
            let secret = values.iter_mut().filter(|(name, value)| is_secret(name) || holds_credential(name, value));
            secret.for_each(|(_, value)| *value = Json::Null);
        };
        empty(&mut settings.vars, &is_secret_variable);
        empty(&mut settings.backend, &|_| false);
        settings
    }

    /// Without a key, as where `.tforch` cannot be written, it is a digest that nothing can be compared with.
    pub(super) fn keyed_digest(&self, stack: &Stack, key: &str) -> String {
        let content = if key == SECRET_SETTINGS {
            serde_json::to_vec(&stack.settings).ok()
        } else if key == MODES {
            let mode = |file: String| Some((self.project.root.join(&file).metadata().ok()?.permissions().mode(), file));
            serde_json::to_vec(&self.provider_inputs(stack).map(mode).collect::<Vec<_>>()).ok()
        } else if let Some(file) = key.strip_prefix(LOCKED_VERSIONS) {
            self.content(file).map(|bytes| locked_versions(&String::from_utf8_lossy(&bytes)).into_bytes())
        } else if let Some(input) = stack.inputs.iter().find(|it| it.usage == Usage::Read && set_key(it) == key) {
            Some(self.digest_of_files(&self.files_at(stack, input)).into_bytes())
        } else {
            self.content(key)
        };
        // With its name, so that two equal secrets cannot be told to be equal.
        let named = [key.as_bytes(), b"\0", content.as_deref().unwrap_or(ABSENT.as_bytes())].concat();
        self.key().map_or_else(|| DigestKey::UNAVAILABLE.into(), |key| key.digest(named))
    }

    pub(super) fn can_compare(&self, stored: &str) -> bool {
        self.key().is_some_and(|key| key.can_compare(stored))
    }

    pub fn key(&self) -> Option<&DigestKey> {
        self.key.get_or_init(|| TforchDir::create(&self.project.home).and_then(|own| DigestKey::of(&own)).ok()).as_ref()
    }

    /// The files on the disk that an input names, other than those that the stack or any plan writes.
    fn files_at(&self, stack: &Stack, input: &Input) -> Vec<String> {
        let root = &self.project.root;
        let top = if input.end.is_some() { relative::parent(&input.start) } else { &input.start };
        let is_near = self.is_in_checkout(top) || relative::is_within(top, ".") || relative::is_within(top, &stack.dir);
        // Elsewhere, a pattern may span the whole machine.
        if input.end.is_some() && !is_near {
            return Vec::new();
        }
        let name = |entry: &walkdir::DirEntry| relative::join(".", &relative::of(root, entry.path()));
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = name(entry);
            !self.is_passed_over(&name) && (entry.depth() == 0 || name.starts_with(&input.start) || input.start == ".")
        };
        let is_written = |file: &str| {
            self.is_built(file)
                || relative::name(file) == LOCK_FILE
                || stack.inputs.iter().any(|it| it.is_product() && it.is_surely(file))
        };
        let walk = WalkDir::new(root.join(top)).follow_links(true).sort_by_file_name().into_iter();
        let files = walk.filter_entry(is_wanted).flatten().filter(|entry| entry.file_type().is_file());
        files.map(|entry| name(&entry)).filter(|file| input.covers(file) && !is_written(file)).collect()
    }

    fn digest_of_files(&self, names: &[String]) -> String {
        let metadata = |file: &String| self.project.root.join(file).metadata().ok();
        let is_large = names.iter().filter_map(metadata).map(|it| it.len()).sum::<u64>() > MOST_BYTES_READ;
        let digest = |file: &String| match is_large {
            true => metadata(file).map(|it| format!("{} {:?}", it.len(), it.modified().ok())),
            false => self.content(file).map(files::digest),
        };
        files::digest_of(&names.iter().map(|file| (file, digest(file))).collect::<Vec<_>>())
    }
}

fn holds_credential(name: &str, value: &Json) -> bool {
    match value {
        Json::Bool(_) | Json::Null => false,
        _ if is_credential(&name.to_lowercase()) => true,
        Json::String(text) => !secrets_in_urls(text).is_empty(),
        Json::Array(items) => items.iter().any(|item| holds_credential(name, item)),
        Json::Object(fields) => {
            fields.iter().any(|(inner, value)| is_credential_in(name, inner) || holds_credential(inner, value))
        }
        Json::Number(_) => false,
    }
}

fn locked_versions(lock_file: &str) -> String {
    let lines = lock_file.lines().flat_map(|line| {
        let is_kept = matches!(line.split_whitespace().next(), Some("provider" | "version"));
        line.split_whitespace().filter(move |_| is_kept)
    });
    lines.collect()
}
