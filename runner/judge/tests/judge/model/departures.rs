//! Each history here is a correct one with one wrong move.

use authstage_judge::Kind;
use authstage_judge::history::{Account, Fact, Happening, Op, Outcome, Purpose, Whom};
use authstage_judge::model::{Logins, Loss};
use authstage_wire::Standing::{Expired, Revoked, Rotated, Spent, Valid};
use authstage_wire::{GrantId, SecretKind};

use super::writer::{Writer, refused, tokens};
use crate::support::secret;

/// Requests 1 and 2 log in.
fn logged_in() -> Writer {
    let mut history = Writer::new();
    history.begin(Purpose::Login).log_in();
    history.end(false, &tokens(1));
    history
}

/// Request 3 is a call whose token has run out.
fn refused_call() -> Writer {
    let mut history = logged_in();
    history.begin(Purpose::Call).call(Some((1, Expired)));
    history
}

fn outage() -> Outcome {
    Outcome::Transient(None)
}

fn at_second_server() -> Account {
    Account {
        resource: Some("https://second.test/mcp".into()),
        ..Account::default()
    }
}

#[test]
fn a_401_calls_for_a_refresh_and_a_resend() {
    let mut history = refused_call();
    assert_eq!(
        history.end(true, &tokens(1)).cause(),
        Some((Kind::NoRefresh, Some(3)))
    );

    let mut history = refused_call();
    history.refresh(1, Outcome::Ok);
    assert_eq!(
        history.end(true, &tokens(2)).cause(),
        Some((Kind::NoResend, Some(3)))
    );

    let mut history = refused_call();
    history.log_in();
    assert_eq!(history.departures(), [Kind::LoginInstead]);
}

#[test]
fn a_race_that_goes_on_in_its_step_is_one_kind_of_departure() {
    let mut history = refused_call();
    for (token, overlaps) in [(1, true), (2, false)] {
        history.refresh(token, Outcome::Ok);
        let Some(Fact::Sent(first)) = history.history.facts.last().cloned() else {
            unreachable!("a refresh was just sent");
        };
        history.send(first.op.clone(), |second| {
            (second.at, second.standing) = (first.at, Some(Rotated));
            second.outcome = refused(400, "invalid_grant");
            if overlaps {
                second.arrived = first.arrived;
            }
        });
    }
    assert_eq!(history.departures(), [Kind::ConcurrentRefresh; 2]);
}

#[test]
fn a_client_that_never_sends_its_token_is_not_blamed_for_its_resend() {
    let mut history = logged_in();
    history.begin(Purpose::Call).call(None);
    history.refresh(1, Outcome::Ok);
    history.call(None).end(true, &tokens(2));
    assert_eq!(history.cause(), Some((Kind::NoBearer, Some(3))));
}

#[test]
fn the_cause_is_the_first_departure_and_not_the_last() {
    let mut history = refused_call();
    history.fail_to_refresh(1, Valid, outage()).end(true, &[]);
    history.begin(Purpose::Call).call(None).end(true, &[]);
    assert_eq!(history.cause(), Some((Kind::TokensDropped, Some(4))));
}

#[test]
fn a_departure_explains_nothing_once_the_login_is_good_again() {
    let mut history = refused_call();
    history.fail_to_refresh(1, Valid, outage()).end(true, &[]);
    history.begin(Purpose::Login).log_in();
    history.end(false, &tokens(2));
    history
        .begin(Purpose::Call)
        .call(Some((2, Valid)))
        .end(true, &tokens(2));
    assert_eq!(history.cause(), None);
}

#[test]
fn an_outage_is_followed_for_each_account_apart() {
    let mut history = logged_in();
    history.account = at_second_server();
    history.begin(Purpose::Login).log_in();
    history.end(false, &[tokens(1), tokens(2)].concat());
    history.begin(Purpose::Call).call(Some((2, Expired)));
    history
        .fail_to_refresh(2, Valid, outage())
        .end(true, &tokens(1));
    history.account = Account::default();
    history
        .begin(Purpose::Call)
        .call(Some((1, Valid)))
        .end(true, &tokens(1));
    assert_eq!(history.cause(), None);
    history.account = at_second_server();
    history
        .begin(Purpose::Call)
        .call(None)
        .end(true, &tokens(1));
    assert_eq!(history.cause(), Some((Kind::TokensDropped, Some(6))));
}

