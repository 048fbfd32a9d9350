//! Digests of secrets that are safe to store elsewhere.
//!
//! A plain hash of a password can be guessed at by anybody who reads the journal. These are made with a random key that
//! never leaves `.tforch`, so they can be compared only in the checkout that made them.

use std::io::{self, Write};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{TforchDir, digest};

const PREFIX: &str = "keyed:";
/// The name carries the version of the format: 32 random bytes, for HMAC-SHA-256.
const FILE_NAME: &str = "digest-v1.key";

pub struct DigestKey {
    key: Vec<u8>,
    /// What every digest that is made with this key starts with.
    label: String,
}

impl DigestKey {
    /// Stands for a keyed digest where there is no key. No key can compare it.
    pub const UNAVAILABLE: &str = "keyed:unavailable";

    /// The key of this checkout, which is made on first use.
    pub fn of(own: &TforchDir) -> io::Result<Self> {
        let folder = own.folder("keys")?;
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            let (mut key, mut file) = ([0; 32], tempfile::NamedTempFile::new_in(&folder)?);
            getrandom::fill(&mut key).map_err(io::Error::other)?;
            file.write_all(&key)?;
            file.as_file().sync_all()?;
            // Of two commands that start together, both must end up with the first one's key.
            match file.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => return Err(failed.error),
                _ => {}
            }
        }
        let key = fs_err::read(path)?;
        Ok(Self { label: format!("{PREFIX}{}:", &digest(&key)[..8]), key })
    }

    pub fn digest(&self, content: impl AsRef<[u8]>) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(&self.key).expect("HMAC takes a key of any length");
        format!("{}{}", self.label, super::hex(&mac.chain_update(content).finalize().into_bytes()))
    }

    /// Whether a stored digest was made with a key, as opposed to a plain hash.
    pub fn is_keyed(stored: &str) -> bool {
        stored.starts_with(PREFIX)
    }

    /// False only for a digest that was made with another checkout's key.
    pub fn can_compare(&self, stored: &str) -> bool {
        !Self::is_keyed(stored) || stored.starts_with(&self.label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_stable_in_one_checkout_and_says_nothing_in_another() {
        let roots = [(); 2].map(|()| camino_tempfile::tempdir().unwrap());
        let key = |at: usize| DigestKey::of(&TforchDir::create(roots[at].path()).unwrap()).unwrap();
        let stored = key(0).digest("hunter2");
        assert_eq!(key(0).digest("hunter2"), stored);
        assert_ne!(key(0).digest("hunter3"), stored);
        assert_ne!(key(1).digest("hunter2").rsplit(':').next(), stored.rsplit(':').next());
        assert!(key(0).can_compare(&stored) && !key(1).can_compare(&stored) && key(1).can_compare(&digest("plain")));
    }

    #[test]
    fn a_key_of_the_first_version_still_gives_the_same_digests() {
        let root = camino_tempfile::tempdir().unwrap();
        let own = TforchDir::create(root.path()).unwrap();
        std::fs::write(own.folder("keys").unwrap().join("digest-v1.key"), [b'k'; 32]).unwrap();
        assert_eq!(
            DigestKey::of(&own).unwrap().digest("hunter2"),
            "keyed:5e318f8c:f6c2ff60161a7959f8156ad5426e403711bdafadb9e9d101712fc029ea1066a6"
        );
    }
}
