//! What a changed file is to a case.

use crate::project::{Project, steers_agents};
use crate::util::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// A test runner can be given it.
    Test,
    /// Data or helpers of the tests.
    TestSupport,
    Source,
    /// Documents and lock files, which a solution can do without, and what is not in the workspace.
    Other,
}

impl Role {
    pub fn of(project: &Project, path: &str) -> Self {
        let is_ours = project.root.join(path).starts_with(project.evals());
        if is_ours || steers_agents(path) { Self::Other } else { Self::by_name(path) }
    }

    fn by_name(path: &str) -> Self {
        let in_tests = folder_of_tests(path).is_some();
        let is_named_as_test =
            pattern!(r"(^|/)(test_[^/]+|tests?|[^/]+([_.](test|spec)|[a-z]Tests?))\.\w+$")
                .is_match(path);
        let is_code =
            pattern!(r"\.(py|rs|go|[cm]?[jt]sx?|rb|java|kt|cs|php|exs|swift|c|cc|cpp|sh|bats)$")
                .is_match(path);
        let is_document = pattern!(r"^docs?/|\.(md|mdx|rst|adoc)$").is_match(path);
        let is_helper = pattern!(r"(^|/)(conftest\.py|(fixtures?|testdata)/)").is_match(path);
        // Elsewhere, a file in a test folder that is not named as a test only helps the tests.
        let is_test_by_folder = in_tests && pattern!(r"\.(rs|bats|[cm]?[jt]sx?)$").is_match(path);
        if is_document && (!in_tests || path.starts_with("doc")) {
            Self::Other
        } else if is_code && !is_helper && (is_named_as_test || is_test_by_folder) {
            Self::Test
        } else if in_tests || is_helper {
            Self::TestSupport
        } else if pattern!(r"(\.lock|-lock\.(json|yaml))$|^\.github/|^(scaffold|skilljig)\.toml$")
            .is_match(path)
        {
            Self::Other
        } else {
            Self::Source
        }
    }
}

/// The outermost such folder that `path` is in.
pub(super) fn folder_of_tests(path: &str) -> Option<&str> {
    let found = pattern!(r"(^|/)(tests?|__tests__|specs?|testdata|e2e|\w+\.Tests?)/").find(path)?;
    Some(&path[..found.end() - 1])
}

#[cfg(test)]
mod tests {
    use super::Role;

    #[rstest::rstest]
    #[case("tests/test_core.py", Role::Test)]
    #[case("test.py", Role::Test)]
    #[case("pkg/parse_test.go", Role::Test)]
    #[case("src/app.spec.ts", Role::Test)]
    #[case("tests/cli.rs", Role::Test)]
    #[case("Api.Tests/WeatherTests.cs", Role::Test)]
    #[case("tests/conftest.py", Role::TestSupport)]
    #[case("tests/fixtures/test_page.py", Role::TestSupport)]
    #[case("tests/expected.md", Role::TestSupport)]
    #[case("src/contest/latest.py", Role::Source)]
    #[case("src/click/testing.py", Role::Source)]
    #[case("docs/tests/test_guide.py", Role::Other)]
    #[case("test_plan.md", Role::Other)]
    #[case("uv.lock", Role::Other)]
    fn a_path_has_its_role(#[case] path: &str, #[case] role: Role) {
        assert_eq!(Role::by_name(path), role);
    }
}
