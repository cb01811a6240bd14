//! The calls that the gateway saw and could not read. `advice/hidden_work` guesses at further gaps.

use crate::agent::traffic::Traffic;
use crate::plan::Plan;
use crate::run::{Gap, Hidden};

pub fn in_traffic(plan: &Plan, traffic: &Traffic) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for exchange in &traffic.exchanges {
        for block in exchange.reply().iter().flat_map(|reply| &reply.blocks) {
            gaps.extend(plan.agent.gaps(block).into_iter().map(|gap| gap.in_turn(exchange.turn)));
        }
    }
    for (turn, class) in &traffic.unknown_classes {
        let cause = format!("the CLI made a request of the unknown class `{class}`");
        gaps.push(Gap::new(Hidden::AnyCall, cause).in_turn(*turn));
    }
    gaps
}
