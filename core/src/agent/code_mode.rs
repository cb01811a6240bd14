//! The tool calls in the JavaScript that Codex's default models write, for `codex`.
//!
//! `await tools.exec_command({cmd: 'ls'})` is one call of `exec_command`. The code is read and never
//! run, so a call with a computed input, or in a loop, leaves a gap in the tool log.

use serde_json::{Value, json};

use crate::protocol::Call;
use crate::util::text::{clip, pattern};

/// After this many calls that carry the whole code, the others carry their own start.
const MAX_COPIES: usize = 16;
const JS_STRING: &str = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`"#;

/// What can be told of some code without running it.
#[derive(Default)]
pub(super) struct Reading {
    pub calls: Vec<InnerCall>,
    /// Whether `tools` is used in another way than `tools.NAME(…)`, so that calls may be missing.
    pub has_indirect_use: bool,
}

pub(super) struct InnerCall {
    pub call: Call,
    /// Its input is known only when the code runs. `call` then has the code as its input.
    pub is_computed: bool,
    /// It follows the start of a loop or a function.
    pub may_repeat: bool,
}

/// Finds each `tools.NAME(…)` in JavaScript code, outside its strings and comments.
pub(super) fn read(code: &str) -> Reading {
    let token = pattern!(&format!(
        r#"(?sx) (?<string>{JS_STRING}) | //[^\n]* | /\*.*?\*/
          | \btools\s* (?: \.\s*(?<name>\w+) | \[\s*["'](?<quoted>\w+)["']\s*\] ) \s* (?<open>\()?
          | (?<indirect> \b(?:tools|globalThis|eval|Function)\b )
          | (?<repeats> \b(?:for|while|do|function)\b | => )"#
    ));
    let mut reading = Reading::default();
    let mut may_repeat = false;
    let mut copies = 0;
    for found in token.captures_iter(code) {
        may_repeat |= found.name("repeats").is_some();
        let is_in_template = found.name("string").is_some_and(|string| {
            pattern!(r"(?s)\A`.*\$\{[^}]*\btools\b").is_match(string.as_str())
        });
        reading.has_indirect_use |= is_in_template || found.name("indirect").is_some();
        let Some(name) = found.name("name").or(found.name("quoted")) else { continue };
        let is_called_here = found.name("open").is_some();
        let rest = &code[found.get_match().end()..];
        let literal = if is_called_here { literal_input(rest) } else { None };
        let is_computed = literal.is_none();
        let input = literal.unwrap_or_else(|| {
            copies += 1;
            json!({"code": if copies <= MAX_COPIES { code.to_owned() } else { clip(rest, 200) }})
        });
        let call = Call::new(name.as_str(), input);
        reading.calls.push(InnerCall {
            call,
            is_computed,
            may_repeat: may_repeat || !is_called_here,
        });
    }
    reading
}

/// The input of the call whose arguments start `rest`, if it is written out.
fn literal_input(rest: &str) -> Option<Value> {
    let json = serde_json::Deserializer::from_str(rest).into_iter::<Value>().next();
    if let Some(Ok(object @ Value::Object(_))) = json {
        return Some(object);
    }
    if let Some(text) = pattern!(&format!(r"(?s)\A\s*({JS_STRING})\s*\)")).captures(rest) {
        return constant(&text[1]).map(Value::from);
    }
    let command =
        pattern!(&format!(r#"(?s)\A\s*\{{[^{{}}]*?\bcmd["']?\s*:\s*({JS_STRING})\s*[,}}]"#));
    constant(&command.captures(rest)?[1]).map(|command| json!({"cmd": command}))
}

/// `None` for a template with something to fill in.
fn constant(literal: &str) -> Option<String> {
    (!literal.starts_with('`') || !literal.contains("${")).then(|| js_string(literal))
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
            read(code).calls.into_iter().map(|it| (it.call.name, it.call.input)).collect();
        let expected = [
            ("exec_command", json!({"cmd": "echo 'a'\nls"})),
            ("apply_patch", json!("*** Begin Patch")),
            ("exec_command", json!({"code": code})),
        ];
        assert_eq!(calls, expected.map(|(name, input)| (name.to_owned(), input)));
    }
}
