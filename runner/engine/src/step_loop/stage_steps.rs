//! The steps that change the client's world without running it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use authstage_judge::record::{Ending, Holder, SkipReason, StepRecord};
use authstage_judge::{Owners, Role, Users};
use authstage_sandbox::Budget;
use authstage_sandbox::sys::can_bind_modes;
use authstage_scenarios::model::{Damage, ServerAction};
use authstage_wire::Change;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::machine::port;
use crate::machine::slot::Slot;
use crate::testbed::Testbed;
use crate::testbed::step_error::{Attempt, StepError};

/// Covers a clock that is read coarsely.
const EXPIRY_MARGIN: Duration = Duration::from_millis(50);
/// Short of the 16 characters that would still count as a secret.
const CORRUPT_LENGTH: u64 = 12;

/// The life of tokens that a client is to outlive, and how long that is given. Some clients count
/// whole seconds, and start a life only when they store the token.
pub const SHORT_LIFE_SECONDS: u64 = 1;
const SHORT_LIFE_WAIT: Duration = Duration::from_millis(2100);

pub async fn change_servers(
    bed: &Testbed,
    slot: &Slot,
    action: ServerAction,
    refreshes_by_clock: bool,
) -> anyhow::Result<()> {
    let stage = &bed.stage;
    let wait = match action {
        ServerAction::Change(change) => {
            stage.apply(change);
            return Ok(());
        }
        ServerAction::Sleep { seconds } => {
            stage.sleep(seconds);
            return bed.set_client_clock();
        }
        ServerAction::AdvanceClock { seconds } => {
            stage.clock().advance(Duration::from_secs(seconds.into()));
            return Ok(());
        }
        ServerAction::WaitForExpiry => {
            let life = stage
                .auth()
                .settings()
                .advertised_lifetime
                .unwrap_or_default();
            // From now, since a client starts the life when it gets the reply, which may have been held.
            Some(Duration::from_secs(life) + EXPIRY_MARGIN)
        }
        ServerAction::ProvokeRefresh => refreshes_by_clock.then_some(SHORT_LIFE_WAIT),
    };
    // A request that waits at the gate has its token already.
    match wait.filter(|_| !bed.programs.observer.gate.is_closed()) {
        Some(wait) if bed.can_skip_time() => {
            stage.clock().sleep(wait.as_secs_f64().ceil() as u32);
            bed.set_client_clock()?;
        }
        Some(wait) => slot.sleep(wait).await,
        None => {}
    }
    stage.apply(Change::ExpireAccessToken);
    Ok(())
}

/// Ports that are kept from the client until this is dropped.
#[derive(Default)]
pub struct HeldPorts(JoinSet<()>);

impl HeldPorts {
    /// A client that `is_running` may have the port on one address, and leave it free on the other.
    pub async fn hold(&mut self, port: Option<u16>, is_running: bool) -> Attempt {
        let port =
            port.ok_or_else(|| StepError::unmet("the client took no callback from the browser"))?;
        let is_clients = is_running && port::answers(port);
        for address in [
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ] {
            if let Ok(listener) = TcpListener::bind((address, port)).await {
                self.0
                    .spawn(async move { while listener.accept().await.is_ok() {} });
            }
        }
        if self.0.is_empty() || is_clients {
            return Err(StepError::unmet(
                "the client still listens on its callback port",
            ));
        }
        Ok(())
    }

    pub async fn release(&mut self) {
        self.0.shutdown().await;
    }
}

/// The files and folders of the store that the client cannot write for now.
#[derive(Default)]
pub struct StoreDamage(BTreeSet<PathBuf>);

impl StoreDamage {
    pub async fn inflict(&mut self, bed: &Testbed, damage: Damage) -> Attempt {
        let keyring = || bed.keyring.as_ref().context("the sandbox has no keyring");
        let length = match damage {
            Damage::Locked => return Ok(keyring()?.lock().await?),
            Damage::Gone => return Ok(keyring()?.stop_service().await?),
            Damage::Corrupt => Some(CORRUPT_LENGTH),
            Damage::Empty => Some(0),
            Damage::Unwritable => None,
        };
        let disk = bed.with_secrets(|secrets| bed.look_at_disk(secrets, Budget::QUICK));
        let mut stores: Vec<_> = disk.files.iter().collect();
        stores.retain(|file| file.holds_token() && bed.store.role(file, &disk) != Role::Other);
        stores.extend(&disk.sealed);
        if stores.is_empty() {
            return Err(StepError::Ended(Ending::Inapplicable(SkipReason {
                reason: "no store was found in the sandbox".into(),
                enabled_by: (bed.profile().credentials.is_none()).then(|| "credentials".into()),
            })));
        }
        if damage == Damage::Unwritable && !can_bind_modes() {
            return Err(StepError::unmet(
                "on this system nothing keeps root from writing a file",
            ));
        }
        for file in stores {
            let done = match (Holder::of(&file.path), length) {
                (None, Some(length)) => bed.sandbox.truncate(&file.path, length),
                (None, None) => file.path.ancestors().take(2).try_for_each(|path| {
                    self.0.insert(path.to_owned());
                    bed.sandbox.set_writable(path, false)
                }),
                (Some(Holder::Keyring), Some(length)) => {
                    let secrets = bed.secrets();
                    let holds_secret = |bytes: &[u8]| !secrets.find(bytes).is_empty();
                    keyring()?.truncate(length as usize, holds_secret).await?;
                    Ok(())
                }
                (Some(_), _) => {
                    let why = format!(
                        "the login is in {}, which cannot be made {damage}",
                        file.shown()
                    );
                    return Err(StepError::unmet(bed.secrets().redact(why).as_str()));
                }
            };
            done.with_context(|| format!("cannot damage {}", file.shown()))?;
        }
        Ok(())
    }

    pub async fn repair(&mut self, bed: &Testbed) -> Attempt {
        for path in std::mem::take(&mut self.0) {
            // The client may have mended the folder itself, and removed the file.
            let _ = bed.sandbox.set_writable(&path, true);
        }
        if let Some(keyring) = &bed.keyring {
            keyring.repair().await?;
        }
        Ok(())
    }
}

/// Revokes the grants for one of two resources.
pub fn revoke_grants_at(bed: &Testbed, url: &str, steps: &[StepRecord]) {
    let exchanges = bed.exchanges_from(0);
    let grants = Owners::of(steps, &exchanges).grants_at(url, &exchanges);
    bed.stage
        .change_grants(Change::RevokeGrant, &grants, url.to_owned());
}

/// Revokes the grants of some users, or expires their access tokens.
pub fn change_grants_of(bed: &Testbed, change: Change, users: &[String]) {
    let grants = Users::of(&bed.exchanges_from(0)).grants_of(users);
    bed.stage
        .change_grants(change, &grants, users.join(" and "));
}
