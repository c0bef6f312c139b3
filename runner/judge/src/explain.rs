//! Says why one step failed, as far as the evidence shows.

use authstage_leak_scan::Redacted;
use authstage_scenarios::model::StepKind;

use crate::departure::{Departure, Kind};
use crate::evidence::{Evidence, TakenStep};
use crate::model::Conduct;
use crate::record::{Exit, RunRecord, Stop};
use crate::stall::Stall;
use crate::words::{self, gist};

/// How much of a client's last error a headline quotes.
const MAX_QUOTE_BYTES: usize = 200;

#[derive(Clone, Copy)]
pub struct Explainer<'a> {
    pub evidence: &'a Evidence<'a>,
    pub conduct: &'a Conduct<'a>,
    /// True if a control run has shown that the client works.
    pub works_when_healthy: bool,
}

impl Explainer<'_> {
    /// The first departure since the step's accounts last stood well, or else where the client stopped.
    pub fn failure(self, step: &TakenStep<'_>) -> Option<Departure> {
        let own = self.in_step(step);
        let is_telling = |cause: &Departure| cause.kind != Kind::ChallengeUnused;
        if own.as_ref().is_some_and(is_telling) || self.evidence.got_token() {
            return own;
        }
        // A call cannot work after a login that was allowed to fail, and did.
        let login = (self.evidence.first_failure())
            .filter(|first| first.kind() == StepKind::Login && step.kind() == StepKind::Call);
        // If nothing asked that login for a token, this step's 401 is the first that the client met.
        let was_challenged = |login: &&TakenStep<'_>| {
            let seen = self.conduct.step(login.position);
            seen.is_some_and(|seen| seen.requests.iter().any(|sent| sent.was_challenged()))
        };
        let login = login.filter(|login| own.is_none() || was_challenged(login));
        let of_login = login.and_then(|login| self.in_step(login));
        of_login.filter(is_telling).or(own)
    }

    /// A crash or a storm, in a run that is not judged for them itself.
    pub fn ending(step: &TakenStep<'_>) -> Option<Departure> {
        let (kind, why) = match (step.ending.stop(), step.exit) {
            (Some(Stop::Storm), _) => (Kind::Storm, Stop::Storm.to_string()),
            (_, Some(exit @ Exit::Crashed(_))) => (Kind::Crashed, format!("it was {exit}")),
            _ => return None,
        };
        let message = format!("{} failed: {why}", step.kind());
        Some(Departure::new(kind, message))
    }

    fn in_step(self, step: &TakenStep<'_>) -> Option<Departure> {
        let (run, seen) = (self.evidence.run, self.conduct.step(step.position)?);
        // A bridge that is stopped in a step, even with its token, has left its host unanswered.
        let left_host_waiting = run.is_bridge() && step.ending.stop().is_some();
        if step.failure.is_none() && !left_host_waiting {
            return None;
        }
        let mut steps = self.evidence.steps.iter();
        let has_worked = self.works_when_healthy
            || steps.any(|other| other.kind() == step.kind() && other.succeeded());
        let stall = Stall {
            run,
            step,
            seen,
            has_worked,
        };
        let mut departure = seen.cause.clone().or_else(|| stall.find())?;
        // Where the trace shows only where the client stopped, its own words may say why.
        let is_stall = !departure.kind.names_bug() && departure.signature.is_none();
        if let Some(said) = last_error(run, step).filter(|_| is_stall) {
            departure.signature = Some(format!("{:?} {}", departure.kind, gist(&said)));
            departure.message = quoting(departure.message, "it", Some(&said));
        }
        Some(departure)
    }
}

/// What the client last said of a failure: in its output, on its error page, or to its host.
pub fn last_error(run: &RunRecord, step: &TakenStep<'_>) -> Option<Redacted> {
    let page = step.browsing.pages.last();
    let page = page.filter(|page| run.is_web && page.is_error());
    // The output of a web application has its pages, whose markup says nothing to a user.
    let markup = step.browsing.pages.iter().filter(|page| page.is_html);
    let own = || {
        markup.fold(step.output.clone(), |text, page| {
            text.replace(&page.body, "")
        })
    };
    let text = page.map_or_else(own, words::text_of);
    // Redacting comes first, since a secret may be wrapped over several lines.
    let text = run.secrets.redact(text);
    let line = words::last_error(&text, step.exited_badly() || page.is_some())?;
    Some(run.secrets.start_of(&line, MAX_QUOTE_BYTES))
}

/// Adds what `speaker` said to a message that does not have it yet.
pub fn quoting(message: String, speaker: &str, said: Option<&Redacted>) -> String {
    match said {
        // A bridge's JSON-RPC error is in the message already, in other spacing.
        Some(said) if !message.contains(said.as_str()) && !said.contains("\"jsonrpc\"") => {
            format!("{message}; {speaker} said: “{said}”")
        }
        Some(_) | None => message,
    }
}
