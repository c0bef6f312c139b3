//! The steps that run the client. They make the attempt; the journal says what came of it.

use anyhow::Result;
use authstage_scenarios::{Action, Step, Via};
use futures_util::future::join_all;

use super::config::Managed;
use super::step::Work;
use super::{Attempt, Session, command};
use crate::launcher::call_text;
use crate::process::Program;
use crate::profile::Verb;

impl Session<'_> {
    pub(super) async fn work(&mut self, work: Work) -> Result<Attempt> {
        match work {
            Work::Prepare => self.prepare().await,
            Work::Step(position) => self.act(&self.plan.steps[position].step, position).await,
            Work::WholeRun => {
                attempt!(self.start_daemon().await);
                self.rig.call_once(&call_text(1, 1)).await
            }
            Work::Stop => self.stop_everything().await,
        }
    }

    async fn act(&mut self, step: &Step, position: usize) -> Result<Attempt> {
        let values = self.rig.launcher.values.clone();
        match step.action {
            Action::Login => self.log_in(step, position).await,
            Action::Call => self.call(step, position).await,
            Action::Status => self.status(step).await,
            Action::Capabilities => self.capabilities().await,
            Action::Setup | Action::Disconnect => self.run_extension(step).await,
            Action::Restart => self.stop_everything().await,
            Action::Logout => self.rig.run(Verb::Logout, &values).await,
            other => anyhow::bail!("`{other}` does not run the client"),
        }
    }

    async fn prepare(&self) -> Result<Attempt> {
        let launcher = &self.rig.launcher;
        let commands = launcher.client.profile.commands.get(&Verb::Prepare);
        for prepare in commands.map_or(&[][..], |commands| &commands.0) {
            attempt!(
                command::run(
                    self.rig,
                    Verb::Prepare,
                    prepare,
                    launcher.program(prepare, &launcher.values),
                    &launcher.values
                )
                .await
            );
        }
        Ok(Ok(()))
    }

    async fn start_daemon(&mut self) -> Result<Attempt> {
        if std::mem::replace(&mut self.daemon_started, true) {
            return Ok(Ok(()));
        }
        self.rig.run(Verb::Start, &self.rig.launcher.values).await
    }

    async fn stop_everything(&mut self) -> Result<Attempt> {
        self.close_bridge().await;
        if std::mem::take(&mut self.daemon_started) {
            let stopped = self.rig.run(Verb::Stop, &self.rig.launcher.values).await?;
            let foreground = self
                .rig
                .processes()
                .latest(Verb::Start)
                .filter(|process| process.exit().is_none());
            if let Some(process) = foreground {
                self.rig.processes().end(&process).await;
            }
            return Ok(stopped);
        }
        Ok(Ok(()))
    }

    pub(super) async fn close_bridge(&mut self) {
        if let Some(bridge) = self.bridge.take() {
            self.rig.processes().end(&bridge.process).await;
        }
    }

    async fn log_in(&mut self, step: &Step, position: usize) -> Result<Attempt> {
        let values = self.rig.launcher.values.clone();
        if let Some(server) = &step.server {
            return self
                .rig
                .run(Verb::Login, &values.with("server", server))
                .await;
        }
        match attempt!(anyhow::Ok(self.bridge_program())) {
            Some(program) => {
                self.close_bridge().await;
                self.bridge = Some(attempt!(self.rig.open_bridge(program, self.cap()).await));
                Ok(Ok(()))
            }
            None if self.rig.launcher.client.profile.has(Verb::Login) => {
                self.rig.run(Verb::Login, &values).await
            }
            None => self.call(step, position).await,
        }
    }

    async fn call(&mut self, step: &Step, position: usize) -> Result<Attempt> {
        let rig = self.rig;
        let texts: Vec<String> = (1..=step.callers())
            .map(|caller| call_text(position + 1, caller))
            .collect();
        let Some(program) = attempt!(anyhow::Ok(self.bridge_program())) else {
            attempt!(self.start_daemon().await);
            return all_of(join_all(texts.iter().map(|text| rig.call_once(text))).await);
        };
        let cap = self.cap();
        if step.processes.is_some() {
            let calls = texts
                .iter()
                .map(|text| rig.call_in_own_bridge(program.clone(), cap, text));
            return all_of(join_all(calls).await);
        }
        // A host starts a bridge again that has ended.
        let bridge = match self
            .bridge
            .take()
            .filter(|bridge| bridge.process.exit().is_none())
        {
            Some(bridge) => bridge,
            None => attempt!(rig.open_bridge(program, cap).await),
        };
        Ok(self.bridge.insert(bridge).call(&texts).await)
    }

    /// The bridge to go through, or None for the host's own commands.
    fn bridge_program(&self) -> Result<Option<Program>, String> {
        let launcher = &self.rig.launcher;
        if !self.plan.is_extension {
            let bridge = launcher
                .client
                .profile
                .command(Verb::Bridge)
                .filter(|_| self.plan.via == Via::Bridge);
            return Ok(bridge.map(|bridge| launcher.program(bridge, &launcher.values)));
        }
        let Managed::Bridge { words, env } =
            self.rig.managed(self.rig.read_config().entry.as_ref())?
        else {
            return Ok(None);
        };
        let mut program = launcher.program_of(words, &launcher.values, None);
        program.env.extend(
            env.into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        Ok(Some(program))
    }

    async fn status(&self, step: &Step) -> Result<Attempt> {
        let exited_well = self
            .rig
            .run(Verb::Status, &self.rig.launcher.values)
            .await?
            .is_ok();
        let pattern = self
            .rig
            .launcher
            .client
            .profile
            .command(Verb::Status)
            .and_then(|status| status.connected.as_ref());
        let output = self
            .rig
            .processes()
            .latest(Verb::Status)
            .map(|process| process.recent_text())
            .unwrap_or_default();
        let connected = pattern.map_or(exited_well, |pattern| pattern.0.is_match(&output));
        Ok(match step.connected {
            Some(false) if connected => Err("status says connected, but there is no login".into()),
            Some(true) if !connected => {
                Err("status does not say connected, though the login is good".into())
            }
            _ => Ok(()),
        })
    }

    async fn capabilities(&self) -> Result<Attempt> {
        attempt!(
            self.rig
                .run(Verb::Capabilities, &self.rig.launcher.values)
                .await
        );
        let stdout = self
            .rig
            .processes()
            .latest(Verb::Capabilities)
            .map(|process| process.outputs[0].text_since(0))
            .unwrap_or_default();
        let answer: serde_json::Value = serde_json::from_str(&stdout).unwrap_or_default();
        Ok(if answer["remote_oauth"] == true {
            Ok(())
        } else {
            Err("the probe did not print JSON with `remote_oauth: true`".into())
        })
    }

    async fn run_extension(&mut self, step: &Step) -> Result<Attempt> {
        self.close_bridge().await;
        let launcher = &self.rig.launcher;
        let verb = if step.action == Action::Setup {
            Verb::Setup
        } else {
            Verb::Disconnect
        };
        let Some(command) = launcher.client.profile.command(verb) else {
            return Ok(Ok(()));
        };
        if let Some(host) = self.rig.host.as_ref().filter(|_| verb == Verb::Setup) {
            host.become_kind(step.host.unwrap_or_default());
        }
        let words = command
            .run
            .0
            .iter()
            .map(|word| launcher.values.fill(word))
            .collect();
        let program = launcher.program_of(
            words,
            &launcher.values,
            self.rig.host.as_ref().map(|host| host.folder.as_path()),
        );
        attempt!(
            command::run(
                self.rig,
                verb,
                command,
                Program {
                    pty: command.pty,
                    ..program
                },
                &launcher.values
            )
            .await
        );
        Ok(if verb == Verb::Setup {
            self.rig
                .managed(self.rig.read_config().entry.as_ref())
                .map(drop)
        } else {
            Ok(())
        })
    }
}

fn all_of(attempts: Vec<Result<Attempt>>) -> Result<Attempt> {
    Ok(attempts
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .collect())
}
