//! Evaluating a check tree on a run.

use super::order::Frequency;
use super::{
    Check, Finding, JsonField, Kind, Pattern, Truth, Vocabulary, absence, activity, answer,
    command, ever, files, judged, search, unsaved, user, verifier,
};
use crate::error::{Error, ErrorKind, Result};
use crate::input::source::Mistake;
use crate::run::{Replies, Run, Withheld, noting_log_reads};
use crate::util::text::{base_name, excerpt, indent, shell_quote};

/// `Err` says why the check cannot be evaluated.
pub(super) type Evaluated = Result<Finding, Mistake>;

impl Check {
    pub(crate) fn evaluate(&self, run: &Run) -> Finding {
        self.evaluate_for(&run.after_lead_in(), Truth::Holds)
    }

    /// `wanted` is the result that helps the trial to pass: under `none`, that the check fails.
    /// Where a run can be read in two ways, the reading that does not help is taken.
    fn evaluate_for(&self, run: &Run, wanted: Truth) -> Finding {
        // A `first` of the lead-in's serves a `then` of the model's.
        let run = match (&self.what, &run.with_lead_in) {
            (Kind::Before(_) | Kind::AlwaysBefore(_), Some(whole)) => whole,
            _ => run,
        };
        let record = &run.record;
        let known = Vocabulary {
            agent: &record.agent,
            tools: &record.known_tools,
            lacking_tools: &record.lacking_tools,
            skills: &record.known_skills,
            absent_skills: &record.absent_skills,
            mcp: &record.mcp_servers,
        };
        let mut finding = match self.validate(&known).and_then(|()| self.observe(run, wanted)) {
            Ok(finding) => absence::unless_over_a_gap(self, run, finding),
            Err(mistake) => Finding::new(Truth::Unknown, [mistake.error]),
        };
        finding = unsaved::unless_overturned(self, run, finding);
        finding.weigh_doubts(self, run, wanted);
        if finding.result == Truth::Fails && wanted == Truth::Holds && self.holds_for_lead_in(run) {
            finding.evidence.insert(
                0,
                "only the lead-in did this, and the lead-in's steps do not count for checks"
                    .to_owned(),
            );
        }
        Finding {
            check: self.what.to_string(),
            name: self.name.clone(),
            kind: self.kind.clone(),
            weight: self.weight,
            ..finding
        }
    }

    /// Whether this check itself asks for an action, and the lead-in of `run` took it.
    fn holds_for_lead_in(&self, run: &Run) -> bool {
        let Some(whole) = &run.with_lead_in else { return false };
        let asks_for_action =
            self.children().is_empty() && self.is_positive() && !self.has_function();
        asks_for_action
            && whole.of_lead_in().is_some_and(|it| self.evaluate(&it).result == Truth::Holds)
    }

