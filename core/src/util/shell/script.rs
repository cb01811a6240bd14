//! The tree of a piece of shell text.

use super::Command;

#[derive(Debug, Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// `false` if some of the text was not understood, or was beyond the limits in `parse`. The
    /// text may be valid all the same, and `steps` are then only a guess.
    pub is_whole: bool,
}

/// A simple command, an assignment, or a compound command such as `if`.
#[derive(Debug, Default)]
pub struct Step {
    /// As written, without a `!` before it.
    pub text: String,
    /// Whether a `!` stands before the pipeline that it starts.
    pub is_negated: bool,
    pub command: Option<Command>,
    pub blocks: Vec<Block>,
    pub after: Separator,
}

/// The steps inside another step.
#[derive(Debug)]
pub struct Block {
    pub role: Role,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// After `if`, `elif`, `while` or `until`.
    Condition,
    /// A branch of `if` or `case`, or `{ …; }`.
    Branch,
    Loop,
    /// `( … )`, or the text that `sh -c` or `eval` runs.
    Subshell,
    Function,
    /// `$(…)`, backticks or `<(…)`.
    Substitution,
}

/// What follows a step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Separator {
    /// `;`, a new line, or the end of the block.
    #[default]
    End,
    And,
    Or,
    Pipe,
    Background,
}

impl Script {
    /// The steps of the script itself, and then those of each block at any depth.
    pub fn sequences(&self) -> Vec<&[Step]> {
        let mut all = vec![self.steps.as_slice()];
        let mut next = 0;
        while let Some(&steps) = all.get(next) {
            all.extend(steps.iter().flat_map(|step| &step.blocks).map(|it| it.steps.as_slice()));
            next += 1;
        }
        all
    }

    /// In the order written, but with those in substitutions and inner texts last.
    pub fn commands(&self) -> Vec<Command> {
        let (mut own, mut nested) = (Vec::new(), Vec::new());
        collect_commands(&self.steps, false, &mut own, &mut nested);
        own.extend(nested);
        own
    }
}

fn collect_commands(
    steps: &[Step],
    is_captured: bool,
    own: &mut Vec<Command>,
    nested: &mut Vec<Command>,
) {
    for step in steps {
        let has_its_output_read = is_captured || step.after == Separator::Pipe;
        own.extend(step.command.clone().map(|it| Command { has_its_output_read, ..it }));
        for Block { role, steps } in &step.blocks {
            let is_substitution = *role == Role::Substitution;
            if is_substitution || step.command.is_some() {
                let mut deeper = Vec::new();
                collect_commands(
                    steps,
                    has_its_output_read || is_substitution,
                    nested,
                    &mut deeper,
                );
                nested.extend(deeper);
            } else {
                collect_commands(steps, has_its_output_read, own, nested);
            }
        }
    }
}

impl Step {
    /// The name of its program. Empty unless it is a simple command.
    pub fn program(&self) -> &str {
        self.command.as_ref().map_or("", Command::program)
    }

    /// The step that runs first when this one does: itself, unless it is a compound command.
    pub fn innermost_start(&self) -> &Self {
        let body = self.blocks.iter().find(|block| block.role != Role::Substitution);
        match body.and_then(|block| block.steps.first()) {
            Some(first) if self.command.is_none() => first.innermost_start(),
            _ => self,
        }
    }
}
