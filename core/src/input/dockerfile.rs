//! What a Dockerfile says of the container that its last stage starts.

use std::collections::HashMap;

use crate::util::text::{pattern, resolve_path};

/// `None` stands for whatever the base image has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub workdir: Option<String>,
    pub user: Option<String>,
    /// Only one in the list form, which gets a command as its arguments.
    pub entrypoint: Vec<String>,
    pub port: Option<u16>,
}

impl Container {
    pub fn of(dockerfile: &str) -> Self {
        let text = pattern!(r"\\[ \t]*\r?\n").replace_all(dockerfile, " ");
        let mut stages = HashMap::new();
        let mut variables = HashMap::new();
        let mut stage_name = String::new();
        let mut container = Self::default();
        for line in pattern!(r"(?m)^[ \t]*([A-Za-z]+)[ \t]+(.*\S)").captures_iter(&text) {
            let value =
                pattern!(r"\$\{?(\w+)\}?").replace_all(&line[2], |name: &regex::Captures| {
                    variables.get(&name[1]).cloned().unwrap_or(name[0].to_owned())
                });
            let word = value.trim_matches('"');
            match &*line[1].to_uppercase() {
                "FROM" => {
                    let from = pattern!(r"(?i)^(?:--\S+\s+)*(\S+)(?:\s+as\s+(\S+))?$");
                    // Python's `from x import y`, in a here-document, is none.
                    let Some(from) = from.captures(&value) else { continue };
                    stages.insert(stage_name, container);
                    container = stages.get(&from[1].to_lowercase()).cloned().unwrap_or_default();
                    stage_name = from.get(2).map_or("", |name| name.as_str()).to_lowercase();
                }
                "ARG" | "ENV" => {
                    let pairs = pattern!(r#"(?:^|\s)(\w+)="?([^\s"]*)"#).captures_iter(&value);
                    let pairs =
                        Vec::from_iter(pairs.map(|it| (it[1].to_owned(), it[2].to_owned())));
                    variables.extend(pairs);
                }
                "WORKDIR" => {
                    let before = container.workdir.as_deref().unwrap_or("/");
                    container.workdir = Some(resolve_path(before, word));
                }
                "USER" if !word.contains(' ') => {
                    container.user = word.split(':').next().map(str::to_owned)
                }
                "ENTRYPOINT" => {
                    container.entrypoint = serde_json::from_str(&value).unwrap_or_default()
                }
                "EXPOSE" => {
                    container.port = word.split([' ', '/']).next().and_then(|it| it.parse().ok())
                }
                _ => {}
            }
        }
        container
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_stage_counts_with_what_it_inherits() {
        let text = "FROM a AS Base\r\nENV ROOT=/srv\r\nWORKDIR ${ROOT}\r\nUSER app:app\r\n\
                    FROM b AS tools\nEXPOSE 1\nFROM base\nRUN python <<END\nfrom os import path\nEND\n\
                    workdir site/\nENTRYPOINT [\"/start\", \\\n \"-v\"]\n";
        let expected = Container {
            workdir: Some("/srv/site".into()),
            user: Some("app".into()),
            entrypoint: vec!["/start".into(), "-v".into()],
            port: None,
        };
        assert_eq!(Container::of(text), expected);
    }
}
