//! Trigger sets: prompts for which a skill should, or should not, be chosen. Each becomes a case.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::import::id_from;
use super::{Case, Trigger};
use crate::error::Error;
use crate::input::skill::{folder_name, without_plugin};
use crate::input::source::{Mistake, Word};
use crate::project::Project;
use crate::util::text::short_hash;
use crate::{none, skill_used};

const WORDS_IN_ID: usize = 5;
const MAX_CHARACTERS_IN_ID: usize = 40;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriggerSet {
    /// A skill's name or path, or `PLUGIN:NAME` for one of the case's `plugins`.
    pub skill: Word,
    /// Prompts for which the model should load the skill.
    #[serde(default)]
    pub should: Vec<Word>,
    /// Prompts for which the model should not load the skill.
    #[serde(default)]
    pub should_not: Vec<Word>,
}

impl Case {
    /// One case for each prompt of `triggers`, with this case's other keys. Without that key, itself.
    /// `has_skills_key` tells `skills: []` from no `skills` at all.
    pub fn with_triggers_spelled_out(
        mut self,
        project: &Project,
        has_skills_key: bool,
    ) -> Result<Vec<Self>, Mistake> {
        let Some(set) = self.dialog.triggers.take() else { return Ok(vec![self]) };
        self.refuse_mistakes_in(&set)?;
        let skill = self.offer(project, &set.skill, has_skills_key)?;
        let mut labels = HashSet::new();
        let mut cases = Vec::new();
        for (prompts, expected) in [(set.should, true), (set.should_not, false)] {
            for prompt in prompts {
                let mut case = self.clone();
                let mut label = label_of(&prompt, expected);
                if !labels.insert(label.clone()) {
                    label += &format!("-{}", &short_hash(&prompt.text)[..6]);
                }
                let span = prompt.span.clone();
                case.id = case.id.map(|id| Word { text: format!("{}-{label}", id.text), span });
                case.make_trigger_query(&skill, prompt, expected);
                cases.push(case);
            }
        }
        Ok(cases)
    }

    fn refuse_mistakes_in(&self, set: &TriggerSet) -> Result<(), Mistake> {
        if let Some(turn) = self.conversation().first() {
            let error = Error::input("a case with `triggers` cannot have a `prompt` or `turns`");
            return Err(turn
                .prompt
                .blame(error.remedy("move the prompt under `should` or `should_not`")));
        }
        if set.should.is_empty() && set.should_not.is_empty() {
            let error = Error::input("these `triggers` have no prompt");
            return Err(set
                .skill
                .blame(error.remedy("list prompts under `should` and `should_not`")));
        }
        let mut seen = HashSet::new();
        match set.should.iter().chain(&set.should_not).find(|it| !seen.insert(&it.text)) {
            Some(prompt) => {
                Err(prompt.blame(Error::input("this prompt is listed twice").remedy("remove one")))
            }
            None => Ok(()),
        }
    }

    /// Gives the agent `skill` and its rivals, and returns the name by which checks know it.
    fn offer(
        &mut self,
        project: &Project,
        skill: &Word,
        has_skills_key: bool,
    ) -> Result<String, Mistake> {
        let mut rivals = std::mem::take(&mut self.under_test.skills);
        let plugins = &self.under_test.plugins;
        let is_called_so = |folder: &PathBuf| folder_name(folder) == skill.text;
        let is_in_plugin = plugins.iter().any(|plugin| {
            let skills = project.skills_of_plugin(&project.root.join(&**plugin));
            skill.contains(':') || skills.iter().any(is_called_so)
        });
        if is_in_plugin {
            self.import.rivals = rivals.into();
            return Ok(skill.text.clone());
        }
        if skill.contains(':') {
            let error = Error::input(format!(
                "`{skill}` is a plugin's skill, but the case has no `plugins`"
            ));
            return Err(skill.blame(error.remedy("list the plugin's folder under `plugins`")));
        }
        let folder = project.skill_folder(skill).map_err(|error| skill.blame(error))?;
        if rivals.is_empty() && plugins.is_empty() && !has_skills_key {
            (rivals, self.import.notes) = rivals_of(project, &folder);
        }
        rivals.retain(|rival| project.skill_folder(rival).ok().as_ref() != Some(&folder));
        self.import.rivals = rivals.into();
        self.under_test.skills.push(skill.clone());
        Ok(folder_name(&folder))
    }

    /// Asks `prompt`, and checks whether `skill` was loaded.
    pub(super) fn make_trigger_query(&mut self, skill: &str, prompt: Word, expected: bool) {
        self.import.trigger = Some(Trigger { skill: without_plugin(skill).to_owned(), expected });
        self.dialog.prompt = Some(prompt);
        let check = if expected { skill_used(skill) } else { none([skill_used(skill)]) };
        self.grading.checks.insert(0, check);
        self.grading.allow_idle = true;
        // Half of the trials is "triggered", so a negative query needs more than half.
        let half = if expected { 0.5 } else { 0.500_001 };
        if !self.is_critical() {
            self.sampling.threshold = self.sampling.threshold.or(half.try_into().ok());
        }
    }

    /// An imported query that loads its skill's plugin, for an agent that takes no plugins.
    pub fn without_implied_plugin(&self) -> Option<Self> {
        let skills = self.import.skills_without_plugin.as_ref()?;
        let mut case = self.clone();
        case.under_test.plugins.clear();
        case.under_test.skills = vec![skills.tested.clone()];
        case.import.rivals = skills.rivals.clone();
        Some(case)
    }
}

/// The skills that a trigger query offers.
#[derive(Clone, Debug)]
pub struct OfferedSkills {
    pub tested: Word,
    pub rivals: Arc<[Word]>,
}

/// A description is chosen among others, so the others must be there. Each broken one gives a note.
pub(super) fn rivals_of(project: &Project, skill: &Path) -> (Vec<Word>, Vec<String>) {
    let mut folders = project.usual_skill_folders();
    if !project.is_in_usual_place(skill) {
        let others = project.skill_folders().into_iter();
        folders.extend(others.filter(|other| other.parent() == skill.parent()));
    }
    let mut rivals = Vec::new();
    let mut notes = Vec::new();
    for folder in folders.iter().filter(|folder| folder_name(folder) != folder_name(skill)) {
        let rival = project.skill_reference(folder);
        match project.skill(&rival) {
            Ok(_) => rivals.push(rival.into()),
            Err(_) => {
                notes.push(format!("the skill {rival} is broken, and is not among the choices"))
            }
        }
    }
    (rivals, notes)
}

/// From the prompt's own words, so that adding a prompt leaves the others' recordings as they are.
fn label_of(prompt: &str, expected: bool) -> String {
    let words = Vec::from_iter(prompt.split_whitespace().take(WORDS_IN_ID)).join(" ");
    let start = String::from_iter(words.chars().take(MAX_CHARACTERS_IN_ID));
    id_from(&format!("{} {start}", if expected { "should" } else { "should not" }))
}
