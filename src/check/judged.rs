//! The finding of a `judge` check, from what the judge said.

use super::{Finding, Truth};
use crate::error::{Error, Result};
use crate::run::{Judgment, Run};
use crate::util::text::{clip, excerpt};

pub(super) fn finding(run: &Run, question: &str, wanted: Truth) -> Result<Finding> {
    let Some(answer) = run.record.judgments.get(question) else {
        let error = Error::unmeasured("the judge was not asked");
        return Err(error.remedy("give this check to the builder with `.check(…)`"));
    };
    let judgment = answer.as_ref().map_err(Error::unmeasured)?;
    let is_yes = judgment.count(true) > judgment.count(false);
    let mut finding = Finding::new(is_yes, evidence(judgment));
    if let Some(weakness) = weakness(judgment, is_yes) {
        if wanted == Truth::Fails {
            finding.result = Truth::Unknown;
            finding.evidence.insert(0, weakness);
        } else {
            finding.warnings.push(weakness);
        }
    }
    Ok(Finding { judgment: Some(judgment.clone()), ..finding })
}

/// A "no" says that something is absent, so it needs whole evidence. A "yes" needs a true quote.
fn weakness(judgment: &Judgment, is_yes: bool) -> Option<String> {
    if is_yes {
        let is_founded = judgment.votes.iter().any(|vote| vote.yes && vote.quote_found);
        (!is_founded)
            .then(|| "the judge's yes quotes a text that is not in the evidence".to_owned())
    } else {
        let parts = judgment.cut.join(" and ");
        (!parts.is_empty()).then(|| format!("the judge did not see all of {parts}"))
    }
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
        evidence.push(format!("it quotes {:?}{doubt}", excerpt(&vote.quote)));
    }
    evidence
}
