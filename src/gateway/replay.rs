//! Replies from a recording.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Gateway;
use crate::protocol::Reply;
use crate::recording::RecordedTrial;
use crate::run::Ending;

/// How long a reply waits for the requests that came before it in the recording.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long the CLI gets to take in a subagent's end before its parent hears from the model.
const SETTLING: Duration = Duration::from_millis(500);

pub(crate) struct Replay {
    pub recorded: Arc<RecordedTrial>,
    /// Which of the recorded replies have been asked for.
    asked: watch::Sender<Vec<bool>>,
}

impl Replay {
    pub fn new(recorded: Arc<RecordedTrial>) -> Self {
        Self { asked: watch::Sender::new(vec![false; recorded.replies.len()]), recorded }
    }

    pub fn unused(&self) -> usize {
        self.asked.borrow().iter().filter(|asked| !**asked).count()
    }

    /// Each lane takes its own replies in order. Lanes that ran side by side keep their timing,
    /// since that decides what the CLI asks next.
    pub(super) async fn reply(&self, lane: &str, gateway: &Gateway) -> Result<Reply, Ending> {
        let replies = &self.recorded.replies;
        let mut next = None;
        let lane = crate::legacy::recording::lane_in(&self.recorded, lane);
        self.asked.send_modify(|asked| {
            next = (0..asked.len()).find(|place| !asked[*place] && replies[*place].lane == lane);
            if let Some(place) = &next {
                asked[*place] = true;
            }
        });
        let exhausted = || {
            self.recorded
                .fell_short
                .clone()
                .map_or(Ending::broken(RecordedTrial::EXHAUSTED), Ending::FellShort)
        };
        let place = next.ok_or_else(exhausted)?;
        let recorded = &replies[place];
        let earlier = recorded.after.unwrap_or(place).min(replies.len());
        let mut asked = self.asked.subscribe();
        let _ = tokio::time::timeout(
            PATIENCE,
            asked.wait_for(|asked| !asked[..earlier].contains(&false)),
        )
        .await;
        if replies[place.min(earlier)..earlier].iter().any(|other| other.lane != lane) {
            tokio::time::sleep(SETTLING).await;
        }
        Ok(recorded.reply_for(&gateway.log()))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::recording::Drift;
    use crate::run::{CallStatus, Record, Run, ToolCall};

    /// What a replay saw. It starts out the same as the recorded trial.
    struct Replayed {
        call: ToolCall,
        inputs: Vec<(&'static str, &'static str)>,
        exit_of_script: i32,
        unused: usize,
    }

    impl Replayed {
        fn unchanged() -> Self {
            let mut call = ToolCall::default();
            call.number = 1;
            call.name = "Bash".into();
            call.status = CallStatus::Succeeded;
            Self { call, inputs: vec![("the prompt", "a")], exit_of_script: 0, unused: 0 }
        }

        fn drift(self) -> Option<Drift> {
            let recorded = RecordedTrial {
                inputs: [("the prompt".into(), "a".into())].into(),
                scripts: Some([("audit.sh".into(), [0].into())].into()),
                ..RecordedTrial::default()
            };
            let record = Record { tools: vec![self.call], ..Record::default() };
            let run = Run::new(record, Default::default(), Default::default());
            let inputs =
                self.inputs.iter().map(|(name, hash)| (name.to_string(), hash.to_string()));
            let scripts = [("audit.sh".into(), [self.exit_of_script].into())].into();
            recorded.drift(&run, &inputs.collect(), &scripts, self.unused)
        }
    }

    fn effect(difference: &str) -> Option<Drift> {
        Some(Drift::Effects(vec![difference.into()]))
    }

    #[test]
    fn a_replay_that_goes_as_recorded_has_no_drift() {
        assert_eq!(Replayed::unchanged().drift(), None);
    }

    #[rstest]
    #[case(vec![("the prompt", "b")], "the prompt changed")]
    #[case(vec![], "the prompt is no longer sent to the model")]
    #[case(vec![("the prompt", "a"), ("CLAUDE.md", "c")], "CLAUDE.md is now sent to the model")]
    fn what_the_model_would_be_sent_differently_is_named(
        #[case] inputs: Vec<(&'static str, &'static str)>,
        #[case] difference: &str,
    ) {
        let drift = Replayed { inputs, ..Replayed::unchanged() }.drift();
        assert_eq!(drift, Some(Drift::Inputs(vec![difference.into()])));
    }

    #[test]
    fn a_call_or_a_script_that_ends_differently_is_another_effect() {
        let mut failed = Replayed::unchanged();
        failed.call.status = CallStatus::Failed;
        failed.call.exit = Some(2);
        assert_eq!(
            failed.drift(),
            effect("tool call 1 (Bash) ended differently: recorded succeeded, now exit 2")
        );
        assert_eq!(
            Replayed { exit_of_script: 2, ..Replayed::unchanged() }.drift(),
            effect("audit.sh ended differently: recorded exit 0, now 2")
        );
    }

    #[test]
    fn a_replay_that_ends_early_need_not_have_sent_everything() {
        let drift = Replayed { inputs: Vec::new(), unused: 2, ..Replayed::unchanged() }.drift();
        let effects = [
            "the prompt was not sent to the model",
            "the agent left 2 of the recorded replies unused",
        ];
        assert_eq!(drift, Some(Drift::Effects(effects.map(String::from).into())));
    }
}