    fn observe(&self, run: &Run, wanted: Truth) -> Evaluated {
        if run.record.is_of_solution && self.is_on_how_the_agent_worked() {
            return Ok(Finding::new(
                Truth::Unknown,
                ["this check needs a run of an agent, and cannot be evaluated on a solution"],
            ));
        }
        if let Some(unknown) = unsaved::without_evidence(self, run) {
            return Ok(unknown);
        }
        let wanted_below = if matches!(self.what, Kind::None(_)) { !wanted } else { wanted };
        let children: Vec<Finding> =
            self.children().iter().map(|child| child.evaluate_for(run, wanted_below)).collect();
        let best = children.iter().map(|child| child.result).max().unwrap_or(Truth::Fails);
        let answer = run.answer();
        let usage = run.usage();
        let estimated =
            if run.replies() == Replies::Script { " (estimated for a script)" } else { "" };
        let of_usage = |holds: bool| Finding::new(holds, [format!("{usage}{estimated}")]);
        Ok(match &self.what {
            Kind::All(_) => Finding::all("", children),
            Kind::Any(_) => Finding::parent("", best, children),
            Kind::None(_) => Finding::parent("", !best, children),
            Kind::Contains(text) => {
                answer::finding(run, wanted, |answer| Ok(answer.contains(&**text)))?
            }
            Kind::Matches(pattern) => {
                let pattern = Pattern::new(pattern)?;
                answer::finding(run, wanted, |answer| Ok(pattern.find(answer)?.is_some()))?
            }
            Kind::Said(pattern) => {
                let said = answer::all_messages(run);
                let evidence = format!("the messages: {:?}", excerpt(&said));
                Finding::new(Pattern::new(pattern)?.find(&said)?.is_some(), [evidence])
            }
            Kind::Similar(similar) => {
                let texts = [similar.text.trim(), answer.trim()];
                let [expected, given] = texts.map(|text| text.chars().count() as f64);
                // The lengths bound the likeness, and may spare a comparison that takes their product.
                let (bound, likeness) = match given / expected {
                    ratio if ratio > 10.0 && 1.0 / ratio < similar.min => ("at most ", 1.0 / ratio),
                    _ => ("", strsim::normalized_levenshtein(texts[0], texts[1])),
                };
                let evidence = format!(
                    "the similarity is {bound}{likeness:.2} for the answer {:?}",
                    excerpt(answer)
                );
                Finding::new(likeness >= similar.min, [evidence])
            }
            Kind::NoTools(none) => activity::call_count(run, |calls| (calls == 0) == *none)?,
            Kind::MaxToolCalls(most) => activity::call_count(run, |calls| calls <= *most)?,
            Kind::ToolUsed(used) => activity::tool_used(run, used)?,
            Kind::ToolOrder(order) => activity::tool_order(run, order)?,
            Kind::SkillUsed(skill) => activity::skill_used(run, skill, wanted)?,
            Kind::SkillAvailable(skill) => activity::skill_available(run, skill)?,
            Kind::McpUsed(mcp) => activity::mcp_used(run, &mcp.long())?,
            Kind::McpAvailable(mcp) => activity::mcp_available(run, &mcp.long())?,
            Kind::HookBlocked(tool) => activity::hook_blocked(run, tool)?,
            Kind::Before(rule) => rule.finding(run, Frequency::Once, wanted)?,
            Kind::AlwaysBefore(rule) => rule.finding(run, Frequency::EachTime, wanted)?,
            Kind::Asked(pattern) => user::was_asked(run, pattern, wanted)?,
            Kind::Denied(tool) => user::was_denied(run, tool)?,
            Kind::FileRead(read) => read.finding(run, wanted)?,
            Kind::EverContained(contains) => ever::finding(run, contains, wanted)?,
            Kind::Ran(ran) => ran.finding(run, wanted)?,
            Kind::FileExists(glob) => files::exists(run, glob, wanted)?,
            Kind::FileContains(contains) => search::contains(run, contains, wanted)?,
            Kind::Json(field) => field.finding(run, wanted)?,
            Kind::Changed(glob) => files::changed(run, glob, wanted)?,
            Kind::OnlyChanged(allowed) => files::only_changed(run, allowed, wanted)?,
            Kind::Snapshot(snapshot) => files::snapshot(run, self, snapshot, wanted)?,
            Kind::Command(text) => command::finding(text, command::output_of(run, self)?, wanted),
            Kind::Verifier(_) => verifier::finding(command::output_of(run, self)?),
            Kind::Judge(asked) => judged::finding(run, &asked.long(), wanted)?,
            Kind::Function(function) => function.finding(run),
            Kind::Misused(_) => Finding::new(Truth::Unknown, ["this check is not valid"]),
            Kind::MaxTokens(most) => {
                activity::observed(run).map(|_| of_usage(usage.tokens() <= *most))?
            }
            Kind::MaxCost(most) => {
                activity::observed(run)?;
                of_usage(
                    usage.cost.ok_or_else(|| crate::run::price::unknown(&run.record.model))?
                        <= *most,
                )
            }
        })
    }

    /// Whether `finding`, this check's, rests on something that the answer says.
    pub(crate) fn affirms_answer(&self, finding: &Finding) -> bool {
        let mut below = self.children().iter().zip(&finding.children);
        finding.result == Truth::Holds
            && match self.what {
                Kind::Contains(_) | Kind::Matches(_) | Kind::Similar(_) | Kind::Asked(_) => true,
                Kind::Json(JsonField { path: None, .. }) | Kind::Said(_) => true,
                Kind::All(_) | Kind::Any(_) => {
                    below.any(|(check, finding)| check.affirms_answer(finding))
                }
                _ => false,
            }
    }
}

impl Run {
    /// `Ok` if `check` holds. Otherwise the error shows the whole check with its evidence.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// run.check(skilljig::changed("appsettings.json"))?;
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn check(&self, check: impl Into<Check>) -> Result<()> {
        let Some(check) = self.fair_part_of(&check.into()) else { return Ok(()) };
        if check.weight.is_some() || !check.weighted_parts().is_empty() {
            eprintln!("warning: a `weight` has no effect here; pass the check to `Jig::check`");
        }
        // A check knows which gaps matter to it, so a function that only uses checks reads no log.
        let (finding, _) = noting_log_reads(|| check.evaluate(self));
        let (kind, verdict) = match finding.result {
            Truth::Holds => return Ok(()),
            Truth::Fails => (ErrorKind::Failed, "failed"),
            Truth::Unknown => (ErrorKind::Unmeasured, "cannot be evaluated"),
        };
        let tree = indent(&finding.render(), 2);
        let dir = shell_quote(&self.dir.to_string_lossy());
        let message =
            format!("a check {verdict} (replies: {})\n{}", self.replies(), tree.trim_end());
        Err(Error::new(kind, message).remedy(format!("skilljig show {dir}")))
    }

