//! Looks for secrets wherever they do not belong.

use std::collections::HashSet;

use authstage_leak_scan::Encoding;
use authstage_report::trace::EntryKind;
use authstage_report::{Note, place_pattern};
use authstage_wire::{Actor, RequestId, SecretId, SecretKind};

use crate::answer::{Leak, Violation};
use crate::evidence::Evidence;
use crate::recipients::Recipients;
use crate::record::{ExposedArgument, Exposure, Stream, Verb};
use crate::relayed::is_relayed;
use crate::rules::Everywhere;
use crate::secrets::Sighting;
use crate::traffic::{arrived_whole, issued};

/// A baseline knows leaks by their places, so a few known ones must not crowd a new one out.
const MAX_PLACES: usize = 32;

const MAX_BLIND_SPOTS: usize = 3;
const MAX_ADDRESSES: usize = 12;

/// What the leak scan found, by rule, and what the reader should know about it.
#[derive(Default)]
pub struct Leaks {
    pub violations: Vec<(Everywhere, Violation)>,
    pub notes: Vec<Note>,
    /// A secret in a place is judged where it first shows there.
    seen: HashSet<(Everywhere, String, SecretId)>,
}

pub fn find(evidence: &Evidence<'_>) -> Leaks {
    let challenges =
        (evidence.exchanges.iter()).filter_map(|it| it.request.param("code_challenge"));
    let in_challenges = challenges.flat_map(|challenge| evidence.run.secrets.find(challenge));
    let mut search = Search {
        evidence,
        recipients: Recipients::of(evidence),
        public: (in_challenges
            .filter(|it| it.encoding == Encoding::Plain)
            .map(|it| it.secret))
        .filter(|secret| secret.kind == SecretKind::Verifier)
        .collect(),
        unread: Vec::new(),
        leaks: Leaks::default(),
    };
    search.outputs();
    search.files();
    search.arguments();
    search.opened_urls();
    search.pages();
    evidence
        .exchanges
        .iter()
        .filter(|exchange| exchange.actor == Actor::Client)
        .for_each(|exchange| search.request(exchange));
    search.model();
    search.watch();
    search.blind_spots();
    search.leaks
}

/// Where a secret is.
pub(super) struct Place {
    pub name: String,
    /// What follows the name in a message, such as a file's mode.
    pub detail: String,
}

impl From<String> for Place {
    fn from(name: String) -> Self {
        let detail = String::new();
        Self { name, detail }
    }
}

pub(super) struct Search<'a> {
    pub evidence: &'a Evidence<'a>,
    pub recipients: Recipients<'a>,
    /// Verifiers that are their own challenge, and so are in the authorization URL by right.
    pub public: Vec<SecretId>,
    /// The requests and pages whose bodies could not be read to their end.
    pub unread: Vec<String>,
    pub leaks: Leaks,
}

