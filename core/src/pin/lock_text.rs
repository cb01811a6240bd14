//! The text of skilljig.lock, which is laid out for git.
//!
//! Git merges two changes only if an unchanged line lies between them. So all that the lock says of a
//! file stands on one line, with a blank line before the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use toml::ser::Error;

use super::lock::{Deferral, Pin};
use super::{Evidence, Lock, SubjectKind};
use crate::legacy;

pub(super) const VERSION: u32 = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredPin {
    kind: SubjectKind,
    files: BTreeMap<String, StoredFile>,
    #[serde(default)]
    deferred: legacy::lock::DeferralsApart,
    #[serde(default)]
    evidence: Vec<Evidence>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a SHA-256, or a table with `sha256` or `deferred`")]
enum StoredFile {
    Digest(String),
    Details(Details),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Details {
    /// `None` if the file is deleted.
    sha256: Option<String>,
    trimmed: Option<String>,
    /// With spaces between them.
    same_as: Option<String>,
    /// The reason.
    deferred: Option<String>,
    earlier: Option<String>,
}

impl From<StoredPin> for Pin {
    fn from(StoredPin { kind, files, deferred, evidence }: StoredPin) -> Self {
        let (digests, trimmed, same_as) = Default::default();
        let mut pin = Self { kind, files: digests, trimmed, same_as, deferred, evidence };
        for (name, file) in files {
            let Details { sha256, trimmed, same_as, deferred, earlier } = match file {
                StoredFile::Digest(digest) => {
                    Details { sha256: Some(digest), ..Details::default() }
                }
                StoredFile::Details(details) => details,
            };
            pin.files.extend(sha256.map(|it| (name.clone(), it)));
            pin.trimmed.extend(trimmed.map(|it| (name.clone(), it)));
            let hashes = same_as.map(|it| it.split(' ').map(str::to_owned).collect());
            pin.same_as.extend(hashes.map(|it| (name.clone(), it)));
            pin.deferred.extend(deferred.map(|reason| (name, Deferral { reason, earlier })));
        }
        pin
    }
}

pub(super) fn of(lock: &Lock) -> Result<String, Error> {
    let mut text = format!("# Written by `skilljig bless`. Commit it.\nversion = {VERSION}\n");
    if !lock.agents.is_empty() {
        text += &format!("\n{}", toml::to_string(&within("agents", &lock.agents))?);
    }
    for (name, pin) in &lock.pins {
        let table = format!("pins.{}", key(name)?);
        let kind = toml::to_string(&within("kind", pin.kind))?;
        text += &format!("\n[{table}]\n{kind}\n[{table}.files]\n");
        let files = pin.files.keys().chain(pin.deferred.keys());
        for (place, file) in BTreeSet::from_iter(files).into_iter().enumerate() {
            let gap = if place > 0 { "\n" } else { "" };
            text += &format!("{gap}{} = {}\n", key(file)?, value_of(pin, file));
        }
        if !pin.evidence.is_empty() {
            let evidence = within("pins", within(name, within("evidence", &pin.evidence)));
            text += &format!("\n{}", toml::to_string(&evidence)?);
        }
    }
    if !lock.incidents.is_empty() {
        text += &format!("\n{}", toml::to_string(&within("incidents", &lock.incidents))?);
    }
    Ok(text)
}

fn value_of(pin: &Pin, file: &str) -> String {
    let deferral = pin.deferred.get(file);
    let same_as = pin.same_as.get(file).map(|it| Vec::from_iter(it.iter().cloned()).join(" "));
    let fields = [
        ("deferred", deferral.map(|it| &it.reason)),
        ("sha256", pin.files.get(file)),
        ("earlier", deferral.and_then(|it| it.earlier.as_ref())),
        ("trimmed", pin.trimmed.get(file)),
        ("same_as", same_as.as_ref()),
    ];
    let fields =
        fields.into_iter().filter_map(|(name, it)| Some((name, toml::Value::from(&**it?))));
    match &Vec::from_iter(fields)[..] {
        [("sha256", digest)] => digest.to_string(),
        fields => {
            let pairs = fields.iter().map(|(name, value)| format!("{name} = {value}"));
            format!("{{ {} }}", Vec::from_iter(pairs).join(", "))
        }
    }
}

/// `name`, in quotes if TOML needs them.
fn key(name: &str) -> Result<String, Error> {
    let line = toml::to_string(&within(name, 0))?;
    Ok(line.trim_end_matches(" = 0\n").to_owned())
}

fn within<T: Serialize>(name: &str, value: T) -> BTreeMap<&str, T> {
    [(name, value)].into()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn lock(name: &str) -> Lock {
        let evidence = json!({
            "case": "a", "agent": "claude", "model": "m", "replies": "live", "passed": 3, "trials": 3,
            "used": {"sent": ["a.md"]},
        });
        let files = json!({"a.md": "1", "b.md": "2", name: {"sha256": "3", "trimmed": "4", "same_as": "5 6"}});
        let pin = json!({"kind": "skill", "files": files, "evidence": [evidence]});
        let incidents = json!({name: {"file": "evals/a.yaml"}});
        serde_json::from_value(json!({"version": 4, "pins": {name: pin}, "incidents": incidents}))
            .unwrap()
    }

    fn with_deferral(mut lock: Lock, file: &str, reason: &str) -> Lock {
        for pin in lock.pins.values_mut() {
            let earlier = pin.files.insert(file.to_owned(), "new".to_owned());
            pin.deferred.insert(file.to_owned(), Deferral { reason: reason.to_owned(), earlier });
        }
        lock
    }

    #[rstest]
    #[case("plain")]
    #[case("it's \"ë\" = 0\n[pins] \\ \u{1b}")]
    fn a_lock_reads_back_whatever_its_names_and_reasons_are(#[case] text: &str) {
        let mut lock = with_deferral(lock(text), "a.md", text);
        let deferral = Deferral { reason: text.to_owned(), earlier: None };
        lock.pins.insert("gone.md".to_owned(), Pin::of_deletion("gone.md", deferral));
        let read: Lock = toml::from_str(&of(&lock).unwrap()).unwrap();
        assert_eq!((read.pins, read.incidents), (lock.pins, lock.incidents));
    }

    #[test]
    fn git_merges_deferrals_of_neighbouring_files() {
        let folder = tempfile::tempdir().unwrap();
        let ours = || with_deferral(lock("s"), "a.md", "ours");
        let theirs = with_deferral(lock("s"), "b.md", "theirs");
        for (name, lock) in [("ours", ours()), ("base", lock("s")), ("theirs", theirs)] {
            std::fs::write(folder.path().join(name), of(&lock).unwrap()).unwrap();
        }
        let mut git = Command::new("git");
        git.args(["merge-file", "--stdout", "ours", "base", "theirs"]).current_dir(&folder);
        let merged = String::from_utf8(git.output().unwrap().stdout).unwrap();
        assert_eq!(merged, of(&with_deferral(ours(), "b.md", "theirs")).unwrap());
    }

    #[test]
    fn a_wrong_entry_for_a_file_says_what_it_must_be() {
        let text = "version = 4\n[pins.s]\nkind = 'skill'\n[pins.s.files]\nnotes = 1";
        let error = crate::input::source::Source::new("lock", text).toml::<Lock>().err().unwrap();
        assert_eq!(
            error.cause(),
            "`notes` must be a SHA-256, or a table with `sha256` or `deferred`"
        );
    }
}
