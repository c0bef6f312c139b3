//! Judges runs by one check, and demands a case for each of its answers.

use authstage_scenarios::model::Check;

use crate::support::{Judged, OWN_RULE, Run};

pub struct Table {
    check: Check,
    has_held: bool,
    was_broken: bool,
    was_not_made: bool,
    is_always_made: bool,
}

impl Table {
    pub fn run(check: Check, cases: fn(&mut Self)) {
        let mut table = Self {
            check,
            has_held: false,
            was_broken: false,
            was_not_made: false,
            is_always_made: false,
        };
        cases(&mut table);
        assert!(table.has_held, "{check} has no case that holds");
        assert!(table.was_broken, "{check} has no case that breaks it");
        assert!(
            table.was_not_made != table.is_always_made,
            "{check} needs either a `not_made` case or `has_no_not_made_answer`"
        );
    }

    /// The `expect` line of the check, for a step or a scenario.
    pub fn expect(&self) -> String {
        let check = self.check;
        format!("expect = [{{ rule = '{OWN_RULE}', check = '{check}' }}]")
    }

    #[track_caller]
    pub fn held(&mut self, run: Run) {
        self.judged(run).passes();
        self.has_held = true;
    }

    #[track_caller]
    pub fn broken(&mut self, run: Run, words: &str) {
        self.judged(run).fails(OWN_RULE, words);
        self.was_broken = true;
    }

    /// It is the scenario's only check, so the scenario is skipped, and says why.
    #[track_caller]
    pub fn not_made(&mut self, run: Run, words: &str) {
        let judged = self.judged(run);
        judged.skips(&format!("{OWN_RULE} was not checked"));
        judged.skips(words);
        self.was_not_made = true;
    }

    /// The client never did what the check is about, so the whole scenario is skipped.
    #[track_caller]
    pub fn unmet(&self, run: Run, words: &str) {
        self.judged(run).skips(words);
    }

    pub fn has_no_not_made_answer(&mut self) {
        self.is_always_made = true;
    }

    /// Over the whole scenario, unless a step has the [`expect`](Self::expect) line.
    fn judged(&self, run: Run) -> Judged {
        match run
            .load()
            .0
            .scenario
            .named_rules()
            .contains(&&OWN_RULE.into())
        {
            true => run.judged(),
            false => run.scenario(&self.expect()).judged(),
        }
    }
}
