//! Ports for a client to listen on.

use std::io::Read;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};

/// Below the ports that the system hands out, so that no stage takes one before the client does.
const PORTS: Range<u16> = 15_000..28_000;
const PATIENCE: Duration = Duration::from_secs(1);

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
    connect(port).is_some()
}

/// Whether a live program has the port. A dying one still takes connections, and then resets them.
pub fn is_served(port: u16) -> bool {
    let hang_up = |mut stream: TcpStream| {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.shutdown(Shutdown::Write)?;
        stream.read(&mut [0])
    };
    connect(port).is_some_and(|stream| hang_up(stream).is_ok())
}

fn connect(port: u16) -> Option<TcpStream> {
    let addresses: [SocketAddr; 2] = [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ];
    (addresses.iter()).find_map(|address| TcpStream::connect_timeout(address, PATIENCE).ok())
}

/// Fails if a service could not listen on it.
pub fn check_free(port: u16) -> Result<()> {
    anyhow::ensure!(
        !answers(port),
        "the service's port, {port}, is taken: end the program that listens there, or let the service listen on `{{{{port}}}}`"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_served_by(serve: fn(TcpListener)) -> bool {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || serve(listener));
        is_served(port)
    }

    #[test]
    fn a_port_that_closes_on_a_waiting_connection_is_not_served() {
        assert!(!is_served_by(|_| std::thread::sleep(PATIENCE / 10)));
        assert!(is_served_by(|listener| drop(listener.accept())));
    }
}
