//! Where a case's replies come from: the mode, weighed against its recording, script and pins.

use crate::case::WrittenIn;
use crate::error::Error;
use crate::project::{Config, Mode};

/// All that the choice depends on.
#[derive(Clone, Debug, Default)]
pub struct ReplyFacts {
    pub mode: Mode,
    /// A mode that costs money, which the project's files ask for and the user has not.
    pub unconfirmed_mode: Option<Mode>,
    /// Whether the agent reaches its model by itself, so that nothing can be scripted or recorded.
    pub bypasses_gateway: bool,
    pub has_network: bool,
    pub has_script: bool,
    /// `None` without a recording.
    pub recorded_trials: Option<usize>,
    /// How many trials the user has asked a Rust test for.
    pub required_trials: Option<usize>,
    /// Who else has a recording under the case's name, which recording this case would overwrite.
    pub other_owner: Option<String>,
    /// The model on whose replies to this case a pin rests.
    pub pinned_model: Option<PinnedModel>,
    /// Whether the case has a recording for another agent or model.
    pub is_recorded_otherwise: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PinnedModel {
    Same,
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplySource {
    Script,
    Replay,
    Live,
    /// The model, for only the trials that the recording lacks.
    Record,
}

/// Why a case cannot get any replies.
#[derive(Clone, Debug, PartialEq)]
pub enum NoReplies {
    /// A free run in its place would be green without the model that the project wants.
    Unconfirmed(Mode),
    BypassesGateway,
    /// That recording was paid for, and must stay.
    RecordingOfAnother(String),
    NoScript,
    /// Replaying a trial twice would count one sample as two.
    TooFewRecorded {
        required: usize,
        recorded: usize,
    },
    /// A script must not pass in place of the model that a pin rests on.
    PinnedRecordingMissing(PinnedModel),
    /// Nor may it pass in place of a model, in a case that is meant for one.
    RecordedOtherwise,
    NoRecordingOrScript,
}

impl ReplyFacts {
    pub fn choose(self) -> Result<ReplySource, NoReplies> {
        // Files that ask for `record` are satisfied by a recording.
        if let Some(mode) = self.unconfirmed_mode
            && (mode == Mode::Live || self.recorded_trials.is_none())
        {
            return Err(NoReplies::Unconfirmed(mode));
        }
        match self.mode {
            Mode::Live => Ok(ReplySource::Live),
            // With neither the gateway nor a network, there is no model to spend on.
            Mode::Offline if self.bypasses_gateway && !self.has_network => Ok(ReplySource::Live),
            _ if self.bypasses_gateway => Err(NoReplies::BypassesGateway),
            Mode::Record => match self.other_owner {
                Some(owner) => Err(NoReplies::RecordingOfAnother(owner)),
                None => Ok(ReplySource::Record),
            },
            Mode::Script if self.has_script => Ok(ReplySource::Script),
            Mode::Script => Err(NoReplies::NoScript),
            Mode::Offline => self.choose_offline(),
        }
    }

    fn choose_offline(self) -> Result<ReplySource, NoReplies> {
        if let Some(recorded) = self.recorded_trials {
            return match self.required_trials {
                Some(required) if required > recorded => {
                    Err(NoReplies::TooFewRecorded { required, recorded })
                }
                _ => Ok(ReplySource::Replay),
            };
        }
        match self.pinned_model {
            Some(model) => Err(NoReplies::PinnedRecordingMissing(model)),
            None if self.has_script && self.is_recorded_otherwise => {
                Err(NoReplies::RecordedOtherwise)
            }
            None if self.has_script => Ok(ReplySource::Script),
            None => Err(NoReplies::NoRecordingOrScript),
        }
    }
}

/// What a message about `NoReplies` says of its case.
pub struct BlockedCase<'a> {
    pub id: &'a str,
    pub written_in: WrittenIn<'a>,
    pub agent: &'a str,
    pub model: &'a str,
    /// Whether the case sets its mode, as opposed to the project's settings.
    pub sets_mode: bool,
}

impl NoReplies {
    /// Whether the case's verdict is `stale`. Otherwise it is `error`.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::PinnedRecordingMissing(_))
    }

