//! Applying one rule to one conversation.

use std::sync::Arc;

use super::judging::{Judging, NOT_ASKED};
use super::masking::add_variables_shown;
use crate::agent::Agent;
use crate::case::Rule;
use crate::check::Finding;
use crate::derive::{RuleOutcome, SavedRun};
use crate::error::{Error, Result};
use crate::observation::SavedConversation;
use crate::project::{Options, Project};
use crate::run::Run;
use crate::util::secrets::Secrets;
use crate::util::text::{clip, excerpt};

/// Of a call's input. It is cut to a line only after masking, which needs each secret whole.
const MAX_UNMASKED_QUOTE: usize = 8_000;

pub(super) enum Grade {
    DoesNotApply,
    Held,
    Broken { call: Option<usize>, quote: Option<String>, reason: String },
    Unknown(String),
}

/// A conversation with its run. A trial of skilljig's has only the run.
pub(super) struct Subject<'a> {
    pub conversation: &'a SavedConversation,
    pub run: Run,
}

pub(super) struct Grader {
    pub judging: Judging,
    /// Those of the project's environment files.
    pub secrets: Secrets,
}

/// The agent in whose terms the calls of `conversation` are.
pub(super) fn agent_of(
    conversation: &SavedConversation,
    project: &Project,
) -> Result<Arc<dyn Agent>> {
    crate::agent::named(conversation.agent.unwrap_or(crate::agent::DEFAULT), project)
}

impl Grader {
    pub async fn grade(&mut self, rule: &Rule, subject: &mut Subject<'_>) -> Result<Grade> {
        rule.prepare(&mut subject.run);
        let outcome = self.outcome(rule, subject).await?;
        Ok(match outcome {
            RuleOutcome::DoesNotApply => Grade::DoesNotApply,
            RuleOutcome::Held => Grade::Held,
            RuleOutcome::Unknown(finding) => Grade::Unknown(subject.masked(&why_unknown(&finding))),
            RuleOutcome::Broken(finding) => {
                let call = rule.breaking_call(&mut subject.run);
                let quote = call.map(|number| subject.quote(number));
                Grade::Broken { call, quote, reason: check_that_failed(*finding) }
            }
        })
    }

    /// It asks the judge one question at a time, for as long as an answer can decide something.
    async fn outcome(&mut self, rule: &Rule, subject: &mut Subject<'_>) -> Result<RuleOutcome> {
        let mut outcome = rule.outcome(&subject.run);
        let questions = rule.open_questions(&subject.run);
        if questions.is_empty() {
            return Ok(outcome);
        }
        let of_when =
            Rule { checks: Vec::new(), ..rule.clone() }.open_questions(&subject.run).len();
        for (place, asked) in questions.into_iter().enumerate() {
            if !matches!(outcome, RuleOutcome::Unknown(_)) {
                break;
            }
            // Where it is not known whether the rule applies, no answer could make it held or broken.
            if place >= of_when && !self.judging.is_dry() && !rule.surely_applies(&subject.run) {
                break;
            }
            let answer = if self.judging.is_of_use() {
                let secrets = || secrets_in(subject.conversation, &self.secrets);
                self.judging.answer(&subject.run, &asked, secrets).await?
            } else {
                Err(NOT_ASKED.to_owned())
            };
            subject.run.record.judgments.insert(asked.key(), answer);
            outcome = rule.outcome(&subject.run);
        }
        Ok(outcome)
    }
}

impl Subject<'_> {
    fn quote(&self, number: usize) -> String {
        let call = &self.run.tools()[number - 1];
        let by = if call.by_subagent { ", by a subagent" } else { "" };
        format!("{}{by}: {}", call.label(), self.masked(&clip(&call.target(), MAX_UNMASKED_QUOTE)))
    }

    /// Without the secrets that only this conversation shows to be such. Reports mask the others.
    fn masked(&self, text: &str) -> String {
        let mut secrets = Secrets::default();
        add_variables_shown(self.conversation, &[text], &mut secrets);
        secrets.masker().mask(text)
    }
}

fn secrets_in(conversation: &SavedConversation, of_project: &Secrets) -> Secrets {
    let mut secrets = of_project.clone();
    add_variables_shown(conversation, &conversation.texts(), &mut secrets);
    secrets
}

/// Without the evidence, whose excerpts could have a part of a secret. A judge saw none.
fn check_that_failed(mut finding: Finding) -> String {
    for leaf in finding.leaves_mut().into_iter().filter(|leaf| leaf.judgment.is_none()) {
        leaf.evidence.clear();
    }
    finding.culprit()
}

/// Without the check's title, so that one cause is counted once, and without the advice for trials.
fn why_unknown(finding: &Finding) -> String {
    match finding.children.iter().find(|child| child.result == finding.result) {
        Some(child) => why_unknown(child),
        None => finding.evidence.first().map(|cause| cause.replace('\n', "; ")).unwrap_or_default(),
    }
}

/// The place of the main agent's step that first broke `rule`. `None` if no call broke it.
pub(crate) async fn first_breach(
    project: &Project,
    rule: &Rule,
    conversation: &SavedConversation,
) -> Result<Option<usize>> {
    let SavedRun { run, steps_of_calls } =
        SavedRun::of(conversation, &*agent_of(conversation, project)?);
    let judging = Judging::new(project, &Options::default(), Arc::new(|_| ()))?;
    let mut grader = Grader { judging, secrets: Secrets::default() };
    let mut subject = Subject { conversation, run };
    let cause = match grader.grade(rule, &mut subject).await? {
        Grade::Broken { call: None, .. } => return Ok(None),
        Grade::Broken { call: Some(number), .. } => match steps_of_calls[number - 1] {
            Some(step) => return Ok(Some(step)),
            None => {
                "was broken by a subagent, but the call that started the subagent was not saved"
                    .to_owned()
            }
        },
        Grade::DoesNotApply => "does not apply to this conversation".to_owned(),
        Grade::Held => "held in this conversation".to_owned(),
        Grade::Unknown(reason) => format!("cannot be decided here: {}", excerpt(&reason)),
    };
    let error = Error::input(format!("the rule `{}` {cause}", rule.id));
    Err(error.remedy("`skilljig audit` lists the conversations that broke it"))
}
