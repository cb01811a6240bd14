//! A project's files, read once and shared by all the plans of a run.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::input::bundle::Bundle;
use crate::input::skill::Skill;
use crate::pin::Coverage;
use crate::project::Project;

pub(super) struct FileCache<'a> {
    pub project: &'a Project,
    pub coverage: Coverage<'a>,
    skills: HashMap<String, Result<Arc<Skill>>>,
    instructions: HashMap<String, Result<Bundle>>,
    graders: HashMap<String, Result<Bundle>>,
}

impl<'a> FileCache<'a> {
    pub fn new(project: &'a Project) -> Self {
        let (skills, instructions, graders) = Default::default();
        Self { project, coverage: Coverage::new(project), skills, instructions, graders }
    }

    pub fn skill(&mut self, name: &str) -> Result<Arc<Skill>> {
        self.skills
            .entry(name.to_owned())
            .or_insert_with(|| self.project.skill(name).map(Arc::new))
            .clone()
    }

    pub fn instructions(&mut self, path: &str) -> Result<Bundle> {
        self.instructions
            .entry(path.to_owned())
            .or_insert_with(|| self.project.instructions(path))
            .clone()
    }

    pub fn graders(&mut self, path: &str) -> Result<Bundle> {
        self.graders.entry(path.to_owned()).or_insert_with(|| self.project.bundle(path)).clone()
    }
}
