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
