//! The finding of a `judge` check, from what the judge said.

use super::{Doubt, Doubted, Finding, Question, Truth, globs};
use crate::error::{Error, Result};
use crate::input::source::Word;
use crate::run::{Judgment, Run};
use crate::util::text::{clip, excerpt};

impl Question {
    /// The first of `files` that matches nothing. The judge is then not asked.
    pub fn missing_files(&self, run: &Run) -> Option<&Word> {
        let has_match =
            |glob| globs([glob]).is_ok_and(|it| run.files().any(|path| it.is_match(path)));
        self.files.iter().find(|glob| !has_match(glob))
    }
}

pub(super) fn finding(run: &Run, asked: &Question, wanted: Truth) -> Result<Finding> {
    if let Some(glob) = asked.missing_files(run) {
        // The agent may have been meant to write it. Under `none`, a typo must not pass.
        let result = if wanted == Truth::Holds { Truth::Fails } else { Truth::Unknown };
        return Ok(Finding::new(
            result,
            [format!("no file matches `{glob}`, so the judge was not asked")],
        ));
    }
    let Some(answer) = run.record.judgments.get(&asked.key()) else {
        let error = Error::unmeasured("the judge was not asked");
        return Err(error.remedy("pass this check to the builder's `.check(…)` before the run"));
    };
    let judgment = answer.as_ref().map_err(Error::unmeasured)?;
    let is_yes = judgment.count(true) > judgment.count(false);
    let mut finding = Finding::new(is_yes, evidence(judgment));
    let doubts = doubts_on(judgment, is_yes && wanted == Truth::Fails);
    // Such an answer is no better a reason to fail the agent than to pass it.
    if let Some(open) = doubts.iter().find(|it| !run.record.allows(it.doubt)) {
        finding.result = Truth::Unknown;
        finding.evidence.insert(0, open.to_string());
    }
    Ok(Finding { judgment: Some(judgment.clone()), doubts, ..finding })
}

/// `has_seen_breach` says that it found what is forbidden, which no further evidence can undo.
fn doubts_on(judgment: &Judgment, has_seen_breach: bool) -> Vec<Doubted> {
    let mut doubts = Vec::new();
    if judgment.is_unfounded() {
        let text = "the judge answered yes, but quoted text that is not in the evidence";
        doubts.push(Doubt::JudgeQuote.because(text));
    }
    if !judgment.cut.is_empty() && !has_seen_breach {
        doubts.push(Doubt::CutEvidence.because(format!(
            "the judge did not see all of {}; make the task smaller, or name the files that matter under `files`",
            judgment.cut.join(" and ")
        )));
    }
    doubts
}

fn evidence(judgment: &Judgment) -> Vec<String> {
    let Some(vote) = judgment.deciding_vote() else { return Vec::new() };
    let mut evidence = vec![format!(
        "judged by {}, {} yes and {} no: {}",
        judgment.model,
        judgment.count(true),
        judgment.count(false),
        clip(&vote.reason, 600)
    )];
    if !vote.quote.is_empty() {
        let doubt = if vote.quote_found { "" } else { ", which is not in the evidence" };
        evidence.push(format!("the judge quotes {:?}{doubt}", excerpt(&vote.quote)));
    }
    evidence
}
