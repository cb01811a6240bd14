//! Running an imported task's verifier, so that the reward is its own and not the agent's.
//!
//! The agent may be root in the same container. Its processes have ended by now, what it left in
//! the verifier's folders is removed, and the programs that the verifier runs are compared with
//! those that were there before it started.

use indexmap::IndexSet;
use serde_json::Value;

use crate::case::Task;
use crate::error::Result;
use crate::gateway::Gateway;
use crate::input::bundle::Bundle;
use crate::plan::{Plan, PlannedTask};
use crate::run::{CommandOutput, Doubt, Run};
use crate::sandbox::{Exec, Relay};
use crate::trial::sandbox::files::{read_start_of, unpack};
use crate::trial::sandbox::proxy_variables;
use crate::util::shell;
use crate::util::text::{decode, excerpt, pattern};

/// What is used here to place the verifier, start it and read its reward.
const OWN_PROGRAMS: [&str; 8] = ["/usr/bin/env", "sh", "bash", "rm", "mkdir", "ls", "tar", "head"];
const MAX_PROGRAMS: usize = 500;
/// A user who is not root can empty these folders, and not remove them.
const EMPTY: &str =
    r#"for it; do rm -rf "$it"; mkdir -p "$it" && [ -z "$(ls -A "$it")" ] || exit; done"#;

pub struct Verifier<'a> {
    plan: &'a Plan,
    task: &'a PlannedTask,
    stage: usize,
    relay: &'a Relay,
    gateway: &'a Gateway,
    programs: Vec<String>,
    /// One for each program, from before the agent's work.
    identities: Vec<Option<String>>,
}

impl<'a> Verifier<'a> {
    /// To be called before the agent works on `stage`. `None` if the plan is of no task.
    pub async fn before(
        stage: usize,
        plan: &'a Plan,
        relay: &'a Relay,
        gateway: &'a Gateway,
    ) -> Result<Option<Self>> {
        let Some(task) = plan.task.as_deref() else { return Ok(None) };
        let programs = programs_of(&task.stages[stage].verifier);
        let identities = relay.identify(&programs).await?;
        Ok(Some(Self { plan, task, stage, relay, gateway, programs, identities }))
    }

    pub async fn run(&self, run: &Run) -> Result<CommandOutput> {
        let mut doubts = Vec::new();
        let now = self.relay.identify(&self.programs).await?;
        for (program, (before, now)) in self.programs.iter().zip(self.identities.iter().zip(&now)) {
            if before.is_some() && before != now {
                let fault = format!(
                    "`{program}` was replaced during the task, so no reward can be trusted"
                );
                return Ok(CommandOutput { fault: Some(fault), ..CommandOutput::default() });
            }
            if before != now && !run.record.is_of_solution {
                let text = format!("the verifier may run `{program}`, which the agent added");
                doubts.push(Doubt::ChangedTests.because(text));
            }
        }
        let place = self.task.written.verifier_place;
        self.empty(&[place, Task::REWARD_FOLDER]).await?;
        unpack(self.relay, &self.task.stages[self.stage].verifier, place).await?;
        let output = self.run_script().await?;
        // The agent works again in the next stage.
        self.empty(&[place, Task::REWARD_FOLDER]).await?;
        Ok(CommandOutput { doubts, ..output })
    }

    async fn run_script(&self) -> Result<CommandOutput> {
        let Self { plan, task, gateway, .. } = self;
        let mut exec = script(plan, task.written.verifier_place, Task::VERIFIER_SCRIPT);
        exec.timeout = task.written.stages[self.stage].verifier_timeout;
        // The proxy is set even if no host is allowed, so that we see which hosts the verifier wants.
        exec.env.extend(proxy_variables(plan, &task.verifier_network));
        exec.env.extend(task.stages[self.stage].verifier_env.clone());

        let earlier = EarlierTraffic::of(gateway);
        gateway.allow(&task.verifier_network);
        let output = self.relay.run(&exec).await;
        gateway.allow(&plan.network);
        let output = output?;

        let reward = self.reward().await?;
        let is_full = reward.as_ref().is_ok_and(|reward| *reward >= 1.0);
        let fault = if output.timed_out {
            Some("the verifier ran out of time".to_owned())
        } else if !is_full && let Some(lack) = earlier.lack_of_network(gateway) {
            Some(lack)
        } else if output.code != 0 && task.written.verifier_must_succeed {
            Some(format!("the verifier exited with {}, which means that it is broken", output.code))
        } else {
            reward.clone().err()
        };
        Ok(CommandOutput {
            exit: (!output.timed_out).then_some(output.code),
            stdout: task.masker.mask(&decode(&output.stdout)),
            stderr: task.masker.mask(&decode(&output.stderr)),
            score: reward.ok(),
            fault,
            ..CommandOutput::default()
        })
    }

