//! What tokens cost.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::Error;
use crate::run::{Tokens, Usage};
use crate::util::text::pattern;

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Dollars,
    output: Dollars,
    /// Both default to the price of input.
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
}

/// An amount that is neither negative nor infinite.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(amount: f64) -> Result<Self, String> {
        let valid = (amount.is_finite() && amount >= 0.0).then_some(Self(amount));
        valid.ok_or_else(|| "expected an amount of US dollars, such as 2.50".to_owned())
    }
}

impl std::str::FromStr for Dollars {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = text.trim_start_matches('$').parse::<f64>();
        amount
            .map_err(|_| format!("`{text}` is not an amount of US dollars, such as 2.50"))?
            .try_into()
    }
}

/// Input, output, cache read and cache write, as the pinned Claude Code prices them.
const LIST_PRICES: &[(&str, [f64; 4])] = &[
    ("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0]),
    ("claude-fable-5-1", [10.0, 50.0, 0.25, 12.5]),
    ("claude-fable-5", [10.0, 50.0, 1.0, 12.5]),
    ("claude-opus-5-6", [4.0, 20.0, 0.2, 5.0]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0]),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-sonnet-5-6", [2.0, 10.0, 0.1, 2.5]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125]),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25]),
];

/// What the pinned Claude Code takes these names for. Its requests name the model itself.
const ALIASES: [(&str, &str); 6] = [
    ("fable", "claude-fable-5-2"),
    ("opus", "claude-opus-5-6"),
    ("best", "claude-opus-5-6"),
    ("sonnet", "claude-sonnet-5-6"),
    ("opusplan", "claude-sonnet-5-6"),
    ("haiku", "claude-haiku-5-5"),
];

/// The model that `model` means, without a date, a context size, or what Bedrock puts around a name.
fn plain_name(model: &str) -> String {
    let name = pattern!(r"^([\w-]+\.)?anthropic\.|(-\d{8})?(-v\d+(:\d+)?)?(\[1m\])?$")
        .replace_all(model, "");
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(&*name, |(_, meant)| meant).to_owned()
}

/// The `[prices]` of skilljig.toml, over the list prices.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// The name under which a reply is priced, if `asked` was asked and perhaps `other` answered.
    /// A price of the user's own for `asked` holds, since that may be a gateway's name for `other`.
    pub fn billed_as<'a>(&self, asked: &'a str, other: Option<&'a str>) -> &'a str {
        let has_price = |other: &&str| self.cost(other, Tokens::default()).is_some();
        other.filter(has_price).filter(|_| !self.0.contains_key(asked)).unwrap_or(asked)
    }

    /// `None` when the price of `model` is unknown.
    pub fn cost(&self, model: &str, tokens: Tokens) -> Option<f64> {
        let name = plain_name(model);
        let own = self.0.get(model).or_else(|| self.0.get(&*name)).map(|price| {
            let cached = |rate: Option<Dollars>| rate.unwrap_or(price.input).0;
            [price.input.0, price.output.0, cached(price.cache_read), cached(price.cache_write)]
        });
        let listed = || {
            let rates = LIST_PRICES.iter().find(|(listed, _)| *listed == name)?.1;
            let is_long =
                name == "claude-haiku-5-5" && Usage::of_reply(tokens, None).input_tokens > 100_000;
            Some(rates.map(|rate| if is_long { 5.0 * rate } else { rate }))
        };
        let rates = own.or_else(listed)?;
        // Keeping a cache for an hour costs twice the input, in place of the usual rate.
        let surcharge =
            tokens.cache_write_for_an_hour as f64 * (2.0 * rates[0] - rates[3]).max(0.0);
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write];
        let costs = counts.iter().zip(rates).map(|(count, rate)| *count as f64 * rate);
        Some((costs.sum::<f64>() + surcharge) / 1e6)
    }
}

pub fn unknown(model: &str) -> Error {
    Error::input(format!("the price of {model} is unknown")).remedy(format!(
        "add [prices.\"{model}\"] to skilljig.toml, with `input` and `output` in US dollars per million tokens"
    ))
}
