//! A correct client's history has no departure, whatever befalls it and however it is built.

use authstage_judge::history::{Account, Happening, Outcome, Purpose, Whom};
use authstage_wire::{GrantId, SecretId, Standing};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::writer::{Writer, refused, tokens};

const ACCOUNTS: usize = 3;

#[derive(Debug, Clone, Copy)]
enum Event {
    Login,
    Call(Mishap),
    Expire,
    Revoke,
    Logout,
    Restart,
}

/// What happens to the refresh of a call, if it makes one.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Mishap {
    None,
    Outage,
    ReplyLost,
    KilledAfterReply,
}

/// The choices in which correct clients differ.
#[derive(Debug, Clone, Copy)]
struct Build {
    refreshes_early: bool,
    logs_in_unasked: bool,
    retries_outage: bool,
}

/// One account, as the client has stored it and as the server knows it.
#[derive(Default, Clone, Copy)]
struct Pair {
    stored: Option<u32>,
    grant: u32,
    newest: u32,
    is_expired: bool,
    is_revoked: bool,
}

struct World {
    writer: Writer,
    build: Build,
    pairs: [Pair; ACCOUNTS],
}

impl World {
    fn take(&mut self, who: usize, event: Event) {
        self.writer.account = Account {
            user: ["alice", "bob", "alice"][who].into(),
            resource: Some(["https://a.test", "https://a.test", "https://b.test"][who].into()),
        };
        let grant = Whom::Grants(vec![GrantId(self.pairs[who].grant)]);
        match event {
            Event::Login => {
                self.writer.begin(Purpose::Login);
                self.log_in(who);
                self.end(false);
            }
            Event::Call(mishap) => {
                self.writer.begin(Purpose::Call);
                let has_worked = self.call(who, mishap);
                self.end(!has_worked);
            }
            Event::Expire => {
                self.pairs[who].is_expired = true;
                self.writer.happens(Happening::Expired, grant);
            }
            Event::Revoke => {
                self.pairs[who].is_revoked = true;
                self.writer.happens(Happening::Revoked, grant);
            }
            Event::Logout => {
                let own = Whom::Accounts(vec![self.writer.account.clone()]);
                self.writer
                    .begin(Purpose::Other)
                    .happens(Happening::Removed, own);
                self.pairs[who].stored = None;
                self.end(false);
            }
            Event::Restart => _ = self.writer.happens(Happening::Restarted, Whom::Everyone),
        }
    }

    fn end(&mut self, failed: bool) {
        let stored = self.pairs.iter().filter_map(|pair| pair.stored);
        let stored: Vec<SecretId> = stored.flat_map(tokens).collect();
        self.writer.end(failed, &stored);
    }

    fn log_in(&mut self, who: usize) {
        let number = self.writer.log_in();
        self.pairs[who] = Pair {
            stored: Some(number),
            grant: number,
            newest: number,
            ..Pair::default()
        };
    }

    /// Sends the call as things stand, and says whether it was served.
    fn send(&mut self, who: usize) -> bool {
        let pair = self.pairs[who];
        let standing = match pair.stored {
            _ if pair.is_revoked => Standing::Revoked,
            Some(number) if number == pair.newest && !pair.is_expired => Standing::Valid,
            _ => Standing::Expired,
        };
        self.writer
            .call(pair.stored.map(|number| (number, standing)));
        pair.stored.is_some() && standing == Standing::Valid
    }

    fn call(&mut self, who: usize, mishap: Mishap) -> bool {
        let is_early = self.build.refreshes_early && self.pairs[who].is_expired;
        if !is_early && self.send(who) {
            return true;
        }
        if self.pairs[who].stored.is_some() && !self.refresh(who, mishap) {
            return false;
        }
        if self.pairs[who].stored.is_none() {
            if !self.build.logs_in_unasked {
                return false;
            }
            self.log_in(who);
        }
        self.send(who)
    }

    /// False if the call ends here.
    fn refresh(&mut self, who: usize, mishap: Mishap) -> bool {
        let (pair, writer) = (&mut self.pairs[who], &mut self.writer);
        let held = pair.stored.unwrap();
        if mishap == Mishap::Outage {
            writer.fail_to_refresh(held, Standing::Valid, Outcome::Transient(None));
            if !self.build.retries_outage {
                return false;
            }
        }
        if pair.is_revoked || held != pair.newest {
            let standing = if pair.is_revoked {
                Standing::Revoked
            } else {
                Standing::Rotated
            };
            writer.fail_to_refresh(held, standing, refused(400, "invalid_grant"));
            pair.stored = None;
            return true;
        }
        let is_lost = mishap == Mishap::ReplyLost;
        pair.newest = writer.refresh(held, if is_lost { Outcome::Lost } else { Outcome::Ok });
        pair.is_expired = false;
        if mishap == Mishap::KilledAfterReply {
            writer.happens(Happening::Killed, Whom::Everyone);
        } else if !is_lost {
            pair.stored = Some(pair.newest);
        }
        pair.stored == Some(pair.newest)
    }
}

fn any_event() -> impl Strategy<Value = Event> {
    use Event::*;
    prop::sample::select(vec![
        Login,
        Call(Mishap::None),
        Call(Mishap::None),
        Call(Mishap::Outage),
        Call(Mishap::ReplyLost),
        Call(Mishap::KilledAfterReply),
        Expire,
        Expire,
        Expire,
        Revoke,
        Logout,
        Restart,
    ])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_correct_client_never_departs(
        [refreshes_early, logs_in_unasked, retries_outage] in any::<[bool; 3]>(),
        events in prop::collection::vec((0..ACCOUNTS, any_event()), 0..60),
    ) {
        let mut world = World {
            writer: Writer::new(),
            build: Build { refreshes_early, logs_in_unasked, retries_outage },
            pairs: Default::default(),
        };
        for (who, event) in events {
            world.take(who, event);
        }
        prop_assert_eq!(world.writer.departures(), []);
    }
}
