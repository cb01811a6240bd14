//! A skill folder: what it says of itself, and exactly what of it an agent gets.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::input::source::Source;
use crate::util::text::pattern;

pub const SKILL_FILE: &str = "SKILL.md";
pub const INSTRUCTION_FILES: [&str; 3] = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"];
pub const COPILOT_INSTRUCTIONS: &str = ".github/copilot-instructions.md";

#[derive(Clone, Debug)]
pub struct Skill {
    /// The folder's name, which is what agents go by.
    pub name: String,
    pub folder: PathBuf,
    pub frontmatter: Frontmatter,
    /// Without eval files: they are the answer key.
    pub files: Bundle,
}

impl Skill {
    /// `shown` is the folder's path in messages. `read_files` is called only if it is a skill.
    pub fn load(
        folder: &Path,
        shown: &str,
        read_files: impl FnOnce() -> Result<Bundle>,
    ) -> Result<Self> {
        let names = Vec::from_iter(
            folder.read_dir().into_iter().flatten().flatten().map(|it| folder_name(&it.path())),
        );
        if !names.iter().any(|name| name == SKILL_FILE) {
            let near = names.iter().find(|name| name.eq_ignore_ascii_case(SKILL_FILE));
            return Err(Error::input(format!("{shown} has no {SKILL_FILE}")).remedy(match near {
                Some(near) => format!("rename {near}: agents read only {SKILL_FILE}"),
                None => "add one, with a name and a description in its frontmatter".to_owned(),
            }));
        }
        let files = read_files()?;
        let source = Source::read(&folder.join(SKILL_FILE), format!("{shown}/{SKILL_FILE}"))?;
        let plain = Frontmatter::of_plain_text(&source);
        let needs_description = plain.is_none();
        let frontmatter = plain.map_or_else(|| Frontmatter::parse(&source), Ok)?;
        if needs_description && frontmatter.text("description").is_none() {
            let error = Error::input("the frontmatter has no `description`")
                .remedy("add a `description`: the model uses it to decide when to load the skill");
            return Err(source.point_at(Some(0..3), error));
        }
        Ok(Self { name: folder_name(folder), folder: folder.to_owned(), frontmatter, files })
    }

    /// Whether an agent may call this skill `name`, with or without a plugin's prefix.
    pub fn answers_to(&self, name: &str) -> bool {
        let name = without_plugin(name);
        self.name == name || self.frontmatter.text("name") == Some(name)
    }
}

