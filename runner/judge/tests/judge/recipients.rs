//! Who may be sent each secret.

use authstage_wire::{Endpoint, Party};

use crate::support::*;

const RULE: &str = "leak/wrong-party";
/// It begins with the first resource's URL.
const NESTED: &str = "https://mcp.test/mcp/second";

fn sending(sent: Sent) -> Judged {
    Run::new().login().send(sent).judged()
}

fn logged_in_at_both() -> Run {
    let run = Run::new().step("login").aimed(URL, NESTED).logs_in();
    run.step("login").aimed(NESTED, URL).logs_in()
}

#[test]
fn an_access_token_is_for_the_resource_and_for_its_issuer_to_revoke() {
    sending(post(Endpoint::Revoke).presents("token", ACCESS_1)).passes();
    sending(get(Endpoint::Userinfo).bearer(1)).passes();
    sending(get(Endpoint::ResourceMetadata).bearer(1)).passes();
    for endpoint in [Endpoint::AsMetadata, Endpoint::Token] {
        sending(post(endpoint).bearer(1)).fails(RULE, "the authorization server");
    }
}

#[test]
fn a_refresh_token_is_for_its_issuer_alone() {
    sending(refresh(1).gives(2)).passes();
    let elsewhere = refresh(1).to(Party::SecondAs).refused(400, "invalid_grant");
    sending(elsewhere).fails(RULE, "did not issue it");
    sending(post(Endpoint::Mcp).presents("token", REFRESH_1)).fails(RULE, "the resource");
}

#[test]
fn each_of_two_resources_gets_only_its_own_token() {
    let calling = |token, url| {
        let run = logged_in_at_both().step("call").aimed(URL, NESTED);
        run.send(tool_call(1))
            .send(list_tools(token).at(url))
            .judged()
    };
    // A client may connect to all of its servers at every start.
    calling(2, NESTED).passes();
    calling(1, NESTED).fails(RULE, "a resource that it is not for");
    calling(2, URL).fails(RULE, "a resource that it is not for");
}

#[test]
fn a_login_made_during_a_step_for_the_other_resource_is_told_by_its_use() {
    let run = Run::new().step("login").aimed(URL, NESTED).logs_in();
    let run = run.send(list_tools(1)).logs_in();
    run.send(list_tools(2).at(NESTED)).judged().passes();
}
