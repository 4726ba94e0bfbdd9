//! Hashing and checking passwords, with Argon2id at its default cost.

use std::collections::HashSet;

use anyhow::Result;
use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

const REMEMBERED: usize = 1024;

pub(super) struct Passwords {
    /// Digests of pairs of a hash and its password that matched, since Basic auth sends one with each call.
    matched: Mutex<HashSet<blake3::Hash>>,
    digest_key: [u8; 32],
    /// Each check takes 19 MiB, so a flood of them goes one at a time.
    pub(super) turn: tokio::sync::Mutex<()>,
}

impl Default for Passwords {
    fn default() -> Self {
        Self { matched: Mutex::default(), digest_key: rand::random(), turn: tokio::sync::Mutex::default() }
    }
}

impl Passwords {
    fn digest(&self, hash: &str, password: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.digest_key, format!("{hash}\0{password}").as_bytes())
    }

    pub(super) fn matched_before(&self, hash: &str, password: &str) -> bool {
        self.matched.lock().contains(&self.digest(hash, password))
    }

    /// With no hash it takes as long to say no, so that timing does not tell which users exist.
    pub(super) async fn matches(&self, stored: Option<&str>, password: &str) -> Result<bool> {
        let Some(stored) = stored else { return hash(password).await.map(|_| false) };
        if self.matched_before(stored, password) {
            return Ok(true);
        }
        let digest = self.digest(stored, password);
        let (stored, password) = (stored.to_owned(), password.to_owned());
        let check =
            move || Argon2::default().verify_password(password.as_bytes(), &PasswordHash::new(&stored)?);
        let matches = spawn_blocking(check).await?.is_ok();
        if matches {
            let mut matched = self.matched.lock();
            if matched.len() >= REMEMBERED {
                matched.clear();
            }
            matched.insert(digest);
        }
        Ok(matches)
    }
}

pub(super) async fn hash(password: &str) -> Result<String> {
    let password = password.to_owned();
    spawn_blocking(move || {
        let salt = SaltString::encode_b64(&rand::random::<[u8; 16]>())?;
        Ok(Argon2::default().hash_password(password.as_bytes(), &salt)?.to_string())
    })
    .await?
}
