//! The two arms of a comparison, as plans.

use indexmap::IndexMap;

use crate::case::Case;
use crate::error::{Error, Result};
use crate::pin::{Lock, Subject, SubjectKind};
use crate::plan::{Plan, Variation};
use crate::project::{Mode, Options, Project};
use crate::run::Replies;
use crate::suite::Decision;

/// What a comparison is to find out.
#[derive(Clone, Debug)]
pub(crate) enum ComparisonKind {
    /// Is this skill or instruction file still needed?
    Without(String),
    /// Did the edits since this revision regress?
    Base(String),
    /// Is the second of the two models safe?
    Models,
}

/// In all pairs here, the control comes first and the candidate second.
pub(super) struct Arms {
    pub names: [String; 2],
    pub cases: Vec<[Plan; 2]>,
    pub notes: Vec<String>,
}

impl ComparisonKind {
    pub(super) fn arms(
        &self,
        project: &Project,
        cases: &[Case],
        options: &Options,
    ) -> Result<Arms> {
        let plans = crate::plan::plan_all(project, cases, options)?;
        if plans.is_empty() && !cases.is_empty() {
            return Err(Error::input("no case is for that agent")
                .remedy("choose another agent, or other cases"));
        }
        match self {
            Self::Without(name) => without(project, plans, name),
            Self::Base(revision) => since(project, plans, cases, options, revision),
            Self::Models => {
                let names = <[String; 2]>::try_from(options.models.clone()).ok();
                let names = names.filter(|[first, second]| first != second).ok_or_else(|| {
                    Error::input("there are not two things to compare")
                        .remedy("give --without SKILL, --base REV, or two different --model")
                })?;
                let cases = plans.as_chunks().0.to_vec();
                Ok(Arms { names, cases, notes: Vec::new() })
            }
        }
    }

    /// Where an arm's replies come from, if those can answer the question.
    pub(super) fn decision(&self, project: &Project, plan: &Plan, lock: &Lock) -> Result<Decision> {
        let decision = decision_for(project, plan, lock)?;
        match (self, decision.replies()) {
            (Self::Models, Replies::Script) => Err(Error::input(format!(
                "{} would get its script, which is the same for every model",
                plan.case.name()
            ))
            .remedy("add `--mode live`, or record it with each model")),
            (Self::Without(_) | Self::Base(_), Replies::Replay) => Err(no_replay(plan)),
            _ => Ok(decision),
        }
    }
}

/// Like [`Decision::choose`], for a run that needs every case to run and saves no recording.
pub(super) fn decision_for(project: &Project, plan: &Plan, lock: &Lock) -> Result<Decision> {
    if plan.mode == Mode::Record {
        return Err(Error::input("only `test` and `bless` record").remedy("use `--mode live`"));
    }
    match Decision::choose(project, plan, lock, false)? {
        Decision::Blocked(_, cause) => Err(cause.context(plan.case.name())),
        decision => Ok(decision),
    }
}

pub(super) fn no_replay(plan: &Plan) -> Error {
    let name = plan.case.name();
    Error::input(format!("{name} would be replayed, and a replay cannot judge a change of wording"))
        .remedy("add `--mode live`, which calls the model")
}

/// The skill or instruction file called `name`, and the plans that have it.
pub(super) fn covering(
    project: &Project,
    mut plans: Vec<Plan>,
    name: &str,
) -> Result<(Subject, Vec<Plan>)> {
    let subject =
        Subject::find(project, name, plans.iter().flat_map(|plan| plan.injected.tested.iter()))?;
    plans.retain(|plan| plan.injected.tested.contains(&subject));
    Ok((subject, plans))
}

fn without(project: &Project, plans: Vec<Plan>, name: &str) -> Result<Arms> {
    let (subject, plans) = covering(project, plans, name)?;
    let names = ["without", "with"].map(|word| format!("{word} {}", subject.name));
    let mut arms = Arms { names, cases: Vec::new(), notes: Vec::new() };
    for plan in plans {
        let pair = [(plan.clone(), arm("without")), (plan, arm("with"))];
        arms.add(project, pair, std::slice::from_ref(&subject))?;
    }
    arms.unless_empty()
}

fn since(
    project: &Project,
    plans: Vec<Plan>,
    cases: &[Case],
    options: &Options,
    revision: &str,
) -> Result<Arms> {
    let (then, past) = project.as_of(revision)?;
    let names = [revision.to_owned(), "the working tree".to_owned()];
    let mut arms = Arms { names, cases: Vec::new(), notes: Vec::new() };
    let mut differs = false;
    let mut new_subjects = IndexMap::new();
    for (old, new) in crate::plan::plan_all(&then, cases, options)?.into_iter().zip(plans) {
        let mut added = new.injected.subjects.to_vec();
        added.retain(|subject| match subject.kind {
            SubjectKind::Skill => !past.has_skill(&subject.name),
            SubjectKind::Instructions => !past.has(&subject.name),
        });
        if added.is_empty() && old.injected.subjects == new.injected.subjects {
            let name = new.case.name();
            arms.notes
                .push(format!("{name} was left out: its skills and instructions are unchanged"));
        } else {
            let base = Variation { base: Some(revision.to_owned()), ..arm("base") };
            arms.add(project, [(old, base), (new, arm("tree"))], &added)?;
            differs = true;
        }
        new_subjects.extend(added.into_iter().map(|subject| (subject.name, subject.kind)));
    }
    for (name, kind) in new_subjects {
        let path = if kind == SubjectKind::Skill {
            project.skill_folder(&name)?
        } else {
            project.root.join(&name)
        };
        if !project.git_sees(&path) {
            return Err(Error::input(format!(
                "git does not see {name}, so it cannot tell what that was at {revision}"
            ))
            .remedy("leave out the cases of what is ignored, or in another repository"));
        }
        arms.notes.push(format!("{name} did not exist at {revision}, so that arm does without it"));
    }
    if differs { arms.unless_empty() } else { Ok(arms) }
}

impl Arms {
    fn unless_empty(self) -> Result<Self> {
        if self.cases.is_empty() {
            return Err(Error::input(format!("no case can tell\n{}", self.notes.join("\n")))
                .remedy("add a check on what the skill should bring about"));
        }
        Ok(self)
    }

    /// Adds a case with its plan and `Variation` for each arm. Both are given what the control lacks.
    fn add(
        &mut self,
        project: &Project,
        arms: [(Plan, Variation); 2],
        absent: &[Subject],
    ) -> Result<()> {
        let [(control, of_control), (candidate, of_candidate)] = arms;
        let of_control = Variation { absent: absent.to_vec(), is_control: true, ..of_control };
        let of_candidate = Variation { absent: absent.to_vec(), ..of_candidate };
        let (control, _) = of_control.applied_to(control, project)?;
        let (candidate, notes) = of_candidate.applied_to(candidate, project)?;
        self.notes.extend(notes);
        let case = &candidate.case;
        if !absent.is_empty() && case.all_checks().is_empty() && case.rust.external_test.is_none() {
            let name = case.name();
            self.notes
                .push(format!("{name} was left out: it checks only whether the skill is used"));
        } else {
            self.cases.push([control, candidate]);
        }
        Ok(())
    }
}

fn arm(name: &str) -> Variation {
    Variation { arm: Some(name.to_owned()), ..Variation::default() }
}
