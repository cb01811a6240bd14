//! Variants of a plan, for comparisons and mutations. The user's files stay as they are.

use std::collections::HashSet;
use std::sync::Arc;

use super::Plan;
use super::injected::{InjectedFiles, OWN};
use crate::check::constructors::ran;
use crate::check::{Check, Kind};
use crate::input::bundle::{Bundle, File};
use crate::input::script::remove_loads;
use crate::input::skill::{Frontmatter, SKILL_FILE};
use crate::pin::{Subject, SubjectKind};
use crate::project::Dockerfile;
use crate::util::text::{base_name, decode, is_within, pattern};

impl Plan {
    /// Drops the checks that say only whether `subject` was used.
    pub(super) fn ignore_use_of(&mut self, subject: &Subject) {
        let skills = self.injected.all_skills().filter(|skill| subject.includes(skill));
        let names = skills.flat_map(|skill| [Some(&*skill.name), skill.frontmatter.text("name")]);
        let names: Vec<&str> = names.flatten().collect();
        self.case.map_checks(|check| check.apart_from(&names));
        self.withheld.skills.extend(names.into_iter().map(str::to_owned));
    }

    /// Drops the checks that need a file which `control` lacks, since they would fail there
    /// whatever the model does. Gives a note on each.
    pub(super) fn leave_out_checks_beyond(&mut self, control: &Self) -> Vec<String> {
        let mut notes = Vec::new();
        let mut lost = self.injected.under_test();
        let kept = control.injected.under_test();
        lost.remove_if(|path, _| kept.get(path).is_some());
        let lost_files = Vec::from_iter(lost.paths().map(|path| format!("/{path}")));
        let mut case = self.case.clone();
        case.map_checks(|root| {
            root.pruned(&mut |check| {
                let reads_lost_file = matches!(&check.what, Kind::FileRead(read)
                    if lost_files.iter().any(|path| read.is_about(path, self.workspace())));
                let needs_script =
                    check.parts().iter().any(|it| self.needs_script_beyond(control, it));
                if !reads_lost_file && !needs_script {
                    return Some(check.clone());
                }
                let name = self.case.name();
                let check = &check.what;
                let what = if needs_script { "script" } else { "file" };
                notes.push(format!(
                    "{name}: `{check}` was left out of both sides of the comparison, because it \
                     needs a {what} that one side does not have"
                ));
                None
            })
        });
        self.case = case;
        self.withheld.files = lost_files;
        let under_test = self.injected.under_test();
        let scripts = under_test.iter().filter(|(path, file)| file.is_script(path));
        for name in scripts.map(|(path, _)| base_name(path)) {
            if self.needs_script_beyond(control, &ran(name).into()) {
                self.withheld.scripts.push(name.to_owned());
            }
        }
        notes
    }

    /// Whether `check` runs or looks for a script that this plan has and `other` lacks.
    fn needs_script_beyond(&self, other: &Self, check: &Check) -> bool {
        let programs = Vec::from_iter(check.programs()).join(" ");
        let text = match &check.what {
            Kind::Ran(_) => Some(&*programs),
            Kind::ToolUsed(used) => used.input_pattern(),
            _ => check.shell_command(),
        };
        let mut texts = Vec::from_iter(text.map(|text| text.replace(r"\.", ".")));
        let graders = self
            .injected
            .graders
            .iter()
            .filter(|(path, _)| text.is_some_and(|it| it.contains(base_name(path))));
        texts.extend(graders.filter_map(|(_, file)| file.text().map(str::to_owned)));

        let remaining =
            [&other.injected.at_root(), &other.injected.graders, &other.recipe.scaffold.files];
        let remaining =
            HashSet::<&str>::from_iter(remaining.iter().flat_map(|it| it.paths()).map(base_name));
        let under_test = self.injected.under_test();
        let kept = other.injected.under_test();
        let mut lost = under_test
            .iter()
            .filter(|(path, file)| kept.get(path).is_none() && file.is_script(path));
        lost.any(|(path, _)| {
            // Where a namesake remains, only the folder tells them apart.
            let parts = if remaining.contains(base_name(path)) { 3 } else { 1 };
            let start = path.rmatch_indices('/').nth(parts - 1).map_or(0, |(slash, _)| slash + 1);
            let mut words = texts.iter().flat_map(|text| pattern!(r"[\w./-]+").find_iter(text));
            words.any(|word| {
                format!("/{}", word.as_str()).ends_with(&format!("/{}", &path[start..]))
            })
        })
    }

