//! An imported task made ready to run: its files, and what the user lets it have of this machine.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::case::{Reach, Stage, Task, Variables};
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, Limit, Links, refuse_escape};
use crate::input::notation::{HashText, list, tuple};
use crate::project::{Dockerfile, Options, Project};
use crate::sandbox::AllowedHost;
use crate::util::masker::{Masker, SHORTEST_SECRET};
use crate::util::text::{pattern, short_hash};

pub struct PlannedTask {
    pub written: Arc<Task>,
    pub stages: Vec<PlannedStage>,
    pub built_services: BTreeMap<String, Dockerfile>,
    pub env: Variables,
    pub solution_env: Variables,
    pub network: Vec<AllowedHost>,
    pub verifier_network: Vec<AllowedHost>,
    /// A warning for a failure, if the task asks for a network and has none.
    pub lack_of_network: Option<String>,
    /// Of the variables that `--allow-env` names.
    pub masker: Masker,
}

pub struct PlannedStage {
    pub files: Bundle,
    pub verifier: Bundle,
    pub verifier_env: Variables,
    pub solution: Bundle,
}

impl PlannedTask {
    pub(super) fn of(task: &Arc<Task>, project: &Project, options: &Options) -> Result<Self> {
        let host = Host { project, options };
        let mut built_services = BTreeMap::new();
        for (name, (context, path)) in &task.built_services {
            built_services.insert(name.clone(), project.dockerfile_in(context, path)?);
        }
        let network = granted(&task.network, &options.allow_network)?;
        let lack_of_network = (network.is_empty() && task.network != Reach::Closed).then(|| {
            "the task may need the network, but ran without it; if you trust the task, add \
             --allow-network HOST"
                .to_owned()
        });
        Ok(Self {
            written: task.clone(),
            stages: task.stages.iter().map(|stage| host.stage(stage)).collect::<Result<_>>()?,
            built_services,
            env: host.expanded(&task.env)?,
            // Only `validate` needs these, and a solution that lacks one fails there.
            solution_env: host.expanded(&task.solution_env).unwrap_or_default(),
            network,
            verifier_network: granted(&task.verifier_network, &options.allow_verifier_network)?,
            lack_of_network,
            masker: host.masker(),
        })
    }

    /// Of all that a trial's result depends on, and the case does not have.
    pub(super) fn hash(&self) -> String {
        let stages = self.stages.iter().zip(&self.written.stages).map(|(stage, written)| {
            let parts: &[&dyn HashText] = &[
                &stage.files.hash(),
                &stage.verifier.hash(),
                &stage.verifier_env,
                &written.setup,
                &written.min_reward,
            ];
            tuple("", parts)
        });
        let services = self.built_services.values().map(|it| it.spell_with(Bundle::hash));
        let hosts = self.network.iter().chain(&self.verifier_network).map(|it| &it.host);
        short_hash(list(stages) + &list(services) + &list(hosts))
    }
}

impl super::Plan {
    /// For the values of this machine's variables that its sandbox gets.
    pub fn masker(&self) -> Masker {
        self.task.as_ref().map(|task| task.masker.clone()).unwrap_or_default()
    }
}

struct Host<'a> {
    project: &'a Project,
    options: &'a Options,
}

