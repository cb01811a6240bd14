//! A binary search whose every answer may be wrong: how much of a text does a case need?
//!
//! Of some parts in a row, a trial keeps the first `k`. The case passes at its usual rate if `k` is
//! at least the boundary, and at a lower one otherwise. Neither rate is known, so this weighs every
//! boundary with every pair of rates, by Bayes' rule (probabilistic bisection; Horstein, 1963).
//! It only proposes. `no_worse` decides.

/// A case's usual pass rates, each with its weight before any trial.
const USUAL_RATES: [(f64, f64); 5] =
    [(0.99, 0.3), (0.9, 0.35), (0.75, 0.2), (0.6, 0.1), (0.4, 0.05)];
/// The share of that rate which is left without a part that it needs, likewise.
const SHARES_LEFT: [(f64, f64); 4] = [(0.02, 0.3), (0.25, 0.3), (0.55, 0.2), (0.78, 0.2)];
/// The weight of a boundary of 0, with which the case needs none of the parts.
const NEEDS_NONE: f64 = 0.5;
/// The weight at which a boundary counts as found.
const SURE: f64 = 0.96;
/// After this many trials, a lesser weight is enough for a boundary of 0. In a flaky case, ruling out
/// the last small loss would take hundreds more, and the confirmation measures that loss anyway.
const LONG_SEARCH: (usize, f64) = (50, 0.85);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub passed: usize,
    pub failed: usize,
}

impl Tally {
    pub fn add(&mut self, has_passed: bool) {
        if has_passed {
            self.passed += 1;
        } else {
            self.failed += 1;
        }
    }
}

#[derive(Clone, Copy)]
struct Guess {
    usual: f64,
    lower: f64,
    weight: f64,
}

impl Guess {
    fn pass_rate(self, has_enough: bool) -> f64 {
        if has_enough { self.usual } else { self.lower }
    }
}

pub(crate) struct Boundary {
    /// For each boundary from 0 to the number of parts. All weights add up to 1.
    guesses: Vec<Vec<Guess>>,
}

impl Boundary {
    pub fn among(parts: usize) -> Self {
        let mut guesses = Vec::new();
        for boundary in 0..=parts {
            let prior = if boundary == 0 { NEEDS_NONE } else { (1.0 - NEEDS_NONE) / parts as f64 };
            let mut of_boundary = Vec::new();
            for (usual, of_rate) in USUAL_RATES {
                for (share, of_share) in SHARES_LEFT {
                    let weight = prior * of_rate * of_share;
                    of_boundary.push(Guess { usual, lower: usual * share, weight });
                }
            }
            guesses.push(of_boundary);
        }
        Self { guesses }
    }

    /// Takes in a trial that kept the first `kept` parts.
    pub fn observe(&mut self, kept: usize, has_passed: bool) {
        let mut total = 0.0;
        for (boundary, guesses) in self.guesses.iter_mut().enumerate() {
            for guess in guesses {
                let rate = guess.pass_rate(kept >= boundary);
                guess.weight *= if has_passed { rate } else { 1.0 - rate };
                total += guess.weight;
            }
        }
        for guess in self.guesses.iter_mut().flatten() {
            guess.weight /= total;
        }
    }

    pub fn observe_all(&mut self, kept: usize, tally: Tally) {
        for trial in 0..tally.passed + tally.failed {
            self.observe(kept, trial < tally.passed);
        }
    }

    /// The boundary, if a search of that many `trials` has found it.
    pub fn found(&self, trials: usize) -> Option<usize> {
        let (long, enough) = LONG_SEARCH;
        if trials >= long && self.quantile(enough) == 0 {
            return Some(0);
        }
        self.weights().position(|weight| weight >= SURE)
    }

    /// The least `k` such that the boundary is at most `k` with that `chance`.
    pub fn quantile(&self, chance: f64) -> usize {
        let mut below = 0.0;
        for (boundary, weight) in self.weights().enumerate() {
            below += weight;
            if below >= chance {
                return boundary;
            }
        }
        self.guesses.len() - 1
    }

    /// How many parts the next trial should keep. Keeping all tells a flaky case from a small loss.
    pub fn next_trial(&self) -> usize {
        let median = self.quantile(0.5);
        let choices = [median.saturating_sub(1), median, self.guesses.len() - 1];
        let rated = choices.map(|kept| (self.information(kept), kept));
        rated.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(median, |(_, kept)| kept)
    }

    fn weights(&self) -> impl Iterator<Item = f64> {
        self.guesses.iter().map(|guesses| guesses.iter().map(|guess| guess.weight).sum())
    }

    /// The mutual information between the boundary and a trial that keeps `kept` parts.
    fn information(&self, kept: usize) -> f64 {
        let mut passes = 0.0;
        let mut noise = 0.0;
        for (boundary, weight) in self.weights().enumerate().filter(|(_, weight)| *weight > 0.0) {
            let guesses = self.guesses[boundary].iter();
            let passing: f64 = guesses.map(|it| it.weight * it.pass_rate(kept >= boundary)).sum();
            passes += passing;
            noise += weight * entropy(passing / weight);
        }
        entropy(passes) - noise
    }
}

fn entropy(chance: f64) -> f64 {
    let chance = chance.clamp(1e-9, 1.0 - 1e-9);
    -chance * chance.ln() - (1.0 - chance) * (1.0 - chance).ln()
}
