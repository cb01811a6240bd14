//! The two arms of a comparison, as plans.

use indexmap::{IndexMap, IndexSet};

use crate::case::Case;
use crate::error::{Error, Result};
use crate::pin::{Lock, Subject, SubjectKind};
use crate::plan::{Plan, Variation};
use crate::project::{Mode, Options, Project};
use crate::run::Replies;
use crate::suite::Decision;
use crate::util::text::counted;

/// What a comparison is to find out.
#[derive(Clone, Debug)]
pub(crate) enum ComparisonKind {
    /// Is this skill or instruction file still needed?
    Without(String),
    /// Did the edits since this revision regress?
    Base(String),
    /// Is the second of the two models safe?
    Models,
    /// Is the second of the two agents, which may be two versions of one CLI?
    Agents,
    /// Are the newest CLI and today's tree as good as the pinned ones?
    Latest,
}

/// In all pairs here, the control comes first and the candidate second.
pub(super) struct Arms {
    pub names: [String; 2],
    pub cases: Vec<[Plan; 2]>,
    pub notes: Vec<String>,
}

impl ComparisonKind {
    /// The question that `options` ask by themselves.
    pub fn of_options(options: &Options) -> Result<Self> {
        let [agents, models] = [&options.agents, &options.models].map(|it| distinct(it).len());
        match (agents, models) {
            (_, 2) => Ok(Self::Models),
            (2, 0 | 1) => Ok(Self::Agents),
            (0 | 1, 0 | 1) if options.latest => Ok(Self::Latest),
            _ => Err(Error::input("`compare` needs exactly two things to compare").remedy(
                "give --without SKILL, --base REV, --drift, --latest, or two different --model or --agent",
            )),
        }
    }

    pub(super) fn arms(
        &self,
        project: &Project,
        cases: &[Case],
        options: &Options,
    ) -> Result<Arms> {
        let plans = crate::plan::plan_all(project, cases, options)?;
        if plans.is_empty() && !cases.is_empty() {
            return Err(Error::input("none of the selected cases is for that agent")
                .remedy("choose another agent, or other cases"));
        }
        match self {
            Self::Without(name) => without(project, plans, name),
            Self::Base(revision) => since(project, plans, cases, options, revision),
            Self::Models => {
                let cases = plans.as_chunks().0.to_vec();
                Ok(Arms { names: first_two(&options.models), cases, notes: Vec::new() })
            }
            Self::Agents => of_agents(plans, first_two(&options.agents)),
            Self::Latest => pinned_and_latest(project, plans, cases, options),
        }
    }

    /// Where the replies of a case's two arms come from, if those can answer the question.
    pub(super) fn decisions(
        &self,
        project: &Project,
        [control, candidate]: &[Plan; 2],
        lock: &Lock,
    ) -> Result<[Decision; 2]> {
        let decisions =
            [decision_for(project, control, lock)?, decision_for(project, candidate, lock)?];
        let replies = decisions.each_ref().map(Decision::replies);
        let name = control.case.name();
        match self {
            Self::Models if replies.contains(&Replies::Script) => Err(Error::input(format!(
                "{name} would use its script, which is the same for every model"
            ))
            .remedy("add `--mode live`, or record it with each model")),
            Self::Agents if replies[0] != replies[1] => Err(Error::input(format!(
                "{name} would get a different kind of replies with each agent: {} and {}",
                replies[0], replies[1]
            ))
            .remedy("add `--mode live` or `--mode script`, or record it with each agent")),
            Self::Latest if replies.contains(&Replies::Replay) => Err(Error::input(format!(
                "{name} would be replayed, so both sides of the comparison would get the same \
                 replies"
            ))
            .remedy("add `--mode live`, or replay it for free with `skilljig test --latest`")),
            Self::Without(_) | Self::Base(_) if replies.contains(&Replies::Replay) => {
                Err(no_replay(control))
            }
            _ => Ok(decisions),
        }
    }
}

fn distinct(names: &[String]) -> IndexSet<&String> {
    names.iter().collect()
}

