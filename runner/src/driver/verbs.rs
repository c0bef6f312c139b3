//! Runs a profile's command, or its bridge, by name.

use std::time::Duration;

use anyhow::Result;

use super::bridge::Bridge;
use super::rig::Rig;
use super::{Attempt, command};
use crate::launcher::with_text;
use crate::process::Program;
use crate::profile::Verb;
use crate::template::Values;

impl Rig {
    /// Runs a command of the profile. One that it does not have succeeds.
    pub(super) async fn run(&self, verb: Verb, values: &Values) -> Result<Attempt> {
        match self.launcher.client.profile.command(verb) {
            Some(command) => {
                command::run(
                    self,
                    verb,
                    command,
                    self.launcher.program(command, values),
                    values,
                )
                .await
            }
            None => Ok(Ok(())),
        }
    }

    /// Runs `call`, or else `connect`.
    pub(super) async fn call_once(&self, text: &str) -> Result<Attempt> {
        let verb = if self.launcher.client.profile.has(Verb::Call) {
            Verb::Call
        } else {
            Verb::Connect
        };
        self.run(verb, &with_text(self.launcher.values.clone(), text))
            .await
    }

    pub(super) async fn call_in_own_bridge(
        &self,
        program: Program,
        cap: Duration,
        text: &str,
    ) -> Result<Attempt> {
        let mut bridge = attempt!(self.open_bridge(program, cap).await);
        let called = bridge.call(&[text.to_owned()]).await;
        self.processes().end(&bridge.process).await;
        Ok(called)
    }

    pub(super) async fn open_bridge(
        &self,
        program: Program,
        cap: Duration,
    ) -> Result<Result<Bridge, String>> {
        let mut bridge = Bridge::new(attempt!(self.spawn(Verb::Bridge, program, true).await));
        if let Err(why) = bridge.handshake(&self.stage, cap).await {
            self.processes().end(&bridge.process).await;
            return Ok(Err(why));
        }
        Ok(Ok(bridge))
    }
}
