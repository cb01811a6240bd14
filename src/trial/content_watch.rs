//! Looking at the workspace between the agent's calls, for `ever_contained`.
//!
//! The agent waits for a look after each shell, and before each reply of the model. Two calls of
//! file tools in one reply have no look between them, so their texts are taken from the tool log.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Trial;
use crate::check::{Check, Kind, Lookout};
use crate::error::Result;
use crate::plan::Plan;
use crate::run::{CallStatus, Sightings, Tool, ToolCall, Tree};
use crate::sandbox::{Listing, Relay};
use crate::util::text::{pattern, resolve_path};

#[derive(Default)]
pub(super) struct ContentWatch {
    lookouts: Vec<Lookout>,
    /// The files at the last look.
    last: Listing,
    /// Holds those that have changed since, for the time of a look.
    archive: PathBuf,
    calls_read: usize,
}

pub(super) fn lookouts(plan: &Plan) -> Vec<Lookout> {
    let checks = plan.case.all_checks();
    // The planner has refused a check that is not valid.
    let lookouts = Check::leaves(&checks).filter_map(|check| match &check.what {
        Kind::EverContained(text) => Lookout::new(text).ok(),
        _ => None,
    });
    lookouts.collect()
}

impl ContentWatch {
    pub fn new(trial: &Trial) -> Self {
        Self {
            lookouts: lookouts(&trial.plan),
            archive: trial.dir.join("between.tar"),
            ..Self::default()
        }
    }

    pub fn is_on(&self) -> bool {
        !self.lookouts.is_empty()
    }

    /// Takes the workspace as it is now for no work of the agent's.
    pub async fn start(&mut self, relay: &Relay) -> Result<()> {
        if self.is_on() {
            self.last = self.listing(relay).await?;
        }
        Ok(())
    }

    pub async fn look(&mut self, relay: &Relay, when: &str) -> Result<()> {
        let now = self.listing(relay).await?;
        if self.last.differing(&now).is_empty() {
            return Ok(());
        }
        let layer = relay.pack(&self.last, &now, &self.archive).await?;
        let changed = Tree::default().with(&layer, &self.archive)?;
        for path in changed.paths() {
            self.show(path, &changed.read(path), when);
        }
        self.last = now;
        drop(changed);
        let _ = std::fs::remove_file(&self.archive);
        Ok(())
    }

    /// All that was seen, by the key of its check, with what the file tools among `calls` wrote.
    pub fn sightings(&mut self, plan: &Plan, calls: &[ToolCall]) -> BTreeMap<String, Sightings> {
        let new = calls.iter().skip(std::mem::replace(&mut self.calls_read, calls.len()));
        for call in new.filter(|call| has_written(call)) {
            for (path, text) in call.texts_written() {
                let absolute = resolve_path(&plan.cwd, &path);
                if let Some(path) = plan.in_workspace(&absolute) {
                    let when = format!("written by tool call {} ({})", call.number, call.label());
                    self.show(path, &Ok(new_text(call, &text).into_bytes()), &when);
                }
            }
        }
        self.lookouts.iter().map(|it| (it.key.clone(), it.sightings.clone())).collect()
    }

    fn show(&mut self, path: &str, content: &std::io::Result<Vec<u8>>, when: &str) {
        for lookout in &mut self.lookouts {
            lookout.look_at(path, content, when);
        }
    }

    async fn listing(&self, relay: &Relay) -> Result<Listing> {
        Ok(relay.listing().await?.filtered(|path| self.lookouts.iter().any(|it| it.is_about(path))))
    }
}

fn has_written(call: &ToolCall) -> bool {
    matches!(call.tool, Some(Tool::Write | Tool::Edit)) && call.status == CallStatus::Succeeded
}

/// Of a patch, only the lines that it adds.
fn new_text(call: &ToolCall, text: &str) -> String {
    if !call.input.to_string().contains("*** Begin Patch") {
        return text.to_owned();
    }
    pattern!(r"(?m)^\+(.*\n?)").captures_iter(text).map(|line| line[1].to_owned()).collect()
}
