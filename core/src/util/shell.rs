//! The simple commands in a piece of shell text, for checks and tool logs that must know what it runs.
//!
//! `cd src && ! grep -q key "$f" | tee log` gives `cd src`, `grep -q key $f` and `tee log`. Nothing
//! is expanded, so this is a reading and no proof: what really ran is in the process log.

use crate::util::text::{base_name, pattern};

/// How deep `sh -c '…'` and `"$(…)"` are followed.
const MAX_NESTING: usize = 4;

/// What stands between two commands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Separator {
    /// The start or the end of the text.
    #[default]
    Edge,
    Newline,
    Semicolon,
    And,
    Or,
    Pipe,
    /// `$(` or a backtick.
    Substitution,
    /// A parenthesis or `&`.
    Other,
}

/// The work of another tool, which a shell command can do too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToolWork {
    Read,
    SearchText,
    FindFiles,
}

#[derive(Debug, Default)]
pub struct Command {
    /// The program and its arguments, without quotes, keywords and wrappers such as `sudo`.
    pub words: Vec<String>,
    /// The file after `<`.
    pub input: Option<String>,
    pub before: Separator,
    pub after: Separator,
    /// Whether it starts with `!`.
    pub is_negated: bool,
    /// Whether it follows `if`, `elif`, `while` or `until`.
    pub is_condition: bool,
    /// Whether it comes from inside a quoted word of another command.
    pub is_nested: bool,
}

impl Command {
    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        base_name(&self.words[0])
    }

    pub fn args(&self) -> &[String] {
        &self.words[1..]
    }

    /// The arguments that are no options.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.args().iter().map(String::as_str).filter(|arg| !arg.starts_with('-'))
    }

    /// Whether a pipe or a substitution takes what it prints.
    pub fn has_its_output_read(&self) -> bool {
        self.after == Separator::Pipe || self.before == Separator::Substitution || self.is_nested
    }

    pub fn is_shell(&self) -> bool {
        ["sh", "bash", "dash", "zsh"].contains(&self.program())
    }

    /// The file that it runs, as written: its own path, or the script of an interpreter.
    pub fn file_run(&self) -> Option<&str> {
        let interpreters = pattern!(r"^(python[\d.]*|node|ruby|perl|php|source|\.)$");
        if !self.is_shell() && !interpreters.is_match(self.program()) {
            return self.words[0].contains('/').then_some(self.words[0].as_str());
        }
        let mut options = self.args().iter().take_while(|arg| arg.starts_with('-'));
        let has_inline_code = options.any(|option| pattern!(r"^-\w*[cm]$").is_match(option))
            || !self.is_shell() && self.args().first().is_some_and(|option| option == "-e");
        if has_inline_code { None } else { self.operands().next().or(self.input.as_deref()) }
    }

    /// `None` also for a filter, which works on what another command printed.
    pub fn tool_work(&self) -> Option<ToolWork> {
        let is_filter = self.before == Separator::Pipe;
        let has_arg = |wanted: &str| self.args().iter().any(|arg| arg == wanted);
        match self.program() {
            "find" | "fd" => Some(ToolWork::FindFiles),
            _ if is_filter => None,
            "rg" if has_arg("--files") => Some(ToolWork::FindFiles),
            "grep" | "egrep" | "fgrep" | "rg" => Some(ToolWork::SearchText),
            "git" if self.operands().next() == Some("grep") => Some(ToolWork::SearchText),
            "sed" if has_arg("-n") => Some(ToolWork::Read),
            "cat" | "head" | "tail" | "nl" | "less" | "more" => {
                self.operands().next().or(self.input.as_deref()).map(|_| ToolWork::Read)
            }
            _ => None,
        }
    }

    /// Takes off what stands before the program.
    fn strip_prefixes(&mut self) {
        let mut count = 0;
        let mut is_in_wrapper = false;
        for word in &self.words {
            match word.as_str() {
                "!" => self.is_negated = true,
                "if" | "elif" | "while" | "until" => self.is_condition = true,
                "then" | "else" | "do" | "{" => {}
                "xargs" => {
                    // What it runs gets arguments from the pipe, and no input.
                    self.before = Separator::Other;
                    is_in_wrapper = true;
                }
                "sudo" | "env" | "time" | "timeout" | "nohup" | "exec" => is_in_wrapper = true,
                _ if pattern!(r"^\w+=").is_match(word) => {}
                _ if is_in_wrapper && pattern!(r"^(-|\d|\{\})").is_match(word) => {}
                _ => break,
            }
            count += 1;
        }
        self.words.drain(..count);
    }

    /// The shell text inside its words.
    fn inner_texts(&self) -> Vec<&str> {
        let takes_text = self.is_shell() || self.program() == "eval";
        if takes_text && self.file_run().is_none() {
            return self.operands().take(1).collect();
        }
        let substitutions = self.words.iter().filter_map(|word| word.split_once("$("));
        substitutions.map(|(_, inner)| inner).collect()
    }
}

