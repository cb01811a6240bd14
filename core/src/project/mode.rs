//! The choice between a script, a recording and a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Where the model's replies come from.
///
/// ```
/// # use skilljig_core as skilljig;
/// # fn main() -> skilljig::Result<()> {
/// assert_eq!("live".parse::<skilljig::Mode>()?, skilljig::Mode::Live);
/// # Ok(()) }
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[schemars(description = "Where the model's replies come from.")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// Replay the case's recording, or use its script if it has no recording. Free.
    #[default]
    Offline,
    /// Use the case's script, even if it has a recording. Free.
    Script,
    /// Ask a live model. Costs tokens.
    Live,
    /// Ask a live model and save its replies, if the recording is missing or stale. Costs tokens.
    Record,
}

impl std::str::FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        serde_json::from_value(name.to_lowercase().into()).map_err(|_| {
            let remedy =
                crate::util::text::suggestion(name, ["offline", "script", "live", "record"]);
            Error::input(format!("`{name}` is not a mode")).remedy(remedy)
        })
    }
}

impl Mode {
    #[doc(hidden)]
    pub fn asks_for_model(self) -> bool {
        matches!(self, Self::Live | Self::Record)
    }
}

/// The mode that a case runs in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChosenMode {
    pub mode: Mode,
    /// A mode that costs money, which the project's files ask for and the user has not.
    pub unconfirmed: Option<Mode>,
}

impl ChosenMode {
    /// `of_user` comes from a flag or a variable. Only that can make a run spend money, because
    /// anyone may have written the project's files.
    pub fn of(of_user: Option<Mode>, of_case: Option<Mode>, of_project: Option<Mode>) -> Self {
        // Such a case usually tests a hook, with steps that no model would take.
        if of_case == Some(Mode::Script) {
            return Self { mode: Mode::Script, unconfirmed: None };
        }
        match (of_user, of_case.or(of_project).unwrap_or_default()) {
            (None, of_files) if of_files.asks_for_model() => {
                Self { mode: Mode::Offline, unconfirmed: Some(of_files) }
            }
            (None, mode) | (Some(mode), _) => Self { mode, unconfirmed: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use Mode::{Live, Offline, Record, Script};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::nothing_is_said(None, None, None, Offline, None)]
    #[case::the_user_beats_the_files(Some(Live), Some(Offline), Some(Script), Live, None)]
    #[case::a_scripted_case_stays_scripted(Some(Record), Some(Script), None, Script, None)]
    #[case::a_case_cannot_spend(None, Some(Live), None, Offline, Some(Live))]
    #[case::the_settings_cannot_spend(None, None, Some(Record), Offline, Some(Record))]
    #[case::the_case_beats_the_settings(None, Some(Offline), Some(Live), Offline, None)]
    fn only_the_user_chooses_a_mode_that_costs_money(
        #[case] of_user: Option<Mode>,
        #[case] of_case: Option<Mode>,
        #[case] of_project: Option<Mode>,
        #[case] mode: Mode,
        #[case] unconfirmed: Option<Mode>,
    ) {
        assert_eq!(ChosenMode::of(of_user, of_case, of_project), ChosenMode { mode, unconfirmed });
    }
}
