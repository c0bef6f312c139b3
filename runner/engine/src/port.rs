//! Ports for a client to listen on.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ports that the system hands out, so that no stage takes one before the client does.
const PORTS: Range<u16> = 15_000..28_000;

/// A free port that no other run will choose while this lasts, even if nothing listens on it.
pub struct Reserved {
    pub port: u16,
    /// The UDP port of the same number is the lock.
    _lock: UdpSocket,
}

pub fn reserve_port() -> Result<Reserved> {
    let mut tries = (0..100).map(|_| rand::random_range(PORTS));
    let free = tries.find_map(|port| {
        let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        Some(Reserved { port, _lock })
    });
    free.context("cannot find a free port for the client")
}

/// Chosen at random, so that runs side by side do not meet.
pub fn free_port() -> Result<u16> {
    Ok(reserve_port()?.port)
}

/// Whether anything on loopback takes connections at a port.
pub fn answers(port: u16) -> bool {
    let addresses: [SocketAddr; 2] = [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ];
    let connects =
        |address| TcpStream::connect_timeout(address, std::time::Duration::from_secs(1)).is_ok();
    addresses.iter().any(connects)
}

/// Fails if a service could not listen on it.
pub fn check_free(port: u16) -> Result<()> {
    anyhow::ensure!(
        !answers(port),
        "the service's port, {port}, is taken: end the program that listens there, or let the service listen on `{{{{port}}}}`"
    );
    Ok(())
}
