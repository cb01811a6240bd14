//! The Markdown log of results that goes with EVAL.md.

use std::fmt::Write;
use std::time::SystemTime;

use indexmap::{IndexMap, IndexSet};

use super::github::as_text;
use super::terminal::tally;
use crate::pin::SubjectKind;
use crate::suite::{CaseResult, Results};
use crate::util::text::{base_name, printable};
use crate::verdict::Verdict;

pub(crate) const FILE: &str = ".claude/eval-results.md";

/// One dated section for each skill, to be appended. `context` is why the user ran it.
pub(crate) fn sections(results: &Results, context: Option<&str>) -> String {
    let mut by_skill = IndexMap::<String, Vec<&CaseResult>>::new();
    for case in &results.cases {
        let skills = case.subjects.iter().filter(|subject| subject.kind == SubjectKind::Skill);
        let names = Vec::from_iter(skills.map(|skill| base_name(&skill.name))).join(", ");
        by_skill.entry(names).or_default().push(case);
    }
    by_skill.iter().map(|(skill, cases)| heading(skill, cases, context) + &table(cases)).collect()
}

fn heading(skill: &str, cases: &[&CaseResult], context: Option<&str>) -> String {
    let today = &humantime::format_rfc3339(SystemTime::now()).to_string()[..10];
    let title =
        if skill.is_empty() { today.to_owned() } else { format!("{today} — {}", as_text(skill)) };
    let judgments = cases.iter().flat_map(|case| &case.trials).flat_map(|trial| trial.judgments());
    let judges = IndexSet::<&str>::from_iter(judgments.map(|judgment| &*judgment.model));
    let how = match Vec::from_iter(judges).join(" and ") {
        models if models.is_empty() => "with no judge".to_owned(),
        models => format!("judged by the model {models}"),
    };
    let evaluator = as_text(&format!("skilljig {}, {how}", env!("CARGO_PKG_VERSION")));
    let runs = cases.iter().map(|case| {
        format!(
            "{} {} with {}, replies: {}",
            case.agent, case.basis.agent_version, case.model, case.replies
        )
    });
    let context = IndexSet::<String>::from_iter(context.map(str::to_owned).into_iter().chain(runs));
    let context = as_text(&printable(&Vec::from_iter(context).join("; ")));
    format!("\n## {title}\n\n**Evaluator:** {evaluator}\n\n**Context:** {context}\n\n")
}

fn table(cases: &[&CaseResult]) -> String {
    let mut out = "| Scenario | Result | Notes |\n|---|---|---|\n".to_owned();
    for case in cases {
        let partial = case.trials.iter().filter(|trial| trial.partial).count();
        let is_partial = matches!(case.verdict, Verdict::Fail | Verdict::Unstable)
            && case.passed + partial == case.graded;
        let result = if is_partial { "partial".to_owned() } else { case.verdict.to_string() };
        let reason = case
            .reason
            .iter()
            .chain(case.trials.iter().filter_map(|trial| trial.reason.as_ref()))
            .next();
        let notes = format!(
            "{} with {}: {}. {}",
            case.agent,
            case.model,
            tally(case),
            reason.map_or("", String::as_str)
        );
        let _ = writeln!(
            out,
            "| {} | {result} | {} |",
            as_text(case.description.as_ref().unwrap_or(&case.id)),
            as_text(&printable(notes.trim()))
        );
    }
    out
}
