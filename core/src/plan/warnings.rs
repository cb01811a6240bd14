//! What may be wrong with a case, and cannot change a verdict. The rest is in `doubts`.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::Plan;
use crate::advice::slips::{overridden_settings, settings_without_effect};
use crate::check::{Check, is_among_tools};
use crate::input::script::{Action, Step, actions_in};
use crate::input::skill::without_plugin;
use crate::util::text::suggestion;

impl Plan {
    pub fn warnings(&self) -> Vec<String> {
        let steps = self.script.as_deref().unwrap_or_default();
        let noted =
            [&self.injected.warnings, &self.case.import.notes, &self.recipe.scaffold.warnings];
        noted
            .into_iter()
            .flatten()
            .cloned()
            .chain(self.only_negative_checks())
            .chain(self.overridden_settings())
            .chain(self.cut_descriptions())
            .chain(self.weights_without_score())
            .chain(self.unreached_steps(steps))
            .chain(self.unscripted_turn(steps))
            .chain(self.unknown_names("script", steps))
            .chain(self.unknown_names("lead-in", &self.lead_in))
            .collect()
    }

    fn overridden_settings(&self) -> Vec<String> {
        let cli = self.agent.profile().cli;
        let skips_permissions = !self.case.asks_permission();
        let mut warnings = Vec::new();
        for files in [&self.injected.instructions, &self.injected.home] {
            if skips_permissions && !self.checks_permissions() {
                warnings.extend(overridden_settings(cli, files));
            }
            if cli == "claude" {
                warnings.extend(settings_without_effect(files));
            }
        }
        warnings
    }

    fn only_negative_checks(&self) -> Option<String> {
        const WARNING: &str = "this case has only negative checks, so an agent can pass without doing the task; \
            add a check that shows the task was done";
        let checks = self.case.all_checks();
        let is_lax = !checks.is_empty() && !checks.iter().any(Check::is_positive);
        let is_meant_so =
            self.case.import.trigger.is_some() || self.case.rust.expected_failure.is_some();
        (is_lax && !is_meant_so).then(|| WARNING.to_owned())
    }

    /// Without `min_score`, a trial has a score only if a command gives one.
    fn weights_without_score(&self) -> Option<String> {
        const WARNING: &str =
            "a `weight` has no effect without `min_score`; add `min_score`, or remove the weight";
        let checks = self.case.all_checks();
        let may_have_score = self.case.grading.min_score.is_some()
            || checks.iter().any(|check| check.command_key().is_some());
        let has_weight = checks.iter().flat_map(Check::walk).any(|check| check.weight.is_some());
        (has_weight && !may_have_score && !self.case.import.is_foreign).then(|| WARNING.to_owned())
    }

    fn cut_descriptions(&self) -> Vec<String> {
        let warnings = self.injected.skills.iter().filter_map(|skill| {
            let comment = skill.frontmatter.comment_in_description();
            let comment = comment.filter(|_| self.injected.tests(skill))?;
            Some(format!(
                "the description of {} is cut off before `{comment}`, which YAML reads as a \
                 comment; put the description in quotes",
                skill.name
            ))
        });
        warnings.collect()
    }

    /// How many turns are left for the script. `None` if only a trial can show that.
    fn turns_after_lead_in(&self) -> Option<usize> {
        let mut turns = self.case.conversation().len();
        for step in &self.lead_in {
            match step {
                Step::Say(_) if self.case.dialog.user.is_none() => turns = turns.checked_sub(1)?,
                Step::Say(_) | Step::Ask(_) | Step::If { .. } => return None,
                Step::Act(_) | Step::SkillAbout(_) => {}
            }
        }
        Some(turns)
    }

    /// Only a script without branches shows how far it reaches.
    fn unscripted_turn(&self, steps: &[Step]) -> Option<String> {
        let is_plain =
            !steps.is_empty() && !steps.iter().any(|step| matches!(step, Step::If { .. }));
        let scripted =
            steps.split_inclusive(|step| matches!(step, Step::Say(_) | Step::Ask(_))).count();
        let turns = self.case.conversation().len();
        let first_unscripted = turns - self.turns_after_lead_in()? + scripted + 1;
        (is_plain && first_unscripted <= turns).then(|| {
            format!(
                "the script has no steps for turn {first_unscripted}; end each turn with a `say`"
            )
        })
    }

    fn unreached_steps(&self, steps: &[Step]) -> Option<String> {
        // Each answer of the user starts another turn.
        if self.case.dialog.user.is_some() {
            return None;
        }
        let mut answers = (1..).zip(steps).filter(|(_, step)| matches!(step, Step::Say(_)));
        let (last, _) = answers.nth(self.turns_after_lead_in()?.saturating_sub(1))?;
        (last < steps.len()).then(|| {
            format!(
                "the script ends the conversation at step {last}, so later steps run only if a hook \
                 makes the agent continue"
            )
        })
    }

    /// These are no mistakes, since a script may play a model that makes up a name.
    fn unknown_names(&self, owner: &str, steps: &[Step]) -> IndexSet<String> {
        let tools = self.tool_names(&self.mcp_servers(&BTreeMap::new()));
        let skills = &*self.injected.known_skills;
        let mut warnings = IndexSet::new();
        for action in actions_in(steps) {
            let tool = match action {
                Action::Tool(tool) => tool.name.clone(),
                Action::Mcp(call) => self.agent.mcp_name(&call.into()),
                Action::Skill(name)
                    if !skills.iter().any(|known| known == without_plugin(name)) =>
                {
                    let help = suggestion(name, skills);
                    warnings
                        .insert(format!("the {owner} loads the unknown skill `{name}`; {help}"));
                    continue;
                }
                _ => continue,
            };
            if !is_among_tools(&tool, &tools) {
                let help = suggestion(&tool, &tools);
                warnings.insert(format!("the {owner} calls the unknown tool `{tool}`; {help}"));
            }
        }
        warnings
    }
}
