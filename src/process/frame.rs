//! What telex and its helper send each other: a command's number, a kind, a length, bytes.

use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io;
use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_PAYLOAD: u32 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Start,
    Kill,
    Close,
    Output,
    Exit,
    /// The first request. Its reply says why the helper could not restrict itself, or is empty.
    Prepare,
    /// Asks whether no process is left. The reply is a boolean.
    Idle,
}

pub struct Frame {
    pub id: u32,
    pub kind: Kind,
    pub payload: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub command: String,
    pub cwd: OsString,
}

#[derive(Serialize, Deserialize)]
pub struct Exit {
    pub code: i32,
    pub survivors: bool,
}

impl Frame {
    pub fn empty(id: u32, kind: Kind) -> Self {
        Self { id, kind, payload: Vec::new() }
    }

    pub fn json(id: u32, kind: Kind, value: &impl Serialize) -> Self {
        Self { id, kind, payload: serde_json::to_vec(value).expect("a frame has only string keys") }
    }

    pub fn encode(&self) -> Vec<u8> {
        let length = self.payload.len() as u32;
        [&self.id.to_be_bytes()[..], &[self.kind as u8], &length.to_be_bytes(), &self.payload].concat()
    }

    pub async fn read(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let (id, kind, length) = (input.read_u32().await?, input.read_u8().await?, input.read_u32().await?);
        let kinds = [Kind::Start, Kind::Kill, Kind::Close, Kind::Output, Kind::Exit, Kind::Prepare, Kind::Idle];
        let kind = *kinds.get(usize::from(kind)).filter(|_| length <= MAX_PAYLOAD).ok_or(io::ErrorKind::InvalidData)?;
        let mut payload = vec![0; length as usize];
        input.read_exact(&mut payload).await?;
        Ok(Self { id, kind, payload })
    }
}