#[test]
fn the_end_of_one_grant_is_no_loss_of_another() {
    let mut history = logged_in();
    history.account = at_second_server();
    history.begin(Purpose::Login).log_in();
    history.end(false, &[tokens(1), tokens(2)].concat());
    history.happens(Happening::Revoked, Whom::Grants(vec![GrantId(2)]));
    history.begin(Purpose::Call).call(Some((2, Revoked)));
    history.fail_to_refresh(2, Revoked, refused(400, "invalid_grant"));
    history.end(true, &[]);

    let mut logins = Logins::new(&history.history);
    let found = history
        .history
        .facts
        .iter()
        .flat_map(|fact| logins.apply(fact));
    let kinds = Vec::from_iter(found.map(|departure| departure.kind));
    assert_eq!(kinds, [Kind::EndedWithOtherServer]);
    assert_eq!(logins.may_be_lost(&Account::default()), None);
    assert_eq!(logins.may_be_lost(&at_second_server()), Some(Loss::Revoked));
}

#[test]
fn a_replaced_token_is_reused_unless_its_successor_may_not_have_been_stored() {
    let after = |first: Outcome, is_killed| {
        let mut history = refused_call();
        history.refresh(1, first);
        if is_killed {
            history.happens(Happening::Killed, Whom::Everyone);
        }
        history.end(false, &tokens(1)).begin(Purpose::Call);
        history.fail_to_refresh(1, Rotated, refused(400, "invalid_grant"));
        history.departures()
    };
    assert_eq!(after(Outcome::Ok, false), [Kind::ReusedToken]);
    assert_eq!(after(Outcome::Ok, true), []);
    assert_eq!(after(Outcome::Lost, false), []);
}

#[test]
fn a_dead_token_may_be_tried_a_few_times_in_one_step_and_never_in_the_next() {
    let tried = |times, is_tried_later| {
        let mut history = logged_in();
        history
            .happens(Happening::Revoked, Whom::Everyone)
            .begin(Purpose::Call);
        for time in 1..=times {
            if is_tried_later && time == times {
                history.end(true, &tokens(1)).begin(Purpose::Call);
            }
            history.fail_to_refresh(1, Revoked, refused(400, "invalid_grant"));
        }
        history.departures()
    };
    assert_eq!(tried(10, false), []);
    assert_eq!(tried(11, false), [Kind::DeadTokenKept]);
    assert_eq!(tried(2, true), [Kind::DeadTokenKept]);
}

#[test]
fn state_and_the_verifier_and_the_code_are_each_good_for_one_login() {
    let second = |state, challenge| {
        let mut history = Writer::new();
        history.begin(Purpose::Login).log_in_with("a", "b");
        history.end(false, &tokens(1));
        history.begin(Purpose::Login).log_in_with(state, challenge);
        history.departures()
    };
    assert_eq!(second("c", "d"), []);
    assert_eq!(second("a", "d"), [Kind::StateReused]);
    assert_eq!(second("c", "b"), [Kind::VerifierReused]);

    let mut history = logged_in();
    let code = Some(secret(SecretKind::Code, 1));
    history.send(Op::Redeem { code }, |again| {
        (again.standing, again.outcome) = (Some(Spent), refused(400, "invalid_grant"));
    });
    assert_eq!(history.departures(), [Kind::CodeReused]);
}

#[test]
fn one_step_needs_one_login_and_few_registrations_and_refreshes() {
    let step = |purpose, send: fn(&mut Writer)| {
        let mut history = logged_in();
        send(history.begin(purpose));
        history
            .end(false, &[1, 2, 3].map(tokens).concat())
            .departures()
    };
    let log_in_twice = |history: &mut Writer| _ = (history.log_in(), history.log_in());
    assert_eq!(step(Purpose::Login, log_in_twice), [Kind::RepeatedLogin]);
    let register_thrice =
        |history: &mut Writer| (0..3).for_each(|_| _ = history.send(Op::Register, |_| {}));
    assert_eq!(
        step(Purpose::Login, register_thrice),
        [Kind::RepeatedRegistration]
    );
    let refresh_twice = |history: &mut Writer| {
        [1, 2]
            .into_iter()
            .for_each(|old| _ = history.refresh(old, Outcome::Ok))
    };
    assert_eq!(step(Purpose::Call, refresh_twice), [Kind::NeedlessRefresh]);
}

#[test]
fn a_store_that_is_emptied_when_the_new_token_is_refused_is_not_blamed_on_the_refresh() {
    let cause = |standing, stored: &[_]| {
        let mut history = refused_call();
        let new = history.refresh(1, Outcome::Ok);
        history.call(Some((new, standing))).end(true, stored);
        history.cause()
    };
    assert_eq!(cause(Expired, &[]), Some((Kind::TokensDropped, Some(5))));
    let not_kept = Some((Kind::TokenNotKept, Some(4)));
    assert_eq!(cause(Expired, &tokens(2)[..1]), not_kept);
    assert_eq!(cause(Valid, &[]), not_kept);
}
