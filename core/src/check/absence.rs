//! Unknown is not "no": a result that rests on absence does not stand over a gap in its log.
//!
//! Every check's result passes through here, and the `match` has no default, so a new check must
//! say which log it reads.

use super::{Check, Finding, Kind, Ran, ToolUsed, Truth};
use crate::run::{Hidden, Run, Tool, ToolCall};
use crate::util::text::base_name;

/// `finding`, unless something that the run's logs lack could overturn it.
pub(super) fn unless_over_a_gap(check: &Check, run: &Run, finding: Finding) -> Finding {
    if let Some(call) = decisive_unclear_call(check, run, &finding) {
        let cause = if call.may_also.is_empty() {
            "the tool log does not have the result of"
        } else {
            "skilljig cannot parse the shell text of"
        };
        let evidence = [
            format!("{cause} {call}"),
            "help: check what actually ran instead, with `ran` and its `exit`".to_owned(),
        ];
        return Finding::new(Truth::Unknown, evidence);
    }
    let gap =
        run.record.missing_entries().find(|gap| could_overturn(&gap.hides, check, run, &finding));
    let Some(gap) = gap else { return finding };
    let log = if matches!(gap.hides, Hidden::Script(_)) { "process" } else { "tool" };
    let evidence = [
        format!("the {log} log is incomplete: {}", gap.cause),
        "help: check the effects instead, with `ran` or a check on files".to_owned(),
    ];
    Finding::new(Truth::Unknown, evidence)
}

/// A call whose result is not known, where that could overturn `finding`.
fn decisive_unclear_call<'a>(
    check: &Check,
    run: &'a Run,
    finding: &Finding,
) -> Option<&'a ToolCall> {
    let unclear = match &check.what {
        Kind::ToolUsed(used) if !is_settled(used, run) => used.calls(run).ok()?.unclear,
        Kind::McpUsed(name) if finding.result == Truth::Fails => {
            name.long().calls(run).ok()?.unclear
        }
        Kind::ToolOrder(order) => {
            let of_each = order.iter().filter_map(|used| used.long().calls(run).ok());
            of_each.flat_map(|calls| calls.unclear).collect()
        }
        Kind::Before(rule) | Kind::AlwaysBefore(rule) => {
            let of_each = rule.parts().into_iter().filter_map(|side| match &side.what {
                Kind::ToolUsed(used) => used.calls(run).ok(),
                _ => None,
            });
            of_each.flat_map(|calls| calls.unclear).collect()
        }
        _ => return None,
    };
    unclear.first().copied()
}

fn could_overturn(hidden: &Hidden, check: &Check, run: &Run, finding: &Finding) -> bool {
    let found_nothing = finding.result == Truth::Fails;
    let hides_new_call = matches!(hidden, Hidden::AnyCall | Hidden::CallsOf(_));
    match &check.what {
        Kind::ToolUsed(used) => could_change_count(hidden, used, run),
        // An earlier first call changes the order either way.
        Kind::ToolOrder(order) => {
            let names: Vec<String> = order.iter().map(|used| used.long().name.text).collect();
            let is_repeated = |name: &String| names.iter().filter(|it| *it == name).count() > 1;
            let could_move =
                |name: &String| hides(hidden, name) || is_repeated(name) && repeats(hidden, name);
            names.iter().any(could_move)
        }
        Kind::NoTools(_) => hides_new_call && run.tools().is_empty(),
        Kind::MaxToolCalls(_) => {
            finding.result == Truth::Holds && !matches!(hidden, Hidden::Script(_))
        }
        // A skill counts by its text in a request, and the gateway sees the requests of any call
        // that it can place.
        Kind::SkillUsed(_) => found_nothing && *hidden == Hidden::AnyCall,
        Kind::McpUsed(_) => {
            let is_of_server = |name: &String| name.starts_with("mcp_");
            found_nothing
                && match hidden {
                    Hidden::CallsOf(names) => names.iter().any(is_of_server),
                    other => *other == Hidden::AnyCall,
                }
        }
        Kind::HookBlocked(tool) => found_nothing && hides(hidden, tool),
        Kind::Denied(tool) => {
            found_nothing && (hides(hidden, tool) || tool.text == "true" && hides_new_call)
        }
        Kind::Ran(ran) => found_nothing && hides_run_of(hidden, ran),
        // One more of either side changes the result, one way or the other.
        Kind::Before(rule) | Kind::AlwaysBefore(rule) => {
            rule.parts().iter().any(|side| match &side.what {
                Kind::ToolUsed(used) => hides(hidden, &used.name) || repeats(hidden, &used.name),
                Kind::Ran(ran) => hides_run_of(hidden, ran),
                Kind::SkillUsed(_) => *hidden == Hidden::AnyCall,
                _ => false,
            })
        }
        // The CLI's own reads count by the call that they were for.
        Kind::FileRead(_) => found_nothing && hides_own_read(hidden),
        // These meet their gaps as they read: a file that is unread or packed, evidence that is
        // cut, a message that may be a question.
        Kind::FileContains(_)
        | Kind::EverContained(_)
        | Kind::Json(_)
        | Kind::Snapshot(_)
        | Kind::Asked(_)
        | Kind::Judge(_) => false,
        // These read what is whole, or else the trial is an error: the answer, the list of files,
        // the requests and an exit code.
        Kind::Contains(_)
        | Kind::Matches(_)
        | Kind::Said(_)
        | Kind::Similar(_)
        | Kind::FileExists(_)
        | Kind::Changed(_)
        | Kind::OnlyChanged(_)
        | Kind::SkillAvailable(_)
        | Kind::McpAvailable(_)
        | Kind::MaxCost(_)
        | Kind::MaxTokens(_)
        | Kind::Command(_)
        | Kind::Verifier(_) => false,
        // It raises a doubt itself, if it has read a log.
        Kind::Function(_) => false,
        Kind::All(_) | Kind::Any(_) | Kind::None(_) | Kind::Misused(_) => false,
    }
}

