//! Resolving merge conflicts in the lock and in recordings, which nobody can do by hand.
//!
//! Only whole pins and whole recordings are kept, since a mixture of two was never tested.

use std::path::Path;

use super::lock::Pin;
use super::{Lock, Subject};
use crate::error::{Error, Result};
use crate::input::conflict;
use crate::input::source::Source;
use crate::project::Project;
use crate::recording::Recording;
use crate::run::Replies;
use crate::util::stored::write_atomically;
use crate::util::text::shell_quote;

/// Gives a line on each file that it resolved.
pub fn resolve_conflicts(project: &Project) -> Result<Vec<String>> {
    let mut resolved = Vec::new();
    if let Some([ours, theirs]) = sides(project, &project.lock()) {
        let name = project.shown(&project.lock());
        let read = |text: &str| {
            let lock = Source::new(&name, text).toml::<Lock>();
            lock.map_err(|error| {
                error.remedy(format!(
                    "keep one branch's version of the lock, for example with `git checkout \
                     --ours {}`",
                    shell_quote(&name)
                ))
            })
        };
        joined(project, read(&ours)?, read(&theirs)?).write(project)?;
        resolved.push(format!("{name}: merged the pins and incidents from both branches"));
    }
    for path in Recording::all_files(project) {
        let Some([ours, theirs]) = sides(project, &path) else { continue };
        let name = project.shown(&path);
        let mut sides = [("our", ours), ("their", theirs)].into_iter();
        let Some((whose, text)) = sides.find(|(_, text)| Recording::is_whole(text)) else {
            return Err(Error::input(format!(
                "neither version of {name} in the merge conflict is a complete recording"
            ))
            .remedy(
                "restore one with `git checkout BRANCH -- FILE`, or delete the file and run \
                 again with `--mode record`",
            ));
        };
        write_atomically(&path, text.as_bytes())?;
        resolved.push(format!(
            "{name}: kept {whose} version of the recording; the next replay will show whether it \
             is stale"
        ));
    }
    Ok(resolved)
}

/// During a merge, git has each side whole. Between the markers, the lines that did not clash are mixed.
fn sides(project: &Project, path: &Path) -> Option<[String; 2]> {
    let [ours, theirs] = conflict::sides(path)?;
    let staged = |stage| project.text_at(stage, &project.shown(path));
    Some([staged(":2").unwrap_or(ours), staged(":3").unwrap_or(theirs)])
}

fn joined(project: &Project, mut ours: Lock, theirs: Lock) -> Lock {
    for (name, pin) in theirs.pins {
        let today = Subject::current(project, &name, pin.kind).ok();
        let Some(own) = ours.pins.remove(&name) else {
            ours.pins.insert(name, pin);
            continue;
        };
        // One that holds for today's files, and then one that rests on a model.
        let worth = |pin: &Pin| {
            let is_current = today.as_ref().map_or(pin.is_deletion(), |it| pin.is_of(it));
            (is_current, pin.evidence.iter().filter(|it| it.replies != Replies::Script).count())
        };
        let (mut kept, other) = if worth(&pin) > worth(&own) { (pin, own) } else { (own, pin) };
        if let Some(today) = &today {
            take_deferrals(&mut kept, other, today);
        }
        ours.pins.insert(name, kept);
    }
    for (id, incident) in theirs.incidents {
        if incident.retired.is_some() || !ours.incidents.contains_key(&id) {
            ours.incidents.insert(id, incident);
        }
    }
    for (name, cli) in theirs.agents {
        ours.agents.entry(name).or_insert(cli);
    }
    ours
}

/// Gives `pin` each deferral of `other` that is of today's content. A deferral claims no test.
fn take_deferrals(pin: &mut Pin, mut other: Pin, today: &Subject) {
    for (file, deferral) in other.deferred {
        let Some(digest) = other.files.remove(&file) else { continue };
        if today.files.get(&file) == Some(&digest) && pin.files.get(&file) != Some(&digest) {
            pin.same_as.remove(&file);
            pin.trimmed.remove(&file);
            pin.trimmed.extend(other.trimmed.remove_entry(&file));
            pin.files.insert(file.clone(), digest);
            pin.deferred.insert(file, deferral);
        }
    }
}