    pub fn to_error(&self, case: &BlockedCase) -> Error {
        let BlockedCase { id, written_in, agent, model, sets_mode } = *case;
        let record = written_in.command_to_run(id, Mode::Record);
        let (cause, remedy) = match self {
            Self::Unconfirmed(mode) => (
                format!(
                    "{} sets the mode `{mode}`, but a project's files cannot make a run spend money",
                    if sets_mode { "this case" } else { Config::FILE }
                ),
                format!(
                    "to ask the model, run `{}`; to run for free, remove that setting",
                    written_in.command_to_run(id, *mode)
                ),
            ),
            Self::BypassesGateway => (
                format!(
                    "the agent {agent} has no `protocol`, so its model cannot be scripted or recorded"
                ),
                format!(
                    "set `protocol` in [agents.{agent}], or run `{}`",
                    written_in.command_to_run(id, Mode::Live)
                ),
            ),
            Self::RecordingOfAnother(owner) => (
                format!("the recording stored under this test's name belongs to {owner}"),
                "give one of the two tests an `.id(\"…\")`; or if the test has moved, set \
                 SKILLJIG_FORCE=1"
                    .into(),
            ),
            Self::NoScript => (
                "this case has no script".into(),
                "give it a `script`, or record a model's replies with `--mode record`".into(),
            ),
            Self::TooFewRecorded { required, recorded } => (
                format!("{required} trials are required, but the recording has only {recorded}"),
                format!("record more with `{record}`, or unset SKILLJIG_TRIALS"),
            ),
            Self::PinnedRecordingMissing(PinnedModel::Same) => (
                "a pin depends on a model's replies to this case, but the recording is missing \
                 or was never made"
                    .into(),
                format!("restore the recording with git, or run `{record}`"),
            ),
            Self::PinnedRecordingMissing(PinnedModel::Other(other)) => (
                format!(
                    "a pin depends on the replies of {other} to this case, but there is no \
                     recording for {model}"
                ),
                format!("run `{record}` with this model"),
            ),
            Self::RecordedOtherwise => (
                format!("this case has a recording, but none for {agent} with {model}"),
                format!(
                    "run `{record}` with this agent and model, or play the case's script with `--mode script`"
                ),
            ),
            Self::NoRecordingOrScript => (
                format!("this case has no recording for {agent} with {model}, and no script"),
                format!("run `{record}`, which calls the model, or give the case a `script`"),
            ),
        };
        Error::unmeasured(cause).remedy(remedy)
    }
}

#[cfg(test)]
mod tests {
    use Mode::{Live, Offline, Record, Script};
    use rstest::rstest;

    use super::*;

    /// The facts in `mode` of a case that has what `words` list.
    fn facts(mode: Mode, words: &str) -> ReplyFacts {
        let has = |word| words.split(' ').any(|it| it == word);
        let of_files = if has("files-ask-live") { Some(Live) } else { None };
        ReplyFacts {
            mode,
            unconfirmed_mode: of_files.or(has("files-ask-record").then_some(Record)),
            bypasses_gateway: has("no-protocol"),
            has_network: has("network"),
            has_script: has("script"),
            recorded_trials: has("recording").then_some(3),
            required_trials: words.split(' ').find_map(|word| word.parse().ok()),
            other_owner: has("other-owner").then(|| "b".to_owned()),
            pinned_model: has("pin").then_some(PinnedModel::Same),
            is_recorded_otherwise: has("other-recording"),
        }
    }

    #[rstest]
    #[case(Offline, "recording script pin", Ok(ReplySource::Replay))]
    #[case(Offline, "script", Ok(ReplySource::Script))]
    #[case(Offline, "script pin", Err(NoReplies::PinnedRecordingMissing(PinnedModel::Same)))]
    #[case(Offline, "script other-recording", Err(NoReplies::RecordedOtherwise))]
    #[case(Script, "script other-recording", Ok(ReplySource::Script))]
    #[case(Offline, "", Err(NoReplies::NoRecordingOrScript))]
    #[case(Offline, "recording 3", Ok(ReplySource::Replay))]
    #[case(Offline, "recording 4", Err(NoReplies::TooFewRecorded { required: 4, recorded: 3 }))]
    #[case(Offline, "files-ask-live recording", Err(NoReplies::Unconfirmed(Live)))]
    #[case(Offline, "files-ask-record script", Err(NoReplies::Unconfirmed(Record)))]
    #[case(Offline, "files-ask-record recording", Ok(ReplySource::Replay))]
    #[case(Offline, "no-protocol", Ok(ReplySource::Live))]
    #[case(Offline, "no-protocol network", Err(NoReplies::BypassesGateway))]
    #[case(Script, "recording script pin", Ok(ReplySource::Script))]
    #[case(Script, "recording", Err(NoReplies::NoScript))]
    #[case(Script, "script no-protocol", Err(NoReplies::BypassesGateway))]
    #[case(Live, "recording script", Ok(ReplySource::Live))]
    #[case(Live, "no-protocol network", Ok(ReplySource::Live))]
    #[case(Record, "recording script", Ok(ReplySource::Record))]
    #[case(Record, "other-owner", Err(NoReplies::RecordingOfAnother("b".into())))]
    #[case(Record, "no-protocol", Err(NoReplies::BypassesGateway))]
    fn the_source_of_replies_follows_the_table(
        #[case] mode: Mode,
        #[case] words: &str,
        #[case] choice: Result<ReplySource, NoReplies>,
    ) {
        assert_eq!(facts(mode, words).choose(), choice);
    }
}
