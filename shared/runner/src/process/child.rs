//! Our end of one Python process: its socket, its output and its process group.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use bytes::{Buf, BytesMut};
use leeward_native::process::Group;
use nix::sys::signal::Signal;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::forker::Forker;
use super::protocol::{Command, Message};

/// All that a turn pushes comes in one message.
const LONGEST_MESSAGE: usize = 1 << 30;
const CHUNK: usize = 64 * 1024;
/// The most that a pipe can be made to hold, by default.
const FULLEST_PIPE: usize = 1 << 20;

pub enum Event {
    Output(Vec<u8>),
    Message(Message),
    /// What was sent cannot be read, for this reason.
    Garbled(String),
    Closed,
}

/// The process's ends of its socket and of its output pipe.
pub type Ends = [OwnedFd; 2];

/// Dropping it ends the process and all that it started.
pub struct Child {
    socket: UnixStream,
    output: Option<pipe::Receiver>,
    incoming: BytesMut,
    /// How much of `incoming` is known to hold no newline.
    searched: usize,
    outgoing: BytesMut,
    /// `None` for the interpreter that we started ourselves.
    parent: Option<Arc<Forker>>,
    started: Option<(u32, Group)>,
    pulse: Pulse,
    /// It has run users' code, and has not yet been seen to leave nothing behind.
    pub may_leave_strays: bool,
}

/// Tells what a process is doing while somebody else holds it.
#[derive(Clone, Default)]
pub struct Pulse(Arc<OnceLock<u32>>);

impl Pulse {
    /// Whether it is using the processor or the disk, or waiting its turn for them. Only Linux can tell.
    pub fn is_busy(&self) -> bool {
        let Some(pid) = self.0.get() else { return true };
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']))
    }
}

impl Child {
    pub fn pulse(&self) -> Pulse {
        self.pulse.clone()
    }

    pub fn connect(parent: Option<Arc<Forker>>) -> io::Result<(Self, Ends)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (reader, writer) = io::pipe()?;
        let child = Self {
            socket: UnixStream::from_std(ours)?,
            output: Some(pipe::Receiver::from_owned_fd(reader.into())?),
            incoming: BytesMut::new(),
            searched: 0,
            outgoing: BytesMut::new(),
            parent,
            started: None,
            pulse: Pulse::default(),
            may_leave_strays: false,
        };
        Ok((child, [theirs.into(), writer.into()]))
    }

    /// Whether the process has come to life, as far as has been read. Only then can it have done anything.
    pub fn has_started(&self) -> bool {
        self.started.is_some() || self.parent.is_none()
    }

    /// False if the process is already gone. What does not fit in the socket is sent during [`Self::next`].
    pub fn send(&mut self, command: &Command) -> bool {
        self.outgoing.extend_from_slice(&encode(command));
        // A new socket is not yet known to tokio as writable, and finding that out takes a turn of its loop.
        match nix::unistd::write(&self.socket, &self.outgoing) {
            Ok(written) => self.outgoing.advance(written),
            Err(error) => return io::Error::from(error).kind() == ErrorKind::WouldBlock,
        }
        true
    }

    pub async fn send_fork(&mut self, ends: &Ends) -> io::Result<()> {
        let (line, descriptors) = (encode(&Command::Fork {}), ends.each_ref().map(AsRawFd::as_raw_fd));
        let send = || {
            let rights = [ControlMessage::ScmRights(&descriptors)];
            Ok(sendmsg::<()>(
                self.socket.as_raw_fd(),
                &[IoSlice::new(&line)],
                &rights,
                MsgFlags::empty(),
                None,
            )?)
        };
        self.socket.async_io(Interest::WRITABLE, send).await.map(drop)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.parse() {
                return event;
            }
            self.incoming.reserve(if self.incoming.is_empty() { 1024 } else { CHUNK });
            let (mut reader, mut writer) = self.socket.split();
            let readable = async { self.output.as_ref()?.readable().await.ok() };
            tokio::select! {
                read = reader.read_buf(&mut self.incoming) => {
                    if !matches!(read, Ok(1..)) {
                        return Event::Closed;
                    }
                }
                written = writer.write_buf(&mut self.outgoing), if !self.outgoing.is_empty() => {
                    if written.is_err() {
                        self.outgoing.clear();
                    }
                }
                Some(()) = readable => {
                    let mut bytes = Vec::with_capacity(CHUNK);
                    match self.output.as_ref().map(|output| output.try_read_buf(&mut bytes)) {
                        Some(Ok(1..)) => return Event::Output(bytes),
                        Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                        _ => self.output = None,
                    }
                }
            }
        }
    }

    fn parse(&mut self) -> Option<Event> {
        while let Some(at) = memchr::memchr(b'\n', &self.incoming[self.searched..]) {
            let line = self.incoming.split_to(std::mem::take(&mut self.searched) + at + 1);
            if line.len() > LONGEST_MESSAGE / 1024 {
                self.incoming = BytesMut::from(&self.incoming[..]);
            }
            match serde_json::from_slice(&line[..line.len() - 1]) {
                Ok(Message::Started(pid)) => match Group::adopt(pid) {
                    Ok(group) => self.started = Some((*self.pulse.0.get_or_init(|| pid), group)),
                    Err(error) => return Some(Event::Garbled(error.to_string())),
                },
                Ok(message) => return Some(Event::Message(message)),
                // It is empty, or a signal cut it short.
                Err(error) if error.is_eof() => {}
                Err(error) => return Some(Event::Garbled(error.to_string())),
            }
        }
        self.searched = self.incoming.len();
        (self.searched > LONGEST_MESSAGE).then(|| Event::Garbled("it is over the limit of 1 GiB".into()))
    }

    /// What is in the output pipe at this moment.
    pub fn drain(&mut self) -> Vec<u8> {
        let (mut bytes, mut chunk) = (Vec::new(), [0; 4096]);
        while let Some(output) = self.output.as_ref().filter(|_| bytes.len() < FULLEST_PIPE)
            && let Ok(read @ 1..) = nix::unistd::read(output, &mut chunk)
        {
            bytes.extend_from_slice(&chunk[..read]);
        }
        bytes
    }

    pub fn signal(&self, signal: Signal) {
        if let Some((_, group)) = &self.started {
            group.signal(signal);
        }
    }

    /// The exit status, or minus the signal, if the process has ended. All that it started has then ended too.
    pub async fn status(&mut self, kill: bool) -> Option<i32> {
        let status = self.parent.as_ref()?.reap(Some(self.started.as_ref()?.0), kill).await;
        self.may_leave_strays &= status.is_none();
        status
    }

    pub async fn kill(&mut self) -> Option<i32> {
        self.signal(Signal::SIGKILL);
        self.status(true).await
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (Some(parent), Some((pid, group))) = (&self.parent, self.started.take()) {
            drop(group);
            if self.may_leave_strays {
                parent.reap_later(Some(pid));
            }
        }
    }
}

fn encode(command: &Command) -> Vec<u8> {
    let mut line = serde_json::to_vec(command).expect("a command has only strings for keys");
    // Users' JSON is passed on as it came. A newline in it can only be white space.
    if let Some(at) = memchr::memchr(b'\n', &line) {
        line[at..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    }
    line.push(b'\n');
    line
}
