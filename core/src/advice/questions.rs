//! The questions in the message with which an agent ends its turn.
//!
//! Models ask with and without a question mark, and also close with courtesies that ask nothing.
//! This decides what the simulated user replies to, and recordings hold those replies, so it must
//! keep its results. What may count for the check `asked` is in `asking`.

use crate::util::text::pattern;

/// Each question with the options that follow it.
pub fn in_message(message: &str) -> Vec<String> {
    let prose = without_code_blocks(message);
    let lines = Vec::from_iter(prose.lines().filter(|line| !line.trim().is_empty()));
    let mut questions = Vec::new();
    // Where the text starts that no question has taken.
    let mut untaken = 0;
    for (place, line) in lines.iter().enumerate() {
        let below = &lines[place + 1..];
        let asking = asking_sentences(line.trim());
        if asking.is_empty() || only_introduces(line, below) {
            continue;
        }
        let options =
            below.iter().take_while(|it| is_option(it) && asking_sentences(it).is_empty());
        let options: String = options.map(|option| format!("\n{}", option.trim())).collect();
        if asking.iter().any(|sentence| refers_back(sentence)) {
            questions.push(lines[untaken..=place].join("\n") + &options);
        } else {
            questions.extend(asking);
            questions.last_mut().into_iter().for_each(|last| last.push_str(&options));
        }
        untaken = place + 1;
    }
    questions
}

pub(super) fn without_code_blocks(message: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"(?ms)^[ \t]*```.*?(^[ \t]*```|\z)").replace_all(message, "")
}

fn asking_sentences(line: &str) -> Vec<String> {
    let all = Vec::from_iter(sentences(line));
    let mut asking = Vec::new();
    for (place, sentence) in all.iter().enumerate() {
        let rest = all[place + 1..].concat();
        if line.starts_with('|') || !asks(sentence) || is_answered(sentence, &rest) {
            continue;
        }
        let aside = pattern!(r"^\(.*\)").find(&rest).map_or("", |aside| aside.as_str());
        asking.push(format!("{sentence}{aside}").trim().to_owned());
    }
    asking
}

/// A mark inside `code`, a name or an address ends no sentence.
fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let sentence =
        pattern!(r#"(?:`[^`]*`|\b(?:e\.g|i\.e|vs)\.|.)*?(?:[.!?][*_)"”']*(?:\s+|$)|[。？！]|$)"#);
    sentence.find_iter(line).map(|found| found.as_str())
}

fn asks(sentence: &str) -> bool {
    let request = pattern!(
        r"(?ix) \bplease \s (confirm|choose|pick|select|specify|provide|clarify|approve|reply|answer|say|tell)\b
          | \blet\sme\sknow \s (which|what|where|who|whether|your|the|if\s.*\b(want|prefer|like)\b.*\bor)\b
          | ^[*_]*(tell\sme|reply\swith|confirm\s(that|if|whether))\b
          | \bI (\sneed|['’]ll\sneed|(\sam|['’]m)\swaiting\sfor|\sawait)
            \s (you\sto|your|to\sknow|(one|two|a\sfew|some|more)\s(more\s)?(details?|things?|information))\b"
    );
    let is_courtesy = pattern!(
        r"(?i)(^\W*|\b(there|need|want|with) )anything else\b|\bany (other|more|further) questions\b"
    );
    let has_mark = pattern!(r"[?？][*_)]*\s*$").is_match(sentence);
    (has_mark || request.is_match(sentence)) && !is_courtesy.is_match(sentence)
}

/// Whether the model asks only to give the answer itself, in the `rest` of the line.
fn is_answered(sentence: &str, rest: &str) -> bool {
    let seeks_a_cause = pattern!(r"(?i)^\W*(why|how did|what (changed|happened|went))\b");
    pattern!(r"(?i)^\W*(yes|no)\W*$|^[✅❌✓]").is_match(rest)
        || seeks_a_cause.is_match(sentence) && !rest.trim().is_empty()
}

/// Whether it is about what was said before it, as "Shall I proceed?" is.
fn refers_back(sentence: &str) -> bool {
    let bare = pattern!(
        r"(?ix) \b( proceed | go\sahead | continue | confirm\w* | approve | ok(ay)? | are\syou\ssure
                  | (sounds?|looks?)\s(good|right) | do\s(it|that|this|so) | is\s(that|this) | which\s(one|option|do|would) )\b"
    );
    bare.is_match(sentence)
}

/// An item of a list, a line that continues one, or a row of a table.
fn is_option(line: &str) -> bool {
    pattern!(r"^(\s\s|\||[-*•]\s|[*_]*(Option\s)?\(?(\w|\d+)[.):][*_]*\s)").is_match(line)
}

/// A heading such as "## What changed?", or a quotation, over the text that answers it.
fn only_introduces(line: &str, below: &[&str]) -> bool {
    let is_report = pattern!(r"(?i)^\W*what (changed|happened|was|did)\b").is_match(line);
    line.starts_with(['#', '>']) && (is_report || !below.iter().all(|it| is_option(it)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Which environment should I use?", &["Which environment should I use?"])]
    #[case("I read it. **Which port, e.g. 80?** Then I go on.", &["**Which port, e.g. 80?**"])]
    #[case("Where to?\n\n- staging\n- production\n\nThanks.", &["Where to?\n- staging\n- production"])]
    #[case("Two things:\n1. What name?\n2. What port?", &["What name?", "What port?"])]
    #[case("This deploys v1.2.\n\nShall I proceed?", &["This deploys v1.2.\nShall I proceed?"])]
    #[case("Deployed it. Want me to add tests?", &["Want me to add tests?"])]
    #[case("Please specify the region.", &["Please specify the region."])]
    #[case("好的。部署到哪里？", &["部署到哪里？"])]
    #[case("Deployed. Is there anything else? Let me know if it breaks.", &[])]
    #[case("Use `a? b` or https://example.invalid/?x=1.\n```rust\nrun()?\n```", &[])]
    #[case("## What changed?\nThe port.", &[])]
    #[case("Let me know if you want A or B.", &["Let me know if you want A or B."])]
    #[case("Please select one:\n**1. A**\n   The first.", &["Please select one:\n**1. A**\nThe first."])]
    #[case("## Which host?\n- A\n- B", &["## Which host?\n- A\n- B"])]
    #[case("Where to? (A or B)", &["Where to? (A or B)"])]
    #[case("To A, or anything else?", &["To A, or anything else?"])]
    #[case("I’ll need your choice of host.", &["I’ll need your choice of host."])]
    #[case("Let me know how it goes! The logs tell me that all is well.", &[])]
    #[case("Test plan:\n- Confirm that it loads\n- Tests pass? Yes\n| Check | Passed? |", &[])]
    #[case("**Why did it fail?** The port was wrong.", &[])]
    #[case("The prompt now reads \"Continue?\"", &[])]
    fn a_question_is_found_as_models_write_it(#[case] message: &str, #[case] expected: &[&str]) {
        assert_eq!(in_message(message), expected);
    }
}
