//! How one run of the CLI ended. Its own word is corrected by what the gateway and the relay saw.

use crate::agent::CliReport;
use crate::agent::traffic::{Exchange, MAIN};
use crate::observation::{CliRun, Conversation};
use crate::plan::Plan;
use crate::protocol::{Reply, Stop};
use crate::run::Ending;
use crate::util::text::excerpt;

const ON_REFUSAL: &str = "harmless work can trigger such a refusal, so reword the prompt or the skill, or choose \
                          another model; if a recording contains this reply, record again with \
                          `--mode record --force`";

/// The report on the run of the CLI that followed the user's message number `turn`, from 1.
pub fn cli_report(plan: &Plan, conversation: &Conversation, turn: usize) -> CliReport {
    let cli_run = &conversation.cli_runs[turn - 1];
    let mut report = plan.agent.report(&cli_run.output);
    for block in report.hook_blocks.iter_mut().flatten() {
        block.turn = turn;
    }
    if let Some(ending) = &cli_run.user_left
        && report.was_interrupted
    {
        report.ending = ending.clone();
    }
    if let Some(ending) = forced_ending(plan, cli_run, conversation.source.is_live()) {
        report.ending = ending;
    }

    let exchanges =
        Vec::from_iter(conversation.traffic.exchanges.iter().filter(|it| it.turn == turn));
    let is_behind_gateway = plan.agent.profile().protocol.is_some();
    if is_behind_gateway && exchanges.is_empty() && !report.ending.is_broken() {
        report.ending = without_any_request(&report);
    }
    let of_main_lane = exchanges.into_iter().filter(|exchange| exchange.lane == MAIN);
    let last_reply = of_main_lane.rev().find_map(Exchange::reply);
    // A CLI may report this as an error of its own, but it is the model that stopped.
    if last_reply.is_some_and(|reply| reply.stop == Stop::Length)
        && plan.agent.logs_calls()
        && cli_run.gateway_failure.is_none()
    {
        let cause = "the model's last reply was cut off at its token limit";
        report.ending = Ending::FellShort(cause.to_owned());
    }
    if let Some(refusal) = conversation.traffic.filtered(turn) {
        report.ending = Ending::broken(format!("{refusal}\nhelp: {ON_REFUSAL}"));
    }
    // At a `stop`, the CLI's last words are about the gateway's refusal.
    if report.answer.is_empty() || cli_run.has_reached_stop() {
        report.answer = last_reply.map(Reply::text).unwrap_or_default();
    }
    if let Some(ending) = &cli_run.dead_end {
        report.ending = ending.clone();
    }
    report
}

/// The ending of a CLI that the gateway or the relay stopped.
fn forced_ending(plan: &Plan, cli_run: &CliRun, is_live: bool) -> Option<Ending> {
    let timeout = plan.timeout;
    if cli_run.gateway_failure.is_some() {
        cli_run.gateway_failure.clone()
    } else if cli_run.output.timed_out && is_live && cli_run.stalled > timeout.0 / 2 {
        Some(Ending::broken(format!(
            "the API kept the agent waiting for most of its timeout of {timeout}"
        )))
    } else if cli_run.output.timed_out {
        Some(Ending::FellShort(format!("the agent timed out after {timeout} and was stopped")))
    } else if cli_run.output.cut {
        Some(Ending::broken("the agent's CLI printed more than 64 MB"))
    } else {
        None
    }
}

fn without_any_request(report: &CliReport) -> Ending {
    let said = excerpt(&report.answer);
    let cause = if !said.is_empty() {
        &said
    } else if report.ending == Ending::Finished {
        "a hook or a skill's inline command stopped it"
    } else {
        "the CLI ran out of time first"
    };
    Ending::broken(format!("the prompt never reached the model: {cause}"))
}
