//! `web`: an application that is an MCP client for each of its users.

pub mod accounts;
mod app;
mod routes;

use std::net::Ipv4Addr;

use tokio::net::TcpListener;

use crate::{Error, Result, Settings};

pub async fn serve(settings: Settings, port: u16) -> Result<()> {
    let failed = |cause| Error::Local(format!("cannot serve on port {port}: {cause}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(failed)?;
    let app = app::App::new(settings, listener.local_addr().map_err(failed)?.port());
    axum::serve(listener, routes::router(app))
        .await
        .map_err(failed)
}
