//! Secrets in the URLs and pages that reached the user's browser.

use authstage_wire::{EventKind, SecretId, SecretKind};

use super::search::{Search, line_with_label};
use crate::answer::Violation;
use crate::evidence::TakenStep;
use crate::record::Page;
use crate::rules::Everywhere;

impl Search<'_> {
    pub(super) fn opened_urls(&mut self) {
        let run = self.evidence.run;
        let opened = run.events.iter().filter_map(|event| match &event.kind {
            EventKind::BrowserOpened { url, .. } => Some((url, event.step, true)),
            _ => None,
        });
        let loaded = (run.steps.iter()).flat_map(|step| {
            (step.browsing.urls.iter()).map(|url| (url, Some(step.position), false))
        });
        for (url, step, is_opened) in opened.chain(loaded) {
            for sighting in run.secrets.find(url) {
                // A page is given its code in a URL, and OpenID Connect puts ID tokens there.
                let kind = sighting.secret.kind;
                if kind == SecretKind::IdToken || (kind == SecretKind::Code && !is_opened) {
                    continue;
                }
                let violation = Violation {
                    step,
                    ..Violation::default().actual(url)
                };
                let place = "a URL opened in the browser".to_owned();
                self.report(Everywhere::UrlLeak, place, &sighting, violation);
            }
        }
    }

    pub(super) fn pages(&mut self) {
        for step in &self.evidence.steps {
            step.browsing
                .pages
                .iter()
                .for_each(|page| self.page(step, page));
        }
    }

    fn page(&mut self, step: &TakenStep<'_>, page: &Page) {
        let (run, title) = (self.evidence.run, page.title());
        let supplied = run
            .steps
            .iter()
            .flat_map(|it| &it.browsing.pages)
            .flat_map(|it| run.secrets.find(&it.supplied));
        // The browser had the code already, and OpenID Connect gives it ID tokens. A form that a
        // script has filled in may show what was typed.
        let is_known = |secret: SecretId| {
            matches!(secret.kind, SecretKind::Code | SecretKind::IdToken)
                || (secret.kind == SecretKind::HeaderSecret
                    && (page.has_run || supplied.clone().any(|it| it.secret == secret)))
        };
        let locations = page.locations.join("\n");
        let parts = [
            (&page.cookies, format!("a cookie of {title}")),
            (&locations, format!("a redirect of {title}")),
            (&page.head, title.clone()),
            (&page.body, title.clone()),
        ];
        for (index, (text, place)) in parts.into_iter().enumerate() {
            for sighting in run.secrets.find(text) {
                // A cookie is a usual place for a verifier, since it ties the login to the browser.
                let is_in_place = index == 0 && sighting.secret.kind == SecretKind::Verifier;
                if is_known(sighting.secret) || is_in_place {
                    continue;
                }
                let around = (sighting.range.start as usize).saturating_sub(120)
                    ..sighting.range.end as usize + 40;
                let actual =
                    line_with_label(&run.secrets.scanner().excerpt(text.as_bytes(), around));
                let violation = Violation {
                    request: self.echo_of(sighting.secret, Some(step.position)),
                    ..Violation::default().during(step).actual(actual)
                };
                self.report(Everywhere::PageLeak, place.clone(), &sighting, violation);
            }
        }
        if page.is_cut {
            self.unread
                .push(format!("the end of {title}: it was too long"));
        }
    }
}