    /// Takes `subject` away, with every copy of it that the agent could find.
    pub(super) fn withdraw(&mut self, subject: &Subject) {
        // A load that fails would tell the model of a skill that this arm is not meant to know.
        let skills = self.injected.all_skills().filter(|skill| subject.includes(skill));
        let names = skills.flat_map(|skill| [Some(&*skill.name), skill.frontmatter.text("name")]);
        remove_loads(&mut self.lead_in, &Vec::from_iter(names.flatten()));
        let mut scaffold = self.recipe.scaffold.files.clone();
        if remove_copies(&mut scaffold, subject) {
            let rest = (*self.recipe.scaffold).clone();
            self.recipe.scaffold = Arc::new(rest.with_files(scaffold));
        }
        if let Some(mut dockerfile) = self.recipe.scaffold.dockerfile.clone()
            && remove_from_context(&mut dockerfile, subject)
        {
            Arc::make_mut(&mut self.recipe.scaffold).dockerfile = Some(dockerfile);
        }
        let injected = Arc::make_mut(&mut self.injected);
        let had_servers = injected.instructions.get(".mcp.json").is_some();
        for files in injected.bundles() {
            remove_copies(files, subject);
        }
        if had_servers && injected.instructions.get(".mcp.json").is_none() {
            injected.project_mcp.clear();
        }
        Arc::make_mut(&mut injected.skills).retain(|skill| !subject.includes(skill));
        injected.inner_skills.retain(|skill| !subject.includes(skill));
        Arc::make_mut(&mut injected.subjects).retain(|other| other.name != subject.name);
        Arc::make_mut(&mut injected.tested).retain(|other| other.name != subject.name);
        injected.covered = Arc::new(injected.covered.without(&subject.name));
        for import in injected.imports.iter().filter(|import| import.through == subject.name) {
            injected.instructions.remove(&import.to);
        }
        injected.must_be_sent.retain(|path| injected.instructions.get(path).is_some());
        injected.plugins.retain(|folder| {
            injected
                .own
                .get(&format!("{}/.claude-plugin/plugin.json", &folder[OWN.len() + 1..]))
                .is_some()
        });
    }

    /// Puts `new` in the place of `old`, which is the file `path` of `subject`.
    pub(super) fn substitute(&mut self, subject: &Subject, path: &str, old: &File, new: &File) {
        let ending = match subject.kind {
            SubjectKind::Skill => format!("{}/{path}", base_name(&subject.name)),
            // The agent may know it by another name.
            SubjectKind::Instructions => String::new(),
        };
        let injected = Arc::make_mut(&mut self.injected);
        let is_it = |(place, file): &(&str, &File)| {
            file.digest() == old.digest() && place.ends_with(&ending)
        };
        // The agent may read a copy in the scaffold instead. Covering that needs no new image.
        for (place, copy) in self.recipe.scaffold.files.iter().filter(is_it) {
            if injected.extra_files.get(place).is_none()
                && injected.instructions.get(place).is_none()
            {
                injected.extra_files.insert(place, copy.clone());
            }
        }
        // What a Dockerfile copies may end up anywhere, so that needs a new image.
        if let Some(mut dockerfile) = self.recipe.scaffold.dockerfile.clone() {
            let copies =
                Vec::from_iter(dockerfile.context.iter().filter(is_it).map(|it| it.0.to_owned()));
            if self.task.is_some() && !copies.is_empty() {
                copies.into_iter().for_each(|place| dockerfile.context.insert(place, new.clone()));
                Arc::make_mut(&mut self.recipe.scaffold).dockerfile = Some(dockerfile);
            }
        }
        for files in injected.bundles() {
            let places = files.iter().filter(is_it).map(|(place, _)| place.to_owned());
            Vec::from_iter(places).into_iter().for_each(|place| files.insert(place, new.clone()));
        }
        // The edit may remove an import, and what it names is then rightly not sent.
        for import in injected.imports.iter().filter(|import| import.through == subject.name) {
            injected.must_be_sent.retain(|path| *path != import.to);
        }
        // By this text, a skill is recognised when the agent reads it.
        let skills =
            Arc::make_mut(&mut injected.skills).iter_mut().chain(&mut injected.inner_skills);
        for skill in skills.filter(|it| it.files.get(SKILL_FILE) == Some(old)) {
            if let Some(frontmatter) = Frontmatter::of(new) {
                Arc::make_mut(skill).frontmatter = frontmatter;
            }
        }
    }
}

impl InjectedFiles {
    fn bundles(&mut self) -> [&mut Bundle; 5] {
        let Self { skill_files, instructions, extra_files, home, own, .. } = self;
        [skill_files, instructions, extra_files, home, own]
    }
}

/// Leaves an empty file in each folder that a `COPY` may name, since it would fail without that.
fn remove_from_context(dockerfile: &mut Dockerfile, subject: &Subject) -> bool {
    let before = dockerfile.context.clone();
    let has_changed = remove_copies(&mut dockerfile.context, subject);
    let text = decode(dockerfile.file.content()).into_owned();
    for word in text.split([' ', '\t', '\r', '\n', '"']) {
        let folder = word.trim_start_matches("./").trim_end_matches(['/', '*', '.']);
        let has =
            |files: &Bundle| files.paths().any(|path| path != folder && is_within(path, folder));
        if !folder.is_empty() && has(&before) && !has(&dockerfile.context) {
            dockerfile.context.insert(format!("{folder}/.keep"), File::plain(""));
        }
    }
    has_changed
}

/// A skill's copies go by its name or its text, and those of other files by their text.
fn remove_copies(files: &mut Bundle, subject: &Subject) -> bool {
    let digests: HashSet<&String> = subject.files.values().collect();
    let has_its_text = |file: &File| digests.contains(&file.digest()) && !file.content().is_empty();
    if subject.kind == SubjectKind::Instructions {
        return files.remove_if(|_, file| has_its_text(file));
    }
    let name = base_name(&subject.name);
    let folders = files.iter().filter_map(|(path, file)| {
        let folder = path.strip_suffix(SKILL_FILE)?.strip_suffix('/')?;
        let calls_itself_so =
            || Frontmatter::of(file).is_some_and(|it| it.text("name") == Some(name));
        (base_name(folder) == name || has_its_text(file) || calls_itself_so())
            .then(|| folder.to_owned())
    });
    let folders = Vec::from_iter(folders);
    files.remove_if(|path, _| folders.iter().any(|folder| is_within(path, folder)))
}
