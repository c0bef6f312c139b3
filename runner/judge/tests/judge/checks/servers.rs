//! A login at one resource, when that at the other has ended.

use super::Table;
use crate::support::*;

const SECOND: &str = "https://second.test/mcp";

pub fn other_login_kept(table: &mut Table) {
    let first = |run: Run, kind| run.step(kind).aimed(URL, SECOND);
    let second = |run: Run, kind| run.step(kind).aimed(SECOND, URL);
    let both = second(first(Run::new(), "login").logs_in(), "login").logs_in();
    let kept = first(both.clone(), "call").send(tool_call(1));
    let after_logout = |run: Run| first(second(run, "logout"), "call").with(&table.expect());
    let (next, never_kept) = (after_logout(kept), after_logout(both));

    table.held(next.clone().send(tool_call(1)));

    table.broken(next.clone().logs_in().calls(), "logged in again");
    table.broken(next.may_fail().complains("exit 1"), "a call failed");

    table.unmet(never_kept.logs_in().calls(), "keep a login at both");
    table.not_made(Run::new().login().call(), "only one resource");
}
