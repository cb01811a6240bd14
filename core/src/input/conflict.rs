//! Files that a merge left with conflict markers.

use std::path::Path;

use crate::error::Error;
use crate::util::stored::read_within;
use crate::util::text::{decode, pattern};

const MAX_MEGABYTES: u64 = 256;

/// Our and their side of the file at `path`, if it has a conflict.
pub fn sides(path: &Path) -> Option<[String; 2]> {
    let bytes = read_within(path, MAX_MEGABYTES).ok()?;
    let text = decode(&bytes);
    let conflict = pattern!(
        r"(?msR)^<{7}[^\n]*\n(?<ours>.*?)(?:^\|{7}.*?)?^={7}\r?\n(?<theirs>.*?)^>{7}[^\n]*\n?"
    );
    let side = |name| conflict.replace_all(&text, name).into_owned();
    conflict.is_match(&text).then(|| ["$ours", "$theirs"].map(side))
}

/// What to tell someone who cannot read the lock or a recording, if a conflict is the cause.
pub fn as_error(path: &Path) -> Option<Error> {
    sides(path)?;
    let error = Error::input(format!("{} has a merge conflict", path.display()));
    Some(error.remedy(
        "resolve the conflicts in your other files, then run `skilljig bless` to resolve this one",
    ))
}
