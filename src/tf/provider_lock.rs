//! Which lock file a stack is run with: the user's, with what a plain `init` would add to it or drop from it.

use std::cell::RefCell;
use std::io;

use camino::Utf8PathBuf;

use super::Setup;
use super::folder::Folder;
use super::pins::{Pin, in_own_registry, pins_in, with_hash, with_pins};
use crate::files::{self, TforchDir};

/// A lock file's text, or that there is none.
pub type LockText = Option<String>;

pub struct ProviderLock {
    folder: Folder,
    own: TforchDir,
    is_tofu: bool,
    /// Has the versions that `init` chose earlier in the window.
    kept: Option<Utf8PathBuf>,
    /// What the latest `init` arrived at.
    after_init: RefCell<Option<LockText>>,
}

impl ProviderLock {
    pub fn new(folder: Folder, setup: &Setup) -> Self {
        let (own, is_tofu, kept) = (setup.own.clone(), setup.engine.is_tofu, setup.lock_file_keep.clone());
        Self { folder, own, is_tofu, kept, after_init: RefCell::default() }
    }

    pub fn users(&self) -> LockText {
        self.folder.lock_file().users().map(|bytes| String::from_utf8_lossy(&bytes).into())
    }

    fn kept(&self) -> String {
        self.kept.as_ref().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default()
    }

    /// What every command but `init` needs to find.
    pub fn in_use(&self) -> LockText {
        self.after_init.borrow().clone().unwrap_or_else(|| self.start(true))
    }

    /// What `init` starts from. Providers that the user has not pinned may keep the versions that were chosen before.
    pub fn start(&self, keeps_choices: bool) -> LockText {
        let users = self.users();
        let mut text = users.clone().unwrap_or_default();
        let pins = pins_in(&text);
        for (address, pin) in &pins {
            if let Some(hash) = self.checksum_file(address, pin).and_then(|file| std::fs::read_to_string(file).ok()) {
                text = with_hash(&text, pin, &hash);
            }
        }
        let mut further = if keeps_choices { pins_in(&self.kept()) } else { Default::default() };
        for (address, twin) in in_own_registry(&pins, self.is_tofu) {
            if further.get(&address).is_none_or(|kept| kept.version != twin.version) {
                further.insert(address, twin);
            }
        }
        Some(with_pins(&text, further)).filter(|text| users.is_some() || !text.is_empty())
    }

    /// Takes note of what `init` has made of the file.
    pub fn record_init(&self, result: LockText) -> io::Result<()> {
        let (users, after) = (self.users(), pins_in(result.as_deref().unwrap_or_default()));
        let before = pins_in(users.as_deref().unwrap_or_default());
        for (address, pin) in &before {
            let added = after.get(address).into_iter().flat_map(|now| now.hashes.difference(&pin.hashes));
            let added: Vec<_> = added.filter(|hash| hash.starts_with("h1:")).collect();
            if let (Some(file), [hash]) = (self.checksum_file(address, pin).filter(|it| !it.exists()), &added[..]) {
                files::create_private_dir(self.own.checksums())?;
                files::write_whole(&file, hash.as_bytes(), 0o600)?;
            }
        }
        // Another revision's choices are not the window's. Another environment's are, and it may need more providers.
        if let Some(file) = self.kept.as_ref().filter(|_| !self.folder.is_scratch()) {
            let kept = pins_in(&self.kept());
            if after.iter().any(|(address, pin)| kept.get(address) != Some(pin)) {
                files::write_whole(file, with_pins(&with_pins("", after.clone()), kept).as_bytes(), 0o600)?;
            }
        }
        self.adopt(if after == before { users } else { result });
        Ok(())
    }

    pub fn adopt(&self, text: LockText) {
        self.after_init.replace(Some(text));
    }

    /// Holds the checksum that a provider has here once it is unpacked from one of these archives. A lock file from
    /// another platform lacks it, and each `init` would download the provider again, over one that is running.
    fn checksum_file(&self, address: &str, pin: &Pin) -> Option<Utf8PathBuf> {
        let release = (address, &pin.version, pin.archives(), std::env::consts::OS, std::env::consts::ARCH);
        (!release.2.is_empty()).then(|| self.own.checksums().join(files::digest_of(&release)))
    }
}