fn first_two(names: &[String]) -> [String; 2] {
    let mut names = distinct(names).into_iter().cloned();
    [(); 2].map(|()| names.next().unwrap_or_default())
}

fn of_agents(plans: Vec<Plan>, names: [String; 2]) -> Result<Arms> {
    let mut arms = Arms { names, cases: Vec::new(), notes: Vec::new() };
    let mut other_models = IndexSet::new();
    for of_case in plans.chunk_by(|one, next| one.case.name() == next.case.name()) {
        let [control, candidate] = of_case else {
            let (name, agent) = (of_case[0].case.name(), of_case[0].agent_name());
            arms.notes
                .push(format!("{name} was left out: of the two agents, it is only for {agent}"));
            continue;
        };
        // The project's `model` is for its default agent only, which is easy to overlook for a preset.
        let is_same_cli = control.agent.profile().cli == candidate.agent.profile().cli;
        if is_same_cli && control.model != candidate.model {
            other_models.insert((&control.model, &candidate.model));
        }
        arms.cases.push([control.clone(), candidate.clone()]);
    }
    for (first, second) in other_models {
        arms.notes.push(format!(
            "the agents also use different models, {first} and {second}; use `--model` to give \
             both the same one"
        ));
    }
    if arms.cases.is_empty() && !plans.is_empty() {
        return Err(Error::input(format!("no case is for both agents\n{}", arms.notes.join("\n")))
            .remedy("choose other agents, or other cases"));
    }
    Ok(arms)
}

fn pinned_and_latest(
    project: &Project,
    plans: Vec<Plan>,
    cases: &[Case],
    options: &Options,
) -> Result<Arms> {
    let names = ["pinned", "latest"].map(str::to_owned);
    let mut arms = Arms { names, cases: Vec::new(), notes: Vec::new() };
    for (pinned, latest) in
        crate::plan::plan_all(project, cases, &options.pinned())?.into_iter().zip(plans)
    {
        if pinned.has_cli_and_tree_of(&latest) {
            let name = latest.case.name();
            arms.notes.push(format!(
                "{name} was left out: it already uses the latest CLI and project files"
            ));
        } else {
            arms.add(project, [(pinned, arm("pinned")), (latest, arm("latest"))], &[])?;
        }
    }
    Ok(arms)
}

/// Like [`Decision::choose`], for a run that needs every case to run and saves no recording.
pub(super) fn decision_for(project: &Project, plan: &Plan, lock: &Lock) -> Result<Decision> {
    if plan.mode == Mode::Record {
        return Err(Error::input("`--mode record` works only with `test` and `bless`")
            .remedy("use `--mode live`"));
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
    let (subject, mut plans) = covering(project, plans, name)?;
    let names = ["without", "with"].map(|word| format!("{word} {}", subject.name));
    let mut arms = Arms { names, cases: Vec::new(), notes: Vec::new() };
    // A plugin or a folder gives each of its cases all of its skills. Those cases would cost money,
    // and dilute the difference.
    let is_about_it = |plan: &Plan| plan.injected.covered.names(&subject.name);
    let others = plans.iter().filter(|plan| !is_about_it(plan)).count();
    if 0 < others && others < plans.len() {
        plans.retain(is_about_it);
        arms.notes.push(format!(
            "left out {} whose `skills` and checks do not name {}",
            counted(others, "case"),
            subject.name
        ));
    }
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
                "git does not track {name}, so its content at {revision} is unknown"
            ))
            .remedy(
                "leave out the cases that test files which git ignores or which are in another \
                 repository",
            ));
        }
        arms.notes.push(format!(
            "{name} did not exist at {revision}, so that side of the comparison runs without it"
        ));
    }
    if differs { arms.unless_empty() } else { Ok(arms) }
}

impl Arms {
    fn unless_empty(self) -> Result<Self> {
        if self.cases.is_empty() {
            return Err(Error::input(format!(
                "no case can show a difference\n{}",
                self.notes.join("\n")
            ))
            .remedy("add a check on the result that the skill should produce"));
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
