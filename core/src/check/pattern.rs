//! A regular expression on an answer or a file, where other tools' evals use look-around.

use std::ops::Range;

use super::validate::{invalid_regex, regex};
use crate::error::{Error, Result};
use crate::input::source::{Mistake, Word};

const MAX_BACKTRACKING_STEPS: usize = 20_000_000;

pub enum Pattern {
    /// Takes time in line with the text, whatever the pattern.
    Linear(regex::Regex),
    /// Only for look-around and back-references, which the other cannot do.
    Backtracking(Box<fancy_regex::Regex>),
}

impl Pattern {
    pub fn new(pattern: &Word) -> Result<Self, Mistake> {
        let mistake = match regex(pattern) {
            Ok(linear) => return Ok(Self::Linear(linear)),
            Err(mistake) => mistake,
        };
        if !crate::util::text::pattern!(r"\(\?<?[=!]|\\[1-9k]").is_match(pattern) {
            return Err(mistake);
        }
        let mut builder = fancy_regex::RegexBuilder::new(&format!("(?m){pattern}"));
        match builder.backtrack_limit(MAX_BACKTRACKING_STEPS).build() {
            Ok(backtracking) => Ok(Self::Backtracking(Box::new(backtracking))),
            Err(cause) => Err(invalid_regex(pattern, &cause)),
        }
    }

    /// The first match. `Err` if the search was given up.
    pub fn find(&self, text: &str) -> Result<Option<Range<usize>>> {
        match self {
            Self::Linear(regex) => Ok(regex.find(text).map(|found| found.range())),
            Self::Backtracking(regex) => match regex.find(text) {
                Ok(found) => Ok(found.map(|found| found.range())),
                Err(_) => {
                    Err(Error::unmeasured("the regular expression needed too many steps to match")
                        .remedy("write it without look-around or backreferences"))
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn find(pattern: &str, text: &str) -> Result<Option<Range<usize>>> {
        Pattern::new(&pattern.into()).map_err(|mistake| mistake.error)?.find(text)
    }

    #[test]
    fn look_around_works_and_a_search_that_is_given_up_is_no_mismatch() {
        assert_eq!(find(r"(?<!not )safe$", "not safe\nsafe").unwrap(), Some(9..13));
        assert_eq!(find(r"port(?! 80)", "port 80").unwrap(), None);
        assert!(find(r"^(a|a?)+(?=b)\1c", &"a".repeat(60)).is_err());
    }

    #[rstest]
    #[case("a(b", "a `(` has no matching `)`")]
    #[case("a)", "a `)` has no matching `(`")]
    #[case("[a", "a `[` has no matching `]`")]
    #[case("*.py", "a `*`, `+`, `?` or `{` has nothing before it to repeat")]
    #[case("a{b}", "a `{` does not start a valid count, such as `{2}` or `{1,3}`")]
    #[case("a{2", "a `{` does not start a valid count, such as `{2}` or `{1,3}`")]
    #[case("[z-a]", "a range in `[…]` is not valid")]
    #[case(r"C:\mine", r"a `\` is followed by a character that cannot be escaped")]
    #[case(r"a\", r"it ends in an incomplete `\` escape")]
    #[case("(?=a", "a `(` has no matching `)`")]
    #[case("(?=a)[b", "a `[` has no matching `]`")]
    #[case(r"(a)\2", "a backreference refers to a group that does not exist")]
    fn an_invalid_pattern_is_explained_in_plain_words(#[case] pattern: &str, #[case] why: &str) {
        let error = find(pattern, "").unwrap_err();
        assert_eq!(error.cause(), format!("`{pattern}` is not a valid regular expression: {why}"));
    }
}
