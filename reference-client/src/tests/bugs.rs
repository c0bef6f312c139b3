//! The list of bugs, and bugs in combination. What each one does alone is held by the catalogue.

use super::*;
use crate::{Bug, bugs, check_combination};

#[test]
fn every_bug_has_a_name_that_parses_and_a_description() {
    assert!(!bugs().is_empty());
    for (name, description) in bugs() {
        assert_eq!(name.parse::<Bug>().unwrap().to_string(), name);
        assert!(description.ends_with('.'), "{name}");
    }
}

#[test]
fn any_two_bugs_can_be_on_together() {
    let all = bugs();
    for (one, _) in &all {
        for (other, _) in &all {
            let names = format!("{one}+{other}");
            assert_eq!(check_combination(&names), Ok(()));
            let on = Switches::from_variable(&names).unwrap().bugs;
            assert_eq!(on, [one.parse().unwrap(), other.parse().unwrap()]);
        }
    }
}

/// The last request to `path` of a login with these bugs on.
async fn request_in_login(names: &str, path: &str) -> Request {
    let world = World::new().await.with(names);
    world.log_in().await.unwrap();
    let mut requests = world.requests().await.into_iter();
    requests
        .rfind(|request| request.url.path() == path)
        .unwrap()
}

#[tokio::test]
async fn two_bugs_in_one_request_both_take_effect() {
    for (path, [(one, first_param), (other, second_param)]) in [
        (
            "/token",
            [("no-pkce", "code_verifier"), ("no-resource", "resource")],
        ),
        (
            "/token",
            [
                ("no-pkce", "code_verifier"),
                ("exchanges-without-redirect", "redirect_uri"),
            ],
        ),
        (
            "/authorize",
            [("no-state", "state"), ("no-pkce", "code_challenge")],
        ),
    ] {
        for (names, expected) in [
            (one.to_owned(), [true, false]),
            (other.to_owned(), [false, true]),
            (format!("{one}+{other}"), [true, true]),
            (format!("{other}+{one}"), [true, true]),
        ] {
            let request = request_in_login(&names, path).await;
            let missing = [first_param, second_param].map(|name| param(&request, name).is_empty());
            assert_eq!(missing, expected, "{names} at {path}");
        }
    }
}

#[tokio::test]
async fn a_request_that_one_bug_repeats_carries_the_edit_of_another() {
    let world = World::new().await.with("redeems-code-twice+no-pkce");
    world.log_in().await.unwrap();
    assert_eq!(world.count("grant_type=authorization_code").await, 2);
    assert_eq!(world.count("code_verifier").await, 0);
}

#[tokio::test]
async fn two_bugs_in_the_verifier_both_take_effect() {
    let verifier = async |names| param(&request_in_login(names, "/token").await, "code_verifier");
    let fixed = verifier("fixed-verifier").await;
    assert_eq!(verifier("fixed-verifier+short-verifier").await, fixed[..16]);
}
