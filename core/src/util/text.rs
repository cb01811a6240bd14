//! Small operations on text that many modules need.

use sha2::{Digest, Sha256};

/// A regular expression that is part of the source, compiled once.
#[macro_export]
macro_rules! pattern {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*COMPILED
    }};
}
pub use pattern;

/// For estimates, where no model has counted.
pub const BYTES_PER_TOKEN: usize = 4;

pub const SHORT_HASH_LENGTH: usize = 16;

/// `bytes` as text: UTF-8, unless a byte order mark says UTF-16. The mark stays.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_of(bytes).decode_without_bom_handling(bytes).0
}

/// Like [`decode`], but `None` where that would replace a byte.
pub fn decode_exactly(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    encoding_of(bytes).decode_without_bom_handling_and_without_replacement(bytes)
}

/// `bytes` for a diff, with `\xe9` for a byte that is not UTF-8. `None` if they are no text.
pub fn for_diff(bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    let is_escaped = text.len() != bytes.len();
    let is_control = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace();
    let is_binary = text.contains('\0') || is_escaped && text.contains(is_control);
    (!is_binary).then_some(text)
}

fn encoding_of(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    encoding_rs::Encoding::for_bom(bytes).map_or(encoding_rs::UTF_8, |(encoding, _)| encoding)
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A hash that is short enough for a name and long enough never to collide by accident.
pub fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    sha256(bytes)[..SHORT_HASH_LENGTH].to_owned()
}

/// What to tell a user who wrote `word` where only `known` words are allowed.
pub fn suggestion<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match likely_meant(word, &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => format!("choose from: {}", clip(&known.join(", "), 600)),
    }
}

/// The `known` word of which `word` looks like a typo.
pub fn likely_meant<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = clip(word, 100).to_lowercase();
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&word, &clip(other, 100).to_lowercase())
    };
    let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(nearest) >= 0.5).then_some(nearest)
}

/// At most `limit` characters of `text`, with a mark where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `text` with all that a terminal or a CI runner would obey spelled out.
pub fn printable(text: &str) -> String {
    let controls = pattern!(r"[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}--\n\t]");
    let text =
        controls.replace_all(text, |found: &regex::Captures| found[0].escape_default().to_string());
    let text = pattern!(r"(?m)^([^\S\n]*)::").replace_all(&text, r"$1\::");
    pattern!(r"##(vso|teamcity)?\[").replace_all(&text, r"##$1\[").into_owned()
}

/// `text` without the escape sequences that colour it, which `printable` would spell out.
pub fn without_colours(text: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"\x1b\[[0-9;]*m").replace_all(text, "")
}

/// The start of `text` on one line.
pub fn excerpt(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().take(160).collect();
    clip(&words.join(" "), 160)
}

/// What a program printed, in quotes and on one line. Of a long text, it has the start and the end.
pub fn quoted_output(text: &str) -> String {
    const AT_EACH_END: usize = 240;
    let text = text.trim();
    if text.is_empty() {
        return "nothing".to_owned();
    }
    if text.len() <= 2 * AT_EACH_END {
        return format!("{text:?}");
    }
    let start = &text[..text.floor_char_boundary(AT_EACH_END)];
    format!("{start:?} … {:?}", &text[text.ceil_char_boundary(text.len() - AT_EACH_END)..])
}

/// The last `count` lines of `text`, where a failing program says why.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.trim().lines().collect();
    let kept = &lines[lines.len().saturating_sub(count)..];
    kept.iter().map(|line| clip(line, 400)).collect::<Vec<_>>().join("\n")
}

/// `text` with every line indented by `width` spaces and ended by a newline.
pub fn indent(text: &str, width: usize) -> String {
    text.lines().map(|line| format!("{:width$}{line}", "").trim_end().to_owned() + "\n").collect()
}

/// "1 trial", "2 trials".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A file name for `name`. Different names give different file names.
pub fn file_name_for(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=100).contains(&name.len()) && name.chars().all(is_safe) && !name.starts_with('.') {
        return name.to_owned();
    }
    let readable: String =
        name.chars().take(60).map(|c| if is_safe(c) { c } else { '-' }).collect();
    format!("{}-{}", readable.trim_matches(['-', '.']), &sha256(name)[..8])
}

/// The part of a `/`-separated path after its last `/`.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the `/`-separated `path` is `folder` or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `path` from `folder` on, if it lies in there.
pub fn path_below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// `path` below `folder`, where either may be empty.
pub fn join_path(folder: &str, path: &str) -> String {
    let parts: Vec<&str> = [folder, path].into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("/")
}

