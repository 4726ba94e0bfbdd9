//! The contents of one turn's files, end to end, in blobs of a fixed size. So many small files cost few
//! requests, and a large one little memory.

use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use bytes::Bytes;
use leeward_core::ids::RunKey;
use leeward_engine::ports::Blobs;
use serde::{Deserialize, Serialize};

const CHUNK_BYTES: u64 = 8 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PackedFile {
    pack: String,
    offset: u64,
    pub bytes: u64,
    pub hash: String,
    mode: u32,
    modified: SystemTime,
}

/// In the run's folder, which is deleted with the run.
pub fn new_name(run: &RunKey) -> String {
    format!("runs/{run}/files/{:016x}", rand::random::<u64>())
}

pub struct Packer<'a> {
    blobs: &'a dyn Blobs,
    pack: String,
    chunk: Vec<u8>,
    chunks_sent: u64,
}

impl<'a> Packer<'a> {
    pub fn new(run: &RunKey, blobs: &'a dyn Blobs) -> Self {
        Self { blobs, pack: new_name(run), chunk: Vec::new(), chunks_sent: 0 }
    }

    fn position(&self) -> u64 {
        self.chunks_sent * CHUNK_BYTES + self.chunk.len() as u64
    }

    pub async fn add(&mut self, path: &Path) -> Result<PackedFile> {
        let file = File::open(path)?;
        let (offset, metadata, mut hasher) = (self.position(), file.metadata()?, blake3::Hasher::new());
        loop {
            let start = self.chunk.len();
            (&file).take(CHUNK_BYTES - start as u64).read_to_end(&mut self.chunk)?;
            hasher.update(&self.chunk[start..]);
            if (self.chunk.len() as u64) < CHUNK_BYTES {
                break;
            }
            self.flush().await?;
        }
        Ok(PackedFile {
            pack: self.pack.clone(),
            offset,
            bytes: self.position() - offset,
            hash: hasher.finalize().to_string(),
            mode: metadata.permissions().mode(),
            modified: metadata.modified()?,
        })
    }

    pub async fn flush(&mut self) -> Result<()> {
        if !self.chunk.is_empty() {
            let name = format!("{}.{}", self.pack, self.chunks_sent);
            self.blobs.put(&name, std::mem::take(&mut self.chunk).into()).await?;
            self.chunks_sent += 1;
        }
        Ok(())
    }
}

/// Given files in their sorted order, it fetches each chunk once.
pub struct Unpacker<'a> {
    blobs: &'a dyn Blobs,
    last: (String, Bytes),
}

impl<'a> Unpacker<'a> {
    pub fn new(blobs: &'a dyn Blobs) -> Self {
        Self { blobs, last: Default::default() }
    }

    pub async fn restore(&mut self, packed: &PackedFile, path: &Path) -> Result<()> {
        let mut file = File::create(path)?;
        let (mut position, end) = (packed.offset, packed.offset + packed.bytes);
        while position < end {
            let name = format!("{}.{}", packed.pack, position / CHUNK_BYTES);
            if self.last.0 != name {
                let chunk = self.blobs.get(&name).await?.context("its contents are no longer stored")?;
                self.last = (name, chunk);
            }
            let start = position % CHUNK_BYTES;
            let length = (end - position).min(CHUNK_BYTES - start);
            let part = self.last.1.get(start as usize..(start + length) as usize);
            file.write_all(part.context("its stored contents are cut short")?)?;
            position += length;
        }
        // With its old time, even a write in this very tick of the clock shows as a change.
        file.set_modified(packed.modified)?;
        Ok(file.set_permissions(Permissions::from_mode(packed.mode))?)
    }
}
