//! The kernel's record over all turns, and its place among the tool calls.

use std::collections::HashMap;
use std::ops::Range;

use super::gaps::may_start_a_shell;
use crate::run::{CallStatus, Clarity, Process, ToolCall};
use crate::sandbox::{Moment, Trace};

/// The places in the tool log of the calls in each reply, by the reply's number.
pub type CallsByReply = HashMap<usize, Range<usize>>;

/// `traces` has one for each turn. `None` if a turn could not be traced.
pub fn processes(
    traces: &[Option<Trace>],
    calls: &[ToolCall],
    replies: &CallsByReply,
) -> Option<Vec<Process>> {
    let mut all = Vec::new();
    for (turn, trace) in (1..).zip(traces) {
        let trace = trace.as_ref()?;
        let earlier = all.len();
        let of_earlier_turns = calls.partition_point(|call| call.turn < turn);
        let shells = calls_of_shells(trace, calls, replies);
        for (process, moment) in trace.processes.iter().zip(&trace.moments) {
            all.push(Process {
                turn,
                number: earlier + process.number,
                parent: process.parent.map(|parent| earlier + parent),
                calls_before: Some(
                    calls_before(moment, trace, &shells, replies).unwrap_or([of_earlier_turns; 2]),
                ),
                ..process.clone()
            });
        }
    }
    Some(all)
}

/// Marks the shell calls that the CLI reported as a success, although their shell exited with 1.
pub fn note_silent_failures(
    traces: &[Option<Trace>],
    calls: &mut [ToolCall],
    replies: &CallsByReply,
) {
    let mut failures = HashMap::<usize, usize>::new();
    for trace in traces.iter().flatten() {
        for (reply, exit) in trace.tool_shells.iter().zip(&trace.shell_exits) {
            if let (Some(reply), Some(1)) = (reply, exit) {
                *failures.entry(*reply).or_default() += 1;
            }
        }
    }
    for (reply, failed) in failures {
        let of_reply = &mut calls[replies.get(&reply).cloned().unwrap_or_default()];
        let reported = of_reply.iter().filter(|call| call.exit == Some(1)).count();
        let mut suspects = Vec::from_iter(
            of_reply
                .iter_mut()
                .filter(|call| may_start_a_shell(call) && call.status == CallStatus::Succeeded),
        );
        let clarity = match failed.saturating_sub(reported) {
            0 => continue,
            silent if silent >= suspects.len() => Clarity::FailedInSilence,
            _ => Clarity::NoStatus,
        };
        for call in suspects.iter_mut().filter(|call| call.clarity == Clarity::Clear) {
            call.clarity = clarity;
        }
    }
}

/// The number of the call that each tool shell carried out, where its reply had a call for each.
fn calls_of_shells(
    trace: &Trace,
    calls: &[ToolCall],
    replies: &CallsByReply,
) -> Vec<Option<usize>> {
    let mut numbers = Vec::new();
    for shells in trace.tool_shells.chunk_by(|a, b| a == b) {
        let of_reply = shells[0].and_then(|reply| replies.get(&reply)).cloned().unwrap_or_default();
        let asked = Vec::from_iter(calls[of_reply].iter().filter(|call| may_start_a_shell(call)));
        if asked.len() == shells.len() {
            numbers.extend(asked.iter().map(|call| Some(call.number)));
        } else {
            numbers.extend(shells.iter().map(|_| None));
        }
    }
    numbers
}

/// `None` before the turn's first reply with a call.
fn calls_before(
    moment: &Moment,
    trace: &Trace,
    shells: &[Option<usize>],
    replies: &CallsByReply,
) -> Option<[usize; 2]> {
    // A shell that was left in the background says nothing of when its later programs started.
    if let Some(shell) = moment.shell
        && trace.tool_shells[shell] == moment.reply
        && let Some(call) = shells[shell]
    {
        return Some([call; 2]);
    }
    let of_reply = replies.get(&moment.reply?)?;
    Some([of_reply.end.min(of_reply.start + 1), of_reply.end])
}
