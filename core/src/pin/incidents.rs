//! Cases with `incident: true`, which the lock remembers until they are retired.

use super::{Incident, Lock};
use crate::case::{self, Case};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::util::text::{command_on, suggestion};

/// Adds the incidents among `cases` to the lock, and gives the ids of those that are new to it.
pub fn guard(project: &Project, cases: &[Case]) -> Result<Vec<String>> {
    let new = unlocked(&Lock::read(project)?, cases);
    let ids = Vec::from_iter(new.iter().map(|(id, _)| id.clone()));
    if !new.is_empty() {
        Lock::update(project, |lock| lock.incidents.extend(new))?;
    }
    Ok(ids)
}

/// The entries that the lock should have for `cases`, and has not.
fn unlocked(lock: &Lock, cases: &[Case]) -> Vec<(String, Incident)> {
    let entries = cases.iter().filter(|case| case.about.incident).filter_map(|case| {
        Some((
            case.name().to_owned(),
            Incident { file: case.origin.file()?.to_owned(), retired: None },
        ))
    });
    entries.filter(|(id, incident)| lock.incidents.get(id) != Some(incident)).collect()
}

/// An error for each incident that the lock lacks, or whose case is gone without having been retired.
pub fn problems(lock: &Lock, cases: &[Case]) -> Vec<Error> {
    let gone =
        lock.incidents.iter().filter(|(id, it)| it.retired.is_none() && !is_guarded(id, cases));
    let error = |(id, incident): (&String, &Incident)| {
        Error::input(format!("{id}: the case for this incident is no longer in {}", incident.file))
            .remedy(format!(
                "restore the case, or run `{}`",
                command_on("retire", id, "--reason \"…\"")
            ))
    };
    let unguarded = unlocked(lock, cases).into_iter().map(|(id, _)| {
        Error::input(format!("{id}: this incident is not in the lock yet"))
            .remedy("run `skilljig bless`")
    });
    gone.map(error).chain(unguarded).collect()
}

fn is_guarded(id: &str, cases: &[Case]) -> bool {
    cases.iter().any(|case| case.about.incident && case.name() == id)
}

pub fn retire(project: &Project, id: &str, reason: &str) -> Result<()> {
    let known = Lock::read(project)?.incidents;
    if !known.contains_key(id) {
        let error = Error::input(format!("the lock has no incident `{id}`"));
        return Err(error.remedy(suggestion(id, known.keys())));
    }
    if is_guarded(id, &case::discover(project)?) {
        return Err(Error::input(format!(
            "cannot retire the incident {id}, because its case still exists"
        ))
        .remedy("first remove the case, or remove `incident: true` from it"));
    }
    if reason.trim().is_empty() {
        return Err(
            Error::input("the reason is empty").remedy("say why the case is no longer needed")
        );
    }
    Lock::update(project, |lock| {
        if let Some(incident) = lock.incidents.get_mut(id) {
            incident.retired = Some(reason.trim().to_owned());
        }
    })
}