    /// In a comparison, `check` without what one arm could never satisfy. `None` if that is all of it.
    fn fair_part_of(&self, check: &Check) -> Option<Check> {
        let Withheld { skills, scripts, files } = &self.record.withheld;
        if skills.is_empty() && scripts.is_empty() {
            return Some(check.clone());
        }
        let workspace = self.record.reads.as_ref().map_or("", |reads| &reads.workspace);
        let skills = Vec::from_iter(skills.iter().map(String::as_str));
        check.apart_from(&skills)?.pruned(&mut |check| match &check.what {
            _ if check.programs().any(|name| scripts.iter().any(|it| it == base_name(name))) => {
                None
            }
            Kind::FileRead(read) if files.iter().any(|it| read.is_about(it, workspace)) => None,
            _ => Some(check.clone()),
        })
    }

    /// Panics unless `check` holds, showing the whole check with its evidence.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// # let run = skilljig::Run::open("../tests/sample-run")?;
    /// run.assert(skilljig::ran("audit.sh").exit(0));
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    #[track_caller]
    pub fn assert(&self, check: impl Into<Check>) {
        if let Err(failure) = self.check(check) {
            super::function::announce_panic(&failure);
            panic!("{failure}");
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::check::constructors::{all, any, command, contains, none};
    use crate::run::Record;

    fn run() -> Run {
        let record = Record { answer: "yes".into(), ..Record::default() };
        Run::new(record, Default::default(), "run".into())
    }

    fn truth(check: &Check) -> Truth {
        check.evaluate(&run()).result
    }

    /// Trees whose leaves hold, fail and cannot be evaluated.
    fn trees() -> impl Strategy<Value = Check> {
        let leaves =
            prop_oneof![Just(contains("yes")), Just(contains("no")), Just(command("true"))];
        leaves.prop_recursive(4, 32, 3, |tree| {
            let list = prop::collection::vec(tree, 1..4);
            prop_oneof![list.clone().prop_map(all), list.clone().prop_map(any), list.prop_map(none)]
        })
    }

    /// Two-valued logic, taking each unknown leaf's value from `guesses`.
    fn plainly(check: &Check, guesses: &mut u64) -> bool {
        let below: Vec<bool> =
            check.children().iter().map(|child| plainly(child, guesses)).collect();
        match &check.what {
            Kind::All(_) => !below.contains(&false),
            Kind::Any(_) => below.contains(&true),
            Kind::None(_) => !below.contains(&true),
            Kind::Contains(text) => **text == *"yes",
            _ => {
                *guesses = guesses.rotate_right(1);
                *guesses & 1 == 1
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_verdict_stands_whatever_the_unknown_checks_would_have_said(check in trees(), mut guesses: u64) {
            let verdict = truth(&check);
            prop_assert!(verdict == Truth::Unknown || verdict == plainly(&check, &mut guesses).into());
        }

        #[test]
        fn only_an_unknown_leaf_makes_a_tree_unknown(check in trees()) {
            let has_unknown = check.walk().iter().any(|check| check.shell_command().is_some());
            prop_assert!(has_unknown || truth(&check) != Truth::Unknown);
        }

        #[test]
        fn none_of_a_list_is_all_of_its_negations(list in prop::collection::vec(trees(), 1..4)) {
            let negations = list.iter().map(|check| none([check.clone()]));
            prop_assert_eq!(truth(&all(negations)), truth(&none(list)));
        }

        #[test]
        fn a_tree_that_does_not_hold_shows_every_check_and_blames_a_leaf(check in trees()) {
            let finding = none([check.clone()]).evaluate(&run());
            let shown = finding.render();
            let marked = shown.lines().filter(|line| ["ok ", "FAIL ", "ERROR "].iter().any(|mark| line.trim().starts_with(mark)));
            prop_assert_eq!(marked.count(), check.walk().len() + 1);
            let culprit = finding.culprit();
            prop_assert!(finding.result == Truth::Holds || culprit.contains("contains") || culprit.contains("command"));
        }
    }

    #[rstest::rstest]
    #[case(contains("yes").votes(3), "`votes`")]
    #[case(all([crate::judge("Is it done?")]).votes(3), "`votes`")]
    #[case(crate::judge("Is it done?").votes(0), "`votes(0)`")]
    #[case(contains("yes").files(["a"]), "`files`")]
    #[case(contains("yes").input("a"), "`input`")]
    #[case(contains("yes").output("a"), "`output`")]
    #[case(crate::mcp_available("a", None).succeeded(true), "`succeeded`")]
    #[case(crate::always_before(crate::asked("a").votes(3), crate::ran("b")), "take `votes`")]
    fn a_builder_method_that_does_not_apply_is_an_error(#[case] check: Check, #[case] named: &str) {
        let error = run().check(check).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unmeasured);
        assert!(error.to_string().contains(named), "{error}");
    }

    #[test]
    fn an_empty_list_and_a_bad_regex_cannot_be_evaluated_even_under_none() {
        assert_eq!(truth(&all::<Check>([])), Truth::Unknown);
        assert_eq!(truth(&none([crate::matches("(")])), Truth::Unknown);
    }
}
