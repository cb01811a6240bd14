//! What a judge is shown of a run.

use serde_json::{Value, json};

use crate::run::Run;
use crate::text::strings_in;

const MAX_ANSWER: usize = 20_000;
const MAX_DIFF: usize = 60_000;
const MAX_CALL_TEXT: usize = 1_500;
const MAX_CALLS: usize = 100;

pub(super) struct Evidence {
    /// As JSON, so that nothing the agent wrote can end the data and pose as an instruction.
    pub json: Value,
    /// The parts that were too long to show whole.
    pub cut: Vec<String>,
}

impl Evidence {
    pub fn of(run: &Run) -> Self {
        let mut cut = indexmap::IndexSet::new();
        let mut within = |part: &str, text: &str, limit: usize| match text.char_indices().nth(limit)
        {
            None => text.to_owned(),
            Some((end, _)) => {
                cut.insert(part.to_owned());
                format!("{}\n[CUT: {} more bytes are not shown]", &text[..end], text.len() - end)
            }
        };
        let prompts: Vec<&String> = run.prompts().collect();
        let (diff, mut calls) = (run.diff(), Vec::new());
        for call in run.tools().iter().take(MAX_CALLS) {
            let [input, output] = [&strings_in(&call.input).join("\n"), &call.output]
                .map(|text| within("the tool log", text, MAX_CALL_TEXT));
            calls.push(json!({"tool": call.label(), "input": input, "ended": call.status.describe(call.exit), "output": output}));
        }
        let (answer, shown_diff) =
            (within("the answer", run.answer(), MAX_ANSWER), within("the diff", &diff, MAX_DIFF));
        if run.tools().len() > MAX_CALLS {
            cut.insert("the tool log".to_owned());
            calls.push(
                format!("[CUT: {} more calls are not shown]", run.tools().len() - MAX_CALLS).into(),
            );
        }
        let calls = run.record.unobserved.as_deref().map_or(calls.into(), Value::from);
        Self {
            json: json!({"user_prompts": prompts, "tool_log": calls, "diff": shown_diff, "final_answer": answer}),
            cut: cut.into_iter().collect(),
        }
    }

    pub fn has(&self, quote: &str) -> bool {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        strings_in(&self.json).iter().any(|text| squeezed(text).contains(&squeezed(quote)))
    }
}
