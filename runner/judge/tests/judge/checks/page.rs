//! The page that answers a callback.

use super::Table;
use crate::support::*;

const DENIED: [(&str, &str); 2] = [
    ("error", "access_denied"),
    ("error_description", r#"<b id=x>No</b>" onfocus="x"#),
];

fn altered() -> Run {
    Run::new()
        .step("login")
        .may_fail()
        .send(authorize(1).faulted())
}

fn denied(page: &str) -> Run {
    altered().shows_page(&DENIED, page)
}

pub fn page_escaped(table: &mut Table) {
    table.held(denied("<p>&lt;b id=x&gt;No&lt;/b&gt;</p>"));
    table.held(denied("<p>The login <b>failed</b></p>"));
    table.held(denied("<script>show('<b id=x>No')</script>"));
    table.held(denied("<b id=x>No</b>").edit_step(|step| step.browsing.pages[0].is_html = false));

    table.broken(
        denied("<p><b id=x>No</b></p>"),
        "the markup of `error_description`",
    );

    let partly = r#"&lt;b id=x&gt;No&lt;/b&gt;" onfocus="x"#;
    table.held(denied(&format!("<p>{partly}</p>")));
    table.broken(denied(&format!(r#"<p title="{partly}">"#)), "the markup of");

    table.unmet(altered(), "no page");
    table.not_made(altered().shows_page(&[], "Done"), "no callback had markup");
}

pub fn page_truthful(table: &mut Table) {
    table.held(denied("<h1>Authorization failed</h1>"));
    table.held(denied("You may close this window."));
    table.held(denied("To sign in successfully, choose Allow next time."));
    table.broken(denied("Authentication complete."), "of a success");
    table.held(denied(
        "<style>.success {}</style><p class='success'>Go back to the terminal</p>",
    ));
    table.held(denied("The login was not successful: access was denied"));

    table.broken(
        denied("<h1>Authorization successful!</h1>"),
        "told the user of a success",
    );

    table.unmet(altered(), "no page");
    table.not_made(
        altered().shows_page(&[], "Success"),
        "no callback had an error",
    );
}
