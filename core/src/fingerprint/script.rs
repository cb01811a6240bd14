//! The spelling of a script.

use crate::input::notation::{HashText, Spelled, record, tuple};
use crate::input::script::{Action, Edit, Mcp, NativeTool, Step, Subagent, Write};

impl HashText for Step {
    fn spell(&self) -> String {
        match self {
            Self::Act(actions) => tuple("Act", &[actions]),
            Self::SkillAbout(topic) => tuple("SkillAbout", &[topic]),
            Self::Say(answer) => tuple("Say", &[answer]),
            Self::Ask(question) => tuple("Ask", &[question]),
            Self::If { context, then, otherwise } => {
                record("If", &[("context", context), ("then", then), ("otherwise", otherwise)])
            }
        }
    }
}

impl HashText for Action {
    fn spell(&self) -> String {
        let (name, value) = match self {
            Self::Skill(name) => ("Skill", name.spell()),
            Self::Read(path) => ("Read", path.spell()),
            Self::Shell(command) => ("Shell", command.spell()),
            Self::Write(Write { path, content }) => {
                ("Write", record("Write", &[("path", path), ("content", content)]))
            }
            Self::Edit(Edit { path, old, new }) => {
                ("Edit", record("Edit", &[("path", path), ("old", old), ("new", new)]))
            }
            Self::Mcp(Mcp { server, tool, input }) => {
                ("Mcp", record("Mcp", &[("server", server), ("tool", tool), ("input", input)]))
            }
            Self::Subagent(Subagent { prompt, script }) => {
                ("Subagent", record("Subagent", &[("prompt", prompt), ("script", script)]))
            }
            Self::Tool(NativeTool { name, input }) => {
                ("Tool", record("NativeTool", &[("name", name), ("input", input)]))
            }
        };
        tuple(name, &[&Spelled(value)])
    }
}
