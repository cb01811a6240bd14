//! The questions in the message with which an agent ends its turn.
//!
//! Models ask with and without a question mark, and also close with courtesies that ask nothing.

use crate::util::text::pattern;

/// Each question with the list of options that follows it.
pub(super) fn in_message(message: &str) -> Vec<String> {
    let prose =
        pattern!(r"(?ms)^[ \t]*```.*?(^[ \t]*```|\z)|^[ \t]*>[^\n]*").replace_all(message, "");
    let lines = Vec::from_iter(prose.lines().map(str::trim).filter(|line| !line.is_empty()));
    let mut questions = Vec::new();
    // Where the text starts that no question has taken.
    let mut untaken = 0;
    for (place, line) in lines.iter().enumerate() {
        let asking = Vec::from_iter(sentences(line).filter(|it| asks(it) && !is_courtesy(it)));
        if asking.is_empty() || is_heading(line, &lines[place + 1..]) {
            continue;
        }
        let options =
            lines[place + 1..].iter().take_while(|it| is_item(it) && !sentences(it).any(asks));
        let options: String = options.map(|option| format!("\n{option}")).collect();
        if asking.iter().any(|sentence| refers_back(sentence)) {
            questions.push(lines[untaken..=place].join("\n") + &options);
        } else {
            questions.extend(asking.iter().map(|sentence| sentence.trim().to_owned()));
            questions.last_mut().into_iter().for_each(|last| last.push_str(&options));
        }
        untaken = place + 1;
    }
    questions
}

/// A mark inside `code`, a name or an address ends no sentence.
fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let sentence =
        pattern!(r#"(?:`[^`]*`|\b(?:e\.g|i\.e|vs)\.|.)*?(?:[.!?][*_)"”']*(?:\s+|$)|[。？！]|$)"#);
    sentence.find_iter(line).map(|found| found.as_str())
}

fn asks(sentence: &str) -> bool {
    let request = pattern!(
        r"(?ix) \bplease \s (confirm|choose|pick|specify|provide|clarify|approve|reply|answer|say)\b
          | \b(let\sme\sknow|tell\sme)\b | ^\W*(reply|confirm|type)\s(with|that|to|if|whether|\W)
          | \bI(\sneed|'ll\sneed|\sam\swaiting\sfor|'m\swaiting\sfor|\sawait)\s(you\sto|your|to\sknow)\b"
    );
    pattern!(r"[?？][*_)]*\s*$").is_match(sentence) || request.is_match(sentence)
}

fn is_courtesy(sentence: &str) -> bool {
    pattern!(r"(?i)\banything else\b|\blet me know if\b|\bany (other|more|further) questions\b")
        .is_match(sentence)
}

/// Whether it is about what was said before it, as "Shall I proceed?" is.
fn refers_back(sentence: &str) -> bool {
    let bare = pattern!(
        r"(?ix) \b( proceed | go\sahead | continue | confirm\w* | approve | ok(ay)? | are\syou\ssure
                  | (sounds?|looks?)\s(good|right) | do\s(it|that|this|so) | is\s(that|this) | which\s(one|option|do|would) )\b"
    );
    bare.is_match(sentence)
}

fn is_item(line: &str) -> bool {
    pattern!(r"^([-*•]|\(?\w[.)]|\d+[.)])\s").is_match(line)
}

/// "## What changed?" over the text that answers it.
fn is_heading(line: &str, below: &[&str]) -> bool {
    line.starts_with('#') && !below.is_empty()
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
    #[case("The prompt now reads \"Continue?\"", &[])]
    fn a_question_is_found_as_models_write_it(#[case] message: &str, #[case] expected: &[&str]) {
        assert_eq!(in_message(message), expected);
    }
}