impl Host<'_> {
    fn stage(&self, stage: &Stage) -> Result<PlannedStage> {
        Ok(PlannedStage {
            files: self.read(&stage.files)?,
            verifier: self.read(&stage.verifier)?,
            verifier_env: self.expanded(&stage.verifier_env)?,
            solution: self.read(&stage.solution)?,
        })
    }

    fn read(&self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Bundle> {
        let root = &self.project.root;
        let mut all = Bundle::default();
        for folder in folders {
            refuse_escape(folder.as_ref(), std::slice::from_ref(root))?;
            let links = Links::FollowWithin(root);
            let files =
                self.project.read_folder(folder.as_ref(), links, Limit::SCAFFOLD, |_| false)?;
            all.mount("", &files);
        }
        Ok(all.with_runnable_scripts())
    }

    fn masker(&self) -> Masker {
        let mut pairs = Vec::new();
        for name in &self.options.allow_env {
            let value = self.project.env.get(name).filter(|value| value.len() >= SHORTEST_SECRET);
            pairs.extend(value.map(|value| (value.to_owned(), format!("MASKED_{name}"))));
        }
        Masker::new(pairs)
    }

    /// A variable of the host counts only if the user has named it.
    fn expanded(&self, variables: &Variables) -> Result<Variables> {
        let mut lacking = None;
        let mut value_of = |reference: &regex::Captures| {
            let name = &reference[1];
            let is_allowed = self.options.allow_env.iter().any(|allowed| allowed == name);
            let of_host = if is_allowed { self.project.env.get(name) } else { None };
            let value = of_host.or(reference.get(2).map(|default| default.as_str()));
            if value.is_none() {
                lacking = Some(name.to_owned());
            }
            value.unwrap_or_default().to_owned()
        };
        let mut expanded = Variables::new();
        for (name, value) in variables {
            let value = pattern!(r"\$\{(\w+)(?::?-([^}]*))?\}").replace_all(value, &mut value_of);
            expanded.insert(name.clone(), value.into_owned());
        }
        match lacking {
            None => Ok(expanded),
            Some(name) => Err(Error::input(format!(
                "the task needs the variable {name} from your environment"
            ))
            .remedy(format!("if you trust the task, set {name} and add --allow-env {name}"))),
        }
    }
}

/// What both the task asks for and the user has `allowed`.
fn granted(asked: &Reach, allowed: &[String]) -> Result<Vec<AllowedHost>> {
    let is_all_allowed = allowed.iter().any(|host| host == "*");
    let named = allowed.iter().filter(|host| *host != "*");
    let hosts = match asked {
        Reach::Closed => return Ok(Vec::new()),
        Reach::Hosts(hosts) if is_all_allowed => hosts.iter().collect(),
        Reach::Hosts(hosts) => Vec::from_iter(named.filter(|it| hosts.contains(it))),
        Reach::Open => named.collect(),
    };
    let mut granted = Vec::new();
    for text in hosts {
        let mut host = AllowedHost::parse(text)?;
        // A task must not get to this machine by listing it.
        host.is_remote_only = !allowed.contains(text);
        granted.push(host);
    }
    if is_all_allowed && *asked == Reach::Open {
        granted.push(AllowedHost::any());
    }
    Ok(granted)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Reach::Open, &[], &[])]
    #[case(Reach::Open, &["a.example"], &["a.example"])]
    #[case(Reach::Open, &["*"], &["*"])]
    #[case(Reach::Closed, &["*"], &[])]
    #[case(Reach::Hosts(vec!["a.example".into()]), &[], &[])]
    #[case(Reach::Hosts(vec!["a.example".into()]), &["b.example"], &[])]
    #[case(Reach::Hosts(vec!["a.example".into()]), &["*"], &["a.example"])]
    fn a_task_gets_what_it_asks_for_and_the_user_allows(
        #[case] asked: Reach,
        #[case] allowed: &[&str],
        #[case] expected: &[&str],
    ) {
        let allowed = Vec::from_iter(allowed.iter().map(|host| host.to_string()));
        let hosts = granted(&asked, &allowed).unwrap();
        assert_eq!(Vec::from_iter(hosts.iter().map(|it| &it.host)), expected);
    }

    #[rstest]
    #[case(Reach::Open)]
    #[case(Reach::Hosts(vec!["a.example".into(), "localhost".into()]))]
    fn only_a_host_that_the_user_names_may_be_local(#[case] asked: Reach) {
        let hosts = granted(&asked, &["*".into(), "a.example".into()]).unwrap();
        assert_eq!(Vec::from_iter(hosts.iter().map(|it| it.is_remote_only)), [false, true]);
    }
}