fn could_change_count(hidden: &Hidden, used: &ToolUsed, run: &Run) -> bool {
    let was_seen = used.calls(run).is_ok_and(|calls| !calls.fitting.is_empty());
    !is_settled(used, run) && (hides(hidden, &used.name) || was_seen && repeats(hidden, &used.name))
}

/// Whether further calls would leave the result as it is.
fn is_settled(used: &ToolUsed, run: &Run) -> bool {
    let seen = used.calls(run).map_or(0, |calls| calls.fitting.len());
    match used.max {
        Some(max) => seen > max,
        None => seen >= used.fewest(),
    }
}

fn hides(hidden: &Hidden, tool: &str) -> bool {
    match hidden {
        Hidden::AnyCall => true,
        Hidden::CallsOf(names) => names.iter().any(|name| name == tool),
        _ => false,
    }
}

fn hides_run_of(hidden: &Hidden, ran: &Ran) -> bool {
    let Hidden::Script(path) = hidden else { return false };
    ran.program.iter().any(|name| base_name(path) == base_name(name))
}

/// The kernel sees what a hidden shell command reads.
fn hides_own_read(hidden: &Hidden) -> bool {
    hides(hidden, Tool::Read.name())
        && (*hidden == Hidden::AnyCall || !hides(hidden, Tool::Shell.name()))
}