    /// The inner `Err` says why the verifier left no usable reward.
    async fn reward(&self) -> Result<Result<f64, String>> {
        let files = &self.task.stages[self.stage].verifier;
        let names =
            |name: &str| files.iter().any(|(_, file)| decode(file.content()).contains(name));
        // The tests may run the agent's code, which could write the file that wins.
        let may_write_json = names("reward.json") || !names("reward.txt");
        let folder = Task::REWARD_FOLDER;
        if may_write_json
            && let Some(text) = read_start_of(self.relay, &format!("{folder}/reward.json")).await?
        {
            return Ok(reward_in_json(&text).ok_or_else(|| unreadable("reward.json", &text)));
        }
        Ok(match read_start_of(self.relay, &format!("{folder}/reward.txt")).await? {
            Some(text) => {
                let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite());
                number.ok_or_else(|| unreadable("reward.txt", &text))
            }
            None => Err(format!("the verifier wrote no reward to {folder}")),
        })
    }

    async fn empty(&self, folders: &[&str]) -> Result<()> {
        let empty = Exec::new(["sh", "-c", EMPTY, "sh"].iter().chain(folders).copied());
        let empty = Exec { cwd: "/".to_owned(), ..empty };
        self.relay.require("empty the verifier's folders", &empty).await.map(drop)
    }
}

/// A task's script `name` in the folder `place`, with the HOME that its user has in the image.
pub fn script(plan: &Plan, place: &str, name: &str) -> Exec {
    let start = r#"HOME=$(eval echo "~$USER"); chmod +x "$0"; "$0""#;
    Exec {
        limit: 4 << 20,
        ..Exec::in_case(plan, ["bash", "-c", start, &format!("{place}/{name}")])
    }
}

/// How much of the gateway's log is from before the verifier.
struct EarlierTraffic {
    attempts: usize,
    silent_hosts: usize,
}

impl EarlierTraffic {
    fn of(gateway: &Gateway) -> Self {
        let log = gateway.log();
        Self { attempts: log.network.len(), silent_hosts: log.silent_hosts.len() }
    }

    /// Many verifiers install their test runner, and give 0 if that fails.
    fn lack_of_network(&self, gateway: &Gateway) -> Option<String> {
        let log = gateway.log();
        let refused = log.network[self.attempts..].iter().filter(|attempt| !attempt.allowed);
        let refused = Vec::from_iter(IndexSet::<&str>::from_iter(refused.map(|it| &*it.host)));
        if !refused.is_empty() {
            return Some(format!(
                "the verifier was not allowed to reach {}, so its reward may say nothing about \
                 the agent's work\nhelp: if you trust the task, add --allow-verifier-network \
                 HOST, or '*' for any host",
                refused.join(", ")
            ));
        }
        let silent = log.silent_hosts.get(self.silent_hosts)?;
        Some(format!(
            "the verifier could not reach {silent}, so its reward may say nothing about the \
             agent's work"
        ))
    }
}

fn programs_of(verifier: &Bundle) -> Vec<String> {
    let scripts = verifier.iter().filter(|(path, _)| path.ends_with(".sh"));
    let commands = scripts.flat_map(|(_, file)| shell::commands(&decode(file.content())));
    let named = commands.map(|command| command.program().to_owned());
    let named = named.filter(|name| pattern!(r"^\w[\w.+-]*$").is_match(name));
    let all =
        IndexSet::<String>::from_iter(OWN_PROGRAMS.map(str::to_owned).into_iter().chain(named));
    all.into_iter().take(MAX_PROGRAMS).collect()
}

/// The one called `reward`, or else the mean of all, if each is from 0 to 1.
fn reward_in_json(text: &str) -> Option<f64> {
    let rewards: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
    if let Some(reward) = rewards.get("reward") {
        return reward.as_f64();
    }
    let share = |it: &Value| it.as_f64().filter(|it| (0.0..=1.0).contains(it));
    let sum: f64 = rewards.values().map(share).sum::<Option<f64>>()?;
    Some(sum / rewards.len() as f64).filter(|mean| mean.is_finite())
}

fn unreadable(file: &str, text: &str) -> String {
    format!("the verifier's {file} does not contain a reward from 0 to 1: {:?}", excerpt(text))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"{"reward": 0.5, "speed": 1}"#, Some(0.5))]
    #[case(r#"{"correct": 1, "fast": 0}"#, Some(0.5))]
    #[case(r#"{"correct": "yes"}"#, None)]
    #[case(r#"{"correct": 0, "files": 2}"#, None)]
    #[case("{}", None)]
    #[case("", None)]
    fn several_rewards_give_one_score_or_none(#[case] text: &str, #[case] score: Option<f64>) {
        assert_eq!(reward_in_json(text), score);
    }
}
