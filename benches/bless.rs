//! A seeded simulation of how `bless` decides: `cargo bench --bench bless`.

#[path = "../core/src/verdict/reliability.rs"]
mod reliability;

use std::process::ExitCode;

use fastrand::Rng;
use reliability::{Reliability, Tally};

const RUNS: usize = 100_000;
const CASES: usize = 20;
/// How often a user who is refused runs `bless` again.
const REPEATS: usize = 20;

struct Scenario {
    name: &'static str,
    rates: [f64; CASES],
    target: Target,
}

enum Target {
    /// Blessed at the first try in at least this share of the runs, on at most this many trials.
    Blessed { share: f64, trials: f64 },
    /// Blessed in at most this share, however often it is tried.
    Refused { share: f64 },
}

fn main() -> ExitCode {
    let all_at = |name, rate, share, trials| Scenario {
        name,
        rates: [rate; CASES],
        target: Target::Blessed { share, trials },
    };
    let one_at = |name, rate, share| {
        let mut rates = [1.0; CASES];
        rates[0] = rate;
        Scenario { name, rates, target: Target::Refused { share } }
    };
    let scenarios = [
        all_at("all at 100%", 1.0, 1.0, 60.0),
        all_at("all at 95%", 0.95, 0.97, 80.0),
        all_at("all at 90%", 0.9, 0.8, 100.0),
        one_at("one at 50%, the others at 100%", 0.5, 0.18),
        one_at("one at 30%, the others at 100%", 0.3, 0.04),
    ];
    println!(
        "| True pass rates | Blessed at the first try | After {REPEATS} more tries | Mean trials |"
    );
    println!("|---|---|---|---|");
    let mut random = Rng::with_seed(1);
    let mut all_met = true;
    for scenario in scenarios {
        all_met &= report(&scenario, &mut random);
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints the scenario's row, and tells whether it meets its target.
fn report(scenario: &Scenario, random: &mut Rng) -> bool {
    let mut first_tries = 0;
    let mut any_try = 0;
    let mut trials = 0;
    for _ in 0..RUNS {
        let mut kept = [Tally::default(); CASES];
        let is_blessed = bless(&scenario.rates, &mut kept, random);
        first_tries += usize::from(is_blessed);
        any_try += usize::from(
            is_blessed || (0..REPEATS).any(|_| bless(&scenario.rates, &mut kept, random)),
        );
        trials += kept.iter().map(|tally| tally.passed + tally.failed).sum::<usize>();
    }
    let [first_tries, any_try, trials] =
        [first_tries, any_try, trials].map(|count| count as f64 / RUNS as f64);
    let is_met = match scenario.target {
        Target::Blessed { share, trials: most } => first_tries >= share && trials <= most,
        Target::Refused { share } => any_try <= share,
    };
    println!(
        "| {} | {:.1}% | {:.1}% | {trials:.1} |{}",
        scenario.name,
        first_tries * 100.0,
        any_try * 100.0,
        if is_met { "" } else { " MISSED" }
    );
    is_met
}

/// One `bless --mode record`, which adds to the trials that are `kept`.
fn bless(rates: &[f64], kept: &mut [Tally], random: &mut Rng) -> bool {
    for (rate, tally) in rates.iter().zip(&mut *kept) {
        while let more @ 1.. = tally.more_trials() {
            let passed = (0..more).filter(|_| random.f64() < *rate).count();
            tally.passed += passed;
            tally.failed += more - passed;
        }
    }
    kept.iter().all(|tally| tally.reliability() == Reliability::Reliable)
}