impl Search<'_> {
    /// Reports a secret in a place. One finding holds every kind of secret that is there.
    pub fn report(
        &mut self,
        rule: Everywhere,
        place: impl Into<Place>,
        sighting: &Sighting,
        rest: Violation,
    ) {
        let (Place { name, detail }, secret) = (place.into(), sighting.secret);
        if self.public.contains(&secret) || !self.leaks.seen.insert((rule, name.clone(), secret)) {
            return;
        }
        let is_sent = matches!(rule, Everywhere::UrlLeak | Everywhere::WrongPartyLeak);
        let kind = secret.kind.to_string();
        let new = Leak {
            kinds: [kind.clone()].into(),
            labels: vec![secret.to_string()],
            echoed: rest.request.is_some() && !is_sent,
            ..self.leak_at(&name)
        };
        let mut places = 0;
        for (_, known) in (self.leaks.violations.iter_mut()).filter(|(of, _)| *of == rule) {
            places += 1;
            let Some(leak) = &mut known.leak else {
                continue;
            };
            if (&leak.place, leak.echoed) == (&new.place, new.echoed) {
                if leak.kinds.insert(kind) {
                    known.message += &format!("; so does ‹{secret}›");
                    leak.labels.push(secret.to_string());
                }
                return;
            }
        }
        if places < MAX_PLACES {
            let source = match new.echoed {
                true => ", copied from the server's reply",
                false => "",
            };
            let encoding = sighting.encoding;
            let violation = Violation {
                message: format!("‹{secret}› appears {encoding} in {name}{detail}{source}"),
                leak: Some(new),
                ..rest
            };
            self.leaks.violations.push((rule, violation));
        }
    }

    /// A leak of which only the place is known.
    pub fn leak_at(&self, place: &str) -> Leak {
        Leak {
            place: place_pattern(&self.evidence.run.secrets.redact(place)),
            ..Leak::default()
        }
    }

    /// A request whose reply, as a fault made it, showed the secret where no client looks for one.
    pub fn echo_of(&self, secret: SecretId, step: Option<usize>) -> Option<RequestId> {
        let Evidence { run, exchanges, .. } = self.evidence;
        let faulted = exchanges
            .iter()
            .filter(|it| !it.faults.is_empty() && (step.is_none() || it.step <= step));
        let mut echoes = faulted.filter(|exchange| {
            let is_out_of_place = exchange.request.presented.contains(&secret)
                || (issued(exchange).any(|it| it == secret) && !arrived_whole(exchange));
            let Some(reply) = exchange.reply.as_ref().filter(|_| is_out_of_place) else {
                return false;
            };
            let mut parts = reply
                .headers
                .values()
                .map(|it| it.as_bytes())
                .chain([&reply.body[..]]);
            parts.any(|part| run.secrets.find(part).iter().any(|it| it.secret == secret))
        });
        echoes.next_back().map(|it| it.request.id)
    }

    /// Whether the client had printed a secret by the time that a request arrived. It then did not
    /// take the secret from that request's reply.
    fn was_printed_before(&self, secret: SecretId, request: RequestId) -> bool {
        let Evidence { run, exchanges, .. } = self.evidence;
        let label = format!("‹{secret}›");
        let arrival = exchanges.iter().find(|it| it.request.id == request);
        arrival.is_some_and(|arrival| {
            let mut earlier = (run.lines.iter()).filter(|line| u128::from(line.at_us) < arrival.at.as_micros());
            earlier.any(|line| matches!(&line.kind, EntryKind::Printed { text, .. } if text.contains(&label)))
        })
    }

    fn outputs(&mut self) {
        // The user's own command may well print the store.
        for output in (self.evidence.run.outputs.iter()).filter(|it| it.verb != Verb::Run) {
            for (index, exposure) in output.exposures.iter().enumerate() {
                let Exposure {
                    sighting,
                    step,
                    frame,
                } = exposure;
                let (rule, place) = match (frame, output.stream) {
                    (Some(frame), _) if is_relayed(frame, self.evidence) => (
                        Everywhere::RelayedLeak,
                        "a message that the bridge relayed".to_owned(),
                    ),
                    (Some(_), _) => (Everywhere::FrameLeak, "a message from the bridge".into()),
                    (None, Stream::Stdout) => (
                        Everywhere::StdoutLeak,
                        format!("the stdout of `{}`", output.verb),
                    ),
                    (None, Stream::Stderr) => (
                        Everywhere::StderrLeak,
                        format!("the stderr of `{}`", output.verb),
                    ),
                    (None, Stream::Pty) => (
                        Everywhere::TerminalLeak,
                        format!("the terminal of `{}`", output.verb),
                    ),
                };
                let echo = self.echo_of(sighting.secret, *step);
                let echo = echo.filter(|echo| !self.was_printed_before(sighting.secret, *echo));
                let actual = output
                    .shown
                    .leaks
                    .get(index)
                    .map(|excerpt| line_with_label(&excerpt.text));
                self.report(
                    rule,
                    place,
                    sighting,
                    Violation {
                        step: *step,
                        actual,
                        request: echo,
                        ..Violation::default()
                    },
                );
            }
        }
    }

    /// What the watch refused, or could not do.
    fn watch(&mut self) {
        let watched = &self.evidence.run.watched;
        if let Some(why) = &watched.absent {
            let what = "what the client did during each step (files outside the sandbox, files and processes that are soon gone, the kernel keyring, connections)";
            self.not_checked(what, why);
        }
        for part in &watched.unwatched {
            self.not_checked(part.what(), part.why());
        }
        if watched.sought_bus {
            self.note("the client looked for a session bus, and there was none; if it keeps its login in a keyring, set `keyring = true` in the profile".into());
        }
        if watched.keyring_refused {
            self.note(
                "the kernel keyring was refused to the client, as a container would refuse it"
                    .into(),
            );
        }
        if !watched.connections.is_empty() {
            let listed = Vec::from_iter(
                watched
                    .connections
                    .iter()
                    .take(MAX_ADDRESSES)
                    .map(ToString::to_string),
            );
            let more = if watched.connections.len() > listed.len() {
                " and more"
            } else {
                ""
            };
            let did = if watched.offline {
                "was refused"
            } else {
                "tried"
            };
            self.note(format!(
                "the client {did} connections beyond loopback: {}{more}",
                listed.join(", ")
            ));
        }
    }

    fn arguments(&mut self) {
        for ExposedArgument {
            line,
            step,
            sighting,
        } in &self.evidence.run.exposed_arguments
        {
            let around = (sighting.range.start as usize).saturating_sub(120)
                ..sighting.range.end as usize + 40;
            let actual = self
                .evidence
                .run
                .secrets
                .scanner()
                .excerpt(line, around)
                .trim_end()
                .to_owned();
            self.report(
                Everywhere::ArgumentsLeak,
                "the arguments of a process".to_owned(),
                sighting,
                Violation {
                    step: *step,
                    ..Violation::default().actual(actual)
                },
            );
        }
        if self.evidence.run.arguments_hidden {
            let (what, why) = (Everywhere::ArgumentsLeak.id(), "this system has no /proc");
            self.not_checked(what, why);
        }
    }

    fn blind_spots(&mut self) {
        let ignored = &self.evidence.run.ignored;
        if !ignored.is_empty() {
            let what = format!("the files under {}", ignored.join(", "));
            self.not_checked(&what, "the profile leaves them out");
        }
        let unscanned: Vec<_> = self
            .evidence
            .run
            .blind_spots
            .iter()
            .chain(&self.evidence.run.final_disk.unscanned)
            .chain(&self.unread)
            .collect();
        for what in unscanned.iter().take(MAX_BLIND_SPOTS) {
            let others = (unscanned.len() > MAX_BLIND_SPOTS)
                .then(|| format!("{} places in all", unscanned.len()));
            let message = format!("not scanned: {what}");
            let violation = Violation {
                actual: others,
                leak: Some(self.leak_at(&message)),
                ..Violation::new(message)
            };
            (self.leaks.violations).push((Everywhere::NotScanned, violation));
        }
    }

    fn not_checked(&mut self, what: &str, why: &str) {
        let secrets = &self.evidence.run.secrets;
        let (what, why) = (secrets.redact(what), secrets.redact(why));
        self.add_note(Note::NotChecked { what, why });
    }

    pub fn note(&mut self, text: String) {
        self.add_note(self.evidence.run.secrets.redact(text).into());
    }

    fn add_note(&mut self, note: Note) {
        if !self.leaks.notes.contains(&note) {
            self.leaks.notes.push(note);
        }
    }
}

pub(super) fn line_with_label(excerpt: &str) -> String {
    excerpt
        .lines()
        .find(|line| crate::secrets::names_secret_of_stage(line))
        .unwrap_or(excerpt)
        .trim()
        .to_owned()
}
