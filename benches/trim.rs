//! A seeded simulation of how `trim` and `mutate` decide: `cargo bench --bench trim`.

#[path = "../src/experiment/boundary.rs"]
mod boundary;
#[path = "../src/experiment/challenge.rs"]
mod challenge;
#[path = "../src/experiment/no_worse.rs"]
mod no_worse;
#[path = "../src/experiment/screen.rs"]
#[allow(dead_code, reason = "only the decision is simulated")]
mod screen;
#[path = "../src/experiment/search.rs"]
mod search;
#[path = "../src/experiment/sequential.rs"]
#[expect(dead_code, reason = "only the decision is simulated")]
mod sequential;

use std::cell::{Cell, RefCell};
use std::process::ExitCode;

use boundary::Tally;
use challenge::{ChallengeResult, challenge};
use futures_util::FutureExt;
use no_worse::Proof;
use screen::Screen;
use search::{FIRST_TRIALS, Parts, Search, SearchedCase, Trials};

const RUNS: u64 = 400;
const RULES: usize = 200;
const CASES: usize = 10;
const USUAL_TRIALS: usize = 3;

#[derive(Clone, Copy)]
struct Scenario {
    name: &'static str,
    /// The pass rates with and without what a case needs.
    rates: [f64; 2],
    /// Each case needs this many rules, and each of those is written this many times.
    needs: usize,
    copies: usize,
}

const PLAIN: Scenario =
    Scenario { name: "90% with, 20% without", rates: [0.9, 0.2], needs: 1, copies: 1 };
const WEAK: Scenario = Scenario { name: "weak: 90%, 70%", rates: [0.9, 0.7], ..PLAIN };
const FLAKY: Scenario = Scenario { name: "flaky: 70%, 15%", rates: [0.7, 0.15], ..PLAIN };
const REPEATED: Scenario =
    Scenario { name: "90%, 20%, each rule written twice", copies: 2, ..PLAIN };
const TOGETHER: Scenario = Scenario { name: "90%, 20%, two rules together", needs: 2, ..PLAIN };

/// Coin flips in place of a model.
struct Model {
    scenario: Scenario,
    /// For each case and each of its needs, the rules that meet it.
    needs: Vec<Vec<Vec<usize>>>,
    random: RefCell<fastrand::Rng>,
    trials: Cell<usize>,
}

impl Model {
    fn new(scenario: Scenario, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rules = Vec::from_iter(0..RULES);
        random.shuffle(&mut rules);
        let of_cases = rules.chunks(scenario.needs * scenario.copies).take(CASES);
        let needs = of_cases.map(|rules| rules.chunks(scenario.copies).map(Vec::from).collect());
        Self { scenario, needs: needs.collect(), random: random.into(), trials: Cell::new(0) }
    }

    fn misses_a_rule(&self, case: usize, removed: &Parts) -> bool {
        self.needs[case].iter().any(|copies| copies.iter().all(|rule| removed.contains(rule)))
    }

    fn is_needed(&self, removed: &Parts) -> bool {
        (0..CASES).any(|case| self.misses_a_rule(case, removed))
    }

    fn passes(&self, case: usize, removed: &Parts) -> bool {
        self.trials.set(self.trials.get() + 1);
        let rate = self.scenario.rates[usize::from(self.misses_a_rule(case, removed))];
        self.random.borrow_mut().f64() < rate
    }
}

impl Trials for Model {
    async fn single(&self, case: usize, removed: &Parts) -> Option<bool> {
        Some(self.passes(case, removed))
    }

    async fn pair(&self, case: usize, removed: &Parts, _: usize) -> Option<[bool; 2]> {
        Some([self.passes(case, &Parts::new()), self.passes(case, removed)])
    }
}

/// Means over all runs.
#[derive(Default)]
struct TrimFigures {
    trials: f64,
    dead_removed: f64,
    safe: f64,
    safe_without_a_needed_rule: f64,
}

#[derive(Default)]
struct MutateFigures {
    trials: f64,
    caught: f64,
    wrongly_caught: f64,
}

