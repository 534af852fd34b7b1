//! The messages of Konnectivity, which cluster-proxy speaks, and their framing in gRPC. Unused fields are left out.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use prost::Message;

/// A byte that says "not compressed", and the length.
const HEADER: usize = 5;
/// gRPC's own default limit.
const LARGEST: usize = 4 << 20;

const DIAL_REQUEST: i32 = 0;
const CLOSE_REQUEST: i32 = 2;
const DATA: i32 = 4;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Packet {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "2")]
    dial: Option<DialRequest>,
    #[prost(message, optional, tag = "3")]
    pub dialed: Option<Answer>,
    #[prost(message, optional, tag = "4")]
    pub data: Option<Data>,
    #[prost(message, optional, tag = "5")]
    close: Option<CloseRequest>,
    #[prost(message, optional, tag = "6")]
    pub closed: Option<Answer>,
}

#[derive(Clone, PartialEq, Message)]
struct DialRequest {
    #[prost(string, tag = "1")]
    protocol: String,
    #[prost(string, tag = "2")]
    address: String,
    #[prost(int64, tag = "3")]
    random: i64,
}

/// To a dial or to a close.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Answer {
    #[prost(string, tag = "1")]
    pub error: String,
    #[prost(int64, tag = "2")]
    pub connection: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Data {
    #[prost(int64, tag = "1")]
    connection: i64,
    #[prost(bytes = "vec", tag = "3")]
    pub bytes: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct CloseRequest {
    #[prost(int64, tag = "1")]
    connection: i64,
}

impl Packet {
    pub fn dial(address: String) -> Self {
        let dial = DialRequest {
            protocol: "tcp".into(),
            address,
            random: fastrand::i64(1..),
        };
        Self {
            kind: DIAL_REQUEST,
            dial: Some(dial),
            ..Self::default()
        }
    }

    pub fn data(connection: i64, bytes: Vec<u8>) -> Self {
        Self {
            kind: DATA,
            data: Some(Data { connection, bytes }),
            ..Self::default()
        }
    }

    pub fn close(connection: i64) -> Self {
        Self {
            kind: CLOSE_REQUEST,
            close: Some(CloseRequest { connection }),
            ..Self::default()
        }
    }

    pub fn framed(&self) -> Bytes {
        let message = self.encode_to_vec();
        let mut frame = BytesMut::with_capacity(HEADER + message.len());
        frame.put_u8(0);
        frame.put_u32(message.len() as u32);
        frame.extend(message);
        frame.freeze()
    }

    /// Takes the first packet off what has arrived, if all of it has.
    pub fn take_from(arrived: &mut BytesMut) -> anyhow::Result<Option<Self>> {
        let Some(mut length) = arrived.get(1..HEADER) else {
            return Ok(None);
        };
        let length = length.get_u32() as usize;
        anyhow::ensure!(length <= LARGEST, "a message is larger than 4 MiB");
        if arrived.len() < HEADER + length {
            return Ok(None);
        }
        arrived.advance(HEADER);
        Ok(Some(Self::decode(arrived.split_to(length))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_are_read_however_they_are_cut() {
        let frame = Packet::data(7, b"hi".to_vec()).framed();
        assert_eq!(
            frame[..],
            *b"\0\0\0\0\x0a\x08\x04\x22\x06\x08\x07\x1a\x02hi"
        );

        let mut arrived = BytesMut::new();
        let mut read = Vec::new();
        for byte in frame.repeat(2) {
            arrived.put_u8(byte);
            read.extend(Packet::take_from(&mut arrived).unwrap());
        }
        assert_eq!(read, vec![Packet::data(7, b"hi".to_vec()); 2]);
        assert!(Packet::take_from(&mut BytesMut::from(&b"HTTP/1.1 400"[..])).is_err());
    }
}
