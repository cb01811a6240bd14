//! The tool calls in the JavaScript that Codex's default models write.

use serde_json::{Value, json};

use crate::protocol::Call;
use crate::text::{clip, pattern};

/// After this many calls that carry the whole code, the others carry their own start.
const MAX_COPIES: usize = 16;
const JS_STRING: &str = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`"#;

/// Each `tools.NAME(…)` in JavaScript code, outside its strings and comments.
pub(super) fn inner_calls(code: &str) -> Vec<Call> {
    let token = pattern!(&format!(
        r#"(?s){JS_STRING}|//[^\n]*|/\*.*?\*/|\btools\s*(?:\.\s*(\w+)|\[\s*["'](\w+)["']\s*\])\s*\(?"#
    ));
    let mut copies = 0;
    let calls = token.captures_iter(code).filter_map(|found| {
        let (name, rest) =
            (found.get(1).or(found.get(2))?.as_str(), &code[found.get_match().end()..]);
        let literal =
            |text: &str| (!text.starts_with('`') || !text.contains("${")).then(|| js_string(text));
        let as_json = serde_json::Deserializer::from_str(rest)
            .into_iter::<Value>()
            .next()
            .and_then(Result::ok)
            .filter(Value::is_object);
        let as_text = || {
            literal(&pattern!(&format!(r"(?s)\A\s*({JS_STRING})\s*\)")).captures(rest)?[1])
                .map(Value::from)
        };
        let command =
            pattern!(&format!(r#"(?s)\A\s*\{{[^{{}}]*?\bcmd["']?\s*:\s*({JS_STRING})\s*[,}}]"#));
        let as_command =
            || literal(&command.captures(rest)?[1]).map(|command| json!({"cmd": command}));
        let as_code = || {
            copies += 1;
            json!({"code": if copies <= MAX_COPIES { code.to_owned() } else { clip(rest, 200) }})
        };
        Some(Call::new(name, as_json.or_else(as_text).or_else(as_command).unwrap_or_else(as_code)))
    });
    calls.collect()
}

fn js_string(literal: &str) -> String {
    let unescape = |escape: &regex::Captures| match &escape[1] {
        "n" => "\n".to_owned(),
        "t" => "\t".to_owned(),
        other => other.to_owned(),
    };
    pattern!(r"(?s)\\(.)").replace_all(&literal[1..literal.len() - 1], unescape).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_calls_are_read_from_code_but_not_from_its_strings_or_comments() {
        let code = r#"// tools.commented()
            const target = "junk"; text("tools.quoted()");
            await tools.exec_command({workdir: "/w", cmd: 'echo \'a\'\nls'});
            await tools["apply_patch"](`*** Begin Patch`);
            await tools.exec_command({cmd: `rm -rf ${target}`});"#;
        let calls: Vec<_> =
            inner_calls(code).into_iter().map(|call| (call.name, call.input)).collect();
        let expected = [
            ("exec_command", json!({"cmd": "echo 'a'\nls"})),
            ("apply_patch", json!("*** Begin Patch")),
            ("exec_command", json!({"code": code})),
        ];
        assert_eq!(calls, expected.map(|(name, input)| (name.to_owned(), input)));
    }
}
