//! JSON with a format number, for what this crate stores or sends.

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub fn encode(content: &impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(&Versioned { format: FORMAT, content })?.into())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Versioned::<&RawValue> { format, content } = serde_json::from_slice(bytes)?;
    ensure!(
        format == FORMAT,
        "this Leeward reads format {FORMAT}, not {format}: use the same version for the command and the stack"
    );
    Ok(serde_json::from_str(content.get())?)
}
