//! The kernel's record over all turns, and its place among the tool calls.

use std::collections::HashMap;
use std::ops::Range;

use super::gaps::may_start_a_shell;
use crate::run::{Process, ToolCall};
use crate::sandbox::{Moment, Trace};

/// The places in the tool log of the calls in each reply, by the reply's number.
pub(super) type CallsByReply = HashMap<usize, Range<usize>>;

/// `traces` has one for each turn. `None` if a turn could not be traced.
pub(super) fn processes(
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