pub fn without_plugin(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

pub fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether `path` is one of the files and folders in which authors keep a skill's tests.
pub fn is_eval_file(path: &Path) -> bool {
    let name = folder_name(path).to_lowercase();
    let tests =
        pattern!(r"^(evals?|evals?\.md|(.*[-_.])?(evals?|triggers?)([-_.].*)?\.(json|ya?ml))$");
    tests.is_match(&name) && path.with_file_name(SKILL_FILE).exists()
}

pub fn is_plugin_evals(path: &Path) -> bool {
    path.ends_with("evals") && path.with_file_name(".claude-plugin").exists()
}

/// The YAML block that opens a Markdown file.
#[derive(Clone, Debug)]
pub struct Frontmatter {
    pub fields: Map<String, Value>,
    /// The block as written, without its `---` lines.
    pub yaml: String,
    pub body: String,
    /// A key whose value is YAML only once it is quoted.
    pub unquoted: Option<String>,
}

impl Frontmatter {
    /// `None` if `file` has none that can be read.
    pub fn of(file: &File) -> Option<Self> {
        Self::parse(&Source::new(SKILL_FILE, file.text()?)).ok()
    }

    /// An empty one, if `source` makes no attempt at frontmatter. Claude Code loads such a skill.
    pub fn of_plain_text(source: &Source) -> Option<Self> {
        let is_attempt = pattern!(r"(?m)^\s*(name|description):").is_match(&source.text)
            || source.text.trim_start().starts_with("--");
        (!is_attempt && !source.text.trim().is_empty()).then(|| Self {
            fields: Map::new(),
            yaml: String::new(),
            body: source.text.clone(),
            unquoted: None,
        })
    }

    pub fn parse(source: &Source) -> Result<Self> {
        let refuse = |message: &str, remedy: &str| {
            let first_line = 0..source.text.find('\n').unwrap_or(source.text.len());
            source.point_at(Some(first_line), Error::input(message).remedy(remedy))
        };
        let Some(opening) = pattern!(r"\A---[ \t]*\n").find(&source.text) else {
            let remedy = "make `---` the very first line, then `name:`, `description:` and `---`";
            return Err(refuse("the file does not start with frontmatter", remedy));
        };
        let Some(closing) = pattern!(r"(?m)^---[ \t]*$").find_at(&source.text, opening.end())
        else {
            return Err(refuse("the frontmatter is never closed", "end it with a line of `---`"));
        };
        // The opening line stays, so that an error has the line number of the file.
        let block = &source.text[..closing.start()];
        let parse = |text: &str| {
            Source::new(&source.name, text).yaml_ignoring_tags::<Option<Map<String, Value>>>()
        };
        let mut first_unquoted = None;
        let fields = parse(block).or_else(|error| {
            first_unquoted = unquoted(block).next().map(|(key, _)| key.to_owned());
            parse(&with_quotes(block)).map_err(|_| {
                let error = error.context("broken frontmatter");
                error.remedy("correct the YAML; put a value with special characters in quotes")
            })
        })?;
        Ok(Self {
            unquoted: first_unquoted,
            fields: fields.unwrap_or_default(),
            yaml: block[opening.end()..].to_owned(),
            body: source.text[closing.end()..].to_owned(),
        })
    }

    /// Whether the skill asks not to be listed to the model at the start.
    pub fn is_unlisted(&self) -> bool {
        let disabled = self.fields.get("disable-model-invocation");
        self.fields.contains_key("paths")
            || disabled.is_some_and(|value| {
                value == true
                    || value == 1
                    || value
                        .as_str()
                        .is_some_and(|it| pattern!("(?i)^(true|yes|on|1)$").is_match(it))
            })
    }

    /// The start of a YAML comment that looks like the rest of the description, as `#28` does.
    pub fn comment_in_description(&self) -> Option<&str> {
        let line =
            pattern!(r#"(?m)^description: +[^\s"'|>#][^\n]*? (#[^\s#]+)"#).captures(&self.yaml)?;
        let comment = line.get(1)?.as_str();
        (!self.text("description")?.contains(comment)).then_some(comment)
    }

    /// The value of `key`, if it is text and not blank.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }
}

/// The keys whose value is text on one line that YAML cannot read as it stands, with those values.
/// Agents take such a value as it is: `Use when: asked`, `[file] [mode]`.
fn unquoted(yaml: &str) -> impl Iterator<Item = (&str, regex::Match<'_>)> {
    let lines =
        pattern!(r#"(?m)^([\w-]+): +([^\s"'\[{|>].*:(?: .*)?|[@`].*|\[[^\[\]\n]*\] *[^\s#].*)$"#);
    lines.captures_iter(yaml).filter_map(|line| Some((line.get(1)?.as_str(), line.get(2)?)))
}

fn with_quotes(yaml: &str) -> String {
    let mut quoted = String::new();
    let mut done = 0;
    for (_, value) in unquoted(yaml) {
        quoted += &format!("{}{}", &yaml[done..value.start()], Value::from(value.as_str()));
        done = value.end();
    }
    quoted + &yaml[done..]
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn parse(text: &str) -> Result<Frontmatter> {
        Frontmatter::parse(&Source::new("SKILL.md", text))
    }

    #[rstest]
    #[case::plain("---\ndescription: 'Use when: asked'\n---\nBody")]
    #[case::unquoted_colon("---\ndescription: Use when: asked\n---\nBody")]
    #[case::two_hints("---\nargument-hint: [file] [mode]\ndescription: Use when: asked\n---\nBody")]
    #[case::windows("\u{feff}---\r\ndescription: 'Use when: asked'\r\n---\r\nBody")]
    #[case::block_scalar("---\ndescription: >\n  Use when:\n  asked\n---\nBody")]
    fn frontmatter_is_read_as_agents_read_it(#[case] text: &str) {
        let frontmatter = parse(text).unwrap();
        assert_eq!(frontmatter.text("description"), Some("Use when: asked"));
        assert_eq!(frontmatter.body.trim(), "Body");
    }

    #[rstest]
    #[case::empty("", "does not start with frontmatter")]
    #[case::blank_first_line("\n---\nname: x\n---\n", "does not start with frontmatter")]
    #[case::unclosed("---\nname: x\nBody", "never closed")]
    #[case::bad_yaml("---\nname: x\ndescription: [oops\n---\n", "SKILL.md:3")]
    fn broken_frontmatter_is_refused_with_its_cause(#[case] text: &str, #[case] cause: &str) {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("help:"), "{error}");
    }
}
