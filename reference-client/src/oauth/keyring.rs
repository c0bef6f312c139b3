//! Keeps a login in the Secret Service, through libsecret's `secret-tool`.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use async_trait::async_trait;

use super::{FileStore, Login, Removal, Store};
use crate::files::Lock;
use crate::{Error, Result};

/// `secret-tool` drops what follows the first 8 KiB, so a longer login takes several items.
const PART_BYTES: usize = 8000;

pub struct KeyringStore {
    /// The file that would hold the login. Its path names the item, and its locks guard it.
    pub beside: FileStore,
}

impl KeyringStore {
    /// The secret goes through a pipe, since every user can read a process's arguments.
    fn run(&self, words: &[&str], input: &[u8]) -> Result<Output> {
        let run = || -> io::Result<Output> {
            let mut command = Command::new("secret-tool");
            command.args(words).arg("login").arg(&self.beside.path);
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            let mut child = command.spawn()?;
            // A tool that has failed early reads nothing, and says why on its stderr.
            let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input));
            child.wait_with_output()
        };
        let output =
            run().map_err(|cause| Error::Local(format!("cannot run secret-tool: {cause}")))?;
        // It fails in silence where there is no such item.
        match String::from_utf8_lossy(&output.stderr).trim() {
            why if output.status.success() || why.is_empty() => Ok(output),
            why => Err(Error::Local(format!("cannot use the keyring: {why}"))),
        }
    }
}

#[async_trait]
impl Store for KeyringStore {
    fn load(&self) -> Result<Option<Login>> {
        let mut json = Vec::new();
        for number in 0.. {
            let part = self
                .run(&["lookup", "part", &number.to_string()], &[])?
                .stdout;
            json.extend(&part);
            if part.len() < PART_BYTES {
                break;
            }
        }
        Ok(serde_json::from_slice(&json).ok())
    }

    fn save(&self, login: &Login) -> Result<()> {
        let mut json =
            serde_json::to_vec(login).map_err(|cause| Error::Local(cause.to_string()))?;
        // A short part marks the last one.
        json.extend(json.len().is_multiple_of(PART_BYTES).then_some(b' '));
        for (number, part) in json.chunks(PART_BYTES).enumerate() {
            self.run(
                &[
                    "store",
                    "--label=Authstage reference",
                    "part",
                    &number.to_string(),
                ],
                part,
            )?;
        }
        Ok(())
    }

    fn clear(&self, _: Removal) -> Result<()> {
        self.run(&["clear"], &[]).map(drop)
    }

    async fn lock(&self, purpose: &str, timeout: Duration) -> Result<Option<Lock>> {
        self.beside.lock(purpose, timeout).await
    }
}
