//! One TCP connection to a managed cluster, carried as a gRPC stream.

use anyhow::{Context, Result, bail, ensure};
use bytes::{Bytes, BytesMut};
use h2::client::ResponseFuture;
use h2::{RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::packet::Packet;

const CHUNK: usize = 16 << 10;

pub(super) struct Tunnel {
    connection: i64,
    sending: SendStream<Bytes>,
    receiving: Receiver,
}

struct Receiver {
    stream: RecvStream,
    arrived: BytesMut,
}

impl Tunnel {
    /// `server` is a connection to the proxy server, past TLS.
    pub async fn dial(
        server: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        cluster: &str,
    ) -> Result<Self> {
        let (client, connection) = h2::client::handshake(server).await?;
        // It ends when the tunnel is dropped.
        tokio::spawn(connection);
        let request = http::Request::post("https://proxy-server/ProxyService/Proxy")
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())?;
        let (response, mut sending) = client.ready().await?.send_request(request, false)?;

        // The server finds the agent by this name, and on the cluster a Service of the name leads to the API server.
        send(&mut sending, &Packet::dial(format!("{cluster}:443"))).await?;
        let mut receiving = Receiver::of(response).await?;
        let packet = receiving
            .next()
            .await?
            .context("the proxy server has closed the stream")?;
        let answer = packet
            .dialed
            .context("the cluster's agent has given up the connection")?;
        ensure!(answer.error.is_empty(), answer.error);
        Ok(Self {
            connection: answer.connection,
            sending,
            receiving,
        })
    }

    /// Passes bytes both ways until either end closes.
    pub async fn carry(mut self, mut local: TcpStream) -> Result<()> {
        let (mut from_local, mut to_local) = local.split();
        let outward = async {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK);
                if from_local.read_buf(&mut chunk).await? == 0 {
                    return anyhow::Ok(());
                }
                send(&mut self.sending, &Packet::data(self.connection, chunk)).await?;
            }
        };
        let inward = async {
            while let Some(packet) = self
                .receiving
                .next()
                .await?
                .filter(|it| it.closed.is_none())
            {
                to_local
                    .write_all(&packet.data.unwrap_or_default().bytes)
                    .await?;
            }
            anyhow::Ok(())
        };

        let ended = tokio::select! {
            ended = outward => ended,
            ended = inward => ended,
        };
        let _ = self
            .sending
            .send_data(Packet::close(self.connection).framed(), true);
        ended
    }
}

/// Waits for room first, so that a slow cluster holds the sender back.
async fn send(stream: &mut SendStream<Bytes>, packet: &Packet) -> Result<()> {
    let mut frame = packet.framed();
    while !frame.is_empty() {
        stream.reserve_capacity(frame.len());
        let room = std::future::poll_fn(|context| stream.poll_capacity(context)).await;
        let room = room.context("the proxy server has closed the stream")??;
        stream.send_data(frame.split_to(room.min(frame.len())), false)?;
    }
    Ok(())
}

impl Receiver {
    async fn of(response: ResponseFuture) -> Result<Self> {
        let response = response.await?;
        if let Some(message) = response.headers().get("grpc-message") {
            bail!("{}", String::from_utf8_lossy(message.as_bytes()));
        }
        Ok(Self {
            stream: response.into_body(),
            arrived: BytesMut::new(),
        })
    }

    async fn next(&mut self) -> Result<Option<Packet>> {
        loop {
            if let Some(packet) = Packet::take_from(&mut self.arrived)? {
                return Ok(Some(packet));
            }
            let Some(chunk) = self.stream.data().await.transpose()? else {
                return Ok(None);
            };
            self.stream.flow_control().release_capacity(chunk.len())?;
            self.arrived.extend(chunk);
        }
    }
}
