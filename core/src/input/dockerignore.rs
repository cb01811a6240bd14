//! The rules of a `.dockerignore`. Unlike git's, each starts at the root, and a later one can bring
//! back a file whose folder is left out.

use globset::{GlobBuilder, GlobMatcher};

use super::source::Source;
use crate::error::{Error, Result, causes};
use crate::util::text::resolve_path;

#[derive(Default)]
pub struct DockerIgnore(Vec<Rule>);

struct Rule {
    glob: GlobMatcher,
    is_exception: bool,
}

impl DockerIgnore {
    pub fn parse(source: &Source) -> Result<Self> {
        let mut rules = Vec::new();
        for (number, line) in (1..).zip(source.text.lines()) {
            let is_exception = line.trim().starts_with('!');
            let pattern = line.trim().trim_start_matches('!').trim();
            if line.starts_with('#') || pattern.is_empty() {
                continue;
            }
            // Docker matches braces literally, and reads `**.log` as `**/*.log`.
            let pattern = resolve_path("/", pattern).replace('{', r"\{").replace('}', r"\}");
            let pattern = pattern.replace("/**.", "/**/*.");
            let mut glob = GlobBuilder::new(pattern.trim_start_matches('/'));
            let glob = glob.literal_separator(true).backslash_escape(true).build();
            let glob = glob.map_err(|cause| {
                let cause = causes::of_glob(&cause);
                Error::input(format!("`{}` is not a valid pattern: {cause}", line.trim()))
                    .context(format!("{}:{number}", source.name))
                    .remedy(r"put `\` before a special character to match it literally")
            })?;
            rules.push(Rule { glob: glob.compile_matcher(), is_exception });
        }
        Ok(Self(rules))
    }

    /// `path` is relative to the context. The last rule for it, or for a folder above it, decides.
    pub fn leaves_out(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let paths: Vec<&str> = folders.chain([path]).collect();
        let last = self.0.iter().rfind(|rule| paths.iter().any(|path| rule.glob.is_match(path)));
        last.is_some_and(|rule| !rule.is_exception)
    }

    /// Whether nothing in `folder` is wanted, so that it need not be read.
    pub fn leaves_out_all_of(&self, folder: &str) -> bool {
        let may_bring_back = |rule: &Rule| {
            let pattern = rule.glob.glob().glob();
            let fixed_start = pattern.split(['*', '?', '[', '\\']).next().unwrap_or_default();
            let reaches_inside = pattern.contains('/') || pattern.contains("**");
            rule.is_exception
                && reaches_inside
                && (fixed_start.starts_with(folder) || folder.starts_with(fixed_start))
        };
        self.leaves_out(folder) && !self.0.iter().any(may_bring_back)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn rules(text: &str) -> DockerIgnore {
        DockerIgnore::parse(&Source::new(".dockerignore", text)).unwrap()
    }

    #[rstest]
    #[case::only_at_the_root("*.log", "a/b.log", false)]
    #[case::in_any_folder("**/*.log", "a/b.log", true)]
    #[case::without_the_slash("**.log", "a/b.log", true)]
    #[case::a_folder("./bin/", "bin/x/y", true)]
    #[case::brought_back("docs\n!docs/keep.md", "docs/keep.md", false)]
    #[case::the_last_rule_wins("!a.md\n*.md", "a.md", true)]
    #[case::all_but_some("*\n!src", "src/main.py", false)]
    #[case::a_comment("#a", "#a", false)]
    #[case::saved_on_windows("\u{feff}secret \r\nother\r\n", "secret", true)]
    #[case::braces("{a,b}", "a", false)]
    fn a_path_is_left_out_as_docker_leaves_it_out(
        #[case] text: &str,
        #[case] path: &str,
        #[case] is_left_out: bool,
    ) {
        assert_eq!(rules(text).leaves_out(path), is_left_out);
    }

    #[test]
    fn a_folder_is_read_only_if_an_exception_may_reach_into_it() {
        let rules = rules("*\n!README.md\n!src/**/*.py");
        assert!(rules.leaves_out_all_of("node_modules"));
        assert!(!rules.leaves_out_all_of("src") && !rules.leaves_out_all_of("src/deep"));
    }

    #[test]
    fn an_invalid_pattern_is_named_with_its_line() {
        let error = DockerIgnore::parse(&Source::new(".dockerignore", "a\n[b")).err().unwrap();
        assert_eq!(
            error.cause(),
            ".dockerignore:2: `[b` is not a valid pattern: a `[` has no matching `]`"
        );
    }
}
