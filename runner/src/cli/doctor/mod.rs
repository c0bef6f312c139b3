//! `scenario doctor`: one login and one call, link by link, and the cures for a link that breaks.

mod attempt;
mod bench;
mod candidates;
mod chain;
mod credentials;
mod cure;
mod features;
mod last_words;
mod paste;
mod prompt;
mod search;
mod way;

use authstage_scenarios::model::Ability;
use clap::Args;

use super::attach::Attach;
use super::failure::Outcome;
use super::print;
use attempt::Attempt;
use bench::{Bench, Halt};
use chain::Chain;
use paste::Observed;
use search::Search;
use way::Way;

const INTERRUPTED: u8 = 130;

#[derive(Debug, Args)]
pub struct Doctor {
    #[command(flatten)]
    attach: Attach,
}

impl Doctor {
    pub async fn execute(self) -> Outcome {
        super::demo::require_client(&self.attach)?;
        let mut visit = Visit {
            bench: Bench::new(&self.attach)?,
            observed: Observed::default(),
            has_surveyed: false,
            is_broken: false,
        };
        let is_interrupted = match visit.examine_each_way().await {
            Ok(()) => false,
            Err(Halt::Interrupted) => true,
            Err(Halt::Failed(failure)) => return Err(failure),
        };
        visit.conclude(is_interrupted).await
    }
}

/// What is known of the client so far.
struct Visit {
    /// The client, with every cure that has helped.
    bench: Bench,
    observed: Observed,
    has_surveyed: bool,
    /// True if some way of using the client does not work even with those cures.
    is_broken: bool,
}

impl Visit {
    async fn examine_each_way(&mut self) -> Result<(), Halt> {
        for way in Way::all_of(self.bench.client()) {
            if !self.bench.has_bypassed_proxy() {
                print(&format!("{}, {}\n", self.bench.client().name, way.title))?;
                self.examine(&way).await?;
            }
        }
        Ok(())
    }

    /// Prints the chain for one way of using the client, and all that is known if it is halted.
    async fn examine(&mut self, way: &Way) -> Result<(), Halt> {
        let chain = Chain::new(self.bench.links(way)?);
        let first = self.bench.attempt(way, &chain).await?;
        if self.bench.is_interrupted() {
            chain.interrupted();
            let said = last_words::of(&first.record, None);
            print(&first.record.secrets.redact(said + "\n"))?;
            return Err(Halt::Interrupted);
        }
        self.observed.sought_bus |= first.record.watched.sought_bus;
        let mut search = Search::new(way, &chain, first);
        let mut outcome = search.run(&mut self.bench).await;
        if outcome.is_ok() && search.best.breakage.is_none() {
            outcome = self.observe(way, &chain, &mut search.best).await;
        }
        self.is_broken |= search.best.breakage.is_some();
        print(&search.report(self.bench.client()))?;
        outcome
    }

    /// Finds what a profile could say of a client that works. `working` may be replaced by a run
    /// that is judged with the client's habits known.
    async fn observe(
        &mut self,
        way: &Way,
        chain: &Chain,
        working: &mut Attempt,
    ) -> Result<(), Halt> {
        let bench = &self.bench;
        let is_first = !std::mem::replace(&mut self.has_surveyed, true);
        if is_first {
            chain.step("looking", "for its habits");
            bench.survey(way, chain, &working.record).await?;
        }
        let needs_credentials = credentials::are_missing(bench.client());
        if needs_credentials || bench.has_habits() {
            let again = bench.attempt_aside(way, &way.file, chain).await?;
            if again.breakage.is_none() {
                let earlier = std::mem::replace(working, again);
                if needs_credentials {
                    chain.step("looking", "for its store");
                    let file = credentials::unfinished_login(way)?;
                    let first = bench.attempt_aside(way, &file, chain).await?.record;
                    let second = bench.attempt_aside(way, &file, chain).await?.record;
                    let healthy = [&earlier.record, &working.record];
                    let globs = credentials::globs(healthy, [&first, &second]);
                    self.observed.credentials.extend(globs);
                }
            }
        }
        let mut used: Vec<Ability> = features::used_in(&working.record);
        let offers = features::offers(bench.client(), way)?;
        if is_first && !offers.is_empty() {
            chain.step("looking", "for its features");
            for offer in &offers {
                let attempt = bench.attempt_aside(way, offer, chain).await?;
                used.extend(features::used_in(&attempt.record));
            }
        }
        for feature in used {
            let declared = &bench.client().profile.features;
            if !declared.contains(&feature) && !self.observed.features.contains(&feature) {
                self.observed.features.push(feature);
            }
        }
        Ok(())
    }

    async fn conclude(mut self, is_interrupted: bool) -> Outcome {
        for habit in self.bench.habits() {
            print(&format!("habit: {habit}\n"))?;
        }
        // The store of a way that was not seen through would be missing, and so be called a leak.
        if is_interrupted || self.is_broken {
            self.observed.credentials.clear();
        }
        let paste = paste::Paste::new(&self.bench, &self.observed);
        print(&self.bench.redact(&paste.text()))?;
        let needs_change = self.bench.cures().iter().any(|cure| cure.is_for_user());
        let (ending, code) = match (is_interrupted, needs_change, self.is_broken) {
            (true, ..) => ("Interrupted.\n".into(), INTERRUPTED),
            (false, true, _) => (format!("Then: {}\n", paste.command("doctor")), 1),
            (false, false, true) => (String::new(), 1),
            (false, false, false) => (
                format!("Ready. Next: {}\n", paste.command("run core --strict")),
                0,
            ),
        };
        print(&ending)?;
        Ok(code)
    }
}
