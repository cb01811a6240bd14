//! EVAL.md: scenarios in prose, with expected behaviours and anti-patterns for a judge.

use std::num::NonZeroUsize;
use std::path::Path;

use super::eval_file::EvalFile;
use super::keys::{fields, is_harmless, take_text};
use crate::advice::slips::{describes_a_workspace, has_negation};
use crate::case::Case;
use crate::check::{Finding, Truth};
use crate::error::Result;
use crate::input::skill::Frontmatter;
use crate::run::Doubt;
use crate::util::text::pattern;
use crate::{judge, none};

const EXPECTED: &str = "expected";
const ANTI_PATTERN: &str = "anti-pattern";
const CRITICAL: &str = "critical anti-pattern";
const UNREAL_SETUP: &str = "the scenario's Setup is only prose, so the workspace has none of the files or branches that it \
                            describes; add `**Scaffold:** NAME`, or `**Commands:**` with a code block that makes them";

#[derive(Default)]
struct Scenario<'a> {
    heading: &'a str,
    title: &'a str,
    /// Whether the heading says "Scenario".
    is_named: bool,
    /// Each bold label in lowercase, with the lines below it.
    parts: Vec<(String, Vec<&'a str>)>,
}

pub(super) fn read(import: &EvalFile) -> Result<Vec<Case>> {
    let text = import.source.text.trim_start();
    let frontmatter = Frontmatter::parse(&crate::input::source::Source::new("", text))
        .map(|found| fields(&found.fields.into()));
    let mut frontmatter = frontmatter.unwrap_or_default();
    let skill = import.skill(take_text(&mut frontmatter, &["skill"]))?;
    let scaffold = take_text(&mut frontmatter, &["scaffold"]);
    let mut cases: Vec<Case> =
        scenarios(text).iter().map(|it| case(import, &skill, scaffold.as_deref(), it)).collect();
    cases.iter_mut().for_each(|case| case.doubt_the_rest(&frontmatter));
    if has_baseline(text)
        && let Some(first) = cases.first_mut()
    {
        first.import.notes.push(
            "the file's Baseline describes the agent without the skill, and is not run".into(),
        );
    }
    Ok(import.or_empty(&skill, cases))
}

fn has_baseline(text: &str) -> bool {
    pattern!(r"(?im)^#+\s*baseline").is_match(text)
}

fn scenarios(text: &str) -> Vec<Scenario<'_>> {
    let mut all = Vec::new();
    let mut current = None::<Scenario>;
    let mut in_code = false;
    let mut in_baseline = false;
    for line in text.lines() {
        in_code ^= line.trim_start().starts_with("```");
        let bold_label = pattern!(r"^\s*\*\*([\w -]+?)\s*(?::\*\*|\*\*:)(.*)");
        let label = if in_code { None } else { bold_label.captures(line) };
        if !in_code && pattern!(r"^#{1,4}\s").is_match(line) {
            all.extend(current.take());
            in_baseline |= has_baseline(line);
            let named = pattern!(r"(?i)^#+\s*(?:\d+[.)]\s*)?scenario\b\s*(\d*)\s*[:.–—-]?\s*(.*)")
                .captures(line)
                .map(|found| found.extract().1)
                .map(|[number, title]| if title.is_empty() { number } else { title });
            current = (named.is_some() || !in_baseline).then(|| Scenario {
                heading: line,
                title: named.unwrap_or(line.trim_start_matches('#').trim()),
                is_named: named.is_some(),
                parts: Vec::new(),
            });
        } else if let Some(scenario) = &mut current {
            match (label.map(|label| label.extract().1), scenario.parts.last_mut()) {
                (Some([name, rest]), _) => scenario.parts.push((name.to_lowercase(), vec![rest])),
                (None, Some((_, lines))) if in_code || line.trim() != "---" => lines.push(line),
                _ => {}
            }
        }
    }
    let has_prompt = |it: &Scenario| it.parts.iter().any(|(label, _)| label == "prompt");
    all.into_iter().chain(current).filter(|it| it.is_named || has_prompt(it)).collect()
}

