//! The cases that are known to fail, and for how long they have been left so.

use std::fmt;
use std::time::SystemTime;

use serde::Serialize;

use crate::case::{Case, Origin};
use crate::project::Project;
use crate::util::text::counted;

const SECONDS_A_DAY: u64 = 24 * 60 * 60;

#[derive(Serialize)]
pub(crate) struct KnownFailure {
    pub id: String,
    reason: String,
    owner: Option<String>,
    /// Since the line with the reason was written. `None` if git does not know the file.
    days: Option<u64>,
}

impl KnownFailure {
    /// Those among `cases`, the oldest first.
    pub fn among(project: &Project, cases: &[Case]) -> Vec<Self> {
        let mut all = Vec::from_iter(cases.iter().filter_map(|case| Self::of(project, case)));
        all.sort_by_key(|failure| std::cmp::Reverse(failure.days));
        all
    }

    fn of(project: &Project, case: &Case) -> Option<Self> {
        Some(Self {
            id: case.name().to_owned(),
            reason: case.about.known_failure.as_ref()?.text.clone(),
            owner: case.about.owner.clone(),
            days: days_as_known_failure(project, case),
        })
    }
}

fn days_as_known_failure(project: &Project, case: &Case) -> Option<u64> {
    let Origin::File(source) = &case.origin else { return None };
    let line = source.line_of(case.about.known_failure.as_ref()?.span.as_ref()?.start);
    let written = project.time_of_line(&source.name, line)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    Some(now.saturating_sub(written) / SECONDS_A_DAY)
}

impl fmt::Display for KnownFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let owner = self.owner.as_ref().map_or("no owner".into(), |name| format!("owner: {name}"));
        let age = match self.days {
            Some(days) => format!("for {}", counted(days as usize, "day")),
            None => "not committed".to_owned(),
        };
        write!(f, "{}: {} ({owner}; {age})", self.id, self.reason)
    }
}
