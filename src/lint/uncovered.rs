//! Which items of the inventory no case gives to an agent.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::case::Case;
use crate::inventory::{Inventory, Item, ItemKind};
use crate::pin::{Coverage, Lock, SubjectKind};
use crate::project::Project;
use crate::util::text::base_name;

pub(crate) const UNCOVERED: &str = "uncovered";
const MOST_NAMED: usize = 3;

/// What cases list, and what blessed Rust tests have pinned.
pub(crate) struct Covered<'a> {
    project: &'a Project,
    coverage: Coverage<'a>,
    /// An exact copy of a skill for another agent goes by the same name.
    skill_names: HashSet<String>,
    paths: HashSet<PathBuf>,
}

impl<'a> Covered<'a> {
    pub fn by(project: &'a Project, cases: &[Case]) -> Self {
        let coverage = Coverage::new(project);
        let mut covered =
            Self { project, coverage, skill_names: HashSet::new(), paths: HashSet::new() };
        for case in cases.iter().filter(|case| case.import.unsupported.is_empty()) {
            covered.add(case);
        }
        for (name, pin) in &Lock::read(project).unwrap_or_default().pins {
            if pin.evidence.iter().any(|evidence| evidence.from_rust) {
                covered.add_subject(name, pin.kind);
            }
        }
        covered
    }

    pub fn add(&mut self, case: &Case) {
        for subject in self.coverage.tested_by(case).unwrap_or_default().iter() {
            self.add_subject(&subject.name, subject.kind);
        }
    }

    fn add_subject(&mut self, name: &str, kind: SubjectKind) {
        if kind != SubjectKind::Skill {
            self.paths.insert(self.project.root.join(name));
        } else if self.skill_names.insert(base_name(name).to_owned()) || name.contains('/') {
            self.paths.extend(self.project.skill_folder(name));
        }
    }

    pub fn has_path(&self, path: &Path) -> bool {
        self.paths.contains(path)
    }

    pub fn has(&self, item: &Item) -> bool {
        let path = self.project.root.join(&item.path);
        match (item.kind, &item.plugin) {
            (ItemKind::Skill, None) if self.skill_names.contains(base_name(&item.path)) => true,
            (ItemKind::Plugin, _) => self.paths.contains(&path),
            (_, Some(plugin)) if self.paths.contains(&self.project.root.join(plugin)) => true,
            _ => self.paths.contains(&path) || self.has_above(item),
        }
    }

    /// The root is listed for a plugin or a skill there, which does not bring all of the repository.
    fn has_above(&self, item: &Item) -> bool {
        let path = self.project.root.join(&item.path);
        let mut above = path.ancestors().skip(1).take_while(|it| *it != self.project.root);
        above.any(|folder| self.paths.contains(folder))
    }
}

/// One line on all that is `uncovered`.
pub(crate) fn sentence_on(uncovered: &[Item]) -> String {
    let named = Vec::from_iter(uncovered.iter().take(MOST_NAMED).map(Item::shown_path)).join(", ");
    let others = match uncovered.len().saturating_sub(MOST_NAMED) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let tally = Inventory::tally(uncovered);
    format!("no case covers {tally} ({named}{others}); run `skilljig init` to write starter cases")
}
