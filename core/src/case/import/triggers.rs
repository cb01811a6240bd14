//! Trigger sets: queries for which a skill should, or should not, be chosen.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::eval_file::{EvalFile, Fields, take, take_text};
use crate::case::{Case, Trigger};
use crate::error::Result;
use crate::input::skill::folder_name;
use crate::input::source::Word;
use crate::{none, skill_used};

pub(super) fn read(import: &EvalFile, keys: &Fields, entries: Vec<Fields>) -> Result<Vec<Case>> {
    let skill = import.skill(take_text(&mut keys.clone(), &["skill_name", "skill"]))?;
    let name = folder_name(&skill);
    // A description is chosen among others, so the others must be there.
    let mut rivals = import.project.usual_skill_folders();
    if !import.project.is_in_usual_place(&skill) {
        let beside = import.project.skill_folders().into_iter();
        rivals.extend(beside.filter(|other| other.parent() == skill.parent()));
    }
    let rivals = rivals.into_iter().filter(|folder| folder_name(folder) != name);
    let (rivals, broken): (Vec<_>, Vec<_>) = rivals
        .map(|folder| import.reference(&folder))
        .partition(|rival| import.project.skill(rival).is_ok());
    let rivals = Arc::<[Word]>::from(rivals);
    let set = import.path.file_stem().unwrap_or_default().to_string_lossy();

    let cases = (1..).zip(entries).map(|(number, mut entry)| {
        let query = take_text(&mut entry, &["query", "prompt"]);
        let label = take_text(&mut entry, &["id"]).unwrap_or(number.to_string());
        let mut case =
            import.case(&skill, &format!("{set} {label}"), query.as_deref().unwrap_or_default());
        let expected = take(&mut entry, "should_trigger").and_then(|label| {
            label.as_bool().or_else(|| label.as_str()?.to_lowercase().parse().ok())
        });
        let (Some(query), Some(expected)) = (query, expected) else {
            case.cannot_honour("it needs a `query`, and `should_trigger` as true or false");
            return case;
        };
        case.import.notes.extend(
            broken
                .iter()
                .map(|rival| format!("the skill {rival} is broken, and is not among the choices")),
        );
        case.import.trigger = Some(Trigger { skill: name.clone(), expected });
        case.note_unread(&entry);
        case.import.rivals = rivals.clone();
        case.dialog.prompt = Some(query.into());
        case.grading.checks =
            vec![if expected { skill_used(&name) } else { none([skill_used(&name)]) }];
        case.grading.allow_idle = true;
        case.sampling.trials = NonZeroUsize::new(3);
        // Half of the trials is "triggered", so a negative query needs more than half.
        case.sampling.threshold = if expected { 0.5 } else { 0.500_001 }.try_into().ok();
        case
    });
    Ok(import.or_empty(&skill, cases.collect()))
}
