//! Reads the kernel's socket table: where a port is listened on, and whose a connection is.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const LISTENING: &str = "0A";

/// The addresses that `port` is listened on, or None where the table cannot be read.
pub fn listeners(port: u16) -> Option<Vec<IpAddr>> {
    let tables: Vec<String> = TABLES
        .iter()
        .filter_map(|table| std::fs::read_to_string(table).ok())
        .collect();
    (!tables.is_empty()).then(|| {
        tables
            .iter()
            .flat_map(|table| table.lines())
            .filter_map(|row| listener(row, port))
            .collect()
    })
}

/// Which of some processes has a connection from the local port `from` to the port `to`.
pub fn owner_of(pids: &[u32], from: u16, to: u16) -> Option<u32> {
    let ends = [from, to].map(|port| format!(":{port:04X}"));
    let socket = TABLES.iter().find_map(|table| {
        let rows = BufReader::new(File::open(table).ok()?)
            .lines()
            .map_while(Result::ok);
        rows.into_iter().find_map(|row| {
            let columns = Vec::from_iter(row.split_whitespace());
            let is_wanted =
                columns.get(1)?.ends_with(&ends[0]) && columns.get(2)?.ends_with(&ends[1]);
            is_wanted.then(|| Some(format!("socket:[{}]", columns.get(9)?)))?
        })
    })?;
    // A child may have inherited the socket, so a parent comes first.
    pids.iter().copied().find(|pid| {
        let mut files = std::fs::read_dir(format!("/proc/{pid}/fd"))
            .into_iter()
            .flatten()
            .flatten();
        files.any(|file| {
            file.path()
                .read_link()
                .is_ok_and(|target| target.as_os_str() == &*socket)
        })
    })
}

fn listener(row: &str, port: u16) -> Option<IpAddr> {
    let mut columns = row.split_whitespace().skip(1);
    let (address, row_port) = columns.next()?.split_once(':')?;
    if columns.nth(1)? != LISTENING || u16::from_str_radix(row_port, 16).ok()? != port {
        return None;
    }
    // The address is printed as 32-bit words in the machine's byte order.
    let words = (0..address.len())
        .step_by(8)
        .map(|at| u32::from_str_radix(address.get(at..at + 8)?, 16).ok());
    let bytes: Vec<u8> = words
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .flat_map(u32::to_ne_bytes)
        .collect();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    Some(
        v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from))
            .ok()?
            .to_canonical(),
    )
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn finds_a_loopback_listener() {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        assert!(listeners(address.port()).unwrap().contains(&address.ip()));
    }

    #[test]
    fn reads_a_wildcard_and_ignores_a_connection() {
        let any =
            "0: 00000000000000000000000000000000:1F90 00000000000000000000000000000000:0000 0A";
        assert_eq!(listener(any, 8080), Some("::".parse().unwrap()));
        assert_eq!(listener("1: 00000000:1F90 00000000:1234 01", 8080), None);
    }

    proptest! {
        #[test]
        fn any_address_and_port_are_read_back(address in any::<IpAddr>(), port in any::<u16>()) {
            let bytes = match address {
                IpAddr::V4(v4) => v4.octets().to_vec(),
                IpAddr::V6(v6) => v6.octets().to_vec(),
            };
            let words = bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word));
            let hex: String = words.map(|word| format!("{word:08X}")).collect();
            let row = format!("  7: {hex}:{port:04X} {hex}:0000 0A 0:0");
            prop_assert_eq!(listener(&row, port), Some(address.to_canonical()));
            prop_assert_eq!(listener(&row, !port), None);
        }
    }
}