fn main() -> ExitCode {
    let mut is_met = true;
    println!(
        "| `trim` | Trials | Dead rules removed | `safe` | `safe`, and a needed rule is gone |"
    );
    println!("|---|---|---|---|---|");
    for scenario in [PLAIN, REPEATED, TOGETHER, FLAKY, WEAK] {
        let it = trim(scenario);
        let shares = [it.dead_removed, it.safe, it.safe_without_a_needed_rule].map(percent);
        println!("| {} | {:.0} | {} |", scenario.name, it.trials, shares.join(" | "));
        if scenario.name == PLAIN.name {
            is_met &= it.trials <= 1200.0 && it.dead_removed >= 0.85 && it.safe >= 0.85;
            is_met &= it.safe_without_a_needed_rule <= 0.05;
        }
    }
    println!("\n| `mutate` | Method | Trials | Needed rules caught | Dead rules caught |");
    println!("|---|---|---|---|---|");
    for scenario in [PLAIN, FLAKY, WEAK] {
        let exhaustive = mutate(scenario, false);
        let screened = mutate(scenario, true);
        for (method, it) in [("`--exhaustive`", &exhaustive), ("screened", &screened)] {
            let shares = [it.caught, it.wrongly_caught].map(percent).join(" | ");
            println!("| {} | {method} | {:.0} | {shares} |", scenario.name, it.trials);
        }
        if scenario.name == PLAIN.name {
            // Two points are twice the sampling error of that difference.
            is_met &= screened.trials * 4.0 <= exhaustive.trials
                && screened.caught >= exhaustive.caught - 0.02;
        }
    }
    if is_met {
        ExitCode::SUCCESS
    } else {
        println!("\na target was MISSED");
        ExitCode::FAILURE
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn trim(scenario: Scenario) -> TrimFigures {
    let mut figures = TrimFigures::default();
    let share = 1.0 / RUNS as f64;
    for seed in 0..RUNS {
        let model = Model::new(scenario, seed);
        let mut cases = Vec::new();
        for case in 0..CASES {
            let mut tally = Tally::default();
            (0..FIRST_TRIALS).for_each(|_| tally.add(model.passes(case, &Parts::new())));
            cases.push(SearchedCase { parts: (0..RULES).collect(), tally });
        }
        let most_rounds = Search::usual_rounds(CASES);
        let search = Search { cases, parents: vec![None; RULES], margin: 0.1, most_rounds };
        let found = search.run(&model).now_or_never().expect("coin flips never wait");
        let is_safe = found.confirmation.is_some_and(|test| test.proof() == Proof::Safe);
        let needs = model.needs.iter().flatten();
        let lost =
            needs.filter(|copies| copies.iter().all(|it| found.removed.contains(it))).count();
        let dead = RULES - CASES * scenario.needs;
        figures.trials += share * model.trials.get() as f64;
        figures.dead_removed += share * (found.removed.len() - lost) as f64 / dead as f64;
        figures.safe += share * f64::from(is_safe);
        figures.safe_without_a_needed_rule += share * f64::from(is_safe && lost > 0);
    }
    figures
}

fn mutate(scenario: Scenario, screens: bool) -> MutateFigures {
    let mut figures = MutateFigures::default();
    let share = 1.0 / RUNS as f64;
    for seed in 0..RUNS {
        let model = Model::new(scenario, seed);
        let caught = caught_by(&model, screens).now_or_never().expect("coin flips never wait");
        let needed = caught.iter().filter(|rule| model.is_needed(&Parts::from([**rule]))).count();
        figures.trials += share * (model.trials.get() + CASES * USUAL_TRIALS) as f64;
        figures.caught += share * needed as f64 / CASES as f64;
        figures.wrongly_caught += share * (caught.len() - needed) as f64 / (RULES - CASES) as f64;
    }
    figures
}

/// The rules whose removal is caught.
async fn caught_by(model: &Model, screens: bool) -> Parts {
    let mut caught = Parts::new();
    for case in 0..CASES {
        let without =
            async |rules: &[usize], _| Some(model.passes(case, &rules.iter().copied().collect()));
        let mut suspects = Vec::from_iter(0..RULES);
        if screens {
            suspects = Screen::for_model(USUAL_TRIALS).suspects(&suspects, &without).await;
        }
        suspects.retain(|rule| !caught.contains(rule));
        for rule in suspects {
            let original = async |trial| without(&[], trial).await;
            let mutant = async |trial| without(&[rule], trial).await;
            if challenge(original, mutant, USUAL_TRIALS, rule + 1).await == ChallengeResult::Fails {
                caught.insert(rule);
            }
        }
    }
    caught
}
