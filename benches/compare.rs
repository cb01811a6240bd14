//! A seeded simulation of how `compare` decides: `cargo bench --bench compare`.

#[path = "../src/experiment/sequential.rs"]
#[expect(dead_code, reason = "only the decision is simulated")]
mod sequential;

use std::process::ExitCode;

use sequential::{Conclusion, Pairs, Scoreboard};

const RUNS: usize = 10_000;
const CAP: usize = 20;

enum Target {
    /// "Better" or "worse" in at most this share of the runs.
    FalseAlarms(f64),
    /// "Worse" in at least this share, on at most that share of the cap's trials.
    Found(f64, f64),
}

fn main() -> ExitCode {
    let equal = |rates: &[f64]| rates.iter().map(|rate| (*rate, *rate)).collect();
    let quiet = || Target::FalseAlarms(0.05);
    let scenarios = [
        ("equal, one case at 50%", equal(&[0.5]), quiet()),
        ("equal, five cases at 20%", equal(&[0.2; 5]), quiet()),
        ("equal, five cases at 50%", equal(&[0.5; 5]), quiet()),
        ("equal, five cases at 70%", equal(&[0.7; 5]), quiet()),
        ("equal, five cases at 90%", equal(&[0.9; 5]), quiet()),
        ("equal, six cases from 10% to 100%", equal(&[0.1, 0.3, 0.5, 0.8, 0.95, 1.0]), quiet()),
        ("equal, thirty cases at 50%", equal(&[0.5; 30]), quiet()),
        ("90% to 50%, five cases", vec![(0.9, 0.5); 5], Target::Found(0.98, 0.4)),
        ("90% to 70%, five cases", vec![(0.9, 0.7); 5], Target::Found(0.65, 1.0)),
        (
            "100% to 0, among nine at 80%",
            [vec![(1.0, 0.0)], equal(&[0.8; 9])].concat(),
            Target::Found(0.95, 1.0),
        ),
    ];
    println!("| True pass rates | better | worse | same | inconclusive | Share of the cap used |");
    println!("|---|---|---|---|---|---|");
    let (mut random, mut all_met) = (fastrand::Rng::with_seed(1), true);
    for (name, rates, target) in scenarios {
        let runs = Vec::from_iter((0..RUNS).map(|_| simulate(&rates, &mut random)));
        let shares =
            [Conclusion::Better, Conclusion::Worse, Conclusion::Same, Conclusion::Inconclusive]
                .map(|it| {
                    runs.iter().filter(|(verdict, _)| *verdict == it).count() as f64 / RUNS as f64
                });
        let used =
            runs.iter().map(|(_, rounds)| rounds).sum::<usize>() as f64 / (RUNS * CAP) as f64;
        let is_met = match target {
            Target::FalseAlarms(most) => shares[0] + shares[1] <= most,
            Target::Found(least, most_used) => shares[1] >= least && used <= most_used,
        };
        let cells = shares.map(|share| format!("{:.1}%", share * 100.0)).join(" | ");
        println!(
            "| {name} | {cells} | {:.0}% |{}",
            used * 100.0,
            if is_met { "" } else { " MISSED" }
        );
        all_met &= is_met;
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The verdict, and how many trials of each case and arm it took.
fn simulate(rates: &[(f64, f64)], random: &mut fastrand::Rng) -> (Conclusion, usize) {
    let mut board = Scoreboard { cases: vec![Pairs::default(); rates.len()], margin: 0.1 };
    for round in 1..=CAP {
        for (case, (control, candidate)) in board.cases.iter_mut().zip(rates) {
            case.add(random.f64() < *control, random.f64() < *candidate);
        }
        match board.verdict(round == CAP) {
            Conclusion::Inconclusive => {}
            verdict => return (verdict, round),
        }
    }
    (Conclusion::Inconclusive, CAP)
}
