//! The steps that change the client's world without running it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use anyhow::{Context, Result};
use authstage_scenarios::{Action, Damage, Step};
use authstage_wire::{Change, Effect, EventKind, SecretKind};
use tokio::net::TcpListener;

use super::Session;
use crate::evidence::Role;
use crate::plan::Lack;
use crate::sandbox::files::Budget;
use crate::stage::Stage;

/// Covers a client that starts the token's life a little after the server does.
const EXPIRY_MARGIN: Duration = Duration::from_millis(50);
/// Short of the 16 characters that would still count as a secret.
const CORRUPT_LENGTH: u64 = 12;

/// Does what a step does to the servers, without any waiting.
pub(super) fn change_servers(stage: &Stage, step: &Step) {
    if let Some(change) = step
        .action
        .change()
        .or((step.action == Action::WaitForExpiry).then_some(Change::ExpireAccessToken))
    {
        stage.apply(change);
    }
    if let Some(seconds) = step.seconds {
        stage.clock().advance(Duration::from_secs(seconds.into()));
    }
}

impl Session<'_> {
    /// The inner error says why the step cannot be done to this client.
    pub(super) async fn change_world(&mut self, step: &Step) -> Result<Result<(), Lack>> {
        match step.action {
            Action::HoldPort => return Ok(self.hold_port().await),
            Action::DamageStore => return self.damage_store(step.damage.unwrap_or_default()),
            Action::EditConfig => self.rig.edit_config(step)?,
            Action::WaitForExpiry => self.wait_out_token().await,
            _ => {}
        }
        change_servers(&self.rig.stage, step);
        Ok(Ok(()))
    }

    async fn wait_out_token(&self) {
        let journal = self.rig.stage.journal();
        let is_issue = |kind: &EventKind| match kind {
            EventKind::Effect {
                effect: Effect::Issued { secret, .. },
                ..
            } => secret.kind == SecretKind::AccessToken,
            _ => false,
        };
        let issued = journal
            .events()
            .iter()
            .rev()
            .find(|event| is_issue(&event.kind))
            .map(|event| event.at)
            .unwrap_or_default();
        let life = Duration::from_secs(self.scenario.auth.advertised_lifetime.unwrap_or_default());
        self.slot
            .sleep((issued + life + EXPIRY_MARGIN).saturating_sub(journal.elapsed()))
            .await;
    }

    async fn hold_port(&mut self) -> Result<(), Lack> {
        self.close_bridge().await;
        let port = self
            .records
            .iter()
            .rev()
            .find_map(|record| record.browsing.callback_port);
        let port =
            port.ok_or_else(|| Lack::unmet("the client took no callback from the browser"))?;
        for address in [
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ] {
            if let Ok(listener) = TcpListener::bind((address, port)).await {
                self.held_ports
                    .spawn(async move { while listener.accept().await.is_ok() {} });
            }
        }
        if self.held_ports.is_empty() {
            Err(Lack::unmet("the client still listens on its callback port"))
        } else {
            Ok(())
        }
    }

    fn damage_store(&self, damage: Damage) -> Result<Result<(), Lack>> {
        let disk = self.look_at_disk(Budget::QUICK);
        let stores: Vec<_> = disk
            .files
            .iter()
            .filter(|file| file.holds_token() && self.store.role(file, &disk) != Role::Other)
            .collect();
        for file in &stores {
            let length = if damage == Damage::Empty {
                0
            } else {
                CORRUPT_LENGTH
            };
            self.rig
                .sandbox
                .truncate(&file.path, length)
                .with_context(|| format!("cannot damage {}", file.shown()))?;
        }
        Ok(if stores.is_empty() {
            Err(Lack {
                reason: "no store was found in the sandbox".into(),
                enabled_by: Some("credentials".into()),
            })
        } else {
            Ok(())
        })
    }
}
