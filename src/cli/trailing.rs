//! What the words after `--` mean. Only their spelling decides, never the project's files or `PATH`.

use crate::error::{Error, Result};
use crate::util::text::shell_quote;

#[derive(Debug, PartialEq)]
pub(super) enum Trailing {
    /// Ids or names. They come after `--` only if the first would otherwise be read as a flag.
    Names(Vec<String>),
    /// A command that runs Rust tests, such as `cargo test`.
    Command(Vec<String>),
}

impl Trailing {
    pub fn parse(words: Vec<String>) -> Result<Self> {
        match &words[..] {
            [] => Ok(Self::Names(words)),
            [first, ..] if first.starts_with('-') => Ok(Self::Names(words)),
            // This looks just like a case's id, and a program of that name must not run by mistake.
            [word] if !word.contains(['/', '\\']) => {
                let word = shell_quote(word);
                Err(Error::input(format!("`{word}` after `--` could be a name or a program"))
                    .remedy(format!(
                        "for a case or a skill, leave out `--`; for a program that runs Rust tests, give its arguments or its path, as in `-- cargo test` or `-- ./{word}`"
                    )))
            }
            _ => Ok(Self::Command(words)),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
    }

    #[rstest]
    #[case::nothing("", Some(Trailing::Names(Vec::new())))]
    #[case::an_id_that_looks_like_a_flag("-a b", Some(Trailing::Names(words("-a b"))))]
    #[case::a_program_with_arguments("cargo test", Some(Trailing::Command(words("cargo test"))))]
    #[case::a_path("./tests.sh", Some(Trailing::Command(words("./tests.sh"))))]
    #[case::one_bare_word("deploy", None)]
    fn the_spelling_decides(#[case] line: &str, #[case] meaning: Option<Trailing>) {
        assert_eq!(Trailing::parse(words(line)).ok(), meaning);
    }
}
