//! The placeholders that are different for the second resource.

use authstage_stage::Stage;
use authstage_wire::placeholder::Values;

use crate::testbed::launcher::{NO_HEADER_SECRET, with_text};

/// On a stage with one resource they are those of the `first`.
pub fn second_values(stage: &Stage, first: &Values) -> Values {
    let (Some(url), of_stage) = (stage.second_url(), Values(stage.placeholders())) else {
        return first.clone();
    };
    let name = format!("{}2", first.get("server"));
    let second = (first.clone().with("server", name).with("url", url))
        .with("issuer", of_stage.get("issuer_of_second"))
        .with("header_secret", NO_HEADER_SECRET);
    with_text(second, first.get("text"))
}
