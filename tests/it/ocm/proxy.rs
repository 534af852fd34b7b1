//! `proxy health`, against a stand-in for the proxy server that passes connections on to a real API server.

use std::sync::Arc;

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;

#[derive(Message)]
struct Packet {
    #[prost(message, optional, tag = "2")]
    dial: Option<Dial>,
    #[prost(message, optional, tag = "3")]
    dialed: Option<Dialed>,
    #[prost(message, optional, tag = "4")]
    data: Option<Data>,
}

#[derive(Message)]
struct Dial {
    #[prost(string, tag = "2")]
    address: String,
}

#[derive(Message)]
struct Dialed {
    #[prost(string, tag = "1")]
    error: String,
}

#[derive(Message)]
struct Data {
    #[prost(bytes = "vec", tag = "3")]
    bytes: Vec<u8>,
}

fn framed(packet: Packet) -> bytes::Bytes {
    let mut frame = BytesMut::from(&[0][..]);
    frame.put_u32(packet.encoded_len() as u32);
    packet.encode(&mut frame).unwrap();
    frame.freeze()
}

/// Only the cluster `connected` has an agent.
async fn serve(stream: TcpStream, tls: tokio_rustls::TlsAcceptor, connected: String) -> Option<()> {
    let mut connection = h2::server::handshake(tls.accept(stream).await.ok()?)
        .await
        .ok()?;
    let (request, mut respond) = connection.accept().await?.ok()?;
    tokio::spawn(async move { connection.accept().await.is_some() });
    let mut sending = respond.send_response(http::Response::new(()), false).ok()?;
    let mut api = TcpStream::connect(hub().server().trim_start_matches("https://"))
        .await
        .ok()?;

    let (mut receiving, mut arrived, mut reply) = (request.into_body(), BytesMut::new(), [0; 4096]);
    loop {
        tokio::select! {
            chunk = receiving.data() => arrived.extend(chunk?.ok()?),
            size = api.read(&mut reply) => {
                let data = Data { bytes: reply[..size.ok().filter(|size| *size > 0)?].to_vec() };
                sending.send_data(framed(Packet { data: Some(data), ..Packet::default() }), false).ok()?;
            }
        }
        while let Some(length) = arrived
            .get(1..5)
            .map(|mut it| it.get_u32() as usize)
            .filter(|it| arrived.len() >= 5 + it)
        {
            let packet = Packet::decode(arrived.split_to(5 + length).split_off(5)).unwrap();
            api.write_all(&packet.data.unwrap_or_default().bytes)
                .await
                .ok()?;
            if let Some(dial) = packet.dial {
                let error = if dial.address == format!("{connected}:443") {
                    ""
                } else {
                    "No agent available"
                };
                sending
                    .send_data(
                        framed(Packet {
                            dialed: Some(Dialed {
                                error: error.into(),
                            }),
                            ..Packet::default()
                        }),
                        false,
                    )
                    .ok()?;
            }
        }
    }
}

fn add_configuration() {
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let group = "proxy.open-cluster-management.io";
    hub().create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("managedproxyconfigurations.{group}")},
        "spec": {"group": group, "scope": "Cluster", "names": {"kind": "ManagedProxyConfiguration", "plural": "managedproxyconfigurations"}, "versions": [version]},
    }));
    let configuration = json!({"apiVersion": format!("{group}/v1alpha1"), "kind": "ManagedProxyConfiguration", "metadata": {"name": "cluster-proxy"}});
    until("its kind to be served", || {
        hub().try_create(&configuration).is_ok()
    });
}

#[test]
fn a_tunnel_is_probed_and_a_missing_one_is_explained() {
    let (shell, up, down) = (Shell::on(hub()), unique("up"), unique("down"));
    shell
        .run("proxy health")
        .exits(1)
        .says("hubwright install ocm-cluster-proxy");
    add_configuration();
    for name in [&up, &down] {
        hub().create(&managed_cluster(name));
    }

    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    shell.write("crt", identity.cert.pem());
    shell.write("key", identity.signing_key.serialize_pem());
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the provider that the product links")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = config
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into());
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (port, connected) = (listener.local_addr().unwrap().port(), up.clone());
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream, tls.clone(), connected.clone()));
        }
    });

    let health = format!(
        "proxy health --proxy-server-host localhost --proxy-server-port {port} --proxy-ca-cert crt --proxy-cert crt --proxy-key key"
    );
    let probed = shell
        .run(format!("{health} --clusters {up},{down} -o json"))
        .exits(1)
        .says("No agent available")
        .json();
    assert_eq!(
        [0, 1].map(|index| probed["clusters"][index]["healthy"].clone()),
        [true, false]
    );
    shell
        .run(format!("{health} --cluster {up}"))
        .success()
        .stdout_has("PROBED HEALTH");
    script(&shell, &format!("clusteradm {health} --cluster {down}"))
        .success()
        .stdout_has("Unknown");
}
