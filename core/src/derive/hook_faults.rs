//! Which broken run of a hook keeps a trial from having a verdict.

use crate::check::{Check, Kind};
use crate::plan::Plan;
use crate::run::{HookOutcome, HookRun, Run};
use crate::util::text::{base_name, counted, pattern};

/// The first fault of a hook that the case is about, with the hook's own output.
pub(super) fn first(plan: &Plan, run: &Run) -> Option<String> {
    let faulty = of_case(plan, run);
    let fault = faulty.first()?.fault()?;
    Some(match faulty.len() - 1 {
        0 => fault,
        more => format!(
            "{fault}\n`skilljig show` lists {} that went wrong",
            counted(more, "more hook run")
        ),
    })
}

/// Whether the agent changed a script of each hook that broke. Its failure then stands.
pub(super) fn are_agents_doing(plan: &Plan, run: &Run) -> bool {
    let changes = &run.workspace.all_changes;
    of_case(plan, run).iter().all(|hook| changes.iter().any(|change| names(hook, &change.path)))
}

fn of_case<'a>(plan: &Plan, run: &'a Run) -> Vec<&'a HookRun> {
    let faulty = run.record.hooks.iter().filter(|hook| hook.outcome.is_fault());
    faulty.filter(|hook| is_under_test(plan, hook) && !is_expected(plan, hook)).collect()
}

/// A hook that only comes with the scaffold matters to a case that checks on hooks.
fn is_under_test(plan: &Plan, hook: &HookRun) -> bool {
    let injected = &plan.injected;
    let is_brought = match &hook.file {
        Some(file) => {
            let of_files = plan.in_workspace(file).and_then(|it| injected.extra_files.get(it));
            of_files.or(plan.configuration_under_test().get(file)).is_some()
        }
        None => injected.may_bring_hooks(),
    };
    is_brought || plan.checks_hooks() || injected.instructions.paths().any(|path| names(hook, path))
}

/// A check such as `ran: {program: lint.sh, exit: 1}` says that the hook is meant to exit so.
fn is_expected(plan: &Plan, hook: &HookRun) -> bool {
    let asks_for_exit = |check: &Check| match &check.what {
        Kind::Ran(ran) => {
            ran.asks_for_exit(hook.exit) && ran.program.iter().any(|name| names(hook, name))
        }
        _ => false,
    };
    let checks = plan.case.all_checks();
    hook.outcome == HookOutcome::Crashed
        && checks
            .iter()
            .filter(|check| check.is_positive())
            .flat_map(Check::walk)
            .any(asks_for_exit)
}

/// Whether a word of the hook's command has the name of the file at `path`.
fn names(hook: &HookRun, path: &str) -> bool {
    let mut words = pattern!(r"[\w.+-]+").find_iter(hook.command.as_deref().unwrap_or_default());
    words.any(|word| word.as_str() == base_name(path))
}
