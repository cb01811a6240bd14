//! What may be wrong with a commit's message as a task.

use std::collections::BTreeSet;

use crate::util::text::pattern;

const FEWEST_WORDS: usize = 8;
/// A shorter line of code turns up in prose by chance.
const TELLING_LINE: usize = 20;

#[derive(Debug)]
pub(super) struct Flag {
    /// For `--tag`.
    pub tag: &'static str,
    pub reason: String,
}

pub(super) fn flags(prompt: &str, solution: &str, tests: &str) -> Vec<Flag> {
    let gives_away = gives_away(prompt, solution).map(|reason| Flag { tag: "gives-away", reason });
    let says_little =
        says_little(prompt, solution, tests).map(|reason| Flag { tag: "says-little", reason });
    gives_away.into_iter().chain(says_little).collect()
}

fn lines_marked(patch: &str, mark: char) -> impl Iterator<Item = &str> {
    let changed = patch.lines().filter(|line| !line.starts_with("+++") && !line.starts_with("---"));
    changed.filter_map(move |line| line.strip_prefix(mark)).map(str::trim)
}

fn gives_away(prompt: &str, solution: &str) -> Option<String> {
    let is_code =
        |line: &&str| line.len() >= TELLING_LINE && pattern!(r"^[^#/*].*[=(]").is_match(line);
    let quoted = lines_marked(solution, '+').filter(is_code).find(|line| prompt.contains(line))?;
    Some(format!("the prompt contains a line of the solution: {quoted}"))
}

fn says_little(prompt: &str, solution: &str, tests: &str) -> Option<String> {
    let defined = |mark| {
        let definition =
            pattern!(r"^(?:(?:pub|async|export) )*(?:def|fn|func|function|class|struct) (\w{4,})");
        let found = lines_marked(solution, mark).filter_map(|line| definition.captures(line));
        BTreeSet::from_iter(found.map(|found| found[1].to_owned()))
    };
    let in_tests = BTreeSet::from_iter(pattern!(r"\w+").find_iter(tests).map(|it| it.as_str()));
    let mut new_names = &defined('+') - &defined('-');
    new_names.retain(|name| {
        in_tests.contains(&**name) && !prompt.contains(name) && !name.starts_with("__")
    });
    if !new_names.is_empty() {
        return Some(format!(
            "the tests use names that the prompt does not give: {}",
            Vec::from_iter(new_names).join(", ")
        ));
    }
    let words = prompt.split_whitespace().count();
    (words < FEWEST_WORDS).then(|| format!("the prompt has fewer than {FEWEST_WORDS} words"))
}

#[cfg(test)]
mod tests {
    const SOLUTION: &str = "+++ b/a.py\n+def halve(number):\n+    return round(number / 2, 1)\n";

    #[rstest::rstest]
    #[case("Add halve, which gives half a number to one decimal place.", &[])]
    #[case("Add halve.", &["says-little"])]
    #[case("Add a function that gives half a number to one decimal place.", &["says-little"])]
    #[case("Add halve, whose body is `return round(number / 2, 1)`.", &["gives-away"])]
    fn a_prompt_is_flagged(#[case] prompt: &str, #[case] tags: &[&str]) {
        let flags = super::flags(prompt, SOLUTION, "assert halve(3) == 1.5");
        assert_eq!(Vec::from_iter(flags.iter().map(|flag| flag.tag)), tags);
    }
}
