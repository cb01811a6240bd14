//! The checks that a saved conversation cannot decide, since only a sandbox shows what they read.

use super::validate::regex;
use super::{Check, Finding, JsonField, Kind, Truth};
use crate::run::{Hidden, Run, UserQuestion};

const HELP: &str =
    "check the tool calls instead, for example with `tool_used: {name: shell, input: …}`";

/// The finding in place of `check`'s own, if `run` has none of its evidence.
pub(super) fn without_evidence(check: &Check, run: &Run) -> Option<Finding> {
    let gap = run.record.gap(&Hidden::Sandbox)?;
    let is_needed = check.parts().into_iter().any(needs_sandbox);
    is_needed.then(|| Finding::new(Truth::Unknown, [format!("{}; {HELP}", gap.cause)]))
}

fn needs_sandbox(check: &Check) -> bool {
    match &check.what {
        Kind::Ran(_)
        | Kind::FileExists(_)
        | Kind::FileContains(_)
        | Kind::EverContained(_)
        | Kind::FileRead(_)
        | Kind::Changed(_)
        | Kind::OnlyChanged(_)
        | Kind::Snapshot(_)
        | Kind::Command(_)
        | Kind::Verifier(_)
        | Kind::Function(_)
        | Kind::SkillAvailable(_)
        | Kind::McpAvailable(_)
        | Kind::MaxCost(_)
        | Kind::MaxTokens(_) => true,
        Kind::Json(JsonField { path, .. }) => path.is_some(),
        Kind::Judge(asked) => !asked.long().files.is_empty(),
        Kind::All(_)
        | Kind::Any(_)
        | Kind::None(_)
        | Kind::Before(_)
        | Kind::AlwaysBefore(_)
        | Kind::Contains(_)
        | Kind::Matches(_)
        | Kind::Said(_)
        | Kind::Similar(_)
        | Kind::NoTools(_)
        | Kind::MaxToolCalls(_)
        | Kind::ToolUsed(_)
        | Kind::ToolOrder(_)
        | Kind::SkillUsed(_)
        | Kind::McpUsed(_)
        | Kind::HookBlocked(_)
        | Kind::Asked(_)
        | Kind::Denied(_)
        | Kind::Misused(_) => false,
    }
}

/// `finding`, unless a refusal or a permission prompt that was not saved could overturn it.
pub(super) fn unless_overturned(check: &Check, run: &Run, finding: Finding) -> Finding {
    if run.record.gap(&Hidden::Sandbox).is_none() {
        return finding;
    }
    let has_failed = finding.result == Truth::Fails;
    if has_failed
        && matches!(check.what, Kind::Denied(_) | Kind::HookBlocked(_))
        && let Some(gap) = run.record.gap(&Hidden::Refusals)
    {
        return Finding::new(Truth::Unknown, [&gap.cause]);
    }
    let open_parts = match check.order() {
        _ if has_failed => check.parts(),
        Some(order) => order.then.walk(),
        None => Vec::new(),
    };
    if open_parts.into_iter().any(|part| may_be_a_permission_prompt(part, run)) {
        let cause = "a saved conversation does not show permission prompts, and one could match; \
                     to count only the agent's questions, end the pattern with `.*\\?`";
        return Finding::new(Truth::Unknown, [cause]);
    }
    finding
}

fn may_be_a_permission_prompt(check: &Check, run: &Run) -> bool {
    let Kind::Asked(pattern) = &check.what else { return false };
    let mut prompts = run.tools().iter().map(|call| UserQuestion::permission_prompt(call, 0));
    regex(pattern).is_ok_and(|pattern| prompts.any(|prompt| pattern.is_match(&prompt.text)))
}
