//! One recorded trial, and how a replay of it can differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::quotes::{self, Quote};
use crate::agent::traffic::Traffic;
use crate::legacy;
use crate::protocol::Reply;
use crate::run::{CallStatus, Ending, PersonaReply, Run, ToolCall};
use crate::util::stored::is_default;

/// A hash of each thing that the model was sent, by a name that a user understands.
pub type Inputs = BTreeMap<String, String>;

/// The exit codes of each script under test that ran, by its path. A pipe hides them from `endings`.
pub type ScriptExits = BTreeMap<String, BTreeSet<i32>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedTrial {
    /// Tells it from every other trial.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    /// By the checks as they were then.
    pub passed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fell_short: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_subscription: bool,
    pub inputs: Inputs,
    /// In the order of their requests.
    pub replies: Vec<RecordedReply>,
    /// How each tool call ended that did not simply succeed, by its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endings: BTreeMap<String, String>,
    /// `None` where they were not recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scripts: Option<ScriptExits>,
    /// The replies of the model that played the user, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub persona: Vec<PersonaReply>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedReply {
    pub lane: String,
    /// How many requests had arrived when this reply ended, if later ones were among them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<usize>,
    pub reply: Reply,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quotes: Vec<Quote>,
}

/// How a replay differed from its recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Drift {
    /// The model would have been sent something else, so its replies mean nothing.
    Inputs(Vec<String>),
    /// The same replies had another effect.
    Effects(Vec<String>),
}

impl Drift {
    pub fn differences(&self) -> &[String] {
        let (Self::Inputs(differences) | Self::Effects(differences)) = self;
        differences
    }
}

impl RecordedReply {
    /// The reply, with this run's ids and paths in place of the recorded ones.
    pub fn reply_for(&self, log: &Traffic) -> Reply {
        quotes::updated(&self.reply, &self.quotes, log)
    }
}

fn listed(codes: &BTreeSet<i32>) -> String {
    Vec::from_iter(codes.iter().map(i32::to_string)).join(" and ")
}

fn ending_of(call: &ToolCall) -> String {
    call.status.describe(call.exit)
}

impl RecordedTrial {
    /// The cause of a replay that asked for more than was recorded.
    pub const EXHAUSTED: &str = "the agent asked for a reply that the recording does not have";

    pub fn of(
        log: &Traffic,
        run: &Run,
        inputs: Inputs,
        scripts: ScriptExits,
        passed: bool,
    ) -> Self {
        let answered =
            || log.exchanges.iter().filter_map(|exchange| Some((exchange, exchange.reply()?)));
        let replies = answered().enumerate().map(|(place, (exchange, reply))| {
            let arrived = log.exchanges[..exchange.arrived_meanwhile]
                .iter()
                .filter(|other| other.reply().is_some())
                .count();
            let earlier: Vec<&Reply> = answered().take(place).map(|(_, reply)| reply).collect();
            let after = (arrived > place + 1).then_some(arrived);
            let quotes = quotes::find(reply, &earlier, log);
            RecordedReply { lane: exchange.lane.clone(), after, reply: reply.clone(), quotes }
        });
        let unusual = run.tools().iter().filter(|call| call.status != CallStatus::Succeeded);
        Self {
            id: String::new(),
            passed,
            fell_short: if let Ending::FellShort(reason) = &run.record.ending {
                Some(reason.clone())
            } else {
                None
            },
            by_subscription: false,
            inputs,
            replies: replies.collect(),
            endings: unusual.map(|call| (call.id.clone(), ending_of(call))).collect(),
            scripts: Some(scripts),
            persona: run.record.persona.clone(),
        }
    }

    /// `unused` replies were never asked for.
    pub fn drift(
        &self,
        run: &Run,
        inputs: &Inputs,
        scripts: &ScriptExits,
        unused: usize,
    ) -> Option<Drift> {
        let mut changes = Vec::new();
        let mut effects = Vec::new();
        for call in run.tools().iter().filter(|call| !legacy::recording::was_unlogged(self, call)) {
            let then = self.endings.get(&call.id).map_or("succeeded", String::as_str);
            let now = ending_of(call);
            if then != now && then != "unfinished" {
                effects.push(format!(
                    "tool call {} ({}) ended differently: recorded {then}, now {now}",
                    call.number,
                    call.label()
                ));
            }
        }
        for (script, then) in self.scripts.iter().flatten() {
            if let Some(now) = scripts.get(script).filter(|now| *now != then) {
                let [then, now] = [then, now].map(listed);
                effects
                    .push(format!("{script} ended differently: recorded exit {then}, now {now}"));
            }
        }
        let went_otherwise = unused > 0 || !effects.is_empty();
        for (name, recorded) in &self.inputs {
            match inputs.get(name) {
                Some(current) if current == recorded => {}
                Some(_) => changes.push(format!("{name} changed")),
                // A replay that went another way need not have sent everything.
                None if went_otherwise => effects.push(format!("{name} was not sent to the model")),
                None => changes.push(format!("{name} is no longer sent to the model")),
            }
        }
        // A recorded trial that was cut short may have gone further this time.
        if self.fell_short.is_none() {
            let new = inputs.keys().filter(|name| !self.inputs.contains_key(*name));
            changes.extend(new.map(|name| format!("{name} is now sent to the model")));
        }
        if !changes.is_empty() {
            return Some(Drift::Inputs(changes));
        }
        effects.extend(
            (unused > 0).then(|| format!("the agent left {unused} of the recorded replies unused")),
        );
        (!effects.is_empty()).then_some(Drift::Effects(effects))
    }
}
