//! Gathers a run's results, folding the repeats of each scenario into one.

use authstage_report::ScenarioResult;

/// The results of `scenarios` that each run `times` times.
pub struct Repeats {
    times: usize,
    strict: bool,
    /// For each scenario, its result so far and how many runs that holds.
    folded: Vec<(Option<ScenarioResult>, usize)>,
}

impl Repeats {
    pub fn new(scenarios: usize, times: usize, strict: bool) -> Self {
        Self {
            times,
            strict,
            folded: vec![(None, 0); scenarios],
        }
    }

    /// The scenario of each job. All run once first, so that one scenario cannot pass for a hopeless client.
    pub fn order(&self) -> Vec<usize> {
        let once = 0..self.folded.len();
        let again = once
            .clone()
            .flat_map(|scenario| std::iter::repeat_n(scenario, self.times - 1));
        once.chain(again).collect()
    }

    /// Adds one run of a scenario, and returns the scenario's result if that was its last.
    pub fn add(&mut self, scenario: usize, result: ScenarioResult) -> Option<&mut ScenarioResult> {
        let (folded, runs) = &mut self.folded[scenario];
        match folded {
            Some(folded) => folded.add_repeat(result, self.strict),
            None => *folded = Some(result),
        }
        *runs += 1;
        folded.as_mut().filter(|_| *runs == self.times)
    }

    pub fn has_run(&self, scenario: usize) -> bool {
        self.folded[scenario].0.is_some()
    }

    /// The results of scenarios that ran, but not as often as asked, because the run stopped.
    pub fn cut_short(&mut self) -> impl Iterator<Item = &mut ScenarioResult> {
        let short = self
            .folded
            .iter_mut()
            .filter(|(_, runs)| *runs < self.times);
        short.filter_map(|(folded, _)| folded.as_mut())
    }

    pub fn into_results(self) -> Vec<ScenarioResult> {
        self.folded
            .into_iter()
            .filter_map(|(folded, _)| folded)
            .collect()
    }
}