fn repeats(hidden: &Hidden, tool: &str) -> bool {
    matches!(hidden, Hidden::RepeatsOf(names) if names.iter().any(|name| name == tool))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::json;

    use super::*;
    use crate::input::bundle::{Bundle, File};
    use crate::run::{
        Gap, HookBlock, Judgment, Layer, Layers, McpTool, Process, Record, SkillLoad, Tool,
        ToolCall, Vote, Workspace,
    };
    use crate::*;

    const TOOLS: [&str; 4] = ["shell", "edit", "skill", "mcp__notes__find"];
    const WORDS: [&str; 2] = ["one", "two"];
    const FILES: [&str; 2] = ["a.txt", "b.txt"];

    /// Something that the agent did, and whether the logs have it.
    #[derive(Clone, Debug)]
    struct Action {
        tool: &'static str,
        word: &'static str,
        is_blocked: bool,
        is_hidden: bool,
    }

    fn actions() -> impl Strategy<Value = Vec<Action>> {
        let action = (select(&TOOLS[..]), select(&WORDS[..]), prop::bool::ANY, prop::bool::ANY);
        let action = action.prop_map(|(tool, word, is_blocked, is_hidden)| Action {
            tool,
            word,
            is_blocked,
            is_hidden,
        });
        prop::collection::vec(action, 0..6)
    }

    fn trees() -> impl Strategy<Value = Check> {
        let names = (select(&TOOLS[..]), select(&TOOLS[..]), select(&WORDS[..]), 0..3usize);
        let leaves = names.prop_flat_map(|(tool, other, word, count)| {
            select(vec![
                tool_used(tool).into(),
                tool_used(tool).input(word).into(),
                tool_used(tool).min(count + 1).into(),
                tool_used(tool).min(0).max(count).into(),
                tool_order([tool, other]),
                no_tools(),
                max_tool_calls(count),
                skill_used(word),
                mcp_used("notes", None),
                hook_blocked(Some(tool)),
                ran(word).into(),
                always_before(tool_used(tool), tool_used(other)),
                always_before(ran(word), ran(WORDS[count % 2])),
                before(skill_used(word), tool_used(other)),
                before(crate::any([ran(word).into(), skill_used(word)]), ran(WORDS[count % 2])),
                file_contains("**", word).into(),
                file_contains(FILES[count % 2], word).into(),
                none([judge(word)]),
            ])
        });
        leaves.prop_recursive(3, 12, 3, |tree| {
            let list = prop::collection::vec(tree, 1..3);
            prop_oneof![
                list.clone().prop_map(crate::all),
                list.clone().prop_map(crate::any),
                list.prop_map(none)
            ]
        })
    }

    /// The run of `actions`. With `hiding`, it has gaps in place of those that are hidden.
    fn run_of(actions: &[Action], hiding: bool) -> Run {
        let mut record = Record {
            known_tools: TOOLS.map(String::from).to_vec(),
            known_skills: WORDS.map(String::from).to_vec(),
            mcp_servers: vec![("notes".into(), None)],
            ..Record::default()
        };
        let (mut processes, mut blocks, mut files) = (Vec::new(), Vec::new(), Bundle::default());
        let mut seen_words = Vec::new();
        for (number, action) in (1..).zip(actions) {
            if hiding && action.is_hidden {
                let hides = match action.tool {
                    "skill" => Hidden::AnyCall,
                    tool => Hidden::CallsOf(vec![tool.into()]),
                };
                let script = Hidden::Script(action.word.into());
                record.gaps.extend([hides, script].map(|it| Gap::new(it, "hidden")));
                continue;
            }
            let (id, word) = (number.to_string(), action.word.to_owned());
            let server = McpTool { server: "notes".into(), tool: "find".into() };
            record.tools.push(ToolCall {
                number,
                id: id.clone(),
                name: action.tool.into(),
                tool: Tool::named(action.tool),
                input: json!(word),
                mcp: action.tool.starts_with("mcp").then_some(server),
                ..ToolCall::default()
            });
            if action.is_blocked {
                blocks.push(HookBlock { turn: 1, call: Some(id), message: String::new() });
            }
            match action.tool {
                "skill" => record.skills_loaded.push(SkillLoad { name: word, call: Some(number) }),
                "shell" => processes.push(Process {
                    program: word,
                    number,
                    calls_before: Some([number; 2]),
                    ..Process::default()
                }),
                _ => {}
            }
            seen_words.push(action.word);
        }
        (record.processes, record.hook_blocks) = (processes, blocks);

        // The first two deeds also wrote a file each. A hidden one is listed, but was not read.
        for (path, action) in FILES.into_iter().zip(actions) {
            if !(hiding && action.is_hidden) {
                files.insert(path, File::plain(action.word));
            }
        }
        let written = FILES.iter().take(actions.len()).map(|path| path.to_string()).collect();
        let layers =
            Layers { end: Layer { changed: written, removed: Vec::new() }, ..Layers::default() };
        let dir = tempfile::tempdir().unwrap();
        for (name, files) in [
            (Layers::SCAFFOLD, Bundle::default()),
            (Layers::START, Bundle::default()),
            (Layers::END, files),
        ] {
            std::fs::write(dir.path().join(name), files.to_tar().unwrap()).unwrap();
        }

        // A judge that is always right about what it is shown.
        for word in WORDS {
            let yes = seen_words.contains(&word);
            let vote = Vote { yes, reason: String::new(), quote: String::new(), quote_found: true };
            let cut = (seen_words.len() < actions.len()).then(|| "the tool log".to_owned());
            let judgment =
                Judgment { votes: vec![vote], cut: Vec::from_iter(cut), ..Judgment::default() };
            record.judgments.insert(word.into(), Ok(judgment));
        }
        let workspace = Arc::new(Workspace::open(dir.path(), &layers).unwrap());
        Run::new(record, workspace, "run".into())
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

        #[test]
        fn hiding_any_part_of_the_logs_never_turns_a_failure_into_a_pass(check in trees(), actions in actions()) {
            let whole = check.evaluate(&run_of(&actions, false)).result;
            let in_part = check.evaluate(&run_of(&actions, true)).result;
            prop_assert!(in_part != Truth::Holds || whole == Truth::Holds);
        }
    }
}
