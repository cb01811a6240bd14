//! Which of the agent's changes the case asks for.

use crate::check::Check;
use crate::plan::Plan;
use crate::util::text::{base_name, pattern};

/// Whether the case asks the agent to change `path`: by a `changed` check, or in so many words.
/// "Fix the code, so that test.py passes" does not ask for test.py.
pub fn is_the_task(plan: &Plan, path: &str) -> bool {
    let order = pattern!(
        r"(?i)(?<negation>(?:not|n't|never) )?\b(?:fix|mend|update|edit|change|modify|rewrite|write|create|add|delete|remove) (?:(?:the|a|new|file|script) )*\W?(?<file>[\w./-]*\w)"
    );
    let is_ordered = plan.case.conversation().iter().any(|turn| {
        let mut orders =
            order.captures_iter(&turn.prompt).filter(|it| it.name("negation").is_none());
        orders.any(|it| base_name(&it["file"]) == base_name(path))
    });
    let checks = plan.case.all_checks();
    let mut positive = checks.iter().filter(|check| check.is_positive()).flat_map(Check::walk);
    is_ordered || positive.any(|check| check.is_on_change_of(path))
}
