//! What an experiment changes in a plan, as data. It can so be done again in a Rust test's process.

use serde::{Deserialize, Serialize};

use super::{Plan, as_arm};
use crate::error::Result;
use crate::input::bundle::File;
use crate::pin::Subject;
use crate::project::Project;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variation {
    /// `None` for the plan as it is.
    pub arm: Option<String>,
    /// The revision from which skills and instructions come. The plan must be made from that.
    pub base: Option<String>,
    /// What the control of a comparison does without.
    pub absent: Vec<Subject>,
    pub is_control: bool,
    pub edits: Vec<Edit>,
}

/// Another text for one file of a subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub subject: Subject,
    /// In the subject.
    pub path: String,
    pub text: String,
}

impl Variation {
    /// The variant of `plan`, and a note for each check that had to be left out of it.
    pub fn applied_to(&self, mut plan: Plan, project: &Project) -> Result<(Plan, Vec<String>)> {
        let Some(arm) = &self.arm else { return Ok((plan, Vec::new())) };
        let mut notes = Vec::new();
        if !self.absent.is_empty() {
            for subject in &self.absent {
                plan.ignore_use_of(subject);
            }
            let mut control = plan.clone();
            for subject in &self.absent {
                control.withdraw(subject);
            }
            notes = plan.leave_out_checks_beyond(&control);
            if self.is_control {
                plan = Plan { case: plan.case, withheld: plan.withheld, ..control };
            }
        }
        for Edit { subject, path, text } in &self.edits {
            if let Some(old) = subject.content(project)?.get(path) {
                plan.substitute(subject, path, old, &File::new(text.clone(), old.kind));
            }
        }
        Ok((as_arm(Plan { variation: self.clone(), ..plan }, arm, project), notes))
    }
}
