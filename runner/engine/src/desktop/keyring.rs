//! A session bus with GNOME's Secret Service on it, for one sandbox.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use authstage_judge::record::Holder;
use authstage_sandbox::bus_address;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::Connection;
use zbus::zvariant::{DynamicType, ObjectPath, OwnedObjectPath, OwnedValue, Type, Value};

use super::{Desktop, Helper, Item, until_ready};

const NAME: &str = "org.freedesktop.secrets";
const ROOT: &str = "/org/freedesktop/secrets";
const LOGIN: &str = "/org/freedesktop/secrets/collection/login";
const SERVICE: &str = "org.freedesktop.Secret.Service";
const ITEM: &str = "org.freedesktop.Secret.Item";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
/// The Secret Service's own way to unlock needs a user at a prompt.
const GNOME: &str = "org.gnome.keyring.InternalUnsupportedGuiltRiddenInterface";
/// A keyring with no password could not be locked.
const PASSWORD: &str = "authstage";
/// The bus names no folder of services, so it starts nothing: no prompt, and no keyring of the user's.
const BUS_CONFIG: &str = r#"<busconfig>
  <type>session</type>
  <listen>unix:tmpdir=/tmp</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow send_destination="*" eavesdrop="true"/>
    <allow eavesdrop="true"/>
    <allow own="*"/>
  </policy>
</busconfig>"#;

/// A secret as it travels: the session, its parameters, the bytes and their media type.
type Secret = (OwnedObjectPath, Vec<u8>, Vec<u8>, String);

pub struct Keyring {
    desktop: Arc<Desktop>,
    bus: Connection,
    /// None while the service is gone.
    daemon: Mutex<Option<Arc<Helper>>>,
    /// What it held when it was shut. Nothing can change until it is repaired.
    shut_with: Mutex<Option<Vec<Item>>>,
}

impl Keyring {
    /// None unless the profile asks for one.
    pub async fn start(desktop: &Arc<Desktop>) -> Result<Option<Self>> {
        let Some((program, _)) = &desktop.installed.keyring else {
            return Ok(None);
        };
        std::fs::write(desktop.folder.join("bus.conf"), BUS_CONFIG)?;
        let (socket, address) = (desktop.bus(), bus_address(&desktop.bus()));
        let args = ["--config-file=bus.conf", "--nofork", "--address", &address];
        let daemon = desktop
            .start("dbus-daemon", (program, &args), &socket)
            .await?;
        let connect = || async {
            let builder = zbus::connection::Builder::address(&*address).ok()?;
            builder.build().await.ok()
        };
        let keyring = Self {
            bus: until_ready(&daemon, connect).await?,
            desktop: desktop.clone(),
            daemon: Mutex::default(),
            shut_with: Mutex::default(),
        };
        keyring.start_service().await?;
        Ok(Some(keyring))
    }

    async fn start_service(&self) -> Result<()> {
        let desktop = &self.desktop;
        let (_, program) = (desktop.installed.keyring.as_ref()).context("there is no keyring")?;
        let args = ["--foreground", "--components=secrets", "--unlock"];
        let daemon =
            (desktop.start("gnome-keyring-daemon", (program, &args), &desktop.bus())).await?;
        daemon.send(PASSWORD).await;
        daemon.close_input();
        let is_unlocked = || async {
            let key = ("org.freedesktop.Secret.Collection", "Locked");
            let locked: OwnedValue = self.call(LOGIN, PROPERTIES, "Get", &key).await.ok()?;
            (!bool::try_from(locked).ok()?).then_some(())
        };
        until_ready(&daemon, is_unlocked).await?;
        *self.daemon.lock() = Some(daemon);
        Ok(())
    }

    async fn call<T: DeserializeOwned + Type>(
        &self,
        path: &str,
        interface: &str,
        method: &str,
        body: &(impl Serialize + DynamicType),
    ) -> Result<T> {
        let reply = (self.bus).call_method(Some(NAME), path, Some(interface), method, body);
        Ok(reply.await?.body().deserialize()?)
    }

    async fn session(&self) -> Result<OwnedObjectPath> {
        let plain = ("plain", Value::from(""));
        let (_, session): (OwnedValue, _) = self.call(ROOT, SERVICE, "OpenSession", &plain).await?;
        Ok(session)
    }

    /// Every item that is unlocked, by its path on the bus.
    async fn secrets(&self) -> Result<HashMap<OwnedObjectPath, Secret>> {
        let any = (HashMap::<&str, &str>::new(),);
        let (unlocked, _): (Vec<OwnedObjectPath>, Vec<OwnedObjectPath>) =
            self.call(ROOT, SERVICE, "SearchItems", &any).await?;
        let asked = (unlocked, self.session().await?);
        self.call(ROOT, SERVICE, "GetSecrets", &asked).await
    }

    pub async fn items(&self) -> Result<Vec<Item>> {
        if let Some(items) = self.shut_with.lock().clone() {
            return Ok(items);
        }
        let mut items = Vec::new();
        for (path, (_, _, contents, _)) in self.secrets().await? {
            let label = self.call::<OwnedValue>(&path, PROPERTIES, "Get", &(ITEM, "Label"));
            // A client that is still running may have deleted the item meanwhile.
            if let Ok(label) = label.await {
                let path = Holder::Keyring.path(&String::try_from(label)?);
                items.push(Item { path, contents });
            }
        }
        items.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(items)
    }

    /// Cuts short each secret that `is_chosen`.
    pub async fn truncate(&self, length: usize, is_chosen: impl Fn(&[u8]) -> bool) -> Result<()> {
        for (path, mut secret) in self.secrets().await? {
            if is_chosen(&secret.2) {
                secret.2.truncate(length);
                self.call::<()>(&path, ITEM, "SetSecret", &(secret,))
                    .await?;
            }
        }
        Ok(())
    }

    async fn shut(&self) -> Result<()> {
        let items = self.items().await?;
        *self.shut_with.lock() = Some(items);
        Ok(())
    }

    pub async fn lock(&self) -> Result<()> {
        self.shut().await?;
        let login = (vec![ObjectPath::try_from(LOGIN)?],);
        let locked =
            self.call::<(Vec<OwnedObjectPath>, OwnedObjectPath)>(ROOT, SERVICE, "Lock", &login);
        locked.await.map(drop)
    }

    pub async fn stop_service(&self) -> Result<()> {
        self.shut().await?;
        let daemon = self.daemon.lock().take();
        if let Some(daemon) = daemon {
            self.desktop.processes.end(&daemon).await;
        }
        Ok(())
    }

    /// Brings the service back, unlocked.
    pub async fn repair(&self) -> Result<()> {
        if self.shut_with.lock().take().is_none() {
            return Ok(());
        }
        if self.daemon.lock().is_none() {
            return self.start_service().await;
        }
        let password: Secret = (
            self.session().await?,
            Vec::new(),
            PASSWORD.into(),
            "text/plain".into(),
        );
        let asked = (ObjectPath::try_from(LOGIN)?, password);
        self.call(ROOT, GNOME, "UnlockWithMasterPassword", &asked)
            .await
    }
}
