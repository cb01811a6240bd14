//! No `skilljig` command is advised in the source without a test that follows it.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use super::shape;

/// The path and text of each Rust file in `folder`, without unit tests and comments. A string that
/// goes on in the next line is joined.
fn sources(folder: &str) -> Vec<(String, String)> {
    let root = env!("CARGO_MANIFEST_DIR");
    let tests = r"(?ms)^#\[cfg\(test\)\]\n[^\n]*\{$.*?^\}$";
    let left_out = Regex::new(&format!(r"{tests}|^ *//[^\n]*|\\\n *")).unwrap();
    let mut sources = Vec::new();
    for entry in WalkDir::new(format!("{root}/{folder}")) {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(root).unwrap().display().to_string();
        if path.ends_with(".rs") && !path.ends_with("/tests.rs") && !path.contains("/tests/") {
            let text = fs::read_to_string(file).unwrap();
            sources.push((path, left_out.replace_all(&text, "").into_owned()));
        }
    }
    sources
}

/// The commands in `source`, with `X` for what `format!` fills in.
fn commands_in(source: &str) -> Vec<String> {
    let ways_to_write_one = [
        (r"`(skilljig [^`\n]+)`", "$1"),
        (r#"(?:"|\\n *|\})(skilljig [a-z]+ ?(?:\{|--)[^"\\]*)"#, "$1"),
        (r#"command_on\(\s*"([^"]+)",[^"]*"((?:[^"\\]|\\.)*)""#, "skilljig $1 $2"),
        (r#"command_with\(\s*"([^"]*)""#, "skilljig bless $1"),
    ];
    let source = source.replace("Written by `skilljig", "").replace("{mode}", "record");
    let hole = Regex::new(r"\{\w*\}").unwrap();
    let mut commands = Vec::new();
    for (pattern, template) in ways_to_write_one {
        for found in Regex::new(pattern).unwrap().captures_iter(&source) {
            let mut command = String::new();
            found.expand(template, &mut command);
            commands.push(hole.replace_all(&command, " X ").replace("\\\"", "\""));
        }
    }
    commands
}

#[test]
fn every_advised_command_has_a_shape_that_a_test_follows() {
    let call = Regex::new(r#"\.follow\(\s*&\w+,\s*"([^"]+)""#).unwrap();
    let mut followed = BTreeSet::new();
    for (_, text) in sources("tests/product/advice") {
        followed.extend(call.captures_iter(&text).map(|found| shape(&found[1])));
    }
    let mut advised = BTreeSet::new();
    for (path, text) in [sources("src"), sources("core/src")].concat() {
        advised.extend(commands_in(&text).iter().map(|command| (shape(command), path.clone())));
    }
    assert!(advised.len() > 50, "the search has stopped finding advice: {advised:#?}");
    advised.retain(|(shape, _)| !followed.contains(shape));
    assert!(advised.is_empty(), "add a test that follows each of these: {advised:#?}");
}