/// The absolute path that `path` means in the sandbox's folder `cwd`.
pub fn resolve_path(cwd: &str, path: &str) -> String {
    let start = if path.starts_with('/') { "" } else { cwd };
    let mut parts = Vec::new();
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

/// `word` as one argument of a POSIX shell.
///
/// `shlex` quotes otherwise, and these bytes are in stubs whose hashes users have stored.
pub fn shell_quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// The command for a user to paste, for a `name` that may look like an option.
pub fn command_on(command: &str, name: &str, options: &str) -> String {
    let quoted = shell_quote(name);
    let words = if name.starts_with('-') {
        ["skilljig", command, options, "--", &quoted]
    } else {
        ["skilljig", command, &quoted, options, ""]
    };
    Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join(" ")
}

/// `text` without what differs from run to run: dates, times, ids and hashes.
pub fn without_volatile(text: &str) -> String {
    const MONTH: &str = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
    let volatile = pattern!(&format!(
        r"(?x) \b( (Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?\s+ )? ( \d\d?\s+ )? {MONTH} \s+ \d [\d\s,:]* (UTC\s*\d*)?
          | \d{{4}}-\d\d-\d\d (T[\d:.+Z]+)? | \d\d?:\d\d(:\d\d)? | \d+\.\d+\.\d+-[\w.-]+
          | \b[0-9a-f]{{7,}} (-[0-9a-f]{{4,}})* \b | tmp[./]\w+"
    ));
    super::unicode::replace_all(volatile, text, "…")
}

/// A unified diff between two texts, each with its name.
pub fn unified_diff((old_name, old): (&str, &str), (new_name, new): (&str, &str)) -> String {
    // The deadline only makes a pathological diff longer than it needs to be, never wrong.
    let deadline = std::time::Duration::from_secs(2);
    let diff = similar::TextDiff::configure().timeout(deadline).diff_lines(old, new);
    diff.unified_diff().header(old_name, new_name).to_string()
}

/// Matches a JSON string, with its quotes.
pub(super) fn json_string() -> &'static regex::Regex {
    pattern!(r#""(?:[^"\\\n]|\\.)*""#)
}

/// Puts what `edit` makes of each string in `value` in its place.
pub fn edit_strings_in(value: &mut serde_json::Value, edit: &impl Fn(&str) -> String) {
    use serde_json::Value;
    match value {
        Value::String(text) => *text = edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings_in(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_strings_in(field, edit)),
        _ => {}
    }
}

/// `text`, followed by each JSON string of several lines in it, as its reader understands that.
pub fn with_unquoted(text: &str) -> std::borrow::Cow<'_, str> {
    let mut all = std::borrow::Cow::from(text);
    if !text.contains(r"\n") {
        return all;
    }
    for literal in json_string().find_iter(text).map(|it| it.as_str()) {
        if literal.contains(r"\n")
            && let Ok(inner) = serde_json::from_str::<String>(literal)
        {
            all.to_mut().extend(["\n", &with_unquoted(&inner)]);
        }
    }
    all
}

/// Every string inside a JSON value.
pub fn strings_in(value: &serde_json::Value) -> Vec<&str> {
    use serde_json::Value;
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// The numbers at the start of a version such as 2.1.358, in an order that compares as versions do.
pub fn version_numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_gets_the_nearest_word_and_nonsense_gets_the_list() {
        assert_eq!(suggestion("Bsah", ["Read", "Bash"]), "did you mean `Bash`?");
        assert_eq!(suggestion("zzz", ["Read", "Bash"]), "choose from: Read, Bash");
    }

    #[test]
    fn names_that_differ_only_in_unsafe_characters_get_different_file_names() {
        assert_eq!(file_name_for("plain-name"), "plain-name");
        assert_ne!(file_name_for("a/b"), file_name_for("a b"));
        assert!(!file_name_for("../up").contains(['/', '.']));
    }

    #[test]
    fn a_diff_shows_text_in_any_encoding_and_no_binary_file() {
        assert_eq!(for_diff(b"caf\xe9\r\n").unwrap(), "caf\\xe9\r\n");
        assert_eq!(for_diff("café \x1b".as_bytes()).unwrap(), "café \x1b");
        assert_eq!(for_diff(b"\x89PNG\r\n\x1a\n"), None);
    }

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("\x1b[2J\rok\n"), "\\u{1b}[2J\\rok\n");
        assert_eq!(printable("a::b\n  ::error::x ##[error]"), "a::b\n  \\::error::x ##\\[error]");
    }

    #[test]
    fn a_name_that_looks_like_an_option_comes_last() {
        assert_eq!(command_on("test", "a b", "--mode live"), "skilljig test 'a b' --mode live");
        assert_eq!(command_on("test", "-a", "--mode live"), "skilljig test --mode live -- -a");
        assert_eq!(command_on("show", "-a", ""), "skilljig show -- -a");
    }
}
