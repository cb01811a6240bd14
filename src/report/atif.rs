//! A trial in the Agent Trajectory Interchange Format, which Harbor's viewer and others read.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::masking;
use crate::error::Result;
use crate::project::Project;
use crate::run::{Entry, Run, ToolCall};
use crate::suite::Results;
use crate::util::output::write_output;
use crate::util::stored::to_json;
use crate::util::text::short_hash;
use crate::verdict::TrialResult;

/// Writes each trial that has a run to `folder/CASE/AGENT.MODEL/REPLIES-N/trajectory.json`.
pub(crate) fn write_all(project: &Project, results: &Results, folder: &Path) -> Result<()> {
    let secrets = project.secrets_of_env_files();
    for trial in results.cases.iter().flat_map(|case| &case.trials) {
        if trial.dir.join(Run::FILE).exists() {
            let own_parts = trial.dir.iter().skip(trial.dir.iter().count().saturating_sub(3));
            let file = folder.join(PathBuf::from_iter(own_parts)).join("trajectory.json");
            let trajectory = trajectory(&Run::open(&trial.dir)?, Some(trial));
            write_output(&file, to_json(&masking::json(&secrets, trajectory)).as_bytes())?;
        }
    }
    Ok(())
}

pub(crate) fn trajectory(run: &Run, result: Option<&TrialResult>) -> Value {
    let mut steps = Vec::new();
    for entry in run.transcript() {
        steps.push(match entry {
            Entry::Prompt(text) | Entry::Reply(text) => json!({"source": "user", "message": text}),
            Entry::PersonaReply(text) => {
                json!({"source": "user", "message": text, "extra": {"by_persona": true}})
            }
            Entry::Text(text) => json!({"source": "agent", "message": text}),
            Entry::SubagentText(text) => {
                json!({"source": "agent", "message": text, "extra": {"by_subagent": true}})
            }
            Entry::Call(number) => match run.tools().iter().find(|call| call.number == *number) {
                Some(call) => step_of(call),
                None => continue,
            },
            _ => continue,
        });
    }
    for (number, step) in (1..).zip(&mut steps) {
        step["step_id"] = json!(number);
    }
    let record = &run.record;
    json!({
        "schema_version": "ATIF-v1.6",
        "session_id": short_hash(run.dir.to_string_lossy().as_bytes()),
        "agent": {
            "name": record.agent,
            "version": record.agent_version.as_deref().unwrap_or("unknown"),
            "model_name": record.model,
        },
        "final_metrics": {
            "total_prompt_tokens": record.usage.input_tokens,
            "total_completion_tokens": record.usage.output_tokens,
            "total_cost_usd": record.usage.cost,
            "total_steps": steps.len(),
        },
        "extra": {
            "replies": record.replies,
            "outcome": result.map(|result| result.outcome),
            "reason": result.and_then(|result| result.reason.as_ref()),
            "score": result.and_then(|result| result.score),
        },
        "steps": steps,
    })
}

fn step_of(call: &ToolCall) -> Value {
    // The model's own ids repeat where one piece of code makes several calls.
    let id = format!("call-{}", call.number);
    let arguments =
        if call.input.is_object() { call.input.clone() } else { json!({"input": call.input}) };
    json!({
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": id, "function_name": call.name, "arguments": arguments}],
        "observation": {"results": [{"source_call_id": id, "content": call.output}]},
        "extra": {"status": call.status, "exit": call.exit, "by_subagent": call.by_subagent},
    })
}
