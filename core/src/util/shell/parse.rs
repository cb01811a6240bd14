//! From shell text to a [`Script`], with tree-sitter-bash.
//!
//! An agent writes much of this text, so the work is bounded. The limits count steps and not time,
//! so that the same text gives the same tree on every machine.

use std::cell::Cell;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::{Block, Command, Role, Script, Separator, Step};

const MAX_BYTES: usize = 256 << 10;
/// How deep compound commands, substitutions and `sh -c` are followed.
const MAX_DEPTH: usize = 32;
/// For one text with all its inner texts. Reading a chunk costs 1.
const MAX_WORK: usize = 200_000;
const CHUNK_BYTES: usize = 128;
/// The parser reports its progress once in a hundred operations.
const WORK_PER_REPORT: usize = 40;
const WORK_PER_START: usize = 200;

/// The grammar takes these for the name of a program where it has lost its way.
const KEYWORDS: [&str; 17] = [
    "!", "{", "}", "if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done",
    "case", "esac", "function", "coproc",
];

impl Script {
    pub fn parse(text: &str) -> Self {
        parse_within(text, 0, &Cell::new(0))
    }
}

fn parse_within(text: &str, depth: usize, work: &Cell<usize>) -> Script {
    let Some(tree) = syntax_tree(text, work) else { return Script::default() };
    let root = tree.root_node();
    let mut reader = Reader { text, depth, work, is_whole: !root.has_error() };
    let steps = reader.steps(children(root));
    Script { steps, is_whole: reader.is_whole }
}

/// `None` beyond a limit.
fn syntax_tree(text: &str, work: &Cell<usize>) -> Option<Tree> {
    if text.len() > MAX_BYTES || work.get() > MAX_WORK {
        return None;
    }
    // No syntax lies outside ASCII, and the grammar's scanner passes such characters to C's
    // `isdigit`, which reads out of bounds for them.
    let plain = text.bytes().map(|byte| if (1..128).contains(&byte) { byte } else { b'_' });
    let mut plain = Vec::from_iter(plain.chain([b'\n']));
    loop {
        let tree = run_parser(&plain, work)?;
        let missed = missed_line_ends(&tree, &plain);
        if missed.is_empty() {
            return Some(tree);
        }
        for place in missed {
            plain[place] = b';';
        }
    }
}

/// Where a command ends with its line, and the grammar has taken the next line for its arguments.
/// It does so after `a | b | c`, for example, if that next line has a redirection.
fn missed_line_ends(tree: &Tree, text: &[u8]) -> Vec<usize> {
    let mut places = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "comment");
        if ["command", "file_redirect", "redirected_statement"].contains(&node.kind()) {
            for pair in parts.windows(2) {
                let end = pair[0].end_byte();
                let gap = text.get(end..=pair[1].start_byte()).unwrap_or_default();
                if String::from_utf8_lossy(gap).replace("\\\n", "").contains('\n') {
                    places.push(end);
                }
            }
        }
        pending.extend(parts);
    }
    places
}

fn run_parser(plain: &[u8], work: &Cell<usize>) -> Option<Tree> {
    work.set(work.get() + WORK_PER_START);
    let can_spend = |amount: usize| {
        work.set(work.get() + amount);
        work.get() <= MAX_WORK
    };
    // The scanner can read far ahead within one operation, so reading counts too.
    let mut read = |offset: usize, _| match plain.get(offset..) {
        Some(rest) if can_spend(1) => &rest[..rest.len().min(CHUNK_BYTES)],
        _ => &[][..],
    };
    let mut on_progress = |_: &tree_sitter::ParseState| {
        if can_spend(WORK_PER_REPORT) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| work.get() <= MAX_WORK)
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

struct Reader<'a> {
    text: &'a str,
    depth: usize,
    work: &'a Cell<usize>,
    is_whole: bool,
}

