//! A patch as the shell text of a `solution`.

const APPLY: &str = "git apply --whitespace=nowarn";
const END: &str = "END_OF_SOLUTION";

pub(super) fn applying(patch: &[u8]) -> String {
    if let Ok(patch) = std::str::from_utf8(patch) {
        return format!("{APPLY} <<'{END}'\n{patch}{END}\n");
    }
    // A case file is UTF-8, so other bytes are written as escapes, and the rest stays readable.
    let unescape = r#"while IFS= read -r line; do printf '%b\n' "$line"; done"#;
    format!("{unescape} <<'{END}' | {APPLY}\n{}{END}\n", escaped(patch))
}

fn escaped(patch: &[u8]) -> String {
    let mut text = String::new();
    for chunk in patch.utf8_chunks() {
        text += &chunk.valid().replace('\\', r"\\");
        text.extend(chunk.invalid().iter().map(|byte| format!(r"\0{byte:03o}")));
    }
    text
}
