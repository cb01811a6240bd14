//! Globs on a workspace's paths.

use globset::{Glob, GlobBuilder, GlobSet};

use super::WORKSPACE;
use super::git_files::is_watched;
use crate::error::causes;
use crate::util::text::{base_name, is_within, path_below, pattern};

/// `*` stays within a folder and `**` crosses them. A folder's name stands for all that is in it.
///
/// `Err` says what is wrong with `text`.
pub fn parse_glob(text: &str) -> Result<Vec<Glob>, String> {
    let mut globs = parse_as_written(text)?;
    // A backslash may be an escape, or the separator of a path from Windows. Both readings match.
    if text.contains('\\') {
        globs
            .extend(parse_as_written(&pattern!(r"\\+").replace_all(text, "/")).unwrap_or_default());
    }
    Ok(globs)
}

/// For globs that the planner has accepted.
pub fn glob_set(texts: &[String]) -> GlobSet {
    GlobSet::new(texts.iter().flat_map(|text| parse_glob(text)).flatten()).unwrap_or_default()
}

fn parse_as_written(text: &str) -> Result<Vec<Glob>, String> {
    let path =
        path_below(text, WORKSPACE).unwrap_or(text).trim_start_matches("./").trim_end_matches('/');
    let path = if path == "." { "**" } else { path };
    if path.is_empty() || path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..") {
        return Err("it does not match a path inside the workspace".to_owned());
    }
    if is_within(path, ".git") && !is_watched(path) {
        return Err(
            "in .git, checks see only `config` and `hooks`; use a `command` check for the other files".into()
        );
    }
    let mut readings = Vec::new();
    if !text.ends_with('/') {
        readings.push(path.to_owned());
    }
    if text.ends_with('/') || !base_name(path).contains('*') {
        readings.push(format!("{path}/**"));
    }
    let mut globs = Vec::new();
    for reading in readings {
        let glob =
            GlobBuilder::new(&reading).literal_separator(true).backslash_escape(true).build();
        globs.push(glob.map_err(|cause| causes::of_glob(&cause))?);
    }
    Ok(globs)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(r"src\App.cs", "src/App.cs", true)]
    #[case(r".\src\**\*.cs", "src/a/App.cs", true)]
    #[case(r"src\\App.cs", "src/App.cs", true)]
    #[case(r"src\*.cs", "src/a/App.cs", false)]
    #[case(r"app/\[id\]/page.tsx", "app/[id]/page.tsx", true)]
    #[case(r"\.env", ".env", true)]
    fn a_backslash_is_a_separator_or_an_escape(
        #[case] glob: &str,
        #[case] path: &str,
        #[case] matches: bool,
    ) {
        assert_eq!(super::glob_set(&[glob.to_owned()]).is_match(path), matches);
    }

    #[rstest]
    #[case("src/[a", "a `[` has no matching `]`")]
    #[case("*.{js,ts", "a `{` has no matching `}`")]
    #[case("[z-a]", "the range `z-a` is in the wrong order")]
    fn an_invalid_glob_is_explained_in_plain_words(#[case] glob: &str, #[case] why: &str) {
        assert_eq!(super::parse_glob(glob).unwrap_err(), why);
    }
}