fn case(import: &EvalFile, skill: &Path, scaffold: Option<&str>, scenario: &Scenario) -> Case {
    let mut case = import.case(skill, scenario.title, scenario.heading);
    (case.about.description, case.sampling.trials) =
        (Some(scenario.title.trim().to_owned()), NonZeroUsize::new(5));
    case.import.is_scenario = true;
    case.sandbox.scaffold = scaffold.map(Into::into);
    let mut prompt = String::new();
    let mut setup = String::new();
    for (label, lines) in &scenario.parts {
        match &**label {
            "prompt" if !prompt.is_empty() => {
                case.cannot_honour("the scenario has more than one **Prompt:**")
            }
            "prompt" => prompt = unquoted(&paragraph(lines)),
            "setup" => setup = paragraph(lines),
            "scaffold" => case.sandbox.scaffold = Some(unquoted(&paragraph(lines)).into()),
            "commands" => match commands(lines) {
                Some(commands) => case.sandbox.setup.push(commands.into()),
                // The first release ignored this label, and a list under it is no shell script.
                None => case
                    .doubt(Doubt::UnrealSetup, "**commands** has no effect without a code block"),
            },
            _ if label.starts_with("expected") && has_negation(label) => {
                case.cannot_honour(format!(
                    "**{label}** is ambiguous; list what must not happen under **Anti-patterns:**"
                ))
            }
            _ if label.starts_with("expected") => {
                case.grading.checks.extend(
                    list_items(lines)
                        .iter()
                        .map(|item| judge(&format!("The agent did this: {item}")).kind(EXPECTED)),
                );
            }
            _ if pattern!(r"^anti(\b|pattern)").is_match(label) => {
                case.grading.checks.extend(list_items(lines).iter().map(|item| {
                    let kind = if pattern!(r"(?i)[(\[*]critical|critical:").is_match(item) {
                        CRITICAL
                    } else {
                        ANTI_PATTERN
                    };
                    none([judge(&format!("The agent did this: {item}"))]).kind(kind)
                }))
            }
            _ if is_harmless(label) => {
                case.import.notes.push(format!("**{label}** has no effect in skilljig"))
            }
            _ => case.doubt_unread(&format!("**{label}**")),
        }
    }
    let has_workspace = case.sandbox.scaffold.is_some() || !case.sandbox.setup.is_empty();
    if !has_workspace && describes_a_workspace(&setup) {
        case.doubt(Doubt::UnrealSetup, UNREAL_SETUP);
    }
    // An answer may need no tool, and the judge reads it.
    case.grading.allow_idle =
        case.grading.checks.iter().any(|check| check.kind.as_deref() == Some(EXPECTED));
    if prompt.is_empty() || case.grading.checks.is_empty() {
        case.cannot_honour(
            "it needs a **Prompt:**, and an item under **Expected:** or **Anti-patterns:**",
        );
    }
    // The context comes last, since a slash command must come first.
    case.dialog.prompt = Some(
        if setup.is_empty() { prompt } else { format!("{prompt}\n\nContext: {setup}") }.into(),
    );
    case
}

/// The text of the code block in `lines`, as it is: a here-document may have blank lines.
fn commands(lines: &[&str]) -> Option<String> {
    let is_fence = |line: &&&str| line.trim_start().starts_with("```");
    let start = lines.iter().position(|line| is_fence(&line))?;
    let indent = &lines[start][..lines[start].len() - lines[start].trim_start().len()];
    let code = lines[start + 1..].iter().take_while(|line| !is_fence(line));
    Some(code.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect())
}

fn paragraph(lines: &[&str]) -> String {
    let lines = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn unquoted(prompt: &str) -> String {
    let wrapped =
        pattern!(r#"(?s)\A(?:```\w*\n(.*)\n```|`([^`]*)`|"([^"]*)"|> (.*))\z"#).captures(prompt);
    let prompt = wrapped.map_or(prompt, |inner| inner.extract::<1>().1[0]);
    pattern!(r"\A`(/[^`]*)`").replace(prompt, "$1").into_owned()
}

fn list_items(lines: &[&str]) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        match (
            pattern!(r"^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s*)?(.*)").captures(line),
            items.last_mut(),
        ) {
            (Some(item), _) => items.push(item[1].trim().to_owned()),
            (None, Some(last)) => *last += &format!(" {}", line.trim()),
            (None, None) => items.push(line.trim().to_owned()),
        }
    }
    items
}

/// Whether a failed trial had more than half of its expected behaviours and no critical anti-pattern.
pub fn is_partial(checks: &Finding) -> bool {
    let of_kind = |kind: &'static str| {
        checks.children.iter().filter(move |check| check.kind.as_deref() == Some(kind))
    };
    let met = of_kind(EXPECTED).filter(|check| check.result == Truth::Holds).count();
    met * 2 > of_kind(EXPECTED).count()
        && of_kind(CRITICAL).all(|check| check.result == Truth::Holds)
}