/// The scripts that a shell reads by itself, so that no process is started with their name.
pub fn scripts_read_by_shells(text: &str) -> Vec<String> {
    let all = commands(text);
    let mut scripts = Vec::new();
    for (place, command) in all.iter().enumerate() {
        let reads_its_input = command.is_shell() && command.operands().next().is_none();
        let feeds_a_shell = all.get(place + 1).is_some_and(|next| {
            command.after == Separator::Pipe && next.is_shell() && next.operands().next().is_none()
        });
        let is_evaluated = command.is_nested && pattern!(r#"(eval|sh -c) "\$\("#).is_match(text);
        if reads_its_input || ["source", "."].contains(&command.program()) {
            scripts.extend(command.file_run());
        } else if command.program() == "cat" && (feeds_a_shell || is_evaluated) {
            scripts.extend(command.operands());
        }
    }
    scripts.into_iter().map(str::to_owned).collect()
}

pub fn commands(text: &str) -> Vec<Command> {
    commands_within(text, MAX_NESTING)
}

fn commands_within(text: &str, nesting_left: usize) -> Vec<Command> {
    let mut all = split(text);
    if nesting_left > 0 {
        let inner = all.iter().flat_map(Command::inner_texts);
        let inner = inner.flat_map(|text| commands_within(text, nesting_left - 1));
        let nested: Vec<Command> = inner.map(|it| Command { is_nested: true, ..it }).collect();
        all.extend(nested);
    }
    all
}

fn split(text: &str) -> Vec<Command> {
    let token = pattern!(
        r#"(?xs) \\\n | \#[^\n]*
          | (?<redirect> \d*(?:<<<|<<-?|[<>]&|>>|[<>]) | &>>? )
          | (?<joint> && | \|\| | \|& | \$\( | [;&|()`\n] )
          | (?<word> (?: [^\s;&|()<>'"\\`$] | \$[^\s;&|()<>'"\\`]? | \\[^\n]
                       | '[^']*' | "(?:[^"\\]|\\.)*" )+ )"#
    );
    let mut all = Vec::new();
    let mut current = Command::default();
    let mut redirect = None;
    let mut here_document_end: Option<String> = None;
    let mut position = 0;
    while let Some(found) = token.captures_at(text, position) {
        position = found.get_match().end();
        if let Some(operator) = found.name("redirect") {
            redirect = Some(operator.as_str());
        } else if let Some(word) = found.name("word") {
            let word = shlex::split(word.as_str()).unwrap_or_default().concat();
            match redirect.take() {
                Some("<<" | "<<-") => here_document_end = Some(word),
                Some("<") => current.input = Some(word),
                Some(_) => {}
                None => current.words.push(word),
            }
        } else if let Some(operator) = found.name("joint") {
            let joint = separator_of(operator.as_str());
            if joint == Separator::Newline
                && let Some(end) = here_document_end.take()
            {
                position += length_through_line(&text[position..], &end);
            }
            // A line may end in `&&` or `|`, and go on in the next.
            if joint != Separator::Newline || !current.words.is_empty() {
                all.push(Command { after: joint, ..current });
                current = Command { before: joint, ..Command::default() };
            }
        }
    }
    all.push(current);
    all.iter_mut().for_each(Command::strip_prefixes);
    all.retain(|command| !command.words.is_empty());
    all
}

fn separator_of(operator: &str) -> Separator {
    match operator {
        "\n" => Separator::Newline,
        ";" => Separator::Semicolon,
        "&&" => Separator::And,
        "||" => Separator::Or,
        "|" | "|&" => Separator::Pipe,
        "$(" | "`" => Separator::Substitution,
        _ => Separator::Other,
    }
}

/// How far `text` goes up to and with the line `last`. All of it, if there is no such line.
fn length_through_line(text: &str, last: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if line.trim() == last {
            break;
        }
    }
    length
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("cd src && ! grep -q 'a b' \"$f\" 2>&1 | tee log", "cd src, grep -q a b $f, tee log")]
    #[case("A=1 timeout 5 make \\\n test # not; this\nls", "make test, ls")]
    #[case("cat >f <<'END'\nrm x\nEND\nif test -e f; then ls; fi", "cat, test -e f, ls, fi")]
    #[case("echo 'grep; x' && bash -lc \"find .\"", "echo grep; x, bash -lc find ., find .")]
    #[case("test \"$(wc -l <f)\" = `id -u`", "test $(wc -l <f) =, id -u, wc -l")]
    fn shell_text_is_split_into_what_it_runs(#[case] text: &str, #[case] expected: &str) {
        let found: Vec<String> = commands(text).iter().map(|it| it.words.join(" ")).collect();
        assert_eq!(found.join(", "), expected);
    }

    #[rstest]
    #[case(". ./a.sh && sh <b.sh", &["./a.sh", "b.sh"])]
    #[case("cat a.sh | bash; eval \"$(cat b.sh)\"", &["a.sh", "b.sh"])]
    #[case("bash a.sh; cat b.sh | wc", &[])]
    fn a_shell_can_run_a_script_without_naming_it(#[case] text: &str, #[case] scripts: &[&str]) {
        assert_eq!(scripts_read_by_shells(text), scripts);
    }

    #[rstest]
    #[case("./build.sh now", Some("./build.sh"))]
    #[case("bash -e check.sh", Some("check.sh"))]
    #[case("sh <deploy.sh", Some("deploy.sh"))]
    #[case("python3 -m unittest", None)]
    #[case("cat build.sh", None)]
    fn a_command_knows_the_file_that_it_runs(#[case] text: &str, #[case] file: Option<&str>) {
        assert_eq!(commands(text)[0].file_run(), file);
    }
}
