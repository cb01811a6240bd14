//! One of several parts of a run, each for its own machine.

use std::cmp::Reverse;
use std::fmt::{self, Debug};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::util::text::short_hash;

const MAX_SHARDS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// From 1.
    pub index: usize,
    pub total: usize,
    /// Of the work that was split. Shards that belong together have the same.
    pub fingerprint: String,
}

impl Shard {
    /// This shard, as a part of the work that `whole` describes.
    pub fn of(&self, whole: impl Debug) -> Self {
        let fingerprint = short_hash(format!("{} {whole:?}", env!("CARGO_PKG_VERSION")));
        Self { fingerprint, ..self.clone() }
    }

    /// Keeps this shard's items. The heaviest go first, each to the shard that has least so far.
    pub fn keep<T>(&self, items: &mut Vec<T>, weight: impl Fn(&T) -> usize) {
        let mut by_weight: Vec<(usize, usize)> = items.iter().map(weight).enumerate().collect();
        by_weight.sort_by_key(|(_, weight)| Reverse(*weight));
        let mut loads = vec![0; self.total];
        let mut owners = vec![0; items.len()];
        for (place, weight) in by_weight {
            let lightest = (0..self.total).min_by_key(|shard| loads[*shard]).unwrap_or(0);
            loads[lightest] += weight.max(1);
            owners[place] = lightest + 1;
        }
        let mut owners = owners.into_iter();
        items.retain(|_| owners.next() == Some(self.index));
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/');
        match numbers.and_then(|(index, total)| index.parse().ok().zip(total.parse().ok())) {
            Some((index @ 1.., total @ ..=MAX_SHARDS)) if index <= total => {
                Ok(Self { index, total, fingerprint: String::new() })
            }
            _ => {
                Err(format!("write I/N, such as 2/4, with I from 1 to N and N up to {MAX_SHARDS}"))
            }
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.total)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_item_is_in_one_shard_and_loads_differ_by_one_item_at_most(
            weights in prop::collection::vec(1..30usize, 0..40),
            total in 1..9usize,
        ) {
            let whole: Vec<(usize, usize)> = weights.iter().copied().enumerate().collect();
            let parts = Vec::from_iter((1..=total).map(|index| {
                let mut part = whole.clone();
                Shard { index, total, fingerprint: String::new() }.keep(&mut part, |item| item.1);
                part
            }));
            let mut joined = parts.concat();
            joined.sort();
            prop_assert_eq!(joined, whole);
            let loads = parts.iter().map(|part| part.iter().map(|item| item.1).sum::<usize>());
            let spread = loads.clone().max().unwrap() - loads.min().unwrap();
            prop_assert!(spread <= weights.into_iter().max().unwrap_or(0));
        }
    }
}
