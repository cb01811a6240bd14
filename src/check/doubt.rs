//! Checks that are valid, and probably say something other than was meant.

use super::validate::regex;
use super::{Check, Kind};
use crate::source::Word;
use crate::syntax::WordOr;

impl Check {
    /// A warning on this check alone, not on those below it.
    pub(crate) fn doubt(&self) -> Option<String> {
        match &self.what {
            Kind::Matches(pattern) => matches_anything(pattern),
            Kind::FileContains(contains) => matches_anything(contains.regex.as_ref()?),
            Kind::FileExists(glob) | Kind::Changed(glob) => glob
                .contains(", ")
                .then(|| format!("`{glob}` is one glob; write a check for each, or `{{a,b}}`")),
            Kind::Ran(ran) => {
                let WordOr::Long(args) = ran.args.as_ref()? else { return None };
                let joined = args.iter().find(|arg| arg.contains(" -"))?;
                Some(format!("`{joined}` is one argument; put commas between arguments"))
            }
            _ => None,
        }
    }
}

fn matches_anything(pattern: &Word) -> Option<String> {
    let regex = regex(pattern).ok()?;
    // It needs no character, and no line's start either.
    (regex.is_match("") && regex.is_match_at("\0\0", 1)).then(|| {
        format!(
            r"`{pattern}` matches any text; put `\` before a `|`, `*` or `?` that is meant as it is"
        )
    })
}