impl<'a> Reader<'a> {
    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.start_byte()..node.end_byte().min(self.text.len())).unwrap_or_default()
    }

    fn unquoted(&self, node: Node) -> String {
        let word = self.source(node);
        shlex::split(word).map_or_else(|| word.to_owned(), |parts| parts.join(" "))
    }

    /// The grammar groups `&&`, `|`, `!` and redirections in other ways than bash does, so only
    /// their order is taken from it. That also keeps a long list from being a deep tree.
    fn steps(&mut self, mut pending: Vec<Node>) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        let mut is_negated = false;
        pending.reverse();
        while let Some(node) = pending.pop() {
            let is_wrapper = match node.kind() {
                "list" | "pipeline" | "negated_command" | "heredoc_redirect" | "ERROR" => true,
                "redirected_statement" => node.child_by_field_name("body").is_some(),
                _ => false,
            };
            let follows_a_pipe = steps.last().is_some_and(|last| last.after == Separator::Pipe);
            if is_wrapper {
                pending.extend(children(node).into_iter().rev());
            } else if node.kind() == "!" {
                is_negated = true;
            } else if let Some(step) = self.step(node, follows_a_pipe) {
                steps.push(Step { is_negated, ..step });
                is_negated = false;
            } else if let Some(last) = steps.last_mut() {
                self.attach(node, last);
            }
        }
        steps
    }

    /// `None` if `node` is no statement.
    fn step(&mut self, node: Node, follows_a_pipe: bool) -> Option<Step> {
        let mut step = Step::default();
        match node.kind() {
            "command" | "declaration_command" | "unset_command" => {
                step = self.simple_command(node, follows_a_pipe);
            }
            "test_command" => {
                let words = self.source(node).split_ascii_whitespace().map(str::to_owned);
                step.command = Command::new(words.collect(), follows_a_pipe);
                step.blocks = self.substitutions(node);
            }
            "variable_assignment" | "variable_assignments" | "redirected_statement" => {
                step.blocks = self.substitutions(node);
            }
            "compound_statement" if self.source(node).starts_with("((") => {
                step.blocks = self.substitutions(node);
            }
            "compound_statement" => step.blocks.push(self.block(Role::Branch, children(node))),
            "subshell" => step.blocks.push(self.block(Role::Subshell, children(node))),
            "function_definition" => {
                let body = Vec::from_iter(node.child_by_field_name("body"));
                step.blocks.push(self.block(Role::Function, body));
            }
            "if_statement"
            | "case_statement"
            | "while_statement"
            | "for_statement"
            | "c_style_for_statement" => step.blocks = self.clauses(node),
            _ => return None,
        }
        Some(Step { text: self.source(node).to_owned(), ..step })
    }

    fn simple_command(&mut self, node: Node, follows_a_pipe: bool) -> Step {
        let mut words = Vec::new();
        let mut step = Step::default();
        let mut redirects = Vec::new();
        for child in children(node) {
            match child.kind() {
                "file_redirect" | "herestring_redirect" | "comment" => redirects.push(child),
                "subshell" => step.blocks.push(self.block(Role::Subshell, children(child))),
                kind => {
                    step.blocks.extend(self.substitutions(child));
                    if kind != "variable_assignment" {
                        words.push(self.unquoted(child));
                    }
                }
            }
        }
        step.command = Command::new(words, follows_a_pipe);
        self.is_whole &= !KEYWORDS.contains(&step.program());
        for redirect in redirects {
            self.attach(redirect, &mut step);
        }
        if let Some(inner) = step.command.as_ref().and_then(Command::inner_text) {
            let mut script = Script::default();
            if self.depth < MAX_DEPTH {
                script = parse_within(inner, self.depth + 1, self.work);
            }
            self.is_whole &= script.is_whole;
            step.blocks.push(Block { role: Role::Subshell, steps: script.steps });
        }
        step
    }

    /// Adds to `step` what follows it: a separator, a redirection or a here-document.
    fn attach(&mut self, node: Node, step: &mut Step) {
        match node.kind() {
            "&&" => step.after = Separator::And,
            "||" => step.after = Separator::Or,
            "|" | "|&" => step.after = Separator::Pipe,
            "&" => step.after = Separator::Background,
            "file_redirect" => self.redirect(node, step),
            _ => {}
        }
        step.blocks.extend(self.substitutions(node));
    }

    fn redirect(&self, node: Node, step: &mut Step) {
        step.text.extend([" ", self.source(node)]);
        let Some(command) = &mut step.command else { return };
        let mut cursor = node.walk();
        let words = node.children_by_field_name("destination", &mut cursor);
        let mut words = words.map(|word| self.unquoted(word));
        let file = words.next();
        if children(node).iter().any(|child| child.kind() == "<") {
            command.input = file;
        }
        // The grammar takes the arguments after a redirection for further files.
        command.words.extend(words);
    }

    /// The blocks of an `if`, a `case` or a loop.
    fn clauses(&mut self, node: Node) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut clauses: Vec<(Role, Vec<Node>)> = Vec::new();
        let parts = children(node).into_iter().flat_map(|child| match child.kind() {
            "elif_clause" | "else_clause" => children(child),
            _ => vec![child],
        });
        for part in parts {
            match (part.kind(), clauses.last_mut()) {
                ("if" | "elif" | "while" | "until", _) => {
                    clauses.push((Role::Condition, Vec::new()));
                }
                ("then" | "else", _) => clauses.push((Role::Branch, Vec::new())),
                ("do_group", _) | ("compound_statement", None) => {
                    clauses.push((Role::Loop, children(part)));
                }
                ("case_item", _) => clauses.push((Role::Branch, children(part))),
                (_, Some((_, nodes))) => nodes.push(part),
                (_, None) => blocks.extend(self.substitutions(part)),
            }
        }
        blocks.extend(clauses.into_iter().map(|(role, nodes)| self.block(role, nodes)));
        blocks
    }

    /// The outermost substitutions in `node`.
    fn substitutions(&mut self, node: Node) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            if ["command_substitution", "process_substitution"].contains(&node.kind()) {
                blocks.push(self.block(Role::Substitution, children(node)));
            } else {
                pending.extend(children(node).into_iter().rev());
            }
        }
        blocks
    }

    fn block(&mut self, role: Role, nodes: Vec<Node>) -> Block {
        if self.depth >= MAX_DEPTH {
            self.is_whole = false;
            return Block { role, steps: Vec::new() };
        }
        self.depth += 1;
        let steps = self.steps(nodes);
        self.depth -= 1;
        Block { role, steps }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("cd src && ! grep -q 'a b' \"$f\" 2>&1 | tee log", "cd src, grep -q a b $f, tee log")]
    #[case("A=1 timeout 5 make \\\n test # not; this\nls", "make test, ls")]
    #[case("cat >f <<'END'\nrm x\nEND\nif test -e f; then ls; fi", "cat, test -e f, ls")]
    #[case("cat <<END | sh\n$(id -u)\nEND", "cat, sh, id -u")]
    #[case("echo 'grep; x' && bash -lc \"find .\"", "echo grep; x, bash -lc find ., find .")]
    #[case("test \"$(wc -l <f)\" = `id -u`", "test $(wc -l <f) = `id -u`, wc -l, id -u")]
    #[case("[[ -f a && ! -f b ]] || exit", "[[ -f a && ! -f b ]], exit")]
    #[case("grep 2>/dev/null a b", "grep a b")]
    #[case("for f in $(ls); do case $f in a|b) rm é;; esac; done", "rm é, ls")]
    #[case("a | b | c\nd >f\ne | f | g\nh && i 2>&1", "a, b, c, d, e, f, g, h, i")]
    #[case("a | b | c # note\n\n! d >f\n\\ls", "a, b, c, d, ls")]
    fn shell_text_is_parsed_into_what_it_runs(#[case] text: &str, #[case] expected: &str) {
        let script = Script::parse(text);
        let found = Vec::from_iter(script.commands().iter().map(|it| it.words.join(" ")));
        assert_eq!((found.join(", ").as_str(), script.is_whole), (expected, true));
    }

    #[rstest]
    #[case::unclosed("echo 'a".into())]
    #[case::beyond_the_grammar("! { grep a f; }".into())]
    #[case::too_long("ls\n".repeat(MAX_BYTES))]
    #[case::deep_substitutions("$(".repeat(20_000) + "ls" + &")".repeat(20_000))]
    #[case::deep_groups("{ ".repeat(20_000) + "ls;" + &" };".repeat(20_000))]
    #[case::text_in_text("eval \"$(".repeat(30) + "ls" + &")\"".repeat(30))]
    #[case::only_openings("${a[(\"`".repeat(30_000))]
    #[case::here_documents("cat <<A ".repeat(30_000))]
    fn text_that_is_not_understood_or_too_much_is_not_whole(#[case] text: String) {
        assert!(!Script::parse(&text).is_whole);
    }

    #[test]
    fn a_long_list_and_a_long_here_document_are_within_the_limits() {
        assert_eq!(Script::parse(&("a && ".repeat(5_000) + "a")).commands().len(), 5_001);
        let text = format!("cat >f <<'END'\n{}END", "print('a line of code')\n".repeat(10_000));
        assert!(Script::parse(&text).is_whole);
    }

    #[test]
    fn a_character_far_outside_ascii_is_part_of_a_word() {
        assert_eq!(Script::parse("echo {\u{10ffff}").commands()[0].args(), ["{\u{10ffff}"]);
    }
}
