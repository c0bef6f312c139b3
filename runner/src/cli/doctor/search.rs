//! Tries cures on a client whose chain broke, and keeps only those that get it further.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use authstage_engine::ClientSpec;
use authstage_judge::Link;
use authstage_report::Redacted;

use super::attempt::{Attempt, Breakage};
use super::bench::{Bench, Halt};
use super::chain::Chain;
use super::cure::{Cure, in_words};
use super::way::Way;
use super::{candidates, last_words};

const MAX_TRIALS: usize = 12;
/// A step of a trial gets this long, and twice the time that the client has been seen to work.
const TRIAL_SECONDS: u64 = 4;

pub struct Search<'a> {
    way: &'a Way,
    chain: &'a Chain,
    /// The attempt that got furthest.
    pub best: Attempt,
    /// True if that attempt had less time than the user allows.
    was_hurried: bool,
    trials: usize,
    /// The cures that did not help where that attempt broke.
    useless: Vec<Cure>,
    /// Where the client was left waiting when it had a terminal, if that did not help.
    screen: Option<String>,
    /// The links that broke once, and passed later with nothing changed.
    unsteady: Vec<String>,
    kept_sandboxes: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub fn new(way: &'a Way, chain: &'a Chain, first: Attempt) -> Self {
        Self {
            way,
            chain,
            kept_sandboxes: Vec::from_iter(first.kept_sandbox.clone()),
            best: first,
            was_hurried: false,
            trials: 0,
            useless: Vec::new(),
            screen: None,
            unsteady: Vec::new(),
        }
    }

    /// Goes on until the client works or no cure is left. Each cure that helps is added to `bench`.
    pub async fn run(&mut self, bench: &mut Bench) -> Result<(), Halt> {
        while let Some(broken) = self.best.breakage.as_ref().map(Breakage::title) {
            let at_work = self.best.time_at_work().as_secs();
            let limit = Duration::from_secs(TRIAL_SECONDS + 2 * at_work).min(bench.timeout());
            let Some((added, cured)) = self.find_cure(bench, limit, &broken).await? else {
                match self.retry_unhurried(bench).await? {
                    true => continue,
                    false => break,
                }
            };
            let is_hurried = limit < bench.timeout();
            // The survey has made its own check that the failure was no chance.
            if added.iter().any(Cure::is_for_user) {
                self.chain
                    .step("trying", "it again without that, to be sure");
                let uncured = bench.with(&[], Some(limit))?;
                let again = (uncured.attempt_aside(self.way, &self.way.file, self.chain)).await?;
                if !cured.is_further_than(&again) {
                    self.unsteady.push(broken);
                    self.adopt(again, is_hurried);
                    continue;
                }
            }
            *bench = bench.with(&added, None)?;
            self.adopt(cured, is_hurried);
            bench.adapt(self.way, self.chain).await?;
        }
        Ok(())
    }

    /// The first cures that get the client further, with their attempt.
    async fn find_cure(
        &mut self,
        bench: &Bench,
        limit: Duration,
        broken: &str,
    ) -> Result<Option<(Vec<Cure>, Attempt)>, Halt> {
        let likely = candidates::cures_for(&self.best, bench).into_iter();
        let mut queue = VecDeque::from_iter(likely.map(|cure| vec![cure]));
        while self.trials < MAX_TRIALS
            && let Some(added) = queue.pop_front()
        {
            self.trials += 1;
            // A habit breaks nothing, since `run` adapts to it by itself.
            if added.iter().any(Cure::is_for_user) {
                self.chain.break_at(broken.into());
            }
            self.chain.step("trying", in_words(&added));
            let trial = bench.with(&added, Some(limit))?;
            if added == [Cure::Habits] {
                trial.adapt(self.way, self.chain).await?;
                if !trial.has_habits() {
                    continue;
                }
            }
            if added.contains(&Cure::PlainHttp) {
                self.chain.leave_out(Link::Trust);
            }
            let attempt = self.attempt(&trial).await?;
            if attempt.is_further_than(&self.best) {
                return Ok(Some((added, attempt)));
            }
            self.useless.extend(added.last().cloned());
            if trial.has_bypassed_proxy() {
                break;
            }
            // A terminal or an answer may have led to a prompt, with no link passed on the way.
            if let Some(Cure::Terminal(verb) | Cure::Answer { verb, .. }) = added.last() {
                if attempt.was_stopped() && added.contains(&Cure::Terminal(*verb)) {
                    self.screen = Some(last_words::printed_by(&attempt.record, *verb));
                }
                let next = candidates::for_command(&attempt, &trial.client().profile);
                for cure in next.into_iter().rev() {
                    queue.push_front([&added[..], &[cure]].concat());
                }
            }
        }
        Ok(None)
    }

    /// No link is called broken for want of time that the user allows. True if that time helped.
    async fn retry_unhurried(&mut self, bench: &Bench) -> Result<bool, Halt> {
        if !(self.was_hurried && self.best.was_stopped()) {
            return Ok(false);
        }
        self.chain.step("trying", "it again with the whole timeout");
        let attempt = self.attempt(bench).await?;
        let is_further = attempt.is_further_than(&self.best);
        match is_further {
            true => self.adopt(attempt, false),
            false => self.best = attempt,
        }
        Ok(is_further)
    }

    async fn attempt(&mut self, bench: &Bench) -> Result<Attempt, Halt> {
        let attempt = bench.attempt(self.way, self.chain).await?;
        self.kept_sandboxes.extend(attempt.kept_sandbox.clone());
        match bench.is_interrupted() {
            true => Err(Halt::Interrupted),
            false => Ok(attempt),
        }
    }

    fn adopt(&mut self, attempt: Attempt, was_hurried: bool) {
        self.chain.pass(attempt.passed);
        (self.best, self.was_hurried, self.screen) = (attempt, was_hurried, None);
        self.useless.clear();
    }

    /// Ends the chain, and gives the text that follows it.
    pub fn report(&self, client: &ClientSpec) -> Redacted {
        let mut text = String::new();
        if let Some(breakage) = &self.best.breakage {
            self.chain.break_at(breakage.title());
            text += &self.explain(breakage, client);
        }
        let unsteady = self.unsteady.iter().map(|link| {
            format!("\"{link}\" broke once and then passed, with nothing changed, so scenarios may fail by chance")
        });
        let kept = self.kept_sandboxes.iter().map(|path| {
            let path = path.display();
            format!("the sandbox, which holds secrets, is kept at {path}")
        });
        for note in unsteady.chain(self.best.notes.iter().cloned()).chain(kept) {
            text += &format!("note: {note}\n");
        }
        self.best.record.secrets.redact(text + "\n")
    }

    fn explain(&self, breakage: &Breakage, client: &ClientSpec) -> String {
        let mut lines = vec![String::new()];
        lines.extend((breakage.diagnosis.iter()).map(|diagnosis| format!("{}.", diagnosis.seen)));
        lines.extend(breakage.detail.clone());
        if !self.useless.is_empty() {
            let tried = Vec::from_iter(self.useless.iter().map(Cure::to_string));
            lines.push(format!("These did not help: {}.", tried.join("; ")));
        }
        let profile = &client.profile;
        let lacks_address = breakage.link() == Some(Link::Connect)
            && profile.url.is_none()
            && !profile.has_placeholder("url");
        lines.push(match &breakage.diagnosis {
            Some(diagnosis) if diagnosis.has_cause() => diagnosis.advice.into(),
            _ if lacks_address => "Nothing gives the client the server's address. Put `{{url}}` in a command, in `[env]` or in `[files]`; if the address is compiled in, name it with `--url`.".into(),
            _ => "The cause is not known. The client's own last lines may show it.".into(),
        });
        let mut text = lines.join("\n") + "\n" + &last_words::of(&self.best.record, breakage.verb);
        if let Some(screen) = self
            .screen
            .as_ref()
            .filter(|shown| !shown.trim().is_empty())
        {
            let heading = "on a terminal it waited at this screen, where a `script` can type more";
            text += &last_words::quoted(heading, screen.lines());
        }
        text
    }
}
