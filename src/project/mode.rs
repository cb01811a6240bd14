//! The choice between a script, a recording and a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Where the model's replies come from.
///
/// ```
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
    /// The case's recording, else its script. Free.
    #[default]
    Offline,
    /// The case's script, even if it has a recording. Free.
    Script,
    /// The provider. Costs tokens.
    Live,
    /// The provider, saved, where the recording is missing or stale. Costs tokens.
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
    pub(crate) fn asks_for_model(self) -> bool {
        matches!(self, Self::Live | Self::Record)
    }
}
