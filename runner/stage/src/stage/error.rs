use std::net::SocketAddr;

/// Why a stage did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StageError {
    #[error("{0}")]
    Settings(String),
    #[error(transparent)]
    Certificate(#[from] authstage_certs::Error),
    #[error("cannot listen on {address}: {reason}")]
    Listen {
        address: SocketAddr,
        reason: std::io::Error,
    },
}
